// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/profiles/profiles.h"

#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/hash.h"
#include "base/mem.h"
#include "report/profiles/remarks.h"
#include "report/syntax/escape.h"

// The field numbers of profile.proto.
enum pprof_field {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_COMMENT = 13,
    TYPE_NAME = 1,
    TYPE_UNIT = 2,
    SAMPLE_LOCATION = 1,
    SAMPLE_VALUE = 2,
    SAMPLE_LABEL = 3,
    LABEL_KEY = 1,
    LABEL_STRING = 2,
    LABEL_NUMBER = 3,
    MAPPING_ID = 1,
    MAPPING_HAS_FUNCTIONS = 7,
    LOCATION_ID = 1,
    LOCATION_MAPPING = 2,
    LOCATION_LINE = 4,
    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,
    FUNCTION_ID = 1,
    FUNCTION_NAME = 2,
    FUNCTION_FILE = 4,
};

#define WIRE_VARINT 0
#define WIRE_BYTES 2
#define ONLY_MAPPING 1
// Ids from here on are not the indexes of strings.
#define FIRST_PLACE_ID (UINT64_C(1) << 32)
#define GZIP_WINDOW_BITS (15 + 16)
#define GZIP_MEMORY_LEVEL 8

struct message {
    VECTOR(uint8_t) bytes;
};

// A frame's function and location both have the index of its name as their id.
struct string {
    const char *chars;
    uint64_t index;
    bool is_frame;
};

// Fields may come in any order, so each is compressed soon after it is known.
struct profile {
    FILE *out;
    const struct interval *interval;
    z_stream gzip;
    struct message pending;
    struct table strings;
    bool with_lines;
    struct table places;    // the frames that have locations of their own, by their hash
    struct table functions; // the ids of theirs
    struct arena arena;
};

static void put_varint(struct message *message, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        VECTOR_PUSH(&message->bytes, (uint8_t)(value | 0x80));
    VECTOR_PUSH(&message->bytes, (uint8_t)value);
}

static void put_number(struct message *message, enum pprof_field field, uint64_t value)
{
    put_varint(message, field << 3 | WIRE_VARINT);
    put_varint(message, value);
}

static void put_bytes(struct message *message, enum pprof_field field, const uint8_t *bytes,
                      size_t size)
{
    put_varint(message, field << 3 | WIRE_BYTES);
    put_varint(message, size);
    FOR_EACH (byte, bytes, size)
        VECTOR_PUSH(&message->bytes, *byte);
}

// Leaves `inner` empty.
static void put_message(struct message *message, enum pprof_field field, struct message *inner)
{
    put_bytes(message, field, inner->bytes.items, inner->bytes.count);
    VECTOR_FREE(&inner->bytes);
}

static void put_pair(struct message *message, enum pprof_field field, enum pprof_field first,
                     uint64_t a, enum pprof_field second, uint64_t b)
{
    struct message pair = {0};

    put_number(&pair, first, a);
    put_number(&pair, second, b);
    put_message(message, field, &pair);
}

static void compress_pending(struct profile *profile, int flush)
{
    z_stream *gzip = &profile->gzip;
    uint8_t buffer[16384];

    gzip->next_in = profile->pending.bytes.items;
    gzip->avail_in = profile->pending.bytes.count;
    do {
        gzip->next_out = buffer;
        gzip->avail_out = sizeof(buffer);
        deflate(gzip, flush);
        fwrite(buffer, 1, sizeof(buffer) - gzip->avail_out, profile->out);
    } while (!gzip->avail_out);
    gzip->next_out = NULL;
    profile->pending.bytes.count = 0;
}

static bool has_chars(const void *string, const void *chars)
{
    return !strcmp(((const struct string *)string)->chars, chars);
}

static struct string *intern(struct profile *profile, const char *chars)
{
    size_t length = strlen(chars);
    uint64_t hash = hash_bytes(chars, length);
    struct string *string = table_find(&profile->strings, hash, has_chars, chars);

    if (string)
        return string;
    string = ARENA_NEW(&profile->arena, struct string, 1);
    string->chars = arena_copy(&profile->arena, chars, length + 1, 1);
    string->index = profile->strings.count;
    table_add(&profile->strings, hash, string);

    char *clean = escape_clean(chars);

    put_bytes(&profile->pending, PROFILE_STRING, (const uint8_t *)clean, strlen(clean));
    free(clean);
    return string;
}

static uint64_t location_of(struct profile *profile, const char *name)
{
    struct string *string = intern(profile, name);
    uint64_t id = string->index;
    struct message location = {0};
    struct message line = {0};

    if (string->is_frame)
        return id;
    string->is_frame = true;
    // Without a system name, pprof leaves the name as it is.
    put_pair(&profile->pending, PROFILE_FUNCTION, FUNCTION_ID, id, FUNCTION_NAME, id);
    put_number(&line, LINE_FUNCTION, id);
    put_number(&location, LOCATION_ID, id);
    put_number(&location, LOCATION_MAPPING, ONLY_MAPPING);
    put_message(&location, LOCATION_LINE, &line);
    put_message(&profile->pending, PROFILE_LOCATION, &location);
    return id;
}

static uint64_t function_of(struct profile *profile, const struct frame *frame)
{
    uint64_t name = intern(profile, text_chars(frame->name))->index;
    uint64_t file = intern(profile, text_chars(frame->file))->index;
    uint64_t id = (file + 1) * FIRST_PLACE_ID + name;
    struct message function = {0};

    if (table_get(&profile->functions, id))
        return id;
    table_add_key(&profile->functions, id);
    put_number(&function, FUNCTION_ID, id);
    put_number(&function, FUNCTION_NAME, name);
    put_number(&function, FUNCTION_FILE, file);
    put_message(&profile->pending, PROFILE_FUNCTION, &function);
    return id;
}

struct place {
    const struct frame *frame;
    uint64_t id;
};

static bool has_frame(const void *place, const void *frame)
{
    return frame_equal(((const struct place *)place)->frame, frame);
}

// A location lists its inlined calls innermost first.
static uint64_t location_of_place(struct profile *profile, const struct frame *frame)
{
    struct place *place = table_find(&profile->places, frame->hash, has_frame, frame);
    struct message location = {0};

    if (place)
        return place->id;
    place = ARENA_NEW(&profile->arena, struct place, 1);
    *place = (struct place){frame, FIRST_PLACE_ID + profile->places.count};
    table_add(&profile->places, frame->hash, place);
    put_number(&location, LOCATION_ID, place->id);
    put_number(&location, LOCATION_MAPPING, ONLY_MAPPING);
    for (const struct frame *done = NULL; done != frame;) {
        const struct frame *next = frame;

        while (next->inlined_call != done)
            next = next->inlined_call;
        put_pair(&location, LOCATION_LINE, LINE_FUNCTION, function_of(profile, next), LINE_NUMBER,
                 next->line);
        done = next;
    }
    put_message(&profile->pending, PROFILE_LOCATION, &location);
    return place->id;
}

static void put_labels(struct profile *profile, struct message *message,
                       const struct flame_sample *sample)
{
    const struct cause *cause = sample->cause;
    const struct cgroup *cgroup =
        interval_find_cgroup(profile->interval, cause_cgroup_id(cause, sample->thread));
    const struct {
        const char *key;
        const char *string;
        pid_t number;
    } labels[] = {
        {"pid", .number = sample->process->pid},
        {"tid", .number = sample->thread->tid},
        {"command", .string = text_chars(sample->process->comm)},
        {"thread", .string = text_chars(sample->thread->comm)},
        {"cgroup", .string = cgroup ? text_chars(cgroup->path) : NULL},
        {"state", .string = time_kind_name(cause->kind)},
        {"reason", .string = reason_name(cause->reason)},
        {"object", .string = text_chars(cause->object)},
        {"verdict",
         .string = cause_is_qualified(cause) ? verdict_name(cause_verdict(cause)) : NULL},
        {"detail", .string = detail_name(cause->detail)},
        {"limit", .string = limit_path(cause->limit)},
        {"estimated", .string = cause->estimated ? "true" : NULL},
    };

    FOR_EACH (label, labels, ARRAY_LEN(labels)) {
        if (!label->number && !(label->string && *label->string))
            continue;

        uint64_t key = intern(profile, label->key)->index;

        if (label->number)
            put_pair(message, SAMPLE_LABEL, LABEL_KEY, key, LABEL_NUMBER, label->number);
        else
            put_pair(message, SAMPLE_LABEL, LABEL_KEY, key, LABEL_STRING,
                     intern(profile, label->string)->index);
    }
}

static void put_sample(const struct flame_sample *sample, void *context)
{
    struct profile *profile = context;
    struct flame_frame path[FLAME_MAX_PATH];
    struct message message = {0};
    const struct stack *stack = sample->cause->stack;
    size_t count = flame_path(sample, path), first_frame = count - stack_depth(stack);

    // The innermost comes first. The thread's name is a label, not a frame.
    for (size_t i = count; i-- > 1;) {
        const struct frame *frame = i >= first_frame ? stack->frames[i - first_frame] : NULL;

        put_number(&message, SAMPLE_LOCATION,
                   profile->with_lines && frame && (frame->file || frame->inlined_call)
                       ? location_of_place(profile, frame)
                       : location_of(profile, path[i].name));
    }
    put_number(&message, SAMPLE_VALUE, sample->ns);
    put_labels(profile, &message, sample);
    put_message(&profile->pending, PROFILE_SAMPLE, &message);
    compress_pending(profile, Z_NO_FLUSH);
}

static void put_header(struct profile *profile, enum flame_kind kind)
{
    const struct interval *interval = profile->interval;
    struct message *message = &profile->pending;
    struct remarks remarks;

    intern(profile, ""); // pprof requires this at index 0

    uint64_t name = intern(profile, flame_kind_name(kind))->index;
    uint64_t unit = intern(profile, "nanoseconds")->index;

    put_pair(message, PROFILE_SAMPLE_TYPE, TYPE_NAME, name, TYPE_UNIT, unit);
    // So that pprof looks for no binary.
    put_pair(message, PROFILE_MAPPING, MAPPING_ID, ONLY_MAPPING, MAPPING_HAS_FUNCTIONS, true);
    if (interval->end_realtime_ns > interval->elapsed_ns)
        put_number(message, PROFILE_TIME, interval->end_realtime_ns - interval->elapsed_ns);
    put_number(message, PROFILE_DURATION, interval->elapsed_ns);
    remarks_init(&remarks, interval, kind);
    VECTOR_FOR_EACH (line, &remarks.lines)
        put_number(message, PROFILE_COMMENT, intern(profile, *line)->index);
    remarks_deinit(&remarks);
}

void pprof_write(FILE *out, const struct interval *interval, enum flame_kind kind, bool with_lines)
{
    struct profile profile = {.out = out, .interval = interval, .with_lines = with_lines};

    if (deflateInit2(&profile.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                     GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        mem_exhausted();
    put_header(&profile, kind);
    flame_walk(interval, &(struct flame_query){.kind = kind}, put_sample, &profile);
    compress_pending(&profile, Z_FINISH);
    deflateEnd(&profile.gzip);
    VECTOR_FREE(&profile.pending.bytes);
    table_deinit(&profile.strings);
    table_deinit(&profile.places);
    table_deinit(&profile.functions);
    arena_deinit(&profile.arena);
}

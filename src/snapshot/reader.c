// SPDX-License-Identifier: GPL-2.0-or-later
#include "snapshot/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "snapshot/file_type.h"
#include "snapshot/input.h"
#include "snapshot/pieces.h"
#include "snapshot/scan.h"

// The writer names the next piece once that is on the disk.
#define NEXT_PIECE_TIMEOUT_NS (5 * NS_PER_S)

// Why a file stops where it does, by the result of scan_blocks().
static const struct stop {
    int code;
    bool ended;
    const char *trouble; // NULL if the recording is complete
    const char *loss;    // NULL if all bytes could be used
    const char *remedy;  // for a file with no whole interval
} stops[] = {
    {0, true, NULL, NULL, NULL},
    {-ENOMSG, true, NULL, NULL, NULL},
    {-ENODATA, false, "is still being recorded, or was interrupted", NULL, NULL},
    {-EAGAIN, false, "is cut short, or still being recorded", "was cut short", NULL},
    {-EBADMSG, true, "is damaged", "was damaged", NULL},
    {-EILSEQ, true, "had its line endings converted to CRLF", "had its line endings converted",
     "copy the original again as binary, as scp does"},
    {-EFBIG, true, "has a frame past the limit of 129 MiB", "had a frame past the limit", NULL},
    {-EXDEV, true, "is followed by another recording, which is left out",
     "was followed by another recording", NULL},
    {-EEXIST, true, "has joined pieces that overlap", "had joined pieces that overlap", NULL},
    {-E2BIG, true, "has pieces past the limit of 10,000", "had pieces past the limit", NULL},
};

struct reader {
    struct playback playback;
    struct input_files input;
    struct scan scan;
    char *name;
    char *real_path;     // where the next piece appears; NULL if that is unknown
    uint64_t give_up_ns; // not 0 while it waits for the next piece
    bool ended;
    bool lost_track;
    const struct stop *stop;
    char warning[512];
};

static ssize_t read_input(struct block_store *store, uint64_t offset, void *out, size_t size)
{
    const struct reader *reader = (void *)((char *)store - offsetof(struct reader, playback.store));

    return input_read(&reader->input, offset, out, size);
}

static int check_file_type(const struct reader *reader, struct error *error)
{
    uint8_t start[FILE_TYPE_BYTES];
    ssize_t got = input_read(&reader->input, 0, start, sizeof(start));

    return got < 0 ? input_explain(reader->name, (int)got, error)
                   : file_type_check(start, got, reader->name, error);
}

static bool has_crlf(const struct reader *reader)
{
    uint8_t start[FILE_TYPE_BYTES];
    ssize_t got = input_read(&reader->input, 0, start, sizeof(start));

    return got > 0 && file_type_has_crlf(start, got);
}

static void format_warning(struct reader *reader)
{
    const struct stop *stop = reader->stop;
    uint64_t count = reader->playback.end;
    uint64_t byte = input_offset_in_file(reader->scan.offset);
    char rest[96] = "";

    reader->warning[0] = '\0';
    if (stop->code == -EXDEV)
        snprintf(rest, sizeof(rest), "; for the rest, use: tail -c +%" PRIu64 " FILE | %s",
                 byte + 1, "perftop report -");
    if (stop->code == -ENOMSG)
        snprintf(reader->warning, sizeof(reader->warning),
                 "%.300s has other data after its end at byte %" PRIu64 ", which is left out",
                 reader->name, byte);
    else if (stop->trouble)
        snprintf(reader->warning, sizeof(reader->warning),
                 "%.300s %s; showing the %" PRIu64 " whole interval%s before byte %" PRIu64 "%s",
                 reader->name, stop->trouble, count, count == 1 ? "" : "s", byte, rest);
}

// `result` is that of scan_blocks().
static int stop_at(struct reader *reader, int result, struct error *error)
{
    if (result == -EBADMSG && has_crlf(reader))
        result = -EILSEQ;
    FOR_EACH (stop, stops, ARRAY_LEN(stops)) {
        if (stop->code != result)
            continue;
        reader->stop = stop;
        reader->ended = stop->ended || reader->input.copied || reader->scan.reordered;
        format_warning(reader);
        return 0;
    }
    return result == -EPROTO ? result : input_explain(reader->name, result, error);
}

// At the end of a rotated piece. Returns as scan_blocks() does.
static int follow_rotation(struct reader *reader, struct error *error)
{
    struct scan *scan = &reader->scan;
    bool possible = reader->real_path && reader->input.fds.count < INPUT_MAX_FILES;
    int fd = possible ? piece_open_next(reader->real_path, &scan->session, scan->end_ns) : -1;

    if (fd >= 0 && !scan_join(scan, input_add(&reader->input, fd))) {
        reader->give_up_ns = 0;
        return scan_blocks(scan, error);
    }
    if (!reader->give_up_ns)
        reader->give_up_ns = clock_now_ns() + NEXT_PIECE_TIMEOUT_NS;
    reader->lost_track = !possible || clock_now_ns() > reader->give_up_ns;
    return reader->lost_track ? 0 : -ENODATA;
}

int reader_refresh(struct reader *reader, struct error *error)
{
    if (reader->ended)
        return 0;

    int result = reader->give_up_ns ? 0 : scan_blocks(&reader->scan, error);

    while (!result && reader->scan.rotated && !reader->lost_track)
        result = follow_rotation(reader, error);
    return stop_at(reader, result, error);
}

static int refuse_empty(const struct reader *reader, struct error *error)
{
    const struct stop *stop = reader->stop;
    const char *remedy = reader->ended ? "record it again" : "wait for one, or record it again";

    return error_set(error, -ENODATA, "%s has no whole interval%s%s; %s", reader->name,
                     stop->trouble ? ": it " : "", stop->trouble ? stop->trouble : "",
                     stop->remedy ? stop->remedy : remedy);
}

static void destroy_source(struct source *source)
{
    reader_destroy((struct reader *)source);
}

int reader_open(const char *path, struct reader **out, struct error *error)
{
    static const struct source_ops ops = {playback_range, playback_load, playback_total,
                                          destroy_source, playback_activity};
    struct reader *reader = NEW(struct reader);
    bool standard = !strcmp(path, "-");

    reader->name = mem_strdup(standard ? "standard input" : path);
    reader->real_path = realpath(standard ? "/dev/stdin" : path, NULL);
    reader->playback.source.ops = &ops;
    reader->playback.store.read = read_input;
    reader->playback.name = reader->name;
    reader->scan = (struct scan){.playback = &reader->playback, .offset = SNAPSHOT_HEADER_BYTES};

    int result = input_open(&reader->input, path, reader->name, error);
    if (!result)
        result = check_file_type(reader, error);
    if (!result)
        result = stop_at(reader, scan_blocks(&reader->scan, error), error);
    if (!result && !reader->playback.end)
        result = refuse_empty(reader, error);
    if (result)
        reader_destroy(reader);
    else
        *out = reader;
    return result;
}

void reader_destroy(struct reader *reader)
{
    if (!reader)
        return;
    input_deinit(&reader->input);
    scan_deinit(&reader->scan);
    playback_deinit(&reader->playback);
    free(reader->name);
    free(reader->real_path);
    free(reader);
}

struct source *reader_source(struct reader *reader)
{
    return &reader->playback.source;
}

const struct session *reader_session(const struct reader *reader)
{
    return reader->playback.session;
}

const char *reader_name(const struct reader *reader)
{
    return reader->name;
}

bool reader_reads(const struct reader *reader, const struct stat *file)
{
    return input_has_file(&reader->input, file);
}

const char *reader_warning(const struct reader *reader)
{
    return reader->warning[0] ? reader->warning : NULL;
}

bool reader_has_ended(const struct reader *reader)
{
    return reader->ended;
}

bool reader_was_rotated(const struct reader *reader)
{
    return reader->lost_track;
}

uint64_t reader_missing_ns(const struct reader *reader)
{
    return reader->scan.missing_ns;
}

unsigned reader_count_pieces(const struct reader *reader, const char *newest)
{
    return piece_count(newest, &reader->scan.session);
}

int reader_find(struct reader *reader, enum reader_clock clock, uint64_t ns, uint64_t *index,
                struct error *error)
{
    struct playback *playback = &reader->playback;
    bool realtime = clock == READER_REALTIME;
    uint64_t offset = 0;

    *index = playback->end;
    VECTOR_FOR_EACH (segment, &playback->segments) {
        if ((realtime ? segment->end_realtime_ns : segment->end_ns) > ns) {
            *index = segment->first;
            offset = segment->offset;
            break;
        }
    }
    for (; *index < playback->end; ++*index) {
        struct block block;
        int result = playback_read(playback, &offset, &block, error);

        if (result)
            return result;
        if ((realtime ? block.label.end_realtime_ns
                      : block.label.start_ns + block.label.elapsed_ns) > ns)
            break;
    }
    return 0;
}

int reader_label(struct reader *reader, uint64_t index, struct block_label *out,
                 struct error *error)
{
    const struct playback_segment *segment = playback_segment_of(&reader->playback, index);
    uint64_t offset = segment->offset;
    struct block block = {0};
    int result = 0;

    for (uint64_t at = segment->first; at <= index && !result; at++)
        result = playback_read(&reader->playback, &offset, &block, error);
    *out = block.label;
    return result;
}

const char *reader_trouble(const struct reader *reader)
{
    return reader->stop->trouble;
}

const char *reader_loss(const struct reader *reader)
{
    return reader->stop->loss;
}

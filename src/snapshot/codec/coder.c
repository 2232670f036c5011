// SPDX-License-Identifier: GPL-2.0-or-later
#include "snapshot/codec/coder.h"

#include "snapshot/codec/block.h"

// What a text or a stack takes in memory beside its contents.
#define ENTRY_BYTES 64
#define SCRATCH_BYTES ((size_t)256 << 10)

struct numbered {
    const void *value;
    uint64_t number; // from 1
};

uint64_t coder_varint(struct coder *coder, enum field field, uint64_t value)
{
    struct cursor *in = &coder->in[field];

    if (!coder->reading) {
        bytes_put_varint(&coder->out[field], value);
        return value;
    }
    if (!in->at && field >= FIELD_FIRST_OPTIONAL)
        return 0;
    // Up to eight bytes at once, without a branch for each.
    if (in->left >= sizeof(value)) {
        memcpy(&value, in->at, sizeof(value));
        value = le64toh(value);

        uint64_t ends = ~value & 0x8080808080808080;
        if (ends) {
            cursor_take(in, __builtin_ctzll(ends) / 8 + 1);
            value &= ends ^ (ends - 1);
            value = (value & 0x007f007f007f007f) | (value & 0x7f007f007f007f00) >> 1;
            value = (value & 0x00003fff00003fff) | (value & 0x3fff00003fff0000) >> 2;
            return (value & 0x000000000fffffff) | (value & 0x0fffffff00000000) >> 4;
        }
    }
    value = cursor_varint(in);
    coder_check(coder, !in->failed, "a field ends early");
    return value;
}

uint64_t coder_step(struct coder *coder, enum field field, uint64_t value)
{
    return coder->last[field] = coder_near(coder, field, value, coder->last[field]);
}

uint64_t coder_known(struct coder *coder, enum field field, uint64_t value)
{
    return coder_u64(coder, field, value + 1) - 1;
}

static void *take_zeros(struct coder *coder, size_t bytes)
{
    size_t start = coder->scratch_used;

    if (bytes > SCRATCH_BYTES - start)
        return arena_alloc(&coder->arena, 1, bytes);
    if (!coder->scratch)
        coder->scratch = mem_alloc(1, SCRATCH_BYTES);
    coder->scratch_used += (bytes + 7) & ~(size_t)7;
    return coder->scratch + start;
}

void *coder_array(struct coder *coder, const void *items, size_t *count, size_t size)
{
    size_t bytes;
    bool fits = !__builtin_mul_overflow(*count, size, &bytes) &&
                bytes <= CODER_MAX_RECORD_BYTES - coder->record_bytes;

    coder_check(coder, fits, "an interval passes the limit of 1 GiB in memory");
    if (coder->failure) {
        *count = 0;
        return arena_alloc(&coder->arena, 1, size);
    }
    coder->record_bytes += bytes;
    return coder->reading ? take_zeros(coder, bytes)
                          : arena_copy(&coder->arena, items, *count, size);
}

static bool charge_dictionary(struct coder *coder, size_t bytes)
{
    coder->dictionary_bytes += ENTRY_BYTES + bytes;
    return coder_check(coder, coder->dictionary_bytes <= CODER_MAX_DICTIONARY_BYTES,
                       "names and stacks pass the limit of 256 MiB");
}

static uint64_t add_number(struct coder *coder, struct table *table, uint64_t hash,
                           const void *value)
{
    struct numbered *entry = ARENA_NEW(&coder->numbers, struct numbered, 1);

    *entry = (struct numbered){value, table->count + 1};
    table_add(table, hash, entry);
    return entry->number;
}

static bool is_text(const void *entry, const void *text)
{
    return text_equal(((const struct numbered *)entry)->value, text);
}

static bool is_frame(const void *entry, const void *frame)
{
    return frame_equal(((const struct numbered *)entry)->value, frame);
}

static bool is_stack(const void *entry, const void *stack)
{
    return stack_identical(((const struct numbered *)entry)->value, stack);
}

uint64_t coder_number_text(struct coder *coder, const struct text *text)
{
    const struct numbered *entry = table_find(&coder->text_numbers, text->hash, is_text, text);

    if (entry)
        return entry->number;
    charge_dictionary(coder, text->length);
    coder_u64(coder, FIELD_TEXT_LENGTH, text->length);
    bytes_put(&coder->out[FIELD_TEXT_BYTES], text->chars, text->length);
    VECTOR_PUSH(&coder->texts, text_ref(text));
    return add_number(coder, &coder->text_numbers, text->hash, text);
}

static struct frame code_frame_fields(struct coder *coder, const struct frame *frame)
{
    struct frame fields = {.name = coder_text(coder, FIELD_FRAME, frame->name),
                           .inlined = frame->inlined};
    uint64_t language = coder_u64(coder, FIELD_FRAME, frame->language);

    coder_check(coder, fields.name, "a frame has no name");
    charge_dictionary(coder, sizeof(fields));
    fields.language = language < LANGUAGE_COUNT ? language : LANGUAGE_UNKNOWN;
    CODER_FLAGS(coder, FIELD_FRAME, &fields.inlined);
    fields.module = coder_text(coder, FIELD_FRAME, frame->module);
    fields.build_id = coder_text(coder, FIELD_FRAME, frame->build_id);
    fields.file = coder_text(coder, FIELD_FRAME, frame->file);
    fields.line = coder_upto(coder, FIELD_FRAME, frame->line, UINT32_MAX);
    fields.offset = coder_u64(coder, FIELD_FRAME_OFFSET, frame->offset);
    return fields;
}

// 0 for a frame that has only a name.
static uint64_t number_frame(struct coder *coder, const struct frame *frame)
{
    if (!frame_has_details(frame))
        return 0;

    const struct numbered *entry = table_find(&coder->frame_numbers, frame->hash, is_frame, frame);
    if (entry)
        return entry->number;
    code_frame_fields(coder, frame);
    VECTOR_PUSH(&coder->frames, frame_ref(frame));
    return add_number(coder, &coder->frame_numbers, frame->hash, frame);
}

// The name stands apart from the rest, where readers that know no more than names look for it.
static const struct frame *code_frame(struct coder *coder, const struct frame *frame)
{
    bool has_frame = frame && !coder->reading;
    const struct text *name = coder_text(coder, FIELD_STACK_FRAME, has_frame ? frame->name : NULL);
    uint64_t number = has_frame ? number_frame(coder, frame) : 0;

    number = coder_upto(coder, FIELD_STACK_FRAME_NUMBER, number, coder->frames.count);
    if (!coder_check(coder, name, "a stack has a frame without a name") || !coder->reading)
        return frame;
    if (!number)
        return frame_intern(&coder->frame_pool, (struct frame){.name = name});
    frame = coder->frames.items[number - 1];
    coder_check(coder, text_equal(frame->name, name), "a frame has two names");
    return frame;
}

// The parts' frames are `frames`, which has room for STACK_MAX_FRAMES.
static void code_stack_parts(struct coder *coder, struct stack_parts *parts,
                             const struct frame **frames)
{
    parts->user_count =
        coder_upto(coder, FIELD_STACK_USER_COUNT, parts->user_count, STACK_MAX_FRAMES);
    parts->kernel_count = coder_upto(coder, FIELD_STACK_KERNEL_COUNT, parts->kernel_count,
                                     STACK_MAX_FRAMES - parts->user_count);
    CODER_FLAGS(coder, FIELD_STACK_FLAGS, &parts->cut);
    parts->user = frames;
    parts->kernel = frames + parts->user_count;

    size_t depth = parts->user_count + parts->kernel_count;
    charge_dictionary(coder, depth * sizeof(uint64_t));
    for (size_t i = 0; i < depth; i++)
        frames[i] = code_frame(coder, frames[i]);
}

uint64_t coder_number_stack(struct coder *coder, const struct stack *stack)
{
    const struct numbered *entry =
        table_find(&coder->stack_numbers, stack->address_hash, is_stack, stack);

    if (entry)
        return entry->number;

    const struct frame *frames[STACK_MAX_FRAMES] = {0};
    struct stack_parts parts = {NULL, stack->user_count, NULL, stack->kernel_count, stack->cut};

    for (size_t i = 0; i < MIN(stack_depth(stack), STACK_MAX_FRAMES); i++)
        frames[i] = stack->frames[i];
    code_stack_parts(coder, &parts, frames);
    VECTOR_PUSH(&coder->stacks, stack_ref(stack));
    return add_number(coder, &coder->stack_numbers, stack->address_hash, stack);
}

// Definitions are read ahead of their uses, which may be in fields that this version skips.
static void read_texts(struct coder *coder)
{
    while (coder_has(coder, FIELD_TEXT_LENGTH)) {
        uint64_t length = coder_u64(coder, FIELD_TEXT_LENGTH, 0);
        struct cursor *bytes = &coder->in[FIELD_TEXT_BYTES];
        const char *chars = cursor_take(bytes, length);

        if (coder_check(coder, !bytes->failed, "a name ends early") &&
            charge_dictionary(coder, length))
            VECTOR_PUSH(&coder->texts, text_ref(text_intern(&coder->text_pool, chars, length)));
    }
}

static void read_frames(struct coder *coder)
{
    while (coder_has(coder, FIELD_FRAME)) {
        struct frame fields = code_frame_fields(coder, &(struct frame){0});

        if (!coder->failure)
            VECTOR_PUSH(&coder->frames, frame_ref(frame_intern(&coder->frame_pool, fields)));
    }
}

static void read_stacks(struct coder *coder)
{
    const struct frame *frames[STACK_MAX_FRAMES] = {0};

    while (coder_has(coder, FIELD_STACK_USER_COUNT)) {
        struct stack_parts parts = {0};

        code_stack_parts(coder, &parts, frames);
        if (!coder->failure)
            VECTOR_PUSH(&coder->stacks, stack_ref(stack_intern(&coder->stack_pool, &parts)));
    }
}

static void start_payload(struct coder *coder)
{
    coder->failure = NULL;
    coder->record_bytes = 0;
    if (coder->scratch)
        memset(coder->scratch, 0, coder->scratch_used);
    coder->scratch_used = 0;
    arena_deinit(&coder->arena);
    memset(coder->last, 0, sizeof(coder->last));
}

void coder_start_reading(struct coder *coder, const struct bytes *payload)
{
    struct cursor cursor = cursor_over(payload->data, payload->size);
    uint64_t previous = 0;

    start_payload(coder);
    memset(coder->in, 0, sizeof(coder->in));
    while (cursor.left && !coder->failure) {
        uint64_t field = cursor_varint(&cursor);
        uint64_t size = cursor_varint(&cursor);
        const void *values = cursor_take(&cursor, size);

        if (coder_check(coder, !cursor.failed && field > previous, "its fields are out of order") &&
            field < FIELD_END)
            coder->in[field] = cursor_over(values, size);
        previous = field;
    }
    read_texts(coder);
    read_frames(coder);
    read_stacks(coder);
}

void coder_finish_reading(struct coder *coder)
{
    FOR_EACH (in, coder->in, FIELD_END)
        coder_check(coder, !in->left, "a field has values left over");
}

void coder_start_writing(struct coder *coder)
{
    start_payload(coder);
    FOR_EACH (out, coder->out, FIELD_END)
        out->size = 0;
}

static bool is_all_zeros(const struct bytes *values)
{
    return !values->data[0] && !memcmp(values->data, values->data + 1, values->size - 1);
}

void coder_finish_writing(struct coder *coder, struct bytes *payload)
{
    payload->size = 0;
    for (unsigned field = 0; field < FIELD_END; field++) {
        const struct bytes *values = &coder->out[field];

        if (!values->size || (field >= FIELD_FIRST_OPTIONAL && is_all_zeros(values)))
            continue;
        bytes_put_varint(payload, field);
        bytes_put_varint(payload, values->size);
        bytes_put(payload, values->data, values->size);
    }
    coder_check(coder, payload->size <= BLOCK_MAX_PAYLOAD_BYTES,
                "an interval passes the limit of 128 MiB");
}

void coder_start_segment(struct coder *coder)
{
    VECTOR_FOR_EACH (stack, &coder->stacks)
        stack_unref(*stack);
    VECTOR_FOR_EACH (frame, &coder->frames)
        frame_unref(*frame);
    VECTOR_FOR_EACH (text, &coder->texts)
        text_unref(*text);
    VECTOR_FREE(&coder->stacks);
    VECTOR_FREE(&coder->frames);
    VECTOR_FREE(&coder->texts);
    table_deinit(&coder->frame_numbers);
    table_deinit(&coder->text_numbers);
    table_deinit(&coder->stack_numbers);
    arena_deinit(&coder->numbers);
    // What a total still holds stays, so that it goes on comparing equal by address.
    stack_pool_sweep(&coder->stack_pool);
    frame_pool_sweep(&coder->frame_pool);
    text_pool_sweep(&coder->text_pool);
    coder->dictionary_bytes = 0;
}

void coder_deinit(struct coder *coder)
{
    coder_start_segment(coder);
    stack_pool_deinit(&coder->stack_pool);
    frame_pool_deinit(&coder->frame_pool);
    text_pool_deinit(&coder->text_pool);
    free(coder->scratch);
    arena_deinit(&coder->arena);
    FOR_EACH (out, coder->out, FIELD_END)
        bytes_deinit(out);
}

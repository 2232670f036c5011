// SPDX-License-Identifier: GPL-2.0-or-later
// The input is the part of an attr that shapes records, a body, and then its type and flags.
#include "perf/record.h"
#include "base/cursor.h"
#include "base/hash.h"
#include "base/mem.h"
#include "tests/fuzz/fuzz.h"

// Reads all of it, so that the sanitizer sees a range that leaves the record.
static void touch(const void *bytes, size_t size)
{
    volatile uint64_t hash = hash_bytes(bytes, size);

    (void)hash;
}

static void touch_sample(const struct record_sample *sample)
{
    const struct record_bytes bytes[] = {sample->raw, sample->user_stack, sample->aux};
    const struct record_words words[] = {sample->callchain, sample->branches.counters,
                                         sample->user_registers.values,
                                         sample->interrupt_registers.values};

    FOR_EACH (part, bytes, ARRAY_LEN(bytes))
        touch(part->bytes, part->size);
    FOR_EACH (part, words, ARRAY_LEN(words))
        touch(part->words, part->count * sizeof(*part->words));
    touch(sample->branches.entries, sample->branches.count * sizeof(*sample->branches.entries));
    for (size_t i = 0; i < sample->counters.count; i++)
        record_counter(&sample->counters, i);
}

static void touch_record(const struct record *record)
{
    if (record->type == PERF_RECORD_SAMPLE) {
        touch_sample(&record->sample);
    } else if (record->type == PERF_RECORD_MMAP2) {
        touch(record->mmap.path, strlen(record->mmap.path));
        touch(record->mmap.build_id.bytes, record->mmap.build_id.size);
    } else if (record->type == PERF_RECORD_TEXT_POKE) {
        touch(record->text_poke.old_text.bytes, record->text_poke.old_text.size);
        touch(record->text_poke.new_text.bytes, record->text_poke.new_text.size);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    struct perf_event_attr attr = {0};
    struct perf_event_header *header;
    struct record record;
    size_t body_size;

    attr.sample_type = cursor_u32(&input);
    attr.branch_sample_type = cursor_u32(&input);
    attr.read_format = cursor_u8(&input);
    attr.sample_regs_user = cursor_u8(&input);
    attr.sample_regs_intr = cursor_u8(&input);
    attr.sample_id_all = cursor_u8(&input) & 1;
    body_size = MIN(input.left, UINT16_MAX - sizeof(*header)) & ~(size_t)7;
    header = mem_alloc(1, sizeof(*header) + body_size);
    header->size = sizeof(*header) + body_size;
    if (body_size)
        memcpy(header + 1, cursor_take(&input, body_size), body_size);
    header->type = cursor_u8(&input);
    header->misc = cursor_u16(&input);
    if (record_parse(&attr, header, header->size, &record) == 0)
        touch_record(&record);
    free(header);
    return 0;
}

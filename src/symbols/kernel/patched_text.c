// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/kernel/patched_text.h"

#include <string.h>

#include "base/clock.h"
#include "base/mem.h"
#include "symbols/kernel/memory.h"

#define MAX_PATCHED 65536
#define ARM64_INSTRUCTION_BYTES 4
// A record is written before its patch is complete, so a copy may have caught one half done.
#define COPY_LIFE_NS (10 * NS_PER_S)

void patched_text_forget(struct patched_text *text)
{
    free(text->bytes);
    text->bytes = NULL;
}

void patched_text_deinit(struct patched_text *text)
{
    patched_text_forget(text);
    table_deinit(&text->patched);
}

static void note_patch(struct patched_text *text, uint64_t address)
{
    if (text->patched.count < MAX_PATCHED)
        table_add_key(&text->patched, address);
}

// arm64 writes no text-poke records, so patches are found by comparing two copies.
static void note_differences(struct patched_text *text, const uint8_t *old)
{
    for (size_t at = 0; at + ARM64_INSTRUCTION_BYTES <= text->size; at += ARM64_INSTRUCTION_BYTES)
        if (memcmp(old + at, text->bytes + at, ARM64_INSTRUCTION_BYTES) != 0)
            note_patch(text, text->start + at);
}

int patched_text_read(struct patched_text *text, uint64_t start, size_t size, const uint8_t **out,
                      struct error *error)
{
    uint64_t now_ns = clock_now_ns();
    bool is_same = text->bytes && text->start == start && text->size == size;
    int result = 0;

    if (!is_same || !text->is_followed || now_ns - text->read_ns > COPY_LIFE_NS) {
        uint8_t *old = text->bytes;

        text->bytes = mem_alloc(size, 1);
        text->start = start;
        text->size = size;
        text->read_ns = now_ns;
        result = kernel_memory_read(start, text->bytes, size, error);
        if (!result && is_same && !text->is_followed)
            note_differences(text, old);
        free(old);
    }
    if (result)
        patched_text_forget(text);
    *out = text->bytes;
    return result;
}

void patched_text_poke(struct patched_text *text, uint64_t address, const uint8_t *before,
                       size_t before_size, const uint8_t *after, size_t after_size)
{
    uint64_t offset = address - text->start;

    // A record that lacks the old or the new bytes is not a patch: it adds or frees a trampoline or
    // a page of kprobes.
    if (before_size && after_size)
        note_patch(text, address);
    if (!text->bytes ||
        (offset >= text->size && text->start - address >= MAX(before_size, after_size)))
        return;
    // Records from two CPUs can come out of order, and then do not fit what they replace.
    if (offset < text->size && after_size == before_size && after_size <= text->size - offset &&
        !memcmp(text->bytes + offset, before, before_size))
        memcpy(text->bytes + offset, after, after_size);
    else
        patched_text_forget(text);
}

bool patched_text_was_patched(const struct patched_text *text, uint64_t address)
{
    return table_get(&text->patched, address);
}

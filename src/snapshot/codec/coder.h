// SPDX-License-Identifier: GPL-2.0-or-later
// Reads or writes the values of one payload, in which each field's values stand together. One
// thread at a time.
//
// The same calls serve both directions: `x = coder_u64(coder, FIELD, x)` writes x, or reads it. So
// a record's layout and its checks stand once, and nothing is written that would be refused.
// A failure is sticky, and stops arrays from being filled: code a whole record, then check once.
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "model/stack.h"
#include "snapshot/codec/bytes.h"
#include "snapshot/codec/fields.h"

// Of memory, for one payload's records and for one segment's texts and stacks.
#define CODER_MAX_RECORD_BYTES ((size_t)1 << 30)
#define CODER_MAX_DICTIONARY_BYTES ((size_t)256 << 20)

// Set `reading` and zero the rest.
struct coder {
    bool reading;
    const char *failure; // what is wrong, as a phrase; NULL if nothing
    struct arena arena;  // lasts until the next payload
    size_t record_bytes;
    char *scratch; // serves before the arena when reading, so most payloads allocate nothing
    size_t scratch_used;
    uint64_t last[FIELD_END];
    struct cursor in[FIELD_END];
    struct bytes out[FIELD_END];

    // Texts, frames and stacks are numbered within a segment. Those read last until the next one.
    size_t dictionary_bytes;
    VECTOR(const struct text *) texts;
    VECTOR(const struct frame *) frames;
    VECTOR(const struct stack *) stacks;
    struct table text_numbers; // writing
    struct table frame_numbers;
    struct table stack_numbers;
    struct arena numbers;
    struct text_pool text_pool; // reading
    struct frame_pool frame_pool;
    struct stack_pool stack_pool;
};

void coder_deinit(struct coder *coder);
void coder_start_segment(struct coder *coder);
void coder_start_writing(struct coder *coder);
// Replaces the contents of `payload`.
void coder_finish_writing(struct coder *coder, struct bytes *payload);
// It borrows the payload.
void coder_start_reading(struct coder *coder, const struct bytes *payload);
void coder_finish_reading(struct coder *coder);

// Returns `holds`.
static inline bool coder_check(struct coder *coder, bool holds, const char *failure)
{
    if (!holds && !coder->failure)
        coder->failure = failure;
    return holds;
}

// Whether a field that is being read has values left.
static inline bool coder_has(const struct coder *coder, enum field field)
{
    return !coder->failure && coder->in[field].left;
}

// coder_u64() without its shortcut.
uint64_t coder_varint(struct coder *coder, enum field field, uint64_t value);

static inline uint64_t coder_u64(struct coder *coder, enum field field, uint64_t value)
{
    struct cursor *in = &coder->in[field];

    // Most values take one byte. A writer has none left.
    if (in->left && *in->at < 0x80) {
        in->left--;
        return *in->at++;
    }
    return coder_varint(coder, field, value);
}

// A value of at most `max`.
static inline uint64_t coder_upto(struct coder *coder, enum field field, uint64_t value,
                                  uint64_t max)
{
    value = coder_u64(coder, field, value);
    return coder_check(coder, value <= max, "a value is out of range") ? value : 0;
}

// As its difference from `base`.
static inline uint64_t coder_near(struct coder *coder, enum field field, uint64_t value,
                                  uint64_t base)
{
    uint64_t difference = value - base;
    uint64_t zigzag = coder_u64(coder, field, (difference << 1) ^ -(difference >> 63));

    return base + ((zigzag >> 1) ^ -(zigzag & 1));
}

// As its difference from the field's previous value in this payload.
uint64_t coder_step(struct coder *coder, enum field field, uint64_t value);
// An amount that may be UNKNOWN.
uint64_t coder_known(struct coder *coder, enum field field, uint64_t value);

// The flags are bits 0 and up. Unknown bits are ignored.
static inline void coder_flags(struct coder *coder, enum field field, bool *const *flags,
                               size_t count)
{
    uint64_t bits = 0;

#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        bits |= (uint64_t)*flags[i] << i;
    bits = coder_u64(coder, field, bits);
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        *flags[i] = (bits >> i) & 1;
}

// For writing: its number, from 1. One that is new to the segment is defined in this payload.
uint64_t coder_number_text(struct coder *coder, const struct text *text);
uint64_t coder_number_stack(struct coder *coder, const struct stack *stack);

static inline const struct text *coder_text(struct coder *coder, enum field field,
                                            const struct text *text)
{
    uint64_t number = !coder->reading && text ? coder_number_text(coder, text) : 0;

    number = coder_upto(coder, field, number, coder->texts.count);
    return number ? coder->texts.items[number - 1] : NULL;
}

static inline const struct stack *coder_stack(struct coder *coder, enum field field,
                                              const struct stack *stack)
{
    uint64_t number = !coder->reading && stack ? coder_number_stack(coder, stack) : 0;

    number = coder_upto(coder, field, number, coder->stacks.count);
    return number ? coder->stacks.items[number - 1] : NULL;
}

// An array in the arena to code in place: zeros when reading, else a copy of `items`. After a
// failure *count is 0, and there is room for one item.
void *coder_array(struct coder *coder, const void *items, size_t *count, size_t size);

#define CODER_FLAGS(coder, field, ...)                                                             \
    coder_flags((coder), (field), (bool *const[]){__VA_ARGS__},                                    \
                ARRAY_LEN(((bool *const[]){__VA_ARGS__})))

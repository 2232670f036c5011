// SPDX-License-Identifier: GPL-2.0-or-later
// One function's instructions, with the samples that fell on each.
//
// It is immutable once made, and reference-counted. All its texts are outside text.
#pragma once

#include <sys/types.h>

#include "base/mem.h"
#include "model/frame.h"

// Of the longest instruction. Bytes that are not decoded take a line for this many.
#define ANNOTATION_LINE_BYTES 15

struct annotation_line {
    uint64_t address;
    uint8_t bytes[ANNOTATION_LINE_BYTES];
    uint8_t size;
    bool patched;                   // by the kernel, while perftop watched
    const struct text *instruction; // NULL if it is not decoded
    const struct text *target;      // of a direct branch or call; may be NULL
    const struct frame *source;     // with its file and line; NULL unless those were asked for
    uint64_t samples;
    uint64_t weight;
};

struct annotation {
    struct refs refs;
    const struct text *function;
    const struct text *place;   // a file's path or "[kernel]"; NULL if the function was not found
    const struct text *problem; // why there are no lines, as "cause; remedy"; else NULL
    const struct frame *first;  // of its first instruction; NULL if that has no lasting place
    pid_t pid;                  // that has run it, or 0
    VECTOR(const struct text *) notes;
    VECTOR(struct annotation_line) lines; // by rising address
    uint64_t samples;
    uint64_t weight;
    uint64_t all_weight; // of all functions. A weight is a sum of periods, in ns or cycles
};

struct annotation *annotation_create(const char *function);
// Without the sources of its lines.
struct annotation *annotation_copy(const struct annotation *annotation);
// These accept NULL.
const struct annotation *annotation_ref(const struct annotation *annotation);
void annotation_unref(const struct annotation *annotation);

// The line that holds the address, or NULL.
struct annotation_line *annotation_line_at(const struct annotation *annotation, uint64_t address);

// SPDX-License-Identifier: GPL-2.0-or-later
// A copy of one kernel function's text, which perf's text-poke records keep up to date. For the
// stacks thread.
#pragma once

#include "base/error.h"
#include "base/table.h"

// All zeros is an empty one that expects no records.
struct patched_text {
    bool is_followed; // every patch is announced
    uint64_t start;
    size_t size;
    uint8_t *bytes; // NULL without a copy
    uint64_t read_ns;
    struct table patched; // a set of addresses, in any function
};

void patched_text_deinit(struct patched_text *text);
// *out lasts until the next call of any of these.
int patched_text_read(struct patched_text *text, uint64_t start, size_t size, const uint8_t **out,
                      struct error *error);
void patched_text_poke(struct patched_text *text, uint64_t address, const uint8_t *before,
                       size_t before_size, const uint8_t *after, size_t after_size);
// Drops the copy. Call it when a record may be missing, or other code may have taken its place.
void patched_text_forget(struct patched_text *text);
// Whether a record has told of a patch that starts at this address.
bool patched_text_was_patched(const struct patched_text *text, uint64_t address);

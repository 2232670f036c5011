// SPDX-License-Identifier: GPL-2.0-or-later
// Works out a frame from the code itself, where no table describes it. One thread at a time.
//
// It follows the instructions, with symbols in place of values: from the one in question to a
// return, or from the start of its function to it.
#pragma once

#include <stdbool.h>

#include "symbols/unwind/effects.h"

// In terms of the registers at the instruction in question.
struct inferred_value {
    enum frame_register base; // FRAME_OTHER if it is unknown
    bool is_loaded;           // from base + offset, rather than that sum itself
    int64_t offset;
};

// The caller's registers.
struct inferred_frame {
    struct inferred_value pc, sp, fp;
};

struct inference {
    enum machine machine;
    // Returns how many bytes of code there are.
    size_t (*read)(void *context, uint64_t address, uint8_t *out, size_t size);
    void *context;
    uint64_t address;
    bool is_return; // a call has been made just before the address
    // Of the function that has the byte before this address; 0 if no symbol tells. May be NULL.
    uint64_t (*function_end)(void *context, uint64_t address);
};

bool infer_from_epilogue(const struct inference *inference, struct inferred_frame *out);
bool infer_from_prologue(const struct inference *inference, uint64_t function_start,
                         struct inferred_frame *out);

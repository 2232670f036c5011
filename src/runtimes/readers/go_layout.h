// SPDX-License-Identifier: GPL-2.0-or-later
// Where a Go program keeps its goroutines.
//
// A stripped one has no symbol for their list, but its runtime's code refers to that, and to the
// description of their type, which has the name and offset of every field.
#pragma once

#include "runtimes/readers/reader.h"

// A goroutine begins with the bounds of its stack, and no field that is read lies past this.
#define GO_STACK_HIGH 8
#define GO_GOROUTINE_BYTES 256

struct go_layout {
    uint64_t list; // the address of the slice runtime.allgs
    // Offsets in a goroutine.
    uint64_t status;
    uint64_t saved; // its sp and pc, and then its own address
    uint64_t call_sp;
    uint64_t call_pc;
};

// As struct reader_type's `open`.
int go_layout_read(const struct runtime_reader *reader, struct go_layout *out);

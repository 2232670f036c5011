// SPDX-License-Identifier: GPL-2.0-or-later
// CPython's code objects: a function's name and file, and what its tables say of an instruction.
#pragma once

#include "base/cursor.h"
#include "runtimes/readers/cpython_layout.h"

struct cpython_code {
    const struct text *name;
    const struct text *file;
    uint32_t first_line;
    uint32_t local_count; // from 3.11 on
    size_t lines_size;
    size_t handlers_size;
    uint8_t tables[]; // of lines, and then from 3.11 on of exception handlers
};

// All zeros is empty.
struct cpython_codes {
    struct table by_address; // and check
    struct table frames;     // by all of a struct python_frame
    size_t bytes;
};

void cpython_codes_deinit(struct cpython_codes *codes);
// As the kernel side works it out.
uint32_t cpython_code_check(struct target_memory *memory, const struct python_layout *layout,
                            uint64_t code);
// NULL if that object is gone.
const struct cpython_code *cpython_codes_find(struct cpython_codes *codes,
                                              const struct runtime_reader *reader,
                                              const struct cpython_layout *layout,
                                              const struct python_frame *frame);
// Borrowed. NULL for one that tracebacks leave out too.
const struct frame *cpython_codes_frame(struct cpython_codes *codes,
                                        const struct runtime_reader *reader,
                                        const struct cpython_layout *layout,
                                        const struct python_frame *frame);

// `offset` is in bytes of bytecode. 0 if the instruction has no line.
uint32_t cpython_find_line(struct cursor table, unsigned minor, uint32_t first_line,
                           uint64_t offset);
// How many values the `with`, `try` and `for` statements around an instruction keep on the stack.
uint64_t cpython_find_depth(struct cursor handlers, uint64_t offset);

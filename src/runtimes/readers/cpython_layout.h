// SPDX-License-Identifier: GPL-2.0-or-later
// Where CPython 3.9 to 3.14 keep what perftop reads.
#pragma once

#include "runtimes/readers/reader.h"

// The same in all versions.
#define PY_OBJECT_TYPE 8
#define PY_OBJECT_BODY 16 // after its count of references and its type
#define PY_THREAD_INTERPRETER 16
#define PY_GIL_HOLDER 8
#define PY_GIL_LOCKED 16
#define PY_GIL_BYTES 224
// The low bits of a reference on the stack of values are tags.
#define PY_UNTAGGED(reference) ((reference) & ~UINT64_C(7))

struct cpython_layout {
    struct python_process process;
    uint64_t runtime;
    uint64_t code_type;
    uint64_t method_types[2]; // of bound methods that are written in C
    uint64_t python_method_type;
    struct symbol_extent evaluator;

    uint16_t gil;        // in the runtime's state, and from 3.12 on in an interpreter's
    uint8_t native_id;   // of a thread's state; 0 before 3.11
    uint16_t locals;     // of a frame
    uint8_t block_count; // likewise, before 3.11; the blocks follow
    // Of a code object.
    uint8_t name; // with its class, from 3.11 on
    uint8_t lines;
    uint8_t bytecode; // from 3.11 on
};

// As struct reader_type's `open`.
int cpython_layout_read(const struct runtime_reader *reader, struct cpython_layout *out);

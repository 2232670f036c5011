// SPDX-License-Identifier: GPL-2.0-or-later
// One frame of a stack: its name, and where its code is. Immutable and reference-counted.
//
// Rules, rows and totals go by the name alone. The rest lets a reader find the code again, on any
// machine that has the file. Frames may cross threads; a pool may not.
#pragma once

#include "base/text.h"

// Snapshots store these numbers: add at the end.
enum language {
    LANGUAGE_UNKNOWN,
    LANGUAGE_NATIVE,
    LANGUAGE_GO,
    LANGUAGE_GENERATED, // code that a runtime wrote into memory
    LANGUAGE_PYTHON,
    LANGUAGE_JAVA,
    LANGUAGE_JAVASCRIPT,
    LANGUAGE_COUNT,
};

// NULL for LANGUAGE_UNKNOWN.
const char *language_name(enum language language);

// Follows the name of a function whose code is also another's: "f [or g]".
#define FRAME_SHARED_MARK " [or "

// As an offset: the frame stands for several places in its function.
#define FRAME_SEVERAL_PLACES UINT64_MAX

// All but the name may be unknown, which is NULL or 0.
struct frame {
    struct refs refs;
    uint32_t line;
    const struct text *name;
    const struct text *module;   // its path in the process's own root, or "[kernel]"
    const struct text *build_id; // in hexadecimal
    // Of the instruction, or within the call that it waits in. As addr2line takes it; in the
    // kernel, from _stext; in a file that could not be read, the file offset.
    uint64_t offset;
    const struct text *file; // of the source
    // The function that is inlined at this place, with its own place; may be NULL. Only a debug
    // file gives these, and no snapshot stores them.
    const struct frame *inlined_call;
    uint8_t language; // enum language
    bool inlined;     // into the frame before it
    uint64_t hash;
};

// `fields` has no count or hash, and borrows its texts. The caller owns one reference.
const struct frame *frame_create(struct frame fields);
const struct frame *frame_ref(const struct frame *frame);
// Accepts NULL.
void frame_unref(const struct frame *frame);
bool frame_equal(const struct frame *a, const struct frame *b);
// Whether anything but its name is known.
bool frame_has_details(const struct frame *frame);

// Of its file, without the directory; "" if that is unknown.
const char *frame_module_name(const struct frame *frame);
// Whether its name is only an offset in its file.
bool frame_is_unnamed(const struct frame *frame);

// Whether it is a function that an interpreter or a virtual machine runs.
static inline bool frame_is_managed(const struct frame *frame)
{
    return frame->language >= LANGUAGE_PYTHON;
}

// All zeros is an empty pool.
struct frame_pool {
    struct table frames;
};

// The result is borrowed: it lasts until the next sweep, unless the caller takes a reference.
const struct frame *frame_intern(struct frame_pool *pool, struct frame fields);
// Frees the frames that only the pool still holds.
void frame_pool_sweep(struct frame_pool *pool);
void frame_pool_deinit(struct frame_pool *pool);

// The form of a frame's build_id. The caller owns it; NULL for no bytes.
const struct text *frame_build_id(const uint8_t *bytes, size_t count);

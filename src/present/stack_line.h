// SPDX-License-Identifier: GPL-2.0-or-later
// A stack in few words: on one line, or as the one function that matters.
#pragma once

#include "model/stack.h"
#include "present/phrase.h"

// Frames that a line shows however short it is, because they tell it from its neighbours.
struct stack_marks {
    size_t caller; // 1 + the index of a user frame; 0 for none
    size_t callee; // 1 + the index of a frame inside the C library or the kernel; 0 for none
};

// As printable text.
struct stack_line {
    char user[1024];  // the innermost frames that fit, or "[no stack]"
    char kernel[256]; // where the kernel put the thread to sleep; may be empty
};

// A new reference to the frames that one line can show.
const struct stack *stack_condense(const struct stack *whole);
// Adds what tells `stack` from `other`. Both are condensed.
void stack_marks_add(struct stack_marks *marks, const struct stack *stack,
                     const struct stack *other);
// It leaves out an interpreter's frames, and those that start a thread. Of a library's, it keeps
// only the one that the program called.
void stack_line_init(struct stack_line *line, const struct stack *stack, struct stack_marks marks,
                     int width);
// The innermost frame outside the libraries, or else the innermost user frame; NULL if none.
const struct frame *stack_own_frame(const struct stack *stack);
const char *stack_own_function(const struct stack *stack);
// Whether none of its user frames is the program's own.
bool stack_is_all_library(const struct stack *stack);
// Such as " (app.py:3)"; nothing if its source is unknown.
void frame_add_place(struct phrase *phrase, const struct frame *frame, bool is_brief);

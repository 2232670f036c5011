// SPDX-License-Identifier: GPL-2.0-or-later
// Which frames of a Python, Java, JavaScript or Go stack are the program's own, and which are only
// the machinery that runs it.
#pragma once

#include "model/stack.h"

// Of a frame in one of those languages: whether it is in a standard or a well-known library.
bool frame_is_in_library(const struct frame *frame);
// Whether that frame is the interpreter's or the virtual machine's. `managed_depth` is the stack's.
bool fold_hides(const struct stack *stack, size_t managed_depth, size_t index);
// The stack without those. The caller owns it.
const struct stack *fold_stack(const struct stack *stack);
// The stack with a frame for each inlined call, and names such as "f (a.c:3)". The caller owns it.
const struct stack *spell_lines(const struct stack *stack);

// SPDX-License-Identifier: GPL-2.0-or-later
// Which frames of a stack are the program's own, and which only start it or wait for it.
#pragma once

#include "model/stack.h"

// How many user frames there are before the innermost ones of the C library, or of a language's.
size_t stack_own_count(const struct stack *stack);
// How many of the outermost only start the program or the thread. It is less than the own count.
size_t stack_startup_count(const struct stack *stack);
// The kernel's frame that says what the wait is for. The stack must have kernel frames.
const struct frame *stack_telling_kernel_frame(const struct stack *stack);

// SPDX-License-Identifier: GPL-2.0-or-later
// A stack in JSON.
#pragma once

#include "model/stack.h"
#include "report/syntax/json_writer.h"

// "cut", "user" and "kernel", as members of an object that is open. The stack may be NULL.
void json_write_frames(struct json *json, const struct stack *stack);
// "frames": all that is known of each.
void json_write_lines(struct json *json, const struct stack *stack);

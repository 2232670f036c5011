// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/json_frames.h"

#include "base/mem.h"

static void write_names(struct json *json, const char *key, const struct frame *const *frames,
                        size_t count)
{
    json_open(json, key, '[');
    FOR_EACH (frame, frames, count)
        json_text(json, NULL, (*frame)->name);
    json_close(json, ']');
}

void json_write_frames(struct json *json, const struct stack *stack)
{
    static const struct stack no_stack;

    if (!stack)
        stack = &no_stack;
    json_bool(json, "cut", stack->cut);
    write_names(json, "user", stack->frames, stack->user_count);
    write_names(json, "kernel", stack->frames + stack->user_count, stack->kernel_count);
}

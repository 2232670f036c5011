// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/json_frames.h"

#include "base/mem.h"
#include "model/usage.h"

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

void json_write_lines(struct json *json, const struct stack *stack)
{
    json_open(json, "frames", '[');
    for (size_t i = 0; i < stack_depth(stack); i++) {
        const struct frame *outer = stack->frames[i];

        for (const struct frame *frame = outer; frame; frame = frame->inlined_call) {
            json_open(json, NULL, '{');
            json_text(json, "name", frame->name);
            json_text(json, "module", outer->module);
            json_number(json, "offset", outer->module ? outer->offset : UNKNOWN);
            json_text(json, "file", frame->file);
            json_id(json, "line", frame->line);
            json_bool(json, "inlined", frame->inlined);
            json_string(json, "language", language_name(outer->language));
            json_close(json, '}');
        }
    }
    json_close(json, ']');
}

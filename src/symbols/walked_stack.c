// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/walked_stack.h"

#include <string.h>

void walked_stack_insert(struct walked_stack *stack, size_t index, const struct frame *frame)
{
    if (stack->count == TRACE_MAX_FRAMES) {
        stack->is_whole = false;
        if (index == stack->count)
            return;
        text_unref(stack->frames[--stack->count].name);
    }

    size_t outer = stack->count++ - index;
    memmove(&stack->frames[index + 1], &stack->frames[index], outer * sizeof(*stack->frames));
    memmove(&stack->places[index + 1], &stack->places[index], outer * sizeof(*stack->places));
    stack->frames[index] = (struct trace_frame){.ready = frame};
    stack->places[index] = (struct frame_place){0};
}

void walked_stack_note_slot(struct walked_stack *stack, uint64_t address, uint64_t value)
{
    if (stack->slots && stack->slot_count < MAX_RETURN_SLOTS)
        stack->slots->items[stack->slot_count++] =
            (struct return_slot){(address - stack->memory.start) / 8 + 1, value};
}

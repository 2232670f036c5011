// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtimes/wait_rule.h"

#include <string.h>

#include "base/mem.h"

// How far above the system call a C library's own function can be.
#define LIBRARY_DEPTH 6
// How many unnamed frames may lie between that function and its caller.
#define CALLER_DEPTH 2

static bool name_matches(const struct text *name, const char *word, size_t length)
{
    bool open_start = word[0] == '*';
    bool open_end = word[length - 1] == '*';

    const char *twin = name->length && name->chars[name->length - 1] == ']'
                           ? strstr(name->chars, FRAME_SHARED_MARK)
                           : NULL;
    size_t own = twin ? (size_t)(twin - name->chars) : name->length;

    word += open_start;
    length -= (size_t)open_start + open_end;
    if (own < length || (!open_start && !open_end && own != length))
        return false;
    if (open_start && open_end)
        return memmem(name->chars, own, word, length) != NULL;
    return !memcmp(name->chars + (open_start ? own - length : 0), word, length);
}

static bool ends_with(const struct text *text, const char *end, size_t length)
{
    return text && text->length >= length &&
           !memcmp(text->chars + text->length - length, end, length);
}

static bool frame_matches(const struct frame *frame, const char *word, size_t length)
{
    const char *at = frame->file ? memchr(word, '@', length) : NULL;

    if (!at)
        return name_matches(frame->name, word, length);

    size_t name_length = (size_t)(at - word);
    return ends_with(frame->name, word, name_length) &&
           (frame->name->length == name_length ||
            frame->name->chars[frame->name->length - name_length - 1] == '.') &&
           ends_with(frame->file, at + 1, length - name_length - 1);
}

int frames_find(const struct frame *const *frames, size_t count, const char *pattern)
{
    for (size_t i = 0; i < count; i++) {
        for (const char *word = pattern; *word; word += *word == '|') {
            size_t length = strcspn(word, "|");

            if (frame_matches(frames[i], word, length))
                return (int)i;
            word += length;
        }
    }
    return -1;
}

int stack_find_innermost(const struct stack *stack, const char *pattern)
{
    int index = stack->user_count - 1;

    while (index >= 0 && frames_find(stack->frames + index, 1, pattern) < 0)
        index--;
    return index;
}

static bool has_frame(const struct frame *const *frames, size_t count, const char *pattern)
{
    return !pattern || frames_find(frames, count, pattern) >= 0;
}

static bool user_frames_hold(const struct wait_rule *rule, const struct clues *clues)
{
    const struct stack *stack = clues->stack;
    size_t first = stack->user_count - MIN(stack->user_count, LIBRARY_DEPTH);

    if (!rule->library)
        return has_frame(stack->frames, stack->user_count, rule->user);

    int found = frames_find(stack->frames + first, stack->user_count - first, rule->library);
    if (found < 0)
        return false;

    size_t library = first + (size_t)found;
    size_t callers = MIN(library, CALLER_DEPTH);

    if (rule->max_callers && (stack->cut || library > rule->max_callers))
        return false;
    // If another module stands in between, the wait is that module's own.
    while (callers > 1 && !text_equal(stack->frames[library - callers]->module,
                                      stack->frames[library - 1]->module))
        callers--;
    return has_frame(stack->frames + library - callers, callers, rule->caller) &&
           has_frame(stack->frames, stack->user_count, rule->user);
}

static bool top_frames_hold(const struct wait_rule *rule, const struct stack *stack)
{
    size_t depth = rule->top ? stack_managed_depth(stack) : 0;

    if (!depth || !has_frame(stack->frames + depth - 1, 1, rule->top))
        return !rule->top;
    while (depth > 1 && has_frame(stack->frames + depth - 1, 1, rule->top))
        depth--;
    return has_frame(stack->frames + depth - 1, 1, rule->top_caller);
}

static bool wait_rule_holds(const struct wait_rule *rule, const struct clues *clues)
{
    const struct stack *stack = clues->stack;

    return (!rule->states || strchr(rule->states, clues->state)) &&
           (!rule->calls || rule->calls & ONE(clues->call)) &&
           (!rule->targets || rule->targets & ONE(clues->target)) &&
           (!rule->not_main_thread || !clues->main_thread) &&
           (!rule->in_iowait || clues->in_iowait) &&
           (!rule->kernel_thread || clues->kernel_thread) &&
           has_frame(stack->frames + stack->user_count, stack->kernel_count, rule->kernel) &&
           has_frame(clues->scheduler_frames, clues->scheduler_count, rule->scheduler) &&
           top_frames_hold(rule, stack) && user_frames_hold(rule, clues);
}

const struct rule_outcome *wait_rules_apply(const struct wait_rule *rules, size_t count,
                                            const struct clues *clues)
{
    FOR_EACH (rule, rules, count)
        if (wait_rule_holds(rule, clues))
            return &rule->outcome;
    return NULL;
}

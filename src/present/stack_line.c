// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/stack_line.h"

#include <stdio.h>
#include <string.h>

#include "analysis/fold.h"
#include "base/mem.h"
#include "base/printable.h"
#include "present/frame_roles.h"

#define SEPARATOR " > "
#define SEPARATOR_WIDTH 3
#define FRAME_WIDTH 48 // so that one C++ name cannot fill the line
#define ROOMY_WIDTH 72
#define LEAST_OWN_FRAMES 2
#define FRAME_SIZE (FRAME_WIDTH * 4 + 4)

// A Java method goes without its package.
static const char *brief_name(const struct frame *frame)
{
    const char *name = text_chars(frame->name);
    const char *dot = frame->language == LANGUAGE_JAVA ? strrchr(name, '.') : NULL;

    dot = dot ? memrchr(name, '.', (size_t)(dot - name)) : NULL;
    return dot ? dot + 1 : name;
}

static size_t shown_count(const struct stack *stack)
{
    size_t count = stack_own_count(stack);

    return count && count < stack->user_count ? count + 1 : stack->user_count;
}

bool stack_is_all_library(const struct stack *stack)
{
    return !stack_own_count(stack);
}

const struct frame *stack_own_frame(const struct stack *stack)
{
    return stack && stack->user_count
               ? stack->frames[(stack_own_count(stack) ?: stack->user_count) - 1]
               : NULL;
}

const char *stack_own_function(const struct stack *stack)
{
    const struct frame *frame = stack_own_frame(stack);

    return frame ? brief_name(frame) : NULL;
}

// How many frames from `first` on are offsets in one file.
static size_t count_offsets(const struct stack *stack, size_t first, size_t end)
{
    size_t count = 0;

    while (first + count < end && frame_is_unnamed(stack->frames[first + count]) &&
           text_equal(stack->frames[first + count]->module, stack->frames[first]->module))
        count++;
    return count;
}

static const struct frame *frame_for_offsets(const struct frame *first, size_t count)
{
    const struct text *name = text_printf("[%zu in %s]", count, frame_module_name(first));
    const struct frame *frame = frame_create((struct frame){.name = name, .module = first->module});

    text_unref(name);
    return frame;
}

// Without an interpreter's frames and those that start every thread, and with one frame for each
// run of offsets. The program's innermost offset stays, as all that tells its waits apart.
const struct stack *stack_condense(const struct stack *whole)
{
    const struct frame *frames[STACK_MAX_FRAMES];
    const struct stack *stack = fold_stack(whole);
    size_t count = 0;

    if (!stack)
        return NULL;

    size_t own = stack_own_count(stack);
    for (size_t i = stack_startup_count(stack), run; i < stack->user_count; i += MAX(run, 1)) {
        run = i < own ? count_offsets(stack, i, own - 1) : 0;
        frames[count++] =
            run > 1 ? frame_for_offsets(stack->frames[i], run) : frame_ref(stack->frames[i]);
    }

    const struct stack *condensed = stack_create(&(struct stack_parts){
        frames, count, stack->frames + stack->user_count, stack->kernel_count, stack->cut});
    FOR_EACH (frame, frames, count)
        frame_unref(*frame);
    stack_unref(stack);
    return condensed;
}

// Steps both counts back over the frames that the stacks share.
static void skip_shared(const struct stack *a, size_t *a_count, const struct stack *b,
                        size_t *b_count)
{
    while (*a_count && *b_count &&
           text_equal(a->frames[*a_count - 1]->name, b->frames[*b_count - 1]->name)) {
        --*a_count;
        --*b_count;
    }
}

void stack_marks_add(struct stack_marks *marks, const struct stack *stack,
                     const struct stack *other)
{
    size_t shown = shown_count(stack);
    size_t mine = shown;
    size_t theirs = shown_count(other);

    skip_shared(stack, &mine, other, &theirs);
    if (mine && (!marks->caller || mine < marks->caller))
        marks->caller = mine;
    if (mine || theirs)
        return;
    mine = stack_depth(stack);
    theirs = stack_depth(other);
    skip_shared(stack, &mine, other, &theirs);
    if (mine > shown && (!marks->callee || mine < marks->callee))
        marks->callee = mine;
}

// Returns its width.
static int shorten_frame(const struct frame *frame, char out[FRAME_SIZE])
{
    const char *name = brief_name(frame);
    int width = printable_copy(out, FRAME_SIZE - 3, name, FRAME_WIDTH);

    if (width == printable_width(name))
        return width;
    memcpy(out + strlen(out), "...", 4);
    return width + 3;
}

// The outermost of `count` user frames from which the rest fit. The innermost always does.
static size_t first_fitting(const struct stack *stack, size_t count, int width, size_t size)
{
    char name[FRAME_SIZE];
    size_t first = count;
    size_t bytes = 0;

    for (; first; first--) {
        bool innermost = first == count;

        width -= shorten_frame(stack->frames[first - 1], name) + (innermost ? 0 : SEPARATOR_WIDTH);
        bytes += strlen(name) + SEPARATOR_WIDTH;
        if (!innermost && (width < (first > 1 ? 3 + SEPARATOR_WIDTH : 0) || bytes >= size))
            break;
    }
    return first;
}

static void write_callee(struct stack_line *line, const struct stack *stack, size_t callee)
{
    char name[FRAME_SIZE];

    shorten_frame(callee ? stack->frames[callee - 1] : stack_telling_kernel_frame(stack), name);
    snprintf(line->kernel, sizeof(line->kernel), "%s%s%s", stack->user_count ? SEPARATOR : "", name,
             !callee || callee > stack->user_count ? " [k]" : "");
}

static void write_line(struct stack_line *line, const struct stack *stack, struct stack_marks marks,
                       int width)
{
    const size_t size = sizeof(line->user) - FRAME_SIZE - sizeof("[cut]  > ...");
    char name[FRAME_SIZE];
    char *at = line->user;

    line->kernel[0] = '\0';
    if (!stack_depth(stack)) {
        snprintf(line->user, sizeof(line->user), "[no stack]");
        return;
    }

    size_t count = shown_count(stack);
    if (stack->kernel_count || marks.callee)
        write_callee(line, stack, marks.callee);
    // On a short line, the program's own frames say more than the kernel's, and then the library's.
    if (count && !marks.callee && width - printable_width(line->kernel) < ROOMY_WIDTH &&
        first_fitting(stack, count, width - printable_width(line->kernel), size))
        line->kernel[0] = '\0';

    size_t own = stack_own_count(stack);
    if (own && marks.caller <= own && !marks.callee &&
        first_fitting(stack, count, width, size) > own - MIN(own, LEAST_OWN_FRAMES))
        count = own;
    at = stpcpy(at, stack->cut ? "[cut] " : "");
    width -= printable_width(line->user) + printable_width(line->kernel);

    size_t first = first_fitting(stack, count, width, size);
    if (marks.caller && marks.caller <= first) {
        width -= shorten_frame(stack->frames[marks.caller - 1], name) + SEPARATOR_WIDTH;
        first = first_fitting(stack, count, width, size);
        at = stpcpy(stpcpy(at, name), first > marks.caller ? SEPARATOR "..." : "");
    } else if (first) {
        at = stpcpy(at, "...");
    }
    for (size_t i = first; i < count; i++) {
        shorten_frame(stack->frames[i], name);
        at = stpcpy(stpcpy(at, i ? SEPARATOR : ""), name);
    }
}

void stack_line_init(struct stack_line *line, const struct stack *stack, struct stack_marks marks,
                     int width)
{
    stack = stack_condense(stack);
    write_line(line, stack, marks, width);
    stack_unref(stack);
}

void frame_add_place(struct phrase *phrase, const struct frame *frame, bool is_brief)
{
    const char *file = text_chars(frame->file);

    if (!*file)
        return;
    phrase_add(phrase, " (%s", is_brief ? basename(file) : file);
    if (frame->line)
        phrase_add(phrase, ":%u", frame->line);
    phrase_add(phrase, "%s)", frame->inlined && !is_brief ? ", inlined" : "");
}

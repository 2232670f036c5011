// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/fold.h"

#include <string.h>

// NULL ends the list.
static bool starts_with_any(const char *string, const char *const *prefixes)
{
    while (*prefixes && strncmp(string, *prefixes, strlen(*prefixes)) != 0)
        prefixes++;
    return *prefixes;
}

#define STARTS_WITH(string, ...) starts_with_any((string), (const char *const[]){__VA_ARGS__, NULL})

bool frame_is_in_library(const struct frame *frame)
{
    const char *name = text_chars(frame->name), *file = text_chars(frame->file);

    if (frame->language == LANGUAGE_PYTHON)
        return strstr(file, "/lib/python3") || strstr(file, "/lib64/python3") ||
               STARTS_WITH(file, "<frozen ");
    if (frame->language == LANGUAGE_JAVASCRIPT)
        return strstr(file, "/node_modules/") || STARTS_WITH(file, "node:");
    if (frame->language == LANGUAGE_JAVA)
        return STARTS_WITH(name, "java.", "javax.", "jakarta.", "jdk.", "sun.", "com.sun.",
                           "kotlin.", "scala.", "org.apache.", "org.springframework.",
                           "org.hibernate.", "org.eclipse.", "org.postgresql.", "com.mysql.",
                           "com.zaxxer.", "com.google.common.", "io.netty.", "okhttp3.", "okio.");
    return frame->language == LANGUAGE_GO &&
           STARTS_WITH(name, "runtime.", "runtime/", "vendor/", "internal/", "sync.", "syscall.",
                       "os.", "os/", "time.", "net.", "net/", "io.", "bufio.", "crypto/",
                       "database/sql.", "context.", "golang.org/x/");
}

bool fold_hides(const struct stack *stack, size_t managed_depth, size_t index)
{
    const struct frame *frame = stack->frames[index];
    const char *path = text_chars(frame->module);
    const char *file = frame_module_name(frame);

    if (!managed_depth || index >= stack->user_count)
        return false;
    // What the JVM generates to call a lambda.
    if (frame_is_managed(frame))
        return frame->language == LANGUAGE_JAVA &&
               (strstr(frame->name->chars, "$$Lambda") ||
                STARTS_WITH(frame->name->chars, "java.lang.invoke."));
    return frame->language == LANGUAGE_GENERATED || strstr(path, "/lib-dynload/") ||
           STARTS_WITH(file, "python", "libpython", "java", "libjvm.", "libjli.", "libjava.",
                       "libnio.", "libnet.", "node", "libnode.", "libuv.") ||
           (index < managed_depth && STARTS_WITH(file, "libc.", "libc-", "libpthread", "ld-"));
}

const struct stack *fold_stack(const struct stack *stack)
{
    const struct frame *shown[STACK_MAX_FRAMES];
    size_t depth = stack_managed_depth(stack), count = 0;

    if (!depth)
        return stack_ref(stack);
    for (size_t i = 0; i < stack->user_count; i++)
        if (!fold_hides(stack, depth, i))
            shown[count++] = stack->frames[i];
    return stack_create(&(struct stack_parts){shown, count, stack->frames + stack->user_count,
                                              stack->kernel_count, stack->cut});
}

static const struct frame *spell_line(const struct frame *frame)
{
    if (!frame->file || !frame->line)
        return frame_ref(frame);

    const struct text *name =
        text_printf("%s (%s:%u%s)", text_chars(frame->name), basename(frame->file->chars),
                    frame->line, frame->inlined ? ", inlined" : "");
    const struct frame *spelled = frame_create((struct frame){.name = name});

    text_unref(name);
    return spelled;
}

// From the innermost, so that a stack which grows too deep loses its outer frames.
const struct stack *spell_lines(const struct stack *stack)
{
    const struct frame *frames[STACK_MAX_FRAMES];
    size_t first = STACK_MAX_FRAMES, user_end = STACK_MAX_FRAMES, left = stack_depth(stack);

    for (; left; left--) {
        size_t count = 0;

        for (const struct frame *frame = stack->frames[left - 1]; frame;
             frame = frame->inlined_call)
            count++;
        if (count > first)
            break;
        first -= count;
        count = 0;
        for (const struct frame *frame = stack->frames[left - 1]; frame;
             frame = frame->inlined_call)
            frames[first + count++] = spell_line(frame);
        if (left > stack->user_count)
            user_end = first;
    }

    const struct stack *spelled =
        stack_create(&(struct stack_parts){frames + first, user_end - first, frames + user_end,
                                           STACK_MAX_FRAMES - user_end, stack->cut || left});
    while (first < STACK_MAX_FRAMES)
        frame_unref(frames[first++]);
    return spelled;
}

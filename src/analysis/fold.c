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
           STARTS_WITH(name, "runtime.", "internal/", "sync.", "syscall.", "os.", "os/", "time.",
                       "net.", "net/", "io.", "bufio.", "crypto/", "database/sql.", "context.",
                       "golang.org/x/");
}

bool fold_hides(const struct stack *stack, size_t managed_depth, size_t index)
{
    const struct frame *frame = stack->frames[index];
    const char *path = text_chars(frame->module);
    const char *file = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;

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

// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/stack_line.h"

#include <stdio.h>
#include <string.h>

#include "analysis/fold.h"
#include "base/mem.h"
#include "base/printable.h"

#define SEPARATOR " > "
#define SEPARATOR_WIDTH 3
#define FRAME_WIDTH 48 // so that one C++ name cannot fill the line
#define ROOMY_WIDTH 72
#define LEAST_OWN_FRAMES 2
#define FRAME_SIZE (FRAME_WIDTH * 4 + 4)

// A frame does not record its module, so the C library's are known by name.
static bool is_library_frame(const struct text *frame)
{
    // A '*' stands for any ending.
    static const char *const names[] = {
        "__*",
        "_IO_*",
        "libc.*",
        "libc-*",
        "libpthread*",
        "ld-musl*",
        "[vdso*",
        "pthread_*",
        "lll_*",
        "futex_*",
        "do_futex_wait*",
        "sem_wait",
        "sem_timedwait",
        "sem_clockwait",
        "sem_trywait",
        "sem_post",
        "cnd_wait",
        "cnd_timedwait",
        "mtx_lock",
        "mtx_timedlock",
        "mtx_trylock",
        "mtx_unlock",
        "thrd_sleep",
        "thrd_join",
        "syscall",
        "sleep",
        "usleep",
        "nanosleep",
        "clock_nanosleep",
        "pause",
        "read",
        "readv",
        "pread",
        "pread64",
        "preadv",
        "preadv64",
        "write",
        "writev",
        "pwrite",
        "pwrite64",
        "pwritev",
        "pwritev64",
        "new_do_write",
        "fread",
        "fwrite",
        "fflush",
        "fgets",
        "fputs",
        "fread_unlocked",
        "fwrite_unlocked",
        "fflush_unlocked",
        "fputs_unlocked",
        "fsync",
        "fdatasync",
        "msync",
        "poll",
        "ppoll",
        "select",
        "pselect",
        "epoll_wait",
        "epoll_pwait",
        "epoll_pwait2",
        "accept",
        "accept4",
        "connect",
        "recv",
        "recvfrom",
        "recvmsg",
        "recvmmsg",
        "send",
        "sendto",
        "sendmsg",
        "sendmmsg",
        "wait",
        "waitpid",
        "waitid",
        "wait3",
        "wait4",
        "sigwait",
        "sigwaitinfo",
        "sigtimedwait",
        "sigsuspend",
        "flock",
        "lockf",
        "lockf64",
        "fcntl",
        "fcntl64",
        "open",
        "open64",
        "openat",
        "openat64",
        "close",
        "ioctl",
        "stat",
        "stat64",
        "statx",
        "statfs",
        "statfs64",
        "statvfs",
        "fstatat",
        "fstatat64",
        "getdents64",
        "semop",
        "semtimedop",
        "sched_yield",
        // PostgreSQL waits for anything in these.
        "WaitLatch*",
        "WaitEventSetWait*",
    };
    const char *chars = text_chars(frame);

    FOR_EACH (name, names, ARRAY_LEN(names)) {
        size_t same = 0;

        while (chars[same] && chars[same] == (*name)[same])
            same++;
        // An '@' starts the symbol's version.
        if ((*name)[same] == '*' || (!(*name)[same] && (!chars[same] || chars[same] == '@')))
            return true;
    }
    return false;
}

// Up to the function that a goroutine was started for, past the compiler's wrappers; else 0.
static size_t goroutine_entry_count(const struct stack *stack)
{
    if (!stack->user_count || strcmp(text_chars(stack->frames[0]->name), "runtime.goexit") != 0)
        return 0;
    for (size_t i = 1; i < stack->user_count; i++) {
        const char *name = text_chars(stack->frames[i]->name);

        if (!strncmp(name, "runtime.", strlen("runtime.")))
            return i > 1 ? i : 0;
        if (!strstr(name, ".gowrap") && !strstr(name, ".func"))
            return i + 1;
    }
    return 0;
}

// How many user frames there are before the innermost ones of the C library, or of a language's.
static size_t own_count(const struct stack *stack)
{
    size_t depth = stack_managed_depth(stack);
    size_t count = depth ?: stack->user_count;

    while (count && !depth && is_library_frame(stack->frames[count - 1]->name))
        count--;
    for (size_t own = count; own; own--) {
        const struct frame *frame = stack->frames[own - 1];

        if (depth ? frame_is_managed(frame) && !frame_is_in_library(frame) &&
                        !fold_hides(stack, depth, own - 1)
                  : !frame_is_in_library(frame))
            return own;
    }
    return goroutine_entry_count(stack) ?: count;
}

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
    size_t count = own_count(stack);

    return count && count < stack->user_count ? count + 1 : stack->user_count;
}

bool stack_is_all_library(const struct stack *stack)
{
    return !own_count(stack);
}

const struct frame *stack_own_frame(const struct stack *stack)
{
    return stack && stack->user_count ? stack->frames[(own_count(stack) ?: stack->user_count) - 1]
                                      : NULL;
}

const char *stack_own_function(const struct stack *stack)
{
    const struct frame *frame = stack_own_frame(stack);

    return frame ? brief_name(frame) : NULL;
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

static void mark_difference(struct stack_marks *marks, const struct stack *stack,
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

void stack_marks_add(struct stack_marks *marks, const struct stack *stack,
                     const struct stack *other)
{
    if (!stack || !other)
        return;
    stack = fold_stack(stack);
    other = fold_stack(other);
    mark_difference(marks, stack, other);
    stack_unref(other);
    stack_unref(stack);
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

// Every wait ends in the scheduler, so the frame that tells is the last one before it.
static const struct frame *telling_kernel_frame(const struct stack *stack)
{
    size_t at = stack->user_count;

    while (at + 1 < stack_depth(stack) &&
           !strstr(text_chars(stack->frames[at + 1]->name), "schedule"))
        at++;
    return stack->frames[at];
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

    shorten_frame(callee ? stack->frames[callee - 1] : telling_kernel_frame(stack), name);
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

    size_t own = own_count(stack);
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
    stack = fold_stack(stack);
    write_line(line, stack, marks, width);
    stack_unref(stack);
}

void frame_add_place(struct phrase *phrase, const struct frame *frame, bool is_brief)
{
    const char *file = text_chars(frame->file);

    if (!*file)
        return;
    phrase_add(phrase, " (%s", is_brief && strrchr(file, '/') ? strrchr(file, '/') + 1 : file);
    if (frame->line)
        phrase_add(phrase, ":%u", frame->line);
    phrase_add(phrase, "%s)", frame->inlined && !is_brief ? ", inlined" : "");
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/frame_roles.h"

#include <string.h>

#include "analysis/fold.h"

// How far in Rust's runtime can reach.
#define MAX_STARTUP_FRAMES 16

// The names have spaces between them. A '*' stands for any ending.
static bool is_listed(const char *string, const char *names)
{
    for (size_t length; *names; names += length + (names[length] == ' ')) {
        length = strcspn(names, " ");
        // An '@' starts a symbol's version.
        if (names[length - 1] == '*'
                ? !strncmp(string, names, length - 1)
                : !strncmp(string, names, length) && (!string[length] || string[length] == '@'))
            return true;
    }
    return false;
}

static bool has_name(const struct frame *frame, const char *names)
{
    return is_listed(text_chars(frame->name), names);
}

// Snapshots of 0.1.0 have a module only in the name of a frame without a symbol.
static bool is_in_c_library(const struct frame *frame)
{
    return is_listed(frame->module ? frame_module_name(frame) : text_chars(frame->name),
                     "libc.* libc-* libpthread* ld-* [vdso*");
}

// For a static program. A wrapper of a system call calls nothing that has a public name, which
// tells it from the program's own function of that name.
static bool is_named_like_c_library(const struct frame *frame, const struct frame *callee)
{
    static const char wrappers[] =
        "syscall sccp pause read readv pread pread64 preadv preadv64 write writev pwrite pwrite64 "
        "pwritev pwritev64 fsync fdatasync msync poll ppoll select pselect epoll_wait epoll_pwait "
        "epoll_pwait2 accept accept4 connect recv recvfrom recvmsg recvmmsg send sendto sendmsg "
        "sendmmsg waitid wait4 sigtimedwait sigsuspend flock fcntl fcntl64 open open64 openat "
        "openat64 close ioctl stat stat64 statx statfs statfs64 fstatat fstatat64 getdents64 semop "
        "semtimedop sched_yield";

    if (has_name(frame, wrappers))
        return !callee || is_in_c_library(callee) || has_name(callee, "__* sccp");
    return has_name(frame,
                    "__* _IO_* pthread_* lll_* futex_* do_futex_wait* sem_wait sem_timedwait "
                    "sem_clockwait sem_trywait sem_post cnd_wait cnd_timedwait mtx_lock "
                    "mtx_timedlock mtx_trylock mtx_unlock thrd_sleep thrd_join sleep usleep "
                    "nanosleep clock_nanosleep new_do_write fread fwrite fflush fgets fputs "
                    "fread_unlocked fwrite_unlocked fflush_unlocked fputs_unlocked wait waitpid "
                    "wait3 sigwait sigwaitinfo lockf lockf64 statvfs");
}

// Without the innermost frames of the C library.
static size_t count_above_c_library(const struct stack *stack)
{
    size_t count = stack->user_count;
    bool is_dynamic = count && stack->frames[count - 1]->module &&
                      is_in_c_library(stack->frames[count - 1]) &&
                      frame_module_name(stack->frames[count - 1])[0] != '[';

    for (; count; count--) {
        const struct frame *frame = stack->frames[count - 1];

        // PostgreSQL waits for anything in these.
        if (!is_in_c_library(frame) && !has_name(frame, "WaitLatch* WaitEventSetWait*") &&
            (is_dynamic || !is_named_like_c_library(
                               frame, count < stack->user_count ? stack->frames[count] : NULL)))
            break;
    }
    return count;
}

// Up to the function that a goroutine was started for, past the compiler's wrappers; else 0.
static size_t goroutine_entry_count(const struct stack *stack)
{
    if (!stack->user_count || stack->frames[0]->language != LANGUAGE_GO || stack->cut)
        return 0;

    // A condensed stack begins after it.
    size_t first = has_name(stack->frames[0], "runtime.goexit");
    for (size_t i = first; i < stack->user_count; i++) {
        const char *name = text_chars(stack->frames[i]->name);

        if (has_name(stack->frames[i], "runtime.*"))
            return i > first ? i : 0;
        if (!strstr(name, ".gowrap") && !strstr(name, ".func"))
            return i + 1;
    }
    return 0;
}

static bool is_in_standard_library(const struct frame *frame)
{
    return has_name(frame, "std::* <std::* core::* <core::* alloc::* <alloc::* __gnu_cxx::*") ||
           is_listed(frame_module_name(frame), "libstdc++.* libc++.*");
}

static bool only_starts(const struct frame *frame)
{
    return is_in_c_library(frame) || is_in_standard_library(frame) ||
           has_name(frame,
                    "_start __libc_start_* libc_start_main* clone clone3 __clone* "
                    "start_thread execute_native_thread_routine runtime.goexit runtime.main");
}

size_t stack_own_count(const struct stack *stack)
{
    size_t depth = stack_managed_depth(stack);
    size_t count = depth ?: count_above_c_library(stack);

    for (size_t own = count; own; own--) {
        const struct frame *frame = stack->frames[own - 1];

        if (depth ? frame_is_managed(frame) && !frame_is_in_library(frame) &&
                        !fold_hides(stack, depth, own - 1)
                  : !frame_is_in_library(frame) && !only_starts(frame))
            return own;
    }
    return goroutine_entry_count(stack) ?: count;
}

size_t stack_startup_count(const struct stack *stack)
{
    size_t own = stack_own_count(stack), count = 0;

    for (size_t i = 0; i + 1 < own && i < MAX_STARTUP_FRAMES; i++) {
        const struct frame *frame = stack->frames[i];
        // Neither a stripped program's entry point nor musl's clone() has a name.
        bool is_entry = i <= 1 && frame_is_unnamed(stack->frames[0]) &&
                        (only_starts(stack->frames[1]) || has_name(stack->frames[1], "start"));

        if ((i == count && (is_entry || only_starts(frame))) ||
            strstr(text_chars(frame->name), "__rust_begin_short_backtrace"))
            count = i + 1;
    }
    return count;
}

// Every wait ends in the scheduler, often by way of a primitive that serves waits of all kinds.
const struct frame *stack_telling_kernel_frame(const struct stack *stack)
{
    size_t at = stack->user_count;

    while (at + 1 < stack_depth(stack) &&
           !strstr(text_chars(stack->frames[at + 1]->name), "schedule"))
        at++;
    while (
        at > stack->user_count &&
        has_name(stack->frames[at],
                 "wait_woken wait_for_common* wait_for_completion* __wait_for_common bit_wait* "
                 "__wait_on_bit* out_of_line_wait_on_bit* folio_wait_bit* wait_on_page_bit* "
                 "rwsem_down_* down_read* down_write* __mutex_lock* mutex_lock* percpu_rwsem_wait "
                 "futex_wait_queue* futex_do_wait __futex_wait sk_wait_data"))
        at--;
    return stack->frames[at];
}

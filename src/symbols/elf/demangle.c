// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/elf/demangle.h"

#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/mem.h"

// Or libiberty.h declares basename() in its own way.
#define HAVE_DECL_BASENAME 1
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> // where Red Hat has it
#endif

// libiberty's stack use grows with the length.
#define MAX_MANGLED_BYTES 8192
#define MAX_OUTPUT_BYTES (64 << 10)
#define MAX_CPU_NS (20 * NS_PER_MS)
#define TIMEOUT_SIGNAL (SIGRTMAX - 1)

// Back references let a short name stand for an endless one, and some make libiberty loop without
// printing. Its callback interface holds no resource, so it can be left by a jump.
struct attempt {
    sigjmp_buf escape;
    volatile sig_atomic_t running;
    size_t length;
    char chars[MAX_OUTPUT_BYTES];
};

static bool is_ascii(const char *chars, size_t length)
{
    FOR_EACH (c, chars, length)
        if (*c & 0x80)
            return false;
    return true;
}

static void append(const char *chars, size_t length, void *context)
{
    struct attempt *attempt = context;

    if (!length) // chars may then be NULL
        return;
    if (attempt->length + length <= MAX_OUTPUT_BYTES)
        memcpy(attempt->chars + attempt->length, chars, length);
    else if (is_ascii(chars, length)) // The exception: Rust's Unicode names are on the heap.
        siglongjmp(attempt->escape, 1);
    attempt->length += length;
}

static void discard(const char *chars, size_t length, void *context)
{
    (void)chars, (void)length, (void)context;
}

static void on_timeout(int number, siginfo_t *info, void *context)
{
    struct attempt *attempt = info->si_value.sival_ptr;

    (void)number, (void)context;
    if (info->si_code == SI_TIMER && attempt->running)
        siglongjmp(attempt->escape, 1);
}

static bool try_manglings(const char *name, struct attempt *attempt)
{
    // Rust's older mangling is also valid C++, so it goes first.
    if (rust_demangle_callback(name, DMGL_NO_OPTS, append, attempt))
        return true;
    attempt->length = 0;
    // libiberty's own limit refuses any name over 1 KB. Only with DMGL_PARAMS does it check the
    // name to its end.
    return cplus_demangle_v3_callback(name, DMGL_NO_RECURSE_LIMIT | DMGL_PARAMS, discard, NULL) &&
           cplus_demangle_v3_callback(name, DMGL_NO_RECURSE_LIMIT, append, attempt);
}

static bool try_until_timeout(const char *name, struct attempt *attempt, timer_t timer)
{
    if (sigsetjmp(attempt->escape, false)) {
        attempt->running = false;
        return false;
    }
    attempt->running = true;
    timer_settime(timer, 0, &(struct itimerspec){.it_value = clock_timespec(MAX_CPU_NS)}, NULL);
    bool done = try_manglings(name, attempt);

    attempt->running = false;
    return done && attempt->length && attempt->length <= MAX_OUTPUT_BYTES;
}

static bool try_with_timer(const char *name, struct attempt *attempt)
{
    struct sigaction action = {.sa_sigaction = on_timeout, .sa_flags = SA_SIGINFO | SA_NODEFER};
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID,
        .sigev_signo = TIMEOUT_SIGNAL,
        .sigev_value.sival_ptr = attempt,
    };
    sigset_t timeout, mask;
    timer_t timer;

    event._sigev_un._tid = gettid();
    if (sigaction(TIMEOUT_SIGNAL, &action, NULL) < 0 ||
        timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) < 0)
        return false;
    sigemptyset(&timeout);
    sigaddset(&timeout, TIMEOUT_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &timeout, &mask);
    bool done = try_until_timeout(name, attempt, timer);

    timer_delete(timer);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return done;
}

const struct text *demangle(const char *name)
{
    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R') || strlen(name) > MAX_MANGLED_BYTES)
        return text_from(name);
    struct attempt *attempt = mem_resize(NULL, 1, sizeof(*attempt));

    attempt->running = false;
    attempt->length = 0;
    const struct text *text = try_with_timer(name, attempt)
                                  ? text_create(attempt->chars, attempt->length)
                                  : text_from(name);

    free(attempt);
    return text;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "process/signals.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/mem.h"
#include "ui/term/restore.h"

// sudo and timeout deliver one request twice, so only a later repeat kills perftop at once.
#define PATIENCE_NS (2 * NS_PER_S)

static volatile sig_atomic_t request_fd = -1;
static volatile sig_atomic_t last_request;
static atomic_uint_least64_t first_request_ns;

static void die_by(int number)
{
    restore_now();
    signal(number, SIG_DFL);
    raise(number);
}

void signals_die(void)
{
    die_by(last_request);
    _exit(EXIT_FAILURE); // the init process of a pid namespace survives that
}

static void on_request(int number)
{
    int saved_errno = errno;
    uint64_t now_ns = clock_now_ns();
    uint64_t first_ns = 0;

    if (!atomic_compare_exchange_strong(&first_request_ns, &first_ns, now_ns) &&
        now_ns >= first_ns + PATIENCE_NS)
        die_by(number);
    last_request = number;
    restore_resume_output();
    eventfd_write(request_fd, 1);
    errno = saved_errno;
}

bool signals_came(void)
{
    return last_request;
}

void signals_ignore_write_errors(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

int signals_watch(struct error *error)
{
    static const int requests[] = {SIGINT, SIGTERM, SIGHUP};
    const struct sigaction action = {.sa_handler = on_request, .sa_flags = SA_RESTART};
    sigset_t handled;

    if (request_fd >= 0)
        return request_fd;
    request_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (request_fd < 0)
        return error_set(error, -errno, "cannot watch for signals: %s; raise 'ulimit -n'",
                         strerror(errno));

    sigemptyset(&handled);
    for (size_t i = 0; i < ARRAY_LEN(requests); i++) {
        struct sigaction old;

        sigaction(requests[i], NULL, &old);
        if (requests[i] == SIGHUP && old.sa_handler == SIG_IGN)
            continue;
        sigaction(requests[i], &action, NULL);
        sigaddset(&handled, requests[i]);
    }
    pthread_sigmask(SIG_UNBLOCK, &handled, NULL);
    signals_ignore_write_errors();
    return request_fd;
}

static atomic_uint usr1_count;

static void on_usr1(int number)
{
    (void)number;
    usr1_count++;
}

void signals_count_usr1(void)
{
    sigset_t handled;

    sigemptyset(&handled);
    sigaddset(&handled, SIGUSR1);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_usr1, .sa_flags = SA_RESTART}, NULL);
    pthread_sigmask(SIG_UNBLOCK, &handled, NULL);
}

unsigned signals_usr1_count(void)
{
    return usr1_count;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/term/job_control.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "ui/term/restore.h"

// A shell ends a stopped job with SIGTERM and SIGCONT. Another thread may take the first, and must
// be left the time to tell of it before the job stops again.
#define END_PATIENCE_MS 250

// A signal handler can reach nothing but a global.
static struct {
    volatile sig_atomic_t stop_asked;
    volatile sig_atomic_t continued;
    struct sigaction usual_stop;
    struct sigaction usual_continue;
} job; // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

static void on_signal(int number)
{
    if (number == SIGTSTP)
        job.stop_asked = true;
    else
        job.continued = true;
}

void job_control_start(void)
{
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};

    sigaction(SIGCONT, &action, &job.usual_continue);
    sigaction(SIGTSTP, NULL, &job.usual_stop);
    if (job.usual_stop.sa_handler != SIG_IGN)
        sigaction(SIGTSTP, &action, NULL);
}

void job_control_end(void)
{
    sigaction(SIGCONT, &job.usual_continue, NULL);
    sigaction(SIGTSTP, &job.usual_stop, NULL);
}

bool job_control_was_stopped(void)
{
    return job.stop_asked || job.continued;
}

// False if the kernel would not, since no shell is left to continue the job.
static bool stop_by(int number)
{
    struct sigaction before;
    sigset_t wanted;
    sigset_t usual;

    sigemptyset(&wanted);
    sigaddset(&wanted, number);
    sigaddset(&wanted, SIGCONT);
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &before);
    job.continued = false;
    // Before unblocking, so that it merges with one that is pending.
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &wanted, &usual);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    sigaction(number, &before, NULL);
    return job.continued;
}

static bool should_stop_again(int end_fd)
{
    struct pollfd end = {.fd = end_fd, .events = POLLIN};

    if (!restore_in_background())
        return false;
    // The request's own handler may interrupt the wait.
    if (TEMP_FAILURE_RETRY(poll(&end, 1, END_PATIENCE_MS)) > 0)
        return false;
    return restore_in_background();
}

bool job_control_wait_for_terminal(int end_fd)
{
    if (job.stop_asked)
        stop_by(SIGTSTP);
    while (should_stop_again(end_fd) && stop_by(SIGTTOU))
        continue;
    job.stop_asked = job.continued = false;
    return !restore_in_background();
}

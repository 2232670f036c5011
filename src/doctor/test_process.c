// SPDX-License-Identifier: GPL-2.0-or-later
#include "doctor/test_process.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

#define RUN_NS (20 * NS_PER_MS)
#define SLEEP_NS (20 * NS_PER_MS)
#define REST_POLL_US 2000
#define REST_PATIENCE_NS NS_PER_S

// A USDT probe, since a stripped perftop has no function names to put a region on.
#define MARK(name)                                                                                 \
    __asm__ volatile("1: nop\n"                                                                    \
                     ".pushsection .note.stapsdt, \"\", \"note\"\n"                                \
                     ".balign 4\n"                                                                 \
                     ".4byte 8, 3f - 2f, 3\n"                                                      \
                     ".asciz \"stapsdt\"\n"                                                        \
                     "2: .8byte 1b, 0, 0\n"                                                        \
                     ".asciz \"perftop\", \"" name "\", \"\"\n"                                    \
                     "3: .balign 4\n"                                                              \
                     ".popsection")

static void take_page_fault(void)
{
    char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (page == MAP_FAILED)
        return;
    *(volatile char *)page = 1;
    munmap(page, 1);
}

static void do_round(void)
{
    const struct timespec pause = clock_timespec(SLEEP_NS);
    uint64_t end_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + RUN_NS;

    MARK("round_begins");
    while (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
        take_page_fault();
    nanosleep(&pause, NULL);
    MARK("round_ends");
}

static _Noreturn void serve(int socket)
{
    char byte;

    prctl(PR_SET_DUMPABLE, 0);
    while (send(socket, "", 1, MSG_NOSIGNAL) == 1 && read(socket, &byte, 1) == 1)
        do_round();
    _exit(0);
}

static bool is_runnable(pid_t pid)
{
    char text[128];

    snprintf(text, sizeof(text), "/proc/%d/stat", pid);

    FILE *file = fopen(text, "re");
    const char *state = file && fgets(text, sizeof(text), file) ? strrchr(text, ')') : NULL;

    if (file)
        fclose(file);
    return state && !strncmp(state, ") R", 3);
}

// Its answer wakes the doctor, which may preempt it before it is asleep again.
static void await_rest(pid_t pid)
{
    uint64_t deadline_ns = clock_now_ns() + REST_PATIENCE_NS;

    do
        usleep(REST_POLL_US);
    while (is_runnable(pid) && clock_now_ns() < deadline_ns);
}

static int await_answer(const struct test_process *process, struct error *error)
{
    char byte;

    if (TEMP_FAILURE_RETRY(read(process->socket, &byte, 1)) != 1)
        return error_set(error, -ESRCH, "the process that was to be watched has died; try again");
    await_rest(process->pid);
    return 0;
}

int test_process_init(struct test_process *process, struct error *error)
{
    int ends[2] = {-1, -1};
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) ? -1 : fork();
    int code = errno;

    if (pid == 0) {
        close(ends[0]);
        serve(ends[1]);
    }
    if (ends[1] >= 0)
        close(ends[1]);
    *process = (struct test_process){pid, ends[0]};

    int status = pid > 0 ? await_answer(process, error)
                         : error_set(error, -code,
                                     "cannot make a process to watch: %s; check 'ulimit -u' and "
                                     "'ulimit -n'",
                                     strerror(code));
    if (status)
        test_process_deinit(process);
    return status;
}

int test_process_do_round(const struct test_process *process, struct error *error)
{
    send(process->socket, "", 1, MSG_NOSIGNAL);
    return await_answer(process, error);
}

void test_process_deinit(struct test_process *process)
{
    if (process->socket >= 0)
        close(process->socket);
    if (process->pid > 0)
        TEMP_FAILURE_RETRY(waitpid(process->pid, NULL, 0));
}

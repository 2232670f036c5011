// SPDX-License-Identifier: GPL-2.0-or-later
#include "process/control.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/mem.h"
#include "process/invoker.h"

#define PATIENCE_MS 2000
// In /proc/PID/stat, counted from the one after the name.
#define START_FIELD 20
#define NICE_RANGE 39

// clang-format off
#define SIGNAL(name) {#name, SIG##name}
static const struct {
    const char *name;
    int number;
} signal_names[] = {
    SIGNAL(HUP), SIGNAL(INT), SIGNAL(QUIT), SIGNAL(ABRT), SIGNAL(KILL), SIGNAL(USR1), SIGNAL(SEGV),
    SIGNAL(USR2), SIGNAL(PIPE), SIGNAL(ALRM), SIGNAL(TERM), SIGNAL(CONT), SIGNAL(STOP), SIGNAL(TSTP),
    SIGNAL(WINCH),
};
// clang-format on

struct order {
    struct control_target target;
    int value;
};

// The directory stands for the process that it was opened for, whatever becomes of the pid.
static int open_process(struct control_target target)
{
    uint64_t tick_ns = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
    char text[1024] = "";

    snprintf(text, sizeof(text), "/proc/%d", target.pid);

    int directory = open(text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const char *at =
        read(openat(directory, "stat", O_RDONLY | O_CLOEXEC), text, sizeof(text) - 1) > 0
            ? strrchr(text, ')')
            : NULL;

    for (int field = 0; at && field < START_FIELD; field++)
        at = strchr(at + 1, ' ');
    if (!at)
        return -ESRCH;

    uint64_t started_ns = clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME) +
                          strtoull(at, NULL, 10) * tick_ns;
    return started_ns < target.started_realtime_ns + tick_ns / 2 &&
                   started_ns + tick_ns + tick_ns / 2 > target.started_realtime_ns
               ? directory
               : -ESRCH;
}

static int send_signal(const void *argument)
{
    const struct order *order = argument;
    int process = open_process(order->target);

    if (process < 0)
        return process;
    return syscall(SYS_pidfd_send_signal, process, order->value, NULL, 0) ? -errno : 0;
}

static int renice(const void *argument)
{
    const struct order *order = argument;
    int process = open_process(order->target);
    DIR *threads = fdopendir(openat(process, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    int result = -ESRCH;

    for (const struct dirent *entry; threads && (entry = readdir(threads));) {
        id_t tid = (id_t)strtol(entry->d_name, NULL, 10);

        if (!tid || (order->target.tid && tid != (id_t)order->target.tid))
            continue;
        if (!setpriority(PRIO_PROCESS, tid, getpriority(PRIO_PROCESS, tid) + order->value))
            result = 0;
        else if (errno != ESRCH)
            return -errno;
    }
    return result;
}

static int explain(int code, struct control_target target, const char *command, struct error *error)
{
    if (code == -ESRCH)
        return error_set(
            error, code,
            "process %d has exited, or is no longer the one in that row; nothing was done",
            target.pid);
    if (code == -EPERM || code == -EACCES)
        return error_set(error, code, "your own user may not do that to process %d; use sudo %s",
                         target.pid, command);
    return code ? error_set(error, code, "process %d: %s; try %s", target.pid, strerror(-code),
                            command)
                : 0;
}

int control_signal(struct control_target target, const char *typed, struct error *error)
{
    const char *name = typed + (*typed == '-');
    char *end;
    long number = strtol(name, &end, 10);

    number = *end ? 0 : number;
    name += strncasecmp(name, "SIG", 3) ? 0 : 3;
    FOR_EACH (known, signal_names, ARRAY_LEN(signal_names))
        number = strcasecmp(name, known->name) ? number : known->number;
    if (number < 1 || number >= NSIG)
        return error_set(error, -EINVAL,
                         "'%.64s' is not a signal; give one such as TERM, KILL or 9", typed);
    return explain(invoker_run(send_signal, &(struct order){target, (int)number}, PATIENCE_MS),
                   target, "kill", error);
}

int control_renice(struct control_target target, const char *typed, struct error *error)
{
    char *end;
    long change = strtol(typed, &end, 10);

    if (*end || !change || change < -NICE_RANGE || change > NICE_RANGE)
        return error_set(error, -EINVAL,
                         "'%.64s' is not a change of nice; give one from -39 to +39", typed);
    return explain(invoker_run(renice, &(struct order){target, (int)change}, PATIENCE_MS), target,
                   "renice", error);
}

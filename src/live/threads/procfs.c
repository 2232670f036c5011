// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/threads/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"

#define MAX_CPU_LINE_BYTES 256
#define RSS_READS_PER_REFRESH 256
#define RSS_FIRST_READS_PER_REFRESH 2048
// Reclaim changes the RSS of a process that does not run.
#define RSS_MAX_AGE_NS (30 * NS_PER_S)

int procfs_check(struct error *error)
{
    char link[32] = "";

    if (readlink("/proc/self", link, sizeof(link) - 1) > 0 && strtol(link, NULL, 10) == getpid())
        return 0;
    return error_set(error, -ENOENT,
                     "/proc does not show this pid namespace; mount one that does, as unshare "
                     "--mount-proc would");
}

void procfs_deinit(struct procfs *procfs)
{
    users_deinit(&procfs->users);
}

static uint64_t read_rss_bytes(pid_t tid)
{
    char text[128];

    snprintf(text, sizeof(text), "/proc/%d/statm", tid);

    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return UNKNOWN;
    ssize_t length = read(fd, text, sizeof(text) - 1);
    close(fd);
    if (length <= 0)
        return UNKNOWN;
    text[length] = '\0';

    // A size of 0 is a process that has let go of its memory on the way out.
    char *rest;
    if (!strtoull(text, &rest, 10))
        return UNKNOWN;
    return strtoull(rest, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE);
}

static const struct tracked_thread *first_watched_thread(const struct tracked_process *process)
{
    VECTOR_FOR_EACH (thread, &process->threads)
        if ((*thread)->watched && !(*thread)->exited)
            return *thread;
    return NULL;
}

void procfs_refresh_rss(struct procfs *procfs, struct thread_table *thread_table, uint64_t now_ns)
{
    size_t count = thread_table->processes.count;
    size_t start = procfs->rss_cursor;
    unsigned rereads = 0;
    unsigned first_reads = 0;

    for (size_t i = 0; i < count; i++) {
        struct tracked_process *process = thread_table->processes.items[(start + i) % count];
        bool is_first = !process->rss_read_ns;

        if (is_first ? first_reads == RSS_FIRST_READS_PER_REFRESH
                     : rereads == RSS_READS_PER_REFRESH ||
                           (!process->rss_stale && now_ns - process->rss_read_ns < RSS_MAX_AGE_NS))
            continue;

        const struct tracked_thread *thread = first_watched_thread(process);
        if (!thread || process->facts.kernel)
            continue;
        process->facts.rss_bytes = read_rss_bytes(thread->tid);
        process->rss_read_ns = now_ns;
        process->rss_stale = false;
        first_reads += is_first;
        rereads += !is_first;
        if (!is_first)
            procfs->rss_cursor = (start + i + 1) % count;
    }
}

void procfs_read_cpu_times(struct kept_file *file, struct cpu_times *times, size_t count)
{
    uint64_t tick_ns = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
    size_t size = (count + 1) * MAX_CPU_LINE_BYTES;
    char *text = mem_resize(NULL, 1, size), *rest = text;

    FOR_EACH (each, times, count)
        *each = (struct cpu_times){.steal_ns = UNKNOWN};
    small_file_reread(file, "/proc/stat", text, size);
    for (char *line; (line = strsep(&rest, "\n")) && !strncmp(line, "cpu", 3);) {
        // User, nice, system, idle, iowait, irq and softirq. Steal comes next.
        static const bool is_busy[] = {true, true, true, false, false, true, true};
        char *field = line + 3;
        size_t cpu = *field == ' ' ? SIZE_MAX : strtoul(field, &field, 10);

        if (cpu >= count)
            continue;
        FOR_EACH (counts, is_busy, ARRAY_LEN(is_busy))
            times[cpu].busy_ns += strtoull(field, &field, 10) * *counts * tick_ns;
        times[cpu].steal_ns = strtoull(field, NULL, 10) * tick_ns;
    }
    free(text);
}

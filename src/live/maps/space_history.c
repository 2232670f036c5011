// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/maps/space_history.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"

// An unwatched process that maps more than this is left to be read from /proc.
#define MAX_DEFERRED 64
// An exit record may be lost, so now and then a sweep checks every process.
#define SWEEPS_PER_FULL_SWEEP 64
// The stacks of one process are taken together, and share one look at its polled map.
#define POLLED_MAP_LIFE_NS (20 * NS_PER_MS)

// A process with no entry is unknown, and is read from /proc when it is needed.
struct process_space {
    pid_t pid;
    uint64_t since_ns;   // its fork or exec; before that, the pid meant another space
    struct space *space; // NULL stands for an empty one
    // Mapped on top of the space while the process was not watched. No file is open for these.
    VECTOR(struct map_change) deferred;
    bool unreadable; // /proc could not tell, so it is not asked again at every stack
    bool thread_exited;
    bool leader_exited;
    uint64_t gone_ns; // when it was found to be gone
    uint64_t polled_ns;
    uint64_t code_hash; // of its executable mappings then
};

static void process_destroy(void *value)
{
    struct process_space *process = value;

    if (process->space)
        space_destroy(process->space);
    VECTOR_FOR_EACH (change, &process->deferred)
        map_change_deinit(change);
    VECTOR_FREE(&process->deferred);
    free(process);
}

static struct process_space *find(const struct space_history *history, pid_t pid)
{
    return table_get(&history->processes, pid);
}

static void forget(struct space_history *history, pid_t pid)
{
    struct process_space *process = find(history, pid);

    if (!process)
        return;
    table_remove(&history->processes, pid, process);
    process_destroy(process);
}

static struct process_space *start_afresh(struct space_history *history, pid_t pid,
                                          uint64_t since_ns)
{
    struct process_space *process = NEW(struct process_space);

    process->pid = pid;
    process->since_ns = since_ns;
    forget(history, pid);
    table_add(&history->processes, pid, process);
    return process;
}

static bool is_watched(const struct space_history *history, pid_t pid)
{
    return !history->is_watched || history->is_watched(history->watch_context, pid);
}

// Opens the files of the deferred mappings. `tid` is a live thread of the process.
static struct space *open_space(struct space_history *history, struct process_space *process,
                                pid_t tid)
{
    if (!process->space)
        process->space = space_create(history->symbols, process->pid);
    if (process->leader_exited && process->deferred.count) {
        // /proc/PID leads to no files once the main thread is gone.
        struct space *through_thread = space_fork(process->space, tid);

        space_destroy(process->space);
        process->space = through_thread;
    }
    VECTOR_FOR_EACH (change, &process->deferred) {
        space_map(process->space, &change->mapping);
        map_change_deinit(change);
    }
    VECTOR_FREE(&process->deferred);
    return process->space;
}

// /proc shows the present, but the space must be as of an earlier stack. This unmaps from `space`,
// which may be NULL, what the queued changes map. False if they may have replaced all of it.
static bool rewind_space(const struct space_history *history, pid_t pid, pid_t tid,
                         struct space *space)
{
    size_t count;
    const struct map_change *waiting = map_changes_waiting(&history->changes, &count);

    FOR_EACH (change, waiting, count) {
        if (change->kind == MAP_CHANGE_GAP ||
            (change->kind == MAP_CHANGE_EXEC && change->pid == pid) ||
            (change->kind == MAP_CHANGE_FORK && (change->tid == pid || change->tid == tid)))
            return false;
        if (space && change->kind == MAP_CHANGE_MAP && change->pid == pid)
            space_unmap(space, change->mapping.start, change->mapping.end);
    }
    return true;
}

// False once the main thread has exited. statm says so without taking the process's mmap lock.
static bool has_memory(pid_t pid)
{
    char path[32];

    snprintf(path, sizeof(path), "/proc/%d/statm", pid);
    FILE *sizes = fopen(path, "re");

    if (!sizes)
        return errno != ENOENT;
    bool has_size = fgetc(sizes) != '0';

    fclose(sizes);
    return has_size;
}

static struct process_space *read_process(struct space_history *history, pid_t pid, pid_t tid)
{
    struct process_space *process = start_afresh(history, pid, 0);
    pid_t through;

    process->leader_exited = tid > 0 && tid != pid && !has_memory(pid);
    through = process->leader_exited ? tid : pid;
    process->unreadable = true;
    if (!rewind_space(history, pid, through, NULL))
        return process;
    process->space = space_create(history->symbols, through);
    if (space_read_proc(process->space) < 0)
        return process;
    // The kernel writes a mapping's record before /proc can show the mapping.
    history->catch_up(history->context);
    process->unreadable = !rewind_space(history, pid, through, process->space);
    return process;
}

static void apply_map(struct space_history *history, const struct map_change *change)
{
    struct process_space *process = find(history, change->pid);
    struct map_change copy = *change;

    if (!process || process->unreadable)
        return;
    copy.mapping.path = mem_strdup(change->mapping.path);
    VECTOR_PUSH(&process->deferred, copy);
    if (!history->is_lazy && is_watched(history, change->pid))
        open_space(history, process, change->tid);
    else if (process->deferred.count > MAX_DEFERRED)
        forget(history, change->pid);
}

// A vfork child gets a copy too: it may do nothing with its parent's space but leave it.
static void apply_fork(struct space_history *history, const struct map_change *change)
{
    struct process_space *parent;
    struct space *space;

    forget(history, change->tid);
    if (change->tid != change->pid)
        return;
    parent = find(history, change->parent.pid);
    if (!history->is_lazy && is_watched(history, change->pid)) {
        if (!parent && change->parent.pid > 0)
            parent = read_process(history, change->parent.pid, change->parent.tid);
    } else if (parent && parent->deferred.count) {
        return;
    }
    if (!parent || parent->unreadable)
        return;
    space = space_fork(open_space(history, parent, change->parent.tid), change->pid);
    start_afresh(history, change->pid, change->time_ns)->space = space;
}

// No record says that a thread was the last, so this only tells the sweep where to look.
static void apply_exit(struct space_history *history, const struct map_change *change)
{
    struct process_space *process = find(history, change->pid);

    if (!process)
        return;
    process->thread_exited = true;
    process->leader_exited |= change->tid == change->pid;
}

static void apply(struct space_history *history, const struct map_change *change)
{
    if (change->kind == MAP_CHANGE_GAP) {
        table_deinit_with(&history->processes, process_destroy);
        history->gap_until_ns = MAX(history->gap_until_ns, change->until_ns);
    } else if (change->kind == MAP_CHANGE_EXEC) {
        // Whichever thread calls exec, it has the pid by now, and the others are gone.
        start_afresh(history, change->pid, change->time_ns);
    } else if (change->kind == MAP_CHANGE_MAP) {
        apply_map(history, change);
    } else if (change->kind == MAP_CHANGE_FORK) {
        apply_fork(history, change);
    } else {
        apply_exit(history, change);
    }
}

static bool drop_if_ended(void *value, void *context)
{
    const struct space_history *history = context;
    struct process_space *process = value;
    bool suspect = process->thread_exited || history->sweeps % SWEEPS_PER_FULL_SWEEP == 0;

    if (process->unreadable ||
        (process->gone_ns && history->swept_ns >= process->gone_ns + SPACE_HISTORY_GRACE_NS)) {
        process_destroy(process);
        return true;
    }
    // The grace period runs from the present, since queued stacks of the process may be far behind.
    if (suspect && !process->gone_ns && kill(process->pid, 0) < 0 && errno == ESRCH)
        process->gone_ns = clock_now_ns();
    return false;
}

void space_history_advance(struct space_history *history, uint64_t time_ns)
{
    struct map_change change;
    uint64_t began_ns = 0;

    while (map_changes_take(&history->changes, time_ns, &change)) {
        began_ns = began_ns ?: clock_now_ns();
        history->applied++;
        history->excluded += !is_watched(history, change.pid);
        if (change.kind == MAP_CHANGE_GAP ||
            (change.pid > 0 && change.time_ns > history->gap_until_ns))
            apply(history, &change);
        map_change_deinit(&change);
    }
    if (began_ns)
        history->busy_ns += clock_now_ns() - began_ns;
    if (time_ns >= history->swept_ns + SPACE_HISTORY_GRACE_NS) {
        history->swept_ns = time_ns;
        history->sweeps++;
        table_sweep(&history->processes, drop_if_ended, history);
    }
}

static uint64_t hash_code_mappings(pid_t tid)
{
    char *line = mem_printf("/proc/%d/maps", tid);
    size_t size = strlen(line) + 1;
    FILE *maps = fopen(line, "re");
    uint64_t hash = 0;

    for (ssize_t length; maps && (length = getline(&line, &size, maps)) > 0;)
        if (strstr(line, "xp ") || strstr(line, "xs "))
            hash = hash_mix(hash, hash_bytes(line, (size_t)length));
    if (maps)
        fclose(maps);
    free(line);
    return hash;
}

static void poll_process(struct space_history *history, pid_t pid, pid_t tid)
{
    struct process_space *process = find(history, pid);

    if (process && clock_now_ns() < process->polled_ns + POLLED_MAP_LIFE_NS)
        return;

    uint64_t hash = hash_code_mappings(tid);
    if (!process || process->code_hash != hash)
        process = read_process(history, pid, tid);
    process->code_hash = hash;
    process->polled_ns = clock_now_ns();
}

struct space *space_history_at(struct space_history *history, pid_t pid, pid_t tid,
                               uint64_t time_ns, bool may_read_proc)
{
    struct process_space *process;

    space_history_advance(history, time_ns);
    if (pid <= 0 || time_ns <= history->gap_until_ns || (history->is_polled && !may_read_proc))
        return NULL;
    if (history->is_polled)
        poll_process(history, pid, tid);
    process = find(history, pid);
    if (!process && may_read_proc)
        process = read_process(history, pid, tid);
    if (!process || process->unreadable || time_ns < process->since_ns)
        return NULL;
    // Opening a mapped file takes the same lock as reading the memory map.
    if (process->deferred.count && !may_read_proc)
        return NULL;
    return open_space(history, process, tid);
}

void space_history_deinit(struct space_history *history)
{
    table_deinit_with(&history->processes, process_destroy);
    map_changes_deinit(&history->changes);
}

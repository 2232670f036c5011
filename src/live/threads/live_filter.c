// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/threads/live_filter.h"

#include <errno.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "live/machine/cgroup_mount.h"
#include "live/machine/v1_groups.h"
#include "live/threads/users.h"

// Each round marks what was forked during the one before. Forks inherit marks, so two are the rule.
#define MAX_MARKING_ROUNDS 8
// How long the name service may take over a user's name. Once the run has begun, intervals wait.
#define USER_PATIENCE_AT_START_NS (5 * NS_PER_S)
#define USER_PATIENCE_NS (500 * NS_PER_MS)

_Static_assert(FILTER_MAX_VALUES <= FILTER_MAX_CGROUPS, "the kernel's set holds any filter");

void live_filter_deinit(struct live_filter *live_filter)
{
    table_deinit(&live_filter->processes);
    table_deinit(&live_filter->threads);
    VECTOR_FOR_EACH (cgroup, &live_filter->cgroups)
        text_unref(cgroup->path);
    VECTOR_FREE(&live_filter->cgroups);
    VECTOR_FOR_EACH (directory, &live_filter->v1_directories)
        free(*directory);
    VECTOR_FREE(&live_filter->v1_directories);
    text_unref(live_filter->description);
    VECTOR_FOR_EACH (note, &live_filter->notes)
        text_unref(*note);
    VECTOR_FREE(&live_filter->notes);
    *live_filter = (struct live_filter){0};
}

// A process whose main thread has exited is still found by its pid.
static const struct tracked_thread *find_task(const struct thread_table *thread_table, pid_t id,
                                              bool or_process)
{
    VECTOR_FOR_EACH (thread, &thread_table->by_slot)
        if (*thread && id > 0 &&
            ((*thread)->tid == id || (or_process && (*thread)->process->facts.pid == id)))
            return *thread;
    return NULL;
}

// The table holds unwatched threads too, and they may have taken its last place.
static int explain_missing(const struct thread_table *thread_table, pid_t id, const char *what,
                           const char *remedy, struct error *error)
{
    struct record_stats stats;

    thread_table->records->ops->read_stats(thread_table->records, &stats);
    if (stats.lost_threads && id > 0 && getpgid(id) >= 0)
        return error_set(error, -ENOSPC,
                         "%d has no place in the thread table, which holds all the machine's "
                         "threads; raise --max-threads",
                         id);
    if (thread_table->records->lacks_other_users && id > 0 && getpgid(id) >= 0)
        return error_set(error, -EPERM, "%d is another user's; run perftop with sudo", id);
    return error_set(error, -ESRCH, "no %s %d; %s", what, id, remedy);
}

static int resolve_tasks(struct live_filter *live_filter, const struct filter *filter,
                         const struct thread_table *thread_table, struct error *error)
{
    VECTOR_FOR_EACH (pid, &filter->pids) {
        const struct tracked_thread *thread = find_task(thread_table, *pid, true);

        if (!thread)
            return explain_missing(thread_table, *pid, "process has pid",
                                   "find it with ps or pgrep", error);

        const struct process *process = &thread->process->facts;
        if (process->pid != *pid)
            VECTOR_PUSH(&live_filter->notes,
                        text_printf("%d is a thread of process %d, which is watched whole; use -t "
                                    "for the thread alone",
                                    *pid, process->pid));
        table_add_key(&live_filter->processes, process->serial);
    }
    VECTOR_FOR_EACH (tid, &filter->tids) {
        const struct tracked_thread *thread = find_task(thread_table, *tid, false);

        if (!thread)
            return explain_missing(thread_table, *tid, "thread has tid", "list them with ps -eL",
                                   error);
        table_add_key(&live_filter->threads, thread->serial);
    }
    return 0;
}

static int resolve_names(struct live_filter *live_filter, const struct filter *filter,
                         const struct thread_table *thread_table, struct error *error)
{
    VECTOR_FOR_EACH (name, &filter->names) {
        bool found = false;

        VECTOR_FOR_EACH (process, &thread_table->processes) {
            if ((*process)->living_threads && (*process)->facts.pid &&
                filter_name_matches(*name, (*process)->facts.comm)) {
                table_add_key(&live_filter->processes, (*process)->facts.serial);
                found = true;
            }
        }
        if (!found && thread_table->records->lacks_other_users)
            return error_set(
                error, -ESRCH,
                "no process of yours is called '%.64s'; run perftop with sudo for those of others",
                *name);
        if (!found)
            return error_set(
                error, -ESRCH,
                "no process is called '%.64s'; give a pid, or a name as ps -e prints it", *name);
    }
    return 0;
}

static void note_member(void *pids, pid_t pid)
{
    table_add_key(pids, pid);
}

static void note_members(void *pids, const char *path, int directory)
{
    (void)path;
    v1_visit_members(directory, note_member, pids);
}

// Returns whether they have changed.
static bool find_members(struct live_filter *live_filter, const struct thread_table *thread_table)
{
    struct table pids = {0}, members = {0};
    bool changed = false;

    VECTOR_FOR_EACH (directory, &live_filter->v1_directories)
        v1_walk(*directory, "", note_members, &pids);
    VECTOR_FOR_EACH (process, &thread_table->processes) {
        bool is_member = (*process)->living_threads && table_get(&pids, (*process)->facts.pid);

        if (is_member)
            table_add_key(&members, (*process)->facts.serial);
        VECTOR_FOR_EACH (thread, &(*process)->threads)
            changed |= !(*thread)->exited && is_member != !!((*thread)->marks & MARK_PID);
    }
    table_deinit(&pids);
    table_deinit(&live_filter->processes);
    live_filter->processes = members;
    return changed;
}

static int resolve_v1_groups(struct live_filter *live_filter, const struct filter *filter,
                             const struct thread_table *thread_table, struct error *error)
{
    VECTOR_FOR_EACH (spec, &filter->cgroups) {
        char *directory;
        int status = v1_find(*spec, &directory, error);

        if (status)
            return status;
        if (directory)
            VECTOR_PUSH(&live_filter->v1_directories, directory);
    }
    if (!live_filter->v1_directories.count)
        return 0;
    if (live_filter->v1_directories.count < filter->cgroups.count || filter_has_processes(filter))
        return error_set(
            error, -EINVAL,
            "a cgroup of v1 does not combine with one of v2, or with -p; give it alone");
    find_members(live_filter, thread_table);
    return 0;
}

static int resolve_cgroups(struct live_filter *live_filter, const struct filter *filter,
                           struct error *error)
{
    struct cgroup_mount mount = {0};
    int status = filter->cgroups.count > FILTER_MAX_CGROUPS
                     ? error_set(error, -E2BIG, "more than %d cgroups; name their parent",
                                 FILTER_MAX_CGROUPS)
                     : 0;

    for (size_t i = 0; i < filter->cgroups.count && !status; i++) {
        const char *spec = filter->cgroups.items[i];
        uint64_t id = 0;

        status = cgroup_mount_find(&mount, spec, &id, error);

        const char *path =
            status || !strncasecmp(spec, "id:", 3) ? NULL : cgroup_mount_path(&mount, id);
        VECTOR_PUSH(&live_filter->cgroups, (struct filter_cgroup){id, text_from(path)});
    }
    cgroup_mount_deinit(&mount);
    return status;
}

int live_filter_resolve(struct live_filter *live_filter, const struct filter *filter,
                        const struct thread_table *thread_table, struct error *error)
{
    *live_filter = (struct live_filter){.children = filter->children, .by_uid = filter->user};
    live_filter->description = filter_describe(filter);

    int status = resolve_tasks(live_filter, filter, thread_table, error);
    if (!status)
        status = resolve_names(live_filter, filter, thread_table, error);
    if (!status)
        status = resolve_v1_groups(live_filter, filter, thread_table, error);
    if (!status && !live_filter->v1_directories.count)
        status = resolve_cgroups(live_filter, filter, error);
    if (!status && filter->user)
        status = users_find(filter->user,
                            thread_table->scope.interval_start_ns == UINT64_MAX
                                ? USER_PATIENCE_AT_START_NS
                                : USER_PATIENCE_NS,
                            &live_filter->uid, error);
    if (!status && filter->user && thread_table->records->lacks_other_users &&
        live_filter->uid != geteuid())
        status =
            error_set(error, -EPERM, "another user's processes need root; run perftop with sudo");
    if (status)
        live_filter_deinit(live_filter);
    return status;
}

int live_filter_mark_command(struct thread_table *thread_table, pid_t pid, struct error *error)
{
    const struct tracked_thread *thread = find_task(thread_table, pid, true);

    if (!thread)
        return error_set(error, -ESRCH,
                         "the command has no place in the thread table; raise --max-threads");
    thread_table_mark(thread_table, thread, UINT8_MAX, MARK_COMMAND);
    thread_table->scope.filter.required_marks |= MARK_COMMAND;
    return 0;
}

// Returns whether any mark changed. Parents are older than their children, and so come first.
static bool mark_threads(const struct live_filter *live_filter, struct thread_table *thread_table)
{
    struct table chosen = {0};
    bool changed = false;

    VECTOR_FOR_EACH (item, &thread_table->processes) {
        const struct tracked_process *process = *item;
        bool is_chosen =
            table_get(&live_filter->processes, process->facts.serial) ||
            (live_filter->children && table_get(&chosen, process->facts.parent_serial));

        if (is_chosen)
            table_add_key(&chosen, process->facts.serial);
        VECTOR_FOR_EACH (thread, &process->threads) {
            if ((*thread)->exited)
                continue;

            uint8_t marks = (is_chosen ? MARK_PID : 0) |
                            (table_get(&live_filter->threads, (*thread)->serial) ? MARK_TID : 0);

            changed |= thread_table_mark(thread_table, *thread, MARK_COMMAND, marks);
        }
    }
    table_deinit(&chosen);
    return changed;
}

bool live_filter_has_exited(const struct live_filter *live_filter,
                            const struct thread_table *thread_table)
{
    uint8_t marks =
        (live_filter->processes.count && !live_filter->v1_directories.count ? MARK_PID : 0) |
        (live_filter->threads.count ? MARK_TID : 0);
    uint8_t living = 0;

    for (size_t i = 0; i < thread_table->by_slot.count && (living & marks) != marks; i++)
        living |= thread_table->by_slot.items[i] ? thread_table->by_slot.items[i]->marks : 0;
    return (living & marks) != marks;
}

int live_filter_apply(struct live_filter *live_filter, struct thread_table *thread_table,
                      struct error *error)
{
    struct tracked_filter *in_force = &thread_table->scope.filter;
    uint64_t cgroup_ids[FILTER_MAX_CGROUPS];
    bool is_of_v1 = live_filter->v1_directories.count;

    in_force->required_marks = (in_force->required_marks & MARK_COMMAND) |
                               (live_filter->processes.count || is_of_v1 ? MARK_PID : 0) |
                               (live_filter->threads.count ? MARK_TID : 0);
    in_force->marks_for_children =
        MARK_COMMAND | (live_filter->children || is_of_v1 ? MARK_PID : 0);
    in_force->by_uid = live_filter->by_uid;
    in_force->uid = live_filter->uid;
    table_deinit(&in_force->cgroups);
    table_deinit(&in_force->cgroup_paths);
    for (size_t i = 0; i < live_filter->cgroups.count; i++) {
        struct filter_cgroup *cgroup = &live_filter->cgroups.items[i];

        cgroup_ids[i] = cgroup->id;
        table_add_key(&in_force->cgroups, cgroup->id);
        if (cgroup->path)
            table_add(&in_force->cgroup_paths, cgroup->path->hash, cgroup);
    }

    struct record_filter filter = {
        .required_marks = in_force->required_marks,
        .marks_for_children = in_force->marks_for_children,
        .by_uid = live_filter->by_uid,
        .uid = live_filter->uid,
        .cgroup_ids = cgroup_ids,
        .cgroup_count = live_filter->cgroups.count,
    };
    for (int round = 0; round < MAX_MARKING_ROUNDS; round++) {
        bool changed = mark_threads(live_filter, thread_table);
        int status =
            round && !changed
                ? 0
                : thread_table->records->ops->set_filter(thread_table->records, &filter, error);

        if (status)
            return status;
        if (!changed)
            break;
        thread_table_reap(thread_table, clock_now_ns());
    }
    thread_table_rewatch(thread_table);
    return 0;
}

int live_filter_follow_members(struct live_filter *live_filter, struct thread_table *thread_table,
                               struct error *error)
{
    return live_filter->v1_directories.count && find_members(live_filter, thread_table)
               ? live_filter_apply(live_filter, thread_table, error)
               : 0;
}

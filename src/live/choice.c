// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/choice.h"

#include <errno.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "live/cgroup_mount.h"
#include "live/users.h"

// Each round marks what was forked during the one before. Forks inherit marks, so two are the rule.
#define MAX_MARKING_ROUNDS 8
// How long the name service may take over a user's name. Once the run has begun, intervals wait.
#define USER_PATIENCE_AT_START_NS (5 * NS_PER_S)
#define USER_PATIENCE_NS (500 * NS_PER_MS)

_Static_assert(FILTER_MAX_VALUES <= FILTER_MAX_CGROUPS, "the kernel's set holds any filter");

void choice_deinit(struct choice *choice)
{
    table_deinit(&choice->processes);
    table_deinit(&choice->threads);
    VECTOR_FOR_EACH (cgroup, &choice->cgroups)
        text_unref(cgroup->path);
    VECTOR_FREE(&choice->cgroups);
    text_unref(choice->description);
    VECTOR_FOR_EACH (note, &choice->notes)
        text_unref(*note);
    VECTOR_FREE(&choice->notes);
    *choice = (struct choice){0};
}

// These tables are sets: only the key counts.
// A process whose main thread has exited is still found by its pid.
static const struct tracked_thread *find_task(const struct roster *roster, pid_t id,
                                              bool or_process)
{
    VECTOR_FOR_EACH (thread, &roster->by_slot)
        if (*thread && id > 0 &&
            ((*thread)->tid == id || (or_process && (*thread)->process->facts.pid == id)))
            return *thread;
    return NULL;
}

// The table holds unwatched threads too, and they may have taken its last place.
static int explain_missing(const struct roster *roster, pid_t id, const char *what,
                           const char *remedy, struct error *error)
{
    struct collector_tally tally;

    collector_read_tally(roster->collector, &tally);
    if (tally.lost_threads && id > 0 && getpgid(id) >= 0)
        return error_set(error, -ENOSPC,
                         "%d has no place in the thread table, which holds all the machine's "
                         "threads; raise --max-threads",
                         id);
    return error_set(error, -ESRCH, "no %s %d; %s", what, id, remedy);
}

static int resolve_tasks(struct choice *choice, const struct filter *filter,
                         const struct roster *roster, struct error *error)
{
    VECTOR_FOR_EACH (pid, &filter->pids) {
        const struct tracked_thread *thread = find_task(roster, *pid, true);

        if (!thread)
            return explain_missing(roster, *pid, "process has pid", "find it with ps or pgrep",
                                   error);

        const struct process *process = &thread->process->facts;
        if (process->pid != *pid)
            VECTOR_PUSH(&choice->notes,
                        text_printf("%d is a thread of process %d, which is watched whole; use -t "
                                    "for the thread alone",
                                    *pid, process->pid));
        table_add_key(&choice->processes, process->serial);
    }
    VECTOR_FOR_EACH (tid, &filter->tids) {
        const struct tracked_thread *thread = find_task(roster, *tid, false);

        if (!thread)
            return explain_missing(roster, *tid, "thread has tid", "list them with ps -eL", error);
        table_add_key(&choice->threads, thread->serial);
    }
    return 0;
}

static int resolve_cgroups(struct choice *choice, const struct filter *filter, struct error *error)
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
        VECTOR_PUSH(&choice->cgroups, (struct chosen_cgroup){id, text_from(path)});
    }
    cgroup_mount_deinit(&mount);
    return status;
}

int choice_resolve(struct choice *choice, const struct filter *filter, const struct roster *roster,
                   struct error *error)
{
    *choice = (struct choice){.children = filter->children, .by_uid = filter->user};
    choice->description = filter_describe(filter);

    int status = resolve_tasks(choice, filter, roster, error);
    if (!status)
        status = resolve_cgroups(choice, filter, error);
    if (!status && filter->user)
        status = user_find(filter->user,
                           roster->interval_start_ns == UINT64_MAX ? USER_PATIENCE_AT_START_NS
                                                                   : USER_PATIENCE_NS,
                           &choice->uid, error);
    if (status)
        choice_deinit(choice);
    return status;
}

int choice_mark_command(struct roster *roster, pid_t pid, struct error *error)
{
    const struct tracked_thread *thread = find_task(roster, pid, true);

    if (!thread)
        return error_set(error, -ESRCH,
                         "the command has no place in the thread table; raise --max-threads");
    collector_record(roster->collector, thread->slot)->marks |= MARK_COMMAND;
    roster->watch.required_marks |= MARK_COMMAND;
    return 0;
}

// Returns whether any mark changed. Parents are older than their children, and so come first.
static bool mark_threads(const struct choice *choice, struct roster *roster)
{
    struct table chosen = {0};
    bool changed = false;

    VECTOR_FOR_EACH (item, &roster->processes) {
        const struct tracked_process *process = *item;
        bool is_chosen = table_get(&choice->processes, process->facts.serial) ||
                         (choice->children && table_get(&chosen, process->facts.parent_serial));

        if (is_chosen)
            table_add_key(&chosen, process->facts.serial);
        VECTOR_FOR_EACH (thread, &process->threads) {
            if ((*thread)->exited)
                continue;

            struct thread_record *record = collector_record(roster->collector, (*thread)->slot);
            uint8_t marks = (record->marks & MARK_COMMAND) | (is_chosen ? MARK_PID : 0) |
                            (table_get(&choice->threads, (*thread)->serial) ? MARK_TID : 0);

            changed |= record->marks != marks;
            record->marks = marks;
        }
    }
    table_deinit(&chosen);
    return changed;
}

bool choice_has_exited(const struct choice *choice, const struct roster *roster)
{
    uint8_t marks =
        (choice->processes.count ? MARK_PID : 0) | (choice->threads.count ? MARK_TID : 0);
    uint8_t living = 0;

    for (size_t i = 0; i < roster->by_slot.count && (living & marks) != marks; i++)
        living |= roster->by_slot.items[i] ? roster->by_slot.items[i]->marks : 0;
    return (living & marks) != marks;
}

int choice_apply(struct choice *choice, struct roster *roster, struct error *error)
{
    struct watch *watch = &roster->watch;
    uint64_t cgroup_ids[FILTER_MAX_CGROUPS];

    watch->required_marks = (watch->required_marks & MARK_COMMAND) |
                            (choice->processes.count ? MARK_PID : 0) |
                            (choice->threads.count ? MARK_TID : 0);
    watch->marks_for_children = MARK_COMMAND | (choice->children ? MARK_PID : 0);
    watch->by_uid = choice->by_uid;
    watch->uid = choice->uid;
    table_deinit(&watch->cgroups);
    table_deinit(&watch->cgroup_paths);
    for (size_t i = 0; i < choice->cgroups.count; i++) {
        struct chosen_cgroup *cgroup = &choice->cgroups.items[i];

        cgroup_ids[i] = cgroup->id;
        table_add_key(&watch->cgroups, cgroup->id);
        if (cgroup->path)
            table_add(&watch->cgroup_paths, cgroup->path->hash, cgroup);
    }

    struct collector_filter filter = {
        .required_marks = watch->required_marks,
        .marks_for_children = watch->marks_for_children,
        .by_uid = choice->by_uid,
        .uid = choice->uid,
        .cgroup_ids = cgroup_ids,
        .cgroup_count = choice->cgroups.count,
    };
    for (int round = 0; round < MAX_MARKING_ROUNDS; round++) {
        bool changed = mark_threads(choice, roster);
        int status =
            round && !changed ? 0 : collector_set_filter(roster->collector, &filter, error);

        if (status)
            return status;
        if (!changed)
            break;
        roster_reap(roster, clock_now_ns());
    }
    roster_rewatch(roster);
    return 0;
}

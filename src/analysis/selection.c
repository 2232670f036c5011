// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/selection.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "analysis/cgroup_spec.h"
#include "analysis/scope.h"
#include "model/chain_set.h"
#include "model/copy.h"
#include "model/goroutines.h"
#include "model/region_sums.h"

// The tables are sets. Serials stand for pids, since a pid may have been used more than once.
struct selection {
    struct filter filter;
    struct table processes;
    struct table tids;
    struct table cgroups; // subtrees included
    uid_t uid;
    const struct text *description;
    VECTOR(const struct text *) notes;
};

static bool has_tid(const struct process *process, pid_t tid)
{
    FOR_EACH (thread, process->threads, process->thread_count)
        if (thread->tid == tid)
            return true;
    return false;
}

static int resolve_pid(struct selection *selection, const struct interval *whole, pid_t pid,
                       struct error *error)
{
    bool found = false;

    FOR_EACH (process, whole->processes, whole->process_count) {
        if (process->pid == pid) {
            table_add_key(&selection->processes, process->serial);
            found = true;
        }
    }
    if (found)
        return 0;
    FOR_EACH (process, whole->processes, whole->process_count) {
        if (has_tid(process, pid)) {
            table_add_key(&selection->processes, process->serial);
            VECTOR_PUSH(&selection->notes,
                        text_printf("%d is a thread of process %d; showing the whole process", pid,
                                    process->pid));
            found = true;
        }
    }
    if (found)
        return 0;
    return error_set(error, -ESRCH, "the snapshot has no process %d; leave out -p to list them",
                     pid);
}

static int resolve_pids(struct selection *selection, const struct interval *whole,
                        struct error *error)
{
    size_t before = 0;

    VECTOR_FOR_EACH (pid, &selection->filter.pids) {
        int result = resolve_pid(selection, whole, *pid, error);

        if (result)
            return result;
    }
    VECTOR_FOR_EACH (name, &selection->filter.names) {
        bool found = false;

        FOR_EACH (process, whole->processes, whole->process_count) {
            if (filter_name_matches(*name, process->comm)) {
                table_add_key(&selection->processes, process->serial);
                found = true;
            }
        }
        if (!found)
            return error_set(error, -ESRCH,
                             "the snapshot has no process '%.64s'; leave out -p to list them",
                             *name);
    }
    // Processes that were there from the start need not follow their parents.
    while (selection->filter.children && before != selection->processes.count) {
        before = selection->processes.count;
        FOR_EACH (process, whole->processes, whole->process_count)
            if (table_get(&selection->processes, process->parent_serial))
                table_add_key(&selection->processes, process->serial);
    }
    return 0;
}

static int resolve_tids(struct selection *selection, const struct interval *whole,
                        struct error *error)
{
    VECTOR_FOR_EACH (tid, &selection->filter.tids) {
        bool found = false;

        FOR_EACH (process, whole->processes, whole->process_count)
            found |= has_tid(process, *tid);
        if (!found)
            return error_set(error, -ESRCH, "the snapshot has no thread %d; list them with -H",
                             *tid);
        table_add_key(&selection->tids, *tid);
    }
    return 0;
}

// By the names in the file: this machine's users are not the recorded one's.
static int resolve_user(struct selection *selection, const struct interval *whole,
                        struct error *error)
{
    const char *user = selection->filter.user;

    if (!user)
        return 0;
    FOR_EACH (process, whole->processes, whole->process_count) {
        char number[16];

        snprintf(number, sizeof(number), "%u", process->uid);
        if (!strcmp(user, number) || (process->user && !strcmp(user, process->user->chars))) {
            selection->uid = process->uid;
            return 0;
        }
    }
    return error_set(error, -ESRCH,
                     "the snapshot has no process of user '%s'; leave out -u to list them", user);
}

static int resolve_cgroups(struct selection *selection, const struct interval *whole,
                           struct error *error)
{
    struct cgroup_candidate *candidates = mem_alloc(whole->cgroup_count, sizeof(*candidates));
    int result = 0;

    for (size_t i = 0; i < whole->cgroup_count; i++) {
        candidates[i].id = whole->cgroups[i].id;
        candidates[i].path = text_chars(whole->cgroups[i].path);
    }
    VECTOR_FOR_EACH (spec, &selection->filter.cgroups)
        if (!result)
            result = cgroup_spec_match(*spec, candidates, whole->cgroup_count, error);
    FOR_EACH (named, candidates, whole->cgroup_count)
        FOR_EACH (cgroup, whole->cgroups, named->matched ? whole->cgroup_count : 0)
            if (cgroup_is_within(whole, cgroup->id, named->id))
                table_add_key(&selection->cgroups, cgroup->id);
    free(candidates);
    return result;
}

static bool passes(const struct table *set, uint64_t key)
{
    return !set->count || table_get(set, key);
}

static bool process_passes(const struct selection *selection, const struct process *process)
{
    return passes(&selection->processes, process->serial) &&
           (!selection->filter.user || process->uid == selection->uid);
}

enum overlap {
    OVERLAP_NONE,
    OVERLAP_PART,
    OVERLAP_ALL,
};

static enum overlap overlap_of(const struct selection *selection, const struct thread *thread)
{
    uint32_t inside = 0;

    if (!passes(&selection->tids, thread->tid))
        return OVERLAP_NONE;
    if (!thread->stay_count)
        return passes(&selection->cgroups, thread->cgroup_id) ? OVERLAP_ALL : OVERLAP_NONE;
    FOR_EACH (stay, thread->stays, thread->stay_count)
        inside += passes(&selection->cgroups, stay->cgroup_id);
    if (!inside)
        return OVERLAP_NONE;
    return inside == thread->stay_count ? OVERLAP_ALL : OVERLAP_PART;
}

static int check_some_pass(struct selection *selection, const struct interval *whole,
                           struct error *error)
{
    bool some = !selection->description;
    bool folded = false;

    FOR_EACH (process, whole->processes, whole->process_count) {
        folded |= has_tid(process, 0);
        if (process_passes(selection, process))
            FOR_EACH (thread, process->threads, process->thread_count)
                some |= overlap_of(selection, thread) != OVERLAP_NONE;
    }
    if (folded && (filter_has_processes(&selection->filter) || selection->filter.tids.count))
        VECTOR_PUSH(&selection->notes, text_from("folded exited threads are not matched by id; "
                                                 "narrow the span with --from and --to"));
    if (some)
        return 0;
    return error_set(error, -ESRCH, "no thread in the snapshot fits %s; widen the filter",
                     text_chars(selection->description));
}

int selection_create(const struct filter *filter, const struct interval *whole,
                     struct selection **out, struct error *error)
{
    static int (*const steps[])(struct selection *, const struct interval *, struct error *) = {
        resolve_pids, resolve_tids, resolve_user, resolve_cgroups, check_some_pass,
    };
    struct selection *selection = NEW(struct selection);

    filter_copy(&selection->filter, filter);
    selection->description = filter_describe(filter);
    for (size_t i = 0; i < ARRAY_LEN(steps); i++) {
        int result = steps[i](selection, whole, error);

        if (result) {
            selection_destroy(selection);
            return result;
        }
    }
    *out = selection;
    return 0;
}

void selection_destroy(struct selection *selection)
{
    if (!selection)
        return;
    VECTOR_FOR_EACH (note, &selection->notes)
        text_unref(*note);
    VECTOR_FREE(&selection->notes);
    text_unref(selection->description);
    table_deinit(&selection->processes);
    table_deinit(&selection->tids);
    table_deinit(&selection->cgroups);
    filter_deinit(&selection->filter);
    free(selection);
}

// A wait that straddles a move may be labelled with one side only, so the waits are trimmed or
// padded to the time of the stays, which is exact.
static void cut_waits(const struct selection *selection, struct arena *arena, struct thread *thread)
{
    uint64_t left_ns[KIND_COUNT] = {
        [KIND_BLOCKED] = thread->usage->blocked_ns,
        [KIND_QUEUED] = thread->usage->queued_ns,
        [KIND_RUN] = UINT64_MAX,
    };
    struct wait *waits = ARENA_NEW(arena, struct wait, thread->wait_count + 2);
    uint32_t count = 0, open_wait = 0;

    for (uint32_t i = 0; i < thread->wait_count; i++) {
        struct wait wait = thread->waits[i];

        if (!passes(&selection->cgroups, wait.cause.cgroup_id))
            continue;
        wait.ns = MIN(wait.ns, left_ns[wait.cause.kind]);
        left_ns[wait.cause.kind] -= wait.ns;
        waits[count++] = wait;
        if (i + 1 == thread->open_wait)
            open_wait = count;
    }
    for (unsigned kind = KIND_BLOCKED; kind <= KIND_QUEUED; kind++) {
        struct cause unknown = {.cgroup_id = thread->stays->cgroup_id, .kind = kind};
        uint32_t at = 0;

        if (!left_ns[kind])
            continue;
        while (at < count && !cause_equal(&waits[at].cause, &unknown))
            at++;
        count += at == count;
        waits[at].cause = unknown;
        waits[at].ns += left_ns[kind];
    }
    thread->waits = waits;
    thread->wait_count = count;
    thread->open_wait = open_wait;
}

// Keeps the time that the thread spent in the selected cgroups.
static void cut_thread(const struct selection *selection, struct arena *arena,
                       struct thread *thread)
{
    struct usage *usage = ARENA_NEW(arena, struct usage, 1);
    struct stay *stays = ARENA_NEW(arena, struct stay, thread->stay_count);
    uint32_t count = 0;

    FOR_EACH (stay, thread->stays, thread->stay_count) {
        if (passes(&selection->cgroups, stay->cgroup_id)) {
            stays[count++] = *stay;
            usage_add(usage, &stay->usage);
        }
    }
    thread->usage = usage;
    thread->stays = stays;
    thread->stay_count = count;
    thread->peer_count = 0;
    thread->latency = NULL;
    cut_waits(selection, arena, thread);
}

// Returns whether any thread was cut.
static bool select_threads(const struct selection *selection, const struct interval *from,
                           struct interval *to)
{
    struct process *processes = ARENA_NEW(&to->arena, struct process, from->process_count);
    bool cut = false;

    FOR_EACH (process, from->processes, from->process_count) {
        if (!process_passes(selection, process))
            continue;

        struct thread *threads = ARENA_NEW(&to->arena, struct thread, process->thread_count);
        size_t count = 0;

        FOR_EACH (thread, process->threads, process->thread_count) {
            enum overlap overlap = overlap_of(selection, thread);

            if (overlap != OVERLAP_NONE)
                thread_copy(&to->arena, &threads[count++], thread);
            if (overlap == OVERLAP_PART)
                cut_thread(selection, &to->arena, &threads[count - 1]);
            cut |= overlap == OVERLAP_PART;
        }
        processes[to->process_count] = *process;
        processes[to->process_count].threads = threads;
        processes[to->process_count].thread_count = count;
        to->process_count += count > 0;
    }
    to->processes = processes;
    return cut;
}

static bool is_listed(const struct chain_link *link, const void *serials)
{
    return table_get(serials, link->thread_serial);
}

static bool has_member(const struct interval *selected, uint64_t id)
{
    FOR_EACH (process, selected->processes, selected->process_count)
        if (process_has_v1_group(process, id))
            return true;
    return false;
}

static bool has_descendant(const struct interval *from, const struct interval *selected,
                           uint64_t id)
{
    FOR_EACH (process, selected->processes, selected->process_count)
        if (cgroup_is_within(from, process->cgroup_id, id))
            return true;
    return false;
}

// A chain stays whole, since a selected thread's other side is named whoever it is.
static void select_single_waits(const struct selection *selection, const struct interval *from,
                                struct interval *to, struct chain_set *chains)
{
    struct kept_wait *waits = ARENA_NEW(&to->arena, struct kept_wait, from->kept_wait_count);
    struct stall *stalls = ARENA_NEW(&to->arena, struct stall, from->stall_count);
    struct table serials = {0};

    FOR_EACH (process, to->processes,
              from->kept_wait_count || from->link_count || from->stall_count ? to->process_count
                                                                             : 0)
        FOR_EACH (thread, process->threads, process->thread_count)
            table_add_key(&serials, thread->serial);
    FOR_EACH (wait, from->kept_waits, from->kept_wait_count)
        if (table_get(&serials, wait->thread_serial) &&
            passes(&selection->cgroups, wait->cause.cgroup_id))
            waits[to->kept_wait_count++] = *wait;
    to->kept_waits = waits;
    FOR_EACH (stall, from->stalls, from->stall_count)
        if (is_listed(&stall->victim, &serials) &&
            passes(&selection->cgroups, stall->victim.cause.cgroup_id))
            stalls[to->stall_count++] = *stall;
    to->stalls = stalls;

    struct group_state *groups = ARENA_NEW(&to->arena, struct group_state, from->group_count);
    FOR_EACH (group, from->groups, from->group_count)
        if (group->v1_name ? has_member(to, group->id) : has_descendant(from, to, group->id))
            groups[to->group_count++] = *group;
    to->groups = groups;
    chain_set_add_chains(chains, from->links, from->link_count, is_listed, &serials);
    chain_set_read(chains, to);
    table_deinit(&serials);
}

static void keep_cgroup(struct table *kept, const struct interval *from, uint64_t id)
{
    const struct cgroup *cgroup;

    for (; !table_get(kept, id) && (cgroup = interval_find_cgroup(from, id));
         id = cgroup->parent_id)
        cgroup_table_put(kept, cgroup);
}

static void select_cgroups(const struct interval *from, struct interval *to)
{
    struct table kept = {0};

    FOR_EACH (process, to->processes, to->process_count) {
        keep_cgroup(&kept, from, process->cgroup_id);
        FOR_EACH (thread, process->threads, process->thread_count) {
            keep_cgroup(&kept, from, thread->cgroup_id);
            FOR_EACH (stay, thread->stays, thread->stay_count)
                keep_cgroup(&kept, from, stay->cgroup_id);
            FOR_EACH (wait, thread->waits, thread->wait_count)
                keep_cgroup(&kept, from, wait->cause.cgroup_id);
        }
    }
    cgroup_table_read(&kept, to);
    cgroup_table_deinit(&kept);
}

static bool shows_deadlock(const struct interval *interval, const struct deadlock *deadlock)
{
    FOR_EACH (process, interval->processes, interval->process_count)
        FOR_EACH (tid, deadlock->tids, deadlock->length)
            if (has_tid(process, *tid))
                return true;
    FOR_EACH (link, interval->links, interval->link_count)
        FOR_EACH (tid, deadlock->tids, link->closes_cycle ? deadlock->length : 0)
            if (link->tid == *tid)
                return true;
    return false;
}

static void select_rest(const struct interval *from, struct interval *to)
{
    struct deadlock *deadlocks = deadlocks_copy(&to->arena, from->deadlocks, from->deadlock_count);
    struct cpu *cpus = arena_copy(&to->arena, from->cpus, from->cpu_count, sizeof(*cpus));

    for (size_t i = 0; i < from->deadlock_count; i++)
        if (shows_deadlock(to, &deadlocks[i]))
            deadlocks[to->deadlock_count++] = deadlocks[i];
    to->deadlocks = deadlocks;
    interval_set_goroutines(to, from->goroutines, from->goroutine_group_count);
    // Which CPU each thread ran on was not recorded.
    FOR_EACH (cpu, cpus, from->cpu_count)
        cpu->usage = NULL;
    to->cpus = cpus;
    to->cpu_count = from->cpu_count;
}

const struct interval *selection_apply(const struct selection *selection,
                                       const struct interval *interval)
{
    if (!selection->description)
        return interval_ref(interval);

    struct interval *part = interval_create_like(interval);
    const struct text **notes = ARENA_NEW(&part->arena, const struct text *,
                                          interval->note_count + selection->notes.count + 1);
    const struct text *words = interval->filter ? text_printf("%s, %s", interval->filter->chars,
                                                              selection->description->chars)
                                                : text_ref(selection->description);
    const struct text *cut_note = NULL;
    struct chain_set chains = {0};

    FOR_EACH (note, interval->notes, interval->note_count)
        notes[part->note_count++] = *note;
    VECTOR_FOR_EACH (note, &selection->notes)
        notes[part->note_count++] = *note;
    if (select_threads(selection, interval, part)) {
        cut_note = text_from("threads that moved into or out of the cgroup have no wakers, "
                             "preemptors or wait lengths here");
        notes[part->note_count++] = cut_note;
    }
    select_single_waits(selection, interval, part, &chains);
    select_cgroups(interval, part);
    select_rest(interval, part);
    regions_select(interval, part);
    part->notes = notes;
    part->filter = words;
    interval_seal(part);
    chain_set_deinit(&chains);
    text_unref(words);
    text_unref(cut_note);
    return part;
}

const struct interval *selection_narrow(const struct selection *selection,
                                        const struct interval *interval)
{
    if (!selection)
        return interval;

    const struct interval *part = selection_apply(selection, interval);

    interval_unref(interval);
    return part;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/critical_path.h"

// A process with this part of the wall time is summed only with those of the same command line.
#define LONE_STEP_PART 20
#define MAX_DEPTH 256

struct kin {
    struct life life;
    VECTOR(struct kin *) children;
    struct kin *parent;
    uint64_t own_ns;    // that it needed itself
    uint64_t needed_ns; // with its children
    double piece_ns;    // what its parent waited for of that
    double weight;      // of its needed time, the share that is on the path
};

struct path_work {
    const struct interval *interval;
    struct critical_path *path;
    struct kin *families; // one for each process
    struct table by_thread;
};

static struct life life_of(const struct interval *interval, const struct process *process)
{
    uint64_t zero_ns =
        interval->end_realtime_ns - MIN(interval->elapsed_ns, interval->end_realtime_ns);
    uint64_t start_ns = MAX(process->started_realtime_ns, zero_ns) - zero_ns;
    uint64_t end_ns = process_ending(process) ? MAX(process->ending.realtime_ns, zero_ns) - zero_ns
                                              : interval->elapsed_ns;

    end_ns = MIN(end_ns, interval->elapsed_ns);
    return (struct life){process, MIN(start_ns, end_ns), end_ns, .critical_ns = 0};
}

static int compare_ends(const void *a, const void *b)
{
    const struct kin *first = *(struct kin *const *)a, *second = *(struct kin *const *)b;

    return COMPARE(second->life.to_ns, first->life.to_ns) ?: COMPARE(first, second);
}

static int compare_starts(const void *a, const void *b)
{
    const struct kin *first = *(struct kin *const *)a, *second = *(struct kin *const *)b;

    return COMPARE(first->life.from_ns, second->life.from_ns) ?: COMPARE(first, second);
}

static uint64_t less(uint64_t ns, uint64_t part_ns)
{
    return ns - MIN(part_ns, ns);
}

// Of its busiest thread.
static uint64_t runnable_ns(const struct life *life)
{
    uint64_t ns = 0;

    FOR_EACH (thread, life->process->threads, life->process->thread_count)
        ns = MAX(ns, thread->usage->run_ns + thread->usage->queued_ns);
    return ns;
}

// One that polls for a child's end sleeps too, but briefly.
static uint64_t busy_ns(const struct life *life)
{
    const struct thread *main = life->process->threads;
    uint64_t busiest_ns = runnable_ns(life);

    if (life->process->thread_count == 1 && main->latency &&
        main->latency->blocked.longest_ns > (life->to_ns - life->from_ns) / 4)
        FOR_EACH (wait, main->waits, main->wait_count)
            busiest_ns += wait->cause.reason == REASON_SLEEP ? wait->ns : 0;
    return busiest_ns;
}

// The waits that a process of the command ended, other than itself and those below it.
static uint64_t foreign_ns(const struct path_work *work, const struct kin *family)
{
    const struct thread *main = family->life.process->threads;
    const struct ending *ending = process_ending(family->life.process);
    uint64_t ns = 0;

    // Whatever it waited for when it was killed, nobody needed that.
    if (ending && ending->signal && !ending->oom && !ending_is_crash(ending))
        return main->usage->blocked_ns;
    FOR_EACH (peer, main->peers, main->peer_count) {
        const struct kin *waker =
            peer->role == PEER_WAKER ? table_get(&work->by_thread, peer->serial) : NULL;
        const struct kin *above = waker;

        for (int depth = 0; above && above != family && depth < MAX_DEPTH; depth++)
            above = above->parent;
        ns += waker && above != family ? peer->ns : 0;
    }
    return ns;
}

// Gives the children their pieces, and returns the sum of those.
static uint64_t walk_back(struct kin *family)
{
    struct life *life = &family->life;
    uint64_t now_ns = life->to_ns, covered_from_ns = now_ns, sum_ns = 0;
    bool is_within_child = false; // that gave way

    VECTOR_SORT(&family->children, compare_ends);
    VECTOR_FOR_EACH (child, &family->children) {
        uint64_t from_ns = MAX((*child)->life.from_ns, life->from_ns);
        uint64_t to_ns = MIN((*child)->life.to_ns, now_ns);

        if (from_ns >= to_ns || (life->process->exited && !(*child)->life.process->exited) ||
            (*child)->life.to_ns > (is_within_child ? life->to_ns : now_ns))
            continue;

        uint64_t piece_ns = MIN((*child)->needed_ns, to_ns - from_ns);
        (*child)->piece_ns = (double)piece_ns;
        sum_ns += piece_ns;
        life->children_ns += less(MIN(to_ns, covered_from_ns), from_ns);
        covered_from_ns = MIN(covered_from_ns, from_ns);
        now_ns = to_ns - piece_ns;
        is_within_child = piece_ns < (to_ns - from_ns) / 10 * 9;
    }
    return sum_ns;
}

// After its children.
static void find_need(const struct path_work *work, struct kin *family)
{
    struct life *life = &family->life;
    uint64_t life_ns = life->to_ns - life->from_ns, pieces_ns = walk_back(family);
    uint64_t free_ns = less(life_ns, busy_ns(life));
    // While it was busy itself, it was not waiting for them.
    double share = free_ns < pieces_ns ? (double)free_ns / (double)pieces_ns : 1;

    VECTOR_FOR_EACH (child, &family->children)
        (*child)->piece_ns *= share;
    pieces_ns = MIN(pieces_ns, free_ns);
    family->own_ns = life_ns - pieces_ns;
    if (family->parent)
        family->own_ns =
            MIN(family->own_ns, MAX(less(life_ns, life->children_ns + foreign_ns(work, family)),
                                    runnable_ns(life)));
    family->needed_ns = family->own_ns + pieces_ns;
}

// After its parent.
static void take_share(struct kin *family)
{
    family->weight = !family->parent ? 1
                     : family->needed_ns
                         ? family->parent->weight * family->piece_ns / (double)family->needed_ns
                         : 0;
    family->life.critical_ns = (uint64_t)(family->weight * (double)family->own_ns);
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static void list_lives(struct critical_path *path, struct kin *family, unsigned depth)
{
    family->life.depth = depth;
    VECTOR_PUSH(&path->lives, family->life);
    VECTOR_SORT(&family->children, compare_starts);
    FOR_EACH (child, family->children.items, depth < MAX_DEPTH ? family->children.count : 0)
        list_lives(path, *child, depth + 1);
}

static int compare_steps(const void *a, const void *b)
{
    const struct critical_step *first = a, *second = b;

    return COMPARE(second->ns, first->ns) ?: COMPARE(first->life, second->life);
}

static void list_steps(struct critical_path *path)
{
    struct table by_comm = {0}; // 1 + the step's index

    VECTOR_FOR_EACH (life, &path->lives) {
        bool is_lone = life->critical_ns >= path->wall_ns / LONE_STEP_PART;
        uint64_t key =
            is_lone ? ~text_hash(life->process->command_line) : text_hash(life->process->comm);
        uintptr_t number = (uintptr_t)table_get(&by_comm, key);

        if (!life->critical_ns)
            continue;
        if (!number) {
            VECTOR_PUSH(&path->steps, (struct critical_step){.life = life});
            number = path->steps.count;
            table_add(&by_comm, key, (void *)number); // NOLINT(performance-no-int-to-ptr)
        }

        struct critical_step *step = &path->steps.items[number - 1];
        step->life = life->critical_ns > step->life->critical_ns ? life : step->life;
        step->ns += life->critical_ns;
        step->count++;
    }
    VECTOR_SORT(&path->steps, compare_steps);
    table_deinit(&by_comm);
}

// Returns the command's. A process whose parent the span does not list counts as its child.
static struct kin *find_families(struct path_work *work)
{
    const struct interval *interval = work->interval;
    struct kin *command = NULL;

    for (size_t i = 0; i < interval->process_count; i++) {
        const struct process *process = &interval->processes[i];
        size_t before = COUNT_UP_TO(interval->processes, i, serial, process->parent_serial);
        struct kin *family = &work->families[i];

        work->path->is_partial |= process->folded_count > 0;
        if (process->folded_count || (!command && process->pid != interval->command_pid))
            continue;
        family->life = life_of(interval, process);
        FOR_EACH (thread, process->threads, process->thread_count)
            table_add(&work->by_thread, thread->serial, family);

        bool has_parent = before && work->families[before - 1].life.process &&
                          interval->processes[before - 1].serial == process->parent_serial;
        family->parent = has_parent ? &work->families[before - 1] : command;
        if (family->parent)
            VECTOR_PUSH(&family->parent->children, family);
        command = command ?: family;
    }
    return command;
}

void critical_path_init(struct critical_path *path, const struct interval *interval)
{
    *path = (struct critical_path){0};
    if (!interval->command_pid)
        return;

    struct path_work work = {interval, path,
                             .families = mem_alloc(interval->process_count, sizeof(struct kin))};
    struct kin *command = find_families(&work);

    if (command) {
        path->wall_ns = command->life.to_ns - command->life.from_ns;
        for (size_t i = interval->process_count; i--;)
            if (work.families[i].life.process)
                find_need(&work, &work.families[i]);
        FOR_EACH (family, work.families, interval->process_count)
            if (family->life.process)
                take_share(family);
        list_lives(path, command, 0);
        list_steps(path);
    }
    FOR_EACH (family, work.families, interval->process_count)
        VECTOR_FREE(&family->children);
    free(work.families);
    table_deinit(&work.by_thread);
}

void critical_path_deinit(struct critical_path *path)
{
    VECTOR_FREE(&path->lives);
    VECTOR_FREE(&path->steps);
}

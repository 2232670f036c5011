// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/critical_path.h"

// A process with this part of the wall time is a step of its own.
#define LONE_STEP_PART 20
#define MAX_HANDOVERS 4
#define MAX_DEPTH 256

struct family {
    struct life life;
    VECTOR(struct family *) children;
    uint64_t own_ns; // on the path, before any is passed on
};

struct path_work {
    const struct interval *interval;
    struct critical_path *path;
    struct family *families; // one for each process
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
    const struct family *first = *(struct family *const *)a, *second = *(struct family *const *)b;

    return COMPARE(second->life.to_ns, first->life.to_ns) ?: COMPARE(first, second);
}

static int compare_starts(const void *a, const void *b)
{
    const struct family *first = *(struct family *const *)a, *second = *(struct family *const *)b;

    return COMPARE(first->life.from_ns, second->life.from_ns) ?: COMPARE(first, second);
}

// A process that worked itself meanwhile was not waiting for its children.
static double share_for_children(const struct family *family, uint64_t covered_ns)
{
    const struct process *process = family->life.process;
    uint64_t busiest_ns = 0;

    FOR_EACH (thread, process->threads, process->thread_count)
        busiest_ns = MAX(busiest_ns, thread->usage->run_ns + thread->usage->queued_ns);

    uint64_t life_ns = family->life.to_ns - family->life.from_ns;
    uint64_t idle_ns = life_ns - MIN(busiest_ns, life_ns);
    return idle_ns < covered_ns ? (double)idle_ns / (double)covered_ns : 1;
}

// Gives out the time from from_ns to the process's end, of which `weight` counts.
// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static void walk_back(struct family *family, uint64_t from_ns, double weight, unsigned depth)
{
    VECTOR(struct family *) awaited = {0};
    uint64_t now_ns = family->life.to_ns, covered_ns = 0;

    VECTOR_SORT(&family->children, compare_ends);
    VECTOR_FOR_EACH (child, &family->children) {
        const struct life *life = &(*child)->life;

        if (life->to_ns > now_ns || life->to_ns <= from_ns || depth == MAX_DEPTH)
            continue;
        now_ns = MAX(life->from_ns, from_ns);
        covered_ns += life->to_ns - now_ns;
        VECTOR_PUSH(&awaited, *child);
    }

    double share = share_for_children(family, covered_ns);
    VECTOR_FOR_EACH (child, &awaited)
        walk_back(*child, MAX((*child)->life.from_ns, from_ns), weight * share, depth + 1);
    family->own_ns =
        (uint64_t)(weight * ((double)(family->life.to_ns - from_ns) - share * (double)covered_ns));
    VECTOR_FREE(&awaited);
}

// NULL unless another process of the command was the waker. A child's end is on the path already.
static struct family *waker_of(const struct path_work *work, const struct family *family,
                               const struct peer *peer)
{
    struct family *waker =
        peer->role == PEER_WAKER && peer->object ? table_get(&work->by_thread, peer->serial) : NULL;

    return waker == family || (waker && waker->own_ns &&
                               waker->life.process->parent_serial == family->life.process->serial)
               ? NULL
               : waker;
}

// The last stage of a pipeline ends last, whichever is slow.
// NOLINTNEXTLINE(misc-no-recursion): MAX_HANDOVERS bounds it
static void hand_over(const struct path_work *work, struct family *family,
                      const struct family *from, uint64_t ns, unsigned handovers)
{
    const struct process *process = family->life.process;
    const struct thread *thread = process->threads;
    uint64_t life_ns = usage_life_ns(thread->usage);
    uint64_t left_ns = ns;

    // Among several threads, nothing says which one the process's progress hangs on.
    FOR_EACH (peer, thread->peers,
              process->thread_count == 1 && handovers < MAX_HANDOVERS ? thread->peer_count : 0) {
        struct family *waker = waker_of(work, family, peer);
        uint64_t part_ns =
            (uint64_t)MIN((double)ns * (double)peer->ns / (double)MAX(life_ns, 1), (double)left_ns);

        if (!waker || waker == from || part_ns < ns / LONE_STEP_PART || part_ns > left_ns)
            continue;
        hand_over(work, waker, family, part_ns, handovers + 1);
        left_ns -= part_ns;
    }
    family->life.critical_ns += left_ns;
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static void list_lives(struct critical_path *path, struct family *family, unsigned depth)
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
        uint64_t key = text_hash(life->process->comm);
        uintptr_t number = is_lone ? 0 : (uintptr_t)table_get(&by_comm, key);

        if (!life->critical_ns)
            continue;
        if (!number) {
            VECTOR_PUSH(&path->steps, (struct critical_step){.life = life});
            number = path->steps.count;
            if (!is_lone)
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
static struct family *find_families(struct path_work *work)
{
    const struct interval *interval = work->interval;
    struct family *command = NULL;

    for (size_t i = 0; i < interval->process_count; i++) {
        const struct process *process = &interval->processes[i];
        size_t before = COUNT_UP_TO(interval->processes, i, serial, process->parent_serial);
        struct family *family = &work->families[i];

        work->path->is_partial |= process->folded_count > 0;
        if (process->folded_count || (!command && process->pid != interval->command_pid))
            continue;
        family->life = life_of(interval, process);
        FOR_EACH (thread, process->threads, process->thread_count)
            table_add(&work->by_thread, thread->serial, family);

        bool has_parent = before && work->families[before - 1].life.process &&
                          interval->processes[before - 1].serial == process->parent_serial;
        if (command)
            VECTOR_PUSH(has_parent ? &work->families[before - 1].children : &command->children,
                        family);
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
                             .families = mem_alloc(interval->process_count, sizeof(struct family))};
    struct family *command = find_families(&work);

    if (command) {
        path->wall_ns = command->life.to_ns - command->life.from_ns;
        walk_back(command, command->life.from_ns, 1, 0);
        FOR_EACH (family, work.families, interval->process_count)
            if (family->own_ns)
                hand_over(&work, family, NULL, family->own_ns, 0);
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

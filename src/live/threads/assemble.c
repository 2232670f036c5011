// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/threads/assemble.h"

struct assembler {
    const struct assemble_input *input;
    struct thread_table *thread_table;
    struct arena *arena;
    const struct usage *dormant_usage;
    const struct wait *dormant_wait; // of the last such thread
    struct wait_list waits;
    VECTOR(struct kept_wait) kept_waits;
    uint64_t last_cgroup_id;
};

static void use_cgroup(struct assembler *assembler, uint64_t id)
{
    if (id != assembler->last_cgroup_id)
        cgroup_tree_use(&assembler->thread_table->scope.cgroups, id);
    assembler->last_cgroup_id = id;
}

static bool is_listed(const struct tracked_thread *thread)
{
    return thread->active ? thread->segments.count > 0 : thread->watched;
}

static char state_letter(const struct thread_state *state, uint64_t cut_ns)
{
    if (state->phase == PHASE_BLOCKED && (!state->woken_ns || state->woken_ns >= cut_ns))
        return state->letter;
    return 'R';
}

static void fill_holder(const struct tracked_thread *tracked, struct wait *open)
{
    if (tracked->lock_wait.holder)
        open->cause.holder = tracked->lock_wait.holder->tid;
}

static void fill_dormant(struct assembler *assembler, struct tracked_thread *tracked,
                         struct thread *thread)
{
    struct wait wait = attribution_close_dormant(&tracked->attribution, tracked->cgroup_id,
                                                 assembler->thread_table->scope.interval_start_ns,
                                                 assembler->input->cut_ns);
    const struct wait *last = assembler->dormant_wait;

    fill_holder(tracked, &wait);
    if (!last || last->cause.stack != wait.cause.stack || !cause_equal(&last->cause, &wait.cause))
        assembler->dormant_wait = arena_copy(assembler->arena, &wait, 1, sizeof(wait));
    thread->cgroup_id = tracked->cgroup_id;
    thread->state = tracked->state.letter;
    thread->usage = assembler->dormant_usage;
    thread->waits = assembler->dormant_wait;
    thread->wait_count = 1;
    thread->open_wait = 1;
}

static void fill_stays(struct assembler *assembler, const struct tracked_thread *tracked,
                       struct thread *thread)
{
    struct stay *stays = ARENA_NEW(assembler->arena, struct stay, tracked->segments.count);
    uint32_t count = 0;

    VECTOR_FOR_EACH (segment, &tracked->segments) {
        uint32_t index = 0;

        while (index < count && stays[index].cgroup_id != segment->cgroup_id)
            index++;
        count = MAX(count, index + 1);
        stays[index].cgroup_id = segment->cgroup_id;
        usage_add(&stays[index].usage, &segment->usage);
        use_cgroup(assembler, segment->cgroup_id);
    }
    thread->stays = count > 1 ? stays : NULL;
    thread->stay_count = count > 1 ? count : 0;
}

static void fill_active(struct assembler *assembler, struct tracked_thread *tracked,
                        struct thread *thread)
{
    struct usage *usage = ARENA_NEW(assembler->arena, struct usage, 1);
    struct wait_list *waits = &assembler->waits;

    VECTOR_FOR_EACH (segment, &tracked->segments) {
        usage_add(usage, &segment->usage);
        thread->cgroup_id = segment->cgroup_id;
    }
    thread->state =
        (char)(tracked->exited ? 'X' : state_letter(&tracked->state, assembler->input->cut_ns));
    thread->usage = usage;
    if (tracked->segments.count > 1)
        fill_stays(assembler, tracked, thread);
    if (tracked->latency)
        thread->latency = arena_copy(assembler->arena, tracked->latency, 1, sizeof(struct latency));
    attribution_close(&tracked->attribution, tracked->segments.items, tracked->segments.count,
                      &tracked->state, assembler->input->cut_ns, waits);
    if (waits->open_wait) {
        const struct cause open = waits->waits.items[waits->open_wait - 1].cause;

        VECTOR_FOR_EACH (wait, &waits->waits)
            if (tracked->lock_wait.holder && cause_equal(&wait->cause, &open))
                fill_holder(tracked, wait);
    }
    VECTOR_FOR_EACH (wait, &waits->kept_waits) {
        wait->thread_serial = tracked->serial;
        VECTOR_PUSH(&assembler->kept_waits, *wait);
    }
    thread->peers =
        arena_copy(assembler->arena, waits->peers.items, waits->peers.count, sizeof(struct peer));
    thread->peer_count = waits->peers.count;
    thread->waits =
        arena_copy(assembler->arena, waits->waits.items, waits->waits.count, sizeof(struct wait));
    thread->wait_count = waits->waits.count;
    thread->open_wait = waits->open_wait;
}

static void fill_thread(struct assembler *assembler, struct tracked_thread *tracked,
                        struct thread *thread)
{
    const struct assemble_input *input = assembler->input;

    thread->serial = tracked->serial;
    thread->tid = tracked->tid;
    thread->comm = tracked->comm;
    thread->name = tracked->name;
    thread->exited = tracked->exited;
    if (tracked->active)
        fill_active(assembler, tracked, thread);
    else
        fill_dormant(assembler, tracked, thread);
    if (thread->open_wait && tracked->state.since_ns > input->session_start_ns)
        thread->open_since_ns = tracked->state.since_ns - input->session_start_ns;
    use_cgroup(assembler, thread->cgroup_id);
}

// What a refresh reads of a thread that slept through it.
static void tracked_prefetch(const struct tracked_thread *thread)
{
    __builtin_prefetch(thread);
    __builtin_prefetch(&thread->lock_wait.holder);
    __builtin_prefetch(&thread->attribution.open);
    __builtin_prefetch(&thread->attribution.open.causes[KIND_BLOCKED].limit);
    __builtin_prefetch(&thread->attribution.stay_until_ns);
    __builtin_prefetch(&thread->state);
}

// False if none of its threads was watched.
static bool fill_process(struct assembler *assembler, struct tracked_process *tracked,
                         struct process *process)
{
    size_t unlisted = 0;

    while (unlisted < tracked->threads.count && !is_listed(tracked->threads.items[unlisted]))
        unlisted++;
    if (unlisted == tracked->threads.count)
        return false;

    // As a rule all the others are listed, and to count them would take as many cache misses.
    struct thread *threads =
        ARENA_NEW(assembler->arena, struct thread, tracked->threads.count - unlisted);
    *process = tracked->facts;
    process->user = users_name(assembler->input->users, tracked->facts.uid);
    process->exited = !tracked->living_threads;
    process->started_realtime_ns = assembler->input->boot_realtime_ns + tracked->start_boot_ns;
    process->threads = threads;
    for (size_t i = unlisted; i < tracked->threads.count; i++) {
        if (i + LOOK_AHEAD < tracked->threads.count)
            tracked_prefetch(tracked->threads.items[i + LOOK_AHEAD]);
        if (is_listed(tracked->threads.items[i]))
            fill_thread(assembler, tracked->threads.items[i], &threads[process->thread_count++]);
    }

    // A thread that has exited stays behind when its process is moved.
    const struct thread *first = threads;
    while (first->exited && first < threads + process->thread_count - 1)
        first++;
    process->cgroup_id = first->cgroup_id;
    return true;
}

static int compare_worth(const void *a, const void *b)
{
    const struct kept_wait *first = a;
    const struct kept_wait *second = b;

    return COMPARE(first->cause.idle, second->cause.idle)
               ?: COMPARE(second->end_ns - second->start_ns, first->end_ns - first->start_ns);
}

static int compare_ends(const void *a, const void *b)
{
    return COMPARE(((const struct kept_wait *)a)->end_ns, ((const struct kept_wait *)b)->end_ns);
}

static void keep_waits(struct assembler *assembler, struct interval *interval)
{
    uint64_t zero_ns = assembler->input->session_start_ns;

    if (assembler->kept_waits.count > MAX_KEPT_WAITS) {
        VECTOR_SORT(&assembler->kept_waits, compare_worth);
        assembler->kept_waits.count = MAX_KEPT_WAITS;
    }
    VECTOR_SORT(&assembler->kept_waits, compare_ends);
    VECTOR_FOR_EACH (wait, &assembler->kept_waits) {
        wait->start_ns -= MIN(wait->start_ns, zero_ns);
        wait->woken_ns -= MIN(wait->woken_ns, zero_ns);
        wait->end_ns -= zero_ns;
    }
    interval->kept_wait_count = assembler->kept_waits.count;
    interval->kept_waits = arena_copy(assembler->arena, assembler->kept_waits.items,
                                      assembler->kept_waits.count, sizeof(struct kept_wait));
}

void assemble_processes(const struct assemble_input *input, struct interval *interval)
{
    struct thread_table *thread_table = input->thread_table;
    struct usage *dormant = ARENA_NEW(&interval->arena, struct usage, 1);
    struct process *processes =
        ARENA_NEW(&interval->arena, struct process, thread_table->processes.count);
    struct assembler assembler = {.input = input,
                                  .thread_table = thread_table,
                                  .arena = &interval->arena,
                                  .dormant_usage = dormant};

    dormant->blocked_ns = interval->elapsed_ns;
    users_begin_refresh(input->users);
    cgroup_tree_begin_round(&thread_table->scope.cgroups);
    interval->processes = processes;
    VECTOR_FOR_EACH (process, &thread_table->processes)
        interval->process_count +=
            fill_process(&assembler, *process, &processes[interval->process_count]);
    cgroup_tree_fill(&thread_table->scope.cgroups, interval);
    keep_waits(&assembler, interval);
    VECTOR_FREE(&assembler.kept_waits);
    VECTOR_FREE(&assembler.waits.kept_waits);
    VECTOR_FREE(&assembler.waits.waits);
    VECTOR_FREE(&assembler.waits.peers);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/fake_world.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/mem.h"
#include "tests/unit/fake.h"
#include "tests/unit/unit.h"

#define STACKS 500
#define CGROUPS 20
#define EVENTS 2
#define WAITS 5
#define PEERS 3
#define DRIFT_INTERVALS 60

struct actor {
    struct thread thread;
    struct cause asleep_in;
};

struct program {
    struct process process;
    struct actor *actors;
};

struct world {
    struct world_options options;
    struct fake *fake;
    uint64_t seed;
    uint64_t serials;
    uint64_t tick;
    const struct stack *stacks[STACKS];
    struct program *programs;
    struct interval *interval;
    struct usage *asleep;
};

static uint64_t below(struct world *world, uint64_t bound)
{
    return random_below(&world->seed, bound);
}

static bool rarely(struct world *world, unsigned one_in)
{
    return world->options.wild && !below(world, one_in);
}

static const struct text *numbered(struct world *world, const char *stem, uint64_t number)
{
    char name[80];

    snprintf(name, sizeof(name), "%s%u", stem, (unsigned)number);
    return fake_text(world->fake, name);
}

static const struct stack *new_stack(struct world *world)
{
    char user[1024] = "_start;main";
    int length = 11;

    for (uint64_t depth = 3 + below(world, 12); depth; depth--)
        length += snprintf(user + length, sizeof(user) - length, ";shop::Orders::step_%u",
                           (unsigned)below(world, 2000));
    return fake_stack(world->fake, user, "do_syscall_64;do_futex;futex_wait;schedule");
}

static uint64_t any_cgroup(struct world *world)
{
    return 2 + below(world, CGROUPS);
}

static void start_actor(struct world *world, const struct process *process, struct actor *actor)
{
    uint64_t serial = ++world->serials;

    actor->thread = (struct thread){
        .serial = serial,
        .tid = (pid_t)(1000 + serial),
        .comm = numbered(world, "worker-", serial % 64),
        .name = serial % 5 ? NULL : numbered(world, "a runtime's name for worker ", serial % 64),
        .cgroup_id = process->cgroup_id,
        .state = 'S',
    };
    actor->asleep_in = (struct cause){
        .stack = rarely(world, 2) ? NULL : world->stacks[below(world, STACKS)],
        .cgroup_id = process->cgroup_id,
        .reason = REASON_CONDITION,
        .idle = true,
    };
}

static void start_program(struct world *world, struct program *program)
{
    uint64_t serial = ++world->serials;

    program->process = (struct process){
        .serial = serial,
        .parent_serial = world->programs[0].process.serial,
        .pid = (pid_t)(1001 + serial),
        .ppid = world->programs[0].process.pid,
        .uid = serial % 3,
        .kernel = rarely(world, 5),
        .comm = numbered(world, "service-", serial % 7),
        .command_line = numbered(world, "/usr/bin/service --port ", serial),
        .user = rarely(world, 5) ? NULL : numbered(world, "user", serial % 3),
        .started_realtime_ns = FAKE_STARTED_REALTIME_NS + below(world, NS_PER_S),
        .rss_bytes = 4096 * below(world, 100000),
    };
    program->process.cgroup_id = any_cgroup(world);
    FOR_EACH (actor, program->actors, world->options.threads)
        start_actor(world, &program->process, actor);
}

struct world *world_create(const struct world_options *options)
{
    struct world *world = NEW(struct world);

    world->options = *options;
    world->seed = options->seed << 32;
    world->fake = fake_create("cycles,instructions");
    for (size_t i = 0; i < STACKS; i++)
        world->stacks[i] = new_stack(world);
    world->programs = mem_alloc(options->processes, sizeof(struct program));
    FOR_EACH (program, world->programs, options->processes) {
        program->actors = mem_alloc(options->threads, sizeof(struct actor));
        start_program(world, program);
    }
    return world;
}

void world_destroy(struct world *world)
{
    FOR_EACH (program, world->programs, world->options.processes)
        free(program->actors);
    free(world->programs);
    fake_destroy(world->fake);
    free(world);
}

const struct session *world_session(const struct world *world)
{
    return fake_session(world->fake);
}

static void fill_histogram(struct world *world, struct histogram *histogram, unsigned first)
{
    for (unsigned i = 0; i < 6; i++)
        histogram->buckets[first + i] = below(world, 64 >> i);
    histogram->longest_ns = histogram_bucket_start_ns(first + 5);
    histogram->longest_ns += below(world, histogram->longest_ns / 4);
}

static const struct text *any_limit(struct world *world)
{
    return numbered(world, below(world, 4) ? "memory.max 24M\t/g" : "\t/g", 2 + below(world, 2));
}

static void qualify(struct world *world, struct wait *wait)
{
    struct cause *cause = &wait->cause;

    if (rarely(world, 6))
        cause->limit = any_limit(world);
    if (cause->kind != KIND_BLOCKED)
        return;
    if (rarely(world, 3))
        cause_set_verdict(cause, below(world, 2) ? VERDICT_UNSURE : VERDICT_IDLE);
    if (rarely(world, 4))
        cause->detail = below(world, DETAIL_COUNT);
    if (rarely(world, 10))
        cause->reason = below(world, 2) ? REASON_MEMORY : REASON_GC;
    if (!cause->stack && rarely(world, 2))
        wait->likely_stalled_ns = below(world, wait->ns + 1);
}

static void add_waits(struct world *world, struct actor *actor, struct thread *thread)
{
    static const uint8_t reasons[WAITS] = {REASON_WAKEUP, REASON_PREEMPTED, REASON_DISK,
                                           REASON_LOCK, REASON_POLL};
    struct wait *waits = ARENA_NEW(&world->interval->arena, struct wait, WAITS + 1);
    uint64_t left_ns[] = {thread->usage->blocked_ns, thread->usage->queued_ns};

    for (unsigned i = 0; i < WAITS; i++) {
        uint8_t kind = i < 2 ? KIND_QUEUED : KIND_BLOCKED;
        struct cause *cause = &waits[i].cause;

        *cause = (struct cause){
            .stack = world->stacks[(thread->serial * 7 + i) % STACKS],
            .object = i == 3 ? numbered(world, "mutex_", thread->serial % 16) : NULL,
            .cgroup_id = thread->cgroup_id,
            .holder = i == 3 ? thread->tid + 1 : 0,
            .kind = kind,
            .reason = reasons[i],
            .estimated = i % 2,
        };
        if (rarely(world, 6))
            cause->stack = below(world, 2) ? NULL : new_stack(world);
        if (cause->stack && rarely(world, 4))
            waits[i].earlier_ns = below(world, 2 * NS_PER_S);
        waits[i].ns =
            i == 1 || i == WAITS - 1 ? left_ns[kind] : below(world, left_ns[kind] / 2 + 1);
        left_ns[kind] -= waits[i].ns;
        qualify(world, &waits[i]);
    }
    waits[WAITS] = (struct wait){{world->stacks[0], NULL, thread->cgroup_id, .kind = KIND_RUN},
                                 .ns = thread->usage->run_ns / 2};
    thread->waits = waits;
    thread->wait_count = WAITS + rarely(world, 4);
    thread->open_wait = WAITS;
    actor->asleep_in = waits[WAITS - 1].cause;
}

static void add_peers(struct world *world, const struct process *process, struct thread *thread)
{
    struct peer *peers = ARENA_NEW(&world->interval->arena, struct peer, PEERS);

    for (unsigned i = 0; i < PEERS; i++) {
        uint64_t serial = thread->serial + 1 + (i == 2 ? below(world, 50) : 0);

        peers[i] = (struct peer){
            .serial = i ? serial : 0,
            .pid = i ? process->pid : 0,
            .tid = i ? (pid_t)(1000 + serial) : 0,
            .comm = i ? numbered(world, "worker-", serial % 64) : numbered(world, "irq", 24),
            .stack = i == 1 ? world->stacks[serial % STACKS] : NULL,
            .waited = i < 2 ? thread->waits[2 + i].cause.stack : NULL,
            .object = i == 1 && rarely(world, 2) ? numbered(world, "pipe:", below(world, 3)) : NULL,
            .ns = below(world, thread->waits[i < 2 ? 2 + i : 1].ns + 1),
            .earlier_ns = i == 1 ? thread->waits[3].earlier_ns : 0,
            .role = i < 2 ? PEER_WAKER : PEER_PREEMPTOR,
            .estimated = rarely(world, 2),
        };
    }
    thread->peers = peers;
    thread->peer_count = PEERS;
}

// Its running and its queued waits came before the move.
static void add_stays(struct world *world, struct thread *thread, uint64_t old_cgroup_id)
{
    struct stay *stays = ARENA_NEW(&world->interval->arena, struct stay, 2);

    stays[0] = (struct stay){old_cgroup_id, *thread->usage};
    stays[0].usage.blocked_ns = 0;
    stays[1] = (struct stay){thread->cgroup_id, {.blocked_ns = thread->usage->blocked_ns}};
    FOR_EACH (wait, (struct wait *)thread->waits, thread->wait_count)
        if (wait->cause.kind != KIND_BLOCKED)
            wait->cause.cgroup_id = old_cgroup_id;
    thread->stays = stays;
    thread->stay_count = 2;
}

static void act(struct world *world, const struct process *process, struct actor *actor,
                struct thread *thread)
{
    struct interval *interval = world->interval;
    struct usage *usage = ARENA_NEW(&interval->arena, struct usage, 1);
    struct latency *latency = ARENA_NEW(&interval->arena, struct latency, 1);
    uint64_t old_cgroup_id = actor->thread.cgroup_id;

    if (rarely(world, 8))
        actor->thread.cgroup_id = any_cgroup(world);
    actor->thread.exited = process->exited;
    actor->thread.state = process->exited ? 'X' : 'S';
    actor->thread.open_since_ns =
        interval->start_ns + interval->elapsed_ns - below(world, 20 * NS_PER_MS);
    *thread = actor->thread;

    usage->run_ns = below(world, interval->elapsed_ns / 10);
    usage->queued_ns = below(world, interval->elapsed_ns / 100);
    usage->blocked_ns = interval->elapsed_ns - usage->run_ns - usage->queued_ns;
    usage->blocked_ns /= 1 + process->exited;
    usage->switches = below(world, 300);
    FOR_EACH (count, usage->counts, EVENTS) {
        count->raw = below(world, 3 * usage->run_ns + 1);
        count->uncounted_ns = rarely(world, 4) ? usage->run_ns / 2 : 0;
    }
    thread->usage = usage;
    fill_histogram(world, &latency->queued, 4 + thread->serial % 8);
    fill_histogram(world, &latency->blocked, 20 + thread->serial % 8);
    thread->latency = rarely(world, 4) ? NULL : latency;
    add_waits(world, actor, thread);
    add_peers(world, process, thread);
    if (old_cgroup_id != thread->cgroup_id)
        add_stays(world, thread, old_cgroup_id);
    if (process->exited || rarely(world, 4))
        thread->open_wait = 0;
}

static void sleep_on(struct world *world, struct actor *actor, struct thread *thread)
{
    struct wait *wait = ARENA_NEW(&world->interval->arena, struct wait, 1);

    if (!actor->asleep_in.stack && rarely(world, 4)) {
        actor->asleep_in.stack = new_stack(world);
        wait->earlier_ns = world->interval->start_ns - actor->thread.open_since_ns;
    }
    if (rarely(world, 30))
        actor->thread.comm = numbered(world, "\033[2J\xff\"", below(world, 1000));
    wait->cause = actor->asleep_in;
    wait->ns = world->interval->elapsed_ns;
    *thread = actor->thread;
    thread->usage = world->asleep;
    thread->waits = wait;
    thread->wait_count = thread->open_wait = 1;
}

static struct ending any_ending(struct world *world)
{
    static const struct ending endings[] = {
        {.code = 0},         {.code = 255},       {.signal = SIGTERM},
        {.signal = SIGSEGV}, {.signal = SIGKILL}, {.signal = SIGKILL, .oom = true},
    };
    struct ending ending = endings[below(world, ARRAY_LEN(endings))];

    ending.realtime_ns = world->interval->end_realtime_ns - below(world, NS_PER_S);
    ending.limit = ending.oom && below(world, 4) ? any_limit(world) : NULL;
    return ending;
}

static void run_program(struct world *world, struct program *program, struct process *process)
{
    unsigned one_in = world->options.active_one_in;
    struct thread *threads =
        ARENA_NEW(&world->interval->arena, struct thread, world->options.threads);

    // A process may also vanish without an exit, as when the filter changes.
    if (program->process.exited || rarely(world, 40))
        start_program(world, program);
    program->process.exited = rarely(world, 12);
    if (program->process.exited && !rarely(world, 6))
        program->process.ending = any_ending(world);
    if (rarely(world, 20))
        program->process.comm = numbered(world, "exec-", below(world, 5));
    if (rarely(world, 20))
        start_actor(world, &program->process, &program->actors[world->options.threads - 1]);
    for (unsigned i = 0; i < world->options.threads; i++) {
        struct actor *actor = &program->actors[i];
        uint64_t serial = actor->thread.serial;
        uint64_t turn = (world->tick + serial / MAX(one_in, 1)) / DRIFT_INTERVALS;

        if (program->process.exited || rarely(world, 6) ||
            (one_in && !((serial + turn) % one_in))) {
            act(world, &program->process, actor, &threads[i]);
            if (!below(world, 10))
                program->process.rss_bytes =
                    rarely(world, 2) ? UNKNOWN : 4096 * below(world, 99999);
        } else {
            sleep_on(world, actor, &threads[i]);
        }
    }
    *process = program->process;
    process->threads = threads;
    process->thread_count = world->options.threads;
}

static void add_rarities(struct world *world)
{
    struct interval *interval = world->interval;

    if (rarely(world, 3))
        fake_cgroup(world->fake, 100 + below(world, 3), 2, below(world, 2) ? "/g2/a" : "/g2/b");
    if (rarely(world, 4))
        fake_note(world->fake, below(world, 2) ? "no PMU" : "kallsyms is hidden");
    if (rarely(world, 4))
        interval->lost = (struct losses){1 + world->tick, 2 + world->tick, 3 + world->tick};
    if (rarely(world, 6))
        interval->filter = numbered(world, "pid ", 12);
    if (rarely(world, 6)) {
        fake_process(world->fake, 77, "ledger");
        fake_deadlock(world->fake, 78, "ledger_mu", (pid_t)(79 + below(world, 2)), "accounts_mu");
    }
    if (!rarely(world, 20))
        interval->self_ns = below(world, NS_PER_MS);
    if (!rarely(world, 20))
        interval->hooks_ns = below(world, NS_PER_MS);
}

// Of a thread that is not watched, or with `thread` of one that is.
static void add_link(struct world *world, const struct process *process,
                     const struct thread *thread, struct cause cause, uint32_t next)
{
    struct chain_link *link =
        fake_link(world->fake, (pid_t)(900000 + below(world, 3)), "outsider", cause, next);

    if (thread) {
        link->pid = process->pid;
        link->tid = thread->tid;
        link->thread_serial = thread->serial;
        link->process_serial = process->serial;
        link->comm = thread->comm;
        link->process_comm = process->comm;
        link->ns = 1 + below(world, NS_PER_S);
    }
    link->guessed = next && rarely(world, 3);
    link->closes_cycle = !next && rarely(world, 8);
    link->open = !rarely(world, 3);
    link->has_since = link->open && rarely(world, 2);
    if (link->has_since)
        link->since_ns = (int64_t)(world->interval->start_ns - below(world, 5 * NS_PER_S));
    link->object = rarely(world, 4) ? numbered(world, "10.0.0.7:", below(world, 2)) : NULL;
}

static size_t chain_length(const struct interval *interval, uint32_t number)
{
    size_t length = 0;

    for (; number; number = interval->links[number - 1].next)
        length++;
    return length;
}

// A chain joins an earlier one, or has a root of its own.
static void add_chain(struct world *world, const struct process *process,
                      const struct thread *thread, const struct wait *wait)
{
    uint32_t next = below(world, fake_last_link(world->fake) + 1);

    if (!next || chain_length(world->interval, next) == MAX_CHAIN_LENGTH || rarely(world, 3)) {
        add_link(world, NULL, NULL, thread->waits[below(world, thread->wait_count)].cause, 0);
        next = fake_last_link(world->fake);
    }
    add_link(world, process, thread, wait->cause, next);
}

static void add_chains(struct world *world, const struct process *process)
{
    FOR_EACH (thread, process->threads, process->thread_count)
        FOR_EACH (wait, thread->waits, thread->wait_count)
            while (wait->cause.kind == KIND_BLOCKED && !wait->cause.idle && rarely(world, 3))
                add_chain(world, process, thread, wait);
}

// The longest come first, as the lengths fall.
static void add_stalls(struct world *world, struct interval *interval)
{
    struct stall *stalls = ARENA_NEW(&interval->arena, struct stall, interval->link_count);
    uint64_t ns = interval->elapsed_ns;

    FOR_EACH (link, interval->links, MIN(interval->link_count, 8)) {
        struct stall *stall = &stalls[interval->stall_count];

        if (!link->ns || !link->next)
            continue;
        *stall =
            (struct stall){*link, interval->links[link->next - 1],
                           .start_realtime_ns = interval->end_realtime_ns - interval->elapsed_ns};
        ns -= 1 + below(world, ns / 4);
        stall->victim.ns = ns;
        stall->victim.since_ns = (int64_t)interval->start_ns;
        stall->is_unfinished = link->open;
        if (stall->culprit.next)
            stall->root = interval->links[stall->culprit.next - 1];
        stall->victim.next = stall->culprit.next = stall->root.next = 0;
        interval->stall_count++;
    }
    interval->stalls = stalls;
}

static int compare_processes(const void *a, const void *b)
{
    return COMPARE(((const struct process *)a)->serial, ((const struct process *)b)->serial);
}

const struct interval *world_next(struct world *world)
{
    struct interval *interval = fake_begin(world->fake, NS_PER_S + below(world, NS_PER_MS));
    size_t count = world->options.processes;
    struct process *processes = ARENA_NEW(&interval->arena, struct process, count);

    world->interval = interval;
    world->asleep = ARENA_NEW(&interval->arena, struct usage, 1);
    world->asleep->blocked_ns = interval->elapsed_ns;
    for (uint64_t id = 2; id < 2 + CGROUPS; id++)
        fake_cgroup(world->fake, id, FAKE_ROOT_CGROUP, numbered(world, "/g", id)->chars);
    add_rarities(world);
    for (size_t i = 0; i < count; i++)
        run_program(world, &world->programs[i], &processes[i]);
    mem_sort(processes, count, sizeof(*processes), compare_processes);
    FOR_EACH (process, processes, count)
        add_chains(world, process);
    add_stalls(world, interval);
    interval->processes = processes;
    interval->process_count = count;
    world->tick++;
    fake_end(world->fake);
    // No one else has the interval yet, and its CPUs hold no references.
    FOR_EACH (cpu, (struct cpu *)interval->cpus, interval->cpu_count) {
        cpu->busy_ns = rarely(world, 20) ? UNKNOWN : 10 * NS_PER_MS * below(world, 100);
        cpu->steal_ns = rarely(world, 4) ? below(world, NS_PER_MS) : 0;
        ((struct usage *)cpu->usage)->run_ns = below(world, NS_PER_S);
        if (rarely(world, 20))
            cpu->usage = NULL;
    }
    return interval;
}

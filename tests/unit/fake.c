// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/fake.h"

#include <string.h>

#include "base/mem.h"

#define CPUS 2

struct fake {
    struct session *session;
    struct text_pool texts;
    struct frame_pool frames;
    struct stack_pool stacks;
    uint64_t now_ns;

    struct interval *interval;
    struct process *process;
    struct thread *thread;
    struct usage *usage; // of the thread's present stay
    struct usage ran[CPUS];
};

// Arrays in the arena double whenever their count reaches a power of two.
static void *grow(struct fake *fake, const void *items, size_t count, size_t size)
{
    if (count & (count - 1))
        return (void *)items;

    void *larger = arena_alloc(&fake->interval->arena, count ? 2 * count : 1, size);
    return count ? memcpy(larger, items, count * size) : larger;
}

#define APPEND(fake, type, items, count)                                                           \
    ((items) = grow((fake), (items), (count), sizeof(type)), (type *)&(items)[(count)++])

static size_t split(struct fake *fake, const char *list, const char *separator,
                    const struct text **out)
{
    size_t count = 0;

    while (*list) {
        size_t length = strcspn(list, separator);

        out[count++] = text_intern(&fake->texts, list, length);
        list += length + (list[length] != '\0');
    }
    return count;
}

struct fake *fake_create(const char *events)
{
    struct fake *fake = NEW(struct fake);
    struct session *session = session_create();
    const struct text *names[MAX_EVENTS];

    session->version = text_from("0.1.0");
    session->host = text_from("web-3");
    session->kernel = text_from("6.1.0");
    session->architecture = text_from("x86_64");
    session->started_realtime_ns = FAKE_STARTED_REALTIME_NS;
    session->event_count = split(fake, events, ",", names);
    for (unsigned i = 0; i < session->event_count; i++) {
        const char attr[] = {1, 0, 0, 0, (char)128, 0, 0, 0, (char)i};

        session->events[i].name = text_ref(names[i]);
        session->events[i].attr = text_create(attr, sizeof(attr));
    }
    fake->session = session;
    return fake;
}

void fake_destroy(struct fake *fake)
{
    session_unref(fake->session);
    stack_pool_deinit(&fake->stacks);
    frame_pool_deinit(&fake->frames);
    text_pool_deinit(&fake->texts);
    free(fake);
}

const struct session *fake_session(const struct fake *fake)
{
    return fake->session;
}

const struct text *fake_text(struct fake *fake, const char *string)
{
    return text_intern_string(&fake->texts, string);
}

const struct stack *fake_stack(struct fake *fake, const char *user, const char *kernel)
{
    const struct text *names[STACK_MAX_FRAMES];
    const struct frame *frames[STACK_MAX_FRAMES];
    struct stack_parts parts = {.user = frames, .user_count = split(fake, user, ";", names)};

    parts.kernel = frames + parts.user_count;
    parts.kernel_count = split(fake, kernel, ";", names + parts.user_count);
    for (size_t i = 0; i < parts.user_count + parts.kernel_count; i++)
        frames[i] = frame_intern(&fake->frames, (struct frame){.name = names[i]});
    return stack_intern(&fake->stacks, &parts);
}

struct interval *fake_begin(struct fake *fake, uint64_t elapsed_ns)
{
    struct interval *interval = interval_create(fake->session);

    interval->start_ns = fake->now_ns;
    interval->elapsed_ns = elapsed_ns;
    fake->now_ns += elapsed_ns;
    interval->end_realtime_ns = FAKE_STARTED_REALTIME_NS + fake->now_ns;
    fake->interval = interval;
    memset(fake->ran, 0, sizeof(fake->ran));
    fake_cgroup(fake, FAKE_ROOT_CGROUP, 0, "/");
    return interval;
}

static void end_stay(struct fake *fake)
{
    struct thread *thread = fake->thread;

    *APPEND(fake, struct stay, thread->stays, thread->stay_count) =
        (struct stay){thread->cgroup_id, *fake->usage};
    *fake->usage = (struct usage){0};
}

static void end_thread(struct fake *fake)
{
    struct thread *thread = fake->thread;

    if (!thread)
        return;
    if (thread->stay_count)
        end_stay(fake);
    FOR_EACH (stay, thread->stays, thread->stay_count)
        usage_add(fake->usage, &stay->usage);
    usage_add(&fake->ran[thread->serial % CPUS], fake->usage);
    fake->thread = NULL;
}

static int compare_cgroups(const void *a, const void *b)
{
    return COMPARE(((const struct cgroup *)a)->id, ((const struct cgroup *)b)->id);
}

const struct interval *fake_end(struct fake *fake)
{
    struct interval *interval = fake->interval;

    end_thread(fake);
    for (uint32_t i = 0; i < CPUS; i++) {
        struct usage *usage = arena_copy(&interval->arena, &fake->ran[i], 1, sizeof(*usage));

        usage->queued_ns = usage->blocked_ns = 0;
        *APPEND(fake, struct cpu, interval->cpus, interval->cpu_count) =
            (struct cpu){i, usage, MIN(usage->run_ns, interval->elapsed_ns), 0};
    }
    mem_sort((void *)interval->cgroups, interval->cgroup_count, sizeof(struct cgroup),
             compare_cgroups);
    return interval_seal(interval);
}

void fake_note(struct fake *fake, const char *note)
{
    *APPEND(fake, const struct text *, fake->interval->notes, fake->interval->note_count) =
        fake_text(fake, note);
}

void fake_cgroup(struct fake *fake, uint64_t id, uint64_t parent_id, const char *path)
{
    *APPEND(fake, struct cgroup, fake->interval->cgroups, fake->interval->cgroup_count) =
        (struct cgroup){id, parent_id, fake_text(fake, path)};
}

struct process *fake_process(struct fake *fake, pid_t pid, const char *comm)
{
    struct interval *interval = fake->interval;

    fake->process = APPEND(fake, struct process, interval->processes, interval->process_count);
    *fake->process = (struct process){
        .serial = pid,
        .pid = pid,
        .ppid = 1,
        .uid = 1000,
        .comm = fake_text(fake, comm),
        .command_line = fake_text(fake, comm),
        .user = fake_text(fake, "shop"),
        .started_realtime_ns = FAKE_STARTED_REALTIME_NS,
        .rss_bytes = 1 << 20,
        .cgroup_id = FAKE_ROOT_CGROUP,
    };
    return fake->process;
}

struct thread *fake_thread(struct fake *fake, pid_t tid, const char *comm)
{
    struct process *process = fake->process;

    end_thread(fake);
    fake->usage = ARENA_NEW(&fake->interval->arena, struct usage, 1);
    fake->thread = APPEND(fake, struct thread, process->threads, process->thread_count);
    *fake->thread = (struct thread){
        .serial = tid,
        .tid = tid,
        .comm = fake_text(fake, comm),
        .cgroup_id = process->cgroup_id,
        .usage = fake->usage,
        .state = 'R',
    };
    return fake->thread;
}

struct usage *fake_usage(struct fake *fake)
{
    return fake->usage;
}

void fake_run(struct fake *fake, uint64_t ns)
{
    fake->usage->run_ns += ns;
}

struct wait *fake_wait(struct fake *fake, enum reason reason, const struct stack *stack,
                       uint64_t ns)
{
    bool queued = reason >= REASON_WAKEUP && reason <= REASON_THROTTLED;
    struct wait *wait = APPEND(fake, struct wait, fake->thread->waits, fake->thread->wait_count);

    wait->cause = (struct cause){
        .stack = stack,
        .cgroup_id = fake->thread->cgroup_id,
        .kind = queued ? KIND_QUEUED : KIND_BLOCKED,
        .reason = reason,
    };
    wait->ns = ns;
    *(queued ? &fake->usage->queued_ns : &fake->usage->blocked_ns) += ns;
    return wait;
}

struct wait *fake_open_wait(struct fake *fake, enum reason reason, const struct stack *stack,
                            uint64_t ns)
{
    struct wait *wait = fake_wait(fake, reason, stack, ns);

    fake->thread->open_wait = fake->thread->wait_count;
    fake->thread->state = wait->cause.kind == KIND_BLOCKED ? 'S' : 'R';
    if (ns < fake->interval->elapsed_ns)
        fake->thread->open_since_ns = fake->now_ns - ns;
    return wait;
}

struct peer *fake_peer(struct fake *fake, enum peer_role role, pid_t pid, pid_t tid,
                       const char *comm, uint64_t ns)
{
    struct peer *peer = APPEND(fake, struct peer, fake->thread->peers, fake->thread->peer_count);

    *peer = (struct peer){.serial = tid, .pid = pid, .tid = tid, .ns = ns, .role = role};
    peer->comm = fake_text(fake, comm);
    return peer;
}

void fake_move(struct fake *fake, uint64_t cgroup_id)
{
    end_stay(fake);
    fake->thread->cgroup_id = cgroup_id;
}

void fake_deadlock(struct fake *fake, pid_t tid_a, const char *lock_a, pid_t tid_b,
                   const char *lock_b)
{
    struct interval *interval = fake->interval;
    const pid_t tids[] = {tid_a, tid_b};
    const struct text *locks[] = {fake_text(fake, lock_a), fake_text(fake, lock_b)};

    *APPEND(fake, struct deadlock, interval->deadlocks, interval->deadlock_count) =
        (struct deadlock){
            .pid = fake->process->pid,
            .length = 2,
            .tids = arena_copy(&interval->arena, tids, 1, sizeof(tids)),
            .locks = arena_copy(&interval->arena, locks, 1, sizeof(locks)),
        };
}

struct chain_link *fake_link(struct fake *fake, pid_t pid, const char *comm, struct cause cause,
                             uint32_t next)
{
    struct interval *interval = fake->interval;
    struct chain_link *link =
        APPEND(fake, struct chain_link, interval->links, interval->link_count);

    *link = (struct chain_link){
        .next = next,
        .pid = pid,
        .tid = pid,
        .open = true,
        .thread_serial = pid,
        .process_serial = pid,
        .comm = fake_text(fake, comm),
        .process_comm = fake_text(fake, comm),
        .cause = cause,
    };
    link->cause.cgroup_id = link->cause.holder = link->cause.estimated = 0;
    return link;
}

struct chain_link *fake_link_wait(struct fake *fake, uint32_t next)
{
    const struct thread *thread = fake->thread;
    const struct wait *wait = &thread->waits[thread->wait_count - 1];
    struct chain_link *link =
        fake_link(fake, fake->process->pid, fake->process->comm->chars, wait->cause, next);

    link->tid = thread->tid;
    link->thread_serial = thread->serial;
    link->comm = thread->comm;
    link->open = thread->open_wait == thread->wait_count;
    link->ns = wait->ns;
    return link;
}

uint32_t fake_last_link(const struct fake *fake)
{
    return fake->interval->link_count;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "snapshot/codec/records.h"

#include "model/region_sums.h"

#define MAX_CPUS 65536
#define MAX_NOTES 1024
#define MAX_DEADLOCKS 65536
#define MAX_GOROUTINE_GROUPS 65536
#define MAX_KEPT_WAITS_READ 4096 // with room for a later version that keeps more

// Codes a count, and gives the array to code its items in.
#define LIST(coder, field, items, count, max, type)                                                \
    ({                                                                                             \
        size_t count_ = coder_upto((coder), (field), (count), (max));                              \
        void *items_ = coder_array((coder), (items), &count_, sizeof(type));                       \
        (count) = count_;                                                                          \
        (items) = items_;                                                                          \
        (type *)items_;                                                                            \
    })

static void *copy_item(struct coder *coder, const void *item, size_t size)
{
    size_t count = 1;

    return coder_array(coder, item, &count, size);
}

static pid_t checked_id(struct coder *coder, uint64_t id)
{
    return coder_check(coder, id <= INT32_MAX, "a pid or tid is out of range") ? (pid_t)id : 0;
}

void record_session(struct coder *coder, struct session *session)
{
    session->version = coder_text(coder, FIELD_SESSION, session->version);
    session->host = coder_text(coder, FIELD_SESSION, session->host);
    session->kernel = coder_text(coder, FIELD_SESSION, session->kernel);
    session->architecture = coder_text(coder, FIELD_SESSION, session->architecture);
    session->started_realtime_ns = coder_u64(coder, FIELD_SESSION, session->started_realtime_ns);

    uint64_t count = coder_u64(coder, FIELD_SESSION, session->event_count);
    session->event_count =
        coder_check(coder, count <= MAX_EVENTS, "it has more events than this perftop can hold")
            ? count
            : 0;
    FOR_EACH (event, session->events, session->event_count) {
        event->name = coder_text(coder, FIELD_EVENT, event->name);
        event->attr = coder_text(coder, FIELD_EVENT, event->attr);
        coder_check(coder, event->name, "an event has no name");
    }
    session->is_polled = coder_upto(coder, FIELD_SESSION_POLLED, session->is_polled, 1);
}

static void record_usage(struct coder *coder, const struct interval *span, struct usage *usage)
{
    uint64_t life_ns;

    usage->run_ns = coder_u64(coder, FIELD_RUN, usage->run_ns);
    usage->queued_ns = coder_u64(coder, FIELD_QUEUED, usage->queued_ns);
    usage->blocked_ns = coder_near(coder, FIELD_BLOCKED, usage->blocked_ns,
                                   span->elapsed_ns - usage->run_ns - usage->queued_ns);
    usage->switches = coder_u64(coder, FIELD_SWITCHES, usage->switches);
    FOR_EACH (count, usage->counts, span->session->event_count) {
        count->raw = coder_u64(coder, FIELD_COUNTER, count->raw);
        count->uncounted_ns = coder_u64(coder, FIELD_UNCOUNTED, count->uncounted_ns);
    }
    coder_check(coder,
                !__builtin_add_overflow(usage->run_ns, usage->queued_ns, &life_ns) &&
                    !__builtin_add_overflow(life_ns, usage->blocked_ns, &life_ns),
                "a time is out of range");
}

static void record_cpus(struct coder *coder, struct interval *span)
{
    struct cpu *cpus = LIST(coder, FIELD_CPU, span->cpus, span->cpu_count, MAX_CPUS, struct cpu);
    uint32_t lowest = 0;

    FOR_EACH (cpu, cpus, span->cpu_count) {
        bool has_usage = cpu->usage;

        cpu->number = coder_upto(coder, FIELD_CPU, cpu->number, MAX_CPUS - 1);
        coder_check(coder, cpu->number >= lowest, "its CPUs are out of order");
        lowest = cpu->number + 1;
        CODER_FLAGS(coder, FIELD_CPU, &has_usage);
        cpu->busy_ns = coder_known(coder, FIELD_CPU_TIME, cpu->busy_ns);
        cpu->steal_ns = coder_known(coder, FIELD_CPU_TIME, cpu->steal_ns);
        if (has_usage) {
            struct usage *usage = copy_item(coder, cpu->usage, sizeof(*usage));

            record_usage(coder, span, usage);
            cpu->usage = usage;
        }
    }
}

static void record_deadlock(struct coder *coder, struct deadlock *deadlock)
{
    pid_t *tids =
        LIST(coder, FIELD_DEADLOCK, deadlock->tids, deadlock->length, RECORDS_MAX_ROWS, pid_t);
    const struct text **locks =
        coder_array(coder, deadlock->locks, &deadlock->length, sizeof(const struct text *));

    coder_check(coder, deadlock->length, "a deadlock has no thread");
    deadlock->locks = locks;
    deadlock->pid = checked_id(coder, coder_u64(coder, FIELD_DEADLOCK, deadlock->pid));
    for (size_t i = 0; i < deadlock->length; i++) {
        tids[i] = checked_id(coder, coder_u64(coder, FIELD_DEADLOCK, tids[i]));
        locks[i] = coder_text(coder, FIELD_DEADLOCK, locks[i]);
    }
}

static void record_histogram(struct coder *coder, struct histogram *histogram)
{
    unsigned first = 0, end = coder->reading ? 0 : HISTOGRAM_BUCKETS;

    while (end && !histogram->buckets[end - 1])
        end--;
    while (first < end && !histogram->buckets[first])
        first++;
    end = coder_upto(coder, FIELD_HISTOGRAM_RANGE, end, HISTOGRAM_BUCKETS);
    first = coder_upto(coder, FIELD_HISTOGRAM_RANGE, first, end);
    for (unsigned i = first; i < end; i++)
        histogram->buckets[i] = coder_u64(coder, FIELD_HISTOGRAM_BUCKET, histogram->buckets[i]);
    histogram->longest_ns = coder_u64(coder, FIELD_HISTOGRAM_LONGEST, histogram->longest_ns);
}

static void record_region_thread(struct coder *coder, const struct interval *span,
                                 struct region_thread *thread)
{
    struct passes *passes = &thread->passes;

    thread->serial = coder_u64(coder, FIELD_REGION_THREAD, thread->serial);
    thread->pid = checked_id(coder, coder_u64(coder, FIELD_REGION_THREAD, thread->pid));
    thread->tid =
        checked_id(coder, coder_near(coder, FIELD_REGION_THREAD, thread->tid, thread->pid));
    thread->comm = coder_text(coder, FIELD_REGION_THREAD, thread->comm);
    passes->abandoned = coder_u64(coder, FIELD_REGION_PASSES, passes->abandoned);
    passes->probes_ns = coder_known(coder, FIELD_REGION_PASSES, passes->probes_ns);
    record_usage(coder, span, &passes->usage);
    record_histogram(coder, &passes->lengths);
    passes->count = histogram_count(&passes->lengths);
    passes->wall_ns = usage_life_ns(&passes->usage);
}

// A payload without regions leaves their fields out.
static void record_regions(struct coder *coder, struct interval *span)
{
    if (coder->reading ? !coder_has(coder, FIELD_REGION) : !span->region_count) {
        span->region_count = 0;
        return;
    }

    struct region *regions =
        LIST(coder, FIELD_REGION, span->regions, span->region_count, REGION_MAX, struct region);
    FOR_EACH (region, regions, span->region_count) {
        region->name = coder_text(coder, FIELD_REGION, region->name);
        coder_check(coder, region->name, "a region has no name");

        struct region_thread *threads =
            LIST(coder, FIELD_REGION, region->threads, region->thread_count, RECORDS_MAX_ROWS,
                 struct region_thread);
        FOR_EACH (thread, threads, region->thread_count) {
            record_region_thread(coder, span, thread);
            coder_check(coder, thread == threads || thread->serial > thread[-1].serial,
                        "a region's threads are out of order");
        }
        region_sum_up(region);
    }
}

// A reason that a later version added reads as "other" for a blocked wait, and else as unknown.
static uint8_t record_reason(struct coder *coder, enum field field, const struct cause *cause)
{
    uint64_t reason = coder_u64(coder, field, cause->reason);

    if (reason < REASON_COUNT)
        return reason;
    return cause->kind == KIND_BLOCKED ? REASON_OTHER : REASON_UNKNOWN;
}

static void record_verdict(struct coder *coder, struct cause *cause)
{
    uint64_t both =
        coder_u64(coder, FIELD_CAUSE_VERDICT, (uint64_t)cause->detail << 1 | cause->unsure);

    cause->unsure = cause->idle && both & 1;
    cause->detail = both >> 1 < DETAIL_COUNT ? both >> 1 : DETAIL_NONE;
    cause->limit = coder_text(coder, FIELD_CAUSE_LIMIT, cause->limit);
}

static void record_kept_wait(struct coder *coder, struct kept_wait *wait)
{
    struct cause *cause = &wait->cause;
    struct peer *other = &wait->other;

    wait->thread_serial = coder_step(coder, FIELD_KEPT_THREAD, wait->thread_serial);
    wait->end_ns = coder_step(coder, FIELD_KEPT_TIME, wait->end_ns);
    wait->woken_ns = wait->end_ns - coder_upto(coder, FIELD_KEPT_TIME,
                                               wait->end_ns - wait->woken_ns, wait->end_ns);
    wait->start_ns = wait->woken_ns - coder_upto(coder, FIELD_KEPT_TIME,
                                                 wait->woken_ns - wait->start_ns, wait->woken_ns);
    cause->kind = coder_upto(coder, FIELD_KEPT_CAUSE, cause->kind, KIND_QUEUED);
    cause->reason = record_reason(coder, FIELD_KEPT_CAUSE, cause);
    CODER_FLAGS(coder, FIELD_KEPT_CAUSE, &cause->estimated, &cause->idle);
    cause->stack = coder_stack(coder, FIELD_KEPT_CAUSE, cause->stack);
    cause->object = coder_text(coder, FIELD_KEPT_CAUSE, cause->object);
    cause->cgroup_id = coder_step(coder, FIELD_KEPT_CAUSE, cause->cgroup_id);
    record_verdict(coder, cause);
    other->comm = coder_text(coder, FIELD_KEPT_OTHER, other->comm);
    if (!other->comm)
        return;
    other->role = cause->kind == KIND_BLOCKED ? PEER_WAKER : PEER_PREEMPTOR;
    CODER_FLAGS(coder, FIELD_KEPT_OTHER, &other->estimated);
    other->serial = coder_u64(coder, FIELD_KEPT_OTHER, other->serial);
    other->tid = checked_id(coder, coder_u64(coder, FIELD_KEPT_OTHER, other->tid));
    other->pid = checked_id(coder, coder_near(coder, FIELD_KEPT_OTHER, other->pid, other->tid));
    other->stack = coder_stack(coder, FIELD_KEPT_OTHER, other->stack);
}

static void record_link(struct coder *coder, struct chain_link *link, uint32_t number)
{
    struct cause *cause = &link->cause;

    coder_check(coder, link->next < number, "a chain of waits leads in a circle");

    uint32_t back =
        coder_upto(coder, FIELD_LINK_NEXT, link->next ? number - link->next : 0, number - 1);

    link->next = back ? number - back : 0;
    link->thread_serial = coder_step(coder, FIELD_LINK_THREAD, link->thread_serial);
    link->process_serial =
        coder_near(coder, FIELD_LINK_IDS, link->process_serial, link->thread_serial);
    link->tid =
        checked_id(coder, coder_near(coder, FIELD_LINK_IDS, link->tid, link->thread_serial));
    link->pid = checked_id(coder, coder_near(coder, FIELD_LINK_IDS, link->pid, link->tid));
    link->comm = coder_text(coder, FIELD_LINK_NAMES, link->comm);
    link->process_comm = coder_text(coder, FIELD_LINK_NAMES, link->process_comm);
    link->object = coder_text(coder, FIELD_LINK_NAMES, link->object);
    CODER_FLAGS(coder, FIELD_LINK_CAUSE, &link->guessed, &link->closes_cycle, &link->open,
                &link->has_since, &cause->idle);
    cause->kind = coder_upto(coder, FIELD_LINK_CAUSE, cause->kind, KIND_COUNT - 1);
    cause->reason = record_reason(coder, FIELD_LINK_CAUSE, cause);
    cause->stack = coder_stack(coder, FIELD_LINK_CAUSE, cause->stack);
    cause->object = coder_text(coder, FIELD_LINK_CAUSE, cause->object);
    record_verdict(coder, cause);
    if (link->has_since)
        link->since_ns = (int64_t)coder_step(coder, FIELD_LINK_SINCE, link->since_ns);
    link->ns = coder_step(coder, FIELD_LINK_NS, link->ns);
}

static void record_links(struct coder *coder, struct interval *span)
{
    struct chain_link *links = LIST(coder, FIELD_LINK_COUNT, span->links, span->link_count,
                                    MAX_CHAIN_LINKS, struct chain_link);

    FOR_EACH (link, links, span->link_count) {
        size_t length = 1;

        record_link(coder, link, link - links + 1);
        for (uint32_t next = link->next; next && length <= MAX_CHAIN_LENGTH; length++)
            next = links[next - 1].next;
        coder_check(coder, length <= MAX_CHAIN_LENGTH, "a chain of waits is too long");
    }
}

static void record_goroutines(struct coder *coder, struct interval *span)
{
    struct goroutine_group *groups =
        LIST(coder, FIELD_GOROUTINE_GROUPS, span->goroutines, span->goroutine_group_count,
             MAX_GOROUTINE_GROUPS, struct goroutine_group);

    FOR_EACH (group, groups, span->goroutine_group_count) {
        struct cause *cause = &group->cause;

        group->pid = checked_id(coder, coder_step(coder, FIELD_GOROUTINE_GROUPS, group->pid));
        group->count = coder_upto(coder, FIELD_GOROUTINE_COUNT, group->count, UINT32_MAX);
        cause->kind = coder_upto(coder, FIELD_GOROUTINE_CAUSE, cause->kind, KIND_COUNT - 1);
        cause->reason = record_reason(coder, FIELD_GOROUTINE_CAUSE, cause);
        CODER_FLAGS(coder, FIELD_GOROUTINE_CAUSE, &cause->estimated, &cause->idle);
        cause->stack = coder_stack(coder, FIELD_GOROUTINE_CAUSE, cause->stack);
        record_verdict(coder, cause);
    }
}

static void record_stall(struct coder *coder, const struct interval *span, struct stall *stall)
{
    struct chain_link *victim = &stall->victim;
    bool has_culprit = stall->culprit.thread_serial;
    bool has_root = stall->root.thread_serial;

    CODER_FLAGS(coder, FIELD_STALL_FLAGS, &has_culprit, &has_root, &stall->is_unfinished);
    record_link(coder, victim, 1);
    coder_check(coder, victim->ns <= INT64_MAX, "a stall is too long");
    if (!victim->has_since)
        victim->since_ns = (int64_t)coder_step(coder, FIELD_LINK_SINCE, victim->since_ns);
    victim->cause.cgroup_id = coder_step(coder, FIELD_STALL_CGROUP, victim->cause.cgroup_id);
    stall->start_realtime_ns =
        coder_near(coder, FIELD_STALL_TIME, stall->start_realtime_ns,
                   span->end_realtime_ns - span->start_ns - span->elapsed_ns + victim->since_ns);
    if (has_culprit)
        record_link(coder, &stall->culprit, 1);
    if (has_root)
        record_link(coder, &stall->root, 1);
}

static void record_groups(struct coder *coder, struct interval *span)
{
    struct group_state *groups = LIST(coder, FIELD_GROUP, span->groups, span->group_count,
                                      MAX_GROUP_STATES, struct group_state);

    FOR_EACH (group, groups, span->group_count) {
        group->id = coder_step(coder, FIELD_GROUP, group->id);
        coder_check(coder, group == groups || group[-1].id <= group->id,
                    "cgroups are out of order");
        group->v1_name = coder_text(coder, FIELD_GROUP, group->v1_name);
        group->name = coder_text(coder, FIELD_GROUP, group->name);
        FOR_EACH (figure, group->of, GROUP_FIGURES)
            *figure = coder_known(coder, FIELD_GROUP_FIGURES, *figure);
    }
}

void record_span(struct coder *coder, struct interval *span)
{
    span->lost.stacks = coder_u64(coder, FIELD_SPAN, span->lost.stacks);
    span->lost.threads = coder_u64(coder, FIELD_SPAN, span->lost.threads);
    span->lost.events = coder_u64(coder, FIELD_SPAN, span->lost.events);
    span->self_ns = coder_known(coder, FIELD_SPAN, span->self_ns);
    span->hooks_ns = coder_known(coder, FIELD_SPAN, span->hooks_ns);
    span->filter = coder_text(coder, FIELD_SPAN, span->filter);

    const struct text **notes =
        LIST(coder, FIELD_NOTE, span->notes, span->note_count, MAX_NOTES, const struct text *);
    FOR_EACH (note, notes, span->note_count) {
        *note = coder_text(coder, FIELD_NOTE, *note);
        coder_check(coder, *note, "a note has no text");
    }
    record_cpus(coder, span);

    struct deadlock *deadlocks = LIST(coder, FIELD_DEADLOCK, span->deadlocks, span->deadlock_count,
                                      MAX_DEADLOCKS, struct deadlock);
    FOR_EACH (deadlock, deadlocks, span->deadlock_count)
        record_deadlock(coder, deadlock);
    record_regions(coder, span);

    struct kept_wait *waits = LIST(coder, FIELD_KEPT_COUNT, span->kept_waits, span->kept_wait_count,
                                   MAX_KEPT_WAITS_READ, struct kept_wait);
    FOR_EACH (wait, waits, span->kept_wait_count)
        record_kept_wait(coder, wait);
    record_links(coder, span);
    record_goroutines(coder, span);

    struct stall *stalls =
        LIST(coder, FIELD_STALL_COUNT, span->stalls, span->stall_count, MAX_STALLS, struct stall);
    FOR_EACH (stall, stalls, span->stall_count)
        record_stall(coder, span, stall);
    span->command_pid = checked_id(coder, coder_u64(coder, FIELD_COMMAND_PID, span->command_pid));
    FOR_EACH (figure, span->machine.of, MACHINE_FIGURES)
        *figure = coder_known(coder, FIELD_MACHINE, *figure);
    record_groups(coder, span);
}

void record_cgroup(struct coder *coder, struct cgroup *cgroup)
{
    coder_check(coder, cgroup->id, "a cgroup has no id");
    cgroup->parent_id = coder_step(coder, FIELD_CGROUP_PARENT, cgroup->parent_id);
    cgroup->path = coder_text(coder, FIELD_CGROUP_PATH, cgroup->path);
}

static void record_ending(struct coder *coder, struct ending *ending)
{
    uint64_t realtime_ns = coder_u64(coder, FIELD_PROCESS_ENDED, ending->realtime_ns);

    if (!realtime_ns) {
        *ending = (struct ending){0};
        return;
    }
    ending->realtime_ns = realtime_ns;
    ending->code = coder_upto(coder, FIELD_PROCESS_EXIT, ending->code, UINT8_MAX);
    ending->signal = coder_upto(coder, FIELD_PROCESS_EXIT, ending->signal, INT8_MAX);
    CODER_FLAGS(coder, FIELD_PROCESS_EXIT, &ending->oom);
    ending->limit = coder_text(coder, FIELD_PROCESS_EXIT, ending->limit);
}

void record_process(struct coder *coder, struct process *process, bool *described)
{
    coder_check(coder, process->serial, "a process has no serial");
    CODER_FLAGS(coder, FIELD_PROCESS_FLAGS, described, &process->exited, &process->kernel);
    process->rss_bytes = coder_known(coder, FIELD_PROCESS_RSS, process->rss_bytes);
    if (!*described)
        return;
    process->parent_serial = coder_step(coder, FIELD_PROCESS_PARENT, process->parent_serial);
    process->pid = checked_id(coder, coder_step(coder, FIELD_PROCESS_PID, process->pid));
    process->ppid = checked_id(coder, coder_step(coder, FIELD_PROCESS_PPID, process->ppid));
    process->uid = coder_upto(coder, FIELD_PROCESS_UID, process->uid, UINT32_MAX);
    process->folded_count =
        coder_upto(coder, FIELD_PROCESS_FOLDED, process->folded_count, UINT32_MAX);
    process->comm = coder_text(coder, FIELD_PROCESS_COMM, process->comm);
    process->command_line = coder_text(coder, FIELD_PROCESS_COMMAND_LINE, process->command_line);
    process->user = coder_text(coder, FIELD_PROCESS_USER, process->user);
    process->started_realtime_ns =
        coder_step(coder, FIELD_PROCESS_STARTED, process->started_realtime_ns);
    process->cgroup_id = coder_step(coder, FIELD_PROCESS_CGROUP, process->cgroup_id);
    FOR_EACH (group, process->v1_groups, V1_HIERARCHIES)
        *group = coder_text(coder, FIELD_PROCESS_V1_GROUPS, *group);
    record_ending(coder, &process->ending);
}

static void record_cause(struct coder *coder, const struct thread *thread, struct cause *cause)
{
    cause->kind = coder_upto(coder, FIELD_WAIT_KIND, cause->kind, KIND_COUNT - 1);

    cause->reason = record_reason(coder, FIELD_WAIT_REASON, cause);
    CODER_FLAGS(coder, FIELD_WAIT_FLAGS, &cause->estimated, &cause->idle);
    cause->stack = coder_stack(coder, FIELD_WAIT_STACK, cause->stack);
    cause->object = coder_text(coder, FIELD_WAIT_OBJECT, cause->object);
    cause->cgroup_id = coder_near(coder, FIELD_WAIT_CGROUP, cause->cgroup_id, thread->cgroup_id);
    cause->holder = checked_id(coder, coder_u64(coder, FIELD_WAIT_HOLDER, cause->holder));
    record_verdict(coder, cause);
}

static void record_waits(struct coder *coder, struct thread *thread)
{
    struct wait *waits = LIST(coder, FIELD_WAIT_COUNT, thread->waits, thread->wait_count,
                              RECORDS_MAX_ROWS, struct wait);
    // Samples of running stacks need not add up to anything.
    uint64_t left_ns[KIND_COUNT] = {
        [KIND_BLOCKED] = thread->usage->blocked_ns,
        [KIND_QUEUED] = thread->usage->queued_ns,
        [KIND_RUN] = UINT64_MAX - usage_life_ns(thread->usage),
    };
    bool fits = true;

    FOR_EACH (wait, waits, thread->wait_count) {
        record_cause(coder, thread, &wait->cause);

        uint64_t *left = &left_ns[wait->cause.kind];
        bool is_rest = wait->cause.kind != KIND_RUN && wait->ns == *left;
        uint64_t coded = coder_u64(coder, FIELD_WAIT_NS, is_rest ? 0 : wait->ns + 1);

        wait->ns = coded ? coded - 1 : *left;
        fits &= wait->ns <= *left && (coded || wait->cause.kind != KIND_RUN);
        *left -= wait->ns;
        wait->earlier_ns = coder_u64(coder, FIELD_WAIT_EARLIER, wait->earlier_ns);
        if (!wait->cause.stack)
            wait->likely_stalled_ns =
                coder_upto(coder, FIELD_WAIT_LIKELY_STALLED, wait->likely_stalled_ns, wait->ns);
    }
    coder_check(coder, fits && !left_ns[KIND_BLOCKED] && !left_ns[KIND_QUEUED],
                "a thread's waits do not add up to its time");
    thread->open_wait =
        coder_upto(coder, FIELD_THREAD_OPEN_WAIT, thread->open_wait, thread->wait_count);
}

static void record_peers(struct coder *coder, struct thread *thread)
{
    struct peer *peers = LIST(coder, FIELD_PEER_COUNT, thread->peers, thread->peer_count,
                              RECORDS_MAX_ROWS, struct peer);

    FOR_EACH (peer, peers, thread->peer_count) {
        bool has_ids = peer->serial || peer->pid || peer->tid;

        peer->role = coder_upto(coder, FIELD_PEER_ROLE, peer->role, PEER_PREEMPTOR);
        CODER_FLAGS(coder, FIELD_PEER_FLAGS, &has_ids, &peer->estimated);
        if (has_ids) {
            peer->serial = coder_near(coder, FIELD_PEER_SERIAL, peer->serial, thread->serial);
            peer->tid =
                checked_id(coder, coder_near(coder, FIELD_PEER_TID, peer->tid, thread->tid));
            peer->pid = checked_id(coder, coder_near(coder, FIELD_PEER_PID, peer->pid, peer->tid));
        }
        peer->comm = coder_text(coder, FIELD_PEER_COMM, peer->comm);
        peer->stack = coder_stack(coder, FIELD_PEER_STACK, peer->stack);
        peer->waited = coder_stack(coder, FIELD_PEER_WAITED, peer->waited);
        peer->object = coder_text(coder, FIELD_PEER_OBJECT, peer->object);
        peer->ns = coder_u64(coder, FIELD_PEER_NS, peer->ns);
        if (!coder->reading || coder_has(coder, FIELD_PEER_EARLIER))
            peer->earlier_ns = coder_u64(coder, FIELD_PEER_EARLIER, peer->earlier_ns);
    }
}

static void record_stays(struct coder *coder, const struct interval *span, struct thread *thread)
{
    struct stay *stays = LIST(coder, FIELD_STAY_COUNT, thread->stays, thread->stay_count,
                              RECORDS_MAX_ROWS, struct stay);

    if (!thread->stay_count)
        return;

    struct usage sum = {0};
    FOR_EACH (stay, stays, thread->stay_count) {
        stay->cgroup_id = coder_near(coder, FIELD_STAY_CGROUP, stay->cgroup_id, thread->cgroup_id);
        record_usage(coder, span, &stay->usage);
        usage_add(&sum, &stay->usage);
    }
    coder_check(coder, !memcmp(&sum, thread->usage, sizeof(sum)),
                "a thread's times in cgroups do not add up to its time");
}

void record_thread(struct coder *coder, const struct interval *span, struct coded_thread *record)
{
    struct thread *thread = &record->thread;
    bool has_latency = thread->latency, has_since = thread->open_since_ns;
    struct usage *usage = copy_item(coder, thread->usage, sizeof(*usage));

    coder_check(coder, thread->serial, "a thread has no serial");
    CODER_FLAGS(coder, FIELD_THREAD_FLAGS, &record->described, &thread->exited, &has_latency,
                &has_since);
    if (record->described) {
        record->process_serial = coder_step(coder, FIELD_THREAD_PROCESS, record->process_serial);
        thread->tid = checked_id(coder, coder_step(coder, FIELD_THREAD_TID, thread->tid));
        thread->comm = coder_text(coder, FIELD_THREAD_COMM, thread->comm);
        thread->name = coder_text(coder, FIELD_THREAD_NAME, thread->name);
        thread->cgroup_id = coder_step(coder, FIELD_THREAD_CGROUP, thread->cgroup_id);
    }
    thread->state = (char)coder_upto(coder, FIELD_THREAD_STATE, (uint8_t)thread->state, '~');
    coder_check(coder, thread->state > ' ', "a thread's state is not printable");
    thread->open_since_ns = has_since
                                ? coder_near(coder, FIELD_THREAD_OPEN_SINCE, thread->open_since_ns,
                                             span->start_ns + span->elapsed_ns)
                                : 0;
    record_usage(coder, span, usage);
    thread->usage = usage;
    record_waits(coder, thread);
    record_peers(coder, thread);
    record_stays(coder, span, thread);

    struct latency *latency =
        has_latency ? copy_item(coder, thread->latency, sizeof(*latency)) : NULL;
    if (latency) {
        record_histogram(coder, &latency->queued);
        record_histogram(coder, &latency->blocked);
    }
    thread->latency = latency;
}

void record_check_rows(struct coder *coder, size_t cgroups, size_t processes, size_t threads)
{
    coder_check(coder, MAX(cgroups, MAX(processes, threads)) <= RECORDS_MAX_ROWS,
                "an interval passes the limit of 1,048,576 threads, processes or cgroups");
}

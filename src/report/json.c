// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/json.h"

#include "analysis/cgroup_label.h"
#include "analysis/hot.h"
#include "analysis/other_sides.h"
#include "analysis/rollup.h"
#include "base/mem.h"
#include "model/goroutines.h"
#include "report/json_causes.h"
#include "report/json_machine.h"
#include "report/json_waits.h"
#include "report/steps.h"
#include "report/syntax/json_writer.h"

// It changes only when a key changes its meaning or goes away.
#define JSON_VERSION 1

// usage is NULL if it is unknown.
static void write_counts(struct json *json, const struct session *session,
                         const struct usage *usage)
{
    json_number(json, "switches", usage ? usage->switches : UNKNOWN);
    json_open(json, "counters", '{');
    for (unsigned i = 0; i < session->event_count; i++)
        json_number(json, text_chars(session->events[i].name),
                    usage ? usage_count(usage, i) : UNKNOWN);
    json_close(json, '}');
    json_open(json, "scaled", '[');
    for (unsigned i = 0; usage && i < session->event_count; i++)
        if (usage_is_scaled(usage, i))
            json_text(json, NULL, session->events[i].name);
    json_close(json, ']');
}

static void write_usage(struct json *json, const struct session *session, const struct usage *usage)
{
    json_number(json, "run_ns", usage->run_ns);
    json_number(json, "queued_ns", usage->queued_ns);
    json_number(json, "blocked_ns", usage->blocked_ns);
    write_counts(json, session, usage);
}

static void write_cpus(struct json *json, const struct interval *interval)
{
    json_open(json, "cpus", '[');
    FOR_EACH (cpu, interval->cpus, interval->cpu_count) {
        json_open(json, NULL, '{');
        json_number(json, "cpu", cpu->number);
        json_number(json, "run_ns", cpu->usage ? cpu->usage->run_ns : UNKNOWN);
        write_counts(json, interval->session, cpu->usage);
        json_number(json, "busy_ns", cpu->busy_ns);
        json_number(json, "steal_ns", cpu->steal_ns);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_cgroups(struct json *json, const struct interval *interval)
{
    struct cgroup_sum *sums = cgroup_sums_create(interval);
    struct wait_figures *waits = cgroup_wait_figures_create(interval);
    char label[CGROUP_LABEL_SIZE];

    json_open(json, "cgroups", '[');
    for (size_t i = 0; i < interval->cgroup_count; i++) {
        json_open(json, NULL, '{');
        json_id(json, "id", interval->cgroups[i].id);
        json_text(json, "path", interval->cgroups[i].path);
        json_string(json, "label", cgroup_label(text_chars(interval->cgroups[i].path), label));
        json_id(json, "parent_id", interval->cgroups[i].parent_id);
        write_usage(json, interval->session, &sums[i].usage);
        json_wait_figures(json, interval->session, &waits[i]);
        json_write_group_state(json, interval_find_group(interval, interval->cgroups[i].id));
        json_close(json, '}');
    }
    json_close(json, ']');
    free(waits);
    free(sums);
}

static int compare_identity(const void *first, const void *second)
{
    const struct peer *a = first;
    const struct peer *b = second;

    if (a->serial != b->serial)
        return COMPARE(a->serial, b->serial);
    return COMPARE(text_hash(a->comm), text_hash(b->comm));
}

static int compare_identity_and_stack(const void *first, const void *second)
{
    const struct peer *a = first;
    const struct peer *b = second;
    int order = compare_identity(a, b);

    return order ? order : COMPARE(stack_hash(a->stack), stack_hash(b->stack));
}

// Each peer's heaviest stack first, and its time without a stack last.
static int compare_identity_and_weight(const void *first, const void *second)
{
    const struct peer *a = first;
    const struct peer *b = second;
    int order = compare_identity(a, b);

    if (!order)
        order = COMPARE(b->stack ? b->ns : 0, a->stack ? a->ns : 0);
    return order ? order : compare_identity_and_stack(a, b);
}

static int compare_longest(const void *first, const void *second)
{
    const struct peer *a = first;
    const struct peer *b = second;

    return a->ns != b->ns ? COMPARE(b->ns, a->ns) : compare_identity(a, b);
}

// Adds each run of equal peers to its first. Returns how many are left.
static size_t merge_peers(struct peer *peers, size_t count,
                          int (*compare)(const void *, const void *))
{
    size_t kept = 0;

    FOR_EACH (peer, peers, count) {
        if (kept && !compare(&peers[kept - 1], peer)) {
            peers[kept - 1].ns += peer->ns;
            peers[kept - 1].estimated |= peer->estimated;
        } else {
            peers[kept++] = *peer;
        }
    }
    return kept;
}

// The model keeps a peer once for each pair of stacks; here it stands once.
static void write_peers(struct json *json, const char *key, const struct thread *thread,
                        enum peer_role role)
{
    VECTOR(struct peer) peers = {0};

    FOR_EACH (peer, thread->peers, thread->peer_count)
        if (peer->role == role && peer->ns)
            VECTOR_PUSH(&peers, *peer);
    VECTOR_SORT(&peers, compare_identity_and_stack);
    peers.count = merge_peers(peers.items, peers.count, compare_identity_and_stack);
    VECTOR_SORT(&peers, compare_identity_and_weight);
    peers.count = merge_peers(peers.items, peers.count, compare_identity);
    VECTOR_SORT(&peers, compare_longest);

    json_open(json, key, '[');
    VECTOR_FOR_EACH (peer, &peers) {
        json_open(json, NULL, '{');
        json_id(json, "pid", peer->pid);
        json_id(json, "tid", peer->tid);
        json_text(json, "comm", peer->comm);
        json_number(json, "ns", peer->ns);
        json_bool(json, "estimated", peer->estimated);
        if (role == PEER_WAKER) {
            json_bool(json, "interrupt", !peer->serial);
            json_write_frames(json, peer->stack);
        }
        json_close(json, '}');
    }
    json_close(json, ']');
    VECTOR_FREE(&peers);
}

struct writing {
    struct link_index links;
    bool with_lines;
};

// Waits that differ only in their frames' addresses stand side by side. Without lines they are
// written as one.
static void write_waits(struct json *json, const struct writing *writing,
                        const struct process *process, const struct thread *thread,
                        const struct wait *open)
{
    const struct wait *end = thread->waits + thread->wait_count;

    json_open(json, "stacks", '[');
    for (const struct wait *wait = thread->waits; wait != end;) {
        struct wait sum = {.cause = wait->cause};
        bool is_open = false;

        for (; wait != end && cause_equal(&wait->cause, &sum.cause) &&
               (!writing->with_lines || stack_identical(wait->cause.stack, sum.cause.stack));
             wait++) {
            sum.ns += wait->ns;
            is_open |= wait == open;
        }
        if (!sum.ns)
            continue;
        json_open(json, NULL, '{');
        json_write_wait(json, &sum, is_open,
                        waits_for_find(&writing->links, process, thread, &sum.cause),
                        writing->with_lines);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_thread(struct json *json, const struct writing *writing,
                         const struct process *process, const struct thread *thread)
{
    const struct interval *interval = writing->links.interval;
    const char state[] = {thread->state, '\0'};
    const struct wait *open = thread->open_wait ? &thread->waits[thread->open_wait - 1] : NULL;
    uint64_t end_ns = interval->start_ns + interval->elapsed_ns;

    json_open(json, NULL, '{');
    json_id(json, "tid", thread->tid);
    json_text(json, "comm", thread->comm);
    json_text(json, "name", thread->name);
    json_bool(json, "exited", thread->exited);
    json_string(json, "state", thread->state ? state : NULL);
    json_id(json, "cgroup_id", thread->cgroup_id);
    write_usage(json, interval->session, thread->usage);
    json_waits_of(json, interval->session, thread, 1);
    json_number(json, "waiting_ns", open ? end_ns - MIN(end_ns, thread->open_since_ns) : UNKNOWN);
    json_bool(json, "waiting_at_least", open && !thread->open_since_ns);
    if (interval->session->is_polled) {
        json_null(json, "wakers");
        json_null(json, "preemptors");
    } else {
        write_peers(json, "wakers", thread, PEER_WAKER);
        write_peers(json, "preemptors", thread, PEER_PREEMPTOR);
    }
    write_waits(json, writing, process, thread, open);
    json_close(json, '}');
}

static void write_ending(struct json *json, const struct ending *ending)
{
    if (!ending) {
        json_null(json, "ended");
        json_null(json, "exit");
        return;
    }
    json_time(json, "ended", ending->realtime_ns);
    json_open(json, "exit", '{');
    json_number(json, "code", ending->signal ? UNKNOWN : ending->code);
    json_id(json, "signal", ending->signal);
    json_bool(json, "oom", ending->oom);
    json_write_limit(json, ending->limit);
    json_close(json, '}');
}

static void write_goroutines(struct json *json, const struct writing *writing,
                             const struct process *process)
{
    const struct goroutine_group *first;
    size_t count = process_goroutines(writing->links.interval, process, &first);

    if (!count) {
        json_null(json, "goroutines");
        return;
    }
    json_open(json, "goroutines", '[');
    FOR_EACH (group, first, count) {
        json_open(json, NULL, '{');
        json_number(json, "count", group->count);
        json_bool(json, "estimated", group->cause.estimated);
        json_string(json, "kind", time_kind_name(group->cause.kind));
        json_string(json, "reason", reason_name(group->cause.reason));
        json_write_verdict(json, &group->cause);
        json_write_frames(json, group->cause.stack);
        if (writing->with_lines)
            json_write_lines(json, group->cause.stack);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_process(struct json *json, const struct writing *writing,
                          const struct process *process)
{
    const struct interval *interval = writing->links.interval;
    const struct cgroup *cgroup = interval_find_cgroup(interval, process->cgroup_id);
    struct usage usage;

    json_open(json, NULL, '{');
    json_id(json, "pid", process->pid);
    json_number(json, "ppid", process->folded_count ? UNKNOWN : (uint64_t)process->ppid);
    json_text(json, "comm", process->comm);
    json_text(json, "command_line", process->command_line);
    json_number(json, "uid", process->uid == (uid_t)-1 ? UNKNOWN : process->uid);
    json_text(json, "user", process->user);
    json_time(json, "started", process->started_realtime_ns);
    json_bool(json, "exited", process->exited);
    write_ending(json, process_ending(process));
    json_bool(json, "kernel", process->kernel);
    json_number(json, "folded", process->folded_count);
    json_number(json, "rss_bytes", process->rss_bytes);
    json_open(json, "cgroup", '{');
    json_id(json, "id", process->cgroup_id);
    json_text(json, "path", cgroup ? cgroup->path : NULL);
    json_close(json, '}');
    process_usage(process, &usage);
    write_usage(json, interval->session, &usage);
    json_waits_of(json, writing->links.interval->session, process->threads, process->thread_count);
    write_goroutines(json, writing, process);
    json_open(json, "threads", '[');
    FOR_EACH (thread, process->threads, process->thread_count)
        write_thread(json, writing, process, thread);
    json_close(json, ']');
    json_close(json, '}');
}

static void write_functions(struct json *json, const struct interval *interval)
{
    struct hot hot;

    hot_init(&hot, interval, (struct scope){0}, false);
    json_open(json, "functions", '[');
    VECTOR_FOR_EACH (function, &hot.functions) {
        json_open(json, NULL, '{');
        json_text(json, "name", function->name);
        json_bool(json, "kernel", function->kernel);
        json_number(json, "self_ns", function->self_ns);
        json_number(json, "total_ns", function->total_ns);
        json_close(json, '}');
    }
    json_close(json, ']');
    hot_deinit(&hot);
}

static void write_deadlocks(struct json *json, const struct interval *interval)
{
    json_open(json, "deadlocks", '[');
    FOR_EACH (deadlock, interval->deadlocks, interval->deadlock_count) {
        json_open(json, NULL, '{');
        json_id(json, "pid", deadlock->pid);
        json_open(json, "tids", '[');
        FOR_EACH (tid, deadlock->tids, deadlock->length)
            json_id(json, NULL, *tid);
        json_close(json, ']');
        json_texts(json, "locks", deadlock->locks, deadlock->length);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_passes(struct json *json, const struct session *session,
                         const struct passes *passes)
{
    const struct histogram *lengths = &passes->lengths;

    json_number(json, "count", passes->count);
    json_number(json, "abandoned", passes->abandoned);
    json_number(json, "wall_ns", passes->wall_ns);
    json_number(json, "probes_ns", passes->probes_ns);
    json_number(json, "p50_ns", histogram_quantile_ns(lengths, 0.5));
    json_number(json, "p99_ns", histogram_quantile_ns(lengths, 0.99));
    json_number(json, "max_ns", passes->count ? lengths->longest_ns : UNKNOWN);
    write_usage(json, session, &passes->usage);
    json_buckets(json, lengths);
}

void json_write_regions(struct json *json, const struct interval *interval)
{
    json_open(json, "regions", '[');
    FOR_EACH (region, interval->regions, interval->region_count) {
        json_open(json, NULL, '{');
        json_text(json, "name", region->name);
        write_passes(json, interval->session, &region->passes);
        json_open(json, "threads", '[');
        FOR_EACH (thread, region->threads, region->thread_count) {
            json_open(json, NULL, '{');
            json_id(json, "pid", thread->pid);
            json_id(json, "tid", thread->tid);
            json_text(json, "comm", thread->comm);
            write_passes(json, interval->session, &thread->passes);
            json_close(json, '}');
        }
        json_close(json, ']');
        json_close(json, '}');
    }
    json_close(json, ']');
}

void json_write_losses(struct json *json, const struct losses *lost)
{
    json_open(json, "lost", '{');
    json_number(json, "stacks", lost->stacks);
    json_number(json, "threads", lost->threads);
    json_number(json, "events", lost->events);
    json_close(json, '}');
}

static void write_summary(struct json *json, const struct interval *interval)
{
    const struct session *session = interval->session;

    json_number(json, "version", JSON_VERSION);
    json_time(json, "time", interval->end_realtime_ns);
    json_number(json, "elapsed_ns", interval->elapsed_ns);
    json_text(json, "host", session->host);
    json_text(json, "kernel", session->kernel);
    json_text(json, "filter", interval->filter);
    json_open(json, "events", '[');
    FOR_EACH (event, session->events, session->event_count)
        json_text(json, NULL, event->name);
    json_close(json, ']');
    json_write_losses(json, &interval->lost);
    json_number(json, "self_ns", interval->self_ns);
    json_number(json, "hooks_ns", interval->hooks_ns);
    json_texts(json, "notes", interval->notes, interval->note_count);
}

void json_write(FILE *out, const struct interval *interval, bool with_lines)
{
    struct json json = {.out = out};
    struct writing writing = {.with_lines = with_lines};

    link_index_init(&writing.links, interval);

    json_open(&json, NULL, '{');
    write_summary(&json, interval);
    write_cpus(&json, interval);
    write_cgroups(&json, interval);
    json_open(&json, "processes", '[');
    FOR_EACH (process, interval->processes, interval->process_count)
        write_process(&json, &writing, process);
    json_close(&json, ']');
    write_deadlocks(&json, interval);
    write_functions(&json, interval);
    json_write_regions(&json, interval);
    json_write_causes(&json, interval);
    json_write_stalls(&json, interval, with_lines);
    steps_write_json(&json, interval);
    json_write_machine(&json, interval);
    link_index_deinit(&writing.links);
    json_close(&json, '}');
    fputc('\n', out);
}

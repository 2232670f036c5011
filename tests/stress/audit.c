// SPDX-License-Identifier: GPL-2.0-or-later
// audit SNAPSHOT CGROUP-ID: checks each thread of that cgroup in each interval, and prints what it
// covered as JSON. The same intervals as JSON would be gigabytes.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/table.h"
#include "snapshot/reader.h"

// A process's start is stamped a little before it is first queued, and the forker may be preempted
// in between. So this bounds only how much more time than its age a process may have.
#define BIRTH_MARGIN_NS NS_PER_MS
#define MAX_PRINTED 20

struct audit {
    uint64_t cgroup_id;
    uint64_t index;
    const struct interval *previous;
    struct table living; // the previous interval's threads by serial, if its filter was the same
    uint64_t rows;
    uint64_t whole_rows;
    uint64_t exits;
    uint64_t faults;
    struct losses lost;
};

static void expect(struct audit *audit, bool holds, const struct thread *thread, const char *what,
                   uint64_t found, uint64_t wanted)
{
    if (!holds && audit->faults++ < MAX_PRINTED)
        fprintf(stderr, "interval %" PRIu64 ", tid %d: %s: %" PRIu64 " against %" PRIu64 "\n",
                audit->index, thread ? thread->tid : 0, what, found, wanted);
}

static void check_stacks(struct audit *audit, const struct thread *thread)
{
    uint64_t ns[KIND_COUNT] = {0};

    FOR_EACH (wait, thread->waits, thread->wait_count)
        ns[wait->cause.kind] += wait->ns;
    expect(audit, ns[KIND_BLOCKED] == thread->usage->blocked_ns, thread, "blocked stacks",
           ns[KIND_BLOCKED], thread->usage->blocked_ns);
    expect(audit, ns[KIND_QUEUED] == thread->usage->queued_ns, thread, "queued stacks",
           ns[KIND_QUEUED], thread->usage->queued_ns);
}

static void check_thread(struct audit *audit, const struct interval *interval,
                         const struct process *process, const struct thread *thread)
{
    uint64_t life_ns = thread->usage->run_ns + thread->usage->queued_ns + thread->usage->blocked_ns;
    uint64_t age_ns = interval->end_realtime_ns + BIRTH_MARGIN_NS - process->started_realtime_ns;
    const struct thread *before = table_get(&audit->living, thread->serial);

    if (before)
        table_remove(&audit->living, thread->serial, before);
    audit->rows++;
    audit->exits += thread->exited;
    check_stacks(audit, thread);
    expect(audit, life_ns <= interval->elapsed_ns, thread, "more time than elapsed", life_ns,
           interval->elapsed_ns);
    expect(audit, life_ns <= age_ns, thread, "older than its process", life_ns, age_ns);
    if (before && !thread->exited) {
        audit->whole_rows++;
        expect(audit, life_ns == interval->elapsed_ns, thread, "lived throughout", life_ns,
               interval->elapsed_ns);
    }
}

static void note_living(struct audit *audit, const struct interval *next)
{
    const struct interval *previous = audit->previous;

    table_deinit(&audit->living);
    if (!previous || strcmp(text_chars(previous->filter), text_chars(next->filter)) != 0)
        return;
    FOR_EACH (process, previous->processes, previous->process_count)
        FOR_EACH (thread, process->threads, process->thread_count)
            if (thread->cgroup_id == audit->cgroup_id && !thread->exited)
                table_add(&audit->living, thread->serial, (void *)thread);
}

static void check_interval(struct audit *audit, const struct interval *interval)
{
    const struct interval *previous = audit->previous;
    uint64_t start_ns = previous ? previous->start_ns + previous->elapsed_ns : interval->start_ns;
    uint64_t capacity_ns = interval->elapsed_ns * interval->cpu_count;
    uint64_t run_ns = 0;
    const struct thread *missing;

    note_living(audit, interval);
    FOR_EACH (process, interval->processes, interval->process_count) {
        FOR_EACH (thread, process->threads, process->thread_count) {
            run_ns += thread->usage->run_ns;
            if (thread->cgroup_id == audit->cgroup_id)
                check_thread(audit, interval, process, thread);
        }
    }
    TABLE_FOR_EACH (missing, &audit->living)
        expect(audit, false, missing, "gone without an exit", 0, interval->elapsed_ns);
    expect(audit, interval->start_ns == start_ns, NULL, "a gap", interval->start_ns, start_ns);
    expect(audit, run_ns <= capacity_ns, NULL, "more run than the CPUs had", run_ns, capacity_ns);
    audit->lost.stacks += interval->lost.stacks;
    audit->lost.threads += interval->lost.threads;
    audit->lost.events += interval->lost.events;
}

static int check_all(struct audit *audit, struct source *source, struct error *error)
{
    int result = 0;

    for (; audit->index < source->ops->range(source).count; audit->index++) {
        const struct interval *interval;

        result = source->ops->load(source, audit->index, &interval, error);
        if (result)
            break;
        check_interval(audit, interval);
        interval_unref(audit->previous);
        audit->previous = interval;
    }
    interval_unref(audit->previous);
    table_deinit(&audit->living);
    return result;
}

int main(int argc, char **argv)
{
    struct audit audit = {.cgroup_id = argc == 3 ? strtoull(argv[2], NULL, 10) : 0};
    struct error error = {"usage: audit SNAPSHOT CGROUP-ID"};
    struct reader *reader = NULL;
    int result = audit.cgroup_id ? reader_open(argv[1], &reader, &error) : -1;

    if (!result && reader_warning(reader))
        result = error_set(&error, -1, "%s", reader_warning(reader));
    if (!result)
        result = check_all(&audit, reader_source(reader), &error);
    reader_destroy(reader);
    if (result)
        fprintf(stderr, "%s\n", error.message);
    printf("{\"intervals\": %" PRIu64 ", \"rows\": %" PRIu64 ", \"whole_rows\": %" PRIu64
           ", \"exits\": %" PRIu64 ", \"faults\": %" PRIu64 ", \"lost_stacks\": %" PRIu64
           ", \"lost_threads\": %" PRIu64 ", \"lost_events\": %" PRIu64 "}\n",
           audit.index, audit.rows, audit.whole_rows, audit.exits, audit.faults, audit.lost.stacks,
           audit.lost.threads, audit.lost.events);
    return result || audit.faults;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/fake_dump.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/mem.h"
#include "tests/unit/unit.h"

#define NUMBER(record, member) put_number(out, #member, (record)->member)
#define TEXT(record, member) put_text(out, " " #member "=", (record)->member)
#define STACK(record, member) put_stack(out, " " #member "=", (record)->member)

// Zeros are left out.
static void put_number(FILE *out, const char *name, uint64_t value)
{
    if (value)
        fprintf(out, " %s=%" PRIu64, name, value);
}

static void put_text(FILE *out, const char *before, const struct text *text)
{
    if (!text)
        return;
    fprintf(out, "%s'", before);
    FOR_EACH (byte, (const uint8_t *)text->chars, text->length) {
        if (*byte < ' ' || *byte > '~' || *byte == '\'' || *byte == '\\')
            fprintf(out, "\\x%02x", *byte);
        else
            fputc(*byte, out);
    }
    fputc('\'', out);
}

static void put_stack(FILE *out, const char *before, const struct stack *stack)
{
    if (!stack)
        return;
    fprintf(out, "%s%u+%u%s", before, stack->user_count, stack->kernel_count,
            stack->cut ? ",cut" : "");
    for (size_t i = 0; i < stack_depth(stack); i++)
        put_text(out, ",", stack->frames[i]->name);
}

static void put_usage(FILE *out, const struct usage *usage)
{
    NUMBER(usage, run_ns);
    NUMBER(usage, queued_ns);
    NUMBER(usage, blocked_ns);
    NUMBER(usage, switches);
    for (unsigned i = 0; i < MAX_EVENTS; i++)
        if (usage->counts[i].raw || usage->counts[i].uncounted_ns)
            fprintf(out, " count%u=%" PRIu64 "/%" PRIu64, i, usage->counts[i].raw,
                    usage->counts[i].uncounted_ns);
}

static void put_histogram(FILE *out, const char *name, const struct histogram *histogram)
{
    fprintf(out, "\n    %s", name);
    NUMBER(histogram, longest_ns);
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        if (histogram->buckets[i])
            fprintf(out, " %u:%" PRIu64, i, histogram->buckets[i]);
}

static void put_cause(FILE *out, const struct cause *cause)
{
    NUMBER(cause, kind);
    NUMBER(cause, reason);
    NUMBER(cause, cgroup_id);
    NUMBER(cause, holder);
    NUMBER(cause, estimated);
    NUMBER(cause, idle);
    NUMBER(cause, unsure);
    NUMBER(cause, detail);
    TEXT(cause, limit);
    TEXT(cause, object);
    STACK(cause, stack);
}

static void put_wait(FILE *out, const struct wait *wait)
{
    fputs("\n    wait", out);
    NUMBER(wait, ns);
    NUMBER(wait, earlier_ns);
    NUMBER(wait, likely_stalled_ns);
    put_cause(out, &wait->cause);
}

static void put_link(FILE *out, const struct chain_link *link)
{
    fputs("\nlink", out);
    NUMBER(link, next);
    NUMBER(link, pid);
    NUMBER(link, tid);
    NUMBER(link, guessed);
    NUMBER(link, closes_cycle);
    NUMBER(link, open);
    NUMBER(link, has_since);
    NUMBER(link, since_ns);
    NUMBER(link, thread_serial);
    NUMBER(link, process_serial);
    NUMBER(link, ns);
    TEXT(link, comm);
    TEXT(link, process_comm);
    TEXT(link, object);
    fputs(" cause", out);
    put_cause(out, &link->cause);
}

static void put_peer(FILE *out, const struct peer *peer)
{
    fputs("\n    peer", out);
    NUMBER(peer, ns);
    NUMBER(peer, earlier_ns);
    NUMBER(peer, role);
    NUMBER(peer, serial);
    NUMBER(peer, pid);
    NUMBER(peer, tid);
    NUMBER(peer, estimated);
    TEXT(peer, comm);
    STACK(peer, stack);
    STACK(peer, waited);
    TEXT(peer, object);
}

static void put_thread(FILE *out, const struct thread *thread)
{
    fprintf(out, "\n  thread %c", thread->state);
    NUMBER(thread, serial);
    NUMBER(thread, tid);
    TEXT(thread, comm);
    NUMBER(thread, cgroup_id);
    NUMBER(thread, exited);
    NUMBER(thread, open_wait);
    NUMBER(thread, open_since_ns);
    put_usage(out, thread->usage);
    FOR_EACH (wait, thread->waits, thread->wait_count)
        put_wait(out, wait);
    FOR_EACH (peer, thread->peers, thread->peer_count)
        put_peer(out, peer);
    FOR_EACH (stay, thread->stays, thread->stay_count) {
        fputs("\n    stay", out);
        NUMBER(stay, cgroup_id);
        put_usage(out, &stay->usage);
    }
    if (thread->latency) {
        put_histogram(out, "queued", &thread->latency->queued);
        put_histogram(out, "blocked", &thread->latency->blocked);
    }
}

static void put_process(FILE *out, const struct process *process)
{
    fputs("\nprocess", out);
    NUMBER(process, serial);
    NUMBER(process, parent_serial);
    NUMBER(process, pid);
    NUMBER(process, ppid);
    NUMBER(process, uid);
    NUMBER(process, exited);
    NUMBER(process, kernel);
    NUMBER(process, folded_count);
    TEXT(process, comm);
    TEXT(process, command_line);
    TEXT(process, user);
    NUMBER(process, started_realtime_ns);
    NUMBER(process, ending.realtime_ns);
    NUMBER(process, ending.code);
    NUMBER(process, ending.signal);
    NUMBER(process, ending.oom);
    TEXT(process, ending.limit);
    NUMBER(process, rss_bytes);
    NUMBER(process, cgroup_id);
    FOR_EACH (thread, process->threads, process->thread_count)
        put_thread(out, thread);
}

static void put_header(FILE *out, const struct interval *interval)
{
    fputs("session", out);
    TEXT(interval->session, version);
    TEXT(interval->session, host);
    TEXT(interval->session, kernel);
    TEXT(interval->session, architecture);
    NUMBER(interval->session, started_realtime_ns);
    FOR_EACH (event, interval->session->events, interval->session->event_count) {
        TEXT(event, name);
        TEXT(event, attr);
    }
    fputs("\ninterval", out);
    NUMBER(interval, start_ns);
    NUMBER(interval, elapsed_ns);
    NUMBER(interval, end_realtime_ns);
    NUMBER(interval, lost.stacks);
    NUMBER(interval, lost.threads);
    NUMBER(interval, lost.events);
    NUMBER(interval, self_ns);
    NUMBER(interval, hooks_ns);
    TEXT(interval, filter);
    FOR_EACH (note, interval->notes, interval->note_count)
        put_text(out, "\nnote ", *note);
}

char *fake_dump(const struct interval *interval)
{
    char *dump = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&dump, &size);

    put_header(out, interval);
    FOR_EACH (cpu, interval->cpus, interval->cpu_count) {
        fprintf(out, "\ncpu %u%s", cpu->number, cpu->usage ? "" : " unknown");
        NUMBER(cpu, busy_ns);
        NUMBER(cpu, steal_ns);
        if (cpu->usage)
            put_usage(out, cpu->usage);
    }
    FOR_EACH (cgroup, interval->cgroups, interval->cgroup_count) {
        fputs("\ncgroup", out);
        NUMBER(cgroup, id);
        NUMBER(cgroup, parent_id);
        TEXT(cgroup, path);
    }
    FOR_EACH (deadlock, interval->deadlocks, interval->deadlock_count) {
        fprintf(out, "\ndeadlock %d", deadlock->pid);
        for (size_t i = 0; i < deadlock->length; i++) {
            put_number(out, "tid", deadlock->tids[i]);
            put_text(out, " lock=", deadlock->locks[i]);
        }
    }
    FOR_EACH (process, interval->processes, interval->process_count)
        put_process(out, process);
    FOR_EACH (link, interval->links, interval->link_count)
        put_link(out, link);
    FOR_EACH (stall, interval->stalls, interval->stall_count) {
        put_link(out, &stall->victim);
        put_link(out, &stall->culprit);
        put_link(out, &stall->root);
        NUMBER(stall, start_realtime_ns);
        NUMBER(stall, is_unfinished);
    }
    fputc('\n', out);
    fclose(out);
    return dump;
}

void assert_dumps_equal(const char *actual, const char *expected)
{
    size_t line = 0;

    for (size_t i = 0; actual[i] == expected[i]; i++) {
        if (!actual[i])
            return;
        if (actual[i] == '\n')
            line = i + 1;
    }
    fail_msg("got\n%.*s\nin place of\n%.*s", (int)strcspn(actual + line, "\n"), actual + line,
             (int)strcspn(expected + line, "\n"), expected + line);
}

void assert_intervals_equal(const struct interval *actual, const struct interval *expected)
{
    char *actual_dump = fake_dump(actual), *expected_dump = fake_dump(expected);

    assert_dumps_equal(actual_dump, expected_dump);
    free(actual_dump);
    free(expected_dump);
}

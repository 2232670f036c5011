// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/trace.h"

#include "analysis/rollup.h"
#include "analysis/stall_sum.h"
#include "base/clock.h"
#include "base/mem.h"
#include "present/phrase.h"
#include "present/summary.h"

#define MAX_NOTES_REMEMBERED 1024

struct process_life {
    uint64_t serial;
    pid_t pid;
    const struct text *command_line; // a reference
    uint64_t seen_ns;                // its exit, or the end of the last interval that had it
    bool has_exited;
    bool counters_are_up;
};

static void begin_file(struct trace_file *trace, const struct session *session)
{
    struct json *json = &trace->events.json;

    json_open(json, NULL, '{');
    json_string(json, "displayTimeUnit", "ms");
    json_open(json, "otherData", '{');
    json_text(json, "perftop", session ? session->version : NULL);
    json_text(json, "host", session ? session->host : NULL);
    json_time(json, "start", session ? session->started_realtime_ns : 0);
    json_close(json, '}');
    json_open(json, "traceEvents", '[');
    trace->has_begun = true;
}

static void write_note(struct trace_file *trace, const struct interval *interval, const char *note)
{
    trace_event_open(&trace->events, 'i', "note", note, (struct track){0}, interval->start_ns);
    json_string(&trace->events.json, "s", "g");
    json_close(&trace->events.json, '}');
}

static void write_notes(struct trace_file *trace, const struct interval *interval)
{
    if (interval->lost.stacks || interval->lost.threads || interval->lost.events) {
        struct summary summary;

        summary_init(&summary, interval);
        write_note(trace, interval, summary.losses);
    }
    if (trace->notes.count >= MAX_NOTES_REMEMBERED)
        table_deinit(&trace->notes);
    FOR_EACH (note, interval->notes, interval->note_count) {
        if (!table_get(&trace->notes, text_hash(*note)))
            write_note(trace, interval, text_chars(*note));
        table_add_key(&trace->notes, text_hash(*note));
    }
}

// An offset within the interval.
static uint64_t offset_of(const struct interval *interval, uint64_t realtime_ns)
{
    uint64_t ago_ns = interval->end_realtime_ns - MIN(realtime_ns, interval->end_realtime_ns);

    return interval->start_ns + interval->elapsed_ns - MIN(ago_ns, interval->elapsed_ns);
}

static void open_life_event(struct trace_events *events, char phase,
                            const struct process_life *life, uint64_t at_ns)
{
    trace_event_open_async(events, phase, "process", "process",
                           (struct track){life->pid, life->pid}, life->serial, at_ns);
}

static void write_counter(struct trace_events *events, pid_t pid, const char *name, uint64_t at_ns,
                          double value)
{
    trace_event_open(events, 'C', "counter", name, (struct track){pid, pid}, at_ns);
    json_open(&events->json, "args", '{');
    json_real(&events->json, "value", value);
    trace_event_close_args(events);
}

// A counter keeps its level until its next event, so a process that sleeps needs none.
static void write_counters(struct trace_events *events, const struct interval *interval,
                           const struct process *process, struct process_life *life)
{
    const struct session *session = interval->session;
    double elapsed_ns = (double)MAX(interval->elapsed_ns, 1);
    uint64_t at_ns = interval->start_ns, stalled_ns = 0;
    struct usage usage;

    process_usage(process, &usage);
    FOR_EACH (thread, process->threads, process->thread_count)
        FOR_EACH (wait, thread->waits, thread->wait_count)
            stalled_ns += wait_stalled_ns(wait);

    bool were_up = life->counters_are_up;
    life->counters_are_up = usage.run_ns || usage.queued_ns || stalled_ns;
    if (!were_up && !life->counters_are_up)
        return;
    write_counter(events, life->pid, "threads running", at_ns, (double)usage.run_ns / elapsed_ns);
    write_counter(events, life->pid, "threads queued", at_ns, (double)usage.queued_ns / elapsed_ns);
    write_counter(events, life->pid, "threads stalled", at_ns, (double)stalled_ns / elapsed_ns);
    if (process->rss_bytes != UNKNOWN)
        write_counter(events, life->pid, "resident bytes", at_ns, (double)process->rss_bytes);
    for (unsigned i = 0; i < session->event_count; i++) {
        struct phrase name = {0};

        phrase_add(&name, "%s/s", text_chars(session->events[i].name));
        if (usage_count(&usage, i) != UNKNOWN)
            write_counter(events, life->pid, name.text, at_ns,
                          (double)usage_count(&usage, i) * NS_PER_S / elapsed_ns);
    }
}

static void add_process(struct trace_file *trace, const struct interval *interval,
                        const struct process *process)
{
    struct trace_events *events = &trace->events;
    struct process_life *life = table_get(&trace->lives, process->serial);
    const struct ending *ending = process_ending(process);

    trace_event_name(events, (struct track){process->pid, 0}, process->comm);
    if (!life) {
        life = NEW(struct process_life);
        *life = (struct process_life){process->serial, process->pid, .command_line = NULL};
        table_add(&trace->lives, process->serial, life);
        open_life_event(events, 'b', life, offset_of(interval, process->started_realtime_ns));
        json_time(&events->json, "started", process->started_realtime_ns);
        json_id(&events->json, "ppid", process->ppid);
        trace_event_close_args(events);
    }
    text_assign(&life->command_line, process->command_line ?: process->comm);
    life->seen_ns = ending ? offset_of(interval, ending->realtime_ns) : trace->end_ns;
    life->has_exited = process->exited;
    write_counters(events, interval, process, life);
}

static void free_life(void *life)
{
    text_unref(((struct process_life *)life)->command_line);
    free(life);
}

// The command line comes at the end, since a process may run another program meanwhile.
static bool end_if_gone(void *value, void *context)
{
    struct process_life *life = value;
    struct trace_file *trace = context;

    if (!life->has_exited && life->seen_ns == trace->end_ns)
        return false;
    open_life_event(&trace->events, 'e', life, life->seen_ns);
    json_text(&trace->events.json, "command_line", life->command_line);
    json_bool(&trace->events.json, "exited", life->has_exited);
    trace_event_close_args(&trace->events);
    free_life(life);
    return true;
}

void trace_file_add(struct trace_file *trace, FILE *out, const struct interval *interval,
                    bool with_lines)
{
    trace->events.json.out = out;
    trace->events.with_lines = with_lines;
    if (!trace->has_begun)
        begin_file(trace, interval->session);
    trace->end_ns = interval->start_ns + interval->elapsed_ns;
    write_notes(trace, interval);
    FOR_EACH (process, interval->processes, interval->process_count)
        add_process(trace, interval, process);
    trace_threads_add(&trace->threads, &trace->events, interval);
    table_sweep(&trace->lives, end_if_gone, trace);
}

void trace_file_finish(struct trace_file *trace, FILE *out)
{
    trace->events.json.out = out;
    if (!trace->has_begun)
        begin_file(trace, NULL);
    trace_threads_finish(&trace->threads, &trace->events);
    trace->end_ns = UINT64_MAX;
    table_sweep(&trace->lives, end_if_gone, trace);
    fputs("\n]}\n", out);
}

void trace_file_deinit(struct trace_file *trace)
{
    trace_threads_deinit(&trace->threads);
    trace_events_deinit(&trace->events);
    table_deinit_with(&trace->lives, free_life);
    table_deinit(&trace->notes);
}

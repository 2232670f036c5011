// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/why.h"

#include "base/printable.h"
#include "model/goroutines.h"
#include "present/explain.h"
#include "present/stall_words.h"
#include "present/summary.h"
#include "report/steps.h"

#define LISTED_CAUSES 5
#define LISTED_NODES 8
#define MAX_NAME_WIDTH 40
#define INDENT 3
#define LISTED_STALLS 3
// A busy machine has shorter ones all the time.
#define NOTABLE_STALL_NS (50 * NS_PER_MS)

static void write_line(FILE *out, const struct phrase *phrase)
{
    printable_write(out, phrase->text);
    fputc('\n', out);
}

static void name_node(struct phrase *name, const struct cause_node *node)
{
    phrase_add(name, "%*s", (int)(INDENT + 2 * node->depth), "");
    explain_node_name(name, node);
}

// Each line waits for the nearest one above it that is indented less.
static void write_tree(FILE *out, const struct cause_tree *tree)
{
    size_t count = MIN(tree->count, LISTED_NODES);
    int width = 0;

    FOR_EACH (node, tree->items, count) {
        struct phrase name = {0};

        name_node(&name, node);
        width = MAX(width, MIN(printable_width(name.text), MAX_NAME_WIDTH));
    }
    FOR_EACH (node, tree->items, count) {
        struct phrase line = {0};

        name_node(&line, node);
        phrase_add(&line, "%*s", MAX(width - printable_width(line.text), 0) + 2, "");
        explain_node(&line, node);
        write_line(out, &line);
    }
    if (count < tree->count)
        fprintf(out, "%*sand %zu more\n", INDENT + 2, "", tree->count - count);
}

static void write_causes(FILE *out, const struct root_causes *causes)
{
    size_t count = MIN(causes->list.count, LISTED_CAUSES);

    for (size_t i = 0; i < count; i++) {
        const struct root_cause *cause = &causes->list.items[i];
        struct cause_tree tree = cause_tree_build(causes, cause);
        struct phrase line = {0};

        phrase_add(&line, "%zu. ", i + 1);
        explain_root_cause(&line, causes, cause);
        write_line(out, &line);
        // The sentence has named the only victim of a resource.
        if (cause->kind != ROOT_RESOURCE || tree.count > 1)
            write_tree(out, &tree);
        VECTOR_FREE(&tree);
    }
    if (count < causes->list.count)
        fprintf(out, "And %zu more; --format json lists up to %d.\n",
                causes->list.count + causes->unlisted_count - count, MAX_ROOT_CAUSES);
}

// To wait for a child is no stall, so a script seems well while the filter hides what it runs.
static void suggest_children(struct phrase *line, const struct interval *interval)
{
    const struct process *process = interval->processes;

    if (!interval->filter || interval->process_count != 1)
        return;

    const struct wait *open = thread_open_wait(process->threads);
    if (open && process->thread_count == 1 &&
        (open->cause.reason == REASON_CHILD || open->cause.reason == REASON_PIPE))
        phrase_add(line,
                   " It waits for another process; --children takes in those that it started.");
}

static bool has_stalled_goroutines(const struct interval *interval)
{
    FOR_EACH (group, interval->goroutines, interval->goroutine_group_count)
        if (goroutine_group_is_stalled(group))
            return true;
    return false;
}

static void write_goroutines(FILE *out, const struct interval *interval)
{
    if (!has_stalled_goroutines(interval))
        return;
    fputs("\nGoroutines, counted at the end; how long they have waited is unknown:\n", out);
    FOR_EACH (process, interval->processes, interval->process_count) {
        const struct goroutine_group *first;
        size_t count = process_goroutines(interval, process, &first);

        FOR_EACH (group, first, MIN(count, LISTED_CAUSES)) {
            struct phrase line = {0};

            phrase_add(&line, "%*s%s (%d): ", INDENT, "", text_chars(process->comm), process->pid);
            explain_goroutines(&line, group);
            if (goroutine_group_is_stalled(group))
                write_line(out, &line);
        }
    }
}

// One that lasts all through the span is among the causes, and has no moment to point to.
static bool is_notable(const struct interval *interval, const struct stall *stall)
{
    return stall->victim.ns >= NOTABLE_STALL_NS &&
           !(stall->victim.open && stall->victim.since_ns <= (int64_t)interval->start_ns);
}

static bool has_notable_stalls(const struct interval *interval)
{
    FOR_EACH (stall, interval->stalls, interval->stall_count)
        if (is_notable(interval, stall))
            return true;
    return false;
}

static void write_stall_event(FILE *out, const struct stall_event *event, bool with_day)
{
    const struct stall *longest = event->stalls.items[0];
    struct phrase victims = {0}, culprit = {0}, root = {0};
    int indent = fprintf(out, "%*s%s %7s  ", INDENT, "", stall_clock(longest, with_day).text,
                         stall_length(longest).text);

    explain_victims(&victims, event);
    write_line(out, &victims);
    phrase_add(&culprit, "%*s", indent, "");
    root = culprit;
    if (explain_culprit(&culprit, event->chief))
        write_line(out, &culprit);
    if (explain_stall_root(&root, event->chief))
        write_line(out, &root);
}

static void write_stalls(FILE *out, const struct interval *interval)
{
    stall_events events = stall_events_find(interval->stalls, interval->stall_count);
    size_t count = 0;

    VECTOR_FOR_EACH (event, &events) {
        if (count == LISTED_STALLS || !is_notable(interval, event->stalls.items[0]))
            continue;
        if (!count++)
            fputs("\nThe longest single stalls:\n", out);
        write_stall_event(out, event, stalls_need_days(interval));
    }
    stall_events_deinit(&events);
}

static void write_headline(FILE *out, const struct root_causes *causes)
{
    const struct interval *interval = causes->interval;
    struct summary summary;
    struct phrase line = {0};

    phrase_add(&line, "%s, %s", text_chars(interval->session->host),
               amount_duration(interval->elapsed_ns).text);
    if (interval->filter)
        phrase_add(&line, ", %.200s", interval->filter->chars);
    phrase_add(&line, ": ");
    if (!causes->list.count && has_stalled_goroutines(interval))
        phrase_add(&line, "no thread is stalled, but goroutines are.");
    else if (!causes->list.count && has_notable_stalls(interval))
        phrase_add(&line, "nothing is stalled for much of the time, but there were stalls.");
    else if (!causes->list.count && interval->session->is_polled)
        explain_polled_calm(&line, interval);
    else
        explain_root_causes(&line, causes);
    if (!causes->list.count)
        suggest_children(&line, interval);
    summary_init(&summary, interval);
    if (summary.losses[0])
        phrase_add(&line, " (%s)", summary.losses);
    write_line(out, &line);
}

void why_write_kills(FILE *out, const struct interval *interval)
{
    struct kill_list kills = {0};

    kill_list_add(&kills, interval);
    VECTOR_FOR_EACH (series, &kills) {
        struct phrase line = {0};

        if (!kill_series_is_notable(series))
            continue;
        explain_kills(&line, series);
        write_line(out, &line);
    }
    kill_list_deinit(&kills);
}

void why_write(FILE *out, const struct interval *interval)
{
    struct root_causes causes;

    root_causes_init(&causes, interval);
    write_headline(out, &causes);
    // Whoever reads this in a chat must know what /proc leaves out.
    FOR_EACH (note, interval->session->is_polled ? interval->notes : NULL, interval->note_count) {
        struct phrase line = {0};

        phrase_add(&line, "note: %s", text_chars(*note));
        write_line(out, &line);
    }
    steps_write_path(out, interval);
    if (causes.list.count)
        fputc('\n', out);
    write_causes(out, &causes);
    write_stalls(out, interval);
    write_goroutines(out, interval);
    why_write_kills(out, interval);
    root_causes_deinit(&causes);
}

void why_write_lead(FILE *out, const struct interval *interval)
{
    struct root_causes causes;

    root_causes_init(&causes, interval);
    if (causes.list.count) {
        struct phrase line = {0};

        explain_root_causes(&line, &causes);
        fputc('\n', out);
        write_line(out, &line);
        write_causes(out, &causes);
    }
    write_stalls(out, interval);
    write_goroutines(out, interval);
    if (causes.list.count || (interval->command_pid && interval->process_count > 1) ||
        has_notable_stalls(interval) || has_stalled_goroutines(interval))
        fputc('\n', out);
    root_causes_deinit(&causes);
}

void why_write_first(FILE *out, const struct interval *interval)
{
    struct root_causes causes;
    struct phrase line = {0};

    root_causes_init(&causes, interval);
    if (causes.list.count && causes.list.items->stalled_ns >= interval->elapsed_ns / 2) {
        phrase_add(&line, "The worst stall: ");
        explain_root_cause(&line, &causes, causes.list.items);
        fputc('\n', out);
        write_line(out, &line);
    }
    root_causes_deinit(&causes);
}

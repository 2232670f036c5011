// SPDX-License-Identifier: GPL-2.0-or-later
// Help, made from the tables of keys and of columns.
#include <stdio.h>

#include "present/reason_help.h"
#include "ui/term/keys.h"
#include "ui/views/lines.h"

static const struct {
    const char *mark;
    const char *meaning;
} legend[] = {
    {"~", "an estimate: scaled up from samples, or from the time that a counter counted"},
    {"-", "unknown or unavailable, which is not 0"},
    {"[no stack]", "time that was measured, but whose stack was lost or never sampled"},
    {"[cut]", "a stack without its outer frames"},
    {"[k]", "a kernel frame"},
    {"(holder)", "where the holder of a contended lock waits"},
    {"running", "with queued, blocked and stalled: how many watched threads were so, on average"},
    {"CPU meters", "the whole machine; under a filter, the hollow part is not watched"},
    {"steal", "the share of all CPUs' time that the hypervisor took"},
    {"mem", "the machine's memory in use, which is all but the available, and its size"},
    {"pressure", "the share of the time in which some task waited for a CPU, memory or I/O"},
    {"disk, net", "bytes a second: read and written, received and sent"},
    {"self", "perftop's own CPU time, as a share of one CPU"},
    {"hooks", "its time in the scheduler, which the watched programs pay"},
    {"lost", "stacks, threads and events that were missed"},
};

static void add_entry(struct view *view, const char *name, const char *meaning)
{
    char label[48];

    snprintf(label, sizeof(label), "  %-*s ", view->width >= 60 ? 19 : 10, name);
    lines_add(view, label, STYLE_PLAIN, meaning);
}

// It is worded when the page opens, since the row goes with its interval.
static void add_selection(struct view *view)
{
    if (!view->explanation[0])
        return;
    lines_add_section(view, "The selected row");
    lines_add(view, "  ", STYLE_PLAIN, view->explanation);
}

static void add_essentials(struct view *view)
{
    static const char *const entries[][2] = {
        {"Enter, Esc", "in and out: cgroup, process, thread, stack"},
        {"C, S", "the root causes; the longest single stalls"},
        {"o, s, f", "who it waits for; its stacks; its flame graph"},
        {"Tab, /", "the next view; search"},
        {"P, M, t, F2", "sort by CPU, or by memory; a tree; choose columns"},
        {"Space, [ ], T", "pause; step through time; the total"},
        {"F9, w, q", "send a signal; save a snapshot; quit"},
    };

    lines_add_section(view, "What matters most");
    lines_add(
        view, "  ", STYLE_PLAIN,
        "A thread runs (green), is queued for a CPU (amber), is stalled with work in hand (red), "
        "or only waits (grey).");
    FOR_EACH (entry, entries, ARRAY_LEN(entries))
        add_entry(view, (*entry)[0], (*entry)[1]);
}

void help_explain_selection(struct view *help, const struct view *view)
{
    const struct row *row = view_selection(view);
    const struct cause *cause = !row                            ? NULL
                                : row->wait                     ? &row->wait->cause
                                : row->link                     ? &row->link->cause
                                : row->node                     ? &row->node->link->cause
                                : row->root_of && !row->process ? &row->root_of->chain->cause
                                                                : NULL;
    struct row_list waits = {0};

    if (row && !cause && view->type->shows_waits) {
        rows_add_waits(&waits, row->interval, row_scope(row, view->scope), GRAIN_BRIEF);
        cause = waits.count ? &waits.items->wait->cause : NULL;
    }
    if (cause && cause->kind != KIND_RUN)
        snprintf(help->explanation, sizeof(help->explanation), "%s, %s: %s",
                 reason_name(cause->reason) ?: "[no stack]",
                 cause->kind == KIND_QUEUED ? "queued"
                 : cause_is_stall(cause)    ? "stalled"
                 : cause_is_idle(cause)     ? "idle"
                                            : "waiting",
                 reason_help(cause->reason));
    rows_deinit(&waits);
}

static void fill(struct view *view, const struct scene *scene)
{
    const struct column_type *type;

    add_selection(view);
    add_essentials(view);
    if (scene->interval && scene->interval->note_count) {
        lines_add_section(view, "Notes");
        FOR_EACH (note, scene->interval->notes, scene->interval->note_count)
            lines_add(view, "  ", STYLE_WARNING, text_chars(*note));
    }
    lines_add_section(view, "All keys");
    for (int action = ACTION_NONE + 1; action < ACTION_COUNT; action++)
        add_entry(view, action_keys(action, SIZE_MAX).text, action_binding(action)->help);
    add_entry(view, "click", "select a row, and again to open it; sort by a heading; go to a view");
    add_entry(view, "in a flame graph",
              "arrows move, and < > reach narrow frames; Enter zooms; n N go to a match; "
              "s changes the kind of time; i hides idle waits; f widens to all rows");
    lines_add_section(view, "Columns");
    for (size_t i = 0; (type = column_type_at(i)); i++)
        add_entry(view, type->title, type->help);
    add_entry(view, "each event", "its count in the span");
    lines_add_section(view, "Marks and figures");
    FOR_EACH (entry, legend, ARRAY_LEN(legend))
        add_entry(view, entry->mark, entry->meaning);
}

const struct view_type view_help = {
    .title = "Help",
    .empty = "",
    .fill = fill,
    .heading = "HELP",
    .draw_row = lines_draw_row,
    .is_text = true,
    .needs_no_interval = true,
};

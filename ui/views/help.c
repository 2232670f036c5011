// SPDX-License-Identifier: GPL-2.0-or-later
// Help, made from the tables of keys and of columns.
#include <stdio.h>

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

static void fill(struct view *view, const struct scene *scene)
{
    const struct column_type *type;

    if (scene->interval && scene->interval->note_count) {
        lines_add_section(view, "Notes");
        FOR_EACH (note, scene->interval->notes, scene->interval->note_count)
            lines_add(view, "  ", STYLE_WARNING, text_chars(*note));
    }
    lines_add_section(view, "Keys");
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

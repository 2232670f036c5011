// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/term/keys.h"

#include <stdio.h>

#include "base/mem.h"

static const struct binding bindings[ACTION_COUNT] = {
    [ACTION_UP] = {{INPUT_UP, 'k'}, "move up; the mouse wheel does too", NULL, 0},
    [ACTION_DOWN] = {{INPUT_DOWN, 'j'}, "move down", NULL, 0},
    [ACTION_PAGE_UP] = {{INPUT_PAGE_UP}, "a page up", NULL, 0},
    [ACTION_PAGE_DOWN] = {{INPUT_PAGE_DOWN}, "a page down", NULL, 0},
    [ACTION_FIRST] = {{INPUT_HOME}, "the first row", NULL, 0},
    [ACTION_LAST] = {{INPUT_END}, "the last row", NULL, 0},
    [ACTION_OPEN] = {{INPUT_ENTER, INPUT_RIGHT}, "in: cgroup, process, thread, stack", "open", 8},
    [ACTION_BACK] = {{INPUT_ESCAPE, INPUT_BACKSPACE, INPUT_LEFT},
                     "out, or end a search",
                     "back",
                     7},
    [ACTION_STACKS] = {{'s'}, "all the stacks of the selected row", "stacks", 2},
    [ACTION_GOROUTINES] = {{'G'}, "the goroutines of a Go process, by their stacks", NULL, 0},
    [ACTION_UNFOLD] = {{'U'}, "unfold or fold an interpreter's own frames", NULL, 0},
    [ACTION_CAUSES] = {{'C'}, "the root causes of the stalls, each with its victims", NULL, 0},
    [ACTION_STALLS] = {{'S'}, "the longest single stalls, and when they were", NULL, 0},
    [ACTION_FOLLOW] = {{'o'},
                       "go to the other side: a holder, a peer, a waker or a preemptor",
                       "holder",
                       6},
    [ACTION_WIDEN] = {{'+'}, "after o: widen the filter to that process", NULL, 0},
    [ACTION_LATENCY] = {{'l'}, "lengths of waits, wakers and preemptors", "latency", 2},
    [ACTION_FLAME] = {{'f'}, "a flame graph of the selected row", "flame", 5},
    [ACTION_SAMPLE] = {{'F'}, "sample the selected row as it runs, or stop", NULL, 0},
    [ACTION_HOT] = {{'r'}, "where it runs: the sampled functions", NULL, 0},
    [ACTION_ANNOTATE] = {{'a'}, "a function's instructions, with their samples", NULL, 0},
    [ACTION_NEXT_VIEW] = {{INPUT_TAB}, "the next view", "view", 4},
    [ACTION_PREVIOUS_VIEW] = {{INPUT_BACK_TAB}, "the previous view", NULL, 0},
    [ACTION_SEARCH] = {{'/', INPUT_F3, INPUT_F4},
                       "search names, ids, users, paths and frames",
                       "search",
                       6},
    [ACTION_FILTER_PIDS] = {{'p'}, "set the pid filter", "pid", 3},
    [ACTION_FILTER_CGROUP] = {{'c'}, "set the cgroup filter", "cgroup", 3},
    [ACTION_SORT_LEFT] = {{'<'}, "sort by the column to the left", NULL, 0},
    [ACTION_SORT_RIGHT] = {{'>', INPUT_F6}, "sort by the column to the right", "sort", 1},
    [ACTION_REVERSE] = {{'R'}, "reverse the order", NULL, 0},
    [ACTION_FILTER_USER] = {{'u'}, "set the user filter", NULL, 0},
    [ACTION_SORT_BY_RUN] = {{'P'}, "sort by time on a CPU", NULL, 0},
    [ACTION_SORT_BY_MEMORY] = {{'M'}, "sort by memory", NULL, 0},
    [ACTION_TREE] = {{'t', INPUT_F5}, "each process below its parent, or a plain list", "tree", 1},
    [ACTION_CPUS] = {{'1'}, "the table of CPUs", NULL, 0},
    [ACTION_COLUMNS] = {{INPUT_F2, 'e'}, "choose the columns", "columns", 1},
    [ACTION_THEME] = {{'Z'}, "the next theme: auto, dark, light or mono", NULL, 0},
    [ACTION_SIGNAL] = {{INPUT_F9, 'x'}, "send a signal, as your own user", "kill", 1},
    [ACTION_LESS_NICE] = {{INPUT_F7}, "lower the nice value", NULL, 0},
    [ACTION_NICER] = {{INPUT_F8}, "raise it", NULL, 0},
    [ACTION_THREADS] = {{'H'}, "all threads, or processes", NULL, 0},
    [ACTION_KERNEL] = {{'K'}, "hide or show kernel threads", NULL, 0},
    [ACTION_IDLE] = {{'i'}, "hide or show what is idle", NULL, 0},
    [ACTION_GROUP] = {{'g'}, "group processes by command", "group", 2},
    [ACTION_PAUSE] = {{' '}, "pause or go on; a snapshot plays", NULL, 0},
    [ACTION_EARLIER] = {{'['}, "an interval back", NULL, 0},
    [ACTION_LATER] = {{']'}, "an interval forward", NULL, 0},
    [ACTION_MUCH_EARLIER] = {{'('}, "a tenth of the timeline back", NULL, 0},
    [ACTION_MUCH_LATER] = {{')'}, "a tenth of the timeline forward", NULL, 0},
    [ACTION_EARLIEST] = {{'{'}, "the first interval", NULL, 0},
    [ACTION_LATEST] = {{'}'}, "the last interval, and any that follow", NULL, 0},
    [ACTION_NEXT_SPIKE] = {{'n'}, "the next spike on the timeline", NULL, 0},
    [ACTION_PREVIOUS_SPIKE] = {{'N'}, "the spike before", NULL, 0},
    [ACTION_TOTAL] = {{'T'}, "the total, or one interval", "total", 2},
    [ACTION_DELAY] = {{'d'}, "set the delay", NULL, 0},
    [ACTION_SAVE] = {{'w'}, "save a snapshot", "save", 5},
    [ACTION_REDRAW] = {{INPUT_CONTROL('L')}, "redraw the screen", NULL, 0},
    [ACTION_HELP] = {{'?', 'h', INPUT_F1}, "this help", "help", 10},
    [ACTION_QUIT] = {{'q', INPUT_F10}, "quit", "quit", 9},
};

static const struct {
    int key;
    const char *name;
} names[] = {
    {' ', "Space"},
    {INPUT_TAB, "Tab"},
    {INPUT_ENTER, "Enter"},
    {INPUT_ESCAPE, "Esc"},
    {INPUT_UP, "Up"},
    {INPUT_DOWN, "Down"},
    {INPUT_LEFT, "Left"},
    {INPUT_RIGHT, "Right"},
    {INPUT_PAGE_UP, "PgUp"},
    {INPUT_PAGE_DOWN, "PgDn"},
    {INPUT_HOME, "Home"},
    {INPUT_END, "End"},
    {INPUT_BACKSPACE, "Backspace"},
    {INPUT_BACK_TAB, "Shift-Tab"},
    {INPUT_F1, "F1"},
    {INPUT_F2, "F2"},
    {INPUT_F3, "F3"},
    {INPUT_F4, "F4"},
    {INPUT_F5, "F5"},
    {INPUT_F6, "F6"},
    {INPUT_F7, "F7"},
    {INPUT_F8, "F8"},
    {INPUT_F9, "F9"},
    {INPUT_F10, "F10"},
    {INPUT_CONTROL('L'), "Ctrl-L"},
};

enum action key_action(int key)
{
    for (int action = ACTION_NONE + 1; key && action < ACTION_COUNT; action++)
        FOR_EACH (bound, bindings[action].keys, ARRAY_LEN(bindings[action].keys))
            if (*bound == key)
                return action;
    return ACTION_NONE;
}

const struct binding *action_binding(enum action action)
{
    return &bindings[action];
}

struct key_names key_label(int key)
{
    struct key_names name = {{(char)(key > ' ' && key <= '~' ? key : 0)}};

    FOR_EACH (named, names, ARRAY_LEN(names))
        if (named->key == key)
            snprintf(name.text, sizeof(name.text), "%s", named->name);
    return name;
}

struct key_names action_keys(enum action action, size_t most)
{
    const struct binding *binding = &bindings[action];
    struct key_names all = {""};
    size_t used = 0;

    for (size_t i = 0; i < MIN(most, ARRAY_LEN(binding->keys)) && binding->keys[i]; i++) {
        used += snprintf(all.text + used, sizeof(all.text) - used, "%s%s", i ? " " : "",
                         key_label(binding->keys[i]).text);
    }
    return all;
}

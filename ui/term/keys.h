// SPDX-License-Identifier: GPL-2.0-or-later
// The one table that maps keys to named actions. Help and the footer are made from it.
#pragma once

#include <stddef.h>

// A key is a byte, or one of these.
enum key {
    INPUT_NONE,
    INPUT_TAB = '\t',
    INPUT_ENTER = '\n',
    INPUT_ESCAPE = 0x1b,
    INPUT_UP = 0x100,
    INPUT_DOWN,
    INPUT_LEFT,
    INPUT_RIGHT,
    INPUT_PAGE_UP,
    INPUT_PAGE_DOWN,
    INPUT_HOME,
    INPUT_END,
    INPUT_BACKSPACE,
    INPUT_BACK_TAB,
    INPUT_F1,
    INPUT_F2,
    INPUT_F3,
    INPUT_F4,
    INPUT_F5,
    INPUT_F6,
    INPUT_F7,
    INPUT_F8,
    INPUT_F9,
    INPUT_F10,
    INPUT_WHEEL_UP,
    INPUT_WHEEL_DOWN,
    INPUT_CLICK,
    INPUT_RESIZE,
};
#define INPUT_CONTROL(letter) ((letter) - 'A' + 1)

struct input {
    int key;
    int x; // of a click
    int y;
};

enum action {
    ACTION_NONE,
    ACTION_UP,
    ACTION_DOWN,
    ACTION_PAGE_UP,
    ACTION_PAGE_DOWN,
    ACTION_FIRST,
    ACTION_LAST,
    ACTION_OPEN,
    ACTION_BACK,
    ACTION_STACKS,
    ACTION_GOROUTINES,
    ACTION_UNFOLD,
    ACTION_CAUSES,
    ACTION_STALLS,
    ACTION_FOLLOW,
    ACTION_WIDEN,
    ACTION_LATENCY,
    ACTION_FLAME,
    ACTION_SAMPLE,
    ACTION_HOT,
    ACTION_ANNOTATE,
    ACTION_NEXT_VIEW,
    ACTION_PREVIOUS_VIEW,
    ACTION_SEARCH,
    ACTION_FILTER_PIDS,
    ACTION_FILTER_CGROUP,
    ACTION_FILTER_USER,
    ACTION_SORT_LEFT,
    ACTION_SORT_RIGHT,
    ACTION_REVERSE,
    ACTION_SORT_BY_RUN,
    ACTION_SORT_BY_MEMORY,
    ACTION_TREE,
    ACTION_CPUS,
    ACTION_COLUMNS,
    ACTION_THEME,
    ACTION_SIGNAL,
    ACTION_LESS_NICE,
    ACTION_NICER,
    ACTION_THREADS,
    ACTION_KERNEL,
    ACTION_IDLE,
    ACTION_GROUP,
    ACTION_PAUSE,
    ACTION_EARLIER,
    ACTION_LATER,
    ACTION_MUCH_EARLIER,
    ACTION_MUCH_LATER,
    ACTION_EARLIEST,
    ACTION_LATEST,
    ACTION_NEXT_SPIKE,
    ACTION_PREVIOUS_SPIKE,
    ACTION_TOTAL,
    ACTION_DELAY,
    ACTION_SAVE,
    ACTION_REDRAW,
    ACTION_HELP,
    ACTION_QUIT,
    ACTION_COUNT,
};

struct binding {
    int keys[3];
    const char *help;
    const char *hint; // for the footer; NULL if it is not there
    int keep;         // a narrow footer drops the lowest first
};

enum action key_action(int key);
const struct binding *action_binding(enum action action);

struct key_names {
    char text[32];
};

// The names of the action's first `most` keys.
struct key_names action_keys(enum action action, size_t most);
// Of any key; empty for one that cannot be named.
struct key_names key_label(int key);

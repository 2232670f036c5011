// SPDX-License-Identifier: GPL-2.0-or-later
// A view is a list of rows with a selection. A view's own file says only which rows, how one is
// drawn if it is not by columns, and what lies inside one.
#pragma once

#include "present/explain.h"
#include "present/rows.h"
#include "ui/term/grid.h"
#include "ui/term/keys.h"
#include "ui/views/scene.h"

struct view;

struct view_type {
    const char *title;
    const char *empty;           // said in place of no rows
    const char *empty_if_polled; // may be NULL
    // Adds the rows.
    void (*fill)(struct view *view, const struct scene *scene);
    // For a table: its columns, and the one that it is sorted by at first.
    void (*choose_columns)(struct layout *layout, const struct scene *scene);
    // Reorders the sorted rows, unless a search has thinned them. May be NULL.
    void (*arrange)(struct row_list *rows, const struct scene *scene);
    // In place of a table: a fixed heading or one that is drawn, and the rows.
    const char *heading;
    void (*draw_heading)(const struct view *view, struct pen pen);
    void (*draw_row)(const struct view *view, const struct row *row, struct pen pen);
    // What Enter shows of a row. May be NULL, and may return NULL.
    const struct view_type *(*inner)(const struct row *row);
    // The name of the selected function. May be NULL, and may return NULL.
    const char *(*function)(const struct view *view);
    // For a view that is not a list. It draws all of its band, takes the keys for which handle()
    // is true, and frees `own`.
    void (*draw)(struct view *view, struct band band);
    bool (*handle)(struct view *view, struct input input);
    void (*release)(struct view *view);
    bool redefines[ACTION_COUNT]; // the footer leaves out keys that mean something else here
    bool shows_waits;             // of the selected row, in a pane below
    bool is_text;                 // it scrolls, and has no selection
    bool needs_no_interval;
};

extern const struct view_type view_processes;
extern const struct view_type view_threads;
extern const struct view_type view_cgroups;
extern const struct view_type view_cpus;
extern const struct view_type view_waits;
extern const struct view_type view_regions;
extern const struct view_type view_causes;
extern const struct view_type view_stalls;
extern const struct view_type view_steps;
extern const struct view_type view_columns;
extern const struct view_type view_waiters;
extern const struct view_type view_latency;
extern const struct view_type view_stacks;
extern const struct view_type view_flame;
extern const struct view_type view_hot;
extern const struct view_type view_frames;
extern const struct view_type view_help;
// Has the help page say what the reason of the row that is selected in `view` means.
void help_explain_selection(struct view *help, const struct view *view);

// Where a column was last drawn.
struct placement {
    int x;
    int width; // 0 if it did not fit
};

// The waits of the selected row, kept between draws since those of a large total take long to sum.
struct pane {
    const struct row *owner; // NULL if the rest is out of date
    int height;
    struct row_list waits;
    size_t wanted; // of those; the others are idle and hidden
    struct phrase peers;
};

struct view {
    const struct view_type *type;
    struct view *outer; // NULL in a tab's own view
    char label[96];     // of the row that it was opened from
    struct scope scope;
    void *own;          // private to its type
    struct cause cause; // of the wait that it was opened from; the view holds a reference
    uint64_t cause_key;
    // Of a view that shows the stack of a holder, waker or preemptor.
    char explanation[512];            // who that is, in words
    uint64_t explanation_realtime_ns; // when it was worded; it is not kept up to date
    bool dead_end;                 // that thread is not watched, so it cannot be followed further
    pid_t unwatched_pid;           // its process, if a wider filter would take that in
    const struct chain_link *link; // that thread in its chain; may be NULL
    const struct interval *link_interval; // a reference, which keeps the chain

    struct layout layout;
    struct placement placements[MAX_COLUMNS];
    bool reverse;
    bool is_sorted_by_user;
    char search[256];

    struct row_list rows;
    struct pane pane;
    size_t hidden_idle; // rows
    bool filled;
    int width; // of the screen that they were made for
    size_t selected;
    uint64_t selected_key;
    bool pinned; // the user chose that row; until then, the selection stays at the top
    size_t top;
    struct band body; // where the rows were last drawn; their heading is the line above
};

struct view *view_create(const struct view_type *type);
// A view of the same scope, above `outer`.
struct view *view_above(struct view *outer, const struct view_type *type);
// A view of what the selected row holds, above `outer`.
struct view *view_open(struct view *outer, const struct view_type *type);
// The threads of the selected row, or else of the page.
struct scope view_subject(const struct view *view);
// A view of that subject, above `outer`.
struct view *view_open_subject(struct view *outer, const struct view_type *type);
// Returns the outer view, which stays.
struct view *view_close(struct view *view);

// Drops the rows. Call it before their interval goes, and when a setting that shapes them changes.
void view_invalidate(struct view *view);
// Makes the rows, unless they are there.
void view_fill(struct view *view, const struct scene *scene, int width);
// NULL if there are no rows.
const struct row *view_selection(const struct view *view);
void view_move(struct view *view, long distance);

static inline enum style style_of_cause(const struct cause *cause)
{
    if (cause->kind != KIND_BLOCKED)
        return cause->kind == KIND_RUN ? STYLE_RUN : STYLE_QUEUED;
    return cause_is_stall(cause) ? STYLE_STALLED : STYLE_BLOCKED;
}

// That of its victims.
static inline enum style style_of_root(const struct root_cause *cause)
{
    return cause->deadlock ? STYLE_ALARM : style_of_cause(&cause->chain->cause);
}

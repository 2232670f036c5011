// SPDX-License-Identifier: GPL-2.0-or-later
// The tabs, views and prompt, without a terminal: keys go in (input.c), and a grid (draw.c) and
// requests for the controller come out. Only the screen's thread uses it.
#pragma once

#include "process/control.h"
#include "ui/app/prompt.h"
#include "ui/app/timeline.h"
#include "ui/views/view.h"

#define MAX_TABS 8

struct tab {
    const struct view_type *type;
    struct view *view; // the innermost that is open
    struct pen place;  // where its title was last drawn
};

struct ui {
    struct scene scene;
    struct tab tabs[MAX_TABS];
    size_t tab_count;
    size_t tab;
    int width;
    struct timeline_place timeline;
    const struct text *run_filter; // under which the scene's recent kills and stalls were gathered

    enum action asking; // whose answer the prompt is for; ACTION_NONE while it is closed
    struct prompt prompt;
    bool confirming;
    struct amount widened_pid;    // the text of the last ACTION_WIDEN
    struct control_target target; // of the signal or the nice value that is asked for
    char question[160];

    char message[1024];
    enum style message_style;
};

// What the controller is to do: one of the actions, or ACTION_NONE.
struct ui_request {
    enum action action;
    const char *text; // the answer, if the action asks for one; it lasts until the next call
    bool confirmed;   // the answer came unchanged from ui_confirm()
    // Of ACTION_SAMPLE. Its parts intersect, and all zeros is all that is watched.
    struct subject {
        uint64_t cgroup_id;
        pid_t pid;
        pid_t tid;
    } subject;
    struct control_target target;
    bool seeks; // instead of an action: show the interval of this index
    uint64_t index;
};

// The options have passed layout_init(). It borrows their strings and the session.
struct ui *ui_create(const struct session *session, const struct table_options *options);
void ui_destroy(struct ui *ui);

// Takes a reference. The interval may be NULL, before the first one.
void ui_show(struct ui *ui, const struct interval *interval, const struct position *position);
// For each interval of the live machine, once, whether it is shown or not.
void ui_note_interval(struct ui *ui, const struct interval *interval);
// Such a note is in the help, and takes no line.
void ui_add_standing_note(struct ui *ui, const char *note);
struct ui_request ui_handle(struct ui *ui, struct input input);
// Onto a grid that was just reset.
void ui_draw(struct ui *ui, struct grid *grid);

// The view on the screen, with its rows made.
struct view *ui_view(struct ui *ui);
// Drops the rows of every view.
void ui_invalidate(struct ui *ui);

// A line that stays until the next key.
void ui_say(struct ui *ui, enum style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
// Asks the last question again, offering its answer.
void ui_confirm(struct ui *ui, enum action action);
// The process that is selected or open; 0 for none.
uint64_t ui_focus(const struct ui *ui);

// SPDX-License-Identifier: GPL-2.0-or-later
// The whole screen, without a terminal: keys go in, and a grid and requests come out.
#pragma once

#include "ui/term/grid.h"
#include "ui/term/keys.h"
#include "ui/views/scene.h"

struct annotation;
struct ui;

// What the screen cannot do by itself: one of the actions, or ACTION_NONE.
struct request {
    enum action action;
    const char *text; // the answer, if the action asks for one; it lasts until the next call
    bool confirmed;   // the answer came unchanged from ui_confirm()
    // Of ACTION_SAMPLE. Its parts intersect, and all zeros is all that is watched.
    struct subject {
        uint64_t cgroup_id;
        pid_t pid;
        pid_t tid;
    } subject;
    bool seeks; // instead of an action: show the interval of this index
    uint64_t index;
};

// The options have passed layout_init(). It borrows their strings and the session.
struct ui *ui_create(const struct session *session, const struct table_options *options);
void ui_destroy(struct ui *ui);

// Takes a reference. The interval may be NULL, before the first one.
void ui_show(struct ui *ui, const struct interval *interval, const struct position *position);
struct request ui_handle(struct ui *ui, struct input input);
// Onto a grid that was just reset.
void ui_draw(struct ui *ui, struct grid *grid);

// A line that stays until the next key.
void ui_say(struct ui *ui, enum style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
// Asks the last question again, offering its answer.
void ui_confirm(struct ui *ui, enum action action);
// The process that is selected or open; 0 for none.
uint64_t ui_focus(const struct ui *ui);
// The function whose annotation is on the screen, or NULL, and the process it was chosen in, or 0.
const char *ui_annotated(const struct ui *ui, pid_t *pid);
// Of that function. Takes a reference; NULL changes nothing.
void ui_show_annotation(struct ui *ui, const struct annotation *annotation);

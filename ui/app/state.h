// SPDX-License-Identifier: GPL-2.0-or-later
// The state of the screen, shared by the files that change it and draw it. Private to ui/.
#pragma once

#include "ui/app/prompt.h"
#include "ui/app/timeline.h"
#include "ui/app/ui.h"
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

    enum action asking; // whose answer the prompt is for; ACTION_NONE while it is closed
    struct prompt prompt;
    bool confirming;
    struct amount widened_pid; // the text of the last ACTION_WIDEN

    char message[1024];
    enum style message_style;
};

// The view on the screen, with its rows made.
struct view *ui_view(struct ui *ui);
// Drops the rows of every view.
void ui_invalidate(struct ui *ui);
// Annotates the selected function. Without one, it offers a stack's frames or asks for a name.
void annotate_selection(struct ui *ui);
void annotate_open(struct ui *ui, const char *function);

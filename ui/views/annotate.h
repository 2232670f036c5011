// SPDX-License-Identifier: GPL-2.0-or-later
// A function's instructions with their shares of the samples, and the list of a stack's frames from
// which one can be chosen.
#pragma once

#include "model/annotation.h"
#include "ui/views/view.h"

// These return a new view above `outer`. A pid that is not 0 decides among functions of one name.
struct view *annotate_open(struct view *outer, const char *function, pid_t pid);
struct view *annotate_choose_frame(struct view *outer, const struct cause *cause);

// What annotate_open() was given for this view; NULL and 0 for any other view.
const char *annotate_function(const struct view *view, pid_t *pid);
// Takes a reference. NULL changes nothing, and a paused view keeps the annotation that it has.
void annotate_show(struct view *view, const struct annotation *annotation, bool paused);

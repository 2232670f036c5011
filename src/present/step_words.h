// SPDX-License-Identifier: GPL-2.0-or-later
// The steps of a command, for a line each.
#pragma once

#include "analysis/critical_path.h"
#include "present/phrase.h"

// Its command line, or else its name. It is outside text.
const char *life_command(const struct life *life);
// What its busiest thread spent the most time on, such as "running" or "disk".
const char *life_doing(const struct life *life);
// The command, and how many more the step stands for. It is outside text.
void explain_step(struct phrase *phrase, const struct critical_step *step);

// The cells from `first` to before `end`; there is at least one.
struct life_bar {
    int first;
    int end;
};

// On an axis of that many cells for all of the lives.
struct life_bar life_bar(const struct critical_path *path, const struct life *life, int width);
// Whether much of it is on the critical path.
bool life_is_critical(const struct life *life);

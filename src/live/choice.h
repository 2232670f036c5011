// SPDX-License-Identifier: GPL-2.0-or-later
// A filter resolved against the live machine, and putting it into force.
#pragma once

#include "live/roster.h"
#include "model/filter.h"

// Serials, not ids, so that a reused pid does not inherit the choice.
struct choice {
    struct table processes; // by serial
    struct table threads;
    bool children;
    bool by_uid;
    uid_t uid;
    VECTOR(struct chosen_cgroup) cgroups;
    const struct text *description;
    VECTOR(const struct text *) notes;
};

// The roster must be up to date. Fails, leaving *choice empty, if the filter names anything that
// does not exist.
int choice_resolve(struct choice *choice, const struct filter *filter, const struct roster *roster,
                   struct error *error);
void choice_deinit(struct choice *choice);
// Restricts every later choice to this process and its descendants.
int choice_mark_command(struct roster *roster, pid_t pid, struct error *error);
// Whether it names pids or tids, and none of their threads is left.
bool choice_has_exited(const struct choice *choice, const struct roster *roster);
// The roster borrows from the choice until the next one is applied.
int choice_apply(struct choice *choice, struct roster *roster, struct error *error);

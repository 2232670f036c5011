// SPDX-License-Identifier: GPL-2.0-or-later
// Decides when to take a census of endpoints, and keeps its cost bounded. For the stacks thread.
//
// None is taken until a wait needs one, so a calm machine pays nothing.
#pragma once

#include "collect/census.h"
#include "live/stacks/resolved_wait.h"

enum census_need {
    CENSUS_NOT_NEEDED,
    CENSUS_WELCOME, // it may show a stall, or correct an owner
    CENSUS_NEEDED,  // for a stall
};

// All zeros is ready for use.
struct census_keeper {
    const struct census *latest; // may be NULL
    enum census_need need;
    struct table sought; // ids for which one has been asked already
    uint64_t debt_ns;    // of CPU time, as of the latest
};

void census_keeper_deinit(struct census_keeper *keeper);
void census_keeper_note(struct census_keeper *keeper, const struct resolved_wait *resolved);
// Takes one, and returns true, if it is needed and can be afforded. A need that is not met stays.
bool census_keeper_renew(struct census_keeper *keeper, struct capture_source *source,
                         enum census_need need);

// SPDX-License-Identifier: GPL-2.0-or-later
// Who can end a wait, and what that thread did meanwhile.
#pragma once

#include "live/chains/episodes.h"

struct other_side {
    struct episode episode; // its thread is NULL if none was found
    bool guessed;
    bool is_sole; // nothing else can end the wait, so a cycle of such is a deadlock
};

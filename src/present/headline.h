// SPDX-License-Identifier: GPL-2.0-or-later
// Chooses the wait that explains a row: first the kind of trouble, and then its longest object.
#pragma once

#include "present/rows.h"

struct headline {
    const struct row *wait; // NULL if nothing holds the row up
    size_t others;          // objects of the same kind, if together they weigh more than this one
};

// `waits` are the row's, at GRAIN_OBJECT.
struct headline headline_choose(const struct row *row, const struct row_list *waits);

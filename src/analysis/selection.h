// SPDX-License-Identifier: GPL-2.0-or-later
// Applies a filter to recorded intervals, as the kernel side does to live ones.
#pragma once

#include "model/filter.h"

struct selection;

// Resolves the filter against `whole`, the total of everything that it will be applied to. Fails
// if a value names nothing there, or if no thread passes. It keeps neither argument.
int selection_create(const struct filter *filter, const struct interval *whole,
                     struct selection **out, struct error *error);
// Accepts NULL.
void selection_destroy(struct selection *selection);
// The part of an interval or a total that passes, which the caller owns. It may have no process.
// What was reinterpreted or cannot be filtered is in its notes.
const struct interval *selection_apply(const struct selection *selection,
                                       const struct interval *interval);
// The same, but it takes over the reference, and a NULL selection passes everything.
const struct interval *selection_narrow(const struct selection *selection,
                                        const struct interval *interval);

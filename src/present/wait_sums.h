// SPDX-License-Identifier: GPL-2.0-or-later
// The waits of many threads, summed by what a reader can tell apart.
#pragma once

#include "present/amount.h"
#include "present/rows.h"

// Fills an empty list with a row for each sum, named by its reason or else its kind. Notable delays
// come first, then the waits of a lock's holder, then unsure ones, then the rest; within each, the
// longest.
void rows_add_waits(struct row_list *rows, const struct interval *interval, struct scope scope,
                    enum wait_grain grain);
// Sets the marks of some rows, for lines that are drawn together.
void wait_rows_tell_apart(const struct row *rows, size_t count);

// The sum's time, which starts with '~' if it is an estimate.
struct amount wait_sum_duration(const struct wait_sum *sum);

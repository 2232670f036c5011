// SPDX-License-Identifier: GPL-2.0-or-later
// Every field of an interval and of its session as text, to compare intervals by.
#pragma once

#include "model/interval.h"

// The caller frees it.
char *fake_dump(const struct interval *interval);
// Fails the test, and shows the first line that differs.
void assert_dumps_equal(const char *actual, const char *expected);
void assert_intervals_equal(const struct interval *actual, const struct interval *expected);

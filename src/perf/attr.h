// SPDX-License-Identifier: GPL-2.0-or-later
// A perf_event_attr in words, for -v. Any thread may call it.
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdio.h>

// A heading, then a line for each field and flag that is not zero. `name` is outside text, and
// cpu is -1 for one that is the same on each.
void attr_print(FILE *out, const char *name, int cpu, const struct perf_event_attr *attr,
                bool opened);

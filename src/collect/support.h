// SPDX-License-Identifier: GPL-2.0-or-later
// What watching needs of the machine. Each check returns 0, or a negative errno and the remedy.
#pragma once

#include "collect/collector.h"

int support_check_privileges(struct error *error);
int support_check_btf(struct error *error);
// Once all is open: stacks and symbols take more, and would go missing without a word.
int support_check_spare_descriptors(struct error *error);
// Whether counters that take turns on the PMU can be scaled.
int support_check_multiplexing(const struct collector *collector, struct error *error);
// The hook that takes the stacks of finished waits.
int support_check_stack_hook(const struct collector *collector, const char **name,
                             struct error *error);

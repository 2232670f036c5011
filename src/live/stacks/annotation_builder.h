// SPDX-License-Identifier: GPL-2.0-or-later
// Disassembles a function and puts its samples beside the instructions. For the stacks thread.
#pragma once

#include "live/stacks/ip_histogram.h"
#include "model/annotation.h"

// Of several functions with the name, it takes one that `pid` ran, if any, and then the hottest.
// The caller owns the result, which has a `problem` if the text cannot be shown. NULL while
// symbols that it needs are loading.
const struct annotation *annotate(struct ip_histogram *histogram, struct symbols *symbols,
                                  const char *function, pid_t pid);

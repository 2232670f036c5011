// SPDX-License-Identifier: GPL-2.0-or-later
// Folded stacks: a line of `comm;frame;...;frame MICROSECONDS` for each different stack.
#pragma once

#include <stdio.h>

#include "analysis/flame.h"

// The caller checks the stream.
void folded_write(FILE *out, const struct interval *interval, enum flame_kind kind);

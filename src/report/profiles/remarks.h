// SPDX-License-Identifier: GPL-2.0-or-later
// What a reader of a profile must know to trust it: its span, filter, losses and notes.
#pragma once

#include "analysis/flame.h"
#include "base/mem.h"

// Lines of outside text, which it owns. The first is a title.
struct remarks {
    VECTOR(char *) lines;
};

void remarks_init(struct remarks *remarks, const struct interval *interval, enum flame_kind kind);
void remarks_deinit(struct remarks *remarks);

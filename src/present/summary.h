// SPDX-License-Identifier: GPL-2.0-or-later
// The figures and warnings that head an interval, on the screen and in batch text.
#pragma once

#include "model/interval.h"
#include "present/amount.h"

struct figure {
    const char *label;
    struct amount value;
    bool alarming;
};

struct summary {
    // Of watched threads. The four times are in threads: 1.6 means that many ran, on average.
    struct figure load[8];
    struct figure cost[3]; // perftop's own, and its losses
    char losses[160];      // what was lost, in words; empty if nothing was
};

void summary_init(struct summary *summary, const struct interval *interval);

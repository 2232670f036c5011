// SPDX-License-Identifier: GPL-2.0-or-later
// Decides how many stacks to take, so that their cost stays bounded whatever the machine does.
//
// Each stack spends a token, and tokens come back at a steady rate. The quantum, the length from
// which a wait is sure to get a stack, is steered so that the stacks of ended waits match that
// rate.
#pragma once

#include <stdint.h>

#define BUDGET_MIN_QUANTUM_NS UINT64_C(1000000)

struct budget {
    double tokens;
    uint64_t quantum_ns;
    uint64_t steered_ns;
    uint64_t taken; // since then
};

void budget_init(struct budget *budget, uint64_t now_ns);
// Counts the stack of an ended wait.
void budget_count_stack(struct budget *budget);
// Returns the new quantum. It exceeds interval_ns only once the tokens have run out.
uint64_t budget_steer(struct budget *budget, uint64_t now_ns, uint64_t interval_ns);

// What fetching the stacks of open waits costs, with `work` as collector_fetch() measures it.
double budget_fetch_cost(uint64_t stacks, uint64_t work);

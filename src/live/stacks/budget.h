// SPDX-License-Identifier: GPL-2.0-or-later
// Decides how many stacks to take, so that perftop's cost stays bounded whatever the machine does.
// For the stacks thread.
//
// Each stack spends a token of its pace, and tokens come back at a rate that falls while perftop is
// over its share of a CPU. A pace's quantum, the length from which a wait is sure to get a stack,
// is steered so that the stacks of ended waits match that rate.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bpf/contract/routines.h"

#define BUDGET_MIN_QUANTUM_NS UINT64_C(1000000)
// The rates are for this share. A larger one allows more, in proportion.
#define BUDGET_BASE_SHARE 0.02

struct pacer {
    double tokens;
    uint64_t taken; // since it was steered
};

struct budget {
    double share;               // of one CPU
    double credit_ns;           // CPU time that may still be spent above that share
    double speed;               // the part of each pace's rate that is allowed now
    double reserve;             // open waits that may be fetched without tokens
    struct pacer pacers[PACES]; // open waits spend the tokens of PACE_NEW
    uint64_t quanta_ns[PACES];
    uint64_t started_ns;
    uint64_t steered_ns;
    uint64_t steered_cpu_ns;
};

// cpu_ns is the CPU time so far of the whole process, and of the hooks' captures.
void budget_init(struct budget *budget, double share, uint64_t now_ns, uint64_t cpu_ns);
// Counts the stack of an ended wait.
void budget_count_stack(struct budget *budget, enum pace pace);
bool budget_is_due(const struct budget *budget, uint64_t now_ns);
// Sets new quanta. That of new waits rises past interval_ns only once the tokens have run out.
void budget_steer(struct budget *budget, uint64_t now_ns, uint64_t cpu_ns, uint64_t interval_ns);
bool budget_is_overspent(const struct budget *budget);

// How many of these open waits may be fetched although no tokens are left for them.
size_t budget_take_reserve(struct budget *budget, size_t wanted);
// What fetching the stacks of open waits costs, with `work` as capture_source_fetch_work() gives
// it.
double budget_fetch_cost(uint64_t stacks, uint64_t work);

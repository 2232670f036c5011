// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/budget.h"

#include "base/clock.h"
#include "base/mem.h"

#define STACKS_PER_SECOND 1000.0
// Stacks are held until their interval ends, so a long one gets fewer a second.
#define STACKS_PER_INTERVAL 60000.0
#define BURST 40000.0
// Half of the burst is kept for open waits; the other half may be spent over this time.
#define BURST_SECONDS 2.0
#define MAX_QUANTUM_NS (60 * NS_PER_S)
// A rate is judged over this long, or over this many stacks.
#define STEER_PERIOD_NS (150 * NS_PER_MS)
#define STEER_STACKS 2000

void budget_init(struct budget *budget, uint64_t now_ns)
{
    *budget = (struct budget){BURST, BUDGET_MIN_QUANTUM_NS, now_ns, 0};
}

void budget_count_stack(struct budget *budget)
{
    budget->taken++;
    budget->tokens--;
}

uint64_t budget_steer(struct budget *budget, uint64_t now_ns, uint64_t interval_ns)
{
    uint64_t elapsed_ns = now_ns - budget->steered_ns;

    if (!elapsed_ns || (elapsed_ns < STEER_PERIOD_NS && budget->taken < STEER_STACKS))
        return budget->quantum_ns;

    double seconds = (double)elapsed_ns / (double)NS_PER_S;
    double rate =
        MIN(STACKS_PER_SECOND, STACKS_PER_INTERVAL * (double)NS_PER_S / (double)interval_ns);
    budget->tokens = MIN(budget->tokens + rate * seconds, BURST);

    double surplus = budget->tokens - BURST / 2;
    double allowed = MAX(rate + surplus / BURST_SECONDS, rate / 2);
    // Lowering the quantum below the length of a common wait changes nothing until, suddenly, it
    // does; so it comes down gently, and goes up fast.
    double factor = MIN(MAX((double)budget->taken / seconds / allowed, 0.5), 16.0);
    uint64_t ceiling_ns = budget->tokens > 0 ? interval_ns : MAX_QUANTUM_NS;

    budget->quantum_ns = (uint64_t)((double)budget->quantum_ns * factor);
    budget->quantum_ns = MIN(budget->quantum_ns, MIN(ceiling_ns, MAX_QUANTUM_NS));
    budget->quantum_ns = MAX(budget->quantum_ns, BUDGET_MIN_QUANTUM_NS);
    budget->steered_ns = now_ns;
    budget->taken = 0;
    return budget->quantum_ns;
}

double budget_fetch_cost(uint64_t stacks, uint64_t work)
{
    return (double)stacks + (double)work / 4;
}

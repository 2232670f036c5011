// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/stacks/budget.h"

#include "base/clock.h"
#include "base/mem.h"

// With the default share. A larger one allows more, in proportion.
#define STACKS_PER_SECOND 1100.0
#define BURST_STACKS 24000.0
#define MIN_STACKS_PER_SECOND 10.0
// Whatever the debt, this many open waits are fetched: a hang must be found on a busy machine too.
// The start has more, for the threads that were waiting before it.
#define RESERVE_PER_SECOND 200.0
#define RESERVE_MAX 2000.0
#define RESERVE_AT_START 12000.0
// A burst may spend the share of this much time.
#define CREDIT_SECONDS 50.0
// A debt that fewer stacks could not prevent is not held against the time after it.
#define DEBT_SECONDS 5.0
// Stacks are held until their interval ends, so a long one gets fewer a second.
#define STACKS_PER_INTERVAL 60000.0
// Half of the burst is kept for open waits; the other half may be spent over this time.
#define BURST_SECONDS 1.0
#define MAX_QUANTUM_NS (600 * NS_PER_S)
// A rate is judged over this long, or over this many stacks.
#define STEER_PERIOD_NS (150 * NS_PER_MS)
#define STEER_STACKS 2000

static double full_rate(const struct budget *budget)
{
    return STACKS_PER_SECOND * MAX(budget->share / BUDGET_DEFAULT_SHARE, 1.0);
}

static double share_of_ns(const struct budget *budget, double seconds)
{
    return budget->share * seconds * (double)NS_PER_S;
}

void budget_init(struct budget *budget, double share, uint64_t now_ns, uint64_t cpu_ns)
{
    *budget = (struct budget){.share = share,
                              .tokens = BURST_STACKS,
                              .reserve = RESERVE_AT_START,
                              .quantum_ns = BUDGET_MIN_QUANTUM_NS,
                              .steered_ns = now_ns,
                              .steered_cpu_ns = cpu_ns};
    budget->credit_ns = share_of_ns(budget, CREDIT_SECONDS);
    budget->rate = full_rate(budget);
}

void budget_count_stack(struct budget *budget)
{
    budget->taken++;
    budget->tokens--;
}

bool budget_is_due(const struct budget *budget, uint64_t now_ns)
{
    return now_ns > budget->steered_ns &&
           (now_ns - budget->steered_ns >= STEER_PERIOD_NS || budget->taken >= STEER_STACKS);
}

bool budget_is_overspent(const struct budget *budget)
{
    return budget->credit_ns < 0;
}

// In debt, the rate halves about every second, and the tokens that were saved up are void.
static void settle_cpu(struct budget *budget, double seconds, uint64_t cpu_ns)
{
    // The difference is negative once time that was charged is found to have been exempt.
    budget->credit_ns +=
        share_of_ns(budget, seconds) - (double)(int64_t)(cpu_ns - budget->steered_cpu_ns);
    budget->credit_ns = MIN(budget->credit_ns, share_of_ns(budget, CREDIT_SECONDS));
    budget->credit_ns = MAX(budget->credit_ns, -share_of_ns(budget, DEBT_SECONDS));
    budget->steered_cpu_ns = cpu_ns;
    if (budget_is_overspent(budget)) {
        budget->rate = MAX(budget->rate / (1 + seconds), MIN_STACKS_PER_SECOND);
        budget->tokens = MIN(budget->tokens, 0);
    } else {
        budget->rate = MIN(budget->rate * (1 + seconds / 2), full_rate(budget));
    }
}

void budget_steer(struct budget *budget, uint64_t now_ns, uint64_t cpu_ns, uint64_t interval_ns)
{
    double seconds = (double)(now_ns - budget->steered_ns) / (double)NS_PER_S;

    settle_cpu(budget, seconds, cpu_ns);
    if (budget->reserve < RESERVE_MAX)
        budget->reserve = MIN(budget->reserve + RESERVE_PER_SECOND * seconds, RESERVE_MAX);

    double rate = MIN(budget->rate, STACKS_PER_INTERVAL * (double)NS_PER_S / (double)interval_ns);
    budget->tokens = MIN(MAX(budget->tokens + rate * seconds, -BURST_STACKS), BURST_STACKS);

    double surplus = budget->tokens - BURST_STACKS / 2;
    double allowed = MAX(rate + surplus / BURST_SECONDS, rate / 2);
    // Lowering the quantum below the length of a common wait changes nothing until, suddenly, it
    // does; so it comes down gently, and goes up fast.
    double factor = MIN(MAX((double)budget->taken / seconds / allowed, 0.5), 16.0);
    bool has_tokens = budget->tokens > 0 && !budget_is_overspent(budget);
    uint64_t ceiling_ns = has_tokens ? MAX(interval_ns, budget->quantum_ns) : MAX_QUANTUM_NS;

    budget->quantum_ns = (uint64_t)((double)budget->quantum_ns * factor);
    budget->quantum_ns = MIN(budget->quantum_ns, MIN(ceiling_ns, MAX_QUANTUM_NS));
    budget->quantum_ns = MAX(budget->quantum_ns, BUDGET_MIN_QUANTUM_NS);
    budget->steered_ns = now_ns;
    budget->taken = 0;
}

size_t budget_take_reserve(struct budget *budget, size_t wanted)
{
    size_t taken = MIN(wanted, (size_t)budget->reserve);

    budget->reserve -= (double)taken;
    return taken;
}

double budget_fetch_cost(uint64_t stacks, uint64_t work)
{
    return (double)stacks + (double)work / 8;
}

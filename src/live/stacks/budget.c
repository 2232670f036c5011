// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/stacks/budget.h"

#include "base/clock.h"
#include "base/mem.h"

#define MIN_SPEED 0.01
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
// This part of a burst is for ended waits, over this time. The rest is kept for open waits.
#define ENDED_PART 0.25
#define BURST_SECONDS 1.0
#define MAX_QUANTUM_NS (600 * NS_PER_S)
// A rate is judged over this long, or over this many stacks.
#define STEER_PERIOD_NS (150 * NS_PER_MS)
#define STEER_STACKS 2000
// Within the budget, a routine is looked at again after this much waiting.
#define MAX_ROUTINE_QUANTUM_NS (8 * NS_PER_S)

// Over this time routines may spend a burst, so that a short run has all of its waits.
#define START_NS (5 * NS_PER_S)

static const struct {
    double per_second;
    double burst;
    bool bursts_at_start; // only
} allowances[PACES] = {
    [PACE_NEW] = {1100, 24000, false},
    [PACE_STALL] = {400, 12000, false},
    [PACE_MIXED] = {60, 8000, true},
    [PACE_CALM] = {10, 8000, true},
};

static double full_speed(const struct budget *budget)
{
    return MAX(budget->share / BUDGET_BASE_SHARE, 1.0);
}

static double share_of_ns(const struct budget *budget, double seconds)
{
    return budget->share * seconds * (double)NS_PER_S;
}

void budget_init(struct budget *budget, double share, uint64_t now_ns, uint64_t cpu_ns)
{
    *budget = (struct budget){.share = share,
                              .reserve = RESERVE_AT_START,
                              .started_ns = now_ns,
                              .steered_ns = now_ns,
                              .steered_cpu_ns = cpu_ns};
    budget->credit_ns = share_of_ns(budget, CREDIT_SECONDS);
    budget->speed = full_speed(budget);
    for (int pace = 0; pace < PACES; pace++) {
        budget->pacers[pace].tokens = allowances[pace].burst;
        budget->quanta_ns[pace] = BUDGET_MIN_QUANTUM_NS;
    }
}

void budget_count_stack(struct budget *budget, enum pace pace)
{
    budget->pacers[pace].taken++;
    budget->pacers[pace].tokens--;
}

bool budget_is_due(const struct budget *budget, uint64_t now_ns)
{
    uint64_t taken = 0;

    FOR_EACH (pacer, budget->pacers, PACES)
        taken += pacer->taken;
    return now_ns > budget->steered_ns &&
           (now_ns - budget->steered_ns >= STEER_PERIOD_NS || taken >= STEER_STACKS);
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
        budget->speed = MAX(budget->speed / (1 + seconds), MIN_SPEED);
        FOR_EACH (pacer, budget->pacers, PACES)
            pacer->tokens = MIN(pacer->tokens, 0);
    } else {
        budget->speed = MIN(budget->speed * (1 + seconds / 2), full_speed(budget));
    }
}

static uint64_t ceiling_ns(const struct budget *budget, enum pace pace, uint64_t interval_ns)
{
    if (budget_is_overspent(budget))
        return MAX_QUANTUM_NS;
    if (pace != PACE_NEW)
        return (uint64_t)MIN(MAX_ROUTINE_QUANTUM_NS / MIN(budget->speed, 1.0), MAX_QUANTUM_NS);
    return budget->pacers[pace].tokens > 0
               ? MIN(MAX(interval_ns, budget->quanta_ns[pace]), MAX_QUANTUM_NS)
               : MAX_QUANTUM_NS;
}

static void steer_pace(struct budget *budget, enum pace pace, double seconds, uint64_t interval_ns)
{
    struct pacer *pacer = &budget->pacers[pace];
    double burst = allowances[pace].burst;
    double kept = burst * (1 - ENDED_PART);
    double rate = MIN(allowances[pace].per_second * budget->speed,
                      STACKS_PER_INTERVAL * (double)NS_PER_S / (double)interval_ns);
    // A routine owes nothing for the time that its quantum took to rise.
    double least_tokens = pace == PACE_NEW ? -burst : kept - rate;
    bool may_burst =
        !allowances[pace].bursts_at_start || budget->steered_ns < budget->started_ns + START_NS;

    pacer->tokens =
        MIN(MAX(pacer->tokens + rate * seconds, least_tokens), may_burst ? burst : kept + rate);

    double allowed = MAX(rate + (pacer->tokens - kept) / BURST_SECONDS, rate / 2);
    // Lowering the quantum below the length of a common wait changes nothing until, suddenly, it
    // does; so it comes down gently, and goes up fast.
    double least_factor = MIN(1 / (1 + 16 * seconds * seconds), 0.5);
    double factor = MIN(MAX((double)pacer->taken / seconds / allowed, least_factor), 16.0);
    uint64_t quantum_ns = (uint64_t)((double)budget->quanta_ns[pace] * factor);

    budget->quanta_ns[pace] =
        MAX(MIN(quantum_ns, ceiling_ns(budget, pace, interval_ns)), BUDGET_MIN_QUANTUM_NS);
    pacer->taken = 0;
}

void budget_steer(struct budget *budget, uint64_t now_ns, uint64_t cpu_ns, uint64_t interval_ns)
{
    double seconds = (double)(now_ns - budget->steered_ns) / (double)NS_PER_S;

    settle_cpu(budget, seconds, cpu_ns);
    if (budget->reserve < RESERVE_MAX)
        budget->reserve = MIN(budget->reserve + RESERVE_PER_SECOND * seconds, RESERVE_MAX);
    budget->steered_ns = now_ns;
    for (int pace = 0; pace < PACES; pace++)
        steer_pace(budget, pace, seconds, interval_ns);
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

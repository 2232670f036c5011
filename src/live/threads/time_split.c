// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/threads/time_split.h"

#include "base/mem.h"

// In the order in which a thread passes through them.
enum {
    RUN,
    BLOCKED,
    QUEUED,
    PARTS
};

struct wait_span time_split_open_wait(const struct thread_state *state, uint64_t time_ns)
{
    struct wait_span span = {state->since_ns, state->since_ns, MAX(time_ns, state->since_ns)};

    if (state->phase == PHASE_BLOCKED)
        span.woken_ns =
            state->woken_ns ? MIN(MAX(state->woken_ns, span.start_ns), span.end_ns) : span.end_ns;
    return span;
}

static void totals_at(const struct thread_state *state, uint64_t time_ns, int64_t parts[PARTS])
{
    parts[RUN] = (int64_t)state->run_ns;
    parts[BLOCKED] = (int64_t)state->blocked_ns;
    parts[QUEUED] = (int64_t)state->queued_ns;
    if (time_ns < state->since_ns) {
        // An event just after the cut did not see it. The excess went to the state that it ended.
        parts[state->phase == PHASE_RUNNING ? QUEUED : RUN] -= (int64_t)(state->since_ns - time_ns);
    } else if (state->phase == PHASE_RUNNING) {
        parts[RUN] += (int64_t)(time_ns - state->since_ns);
    } else {
        struct wait_span span = time_split_open_wait(state, time_ns);

        parts[BLOCKED] += (int64_t)(span.woken_ns - span.start_ns);
        parts[QUEUED] += (int64_t)(span.end_ns - span.woken_ns);
    }
}

// A part shrinks when an event just before the last cut was seen only after it. What was reported
// under it then has now been booked under the state that came next.
static void repay_debts(int64_t parts[PARTS])
{
    for (int i = 0; i < 2 * PARTS; i++) {
        int64_t *part = &parts[i % PARTS];

        if (*part < 0) {
            parts[(i + 1) % PARTS] += *part;
            *part = 0;
        }
    }
}

struct time_split time_split_advance(struct time_split *reported, const struct thread_state *state,
                                     uint64_t time_ns)
{
    int64_t now[PARTS];

    if (state->phase == PHASE_DEAD)
        time_ns = MIN(time_ns, state->since_ns);
    if (time_ns <= reported->until_ns)
        return (struct time_split){.until_ns = reported->until_ns};
    totals_at(state, time_ns, now);

    int64_t added[PARTS] = {
        [RUN] = now[RUN] - (int64_t)reported->run_ns,
        [BLOCKED] = now[BLOCKED] - (int64_t)reported->blocked_ns,
        [QUEUED] = now[QUEUED] - (int64_t)reported->queued_ns,
    };
    repay_debts(added);
    *reported = (struct time_split){time_ns, now[RUN], now[QUEUED], now[BLOCKED]};
    return (struct time_split){time_ns, added[RUN], added[QUEUED], added[BLOCKED]};
}

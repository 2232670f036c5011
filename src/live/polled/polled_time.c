// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/polled/polled_time.h"

#include "base/mem.h"

uint64_t polled_time_advance(struct polled_time *last, const struct task_times *times,
                             const struct task_status *status, uint64_t elapsed_ns,
                             struct thread_state *state)
{
    bool has_arrived = times->timeslices != last->times.timeslices;
    uint64_t grown_ns = times->queued_ns - last->times.queued_ns;
    uint64_t repaid_ns = MIN(grown_ns, last->foreseen_ns);
    uint64_t run_ns = MIN(times->run_ns - last->times.run_ns, elapsed_ns);
    uint64_t queued_ns = MIN(grown_ns - repaid_ns, elapsed_ns - run_ns);
    uint64_t rest_ns = elapsed_ns - run_ns - queued_ns;
    uint64_t foreseen_ns = has_arrived ? 0 : last->foreseen_ns - repaid_ns;

    // A thread that never slept was not blocked, whatever the kernel has yet to add up.
    if (last->status.letter == 'R' && status->letter == 'R' &&
        status->sleeps == last->status.sleeps) {
        bool kept_its_cpu =
            run_ns && status->preemptions == last->status.preemptions && !has_arrived;

        run_ns += kept_its_cpu ? rest_ns : 0;
        queued_ns += kept_its_cpu ? 0 : rest_ns;
        foreseen_ns += kept_its_cpu ? 0 : rest_ns;
        rest_ns = 0;
    }
    state->run_ns += run_ns;
    state->queued_ns += queued_ns;
    state->blocked_ns += rest_ns;
    // The status may be an older one.
    state->switches += times->timeslices - last->times.timeslices;
    *last = (struct polled_time){*times, *status, foreseen_ns};
    return rest_ns;
}

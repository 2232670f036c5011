// SPDX-License-Identifier: GPL-2.0-or-later
// burner ROUNDS SLEEP_MS: a thread that computes three parts in one function and one in another,
// and then sleeps, by turns. `burner` has no frame pointers, and `burner_fp` has them.
#include "workload.h"

#define STEPS_PER_LOOK 3000000

static struct {
    long rounds;
    uint64_t sleep_ns;
    uint64_t born_ns;
    uint64_t heavy_ns;
    uint64_t light_ns;
} run;

// Unlike spin_for(), it stays in its caller's own code nearly all the time.
static inline __attribute__((always_inline)) uint64_t compute_for(uint64_t ns)
{
    uint64_t began_ns = thread_cpu_ns();
    uint64_t spent_ns;

    do {
        for (volatile unsigned step = 0; step < STEPS_PER_LOOK; step++)
            continue;
        spent_ns = thread_cpu_ns() - began_ns;
    } while (spent_ns < ns);
    return spent_ns;
}

// Each makes up for what it overran in the round before.
static FRAME void heavy(uint64_t until_ns)
{
    run.heavy_ns += compute_for(until_ns > run.heavy_ns ? until_ns - run.heavy_ns : 0);
}

static FRAME void light(uint64_t until_ns)
{
    run.light_ns += compute_for(until_ns > run.light_ns ? until_ns - run.light_ns : 0);
}

static FRAME void *burn(void *unused)
{
    set_name("burning");
    for (long round = 1; round <= run.rounds; round++) {
        heavy(30 * MS * round);
        light(10 * MS * round);
        if (run.sleep_ns)
            sleep_for(run.sleep_ns);
    }
    report_life(run.born_ns);
    return unused;
}

int main(int argc, char **argv)
{
    run.rounds = number_argument(argc, argv, 1);
    run.sleep_ns = number_argument(argc, argv, 2) * MS;
    set_priority(PROMPT);
    report_ready_and_wait();

    run.born_ns = now_ns();
    join_thread(start_thread(burn, NULL));
    report("\"heavy_ns\": %" PRIu64 ", \"light_ns\": %" PRIu64, run.heavy_ns, run.light_ns);
    return 0;
}

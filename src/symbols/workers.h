// SPDX-License-Identifier: GPL-2.0-or-later
// A few threads that run jobs for one owner. They start when there is work for them, and have the
// priority of the thread that called workers_create().
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

struct workers;

// The owner embeds this, and leaves the job alone from its submission until it is done.
struct worker_job {
    void (*run)(struct worker_job *job);
    atomic_bool done;
};

// A limit of 0 is one for each physical core, up to four.
struct workers *workers_create(unsigned limit);
// Makes the reads of the jobs that have begun fail, waits for those jobs, and drops the rest.
void workers_destroy(struct workers *workers);
// False if the job cannot be taken now.
bool workers_submit(struct workers *workers, struct worker_job *job);
// Goes beyond the limit, up to eight threads, while long jobs keep others waiting. Call it often.
void workers_poll(struct workers *workers);
void workers_wait(struct workers *workers, const struct worker_job *job);

static inline bool worker_job_is_done(const struct worker_job *job)
{
    return atomic_load_explicit((atomic_bool *)&job->done, memory_order_acquire);
}

// SPDX-License-Identifier: GPL-2.0-or-later
// faulter CPU PAGES PAGES: threads "first" and "second" alternate on one CPU, touching fresh pages.
#include "workload.h"

#define ROUNDS 50

struct share {
    const char *name;
    long pages;
    pthread_barrier_t *round;
};

static void *touch_share(void *argument)
{
    const struct share *share = argument;
    set_name(share->name);
    for (int i = 0; i < ROUNDS; i++) {
        touch_fresh_pages((size_t)share->pages / ROUNDS);
        pthread_barrier_wait(share->round);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_barrier_t round;
    pthread_barrier_init(&round, NULL, 2);
    struct share first = {"first", number_argument(argc, argv, 2), &round};
    struct share second = {"second", number_argument(argc, argv, 3), &round};
    pin_to((int)number_argument(argc, argv, 1));
    report_ready_and_wait();

    pthread_t other = start_thread(touch_share, &first);
    join_thread(start_thread(touch_share, &second));
    join_thread(other);
    report("\"done\": true");
    await_line();
    return 0;
}

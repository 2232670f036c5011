// SPDX-License-Identifier: GPL-2.0-or-later
// workers THREADS MIXED [STALL_MS]: an everyday service. Each thread sleeps 2 to 18 ms, which makes
// 100 waits a second, and then takes a lock for a moment.
//
// For each line of input it reports its waits so far, by its own clocks. If MIXED is 1 it sleeps in
// three functions, two of which have frames of one size, so that only return addresses tell them
// apart. With STALL_MS, each line first keeps one thread waiting that long for a lock.
#include <stdatomic.h>
#include <stdlib.h>

#include "workload.h"

enum place {
    FOR_REQUEST,
    FOR_TIMER,
    FOR_RETRY,
    PLACES
};

struct worker {
    pthread_mutex_t lock;
    unsigned seed;
    bool is_mixed;
    _Atomic uint64_t slept_ns[PLACES];
    _Atomic uint64_t waits;
    _Atomic uint64_t longest_lock_ns;
} __attribute__((aligned(64)));

static pthread_mutex_t shared_lock = PTHREAD_MUTEX_INITIALIZER;

static FRAME void await_request(struct worker *worker, uint64_t ns)
{
    worker->slept_ns[FOR_REQUEST] += sleep_for(ns);
}

static FRAME void await_timer(struct worker *worker, uint64_t ns)
{
    worker->slept_ns[FOR_TIMER] += sleep_for(ns);
}

static FRAME void back_off(struct worker *worker, uint64_t ns)
{
    volatile char message[256];

    message[0] = 0;
    worker->slept_ns[FOR_RETRY] += sleep_for(ns) + (uint64_t)message[0];
}

static FRAME void take_lock(struct worker *worker)
{
    uint64_t began_ns = now_ns();

    pthread_mutex_lock(&worker->lock);

    uint64_t waited_ns = now_ns() - began_ns;
    pthread_mutex_unlock(&worker->lock);
    if (waited_ns > worker->longest_lock_ns)
        worker->longest_lock_ns = waited_ns;
    pthread_mutex_lock(&shared_lock);
    worker->waits++;
    pthread_mutex_unlock(&shared_lock);
}

static void *work(void *argument)
{
    struct worker *worker = argument;

    set_name("worker");
    for (;;) {
        uint64_t ns = 2 * MS + (uint64_t)rand_r(&worker->seed) % (16 * MS);
        int tenth = worker->is_mixed ? rand_r(&worker->seed) % 10 : 0;

        if (tenth < 6)
            await_request(worker, ns);
        else if (tenth < 9)
            await_timer(worker, ns);
        else
            back_off(worker, ns);
        take_lock(worker);
    }
    return NULL;
}

// From the moment that the worker asks for the lock, which glibc shows by a 2.
static FRAME void stall(struct worker *worker, uint64_t ns)
{
    worker->longest_lock_ns = 0;
    pthread_mutex_lock(&worker->lock);
    while (__atomic_load_n(&worker->lock.__data.__lock, __ATOMIC_RELAXED) != 2)
        sleep_for(100 * US);
    sleep_for(ns);

    uint64_t waits = worker->waits;
    pthread_mutex_unlock(&worker->lock);
    while (worker->waits == waits)
        sleep_for(100 * US);
}

int main(int argc, char **argv)
{
    long count = number_argument(argc, argv, 1);
    bool is_mixed = number_argument(argc, argv, 2);
    uint64_t stall_ns = argc > 3 ? (uint64_t)number_argument(argc, argv, 3) * MS : 0;
    struct worker *workers = aligned_alloc(64, (size_t)count * sizeof(*workers));

    require(workers, "aligned_alloc");
    for (long i = 0; i < count; i++) {
        workers[i] = (struct worker){
            .lock = PTHREAD_MUTEX_INITIALIZER, .seed = (unsigned)i + 1, .is_mixed = is_mixed};
        start_thread(work, &workers[i]);
    }
    report_ready_and_wait();
    for (;;) {
        uint64_t slept_ns[PLACES] = {0};
        uint64_t waits = 0;

        if (stall_ns)
            stall(workers, stall_ns);
        for (long i = 0; i < count; i++) {
            waits += workers[i].waits;
            for (int place = 0; place < PLACES; place++)
                slept_ns[place] += workers[i].slept_ns[place];
        }
        report("\"waits\": %" PRIu64 ", \"await_request\": %" PRIu64 ", \"await_timer\": %" PRIu64
               ", \"back_off\": %" PRIu64 ", \"stall_ns\": %" PRIu64,
               waits, slept_ns[FOR_REQUEST], slept_ns[FOR_TIMER], slept_ns[FOR_RETRY],
               (uint64_t)workers->longest_lock_ns);
        await_line();
    }
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "run/syncer.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/background.h"
#include "base/clock.h"
#include "base/mem.h"

#define PERIOD_NS (2 * NS_PER_S)

struct syncer {
    int fd;
    off_t synced_size;
    atomic_int failure;
    sem_t stop;
    pthread_t thread;
};

static off_t size_of(int fd)
{
    struct stat status;

    return fstat(fd, &status) ? -1 : status.st_size;
}

static void sync_if_grown(struct syncer *syncer)
{
    off_t size = size_of(syncer->fd);

    if (size != syncer->synced_size && fdatasync(syncer->fd) && errno != EINVAL && errno != EROFS)
        syncer->failure = -errno;
    syncer->synced_size = size;
}

static void *run(void *argument)
{
    struct syncer *syncer = argument;

    pthread_setname_np(pthread_self(), "perftop-sync");
    for (;;) {
        struct timespec due = clock_timespec(clock_read_ns(CLOCK_MONOTONIC) + PERIOD_NS);

        if (!sem_clockwait(&syncer->stop, CLOCK_MONOTONIC, &due))
            return NULL;
        sync_if_grown(syncer);
    }
}

int syncer_create(int fd, bool synced, struct syncer **out)
{
    struct syncer *syncer = NEW(struct syncer);

    syncer->fd = fd;
    syncer->synced_size = synced ? size_of(fd) : 0;
    sem_init(&syncer->stop, 0, 0);

    int result = background_start(&syncer->thread, run, syncer);

    if (result)
        free(syncer);
    else
        *out = syncer;
    return result;
}

int syncer_failure(const struct syncer *syncer)
{
    return syncer ? syncer->failure : 0;
}

int syncer_destroy(struct syncer *syncer, bool finish)
{
    if (!syncer)
        return 0;
    sem_post(&syncer->stop);
    pthread_join(syncer->thread, NULL);
    if (finish)
        sync_if_grown(syncer);

    int result = syncer->failure;

    sem_destroy(&syncer->stop);
    free(syncer);
    return result;
}

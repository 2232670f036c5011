// SPDX-License-Identifier: GPL-2.0-or-later
// Records a generated machine of 10,000 threads, 100 of them active, and prints what that costs.
//
// usage: snapshot_bench [INTERVALS]     3,600 by default
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/mem.h"
#include "model/total.h"
#include "snapshot/history.h"
#include "snapshot/reader.h"
#include "snapshot/writer.h"
#include "tests/unit/fake_world.h"

#define SLEEPING_INTERVALS 300

// CPU time, which other programs disturb less than the wall clock.
static double cpu_ms(void)
{
    return (double)clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) / NS_PER_MS;
}

static double peak_mb(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss * 1024 / 1e6;
}

static void check(int result, const struct error *error)
{
    if (result) {
        fprintf(stderr, "snapshot_bench: %s\n", error->message);
        exit(1);
    }
}

static void record(int fd, uint64_t count)
{
    struct world *world = world_create(&(struct world_options){1, 500, 20, 100, false});
    struct writer *writer = NULL;
    struct error error;
    double spent_ms = 0;

    check(writer_create(fd, "the file", world_session(world), &writer, &error), &error);
    for (uint64_t i = 0; i < count; i++) {
        const struct interval *interval = world_next(world);

        spent_ms -= cpu_ms();
        check(writer_append(writer, interval, &error), &error);
        spent_ms += cpu_ms();
        interval_unref(interval);
    }
    check(writer_finish(writer, &error), &error);
    printf("write %" PRIu64 " intervals: %.1f MB, %.2f ms each, peak memory %.0f MB\n", count,
           (double)writer_bytes(writer) / 1e6, spent_ms / (double)count, peak_mb());
    writer_destroy(writer);
    world_destroy(world);
}

static void replay(int fd, uint64_t count)
{
    char *path = mem_printf("/proc/self/fd/%d", fd);
    const struct interval *total = NULL, *last = NULL;
    struct reader *reader = NULL;
    struct error error;
    double start_ms = cpu_ms();

    check(reader_open(path, &reader, &error), &error);

    struct source *source = reader_source(reader);
    double opened_ms = cpu_ms();
    check(source->ops->load(source, count - 1, &last, &error), &error);
    double loaded_ms = cpu_ms(), loaded_mb = peak_mb();
    check(source->ops->total(source, (struct source_range){0, count}, &total, &error), &error);
    printf("open: %.0f ms; the last interval: %.0f ms, peak memory %.0f MB; "
           "the total: %.0f ms, peak memory %.0f MB\n",
           opened_ms - start_ms, loaded_ms - opened_ms, loaded_mb, cpu_ms() - loaded_ms, peak_mb());
    interval_unref(last);
    interval_unref(total);
    reader_destroy(reader);
    free(path);
}

static void append_sleepers(int fd, uint64_t count)
{
    struct world *world = world_create(&(struct world_options){1, 500, 20, 0, false});
    struct history *history = history_create(world_session(world), HISTORY_DEFAULT_BYTES);
    struct total *total = total_create();
    struct error error;
    double history_ms = 0, total_ms = 0;

    (void)fd;
    for (uint64_t i = 0; i < count; i++) {
        const struct interval *interval = world_next(world);
        double start_ms = cpu_ms();

        check(history_append(history, interval, &error), &error);
        double middle_ms = cpu_ms();
        total_add(total, interval);
        total_ms += cpu_ms() - middle_ms;
        history_ms += middle_ms - start_ms;
        interval_unref(interval);
    }
    printf("append 10,000 sleepers: to a history %.2f ms, to a total %.2f ms\n",
           history_ms / (double)count, total_ms / (double)count);
    total_destroy(total);
    history_destroy(history);
    world_destroy(world);
}

// In a process of its own, so that its peak memory is its own.
static bool run_apart(void (*step)(int, uint64_t), int fd, uint64_t count)
{
    int status = 0;
    pid_t child = fork();

    if (!child) {
        step(fd, count);
        exit(0);
    }
    return child > 0 && waitpid(child, &status, 0) == child && !status;
}

int main(int argc, char **argv)
{
    uint64_t count = argc > 1 ? strtoull(argv[1], NULL, 10) : 3600;
    FILE *file = tmpfile();

    if (!file || !count) {
        fputs("usage: snapshot_bench [INTERVALS], with a writable /tmp\n", stderr);
        return 2;
    }

    bool ok = run_apart(record, fileno(file), count) && run_apart(replay, fileno(file), count) &&
              run_apart(append_sleepers, -1, SLEEPING_INTERVALS);
    fclose(file);
    return !ok;
}

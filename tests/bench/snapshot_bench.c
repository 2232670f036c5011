// SPDX-License-Identifier: GPL-2.0-or-later
// Records a generated machine of 10,000 threads, 100 of them active.
//
// usage: snapshot_bench FILE INTERVALS
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "snapshot/writer.h"
#include "tests/unit/fake_world.h"

static int record(int fd, const char *name, uint64_t count, struct error *error)
{
    struct world *world = world_create(&(struct world_options){1, 500, 20, 100, false});
    struct writer *writer = NULL;
    int result = writer_create(fd, name, world_session(world), &writer, error);

    for (uint64_t i = 0; i < count && !result; i++) {
        const struct interval *interval = world_next(world);

        result = writer_append(writer, interval, error);
        interval_unref(interval);
    }
    if (!result)
        result = writer_finish(writer, error);
    writer_destroy(writer);
    world_destroy(world);
    return result;
}

int main(int argc, char **argv)
{
    uint64_t count = argc == 3 ? strtoull(argv[2], NULL, 10) : 0;
    int fd = count ? open(argv[1], O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
    struct error error;

    if (fd < 0) {
        fputs("usage: snapshot_bench FILE INTERVALS, where FILE is new\n", stderr);
        return 2;
    }

    int result = record(fd, argv[1], count, &error);

    if (result)
        fprintf(stderr, "snapshot_bench: %s\n", error.message);
    close(fd);
    return result != 0;
}

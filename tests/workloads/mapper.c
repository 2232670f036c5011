// SPDX-License-Identifier: GPL-2.0-or-later
// mapper COUNT rising|falling|random FORKS
// At the first line, maps so many separate pages of its own file as code, in that order of address.
// At the second, forks so many children, one at a time, that each map one more.
//
// mapper lock FILE CODE
// At the first line, maps CODE as code, and then holds its mmap lock until the FUSE mount of FILE
// answers: a direct mapping of the file waits for a page that a read has locked.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define BATCH 250

static void map_code(char *address, int fd)
{
    require(mmap(address, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, 0) != MAP_FAILED,
            "mmap");
}

static void map_many(long count, const char *order, long forks)
{
    long page = sysconf(_SC_PAGESIZE);
    char *base = mmap(NULL, count * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int fd = open("/proc/self/exe", O_RDONLY);

    require(base != MAP_FAILED && fd >= 0, "room and a file");
    report_ready_and_wait();
    for (long i = 0; i < count; i++) {
        // A prime that divides no count in use visits each page once.
        long scattered = i * 7919 % count;

        map_code(base + page * (!strcmp(order, "rising")    ? i
                                : !strcmp(order, "falling") ? count - 1 - i
                                                            : scattered),
                 fd);
        // Slowly enough for a listener to miss none.
        if (i % BATCH == BATCH - 1)
            sleep_for(4 * MS);
    }
    report("\"mapped\": %ld", count);
    await_line();
    for (long i = 0; i < forks; i++) {
        pid_t child = fork();

        if (!child) {
            map_code(base, fd);
            _exit(0);
        }
        require(waitpid(child, NULL, 0) == child, "fork");
    }
    report("\"forked\": %ld", forks);
    await_line();
}

static void *read_byte(void *fd)
{
    char byte;

    require(read(*(int *)fd, &byte, 1) == 1, "read");
    return NULL;
}

static void lock_memory_map(const char *path, const char *code)
{
    int cached = open(path, O_RDONLY), direct = open(path, O_RDONLY | O_DIRECT);

    require(cached >= 0 && direct >= 0, "open");
    report_ready_and_wait();
    require(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(code, O_RDONLY), 0) !=
                MAP_FAILED,
            "mmap");
    start_thread(read_byte, &cached);
    for (;;) {
        munmap(mmap(NULL, 1, PROT_READ, MAP_PRIVATE, direct, 0), 1);
        sleep_for(MS);
    }
}

int main(int argc, char **argv)
{
    require(argc == 4, "three arguments");
    if (!strcmp(argv[1], "lock"))
        lock_memory_map(argv[2], argv[3]);
    map_many(number_argument(argc, argv, 1), argv[2], number_argument(argc, argv, 3));
    return 0;
}

// SPDX-License-Identifier: GPL-2.0-or-later
// dozer MS: sleeps that long in doze(), and prints how long it took. It links statically.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static long long now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

__attribute__((noinline)) static long long doze(long ms)
{
    long long start = now_ns();

    nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000}, NULL);
    return now_ns() - start;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    printf("{\"ns\": %lld}\n", doze(strtol(argv[1], NULL, 10)));
    return 0;
}

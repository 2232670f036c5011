// SPDX-License-Identifier: GPL-2.0-or-later
// inliner [ROUNDS]: sleeps at two lines of an inlined function, for 30 and for 60 ms.
#include <stdlib.h>
#include <unistd.h>

#define INLINED static inline __attribute__((always_inline))

INLINED void doze(int ms)
{
    usleep(ms * 1000); // place: doze
}

INLINED void fetch(void)
{
    doze(30); // place: short
    doze(60); // place: long
}

static __attribute__((noinline, used)) void serve(void)
{
    fetch(); // place: serve
    __asm__ volatile("");
}

int main(int argc, char **argv)
{
    if (write(STDOUT_FILENO, "{}\n", 3) < 0)
        return 1;
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : -1; left; left--)
        serve(); // place: main
    return 0;
}

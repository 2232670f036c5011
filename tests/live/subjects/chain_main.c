// SPDX-License-Identifier: GPL-2.0-or-later
// chain [MS]: sleeps once. Without an argument, it first answers a line of input, and sleeps long.
#include <stdlib.h>
#include <unistd.h>

void g(long ms);

int main(int argc, char **argv)
{
    char byte;

    if (argc < 2 && (write(1, "{}\n", 3) < 0 || read(0, &byte, 1) < 1 || write(1, "{}\n", 3) < 0))
        return 1;
    g(argc < 2 ? 600000 : strtol(argv[1], NULL, 10));
    return 0;
}

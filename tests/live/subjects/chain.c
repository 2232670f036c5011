// SPDX-License-Identifier: GPL-2.0-or-later
// g > f > nanosleep. f is static and lies after an exported function; -Df=NAME renames it, and
// -DSYMBOL='"NAME"' gives it any symbol at all.
#include <time.h>

void neighbour(void);
void g(long ms);

void neighbour(void)
{
    __asm__ volatile("nop");
}

#ifdef SYMBOL
static void f(long ms) __asm__(SYMBOL);
#endif

static __attribute__((noinline)) void f(long ms)
{
    nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000}, NULL);
}

#ifdef CONSTRUCTOR_MS
static __attribute__((constructor)) void construct(void)
{
    f(CONSTRUCTOR_MS);
    __asm__ volatile("");
}
#endif

void g(long ms)
{
    f(ms);
    __asm__ volatile(""); // or the call would become a jump
}

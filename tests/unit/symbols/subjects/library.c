// SPDX-License-Identifier: GPL-2.0-or-later
// middle > hidden > the caller's function. `hidden` is static, and lies after an exported function.
void middle(void (*next)(void));
void neighbour(void);

void neighbour(void)
{
    __asm__ volatile("nop");
}

static __attribute__((noinline)) void hidden(void (*next)(void))
{
    next();
    __asm__ volatile("");
}

void middle(void (*next)(void))
{
    hidden(next);
    __asm__ volatile("");
}

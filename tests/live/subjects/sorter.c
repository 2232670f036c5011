// SPDX-License-Identifier: GPL-2.0-or-later
// Sorts for ever, in functions that are inlined into each other.
#include <stdint.h>
#include <stdio.h>

#define COUNT 4096

static uint32_t items[COUNT];

static inline uint32_t next_random(uint32_t *state)
{
    *state ^= *state << 13;
    *state ^= *state >> 17;
    return *state ^= *state << 5;
}

static inline void swap(int a, int b)
{
    uint32_t kept = items[a];

    items[a] = items[b];
    items[b] = kept;
}

static inline __attribute__((always_inline)) void sift(int at, int end)
{
    for (int child; (child = 2 * at + 1) < end; at = child) {
        if (child + 1 < end && items[child + 1] > items[child])
            child++;
        if (items[at] >= items[child])
            return;
        swap(at, child);
    }
}

static __attribute__((noinline)) void sort(void)
{
    for (int at = COUNT / 2; at--;)
        sift(at, COUNT);
    for (int end = COUNT; --end;) {
        swap(0, end);
        sift(0, end);
    }
}

int main(void)
{
    puts("{}");
    fflush(stdout);
    for (uint32_t state = 1;; sort())
        for (int i = 0; i < COUNT; i++)
            items[i] = next_random(&state);
}

// SPDX-License-Identifier: GPL-2.0-or-later
// Clocks, in nanoseconds.
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)
#define CLOCK_OFFSETS_PATH "/proc/self/timens_offsets"

static inline uint64_t clock_read_ns(clockid_t clock)
{
    struct timespec now = {0};

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + now.tv_nsec;
}

// How far a time namespace has put this process's clocks ahead of the kernel's. They may wrap.
extern struct clock_offsets {
    uint64_t monotonic_ns;
    uint64_t boot_ns;
} clock_offsets;

// The kernel's own CLOCK_MONOTONIC, which stamps everything that comes from it.
static inline uint64_t clock_now_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC) - clock_offsets.monotonic_ns;
}

static inline struct timespec clock_timespec(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / NS_PER_S), .tv_nsec = (long)(ns % NS_PER_S)};
}

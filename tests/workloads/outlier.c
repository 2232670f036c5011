// SPDX-License-Identifier: GPL-2.0-or-later
// outlier: one wait of 500 ms in the middle of 5,000 short ones.
#include "workload.h"

static FRAME void short_waits(void)
{
    for (int i = 0; i < 2500; i++)
        sleep_for(50 * US);
}

static FRAME uint64_t long_wait(void)
{
    return sleep_for(500 * MS);
}

int main(void)
{
    set_priority(PROMPT);
    short_waits();
    uint64_t long_ns = long_wait();
    short_waits();
    report("\"long_ns\": %" PRIu64, long_ns);
    return 0;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/headline.h"

// The kinds of trouble are the reasons, and these.
enum {
    TROUBLE_UNDER_LOCK = REASON_COUNT,
    TROUBLE_COUNT,
};

struct trouble {
    const struct row *longest;
    uint64_t ns;
    size_t object_count;
};

static unsigned trouble_of(const struct cause *cause)
{
    if (cause->detail == DETAIL_UNDER_LOCK && cause->reason != REASON_LOCK)
        return TROUBLE_UNDER_LOCK;
    // Both are for want of a CPU.
    return cause->reason == REASON_WAKEUP ? REASON_PREEMPTED : cause->reason;
}

// A thread that runs ten times as long as it waits is simply running.
static bool holds_up(const struct trouble *trouble, const struct row *row)
{
    if (!trouble->longest)
        return false;

    const struct wait_sum *longest = trouble->longest->wait;
    // Every thread queues a little in both ways, so one of them has to matter by itself.
    uint64_t ns = longest->cause.kind == KIND_QUEUED ? longest->felt_ns : trouble->ns;

    return time_matters(ns, row_span_ns(row)) &&
           trouble->ns >= MIN(row->usage->run_ns, row->interval->elapsed_ns) / 10;
}

struct headline headline_choose(const struct row *row, const struct row_list *waits)
{
    struct trouble troubles[TROUBLE_COUNT] = {0};
    const struct trouble *worst = NULL;

    VECTOR_FOR_EACH (wait, waits) {
        const struct wait_sum *sum = wait->wait;
        struct trouble *trouble = &troubles[trouble_of(&sum->cause)];

        if (!cause_is_delay(&sum->cause))
            continue;
        if (!trouble->longest || sum->felt_ns > trouble->longest->wait->felt_ns)
            trouble->longest = wait;
        trouble->ns += sum->felt_ns;
        trouble->object_count += sum->cause.object != NULL;
    }
    FOR_EACH (trouble, troubles, TROUBLE_COUNT)
        if (holds_up(trouble, row) && (!worst || trouble->ns > worst->ns))
            worst = trouble;
    // The lock's own line says where its holder waits.
    if (worst == &troubles[TROUBLE_UNDER_LOCK] && holds_up(&troubles[REASON_LOCK], row))
        worst = &troubles[REASON_LOCK];
    if (!worst)
        return (struct headline){0};

    const struct wait_sum *longest = worst->longest->wait;
    bool is_spread = longest->cause.object && longest->felt_ns < worst->ns / 2;
    return (struct headline){worst->longest, is_spread ? worst->object_count - 1 : 0};
}

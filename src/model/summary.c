// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/summary.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/mem.h"

static struct amount percent(const char *mark, uint64_t part, uint64_t whole)
{
    struct amount amount = amount_percent(part, whole);
    struct amount marked;

    if (scale_rounded(part, 1, whole) == UNKNOWN)
        return amount;
    snprintf(marked.text, sizeof(marked.text), "%s%.20s%%", mark, amount.text);
    return marked;
}

static struct figure steal_figure(const struct interval *interval)
{
    uint64_t steal_ns = 0;
    uint64_t all_ns = 0;

    FOR_EACH (cpu, interval->cpus, interval->cpu_count) {
        if (cpu->steal_ns != UNKNOWN) {
            steal_ns += cpu->steal_ns;
            all_ns += interval->elapsed_ns;
        }
    }
    return (struct figure){"steal", percent("", steal_ns, all_ns), steal_ns > all_ns / 20};
}

static void describe_load(struct figure *figure, const struct interval *interval)
{
    uint64_t elapsed_ns = interval->elapsed_ns;
    struct usage sum = {0};
    uint64_t processes = 0;
    uint64_t threads = 0;

    FOR_EACH (process, interval->processes, interval->process_count) {
        processes += !process->exited;
        FOR_EACH (thread, process->threads, process->thread_count) {
            threads += !thread->exited;
            sum.run_ns += thread->usage->run_ns;
            sum.queued_ns += thread->usage->queued_ns;
            sum.blocked_ns += thread->usage->blocked_ns;
            sum.switches += thread->usage->switches;
        }
    }
    *figure++ = (struct figure){"running", amount_ratio(sum.run_ns, elapsed_ns), false};
    *figure++ = (struct figure){"queued", amount_ratio(sum.queued_ns, elapsed_ns), false};
    *figure++ = (struct figure){"blocked", amount_ratio(sum.blocked_ns, elapsed_ns), false};
    *figure++ = steal_figure(interval);
    *figure++ = (struct figure){"threads", amount_exact(threads), false};
    *figure++ = (struct figure){"processes", amount_exact(processes), false};
    *figure = (struct figure){
        "switches/s", amount_count(scale_rounded(sum.switches, NS_PER_S, elapsed_ns)), false};
}

void summary_init(struct summary *summary, const struct interval *interval)
{
    const struct losses *lost = &interval->lost;
    uint64_t all_lost = lost->stacks + lost->threads + lost->events;
    uint64_t elapsed_ns = interval->elapsed_ns;

    *summary = (struct summary){.cost = {
                                    {"self", percent("", interval->self_ns, elapsed_ns), false},
                                    {"hooks", percent("~", interval->hooks_ns, elapsed_ns), false},
                                    {"lost", amount_count(all_lost), all_lost > 0},
                                }};
    describe_load(summary->load, interval);
    if (all_lost)
        snprintf(summary->losses, sizeof(summary->losses),
                 "lost: %" PRIu64 " stacks, %" PRIu64 " threads, %" PRIu64 " events", lost->stacks,
                 lost->threads, lost->events);
}

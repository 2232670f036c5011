// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/summary.h"

#include <inttypes.h>
#include <stdio.h>

#include "analysis/stall_sum.h"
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

// When nothing lives any more, the count is of what did. `more` says that it is a lower bound.
static struct figure count_figure(const char *label, uint64_t living, uint64_t all, bool more)
{
    struct figure figure = {label, amount_exact(living), false};

    if (!living && all)
        snprintf(figure.value.text, sizeof(figure.value.text), "%" PRIu64 "%s exited", all,
                 more ? "+" : "");
    return figure;
}

static struct figure stalled_figure(const struct stall_sum *stalls, uint64_t elapsed_ns)
{
    struct figure figure = {.label = "stalled"};

    snprintf(figure.value.text, sizeof(figure.value.text), "%s%.30s",
             stall_sum_is_estimate(stalls) ? "~" : "",
             amount_ratio(stalls->stalled_ns, elapsed_ns).text);
    return figure;
}

static void describe_load(struct figure *figure, const struct interval *interval)
{
    uint64_t elapsed_ns = interval->elapsed_ns;
    struct usage sum = {0};
    uint64_t processes = 0;
    uint64_t threads = 0;
    uint64_t all_processes = 0;
    uint64_t all_threads = 0;
    bool folded = false;
    struct stall_sum stalls = {0};

    FOR_EACH (process, interval->processes, interval->process_count) {
        processes += !process->exited;
        all_processes += MAX(process->folded_count, 1);
        all_threads += MAX(process->folded_count, process->thread_count);
        FOR_EACH (thread, process->threads, process->thread_count) {
            threads += !thread->exited;
            folded |= !thread->tid;
            FOR_EACH (wait, thread->waits, thread->wait_count)
                stall_sum_add_wait(&stalls, wait);
            sum.run_ns += thread->usage->run_ns;
            sum.queued_ns += thread->usage->queued_ns;
            sum.blocked_ns += thread->usage->blocked_ns;
            sum.switches += thread->usage->switches;
        }
    }
    *figure++ = (struct figure){"running", amount_ratio(sum.run_ns, elapsed_ns), false};
    *figure++ = (struct figure){"queued", amount_ratio(sum.queued_ns, elapsed_ns), false};
    *figure++ = (struct figure){"blocked", amount_ratio(sum.blocked_ns, elapsed_ns), false};
    *figure++ = stalled_figure(&stalls, elapsed_ns);
    *figure++ = steal_figure(interval);
    *figure++ = count_figure("threads", threads, all_threads, folded);
    *figure++ = count_figure("processes", processes, all_processes, false);
    *figure = (struct figure){
        "switches/s", amount_count(scale_rounded(sum.switches, NS_PER_S, elapsed_ns)), false};
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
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
                 "lost: %" PRIu64 " stack%s, %" PRIu64 " thread%s, %" PRIu64 " event%s",
                 lost->stacks, plural(lost->stacks), lost->threads, plural(lost->threads),
                 lost->events, plural(lost->events));
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/stat/runs.h"

#include <math.h>

#include "analysis/rollup.h"
#include "model/region_sums.h"

// Welford's method, which loses no digits to large counts.
void spread_add(struct spread *spread, uint64_t amount)
{
    long double distance = (long double)amount - spread->mean;

    if (amount == UNKNOWN)
        return;
    spread->mean += distance / (long double)++spread->count;
    spread->squares += distance * ((long double)amount - spread->mean);
}

uint64_t spread_mean(const struct spread *spread)
{
    return spread->count ? (uint64_t)roundl(spread->mean) : UNKNOWN;
}

double spread_deviation(const struct spread *spread)
{
    return spread->count < 2 ? NAN
                             : (double)sqrtl(spread->squares / (long double)(spread->count - 1));
}

void stat_add_cgroup(struct stat_summary *summary, const char *name, uint64_t id, const char *path)
{
    VECTOR_PUSH(&summary->cgroups,
                (struct stat_row){.name = name, .cgroup_id = id, .path = text_from(path)});
}

// One run's amounts for a cgroup itself, without those below it.
struct cgroup_share {
    struct usage usage;
    uint64_t reason_ns[REASON_COUNT];
};

// Shares are indexed like the total's cgroups. The last is for time in none of them.
static struct cgroup_share *share_of(const struct interval *total, struct cgroup_share *shares,
                                     uint64_t id)
{
    const struct cgroup *cgroup = interval_find_cgroup(total, id);

    return &shares[cgroup ? (size_t)(cgroup - total->cgroups) : total->cgroup_count];
}

static void share_out(const struct interval *total, const struct thread *thread,
                      struct cgroup_share *shares)
{
    if (!thread->stay_count)
        usage_add(&share_of(total, shares, thread->cgroup_id)->usage, thread->usage);
    FOR_EACH (stay, thread->stays, thread->stay_count)
        usage_add(&share_of(total, shares, stay->cgroup_id)->usage, &stay->usage);
    FOR_EACH (wait, thread->waits, thread->wait_count)
        if (wait->cause.kind != KIND_RUN)
            share_of(total, shares, wait->cause.cgroup_id)->reason_ns[wait->cause.reason] +=
                wait->ns;
}

static bool row_covers(const struct stat_row *row, const struct interval *total, size_t share)
{
    const struct cgroup *cgroup = share < total->cgroup_count ? &total->cgroups[share] : NULL;

    for (int depth = 0; row->name && cgroup && depth < MAX_CGROUP_DEPTH; depth++) {
        if (cgroup->id == row->cgroup_id || (row->path && text_equal(cgroup->path, row->path)))
            return true;
        cgroup = interval_find_cgroup(total, cgroup->parent_id);
    }
    return !row->name;
}

static void add_to_row(struct stat_row *row, const struct interval *total,
                       const struct cgroup_share *shares)
{
    struct usage usage = {0};

    for (size_t i = 0; i <= total->cgroup_count; i++) {
        if (!row_covers(row, total, i))
            continue;
        usage_add(&usage, &shares[i].usage);
        for (int reason = 0; reason < REASON_COUNT; reason++)
            row->reason_ns[reason] += shares[i].reason_ns[reason];
    }
    usage_add(&row->sum, &usage);
    spread_add(&row->run_ns, usage.run_ns);
    spread_add(&row->queued_ns, usage.queued_ns);
    spread_add(&row->blocked_ns, usage.blocked_ns);
    spread_add(&row->switches, usage.switches);
    for (unsigned i = 0; i < total->session->event_count; i++)
        spread_add(&row->counts[i], usage_count(&usage, i));
}

static void add_regions(struct stat_summary *summary, const struct interval *total)
{
    for (size_t i = 0; i < total->region_count; i++) {
        if (i == summary->regions.count)
            VECTOR_PUSH(&summary->regions, (struct region){0});
        summary->regions.items[i].name = total->regions[i].name;
        passes_add(&summary->regions.items[i].passes, &total->regions[i].passes);
    }
}

void stat_add_run(struct stat_summary *summary, const struct interval *total, uint64_t elapsed_ns)
{
    struct cgroup_share *shares = mem_alloc(total->cgroup_count + 1, sizeof(*shares));

    FOR_EACH (process, total->processes, total->process_count)
        FOR_EACH (thread, process->threads, process->thread_count)
            share_out(total, thread, shares);
    add_to_row(&summary->whole, total, shares);
    VECTOR_FOR_EACH (row, &summary->cgroups)
        add_to_row(row, total, shares);
    free(shares);
    add_regions(summary, total);
    spread_add(&summary->elapsed_ns, elapsed_ns);
    summary->elapsed_sum_ns += elapsed_ns;
    summary->lost.stacks += total->lost.stacks;
    summary->lost.threads += total->lost.threads;
    summary->lost.events += total->lost.events;
    interval_unref(summary->last);
    summary->last = interval_ref(total);
}

struct interval stat_regions(const struct stat_summary *summary)
{
    return (struct interval){
        .session = summary->last->session,
        .elapsed_ns = summary->elapsed_sum_ns,
        .regions = summary->elapsed_ns.count > 1 ? summary->regions.items : summary->last->regions,
        .region_count = summary->regions.count,
    };
}

void stat_deinit(struct stat_summary *summary)
{
    VECTOR_FOR_EACH (row, &summary->cgroups)
        text_unref(row->path);
    VECTOR_FREE(&summary->cgroups);
    VECTOR_FREE(&summary->regions);
    interval_unref(summary->last);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/rollup.h"

#include "base/mem.h"

void process_usage(const struct process *process, struct usage *out)
{
    *out = (struct usage){0};
    FOR_EACH (thread, process->threads, process->thread_count)
        usage_add(out, thread->usage);
}

static void charge(const struct interval *interval, struct cgroup_sum *sums, uint64_t id,
                   const struct usage *usage, size_t thread_count)
{
    const struct cgroup *cgroup = interval_find_cgroup(interval, id);

    if (!cgroup)
        return;
    if (usage)
        usage_add(&sums[cgroup - interval->cgroups].usage, usage);
    sums[cgroup - interval->cgroups].thread_count += thread_count;
}

struct cgroup_sum *cgroup_sums_create(const struct interval *interval)
{
    struct cgroup_sum *own = mem_alloc(interval->cgroup_count, sizeof(*own));
    struct cgroup_sum *sums = mem_alloc(interval->cgroup_count, sizeof(*sums));

    FOR_EACH (process, interval->processes, interval->process_count) {
        FOR_EACH (thread, process->threads, process->thread_count) {
            charge(interval, own, thread->cgroup_id, thread->stay_count ? NULL : thread->usage,
                   !thread->exited);
            FOR_EACH (stay, thread->stays, thread->stay_count)
                charge(interval, own, stay->cgroup_id, &stay->usage, 0);
        }
    }
    for (size_t i = 0; i < interval->cgroup_count; i++) {
        const struct cgroup *cgroup = &interval->cgroups[i];

        for (int depth = 0; cgroup && depth < MAX_CGROUP_DEPTH; depth++) {
            charge(interval, sums, cgroup->id, &own[i].usage, own[i].thread_count);
            cgroup = interval_find_cgroup(interval, cgroup->parent_id);
        }
    }
    free(own);
    return sums;
}

bool cgroup_is_within(const struct interval *interval, uint64_t id, uint64_t ancestor_id)
{
    for (int depth = 0; id != ancestor_id && depth < MAX_CGROUP_DEPTH; depth++) {
        const struct cgroup *cgroup = interval_find_cgroup(interval, id);

        if (!cgroup)
            return false;
        id = cgroup->parent_id;
    }
    return id == ancestor_id;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/scope.h"

#include "base/mem.h"
#include "model/rollup.h"

bool scope_has_cgroup(struct scope_walk *walk, uint64_t cgroup_id)
{
    if (!walk->scope.cgroup_id)
        return true;
    if (cgroup_id != walk->last_cgroup_id) {
        walk->last_cgroup_id = cgroup_id;
        walk->last_within = cgroup_is_within(walk->interval, cgroup_id, walk->scope.cgroup_id);
    }
    return walk->last_within;
}

const struct usage *scope_usage(struct scope_walk *walk, const struct thread *thread,
                                struct arena *arena)
{
    struct usage *sum = NULL;

    if (!walk->scope.cgroup_id || !thread->stay_count)
        return scope_has_cgroup(walk, thread->cgroup_id) ? thread->usage : NULL;
    FOR_EACH (stay, thread->stays, thread->stay_count) {
        if (!scope_has_cgroup(walk, stay->cgroup_id))
            continue;
        if (!sum)
            sum = ARENA_NEW(arena, struct usage, 1);
        usage_add(sum, &stay->usage);
    }
    return sum;
}

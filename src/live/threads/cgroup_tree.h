// SPDX-License-Identifier: GPL-2.0-or-later
// The cgroups that the kernel has named: their ids, parents and paths. For the totals thread.
#pragma once

#include "base/mem.h"
#include "collect/record_source.h"
#include "model/interval.h"

struct cgroup_tree {
    struct table nodes;
    uint64_t root_id; // the group whose path is "/"
    size_t count_after_sweep;
    uint32_t round;
    VECTOR(struct cgroup) listed; // in this round
};

void cgroup_tree_init(struct cgroup_tree *tree, uint64_t root_id);
void cgroup_tree_deinit(struct cgroup_tree *tree);
void cgroup_tree_learn(struct cgroup_tree *tree, const struct notice *notice);
// NULL if unknown. The groups above it must have been learnt.
const struct text *cgroup_tree_path(struct cgroup_tree *tree, uint64_t id);
// Whether the group is one of `ancestors` (a table by id), or lies below one.
bool cgroup_tree_is_below(const struct cgroup_tree *tree, uint64_t id,
                          const struct table *ancestors);

// A round gathers the groups that are in use, with their ancestors, in `listed`.
void cgroup_tree_begin_round(struct cgroup_tree *tree);
void cgroup_tree_use(struct cgroup_tree *tree, uint64_t id);
// Copies the round's groups into an interval.
void cgroup_tree_fill(struct cgroup_tree *tree, struct interval *interval);

bool cgroup_tree_wants_sweep(const struct cgroup_tree *tree);
// Forgets the groups that this round has not used.
void cgroup_tree_sweep(struct cgroup_tree *tree, struct record_source *records);

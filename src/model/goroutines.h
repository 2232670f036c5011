// SPDX-License-Identifier: GPL-2.0-or-later
// Groups of goroutines, within an interval and kept beyond one.
#pragma once

#include "model/interval.h"

// It holds references to their stacks. All zeros is empty.
struct goroutine_list {
    struct goroutine_group *items;
    size_t count;
    size_t capacity;
};

void goroutine_list_deinit(struct goroutine_list *list);
void goroutine_list_add(struct goroutine_list *list, const struct goroutine_group *group);
// For one process's: joins those that read alike, and orders them. Past `most`, the least telling
// become one group without a stack or a reason.
void goroutine_list_settle(struct goroutine_list *list, size_t most);

// Gives an unsealed interval those of the groups that belong to its living processes.
void interval_set_goroutines(struct interval *interval, const struct goroutine_group *groups,
                             size_t count);
// Returns how many groups the process has, from *first on.
size_t process_goroutines(const struct interval *interval, const struct process *process,
                          const struct goroutine_group **first);

static inline bool goroutine_group_is_stalled(const struct goroutine_group *group)
{
    return group->cause.kind == KIND_BLOCKED && !group->cause.idle && group->cause.reason;
}

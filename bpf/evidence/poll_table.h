// SPDX-License-Identifier: GPL-2.0-or-later
// The kernel's own record of what a poll() or select() waits on, for programs that cannot read the
// caller's memory. No pointer leads to it from the task, so it is looked for on the kernel's stack.
#pragma once

#include "bpf/base/maps.h"
#include "bpf/evidence/socket_types.h"

// Both calls' frames, and the random gap that precedes them, fit in this.
#define POLL_TABLE_SEARCH_WORDS 384

// NOLINTBEGIN(bugprone-reserved-identifier): CO-RE needs the kernel's own names.
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct poll_table_entry___net {
    struct file *filp;
    __u32 key;
    struct wait_queue_entry___net wait;
};

struct poll_table_page___net {
    struct poll_table_page___net *next;
    struct poll_table_entry___net *entry; // the first that is free
    struct poll_table_entry___net entries[0];
};

struct poll_wqueues___net {
    struct poll_table_page___net *table;
    struct task_struct *polling_task;
    int inline_index;
    struct poll_table_entry___net inline_entries[1];
};

#pragma clang attribute pop
// NOLINTEND(bugprone-reserved-identifier)

static __always_inline struct poll_table_entry___net *first_poll_entry(__u64 table)
{
    return (void *)table + bpf_core_field_offset(struct poll_wqueues___net, inline_entries);
}

// An earlier call's table may still lie there, but its entries have left their queues.
__noinline __u64 search_poll_table(__u64 task, __u64 stack_top)
{
    for (__u64 i = 0; i < POLL_TABLE_SEARCH_WORDS; i++) {
        __u64 table = stack_top - i * sizeof(__u64);
        struct poll_table_entry___net *first = first_poll_entry(table);

        if ((__u64)BPF_CORE_READ((struct poll_wqueues___net *)table, polling_task) == task &&
            (__u64)BPF_CORE_READ(first, wait.private) == table &&
            (__u64)BPF_CORE_READ(first, wait.entry.next, prev) ==
                (__u64)first + bpf_core_field_offset(struct poll_table_entry___net, wait.entry))
            return table;
    }
    return 0;
}

// The address of the task's struct poll_wqueues; 0 if the call is on no queue.
static __always_inline __u64 poll_table_of(struct task_struct *task)
{
    return search_poll_table(address_of(task), address_of(user_registers_of(task)) -
                                                   bpf_core_type_size(struct poll_wqueues___net));
}

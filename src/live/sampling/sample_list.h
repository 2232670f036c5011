// SPDX-License-Identifier: GPL-2.0-or-later
// Named samples of running stacks, in lists of bounded size. One thread owns a list at a time.
#pragma once

#include "base/mem.h"
#include "model/interval.h"

// Past this many in one list, a random part of them stands for the rest.
#define SAMPLES_MAX_HELD 262144

// It owns a reference to its stack.
struct run_sample {
    const struct stack *stack;
    uint64_t time_ns;
    uint64_t weight;    // the event's period
    uint64_t cgroup_id; // 0 if unknown
    pid_t tid;
};

// All zeros is an empty list.
struct sample_list {
    struct run_sample *items;
    size_t count;
    size_t capacity;
    unsigned halvings;
    uint64_t draws;
};

// Takes the sample over.
void sample_list_add(struct sample_list *list, struct run_sample sample);
// Leaves `from` empty.
void sample_list_move(struct sample_list *to, struct sample_list *from);
// Leaves it empty.
void sample_list_deinit(struct sample_list *list);

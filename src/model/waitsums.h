// SPDX-License-Identifier: GPL-2.0-or-later
// The waits of many threads, summed by what a reader can tell apart, and put into words.
#pragma once

#include "model/rows.h"

struct wait_sum {
    struct cause cause; // without a cgroup or a holder, and never estimated
    bool estimated;     // some part is
    uint64_t ns;
    uint64_t all_ns; // of all the waits in its scope
    size_t thread_count;
    uint64_t last_thread_serial; // so that a thread counts once
};

// Adds a row for each sum, longest first, named by its reason or else its kind.
void rows_add_waits(struct rows *rows, const struct interval *interval, struct scope scope);

// The sum's time, which starts with '~' if it is an estimate.
struct amount wait_sum_duration(const struct wait_sum *sum);

// A stack on one line, as printable text.
struct stack_line {
    char user[1024];  // the innermost frames that fit, or "[no stack]"
    char kernel[256]; // where the kernel put the thread to sleep; may be empty
};

void stack_line_init(struct stack_line *line, const struct stack *stack, int width);

// SPDX-License-Identifier: GPL-2.0-or-later
// Samples by instruction since sampling began, for annotate. The stacks thread owns it.
#pragma once

#include "symbols/code_site.h"
#include "symbols/kernel/kallsyms.h"

// Past this many instructions, those with the fewest samples are forgotten.
#define IP_HISTOGRAM_MAX 32768

struct hit {
    struct code_site site;   // of user code in a file
    uint64_t kernel_address; // 0 for user code
    const struct text *name; // of its function; for a file, NULL until hit_name()
    pid_t pid;               // the latest
    uint64_t samples;
    uint64_t weight;
};

// All zeros but for `kernel` is empty.
struct ip_histogram {
    struct kernel_symbols *kernel;
    struct table table; // of struct hit
    uint64_t total_weight;
    uint64_t forgotten; // samples
    uint64_t trimmed_ns;
};

void ip_histogram_deinit(struct ip_histogram *histogram);
// Counts a sample at the interrupted instruction. space is borrowed, and NULL for the kernel;
// weight is the sample's period, in ns or cycles.
void ip_histogram_note(struct ip_histogram *histogram, struct space *space, pid_t pid,
                       uint64_t address, uint64_t weight);
// Lets go of the files that have not run for a long time. Call it now and then.
void ip_histogram_trim(struct ip_histogram *histogram, uint64_t now_ns);
// Borrowed until the next trim. An offset while the symbols are missing.
const struct text *hit_name(struct hit *hit);

// SPDX-License-Identifier: GPL-2.0-or-later
// Sums and parts of an interval's regions.
#pragma once

#include "base/mem.h"
#include "model/interval.h"

#define REGION_MAX 16
// A total lists this many threads for each region, and sums any more in one row.
#define REGION_MAX_LISTED 4096

void passes_add(struct passes *sum, const struct passes *part);
// Sets a region's passes from those of its threads.
void region_sum_up(struct region *region);

struct region_rows {
    const struct text *name;
    struct table threads; // by serial
};

// All zeros is an empty sum. It holds its own references.
struct region_sum {
    VECTOR(struct region_rows) regions;
    size_t row_limit; // 0 for REGION_MAX_LISTED
};

void region_sum_deinit(struct region_sum *sum);
void region_sum_add_name(struct region_sum *sum, const struct text *name);
void region_sum_add_thread(struct region_sum *sum, size_t region,
                           const struct region_thread *thread);
void region_sum_add(struct region_sum *sum, const struct interval *interval);
// Makes them the regions of an unsealed interval, which borrows the texts.
void region_sum_read(const struct region_sum *sum, struct interval *interval);

// Gives an unsealed interval the regions of another.
void regions_copy(const struct interval *from, struct interval *to);
// The same, as far as its own threads passed them.
void regions_select(const struct interval *from, struct interval *to);

// SPDX-License-Identifier: GPL-2.0-or-later
// Loads the region probes beside a collector, places them, and copies out their records: one for
// each thread and region. Once it is set up, for the totals thread. The collector must outlive it.
#pragma once

#include "bpf/contract/regions.h"
#include "collect/collector.h"

struct region_probes;

struct uprobe_place {
    int fd;
    uint64_t offset;
    uint64_t semaphore_offset; // 0 for none
    pid_t pid;                 // -1 for every process
};

int region_probes_create(struct collector *collector, struct region_probes **out,
                         struct error *error);
void region_probes_destroy(struct region_probes *probes);
int region_probes_attach(struct region_probes *probes, const struct region_site *site,
                         const struct uprobe_place *place, struct error *error);
void region_probes_detach_all(struct region_probes *probes);

// Marks the moment that records are read as of. Probes count nothing before the first cut.
void region_probes_cut(struct region_probes *probes);
// Every record's index is below this.
uint32_t region_probes_extent(const struct region_probes *probes);
// False if that record is not in use.
bool region_probes_key(const struct region_probes *probes, uint32_t index, struct region_key *out);
// As of the last cut. False if its thread is held up in the middle of a change.
bool region_probes_read(const struct region_probes *probes, uint32_t index,
                        struct region_sums *out);
// Reads all that a dead thread's record holds, and frees it.
void region_probes_retire(struct region_probes *probes, uint32_t index, struct region_sums *out);
// A running total of the entries that found the table full.
uint64_t region_probes_missed(const struct region_probes *probes);

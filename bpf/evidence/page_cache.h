// SPDX-License-Identifier: GPL-2.0-or-later
// Tells a file that is being read again from one that is read for the first time. Reclaim leaves a
// shadow entry in the place of each page that it evicts. That of the wanted page is gone by the
// time a thread waits for it, so pages further on stand for it.
#pragma once

#include "bpf/base/maps.h"
#include "bpf/evidence/limit_types.h"

#define XARRAY_SLOTS 64
#define XARRAY_MAX_DEPTH 6
#define XARRAY_LAST_MARKER 4096 // an internal entry above this is a node
#define SAMPLED_PAGES 20
#define SMALLEST_PAGE_BYTES 4096

enum page_history {
    PAGE_UNREAD,
    PAGE_CACHED,
    PAGE_EVICTED,
};

// No constant says it, but a swap area's header fills one page.
static __always_inline __u64 page_bytes(void)
{
    return bpf_core_type_size(union swap_header___limits) ?: SMALLEST_PAGE_BYTES;
}

static __always_inline bool is_internal_entry(__u64 entry)
{
    return (entry & 3) == 2;
}

// Global, so that its loop is verified once.
__noinline int page_history_of(__u64 entry, __u64 index)
{
    for (int depth = 0; depth < XARRAY_MAX_DEPTH; depth++) {
        if (!is_internal_entry(entry) || entry <= XARRAY_LAST_MARKER)
            break;

        struct xa_node___limits *node = (void *)(entry - 2);
        __u64 slots = (__u64)node + bpf_core_field_offset(struct xa_node___limits, slots);
        __u64 slot = index >> (BPF_CORE_READ(node, shift) % 64);

        if (!depth && slot >= XARRAY_SLOTS)
            return PAGE_UNREAD;
        entry = kernel_word_at(slots + slot % XARRAY_SLOTS * sizeof(void *));
        // The later slots of a large folio hold the number of its first.
        if (is_internal_entry(entry) && entry >> 2 < XARRAY_SLOTS)
            entry = kernel_word_at(slots + (entry >> 2) * sizeof(void *));
    }
    if (entry & 1)
        return PAGE_EVICTED;
    return entry ? PAGE_CACHED : PAGE_UNREAD;
}

// The distances double, to get past a readahead window of any size.
__noinline int sample_page_cache(__u32 entry, __u64 file_address, __u64 index)
{
    struct capture *capture = capture_at(entry);
    struct address_space___limits *cache =
        BPF_CORE_READ((struct file___limits *)file_address, f_mapping);
    __u64 pages = (__u64)BPF_CORE_READ(cache, host, i_size) / page_bytes();
    __u64 head = (__u64)BPF_CORE_READ(cache, i_pages.xa_head);

    for (int i = 0; capture && i < SAMPLED_PAGES && index + (1ULL << i) < pages; i++) {
        int history = page_history_of(head, index + (1ULL << i));

        capture->limits.file.evicted_pages += history == PAGE_EVICTED;
        capture->limits.file.unread_pages += history == PAGE_UNREAD;
    }
    return 0;
}

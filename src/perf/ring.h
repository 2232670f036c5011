// SPDX-License-Identifier: GPL-2.0-or-later
// The ring that the kernel writes a perf event's records to. One thread reads it.
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>

struct perf_ring {
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t size;
    uint64_t position; // of the next record
    void *unwrapped;
};

// size is a power of two, and at least a page. The descriptor stays the caller's. Returns 0 or a
// negative errno.
int perf_ring_init(struct perf_ring *ring, int fd, size_t size);
// All zeros is accepted.
void perf_ring_deinit(struct perf_ring *ring);

// The next record in one piece, aligned to 8 bytes; NULL if there is none. It lasts until the next
// call. Its room is not given back yet, so a loop over this ends however fast the kernel writes.
const struct perf_event_header *perf_ring_next(struct perf_ring *ring);
// Takes back the last perf_ring_next(), which returned this.
void perf_ring_unread(struct perf_ring *ring, const struct perf_event_header *header);
// The bytes read since the last release.
size_t perf_ring_held(const struct perf_ring *ring);
// Gives the room back. Returns the least room that the kernel can have had since the last release:
// it drops a record that does not fit, and says so only when it next writes one.
size_t perf_ring_release(struct perf_ring *ring);

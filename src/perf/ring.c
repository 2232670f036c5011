// SPDX-License-Identifier: GPL-2.0-or-later
#include "perf/ring.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/mem.h"

int perf_ring_init(struct perf_ring *ring, int fd, size_t size)
{
    size_t page = getpagesize();
    uint8_t *memory;

    *ring = (struct perf_ring){0};
    if (size < page || (size & (size - 1)))
        return -EINVAL;
    // Writable, or the kernel would overwrite records that have not been read.
    memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return -errno;
    // A child would otherwise keep the event alive until it execs.
    madvise(memory, page + size, MADV_DONTFORK);
    ring->control = (struct perf_event_mmap_page *)memory;
    ring->data = memory + page;
    ring->size = size;
    ring->position = ring->control->data_tail;
    return 0;
}

void perf_ring_deinit(struct perf_ring *ring)
{
    if (ring->control)
        munmap(ring->control, getpagesize() + ring->size);
    free(ring->unwrapped);
    *ring = (struct perf_ring){0};
}

static uint64_t load_head(const struct perf_ring *ring)
{
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_SEQ_CST);
}

const struct perf_event_header *perf_ring_next(struct perf_ring *ring)
{
    uint64_t available = load_head(ring) - ring->position;
    size_t offset = ring->position & (ring->size - 1);
    size_t before_end = ring->size - offset;
    // Sizes are multiples of 8, so a header never wraps.
    const struct perf_event_header *header = (const void *)(ring->data + offset);

    if (!available)
        return NULL;
    if (!header->size || header->size % sizeof(uint64_t) ||
        header->size > MIN(available, ring->size)) {
        // Nothing marks where the next record starts.
        ring->position += available;
        return NULL;
    }
    ring->position += header->size;
    if (header->size <= before_end)
        return header;
    ring->unwrapped = mem_resize(ring->unwrapped, header->size, 1);
    memcpy(ring->unwrapped, header, before_end);
    memcpy((uint8_t *)ring->unwrapped + before_end, ring->data, header->size - before_end);
    return ring->unwrapped;
}

void perf_ring_unread(struct perf_ring *ring, const struct perf_event_header *header)
{
    ring->position -= header->size;
}

size_t perf_ring_held(const struct perf_ring *ring)
{
    return ring->position - ring->control->data_tail;
}

size_t perf_ring_release(struct perf_ring *ring)
{
    uint64_t old_tail = ring->control->data_tail;
    uint64_t used;

    if (old_tail != ring->position)
        __atomic_store_n(&ring->control->data_tail, ring->position, __ATOMIC_SEQ_CST);
    // Loaded after the store, to include what was written while the room was still held.
    used = load_head(ring) - old_tail;
    return ring->size - MIN(used, ring->size);
}

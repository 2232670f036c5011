// SPDX-License-Identifier: GPL-2.0-or-later
// Drains a BPF ring buffer in bounded steps. One thread uses each reader.
#pragma once

#include <bpf/libbpf.h>

struct ring_reader {
    struct ring_buffer *ring;
    // The ring's own descriptor is readable whenever it holds a record. This one is readable only
    // after the kernel side has asked for a wake-up.
    int wakeup_fd;
    size_t ring_bytes;
    size_t bytes_left; // in this drain
    void (*take)(void *context, const void *record, size_t size);
    void *context;
};

// It must not move afterwards. All zeros, or one that failed, is safe to deinit.
int ring_reader_init(struct ring_reader *reader, const struct bpf_map *map);
void ring_reader_deinit(struct ring_reader *reader);
// Takes at most one ring's worth, so that a storm cannot keep it from returning.
void ring_reader_drain(struct ring_reader *reader,
                       void (*take)(void *context, const void *record, size_t size), void *context);

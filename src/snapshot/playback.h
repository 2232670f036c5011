// SPDX-License-Identifier: GPL-2.0-or-later
// A source of intervals over a run of blocks, whether in a file or in memory. One thread at a time.
#pragma once

#include "model/source.h"
#include "snapshot/codec/block.h"

struct playback_segment {
    uint64_t first; // the index of its first interval
    uint64_t offset;
    // The latest ends so far, by the end of this segment. The wall clock can step back.
    uint64_t end_ns;
    uint64_t end_realtime_ns;
};

// Its owner embeds it first, sets source.ops, store.read and name, and zeroes the rest.
struct playback {
    struct source source;
    struct block_store store;
    const char *name; // for messages; borrowed
    const struct session *session;
    VECTOR(struct playback_segment) segments;
    VECTOR(struct activity) activities; // one for each interval; all zeros until it is decoded
    uint64_t end;                       // one past the newest interval

    struct decoder *decoder;
    uint64_t decoded;     // one past the interval that the decoder holds; 0 for none
    uint64_t next_offset; // after that interval's block
};

// Drops the reference in `session` too.
void playback_deinit(struct playback *playback);
// Notes the next interval, whose block is at `offset`.
void playback_add(struct playback *playback, uint64_t offset, const struct block_label *label);
const struct playback_segment *playback_segment_of(const struct playback *playback, uint64_t index);
// The next interval's block at or after *offset, which it moves past it.
int playback_read(struct playback *playback, uint64_t *offset, struct block *block,
                  struct error *error);

// For struct source_ops.
struct source_range playback_range(const struct source *source);
int playback_load(struct source *source, uint64_t index, const struct interval **out,
                  struct error *error);
int playback_total(struct source *source, struct source_range range, const struct interval **out,
                   struct error *error);
const struct activity *playback_activity(const struct source *source, uint64_t index);

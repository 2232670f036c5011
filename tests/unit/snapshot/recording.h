// SPDX-License-Identifier: GPL-2.0-or-later
// Recordings in memory files, and ways to spoil them, for the tests and the fuzz target.
#pragma once

#include "snapshot/codec/bytes.h"
#include "snapshot/reader.h"
#include "tests/unit/fake_world.h"

struct recording {
    const struct interval **intervals;
    size_t *ends; // the file's size after each
    size_t count;
    struct bytes file; // complete
};

// A segment ends after every `segment_length` intervals.
void recording_init(struct recording *recording, const struct world_options *options, size_t count,
                    size_t segment_length);
void recording_deinit(struct recording *recording);

int open_descriptor(int fd, struct reader **out, struct error *error);
int open_bytes(const void *data, size_t size, struct reader **out, struct error *error);

// Packs the file anew with right checksums, after edit() has had each payload, counted from 0.
void repack(const struct bytes *file, struct bytes *out,
            void (*edit)(struct bytes *payload, size_t index, void *context), void *context);
// Loads, totals and filters all that it can, and aborts if anything given breaks the model's
// rules. Returns how many intervals loaded.
size_t exercise(const void *data, size_t size);

// SPDX-License-Identifier: GPL-2.0-or-later
// Turns intervals into blocks, each holding what changed since the one before. One thread at a
// time.
#pragma once

#include "base/error.h"
#include "model/interval.h"
#include "snapshot/codec/block.h"
#include "snapshot/codec/coder.h"

// All zeros is ready for use.
struct encoder {
    struct coder coder;
    struct packer packer;
    struct bytes payload;
    const struct interval *previous; // NULL: the next interval starts a segment
    struct block_label label;        // of the latest block
    size_t first_bytes;              // the segment's first payload
    size_t later_bytes;              // all its others
};

void encoder_deinit(struct encoder *encoder);
// Makes the next block stand alone. It also does so by itself, every few megabytes.
void encoder_end_segment(struct encoder *encoder);
// Appends one block to `out`, or nothing for an interval that breaks a limit or a rule of the
// model.
int encoder_put(struct encoder *encoder, const struct interval *interval, struct bytes *out,
                struct error *error);

// Appends the file's header and the session's block.
void encoder_put_start(const struct session *session, struct bytes *out);

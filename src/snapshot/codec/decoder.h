// SPDX-License-Identifier: GPL-2.0-or-later
// Follows a run of blocks, and holds the state that they describe. One thread at a time.
//
// A step costs only what its block holds. Sleeping threads are spelled out when an interval is
// asked for.
#pragma once

#include "analysis/totals/total.h"
#include "model/source.h"
#include "snapshot/codec/block.h"

struct decoder;

struct decoder *decoder_create(const struct session *session);
// Accepts NULL.
void decoder_destroy(struct decoder *decoder);

// NULL, or what is wrong as a phrase. After that, only the first block of a segment may follow.
const char *decoder_step(struct decoder *decoder, const struct block *block);
// The interval of the latest step, which succeeded. The caller owns the reference.
const struct interval *decoder_interval(const struct decoder *decoder);
struct activity decoder_activity(const struct decoder *decoder);
// Adds each later step to `total`, which already has the latest. The total is complete only once
// this is called again, with NULL.
void decoder_feed(struct decoder *decoder, struct total *total);

// NULL, or what is wrong as a phrase. The caller owns the reference in *out.
const char *decoder_read_session(const struct block *block, const struct session **out);

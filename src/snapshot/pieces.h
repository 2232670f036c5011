// SPDX-License-Identifier: GPL-2.0-or-later
// The pieces of a rotated recording: NAME is the newest, and NAME.1, NAME.2 and so on are older.
// Any thread may call it.
//
// Pieces belong together if their session blocks are equal, so `session` is that block's body.
#pragma once

#include "snapshot/codec/block.h"

// The caller frees these names. `age` is 0 for the newest piece.
char *piece_name(const char *newest, unsigned age);
char *piece_split_name(const char *name, unsigned *age);

// Reads the start of a piece at *offset, and moves that to its first interval's block. Fails with
// -ENOMSG if no snapshot begins there, -EXDEV for one of another recording, or as block_read().
int piece_read_start(struct block_store *store, const struct bytes *session, uint64_t *offset,
                     struct block_label *first);
// A descriptor of the earliest piece that starts at end_ns or later; -1 if there is none.
int piece_open_next(const char *newest, const struct bytes *session, uint64_t end_ns);
// How many pieces lie side by side, from the newest on.
unsigned piece_count(const char *newest, const struct bytes *session);

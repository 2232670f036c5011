// SPDX-License-Identifier: GPL-2.0-or-later
// Checks a snapshot's blocks, and lists its intervals in a playback in the order of their time. One
// thread at a time.
//
// The bytes may be several pieces of one recording, joined in any order.
#pragma once

#include "snapshot/playback.h"

#define SCAN_MAX_PIECES 10000

struct scanned_piece {
    uint64_t start_ns;
    uint64_t end_ns;
    bool finished; // it has an end block
};

struct scanned_interval {
    uint64_t piece_start_ns;
    uint64_t offset;
    struct block_label label;
};

// Its owner sets `playback` and `offset`, and zeroes the rest.
struct scan {
    struct playback *playback;
    uint64_t offset;      // of the first block that is not yet checked
    struct bytes session; // the body of that block
    uint64_t end_ns;      // of the newest interval in the playback
    uint64_t missing_ns;  // between pieces
    bool rotated;         // the latest end block says that the recording went on in another file
    bool reordered;       // the last bytes are not the newest, so none can be added after them

    VECTOR(struct scanned_piece) pieces;
    VECTOR(struct scanned_interval) unlisted;
    bool in_piece;           // the last of `pieces` goes on at `offset`
    struct block_label last; // of that piece
    uint64_t ceiling_ns;     // where it would run into another
};

// Takes in blocks until something stops it. Returns 0 at the end of a finished recording, or:
//   -EXDEV   another recording follows       -EEXIST  a piece repeats the time of another
//   -ENOMSG  other bytes follow the end      -E2BIG   there are too many pieces
//   -EPROTO  the session cannot be read, and the error says why
// or as block_read() does.
int scan_blocks(struct scan *scan, struct error *error);
// Goes on with the piece whose header is at `offset`. Fails as piece_read_start().
int scan_join(struct scan *scan, uint64_t offset);
void scan_deinit(struct scan *scan);

// SPDX-License-Identifier: GPL-2.0-or-later
// A snapshot file as a source of intervals. Nothing in the file is trusted. One thread at a time.
#pragma once

#include "model/source.h"
#include "snapshot/codec/block.h"

struct reader;
struct stat;

// Checks every block's checksum. It succeeds if at least one whole interval precedes any damage,
// so the source's range is never empty. "-" is standard input; a pipe is first read to its end.
// Pieces of one recording that were joined are read as one, in the order of their time.
int reader_open(const char *path, struct reader **out, struct error *error);
// Accepts NULL.
void reader_destroy(struct reader *reader);

// Borrowed. Its destroy() is reader_destroy().
struct source *reader_source(struct reader *reader);
const struct session *reader_session(const struct reader *reader);
// For messages.
const char *reader_name(const struct reader *reader);
// Whether this is a file that it reads, under any name.
bool reader_reads(const struct reader *reader, const struct stat *file);
// One line on why the file ends early (unfinished, torn, damaged); NULL if it is complete.
const char *reader_warning(const struct reader *reader);
// The same as a phrase, such as "is damaged".
const char *reader_trouble(const struct reader *reader);
// The same in the past tense, but NULL unless some of the file's bytes could not be used.
const char *reader_loss(const struct reader *reader);
// Whether the recording was finished or is damaged, so that a refresh can find no more.
bool reader_has_ended(const struct reader *reader);
// Whether a refresh met a rotation, and could not follow it to the next piece.
bool reader_was_rotated(const struct reader *reader);
// The time between the pieces that it has read, which none of them holds.
uint64_t reader_missing_ns(const struct reader *reader);
// How many pieces of this recording lie at that path, at PATH.1, at PATH.2 and so on.
unsigned reader_count_pieces(const struct reader *reader, const char *newest);
// Takes in the intervals that were appended since, also to later pieces. The range and the warning
// follow.
int reader_refresh(struct reader *reader, struct error *error);

enum reader_clock {
    READER_OFFSET,   // from the session's start, as interval.start_ns
    READER_REALTIME, // since the epoch
};

// The first interval that ends after `ns`, which is the one that holds that instant if any does.
// If all end earlier, *index is the number of intervals.
int reader_find(struct reader *reader, enum reader_clock clock, uint64_t ns, uint64_t *index,
                struct error *error);
// The times of an interval that the file holds.
int reader_label(struct reader *reader, uint64_t index, struct block_label *out,
                 struct error *error);

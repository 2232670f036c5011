// SPDX-License-Identifier: GPL-2.0-or-later
// A snapshot file as a source of intervals. Nothing in the file is trusted.
#pragma once

#include "model/source.h"
#include "snapshot/frame.h"

struct reader;
struct stat;

// Checks every frame's checksum. It succeeds if at least one whole interval precedes any damage,
// so the source's range is never empty.
int reader_open(const char *path, struct reader **out, struct error *error);
// Accepts NULL.
void reader_destroy(struct reader *reader);

// Borrowed. Its destroy() is reader_destroy().
struct source *reader_source(struct reader *reader);
const struct session *reader_session(const struct reader *reader);
// Whether this is the file that it reads, under any name.
bool reader_reads(const struct reader *reader, const struct stat *file);
// One line on why the file ends early (unfinished, torn, damaged); NULL if it is complete.
const char *reader_warning(const struct reader *reader);
// The same as a phrase, such as "is damaged".
const char *reader_trouble(const struct reader *reader);
// The same in the past tense, but NULL unless some of the file's bytes could not be used.
const char *reader_loss(const struct reader *reader);
// Whether the recording was finished or is damaged, so that a refresh can find no more.
bool reader_has_ended(const struct reader *reader);
// Whether it ended at its size limit, and the recording went on in another file.
bool reader_was_rotated(const struct reader *reader);
// Takes in the intervals that were appended since; the range and the warning follow.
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
int reader_label(struct reader *reader, uint64_t index, struct frame_label *out,
                 struct error *error);

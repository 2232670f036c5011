// SPDX-License-Identifier: GPL-2.0-or-later
// The part of a snapshot file that --from and --to choose, as a source.
//
// If the file ends early, its last interval and each total that holds it say so in a note.
#pragma once

#include "options/time_spec.h"
#include "snapshot/reader.h"

struct snapshot_range {
    struct source source;
    struct reader *reader;
    const char *path; // borrowed
    struct source_range range;
    bool open_ended; // it grows with the file
};

// An interval belongs if its middle does; a range too short for that takes those that it touches.
// Fails if there are none. Call snapshot_range_close() only after success.
int snapshot_range_open(struct snapshot_range *snapshot, const char *path,
                        const struct time_spec *from, const struct time_spec *to,
                        struct error *error);
void snapshot_range_close(struct snapshot_range *snapshot);
// The same intervals, to be written to another snapshot. That will be a finished file, so the note
// says only what was lost, in the past tense. It borrows the reader, and is not to be closed.
struct snapshot_range snapshot_range_for_copy(struct snapshot_range snapshot);

// Says on standard error why the file ends early, and which pieces of its recording it lacks.
void snapshot_range_warn(const struct snapshot_range *snapshot);
// Fails if writing to this path would replace the file.
int snapshot_range_check_output(const struct snapshot_range *snapshot, const char *path,
                                struct error *error);

bool snapshot_range_may_grow(const struct snapshot_range *snapshot);
// Takes in what was appended to the file, and follows its rotation.
int snapshot_range_refresh(struct snapshot_range *snapshot, struct error *error);

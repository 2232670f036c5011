// SPDX-License-Identifier: GPL-2.0-or-later
// The part of a snapshot file that --from and --to choose, as a source.
//
// If the file ends early, its last interval and each total that holds it say so in a note.
// A copy is a finished file, so it gets a note only of what was lost, in the past tense.
#pragma once

#include "options/time_spec.h"
#include "snapshot/reader.h"

struct snapshot_range {
    struct source source;
    struct reader *reader;
    const char *path; // borrowed
    struct source_range range;
    bool open_ended; // it grows with the file
    bool copying;    // set it while intervals are loaded for another snapshot
};

// An interval belongs if its middle does; a range too short for that takes those that it touches.
// Fails if there are none. Call excerpt_close() only after success.
int snapshot_range_open(struct snapshot_range *snapshot_range, const char *path,
                        const struct moment *from, const struct moment *to, struct error *error);
void snapshot_range_close(struct snapshot_range *snapshot_range);

// Says on standard error why the file ends early, and which pieces of its recording it lacks.
void snapshot_range_warn(const struct snapshot_range *snapshot_range);
// Fails if writing to this path would replace the file.
int snapshot_range_check_output(const struct snapshot_range *snapshot_range, const char *path,
                                struct error *error);

bool snapshot_range_may_grow(const struct snapshot_range *snapshot_range);
// Takes in what was appended to the file, and follows its rotation.
int snapshot_range_refresh(struct snapshot_range *snapshot_range, struct error *error);

// SPDX-License-Identifier: GPL-2.0-or-later
// The part of a snapshot file that --from and --to choose, as a source.
//
// If the file ends early, its last interval and each total that holds it say so in a note.
// A copy is a finished file, so it gets a note only of what was lost, in the past tense.
#pragma once

#include "cmd/moment.h"
#include "snapshot/reader.h"

struct excerpt {
    struct source source;
    struct reader *reader;
    const char *path; // borrowed
    struct source_range range;
    bool open_ended; // it grows with the file
    bool copying;    // set it while intervals are loaded for another snapshot
};

// An interval belongs if its middle does; a range too short for that takes those that it touches.
// Fails if there are none. Call excerpt_close() only after success.
int excerpt_open(struct excerpt *excerpt, const char *path, const struct moment *from,
                 const struct moment *to, struct error *error);
void excerpt_close(struct excerpt *excerpt);

// Says on standard error why the file ends early, and which pieces of its recording it lacks.
void excerpt_warn(const struct excerpt *excerpt);
// Fails if writing to this path would replace the file.
int excerpt_check_output(const struct excerpt *excerpt, const char *path, struct error *error);

bool excerpt_may_grow(const struct excerpt *excerpt);
// Takes in what was appended to the file, and follows its rotation.
int excerpt_refresh(struct excerpt *excerpt, struct error *error);

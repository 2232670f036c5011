// SPDX-License-Identifier: GPL-2.0-or-later
// Names, source lines and inlined calls for frames, from debug files that are looked for only when
// a frame is asked about. Reader processes do the work. One thread at a time, which must outlive
// it.
#pragma once

#include "debuginfo/inquiry.h"
#include "present/phrase.h"

#define DEBUGINFO_POLL_MS 250

struct debuginfo;

// A process that has the code.
struct code_owner {
    pid_t pid;                  // 0 if it is unknown or gone
    uint64_t since_realtime_ns; // its files were in place by then
};

// It borrows the settings' places.
struct debuginfo *debuginfo_create(const struct reader_settings *settings);
// Accepts NULL.
void debuginfo_destroy(struct debuginfo *debuginfo);

// The frame with all that is known so far; the caller owns it. The rest is asked for.
const struct frame *debuginfo_frame(struct debuginfo *debuginfo, const struct frame *frame,
                                    struct code_owner owner);

// Call it after asking, when the descriptor is readable, and while it is busy at least every
// DEBUGINFO_POLL_MS. It never blocks. True if more has become known.
bool debuginfo_advance(struct debuginfo *debuginfo);
int debuginfo_fd(const struct debuginfo *debuginfo);
bool debuginfo_is_busy(const struct debuginfo *debuginfo);
// Advances until the files on this machine are read, or the deadline. With `for_downloads` it also
// waits while data keeps coming and no signal has, and shows the progress on standard error.
void debuginfo_wait(struct debuginfo *debuginfo, uint64_t deadline_ns, bool for_downloads);

// Adds what keeps the frames that were asked about since the last call from being complete, a
// sentence for each reason. The caller owns the texts.
typedef VECTOR(const struct text *) debuginfo_notes;
void debuginfo_take_notes(struct debuginfo *debuginfo, debuginfo_notes *notes);

// SPDX-License-Identifier: GPL-2.0-or-later
// Captures from /proc alone: of the wait that a thread is in, as far as the user may inspect it.
//
// A thread that has not run since an earlier cut gives an open wait. One that has run gives
// samples, among which its blocked time is divided: at the cut, and at random moments between cuts.
#pragma once

#include "collect/capture_source.h"
#include "live/polled/polled_records.h"

// The records must outlast it. *out needs destroying even after a failure.
int polled_captures_create(struct polled_records *records, struct capture_source **out,
                           struct error *error);
void polled_captures_destroy(struct capture_source *source);
// NULL until the kernel has refused a look at a thread. Any thread may call it.
const char *polled_captures_note(const struct capture_source *source);

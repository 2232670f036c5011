// SPDX-License-Identifier: GPL-2.0-or-later
// Captures from /proc alone: of the wait that a thread is in, as far as the user may inspect it.
//
// A thread that has not run since an earlier cut gives an open wait. One that has run gives a
// sample, which stands for all the time that it was blocked in the last interval.
#pragma once

#include "collect/capture_source.h"
#include "live/polled/polled_records.h"

// The records must outlast it. The caller frees it.
struct capture_source *polled_captures_create(struct polled_records *records);
// NULL if the user's threads can be inspected.
const char *polled_captures_note(void);

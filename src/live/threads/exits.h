// SPDX-License-Identifier: GPL-2.0-or-later
// Works out how a process ended, from the deaths of its threads and the OOM killer's notices.
#pragma once

#include "live/threads/tracked.h"

// `thread` may be NULL.
void exits_note_oom(struct tracked_thread *thread, const struct oom_notice *notice);
// Once the thread no longer counts as living.
void exits_note_death(struct tracked_thread *thread, const struct thread_identity *identity);

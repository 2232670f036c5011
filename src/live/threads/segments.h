// SPDX-License-Identifier: GPL-2.0-or-later
// Follows one thread through its readings, and cuts its time into segments at each move.
#pragma once

#include "live/threads/thread_table.h"

bool tracked_is_watched(const struct thread_table *thread_table,
                        const struct tracked_thread *thread);
void tracked_identify(struct thread_table *thread_table, struct tracked_thread *thread,
                      const struct thread_identity *identity);
// Applies its moves up to time_ns. `state` and `counts` are from its last event before then.
void tracked_apply_moves(struct thread_table *thread_table, struct tracked_thread *thread,
                         const struct thread_state *state, const struct bperf_count *counts,
                         uint64_t time_ns);
// Reports its time up to time_ns, in the cgroup that it is in. counts is NULL if it has not run.
void tracked_advance(struct thread_table *thread_table, struct tracked_thread *thread,
                     const struct thread_state *state, const struct bperf_count *counts,
                     uint64_t time_ns);
// Notes the lengths of the waits that have ended since the last call.
void tracked_take_lengths(struct tracked_thread *thread, struct record_source *records);

// Fills usage->counts, in the order of `events`, from the growth of the kernel's counts, and from
// the usage's own run time and switches. Updates `reported`.
void usage_take_counts(struct usage *usage, const struct event_list *events,
                       const struct bperf_count *counts, struct bperf_count *reported,
                       uint64_t unread_ns);

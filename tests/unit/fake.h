// SPDX-License-Identifier: GPL-2.0-or-later
// Builds intervals for tests, by hand. fake_world.h generates them, and fake_dump.h compares them.
//
// Each call adds to the latest process or thread, and returns the new part for the test to adjust
// until the next call of its kind. Serials are the ids, so add them in rising order. Usage follows
// from what is added. Texts and stacks last as long as the fake, or an interval that has them.
#pragma once

#include "model/interval.h"

#define FAKE_STARTED_REALTIME_NS UINT64_C(1772373731000000000) // 2026-03-01T14:02:11Z
#define FAKE_ROOT_CGROUP 1

struct fake;

// `events` are names between commas, or "".
struct fake *fake_create(const char *events);
void fake_destroy(struct fake *fake);
const struct session *fake_session(const struct fake *fake);

const struct text *fake_text(struct fake *fake, const char *string);
// Frames between semicolons, outermost first; either may be "".
const struct stack *fake_stack(struct fake *fake, const char *user, const char *kernel);

// Starts the next interval, with the root cgroup and two CPUs that share the threads' run time.
struct interval *fake_begin(struct fake *fake, uint64_t elapsed_ns);
// Seals it. The caller owns the reference.
const struct interval *fake_end(struct fake *fake);

void fake_note(struct fake *fake, const char *note);
// In any order.
void fake_cgroup(struct fake *fake, uint64_t id, uint64_t parent_id, const char *path);
// In the root cgroup. Its threads start in its cgroup_id, and their waits in theirs.
struct process *fake_process(struct fake *fake, pid_t pid, const char *comm);
struct thread *fake_thread(struct fake *fake, pid_t tid, const char *comm);
// The latest thread's, for its switches and counts.
struct usage *fake_usage(struct fake *fake);
void fake_run(struct fake *fake, uint64_t ns);
// Queued or blocked, as the reason says. `stack` may be NULL.
struct wait *fake_wait(struct fake *fake, enum reason reason, const struct stack *stack,
                       uint64_t ns);
// A wait that is still open at the end.
struct wait *fake_open_wait(struct fake *fake, enum reason reason, const struct stack *stack,
                            uint64_t ns);
// tid 0 is an interrupt.
struct peer *fake_peer(struct fake *fake, enum peer_role role, pid_t pid, pid_t tid,
                       const char *comm, uint64_t ns);
// Moves the latest thread: what it has been given so far stays with its old cgroup.
void fake_move(struct fake *fake, uint64_t cgroup_id);
// Between two threads of the latest process.
void fake_deadlock(struct fake *fake, pid_t tid_a, const char *lock_a, pid_t tid_b,
                   const char *lock_b);
// An open link of any process's main thread, without weight. `next` is as in the link.
struct chain_link *fake_link(struct fake *fake, pid_t pid, const char *comm, struct cause cause,
                             uint32_t next);
// One for the latest thread's latest wait, which weighs as much as that lasts.
struct chain_link *fake_link_wait(struct fake *fake, uint32_t next);
// The latest link's number, for the `next` of another.
uint32_t fake_last_link(const struct fake *fake);

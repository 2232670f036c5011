// SPDX-License-Identifier: GPL-2.0-or-later
// Gives a resolved wait its reasons, objects and preemptors. What the capture says is noted at
// once, and classified when the stack has its names. For the stacks thread.
#pragma once

#include "live/stacks/kernel_stacks.h"
#include "live/stacks/resolved_wait.h"
#include "runtimes/readers/reader.h"
#include "symbols/symbols.h"
#include "verdicts/judgement.h"

// All zeros is ready for use.
struct wait_details {
    struct user_rules user_rules; // references
    struct text_pool texts;
    // By the hash of their clues, since the rules take microseconds.
    struct table rulings;
};

struct wait_findings {
    struct wait_evidence evidence; // but for the frames
    struct awaited_list awaited;
    const struct text *target; // a reference; may be NULL
    struct variable futex;     // held until wait_details_name_target()
    size_t start_length;       // of a symbol, without an offset that may lie within one lock
    bool target_has_symbol;
    bool slept;
};

void wait_details_deinit(struct wait_details *details);
// Frees what no resolved wait holds any more.
void wait_details_trim(struct wait_details *details);

// space, trace and lock may be NULL. Fills in *resolved, but for its stack and its blocked cause.
void wait_details_from_capture(struct wait_details *details, const struct capture *capture,
                               struct space *space, const struct trace *trace,
                               const struct runtime_lock *lock, struct resolved_wait *resolved,
                               struct wait_findings *findings);
// Names the variable that holds a futex. False if it must be asked again.
bool wait_details_name_target(struct wait_details *details, struct wait_findings *findings,
                              enum naming naming);
void wait_findings_deinit(struct wait_findings *findings);
// Takes a reference to the stack. Call it after wait_details_name_target().
void wait_details_from_stack(struct wait_details *details, const struct stack *stack,
                             const struct kernel_stack *kernel, struct wait_findings *findings,
                             struct resolved_wait *resolved);
struct resolved_peer wait_details_peer(struct wait_details *details, const struct task_name *task,
                                       enum peer_role role);

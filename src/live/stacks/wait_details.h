// SPDX-License-Identifier: GPL-2.0-or-later
// Gives a sighting its reasons, objects and preemptors, in two steps: what the capture says is
// noted at once, and judged when the stack has its names.
#pragma once

#include "live/stacks/kernel_stacks.h"
#include "live/stacks/resolved_wait.h"
#include "symbols/symbols.h"
#include "verdicts/classify.h"

// All zeros is ready for use.
struct explainer {
    struct text_pool texts;
    struct table verdicts; // by the hash of their clues, since the rules take microseconds
};

struct findings {
    struct clues clues;        // but for the frames
    const struct text *target; // a reference; may be NULL
    struct variable futex;     // held until explain_target()
    size_t start_length;       // of a symbol, without an offset that may lie within one lock
    bool target_has_symbol;
    bool slept;
};

void explainer_deinit(struct explainer *explainer);
// Frees what no sighting holds any more.
void explainer_trim(struct explainer *explainer);

// space may be NULL. Fills in *sighting, but for its stack and its blocked cause.
void explain_capture(struct explainer *explainer, const struct capture *capture,
                     struct space *space, struct resolved_wait *resolved,
                     struct findings *findings);
// Names the variable that holds a futex. False if it must be asked again.
bool explain_target(struct explainer *explainer, struct findings *findings, enum naming naming);
void findings_deinit(struct findings *findings);
// Takes a reference to the stack. Due after explain_target().
void explain_stack(struct explainer *explainer, const struct stack *stack,
                   const struct kernel_stack *kernel, struct findings *findings,
                   struct resolved_wait *resolved);
struct resolved_peer explain_task(struct explainer *explainer, const struct task_name *task,
                                  enum peer_role role);

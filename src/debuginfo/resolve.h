// SPDX-License-Identifier: GPL-2.0-or-later
// Stacks, intervals and annotations with what the debug files have told so far. None of these
// blocks; each asks for what is missing, and the caller owns the result.
#pragma once

#include "debuginfo/debuginfo.h"
#include "model/annotation.h"
#include "model/interval.h"

// `process` may be NULL. The processes of a snapshot are not those of this machine.
struct code_owner code_owner_of(const struct interval *interval, const struct process *process,
                                bool is_live);

const struct stack *resolve_stack(struct debuginfo *debuginfo, const struct stack *stack,
                                  struct code_owner owner);
// Its notes say what is missing.
const struct interval *resolve_interval(struct debuginfo *debuginfo,
                                        const struct interval *interval, bool is_live);
// The same after debuginfo_wait() without a deadline, for the last of a run's output.
const struct interval *resolve_interval_fully(struct debuginfo *debuginfo,
                                              const struct interval *interval, bool is_live);
// Only asks.
void resolve_ask(struct debuginfo *debuginfo, const struct interval *interval, bool is_live);
// Accepts NULL.
const struct annotation *resolve_annotation(struct debuginfo *debuginfo,
                                            const struct annotation *annotation);

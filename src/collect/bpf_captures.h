// SPDX-License-Identifier: GPL-2.0-or-later
// The kernel side as a source of captures.
#pragma once

#include "collect/capture_source.h"

struct programs;
struct stack_hook;

// For the collector, which owns the source. *out needs destroying even after a failure.
int bpf_captures_create(struct programs *programs, struct stack_hook *hook, bool has_tid_iterator,
                        struct capture_source **out);
void bpf_captures_destroy(struct capture_source *source);

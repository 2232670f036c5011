// SPDX-License-Identifier: GPL-2.0-or-later
// Carries the wish for an annotation to the resolver's thread, and the result back.
#pragma once

#include <sys/types.h>

#include "model/annotation.h"

struct annotator;
struct symbolizer;

// It rings the resolver's doorbell, which it borrows.
struct annotator *annotator_create(int doorbell);
void annotator_destroy(struct annotator *annotator);

// For the resolver's thread. Answers a new wish, and with `renew` an old one again. Returns
// whether the answer waits for symbols.
bool annotator_serve(struct annotator *annotator, struct symbolizer *symbolizer, bool renew);

// The latest annotation of the function, which is renewed at each interval until another is asked
// for, or NULL is. It waits only for a new wish, and returns NULL if the answer is not there yet.
// The caller owns the reference. `pid`, if not 0, decides among functions of one name.
const struct annotation *annotator_ask(struct annotator *annotator, const char *function, pid_t pid,
                                       uint64_t patience_ns);

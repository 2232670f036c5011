// SPDX-License-Identifier: GPL-2.0-or-later
// Goes from a wait to whoever is behind it: the lock's holder, the waker or the preemptor.
#pragma once

#include "ui/views/view.h"

// A view of that thread's stack, above `view`; NULL if nobody is known.
struct view *follow_wait(struct view *view, const struct interval *interval);

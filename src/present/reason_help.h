// SPDX-License-Identifier: GPL-2.0-or-later
// What a reason means, and what to do about it, for someone who meets it first.
#pragma once

#include "model/reason.h"

const char *reason_help(enum reason reason);

// SPDX-License-Identifier: GPL-2.0-or-later
// The live machine as a producer. For the main thread, whose capabilities it raises as needed.
#pragma once

#include "model/producer.h"
#include "options/options.h"
#include "options/settings.h"

// Time 0 is on return, so release the command after this. `command_pid` is a child that has not
// yet called exec, or 0. It borrows the options.
int live_producer_create(const struct options *options, bool for_screen, pid_t command_pid,
                         const struct settings *settings, struct producer **out,
                         struct error *error);

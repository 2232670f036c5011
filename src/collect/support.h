// SPDX-License-Identifier: GPL-2.0-or-later
// What watching needs of the machine, and what to tell the user when it is missing. For any thread.
//
// Each check returns 0, or a negative errno and the remedy.
#pragma once

#include "base/error.h"

int support_check_privileges(struct error *error);
// `given` is the file of --btf, or NULL.
int support_check_btf(struct error *error);
// Call it once all else is open: stacks and symbols need more descriptors, and fail silently.
int support_check_spare_descriptors(struct error *error);
// Turns a failure to load or attach into its cause and remedy. `step` follows "refused to".
int support_explain_failure(int code, const char *step, struct error *error);

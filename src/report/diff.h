// SPDX-License-Identifier: GPL-2.0-or-later
// A diff as text or JSON. docs/usage.md describes both. The caller checks the stream.
#pragma once

#include <stdio.h>

#include "analysis/diff.h"

// `names` are those of the two files.
typedef void diff_writer(FILE *out, const struct diff *diff, const char *const names[DIFF_SIDES]);

// The greatest changes.
diff_writer diff_write_text;
// Everything, on one line.
diff_writer diff_write_json;

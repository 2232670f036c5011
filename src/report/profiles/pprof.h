// SPDX-License-Identifier: GPL-2.0-or-later
// A profile for `go tool pprof`: the message of its profile.proto, in gzip.
#pragma once

#include <stdio.h>

#include "analysis/flame.h"

// The caller checks the stream.
void pprof_write(FILE *out, const struct interval *interval, enum flame_kind kind);

// SPDX-License-Identifier: GPL-2.0-or-later
// One kind of time by call stack, in the formats of other profilers. The caller checks the stream.
#pragma once

#include <stdio.h>

#include "analysis/flame.h"

// Past this many, an SVG leaves out the narrowest frames, and says so.
#define SVG_MAX_FRAMES 20000

// A line of `comm;frame;...;frame MICROSECONDS` for each different stack.
void folded_write(FILE *out, const struct interval *interval, struct flame_query query);
// For `go tool pprof`: the message of its profile.proto, in gzip.
void pprof_write(FILE *out, const struct interval *interval, enum flame_kind kind, bool with_lines);
// A flame graph as one file, which zooms and searches in a browser and loads nothing else.
void svg_write(FILE *out, const struct interval *interval, struct flame_query query);

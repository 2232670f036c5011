// SPDX-License-Identifier: GPL-2.0-or-later
// A flame graph as one SVG file, which zooms and searches in a browser and loads nothing else.
#pragma once

#include <stdio.h>

#include "analysis/flame.h"

// Past this many, the narrowest frames are left out, and the picture says so.
#define SVG_MAX_FRAMES 20000

// The caller checks the stream.
void svg_write(FILE *out, const struct interval *interval, enum flame_kind kind);

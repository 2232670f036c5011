// SPDX-License-Identifier: GPL-2.0-or-later
// An interval or a total as one line of JSON. docs/json.md describes the keys.
#pragma once

#include <stdio.h>

#include "model/interval.h"
#include "report/json_frames.h"

// The caller checks the stream.
void json_write(FILE *out, const struct interval *interval, bool with_lines);

// Members of an object that is open: "lost", and "regions".
void json_write_losses(struct json *json, const struct losses *lost);
void json_write_regions(struct json *json, const struct interval *interval);

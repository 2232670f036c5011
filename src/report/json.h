// SPDX-License-Identifier: GPL-2.0-or-later
// An interval or a total as one line of JSON. docs/json.md describes the keys.
#pragma once

#include <stdio.h>

#include "model/interval.h"

// The caller checks the stream.
void json_write(FILE *out, const struct interval *interval);

struct json;

// Members of an object that is open: "lost"; "cut", "user" and "kernel" (stack may be NULL);
// "regions".
void json_write_losses(struct json *json, const struct losses *lost);
void json_write_frames(struct json *json, const struct stack *stack);
void json_write_regions(struct json *json, const struct interval *interval);

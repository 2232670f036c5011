// SPDX-License-Identifier: GPL-2.0-or-later
// A span's root causes in JSON.
#pragma once

#include "model/interval.h"
#include "report/syntax/json_writer.h"

// "causes", as a member of an object that is open.
void json_write_causes(struct json *json, const struct interval *interval);
// The key "stalls".
void json_write_stalls(struct json *json, const struct interval *interval, bool with_lines);

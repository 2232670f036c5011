// SPDX-License-Identifier: GPL-2.0-or-later
// A command's critical path and its processes in time. The caller checks the stream.
#pragma once

#include "model/interval.h"
#include "report/syntax/json_writer.h"

// Each begins with an empty line, and writes nothing unless a command has started other processes.
void steps_write_path(FILE *out, const struct interval *interval);
void steps_write_bars(FILE *out, const struct interval *interval);
// The key "critical_path".
void steps_write_json(struct json *json, const struct interval *interval);

// SPDX-License-Identifier: GPL-2.0-or-later
// The table of an interval as CSV, with exact numbers. docs/formats.md describes the fields.
#pragma once

#include <stdio.h>

#include "model/interval.h"
#include "present/columns.h"

// It fails only as layout_init() does: the caller checks the stream.
int csv_write(FILE *out, const struct interval *interval, const struct table_options *options,
              bool with_heading, struct error *error);

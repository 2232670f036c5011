// SPDX-License-Identifier: GPL-2.0-or-later
// The columns and sorted rows that text and CSV both show.
#pragma once

#include "present/rows.h"

// `rows` starts empty, and stays so if this fails, which it does only as layout_init() does.
int table_rows_init(struct rows *rows, struct layout *layout, const struct interval *interval,
                    const struct table_options *options, struct error *error);

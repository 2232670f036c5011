// SPDX-License-Identifier: GPL-2.0-or-later
// The order of rows: sorted by a column, or as a tree.
#pragma once

#include "present/columns.h"

// Amounts fall, and names and ids rise. Unknown values come last either way, and among equal ones
// the busier row comes first.
void rows_sort(struct row_list *rows, const struct column *column, bool reverse);
// Puts each process or cgroup below its parent, a cgroup with its short name. Siblings keep their
// order.
void rows_make_tree(struct row_list *rows);
// The columns and the sorted rows of a whole interval, for text and CSV.
// `rows` starts empty, and stays so if this fails, which it does only as layout_init() does.
int rows_make_table(struct row_list *rows, struct layout *layout, const struct interval *interval,
                    const struct table_options *options, struct error *error);

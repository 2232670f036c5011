// SPDX-License-Identifier: GPL-2.0-or-later
// The keys that sort, shape and colour the tables.
#pragma once

#include "ui/app/ui.h"

void arrange_sort_next(struct ui *ui, int direction);
void arrange_sort_at(struct ui *ui, int x);
void arrange_sort_by_run(struct ui *ui);
void arrange_sort_by_memory(struct ui *ui);
void arrange_reverse(struct ui *ui);
void arrange_threads(struct ui *ui);
void arrange_group(struct ui *ui);
void arrange_tree(struct ui *ui);
void arrange_kernel(struct ui *ui);
void arrange_idle(struct ui *ui);
void arrange_fold(struct ui *ui);
// Opens or closes the page of columns.
void arrange_columns(struct ui *ui);
// On that page.
void arrange_toggle_column(struct ui *ui);
void arrange_theme(struct ui *ui);

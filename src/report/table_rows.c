// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/table_rows.h"

#include "present/wording.h"

int table_rows_init(struct rows *rows, struct layout *layout, const struct interval *interval,
                    const struct table_options *options, struct error *error)
{
    int result = layout_init(layout, options, interval->session, error);

    if (result < 0)
        return result;
    rows_add_tasks(rows, interval, (struct scope){0}, options);
    if (layout_has_unit(layout, UNIT_WHY))
        rows_explain(rows, (struct scope){0}, 0, rows->count);
    rows_sort(rows, &layout->sort, false);
    return 0;
}

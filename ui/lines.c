// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/lines.h"

#include <string.h>

#define MIN_WRAP_WIDTH 20

// A line's row keeps its style in `state`, and the length of its label in `depth`.
void lines_add(struct view *view, const char *label, enum style style, const char *text)
{
    int indent = (int)strlen(label);
    int width = MAX(view->width - indent, MIN_WRAP_WIDTH);

    do {
        size_t length = wrap_length(text, width);
        char *line = arena_alloc(&view->rows.arena, indent + length + 1, 1);

        memset(line, ' ', indent);
        memcpy(line, label, strnlen(label, indent));
        memcpy(line + indent, text, length);
        VECTOR_PUSH(&view->rows, (struct row){.name = line, .depth = indent, .state = (char)style});
        text += length + strspn(text + length, " ");
        label = "";
    } while (*text);
}

void lines_add_section(struct view *view, const char *title)
{
    if (view->rows.count)
        lines_add(view, "", STYLE_PLAIN, "");
    lines_add(view, " ", STYLE_STRONG, title);
}

void lines_draw_heading(const struct view *view, struct pen pen, const char *title)
{
    pen_printf(&pen, STYLE_HEADING, " %s", title);
    if (view->rows.count > (size_t)view->body.height)
        pen_text(&pen, STYLE_HEADING, "  PgDn shows more");
}

void lines_draw_row(const struct view *view, const struct row *row, struct pen pen)
{
    (void)view;
    pen_printf(&pen, STYLE_ACCENT, "%.*s", row->depth, row->name);
    pen_text(&pen, (enum style)row->state, row->name + row->depth);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/app/prompt.h"

#include <stdio.h>
#include <string.h>

#include "base/mem.h"
#include "base/printable.h"
#include "ui/term/keys.h"

static void set_text(struct prompt *prompt, const char *text)
{
    snprintf(prompt->text, sizeof(prompt->text), "%s", text);
    prompt->cursor = strlen(prompt->text);
}

void prompt_init(struct prompt *prompt, const char *label, const char *offer)
{
    prompt->label = label;
    prompt->completion[0] = '\0';
    prompt->offered = *offer;
    set_text(prompt, offer);
}

static size_t previous_character(const struct prompt *prompt)
{
    size_t at = prompt->cursor;

    while (at && (prompt->text[--at] & 0xc0) == 0x80)
        continue;
    return at;
}

static void erase_back_to(struct prompt *prompt, size_t start)
{
    const char *rest = prompt->text + prompt->cursor;

    memmove(prompt->text + start, rest, strlen(rest) + 1);
    prompt->cursor = start;
}

static void insert(struct prompt *prompt, char byte)
{
    if (prompt->offered)
        set_text(prompt, "");
    if (strlen(prompt->text) + 1 == sizeof(prompt->text))
        return;

    char *at = prompt->text + prompt->cursor++;
    memmove(at + 1, at, strlen(at) + 1);
    *at = byte;
}

bool prompt_edit(struct prompt *prompt, int key)
{
    const char *rest = prompt->text + prompt->cursor;

    switch (key) {
    case INPUT_BACKSPACE:
        erase_back_to(prompt, previous_character(prompt));
        break;
    case INPUT_CONTROL('U'):
        erase_back_to(prompt, 0);
        break;
    case INPUT_LEFT:
        prompt->cursor = previous_character(prompt);
        break;
    case INPUT_RIGHT:
        if (*rest)
            utf8_next(&rest);
        prompt->cursor = rest - prompt->text;
        break;
    case INPUT_HOME:
    case INPUT_CONTROL('A'):
        prompt->cursor = 0;
        break;
    case INPUT_END:
    case INPUT_CONTROL('E'):
        prompt->cursor += strlen(rest);
        break;
    case INPUT_TAB:
        if (prompt->completion[0])
            set_text(prompt, prompt->completion);
        break;
    default:
        if (key < ' ' || key > 0xff)
            return false;
        insert(prompt, (char)key);
    }
    prompt->offered = false;
    return true;
}

void prompt_tidy(struct prompt *prompt)
{
    const char *start = prompt->text + strspn(prompt->text, " ");
    size_t length = strlen(start);

    while (length && start[length - 1] == ' ')
        length--;
    if (length >= 2 && strchr("'\"", *start) && start[length - 1] == *start) {
        start++;
        length -= 2;
    }
    memmove(prompt->text, start, length);
    prompt->text[length] = '\0';
    prompt->cursor = length;
}

void prompt_draw(const struct prompt *prompt, struct pen pen)
{
    enum style style = prompt->offered ? STYLE_SELECTED : STYLE_STRONG;
    struct pen label = pen_take(&pen, MIN(printable_width(prompt->label) + 2, pen.end * 2 / 3));
    char before[PROMPT_SIZE];

    pen_printf(&label, STYLE_ACCENT, "%s: ", prompt->label);
    snprintf(before, sizeof(before), "%.*s", (int)prompt->cursor, prompt->text);

    struct pen start = pen_take(&pen, MIN(printable_width(before), pen_room(&pen) - 1));
    pen_tail(&start, style, before);
    pen.grid->cursor_shown = pen_room(&pen) > 0;
    pen.grid->cursor_x = pen.x;
    pen.grid->cursor_y = pen.y;
    pen_text(&pen, style, prompt->text + prompt->cursor);
    if (!prompt->text[0] && prompt->completion[0])
        pen_printf(&pen, STYLE_DIM, " Tab: %s", prompt->completion);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/screen/screen.h"

#include <locale.h>
#include <string.h>
#include <wchar.h>

#include "base/mem.h"

int screen_set_up(void **state)
{
    struct screen *screen = NEW(struct screen);

    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    screen->fake = fake_create(SHOP_EVENTS);
    screen->ui = ui_create(fake_session(screen->fake), &(struct table_options){0});
    screen->position.delay_ns = NS_PER_S;
    screen->grid.unicode = true;
    screen_resize(screen, 120, 30);
    shop_begin(screen->fake, 200);
    screen_show(screen);
    *state = screen;
    return 0;
}

int screen_tear_down(void **state)
{
    struct screen *screen = *state;

    ui_destroy(screen->ui);
    fake_destroy(screen->fake);
    grid_deinit(&screen->grid);
    free(screen);
    return 0;
}

void screen_resize(struct screen *screen, int width, int height)
{
    grid_reset(&screen->grid, width, height);
    ui_draw(screen->ui, &screen->grid);
}

static void redraw(struct screen *screen)
{
    screen_resize(screen, screen->grid.width, screen->grid.height);
}

void screen_show(struct screen *screen)
{
    const struct interval *interval = fake_end(screen->fake);

    ui_show(screen->ui, interval, &screen->position);
    interval_unref(interval);
    redraw(screen);
}

void screen_press(struct screen *screen, int key)
{
    screen->request = ui_handle(screen->ui, (struct input){.key = key});
    redraw(screen);
}

void screen_type(struct screen *screen, const char *keys)
{
    for (; *keys; keys++)
        screen_press(screen, (unsigned char)*keys);
}

void screen_click(struct screen *screen, int x, int y)
{
    screen->request = ui_handle(screen->ui, (struct input){INPUT_CLICK, x, y});
    redraw(screen);
}

const char *screen_line(struct screen *screen, int y)
{
    char *at = screen->line;

    FOR_EACH (cell, grid_line(&screen->grid, y), screen->grid.width) {
        if (!cell->code || (cell->code == ' ' && at > screen->line && at[-1] == ' '))
            continue;

        size_t length = wcrtomb(at, (wchar_t)cell->code, &(mbstate_t){0});
        assert_in_range(length, 1, 4);
        at += length;
    }
    *at = '\0';
    return screen->line;
}

int screen_find(struct screen *screen, const char *text)
{
    return screen_find_from(screen, 0, text);
}

int screen_find_from(struct screen *screen, int top, const char *text)
{
    for (int y = top; y < screen->grid.height; y++)
        if (strstr(screen_line(screen, y), text))
            return y;
    return -1;
}

const char *screen_selected(struct screen *screen)
{
    for (int y = 0; y < screen->grid.height; y++)
        if (grid_line(&screen->grid, y)->style == STYLE_SELECTED)
            return screen_line(screen, y);
    return "";
}

void screen_print(struct screen *screen)
{
    for (int y = 0; y < screen->grid.height; y++)
        print_message("|%s\n", screen_line(screen, y));
}

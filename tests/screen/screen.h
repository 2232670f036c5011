// SPDX-License-Identifier: GPL-2.0-or-later
// A user at a screen that is only a grid.
#pragma once

#include "tests/screen/shop.h"
#include "tests/unit/unit.h"
#include "ui/app/ui.h"

struct screen {
    struct fake *fake;
    struct ui *ui;
    struct grid grid;
    struct position position;
    struct ui_request request; // of the last key
    char line[8192];
};

// cmocka's fixture: 120 by 30, in UTF-8, showing the shop.
int screen_set_up(void **state);
int screen_tear_down(void **state);
#define SCREEN_TEST(test) cmocka_unit_test_setup_teardown(test, screen_set_up, screen_tear_down)

// Each of these redraws.
void screen_resize(struct screen *screen, int width, int height);
// Ends the fake's interval, and shows it.
void screen_show(struct screen *screen);
void screen_press(struct screen *screen, int key);
void screen_type(struct screen *screen, const char *keys);
void screen_click(struct screen *screen, int x, int y);

// Its text, with runs of spaces made one. It lasts until the next call.
const char *screen_line(struct screen *screen, int y);
// The first line that holds the text, or -1.
int screen_find(struct screen *screen, const char *text);
int screen_find_from(struct screen *screen, int top, const char *text);
// The selected line, or "".
const char *screen_selected(struct screen *screen);
void screen_print(struct screen *screen);

#define assert_screen(screen, condition)                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            screen_print(screen);                                                                  \
            fail_msg("%s", #condition);                                                            \
        }                                                                                          \
    } while (0)
#define assert_shows(screen, text) assert_screen(screen, screen_find(screen, text) >= 0)
#define assert_lacks(screen, text) assert_screen(screen, screen_find(screen, text) < 0)
#define assert_selected(screen, text) assert_screen(screen, strstr(screen_selected(screen), text))

// SPDX-License-Identifier: GPL-2.0-or-later
// The flame graph, on the shop.
#include <string.h>

#include "base/mem.h"
#include "tests/screen/screen.h"

// Above it, the worst cause names a frame too.
#define GRAPH_TOP 6

static void open_orders(struct screen *screen)
{
    screen_type(screen, "/4121\nf");
    assert_shows(screen, "orders (4121) > Flame");
}

static void frames_are_as_wide_as_their_time(void **state)
{
    struct screen *screen = *state;

    open_orders(screen);
    assert_shows(screen, "offcpu 2.6s");
    assert_lacks(screen, "s stacks");

    // 1 s of 2.6 s on 120 columns.
    const struct cell *line = grid_line(&screen->grid, screen_find(screen, "░orders ░~worker"));
    assert_int_equal(line[46].code, U'░');
    assert_int_equal(line[47].style, STYLE_FRAME_STALLED + 1);
    assert_shows(screen, "▒[no");
    assert_shows(screen, "ep_poll [k]");
    screen_type(screen, "ss");
    assert_shows(screen, "queued 100ms");
    assert_shows(screen, "▒[no stack]");
    screen_type(screen, "ss");
    assert_shows(screen, "wall 3s");
    assert_lacks(screen, "ffmpeg");
    screen_type(screen, "f");
    assert_shows(screen, "▒ffmpeg");
}

static void a_zoom_outlasts_refreshes_and_escape_undoes_it(void **state)
{
    struct screen *screen = *state;

    open_orders(screen);
    screen_type(screen, "jj\nj");
    assert_lacks(screen, "epoll_wait");
    assert_shows(screen, "~1.5s 57.7% of all, 100.0% of the zoom ░ blocked 1.5s");
    fake_begin(screen->fake, NS_PER_S);
    screen_show(screen);
    assert_shows(screen, "the zoomed frame has no time now");
    shop_begin(screen->fake, 100);
    screen_show(screen);
    assert_lacks(screen, "epoll_wait");
    assert_string_equal(screen_line(screen, screen->grid.height - 3), " serve ");
    screen_press(screen, INPUT_ESCAPE);
    assert_shows(screen, "epoll_wait");
    screen_press(screen, INPUT_ESCAPE);
    assert_lacks(screen, "Flame");
}

static void search_and_mouse_lead_to_frames(void **state)
{
    struct screen *screen = *state;

    open_orders(screen);
    screen_type(screen, "/POLL\n");
    assert_shows(screen, "38.5% match");

    int y = screen_find(screen, "*epoll_wait");
    assert_int_equal(grid_line(&screen->grid, y)[1].style, STYLE_FRAME_MATCH);
    screen_type(screen, "n");
    assert_shows(screen, "1s 38.5% of all");
    screen_press(screen, INPUT_RIGHT);
    assert_shows(screen, "~1.5s 57.7% of all");
    screen_click(screen, 3, y);
    assert_screen(screen, screen_find_from(screen, GRAPH_TOP, "cache_lookup") >= 0);
    screen_click(screen, 3, y);
    assert_screen(screen, screen_find_from(screen, GRAPH_TOP, "cache_lookup") < 0);
}

static void any_size_scrolls_to_the_innermost_frame(void **state)
{
    struct screen *screen = *state;

    open_orders(screen);
    screen_resize(screen, 80, 14);
    assert_shows(screen, " below");
    screen_press(screen, INPUT_END);
    assert_shows(screen, " above");
    assert_shows(screen, "░~__schedule [k]");
    for (int side = 1; side < 14; side++) {
        screen_resize(screen, side * side / 4 + 1, side);
        screen_type(screen, "k<\n>j");
        screen_click(screen, 0, side / 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCREEN_TEST(frames_are_as_wide_as_their_time),
        SCREEN_TEST(a_zoom_outlasts_refreshes_and_escape_undoes_it),
        SCREEN_TEST(search_and_mouse_lead_to_frames),
        SCREEN_TEST(any_size_scrolls_to_the_innermost_frame),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: GPL-2.0-or-later
// What the views show, and where the keys lead.
#include <string.h>

#include "base/mem.h"
#include "tests/screen/screen.h"

static void a_process_is_the_sum_of_its_threads(void **state)
{
    screen_resize(*state, 240, 30);
    assert_selected(
        *state, "4121 www orders R 3 1.5M ██▒▓▓▓▓▓░░░░ 40.0 10.0 250.0 ~150.0 400 800k 1.2M 1.50");
    assert_shows(*state, "running 0.93 ▒ queued 0.90 ░ blocked 4.17");
    assert_shows(*state, "orders (4121): where it waits");
    assert_shows(*state, "57.7% ~1.5s 2 threads lock serve > cache_lookup");
    assert_shows(*state, "38.5% 1s 1 idle poll main > epoll_wait > ep_poll [k]");
}

static void what_is_unknown_or_estimated_is_marked(void **state)
{
    struct screen *screen = *state;
    struct interval *interval = shop_begin(screen->fake, 200);

    interval->self_ns = UNKNOWN;
    interval->hooks_ns = 19 * NS_PER_MS;
    interval->lost.stacks = 7;
    interval->filter = fake_text(screen->fake, "cgroup /shop");
    fake_note(screen->fake, "no PMU here");
    screen_resize(screen, 180, 30);
    screen_show(screen);
    assert_shows(screen, "self - hooks ~1.9% lost 7");
    assert_shows(screen, "lost: 7 stacks, 0 threads, 0 events");
    assert_shows(screen, "filter cgroup /shop");
    assert_shows(screen, "note: no PMU here");
    assert_shows(screen, "~800k 600k ~0.75");
    assert_shows(screen, "kthreadd S 1 - ");
    assert_shows(screen, "100ms 1 thread preempted [no stack]");
}

static void enter_leads_from_a_cgroup_to_one_stack_and_escape_back(void **state)
{
    screen_resize(*state, 140, 30);
    screen_type(*state, "\tj");
    assert_selected(*state, "├─ shop 4 ");
    assert_shows(*state, "│ └─ web 3 ");
    assert_shows(*state, "└─ batch 1 ██▒▒▒▒▒▒▒▒▒▒ 20.0");
    screen_type(*state, "\n");
    assert_shows(*state, "redis-server");
    assert_lacks(*state, "ffmpeg");
    screen_type(*state, "\nj");
    assert_selected(*state, "4125 worker");
    screen_type(*state, "\n");
    assert_shows(*state, "/shop > orders (4121) > worker (4125) > Stacks");
    assert_selected(*state, "85.7% 600ms lock");
    screen_type(*state, "\n");
    assert_int_equal(screen_find(*state, "kernel __schedule") - screen_find(*state, "user start_"),
                     8);
    screen_type(*state, "\033\033\033\033");
    assert_selected(*state, "├─ shop");
}

static void a_cut_stack_says_so_and_outlasts_its_process(void **state)
{
    struct screen *screen = *state;
    const struct frame *frame = frame_named("recurse");
    const struct stack *cut =
        stack_create(&(struct stack_parts){.user = &frame, .user_count = 1, .cut = true});

    fake_begin(screen->fake, NS_PER_S);
    fake_process(screen->fake, 9, "deep");
    fake_thread(screen->fake, 9, "deep");
    fake_wait(screen->fake, REASON_SLEEP, cut, NS_PER_S);
    screen_show(screen);
    stack_unref(cut);
    assert_shows(screen, "[cut] recurse");
    screen_type(screen, "s\n");
    shop_begin(screen->fake, 200);
    screen_show(screen);
    assert_shows(screen, "[cut] some outer frames");
    assert_shows(screen, "Nothing waited here");
}

static void a_cgroup_shows_only_the_time_spent_in_it(void **state)
{
    struct screen *screen = *state;

    shop_begin(screen->fake, 200);
    fake_move(screen->fake, 11);
    fake_run(screen->fake, 50 * NS_PER_MS);
    screen_show(screen);
    screen_type(screen, "\t/web\n\n/ffm\n");
    assert_selected(screen, " 5.0 0.0 0.0 ");
    assert_lacks(screen, "throttled");
}

static void the_selection_follows_its_row(void **state)
{
    struct screen *screen = *state;

    screen_type(screen, "jj");
    assert_selected(screen, "redis-server");
    shop_begin(screen->fake, 900);
    screen_show(screen);
    assert_true(screen_find(screen, "ffmpeg") > screen_find(screen, "redis-server"));
    assert_selected(screen, "redis-server");
    screen_type(screen, "R");
    assert_true(screen_find(screen, "ffmpeg") < screen_find(screen, "redis-server"));
    assert_selected(screen, "redis-server");
    screen_type(screen, "R>>");
    assert_shows(screen, "PID▲");
    assert_int_equal(ui_focus(screen->ui), 3310);
}

static void a_search_prefers_a_name(void **state)
{
    screen_type(*state, "/REDIS\n");
    assert_shows(*state, "orders");
    assert_lacks(*state, "ffmpeg");
    assert_selected(*state, "redis-server");
    screen_type(*state, "/zzz\n");
    assert_shows(*state, "Nothing matches 'zzz'");
    screen_type(*state, "\033");
    assert_shows(*state, "ffmpeg");
}

static void threads_kernel_and_idle_rows_toggle(void **state)
{
    screen_type(*state, "K");
    assert_lacks(*state, "kthreadd");
    assert_shows(*state, "no kernel");
    screen_type(*state, "KH");
    assert_shows(*state, "kthreadd");
    assert_shows(*state, "4126 4121 worker");
    screen_type(*state, "i");
    assert_lacks(*state, "4121 4121");
}

static void the_mouse_selects_opens_sorts_and_changes_view(void **state)
{
    int y = screen_find(*state, "ffmpeg");

    screen_click(*state, 5, y);
    assert_selected(*state, "ffmpeg");
    screen_click(*state, 5, y);
    assert_shows(*state, "ffmpeg (5007) > Threads");
    screen_click(*state, 5, screen_find(*state, "TID"));
    assert_shows(*state, "TID▲");
    screen_click(*state, 22, screen_find(*state, "Cgroups"));
    assert_shows(*state, "BUSY%");
}

static void questions_become_requests(void **state)
{
    struct screen *screen = *state;

    screen_type(screen, "w\n");
    assert_int_equal(screen->request.action, ACTION_SAVE);
    assert_int_equal(strlen(screen->request.text), strlen("perftop-20260301-140211.ptop"));
    screen_type(screen, "wq日");
    screen_press(screen, INPUT_BACKSPACE);
    screen_type(screen, "\n");
    assert_string_equal(screen->request.text, "q");
    assert_false(screen->request.confirmed);
    ui_confirm(screen->ui, ACTION_SAVE);
    screen_type(screen, "\n");
    assert_true(screen->request.confirmed);
    screen_type(screen, "c\t\n");
    assert_int_equal(screen->request.action, ACTION_FILTER_CGROUP);
    assert_string_equal(screen->request.text, "/shop/web");
    screen_type(screen, "p12\033");
    assert_int_equal(screen->request.action, ACTION_NONE);
    screen_type(screen, "q");
    assert_int_equal(screen->request.action, ACTION_QUIT);
}

static void help_lists_every_action_and_no_key_has_two(void **state)
{
    screen_resize(*state, 120, 100);
    screen_type(*state, "?");
    for (int action = ACTION_NONE + 1; action < ACTION_COUNT; action++) {
        const struct binding *binding = action_binding(action);

        assert_shows(*state, binding->help);
        FOR_EACH (key, binding->keys, ARRAY_LEN(binding->keys))
            assert_int_equal(key_action(*key), *key ? action : ACTION_NONE);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCREEN_TEST(a_process_is_the_sum_of_its_threads),
        SCREEN_TEST(what_is_unknown_or_estimated_is_marked),
        SCREEN_TEST(enter_leads_from_a_cgroup_to_one_stack_and_escape_back),
        SCREEN_TEST(a_cut_stack_says_so_and_outlasts_its_process),
        SCREEN_TEST(a_cgroup_shows_only_the_time_spent_in_it),
        SCREEN_TEST(the_selection_follows_its_row),
        SCREEN_TEST(a_search_prefers_a_name),
        SCREEN_TEST(threads_kernel_and_idle_rows_toggle),
        SCREEN_TEST(the_mouse_selects_opens_sorts_and_changes_view),
        SCREEN_TEST(questions_become_requests),
        SCREEN_TEST(help_lists_every_action_and_no_key_has_two),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

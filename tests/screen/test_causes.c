// SPDX-License-Identifier: GPL-2.0-or-later
// The worst cause in the header, the Causes view, and where Enter and o lead.
#include <string.h>

#include "base/mem.h"
#include "tests/screen/screen.h"
#include "tests/unit/fake_incidents.h"
#include "tests/unit/fake_world.h"

#define CAUSE_LINE 3
#define ROOT "postgres (10) is idle in a transaction"

static struct fake *begin(struct screen *screen)
{
    fake_begin(screen->fake, NS_PER_S);
    return screen->fake;
}

static void show_tiers(struct screen *screen)
{
    incident_tiers(begin(screen));
    screen_show(screen);
}

static void show_calm(struct screen *screen)
{
    incident_sleeper(begin(screen), 10, "cron", "nap");
    screen_show(screen);
}

// In what is below the header, which names the root too.
static bool page_has(struct screen *screen, const char *text)
{
    return screen_find_from(screen, CAUSE_LINE + 1, text) >= 0;
}

static void the_worst_cause_does_not_move_the_table(void **state)
{
    struct screen *screen = *state;

    for (int height = 8; height < 40; height++) {
        for (int width = 40; width <= 160; width += 40) {
            screen_resize(screen, width, height);
            show_calm(screen);

            int heading = screen_find(screen, "COMMAND");
            int line = screen_find(screen, "Nothing is stalled.");

            assert_screen(screen, heading > line && (line >= 0) == (height >= 13));
            show_tiers(screen);
            assert_screen(screen, screen_find(screen, "COMMAND") == heading);
            assert_screen(screen, line < 0 || screen_find(screen, ROOT) == line);
        }
    }
}

static void a_narrow_line_keeps_the_root(void **state)
{
    screen_resize(*state, 160, 30);
    show_tiers(*state);
    assert_shows(*state, "row lock. 3 threads wait, the oldest for at least 2s. C: 1 cause");
    screen_resize(*state, 100, 30);
    assert_shows(*state, ROOT ", and probably holds a PostgreSQL row lock. C: 1 cause");
}

static void the_view_is_a_tree_from_the_root(void **state)
{
    struct screen *screen = *state;

    show_tiers(screen);
    screen_type(screen, "C");
    assert_selected(screen, "3s 3 " ROOT);

    int y = screen_find(screen, "postgres (11) waits for a PostgreSQL row lock (guessed)");
    assert_screen(screen, y > 0 && strstr(screen_line(screen, y + 1), "nginx (12) awaits a reply"));
    assert_screen(screen, strstr(screen_line(screen, y + 2), "curl (13) awaits a reply"));
    screen_resize(screen, 45, 12);
    assert_selected(screen, ROOT);
    assert_shows(screen, "curl (13)");
    screen_resize(screen, 120, 30);
    screen_type(screen, "jj");
    show_tiers(screen);
    assert_selected(screen, "nginx (12)");
    show_calm(screen);
    assert_shows(screen, "Nothing is stalled in this span.");
    screen_type(screen, "\no");
    assert_shows(screen, "No holder, waker or preemptor");
}

static void enter_shows_a_member_and_o_its_other_side(void **state)
{
    show_tiers(*state);
    screen_type(*state, "C\n");
    assert_shows(*state, "user ReadCommand");
    screen_press(*state, INPUT_ESCAPE);
    screen_type(*state, "jjj\n");
    assert_shows(*state, "user fetch");
    screen_press(*state, INPUT_ESCAPE);
    screen_type(*state, "o");
    assert_shows(*state, "user proxy");
}

static void o_goes_down_the_chain_also_after_a_refresh(void **state)
{
    struct screen *screen = *state;

    screen_resize(screen, 80, 24);
    show_tiers(screen);
    screen_type(screen, "/curl\no");
    assert_shows(screen, "nginx (12) awaits a reply from 127.0.0.1:5432, in proxy.");
    show_calm(screen);
    screen_type(screen, "o");
    assert_shows(screen, "user ProcSleep");
    assert_lacks(screen, "guess");
    screen_type(screen, "o");
    assert_shows(screen, ROOT ". That it is the other side is a guess.");
    screen_type(screen, "o");
    assert_shows(screen, "This is the root");
}

static void o_goes_round_a_cycle_once(void **state)
{
    incident_cycle(begin(*state));
    screen_show(*state);
    screen_type(*state, "/left\no");
    assert_shows(*state, "right (41) waits for a lock on /a. It holds a lock on /b.");
    screen_type(*state, "oo");
    assert_shows(*state, "these wait for each other");
}

static void o_says_why_it_cannot_go_on(void **state)
{
    const struct {
        struct scripted_wait wait;
        const char *words;
    } cases[] = {
        {WAIT(AWAITS_REPLY("10.0.0.7:80")),
         "No process of this machine has been found at 10.0.0.7:80."},
        {WAIT(REASON_MEMORY, .limit = "memory.max 24M\t/shop"),
         "it has met memory.max 24M of /shop."},
        {WAIT(REASON_THROTTLED, .object = "/batch"), "it has met the CPU limit of /batch."},
        {WAIT(REASON_LOCK, .object = "mu"), "The lock does not say who holds it"},
        {WAIT(REASON_DISK), "No thread is behind this wait: a timer interrupt ends it."},
    };
    struct screen *screen = *state;

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        incident_waiter(begin(screen), 20, "shop", cases[i].wait, 0);
        fake_peer(screen->fake, PEER_WAKER, 0, 0, "timer interrupt", NS_PER_MS)->waited =
            fake_stack(screen->fake, "", "schedule");
        screen_show(screen);
        screen_type(screen, "o");
        assert_shows(screen, cases[i].words);
        assert_selected(screen, "20 shop");
    }
}

static void o_takes_the_waits_at_a_limit_together(void **state)
{
    struct screen *screen = *state;
    struct fake *fake = begin(screen);

    incident_waiter(fake, 20, "shop", WAIT(REASON_PREEMPTED, .ms = 400), 0);
    incident_wait(fake, WAIT(REASON_THROTTLED, .object = "/a", .limit = "cpu.max 1\t/a", .ms = 300),
                  0);
    incident_wait(fake,
                  WAIT(REASON_THROTTLED, .object = "/a/b", .limit = "cpu.max 1\t/a", .ms = 300), 0);
    fake_peer(fake, PEER_PREEMPTOR, 30, 30, "tar", 400 * NS_PER_MS);
    screen_show(screen);
    screen_type(screen, "o");
    assert_shows(screen, "it has met cpu.max 1 of /a.");
}

static void o_prefers_a_limit_to_a_wait_without_a_reason(void **state)
{
    struct screen *screen = *state;
    struct fake *fake = begin(screen);

    incident_waiter(fake, 20, "shop", WAIT(REASON_PREEMPTED, .ms = 40), 0);
    incident_wait(fake, WAIT(REASON_THROTTLED, .object = "/a", .limit = "cpu.max 1\t/a", .ms = 300),
                  0);

    struct cause *unknown = &fake_wait(fake, REASON_PREEMPTED, NULL, 600 * NS_PER_MS)->cause;
    *unknown = (struct cause){.kind = KIND_QUEUED, .cgroup_id = unknown->cgroup_id};
    fake_peer(fake, PEER_PREEMPTOR, 30, 30, "tar", 40 * NS_PER_MS);
    screen_show(screen);
    screen_type(screen, "o");
    assert_shows(screen, "it has met cpu.max 1 of /a.");
}

static void o_leads_to_the_row_of_a_neighbour(void **state)
{
    struct screen *screen = *state;
    struct fake *fake = begin(screen);

    incident_waiter(fake, 20, "shop", WAIT(REASON_PREEMPTED, .ms = 900), 0);
    fake_peer(fake, PEER_PREEMPTOR, 30, 30, "tar", 900 * NS_PER_MS);
    fake_process(fake, 30, "tar");
    fake_thread(fake, 30, "tar");
    fake_run(fake, NS_PER_S);
    screen_show(screen);
    assert_shows(screen, "tar (30) takes the CPU.");
    screen_type(screen, "/shop\no");
    assert_selected(screen, "30 tar");
    assert_shows(screen, "F samples where it runs.");
}

static void a_root_outside_the_filter_is_named_and_can_be_added(void **state)
{
    struct screen *screen = *state;
    struct fake *fake = screen->fake;

    fake_begin(fake, NS_PER_S)->filter = fake_text(fake, "pid 20");
    fake_link(fake, 90, "backup",
              (struct cause){fake_stack(fake, "nap", ""), .reason = REASON_SLEEP, .idle = true}, 0);
    incident_waiter(fake, 20, "job", WAIT(REASON_FILE_LOCK, .object = "/lock"), 1);
    screen_show(screen);
    assert_shows(screen, "backup (90) holds a lock on /lock, and sleeps, in nap.");
    screen_type(screen, "o");
    assert_shows(screen, "user nap");
    screen_type(screen, "+");
    assert_int_equal(screen->request.action, ACTION_WIDEN);
    assert_string_equal(screen->request.text, "90");
}

static enum style style_of_row(struct screen *screen, const char *text)
{
    int y = screen_find_from(screen, CAUSE_LINE + 1, text);

    assert_screen(screen, y >= 0);

    const struct cell *cell = grid_line(&screen->grid, y);
    while (cell->code < 'a' || cell->code > 'z')
        cell++;
    return cell->style;
}

static void a_root_is_not_dimmed_hidden_or_folded(void **state)
{
    struct screen *screen = *state;
    struct fake *fake = begin(screen);
    uint32_t root = incident_sleeper(fake, 20, "server", "nap");

    for (pid_t tid = 21; tid < 26; tid++) {
        fake_thread(fake, tid, "server");
        incident_wait(fake, WAIT(REASON_SLEEP, .function = "nap", .idle = true), 0);
    }
    incident_waiter(fake, 30, "client", WAIT(AWAITS_REPLY("s")), root);
    incident_waiter(fake, 40, "cron", WAIT(REASON_SLEEP, .function = "nap", .idle = true), 0);
    screen_show(screen);
    assert_selected(screen, "20 server");
    screen_type(screen, "j");
    assert_int_equal(style_of_row(screen, "40 cron"), STYLE_DIM);
    assert_int_not_equal(style_of_row(screen, "20 server"), STYLE_DIM);
    screen_type(screen, "k\n");
    assert_selected(screen, "20 server");
    assert_shows(screen, "5 idle threads");
    screen_type(screen, "i");
    assert_selected(screen, "20 server");
    screen_press(screen, INPUT_ESCAPE);
    assert_screen(screen, page_has(screen, "20 server") && !page_has(screen, "40 cron"));
}

// Wherever it is pressed, and at any size.
static void o_always_moves_or_says_why_not(void **state)
{
    static const char keys[] = "CCjjjk\n\n\t\033\033";
    struct screen *screen = *state;
    struct world *world = world_create(&(struct world_options){2, 4, 3, 2, true});
    uint64_t seed = 1;

    for (int round = 0; round < 300; round++) {
        const struct interval *interval = world_next(world);

        ui_show(screen->ui, interval, &screen->position);
        interval_unref(interval);
        screen_resize(screen, 1 + (int)random_below(&seed, 100), 1 + (int)random_below(&seed, 30));
        for (int i = 0; i < 6; i++)
            screen_press(screen, keys[random_below(&seed, sizeof(keys) - 1)]);

        const struct view *before = ui_view(screen->ui);
        screen_type(screen, "o");
        assert_screen(screen, ui_view(screen->ui) != before || screen->ui->message[0]);
    }
    world_destroy(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCREEN_TEST(the_worst_cause_does_not_move_the_table),
        SCREEN_TEST(a_narrow_line_keeps_the_root),
        SCREEN_TEST(the_view_is_a_tree_from_the_root),
        SCREEN_TEST(enter_shows_a_member_and_o_its_other_side),
        SCREEN_TEST(o_goes_down_the_chain_also_after_a_refresh),
        SCREEN_TEST(o_goes_round_a_cycle_once),
        SCREEN_TEST(o_says_why_it_cannot_go_on),
        SCREEN_TEST(o_takes_the_waits_at_a_limit_together),
        SCREEN_TEST(o_prefers_a_limit_to_a_wait_without_a_reason),
        SCREEN_TEST(o_leads_to_the_row_of_a_neighbour),
        SCREEN_TEST(a_root_outside_the_filter_is_named_and_can_be_added),
        SCREEN_TEST(a_root_is_not_dimmed_hidden_or_folded),
        SCREEN_TEST(o_always_moves_or_says_why_not),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

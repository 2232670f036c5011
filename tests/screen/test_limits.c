// SPDX-License-Identifier: GPL-2.0-or-later
// Hostile names, odd sizes, many CPUs, and keys in any order.
#include <locale.h>
#include <string.h>
#include <wchar.h>

#include "base/mem.h"
#include "tests/screen/screen.h"

// Every cell is printable, and a wide character has both its halves.
static void assert_sound(const struct grid *grid)
{
    for (int y = 0; y < grid->height; y++) {
        for (int x = 0; x < grid->width; x++) {
            int width = wcwidth((wchar_t)grid_line(grid, y)[x].code);

            assert_in_range(width, 1, MIN(2, grid->width - x));
            if (width == 2)
                assert_int_equal(grid_line(grid, y)[++x].code, 0);
        }
    }
}

static void show_hostile(struct screen *screen)
{
    const char *name;

    fake_begin(screen->fake, NS_PER_S);
    for (pid_t pid = 100; (name = hostile_name(pid - 100)); pid++) {
        fake_note(screen->fake, name);
        fake_cgroup(screen->fake, pid, pid == 100 ? FAKE_ROOT_CGROUP : pid - 1, name);

        struct process *process = fake_process(screen->fake, pid, name);
        process->user = process->command_line = process->comm;
        process->cgroup_id = pid;
        fake_thread(screen->fake, pid, name)->state = 'D';
        fake_wait(screen->fake, REASON_DISK, fake_stack(screen->fake, name, name), NS_PER_S);
    }
    screen_show(screen);
}

static int column_of(struct screen *screen, int y, uint32_t code)
{
    for (int x = 0; x < screen->grid.width; x++)
        if (grid_line(&screen->grid, y)[x].code == code)
            return x;
    return -1;
}

static void assert_one_aligned_row_each(struct screen *screen)
{
    screen_resize(screen, 180, 50);
    show_hostile(screen);
    assert_sound(&screen->grid);

    int first = screen_find(screen, "COMMAND") + 1;
    for (int i = 0; hostile_name(i); i++) {
        assert_int_equal(strtol(screen_line(screen, first + i), NULL, 10), 100 + i);
        assert_true(column_of(screen, first, 'D') > 0);
        assert_int_equal(column_of(screen, first + i, 'D'), column_of(screen, first, 'D'));
    }
}

static void hostile_names_in_utf8(void **state)
{
    assert_one_aligned_row_each(*state);
    assert_shows(*state, "日本語");
}

static void hostile_names_in_the_c_locale(void **state)
{
    struct screen *screen = *state;

    assert_non_null(setlocale(LC_CTYPE, "C"));
    screen->grid.unicode = false;
    assert_one_aligned_row_each(screen);
}

static void any_keys_at_any_size(void **state)
{
    struct screen *screen = *state;
    uint64_t seed = 1;

    for (int round = 0; round < 20000; round++) {
        uint64_t choice = random_below(&seed, 40);
        enum action action = 1 + random_below(&seed, ACTION_COUNT - 1);

        if (choice == 0) {
            show_hostile(screen);
        } else if (choice == 1) {
            shop_begin(screen->fake, random_below(&seed, 1000));
            screen_show(screen);
        } else if (choice < 5) {
            screen_resize(screen, 1 + (int)random_below(&seed, choice == 2 ? 4 : 90),
                          1 + (int)random_below(&seed, 24));
        } else if (choice < 8) {
            screen_click(screen, (int)random_below(&seed, 60), (int)random_below(&seed, 16));
        } else if (choice < 20) {
            screen_press(screen, choice < 16 ? INPUT_ENTER : INPUT_ESCAPE);
        } else {
            screen_press(screen, choice < 22 ? (int)random_below(&seed, INPUT_RESIZE + 1)
                                             : action_binding(action)->keys[0]);
        }
        assert_sound(&screen->grid);
    }
}

static void a_small_screen_keeps_what_matters(void **state)
{
    screen_resize(*state, 38, 10);
    assert_selected(*state, "orders 40.0 lock");
    assert_shows(*state, "q quit");
}

static void show_cpus(struct screen *screen, size_t count)
{
    struct interval *interval = interval_create(fake_session(screen->fake));
    struct cpu *cpus = ARENA_NEW(&interval->arena, struct cpu, count);

    for (size_t i = 0; i < count; i++)
        cpus[i] = (struct cpu){.number = i, .busy_ns = i + 1 == count ? NS_PER_S : 0};
    interval->cpus = cpus;
    interval->cpu_count = count;
    interval->elapsed_ns = NS_PER_S;
    ui_show(screen->ui, interval_seal(interval), &screen->position);
    interval_unref(interval);
    screen_resize(screen, 80, 24);
}

static void one_busy_cpu_is_seen_among_any_number(void **state)
{
    show_cpus(*state, 16);
    assert_shows(*state, "CPU15 [■■■■■■100%]");
    for (size_t count = 17; count <= 1024; count += count < 300 ? 1 : 181) {
        show_cpus(*state, count);

        int load = screen_find(*state, "load");
        assert_in_range(load, 2, 5);
        assert_int_equal(screen_find(*state, "█"), load - 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCREEN_TEST(hostile_names_in_utf8),
        SCREEN_TEST(hostile_names_in_the_c_locale),
        SCREEN_TEST(any_keys_at_any_size),
        SCREEN_TEST(a_small_screen_keeps_what_matters),
        SCREEN_TEST(one_busy_cpu_is_seen_among_any_number),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/unit.h"

#include <stdio.h>
#include <string.h>

#include "analysis/flame.h"
#include "base/mem.h"
#include "tests/unit/fake.h"

static void assert_tree(const struct interval *interval, struct flame_query query,
                        const char *expected)
{
    struct flame flame;
    char text[512];
    int used = 0;

    flame_init(&flame, interval, &query);
    FOR_EACH (at, flame.nodes, flame.count)
        used += snprintf(text + used, sizeof(text) - used, "%u%s%s=%d ", (*at)->depth,
                         (*at)->estimated ? "~" : "", (*at)->frame.name, (int)(*at)->ns);
    assert_string_equal(text, expected);
    flame_deinit(&flame);
}

static void a_query_chooses_kinds_scope_and_idle_time(void **state)
{
    struct fake *fake = fake_create("");
    const struct frame *inner = frame_named("c");
    const struct stack *cut = stack_create(&(struct stack_parts){&inner, 1, NULL, 0, true});

    (void)state;
    fake_begin(fake, 100);
    fake_cgroup(fake, 7, FAKE_ROOT_CGROUP, "/a");
    fake_process(fake, 10, "t");
    fake_thread(fake, 10, "t");
    fake_run(fake, 5);
    fake_wait(fake, REASON_POLL, fake_stack(fake, "m", "k"), 40)->cause.idle = true;
    fake_move(fake, 7);
    fake_run(fake, 2);
    fake_wait(fake, REASON_LOCK, cut, 30)->cause.estimated = true;
    fake_wait(fake, REASON_PREEMPTED, NULL, 20);

    const struct interval *interval = fake_end(fake);
    assert_tree(interval, (struct flame_query){0},
                "0~all=90 1~t=90 2~[cut]=30 3~c=30 2[no stack]=20 2m=40 3k=40 ");
    assert_tree(interval, (struct flame_query){.kind = FLAME_BLOCKED, .without_idle = true},
                "0~all=30 1~t=30 2~[cut]=30 3~c=30 ");
    assert_tree(interval, (struct flame_query){.kind = FLAME_RUN}, "0all=7 1t=7 2[no stack]=7 ");
    assert_tree(interval, (struct flame_query){.kind = FLAME_WALL, .scope.cgroup_id = 7},
                "0~all=52 1~t=52 2~[cut]=30 3~c=30 2[no stack]=22 ");
    assert_tree(interval, (struct flame_query){.scope.thread_serial = 11}, "0all=0 ");
    interval_unref(interval);
    stack_unref(cut);
    fake_destroy(fake);
}

// Every stack is `depth` random letters. Returns the time of those that have an 'a'.
static uint64_t add_random_threads(struct fake *fake, int count, size_t depth, uint64_t *all_ns)
{
    uint64_t seed = 3;
    uint64_t matching_ns = 0;

    fake_process(fake, 1, "t");
    for (int tid = 1; tid <= count; tid++) {
        char frames[2 * STACK_MAX_FRAMES];
        uint64_t ns = 1 + random_below(&seed, 1000);

        for (size_t i = 0; i < depth; i++) {
            frames[2 * i] = (char)('a' + random_below(&seed, 4));
            frames[2 * i + 1] = i + 1 < depth ? ';' : '\0';
        }
        fake_thread(fake, tid, "t");
        fake_wait(fake, REASON_LOCK, fake_stack(fake, frames, ""), ns);
        matching_ns += strchr(frames, 'a') ? ns : 0;
        *all_ns += ns;
    }
    return matching_ns;
}

static void check_random_tree(int count, size_t depth, bool overflows)
{
    struct fake *fake = fake_create("");
    uint64_t all_ns = 0;
    uint64_t leaves_ns = 0;
    struct flame flame;

    fake_begin(fake, 1000);

    uint64_t matching_ns = add_random_threads(fake, count, depth, &all_ns);
    const struct interval *interval = fake_end(fake);
    flame_init(&flame, interval, &(struct flame_query){0});
    FOR_EACH (at, flame.nodes, flame.count) {
        assert_ptr_equal(flame_find(&flame, (*at)->key), *at);
        assert_int_equal((*at)->start_ns, leaves_ns);
        assert_true(!(*at)->parent || flame_is_within(*at, (*at)->parent));
        leaves_ns += (*at)->size == 1 ? (*at)->ns : 0;
    }
    assert_int_equal(leaves_ns, all_ns);
    assert_int_equal(flame.nodes[0]->ns, all_ns);
    assert_int_equal(flame_matching_ns(&flame, "[more]") > 0, overflows);
    assert_in_range(flame.count, 2, FLAME_MAX_NODES + count);
    if (!overflows)
        assert_int_equal(flame_matching_ns(&flame, "A"), matching_ns);
    flame_deinit(&flame);
    interval_unref(interval);
    fake_destroy(fake);
}

static void frames_tile_the_time_and_a_recursive_match_counts_once(void **state)
{
    (void)state;
    check_random_tree(500, 5, false);
}

static void time_past_the_limit_on_frames_is_kept(void **state)
{
    (void)state;
    check_random_tree(FLAME_MAX_NODES / 50, 60, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_query_chooses_kinds_scope_and_idle_time),
        cmocka_unit_test(frames_tile_the_time_and_a_recursive_match_counts_once),
        cmocka_unit_test(time_past_the_limit_on_frames_is_kept),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/unit.h"

#include "analysis/rollup.h"
#include "base/mem.h"

#define CGROUPS 12
#define THREADS 40

static void counts_are_scaled_for_the_time_not_counted(void **state)
{
    struct usage usage = {.run_ns = 1000,
                          .counts = {{70, 0}, {70, 750}, {0, 1000}, {UINT64_MAX / 4, 500}}};

    (void)state;
    assert_int_equal(usage_count(&usage, 0), 70);
    assert_false(usage_is_scaled(&usage, 0));
    assert_int_equal(usage_count(&usage, 1), 280);
    assert_true(usage_is_scaled(&usage, 1));
    assert_int_equal(usage_count(&usage, 2), UNKNOWN);
    assert_int_equal(usage_count(&usage, 3), UINT64_MAX / 4 * 2);
    usage_add(&usage, &(struct usage){.run_ns = 1000, .counts = {[2] = {5, 0}}});
    assert_int_equal(usage_count(&usage, 2), 10);
}

static void histograms_have_two_buckets_to_an_octave(void **state)
{
    struct latency sum = {.queued = {.longest_ns = 9, .buckets = {1}}};

    (void)state;
    assert_int_equal(histogram_bucket_start_ns(1), 1024);
    assert_int_equal(histogram_bucket_start_ns(2), 1536);
    for (unsigned i = 3; i < HISTOGRAM_BUCKETS; i++)
        assert_int_equal(histogram_bucket_start_ns(i), 2 * histogram_bucket_start_ns(i - 2));
    latency_add(&sum, NULL);
    latency_add(&sum, &(struct latency){.queued = {.longest_ns = 4, .buckets = {2}}});
    assert_int_equal(sum.queued.longest_ns, 9);
    assert_int_equal(sum.queued.buckets[0], 3);
}

static void stacks_are_the_same_only_in_every_part(void **state)
{
    struct text_pool names = {0};
    struct frame_pool named = {0};
    struct stack_pool pool = {0};
    const struct frame *f =
        frame_intern(&named, (struct frame){.name = text_intern_string(&names, "f")});
    const struct frame *g =
        frame_intern(&named, (struct frame){.name = text_intern_string(&names, "g")});
    const struct frame *frames[] = {f, g, f};
    const struct stack_parts parts[] = {
        {frames, 2, NULL, 0, false},     {frames, 2, NULL, 0, true},
        {frames + 1, 2, NULL, 0, false}, {frames, 1, frames + 1, 1, false},
        {NULL, 0, frames, 2, false},
    };

    (void)state;
    FOR_EACH (a, parts, ARRAY_LEN(parts)) {
        const struct stack *own = stack_create(a);

        FOR_EACH (b, parts, ARRAY_LEN(parts))
            assert_int_equal(stack_equal(own, stack_intern(&pool, b)), a == b);
        stack_unref(own);
    }
    assert_int_equal(pool.stacks.count, ARRAY_LEN(parts));

    const struct stack *held = stack_ref(stack_intern(&pool, &parts[3]));

    stack_pool_sweep(&pool);
    assert_int_equal(pool.stacks.count, 1);
    stack_pool_deinit(&pool);
    frame_pool_deinit(&named);
    text_pool_deinit(&names);
    assert_string_equal(text_chars(held->frames[1]->name), "g");
    stack_unref(held);
}

// Ids are 1 + the index.
static void add_upwards(const struct cgroup *cgroups, uint64_t id, uint64_t amount, uint64_t *sums)
{
    for (; id; id = cgroups[id - 1].parent_id)
        sums[id - 1] += amount;
}

static void check_random_tree(uint64_t *seed)
{
    struct cgroup cgroups[CGROUPS];
    struct thread threads[THREADS];
    struct usage usages[THREADS] = {0};
    struct stay stays[THREADS][2] = {0};
    uint64_t run_ns[CGROUPS] = {0};
    uint64_t living[CGROUPS] = {0};

    for (size_t i = 0; i < CGROUPS; i++)
        cgroups[i] = (struct cgroup){.id = i + 1, .parent_id = i ? 1 + random_below(seed, i) : 0};
    for (size_t i = 0; i < THREADS; i++) {
        size_t visited = 1 + random_below(seed, 2);

        FOR_EACH (stay, stays[i], visited) {
            stay->cgroup_id = 1 + random_below(seed, CGROUPS);
            stay->usage.run_ns = random_below(seed, 1000000);
            usages[i].run_ns += stay->usage.run_ns;
            add_upwards(cgroups, stay->cgroup_id, stay->usage.run_ns, run_ns);
        }
        threads[i] = (struct thread){.cgroup_id = stays[i][visited - 1].cgroup_id,
                                     .usage = &usages[i],
                                     .stays = stays[i],
                                     .stay_count = visited > 1 ? visited : 0,
                                     .exited = !random_below(seed, 4)};
        add_upwards(cgroups, threads[i].cgroup_id, !threads[i].exited, living);
    }

    const struct process process = {.threads = threads, .thread_count = THREADS};
    const struct interval interval = {
        .cgroups = cgroups, .cgroup_count = CGROUPS, .processes = &process, .process_count = 1};
    struct cgroup_sum *sums = cgroup_sums_create(&interval);
    struct usage whole;

    for (size_t i = 0; i < CGROUPS; i++) {
        assert_int_equal(sums[i].usage.run_ns, run_ns[i]);
        assert_int_equal(sums[i].thread_count, living[i]);
        assert_true(cgroup_is_within(&interval, i + 1, 1));
        assert_int_equal(cgroup_is_within(&interval, 1, i + 1), i == 0);
    }
    process_usage(&process, &whole);
    assert_int_equal(whole.run_ns, run_ns[0]);
    free(sums);
}

static void cgroups_sum_the_stays_in_their_subtrees(void **state)
{
    uint64_t seed = 1;

    (void)state;
    for (int round = 0; round < 100; round++)
        check_random_tree(&seed);
}

static void a_loop_of_parents_ends(void **state)
{
    const struct cgroup cgroups[] = {{.id = 1, .parent_id = 2}, {.id = 2, .parent_id = 1}};

    (void)state;
    assert_false(cgroup_is_within(&(struct interval){.cgroups = cgroups, .cgroup_count = 2}, 1, 3));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_are_scaled_for_the_time_not_counted),
        cmocka_unit_test(histograms_have_two_buckets_to_an_octave),
        cmocka_unit_test(stacks_are_the_same_only_in_every_part),
        cmocka_unit_test(cgroups_sum_the_stays_in_their_subtrees),
        cmocka_unit_test(a_loop_of_parents_ends),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: GPL-2.0-or-later
// Lists of single stalls, and the critical path of a command.
#include "analysis/critical_path.h"
#include "model/copy.h"
#include "model/stalls.h"
#include "tests/unit/fake.h"
#include "tests/unit/unit.h"

static struct stall stall_of(uint64_t thread, uint64_t culprit, uint64_t start_ns, uint64_t ns)
{
    return (struct stall){.victim = {.thread_serial = thread,
                                     .has_since = true,
                                     .since_ns = (int64_t)start_ns,
                                     .ns = ns},
                          .culprit.thread_serial = culprit};
}

static const struct interval *read_list(struct fake *fake, struct stall_list *list)
{
    stall_list_read(list, fake_begin(fake, NS_PER_S));

    const struct interval *interval = fake_end(fake);
    stall_list_deinit(list);
    return interval;
}

static void test_the_longest_events_outlast_any_number_of_others(void **state)
{
    enum {
        EVENTS = 3000,
        CROWD = 96
    };
    struct fake *fake = fake_create("");
    struct stall_list list = {0};
    struct stall lengths[EVENTS], crowd[CROWD];
    uint64_t seed = 7;

    (void)state;
    for (uint64_t i = 0; i < EVENTS; i++) {
        uint64_t ns = NS_PER_MS + random_below(&seed, NS_PER_S / 2);
        size_t count = i % 100 ? 1 : CROWD;

        for (size_t victim = 0; victim < count; victim++)
            crowd[victim] = stall_of(1 + victim, 999, i * NS_PER_S, ns);
        lengths[i] = crowd[0];
        stall_list_add_interval(&list, &(struct interval){.stalls = crowd, .stall_count = count});
        assert_true(list.all.count <= 2UL * MAX_STALLS);
    }

    const struct interval *total = read_list(fake, &list);
    stall_events events = stall_events_find(total->stalls, total->stall_count);

    mem_sort(lengths, EVENTS, sizeof(*lengths), stall_compare);
    assert_int_equal(events.count, MAX_STALL_EVENTS);
    for (size_t i = 0; i < events.count; i++) {
        assert_int_equal(events.items[i].chief->victim.ns, lengths[i].victim.ns);
        assert_int_equal(events.items[i].thread_count,
                         lengths[i].victim.since_ns / NS_PER_S % 100 ? 1 : CROWD);
    }
    stall_events_deinit(&events);
    interval_unref(total);
    fake_destroy(fake);
}

static void test_a_stall_across_intervals_counts_once(void **state)
{
    struct fake *fake = fake_create("");
    struct stall_list list = {0};
    struct stall parts[] = {stall_of(1, 2, 100, NS_PER_S), stall_of(1, 2, 100, 2 * NS_PER_S),
                            stall_of(1, 2, 3 * NS_PER_S, NS_PER_MS)};

    (void)state;
    parts[0].is_unfinished = parts[0].victim.open = true;
    FOR_EACH (part, parts, ARRAY_LEN(parts))
        stall_list_add_interval(&list, &(struct interval){.stalls = part, .stall_count = 1});

    const struct interval *total = read_list(fake, &list);
    assert_int_equal(total->stall_count, 2);
    assert_int_equal(total->stalls[0].victim.ns, 2 * NS_PER_S);
    assert_false(stall_is_longer(total->stalls));
    interval_unref(total);
    fake_destroy(fake);
}

static void test_the_steps_of_any_tree_add_up_to_its_wall_time(void **state)
{
    enum {
        PROCESSES = 40
    };
    uint64_t seed = 11;

    (void)state;
    for (int round = 0; round < 200; round++) {
        struct fake *fake = fake_create("");
        uint64_t sum_ns = 0;
        struct critical_path path;

        fake_begin(fake, NS_PER_S)->command_pid = 1;
        for (pid_t pid = 1; pid <= PROCESSES; pid++) {
            struct process *process = fake_process(fake, pid, pid % 2 ? "cc" : "sh");
            uint64_t from_ns = pid > 1 ? random_below(&seed, NS_PER_S) : 0;
            uint64_t ns = pid > 1 ? 1 + random_below(&seed, NS_PER_S - from_ns) : NS_PER_S;

            process->parent_serial = random_below(&seed, pid);
            process->started_realtime_ns = FAKE_STARTED_REALTIME_NS + from_ns;
            process->exited = true;
            process->ending.realtime_ns = process->started_realtime_ns + ns;
            fake_thread(fake, pid, "main");
            fake_run(fake, random_below(&seed, ns));
        }

        const struct interval *interval = fake_end(fake);
        critical_path_init(&path, interval);
        assert_int_equal(path.lives.count, PROCESSES);
        VECTOR_FOR_EACH (step, &path.steps)
            sum_ns += step->ns;
        VECTOR_FOR_EACH (life, &path.lives)
            assert_true(life->critical_ns <= life->to_ns - life->from_ns);
        assert_in_range(sum_ns, NS_PER_S - PROCESSES, NS_PER_S);
        critical_path_deinit(&path);
        interval_unref(interval);
        fake_destroy(fake);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_longest_events_outlast_any_number_of_others),
        cmocka_unit_test(test_a_stall_across_intervals_counts_once),
        cmocka_unit_test(test_the_steps_of_any_tree_add_up_to_its_wall_time),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

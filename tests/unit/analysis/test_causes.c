// SPDX-License-Identifier: GPL-2.0-or-later
// How roots are grouped and ranked, and the tree of each.
#include <stdio.h>

#include "analysis/cause_tree.h"
#include "tests/unit/fake_incidents.h"
#include "tests/unit/fake_world.h"
#include "tests/unit/unit.h"

#define CAUSE_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

struct bench {
    struct fake *fake;
    struct root_causes causes;
};

static int set_up(void **state)
{
    struct bench *bench = NEW(struct bench);

    bench->fake = fake_create("");
    fake_begin(bench->fake, NS_PER_S);
    *state = bench;
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;
    const struct interval *interval = bench->causes.interval;

    root_causes_deinit(&bench->causes);
    interval_unref(interval);
    fake_destroy(bench->fake);
    free(bench);
    return 0;
}

static struct fake *fake_of(void **state)
{
    return ((struct bench *)*state)->fake;
}

static const struct root_causes *analyse(void **state, size_t expected_count)
{
    struct bench *bench = *state;

    root_causes_init(&bench->causes, fake_end(bench->fake));
    assert_int_equal(bench->causes.list.count, expected_count);
    return &bench->causes;
}

static void assert_cause(const struct root_cause *cause, enum root_kind kind, pid_t root_tid,
                         size_t victims, uint64_t ms)
{
    assert_int_equal(cause->kind, kind);
    assert_int_equal(cause->root->tid, root_tid);
    assert_int_equal(cause->victim_count, victims);
    assert_int_equal(cause->stalled_ns, ms * NS_PER_MS);
}

static void two_incidents_stay_two_and_the_worse_leads(void **state)
{
    struct fake *fake = fake_of(state);

    incident_tiers(fake);

    uint32_t holder = incident_sleeper(fake, 20, "backup", "nap");
    for (pid_t pid = 21; pid <= 24; pid++)
        incident_waiter(fake, pid, "curl", WAIT(REASON_FILE_LOCK, .object = "/lock"), holder);

    const struct root_causes *causes = analyse(state, 2);
    const struct root_cause *list = causes->list.items;

    assert_cause(&list[0], ROOT_THREAD, 20, 4, 4000);
    assert_cause(&list[1], ROOT_THREAD, 10, 3, 3000);
    FOR_EACH (victim, list[0].victims, 4)
        assert_in_range(victim->link->pid, 21, 24);
    assert_int_equal(list[1].chain->pid, 13);
    assert_int_equal(list[1].waiter->pid, 11);
    assert_int_equal(causes->thread_count, 7);
    assert_ptr_equal(root_causes_of(causes, 10), &list[1]);
    assert_null(root_causes_of(causes, 11));
}

static void the_chain_begins_at_a_client_that_is_lighter_than_its_server(void **state)
{
    struct fake *fake = fake_of(state);

    incident_waiter(fake, 14, "ssh", WAIT(AWAITS_REPLY("curl:1"), .ms = 300), incident_tiers(fake));

    const struct root_cause *cause = analyse(state, 1)->list.items;
    assert_cause(cause, ROOT_THREAD, 10, 4, 3300);
    assert_int_equal(cause->chain->pid, 14);
}

static void backends_that_do_alike_are_one_cause(void **state)
{
    struct fake *fake = fake_of(state);

    for (pid_t pid = 20; pid < 23; pid++) {
        fake_link(fake, 100 + pid, "postgres", (struct cause){.kind = KIND_RUN}, 0);
        incident_waiter(fake, pid, "app", WAIT(AWAITS_REPLY("db:5432")), fake_last_link(fake));
    }
    fake_link(fake, 200, "postgres", (struct cause){.kind = KIND_RUN}, 0);
    incident_waiter(fake, 30, "app", WAIT(AWAITS_REPLY("db:5433")), fake_last_link(fake));

    const struct root_cause *list = analyse(state, 2)->list.items;
    assert_cause(&list[0], ROOT_THREAD, 120, 3, 3000);
    assert_int_equal(list[0].root_process_count, 3);
    assert_cause(&list[1], ROOT_THREAD, 200, 1, 1000);
}

// Its second thread waits for the first, and there are no links.
static void add_old_contender(struct fake *fake, pid_t pid)
{
    incident_waiter(fake, pid, "shop", WAIT(REASON_SLEEP, .function = "refresh", .idle = true), 0);
    fake_thread(fake, pid + 1, "worker");

    struct wait *wait = fake_open_wait(fake, REASON_LOCK, fake_stack(fake, "get", ""), NS_PER_S);
    wait->cause.object = fake_text(fake, "cache_mutex");
    wait->cause.holder = pid;
}

static void holders_serve_without_links_and_each_process_has_its_own_lock(void **state)
{
    add_old_contender(fake_of(state), 20);
    add_old_contender(fake_of(state), 30);

    const struct root_cause *list = analyse(state, 2)->list.items;
    assert_cause(&list[0], ROOT_THREAD, 20, 1, 1000);
    assert_cause(&list[1], ROOT_THREAD, 30, 1, 1000);
    assert_int_equal(list[0].root->cause.reason, REASON_SLEEP);
}

static void a_calm_machine_has_none(void **state)
{
    struct fake *fake = fake_of(state);

    incident_waiter(fake, 2, "kworker", WAIT(REASON_IDLE, .idle = true), 0);
    fake_process(fake, 3, "jbd2")->kernel = true;
    fake_thread(fake, 3, "jbd2");
    incident_wait(fake, WAIT(REASON_DISK), 0);
    incident_waiter(fake, 20, "sshd", WAIT(REASON_POLL, .idle = true), 0);
    incident_waiter(fake, 21, "perftop", WAIT(REASON_DISK), 0);
    incident_waiter(fake, 22, "new", WAIT(REASON_UNKNOWN), 0);
    incident_waiter(fake, 23, "busy", WAIT(REASON_PREEMPTED, .ms = 500), 0);
    fake_peer(fake, PEER_PREEMPTOR, 21, 21, "perftop", 500 * NS_PER_MS);
    fake_run(fake, 500 * NS_PER_MS);
    analyse(state, 0);
}

static void a_cause_needs_a_twentieth_of_the_span(void **state)
{
    incident_waiter(fake_of(state), 20, "under", WAIT(REASON_DISK, .ms = 49), 0);
    incident_waiter(fake_of(state), 21, "at", WAIT(REASON_DISK, .ms = 50), 0);
    assert_cause(analyse(state, 1)->list.items, ROOT_THREAD, 21, 1, 50);
}

static void noise_does_not_add_up_to_a_cause(void **state)
{
    struct fake *fake = fake_of(state);
    uint32_t root = incident_sleeper(fake, 20, "server", "nap");

    for (pid_t pid = 100; pid < 200; pid++) {
        unsigned ms = pid < 110 ? 10 : 9;

        incident_waiter(fake, pid, "client", WAIT(AWAITS_REPLY("s"), .ms = ms), root);
        fake_run(fake, (1000 - ms) * NS_PER_MS);
    }
    assert_cause(analyse(state, 1)->list.items, ROOT_THREAD, 20, 10, 100);
}

static void a_thread_is_no_victim_of_its_minor_cause(void **state)
{
    struct fake *fake = fake_of(state);
    uint32_t major = incident_sleeper(fake, 20, "major", "nap");
    uint32_t minor = incident_sleeper(fake, 21, "minor", "nap");

    for (unsigned ms = 149; ms <= 150; ms++) {
        incident_waiter(fake, (pid_t)ms, "client", WAIT(AWAITS_REPLY("a"), .ms = 1000 - ms), major);
        incident_wait(fake, WAIT(AWAITS_REPLY("b"), .ms = ms), minor);
    }

    const struct root_cause *list = analyse(state, 2)->list.items;
    assert_cause(&list[0], ROOT_THREAD, 20, 2, 1701);
    assert_cause(&list[1], ROOT_THREAD, 21, 1, 150);
}

static void a_limit_or_a_remote_peer_is_one_root_for_all(void **state)
{
    struct fake *fake = fake_of(state);
    const char *limit = "memory.max 24M\t/shop";

    incident_waiter(fake, 20, "a", WAIT(REASON_MEMORY, DETAIL_RECLAIM, .limit = limit), 0);
    incident_waiter(fake, 21, "b", WAIT(REASON_DISK, DETAIL_REFAULT, .limit = limit), 0);
    incident_waiter(fake, 22, "c", WAIT(REASON_PIPE), 0);
    fake_link(fake, 90, "d",
              (struct cause){.reason = REASON_MEMORY, .limit = fake_text(fake, limit)}, 0);
    fake_link_wait(fake, fake_last_link(fake));
    incident_waiter(fake, 30, "e", WAIT(AWAITS_REPLY("10.0.0.7:80")), 0);
    incident_waiter(fake, 31, "f", WAIT(REASON_SOCKET, DETAIL_CONNECT, "10.0.0.7:80"), 0);
    incident_waiter(fake, 32, "f", WAIT(AWAITS_REPLY("10.0.0.8:80")), 0);

    const struct root_cause *list = analyse(state, 3)->list.items;
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(list[i].kind, ROOT_RESOURCE);
        assert_int_equal(list[i].victim_count, 3 - i);
    }
    assert_string_equal(list[0].root->cause.limit->chars, limit);
    assert_int_equal(list[2].root->pid, 32);
}

static void a_neighbour_gets_no_more_than_the_time_queued(void **state)
{
    struct fake *fake = fake_of(state);

    for (unsigned ms = 49; ms <= 50; ms++) {
        incident_waiter(fake, (pid_t)ms, "shop", WAIT(REASON_PREEMPTED, .ms = ms), 0);
        fake_run(fake, (1000 - ms) * NS_PER_MS);
        fake_peer(fake, PEER_PREEMPTOR, 90, 91, "tar", NS_PER_S);
    }
    assert_cause(analyse(state, 1)->list.items, ROOT_THREAD, 91, 1, 50);
}

static void a_noisy_process_is_not_the_victim_of_its_own_victim(void **state)
{
    struct fake *fake = fake_of(state);

    fake_process(fake, 20, "hog");
    for (pid_t tid = 20; tid < 23; tid++) {
        fake_thread(fake, tid, "hog");
        incident_wait(fake, WAIT(REASON_PREEMPTED, .ms = 750), 0);
        fake_run(fake, 250 * NS_PER_MS);
        fake_peer(fake, PEER_PREEMPTOR, 30, 30, "shop", 250 * NS_PER_MS);
    }
    incident_waiter(fake, 30, "shop", WAIT(REASON_PREEMPTED, .ms = 750), 0);
    fake_run(fake, 250 * NS_PER_MS);
    fake_peer(fake, PEER_PREEMPTOR, 20, 20, "hog", 750 * NS_PER_MS);
    assert_cause(analyse(state, 1)->list.items, ROOT_THREAD, 20, 4, 1500);
}

static void a_cycle_is_one_cause_with_those_behind_it(void **state)
{
    struct fake *fake = fake_of(state);
    uint32_t left = incident_cycle(fake);

    incident_waiter(fake, 50, "client", WAIT(AWAITS_REPLY("left")), left - 2);

    const struct root_cause *cause = analyse(state, 1)->list.items;
    assert_cause(cause, ROOT_CYCLE, 40, 3, 3000);
    assert_null(cause->deadlock);
}

static void a_deadlock_without_links_is_one_cause(void **state)
{
    struct fake *fake = fake_of(state);

    fake_process(fake, 20, "ledger");
    for (pid_t tid = 20; tid <= 21; tid++) {
        fake_thread(fake, tid, "ledger");

        struct wait *wait = fake_open_wait(fake, REASON_LOCK, fake_stack(fake, "f", ""), NS_PER_S);
        wait->cause.object = fake_text(fake, tid == 20 ? "a" : "b");
        wait->cause.holder = 41 - tid;
    }
    fake_deadlock(fake, 20, "a", 21, "b");

    const struct root_cause *cause = analyse(state, 1)->list.items;
    assert_int_equal(cause->kind, ROOT_CYCLE);
    assert_int_equal(cause->victim_count, 2);
    assert_non_null(cause->deadlock);
}

static void only_the_worst_are_listed(void **state)
{
    for (pid_t i = 0; i < MAX_ROOT_CAUSES + 7; i++) {
        char address[24];

        snprintf(address, sizeof(address), "host:%d", i);
        incident_waiter(fake_of(state), 20 + i, "c", WAIT(AWAITS_REPLY(address), .ms = 100 + i), 0);
    }

    const struct root_causes *causes = analyse(state, MAX_ROOT_CAUSES);
    assert_int_equal(causes->unlisted_count, 7);
    assert_int_equal(causes->list.items[MAX_ROOT_CAUSES - 1].stalled_ns, 107 * NS_PER_MS);
}

static void huge_weights_still_share_a_wait(void **state)
{
    struct fake *fake = fake_of(state);

    incident_sleeper(fake, 20, "a", "nap");
    incident_sleeper(fake, 21, "b", "nap");
    incident_waiter(fake, 30, "client", WAIT(REASON_POLL), 0);
    fake_link_wait(fake, 1)->ns = UINT64_MAX;
    fake_link_wait(fake, 2)->ns = UINT64_MAX;

    const struct root_causes *causes = analyse(state, 2);
    VECTOR_FOR_EACH (cause, &causes->list)
        assert_int_equal(cause->stalled_ns, NS_PER_S / 2);
}

static uint64_t time_as_victim(const struct root_causes *causes, uint64_t serial)
{
    uint64_t ns = 0;

    VECTOR_FOR_EACH (cause, &causes->list)
        FOR_EACH (victim, cause->victims, cause->victim_count)
            if (victim->link->thread_serial == serial)
                assert_false(__builtin_add_overflow(ns, victim->ns, &ns));
    return ns;
}

// Returns how many victims there are.
static size_t assert_no_time_is_made_up(const struct interval *interval)
{
    struct root_causes causes;

    root_causes_init(&causes, interval);
    FOR_EACH (process, interval->processes, interval->process_count) {
        FOR_EACH (thread, process->threads, process->thread_count) {
            uint64_t delayed_ns = thread->usage->queued_ns;

            FOR_EACH (wait, thread->waits, thread->wait_count)
                delayed_ns += cause_is_stall(&wait->cause) ? wait->ns : 0;
            assert_in_range(time_as_victim(&causes, thread->serial), 0, delayed_ns);
        }
    }
    VECTOR_FOR_EACH (cause, &causes.list)
        assert_true(cause == causes.list.items || cause->stalled_ns <= cause[-1].stalled_ns);

    size_t count = causes.thread_count;
    root_causes_deinit(&causes);
    return count;
}

static void no_victim_has_more_time_than_it_waited(void **state)
{
    struct world *world = world_create(&(struct world_options){9, 6, 4, 2, true});
    uint64_t seed = 1;
    size_t victims = 0;

    (void)state;
    for (int round = 0; round < 300; round++) {
        const struct interval *interval = world_next(world);

        victims += assert_no_time_is_made_up(interval);
        FOR_EACH (link, (struct chain_link *)interval->links, interval->link_count)
            link->ns = random_below(&seed, 2) ? random_next(&seed) : -random_below(&seed, 3);
        assert_no_time_is_made_up(interval);
        interval_unref(interval);
    }
    assert_true(victims > 1000);
    world_destroy(world);
}

static void assert_node(const struct cause_node *node, pid_t pid, unsigned depth, size_t threads,
                        uint64_t behind_ms)
{
    assert_int_equal(node->link->pid, pid);
    assert_int_equal(node->depth, depth);
    assert_int_equal(node->thread_count, threads);
    assert_int_equal(node->behind_ns, behind_ms * NS_PER_MS);
}

static void the_tree_joins_like_waiters_and_leaves_out_twigs(void **state)
{
    struct fake *fake = fake_of(state);
    uint32_t nginx = incident_tiers(fake) - 1;

    incident_waiter(fake, 20, "curl", WAIT(AWAITS_REPLY("127.0.0.1:443")), nginx);
    incident_waiter(fake, 21, "wget", WAIT(AWAITS_REPLY("127.0.0.1:80"), .ms = 50), nginx);
    incident_waiter(fake, 22, "twig", WAIT(AWAITS_REPLY("127.0.0.1:80"), .ms = 49), nginx);

    const struct root_causes *causes = analyse(state, 1);
    struct cause_tree tree = cause_tree_build(causes, causes->list.items);

    assert_int_equal(tree.count, 4);
    assert_node(&tree.items[0], 11, 1, 1, 4099);
    assert_node(&tree.items[1], 12, 2, 1, 3099);
    assert_node(&tree.items[2], 13, 3, 2, 2000);
    assert_node(&tree.items[3], 21, 3, 1, 50);
    assert_int_equal(tree.items[1].ns, NS_PER_S);
    for (size_t i = 0; i < 4; i++) {
        assert_int_equal(tree.items[i].guessed, i == 0);
        assert_int_equal(tree.items[i].many_objects, i == 2);
        assert_int_equal(tree.items[i].branches, i == 2 ? 4 : 0);
    }
    VECTOR_FREE(&tree);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CAUSE_TEST(two_incidents_stay_two_and_the_worse_leads),
        CAUSE_TEST(the_chain_begins_at_a_client_that_is_lighter_than_its_server),
        CAUSE_TEST(backends_that_do_alike_are_one_cause),
        CAUSE_TEST(holders_serve_without_links_and_each_process_has_its_own_lock),
        CAUSE_TEST(a_calm_machine_has_none),
        CAUSE_TEST(a_cause_needs_a_twentieth_of_the_span),
        CAUSE_TEST(noise_does_not_add_up_to_a_cause),
        CAUSE_TEST(a_thread_is_no_victim_of_its_minor_cause),
        CAUSE_TEST(a_limit_or_a_remote_peer_is_one_root_for_all),
        CAUSE_TEST(a_neighbour_gets_no_more_than_the_time_queued),
        CAUSE_TEST(a_noisy_process_is_not_the_victim_of_its_own_victim),
        CAUSE_TEST(a_cycle_is_one_cause_with_those_behind_it),
        CAUSE_TEST(a_deadlock_without_links_is_one_cause),
        CAUSE_TEST(only_the_worst_are_listed),
        CAUSE_TEST(huge_weights_still_share_a_wait),
        cmocka_unit_test(no_victim_has_more_time_than_it_waited),
        CAUSE_TEST(the_tree_joins_like_waiters_and_leaves_out_twigs),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

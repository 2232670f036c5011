// SPDX-License-Identifier: GPL-2.0-or-later
// How chains are stored, added up and filtered, and whom a wait is said to be for.
#include "analysis/other_sides.h"
#include "analysis/selection.h"
#include "analysis/totals/total.h"
#include "model/chain_set.h"
#include "tests/unit/fake_incidents.h"
#include "tests/unit/fake_world.h"
#include "tests/unit/unit.h"

static uint32_t add(struct chain_set *set, uint64_t serial, uint32_t next, uint64_t ns)
{
    return chain_set_add(set, &(struct chain_link){next, .thread_serial = serial, .ns = ns});
}

static void chains_that_go_on_alike_share_links(void **state)
{
    struct chain_set set = {0};

    (void)state;
    assert_int_equal(add(&set, 7, add(&set, 1, 0, 0), 10), 2);
    assert_int_equal(add(&set, 8, add(&set, 1, 0, 0), 20), 3);
    assert_int_equal(add(&set, 7, add(&set, 1, 0, 0), 5), 2);
    assert_int_equal(set.links.items[1].ns, 15);
    assert_int_equal(add(&set, 7, add(&set, 2, 0, 0), 1), 5);
    assert_int_equal(
        chain_set_add(&set, &(struct chain_link){1, .thread_serial = 7, .guessed = true}), 6);
    chain_set_deinit(&set);
}

// One root, and then victims whose serials are their numbers.
static void fill(struct chain_set *set, bool weighs_alike)
{
    add(set, 1, 0, 0);
    for (uint64_t serial = 2; serial <= MAX_CHAIN_LINKS; serial++)
        assert_int_equal(add(set, serial, 1, weighs_alike ? 1 : MAX_CHAIN_LINKS + 1 - serial),
                         serial);
}

static void a_full_set_takes_only_weight(void **state)
{
    struct chain_set set = {0};

    (void)state;
    fill(&set, true);
    assert_false(set.overflowed);
    assert_int_equal(add(&set, MAX_CHAIN_LINKS + 1, 1, 1), 0);
    assert_true(set.overflowed);
    assert_int_equal(add(&set, 2, 1, 4), 2);
    assert_int_equal(set.links.items[1].ns, 5);

    // Without its root, the victim would pass for one.
    const struct chain_link chain[] = {{.thread_serial = 99999}, {1, .thread_serial = 1, .ns = 9}};
    chain_set_add_chains(&set, chain, 2, NULL, NULL);
    assert_int_equal(set.links.items[0].ns, 0);
    chain_set_deinit(&set);
}

static void a_full_total_drops_the_lighter_half(void **state)
{
    const struct chain_link chain[] = {{.thread_serial = 88888}, {1, .thread_serial = 99999}};

    (void)state;
    for (int weighs_alike = 0; weighs_alike < 2; weighs_alike++) {
        struct chain_set set = {0};

        fill(&set, weighs_alike);
        chain_set_add_interval(&set, &(struct interval){.links = chain, .link_count = 2});
        assert_true(set.overflowed);
        assert_in_range(set.links.count, MAX_CHAIN_LINKS / 2, MAX_CHAIN_LINKS / 2 + 3);
        assert_int_equal(set.links.items[0].thread_serial, 1);
        FOR_EACH (link, set.links.items + 1, set.links.count - 3) {
            assert_int_equal(link->next, 1);
            assert_true(weighs_alike || link->ns >= MAX_CHAIN_LINKS / 2);
        }

        const struct chain_link *last = &set.links.items[set.links.count - 1];
        assert_int_equal(link_root(set.links.items, last)->thread_serial, 88888);
        chain_set_deinit(&set);
    }
}

static void add_to_total(struct total *total, struct fake *fake)
{
    const struct interval *interval = fake_end(fake);

    total_add(total, interval);
    interval_unref(interval);
}

static void assert_tiers(struct total *total, bool open, uint64_t ns)
{
    const struct interval *sum = total_interval(total);

    assert_int_equal(sum->link_count, 4);
    FOR_EACH (link, sum->links, sum->link_count) {
        assert_int_equal(link->open, open);
        assert_int_equal(link->ns, link->next ? ns : 0);
    }
    interval_unref(sum);
}

static void a_link_is_open_in_a_total_only_if_it_is_at_the_end(void **state)
{
    struct fake *fake = fake_create("");
    struct total *total = total_create();

    (void)state;
    for (uint64_t round = 1; round <= 2; round++) {
        fake_begin(fake, NS_PER_S);
        incident_tiers(fake);
        add_to_total(total, fake);
        assert_tiers(total, true, round * NS_PER_S);
        fake_begin(fake, NS_PER_S);
        add_to_total(total, fake);
        assert_tiers(total, false, round * NS_PER_S);
    }
    total_destroy(total);
    fake_destroy(fake);
}

static const struct interval *select_pid(const struct interval *all, pid_t pid)
{
    struct selection *selection;
    struct filter filter = {0};

    VECTOR_PUSH(&filter.pids, pid);
    assert_int_equal(selection_create(&filter, all, &selection, NULL), 0);

    const struct interval *part = selection_apply(selection, all);
    selection_destroy(selection);
    filter_deinit(&filter);
    return part;
}

// It stands for the weights of one process's chains, and for every step of each.
static uint64_t digest(const struct interval *interval, pid_t pid)
{
    uint64_t sum = 0;

    FOR_EACH (first, interval->links, interval->link_count) {
        uint64_t steps = 1;

        for (const struct chain_link *link = first; link; link = link_next(interval->links, link))
            steps = steps * 31 + link->thread_serial + link->guessed + cause_hash(&link->cause);
        sum += !pid || first->pid == pid ? steps * first->ns : 0;
    }
    return sum;
}

static void filters_and_totals_keep_whole_chains(void **state)
{
    struct world *world = world_create(&(struct world_options){3, 5, 3, 2, true});
    struct total *total = total_create();
    uint64_t expected = 0;
    size_t with_chains = 0;

    (void)state;
    for (int round = 0; round < 50; round++) {
        const struct interval *all = world_next(world);

        FOR_EACH (process, all->processes, all->process_count) {
            const struct interval *part = select_pid(all, process->pid);

            assert_int_equal(digest(part, 0), digest(all, process->pid));
            with_chains += part->link_count > 0;
            interval_unref(part);
        }
        expected += digest(all, 0);
        total_add(total, all);
        interval_unref(all);
    }
    assert_true(with_chains > 50);

    const struct interval *sum = total_interval(total);
    assert_int_equal(digest(sum, 0), expected);
    interval_unref(sum);
    total_destroy(total);
    world_destroy(world);
}

// Of the first wait of the process's first thread.
static struct waits_for other_side_of(const struct interval *interval, pid_t pid)
{
    const struct process *process = interval->processes;
    struct link_index index;

    while (process->pid != pid)
        process++;
    link_index_init(&index, interval);

    struct waits_for found =
        waits_for_find(&index, process, process->threads, &process->threads->waits->cause);
    link_index_deinit(&index);
    return found;
}

static void a_wait_is_for_its_heaviest_other_side(void **state)
{
    struct fake *fake = fake_create("");
    const struct cause running = {.kind = KIND_RUN};

    (void)state;
    fake_begin(fake, NS_PER_S);
    incident_tiers(fake);
    // Two lighter links lead to one thread, which did two things.
    fake_link(fake, 90, "once", running, 0);
    fake_link(fake, 91, "twice", running, 0);
    fake_link(fake, 91, "twice", (struct cause){.reason = REASON_DISK}, 0);
    incident_waiter(fake, 20, "client", WAIT(AWAITS_REPLY("db")), 0);
    fake_link_wait(fake, 5)->ns = 40;
    fake_link_wait(fake, 6)->ns = 30;
    fake_link_wait(fake, 7)->ns = 30;

    const struct interval *interval = fake_end(fake);
    assert_int_equal(other_side_of(interval, 10).tid, 0);
    assert_int_equal(other_side_of(interval, 11).pid, 10);
    assert_true(other_side_of(interval, 11).guessed);
    assert_string_equal(other_side_of(interval, 13).comm->chars, "nginx");
    assert_false(other_side_of(interval, 13).guessed);
    assert_int_equal(other_side_of(interval, 20).tid, 91);
    interval_unref(interval);
    fake_destroy(fake);
}

static void add_woken(struct fake *fake, pid_t pid, enum reason reason, pid_t waker)
{
    incident_waiter(fake, pid, "woken", WAIT(reason, .object = "a"), 0);

    struct peer *peer = fake_peer(fake, PEER_WAKER, waker, waker, "waker", NS_PER_MS);
    peer->waited = fake_stack(fake, "", "schedule");
    peer->object = reason == REASON_SOCKET ? fake_text(fake, "a") : NULL;
}

static void without_a_link_only_a_telling_waker_counts(void **state)
{
    struct fake *fake = fake_create("");

    (void)state;
    fake_begin(fake, NS_PER_S);
    add_woken(fake, 20, REASON_SOCKET, 90);

    struct peer *other = fake_peer(fake, PEER_WAKER, 91, 91, "other", NS_PER_S);
    other->waited = fake_stack(fake, "", "schedule");
    other->object = fake_text(fake, "b");
    add_woken(fake, 21, REASON_SOCKET, 0);
    add_woken(fake, 22, REASON_LOCK, 90);

    const struct interval *interval = fake_end(fake);
    assert_int_equal(other_side_of(interval, 20).tid, 90);
    assert_int_equal(other_side_of(interval, 21).tid, 0);
    assert_int_equal(other_side_of(interval, 22).tid, 0);
    interval_unref(interval);
    fake_destroy(fake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chains_that_go_on_alike_share_links),
        cmocka_unit_test(a_full_set_takes_only_weight),
        cmocka_unit_test(a_full_total_drops_the_lighter_half),
        cmocka_unit_test(a_link_is_open_in_a_total_only_if_it_is_at_the_end),
        cmocka_unit_test(filters_and_totals_keep_whole_chains),
        cmocka_unit_test(a_wait_is_for_its_heaviest_other_side),
        cmocka_unit_test(without_a_link_only_a_telling_waker_counts),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

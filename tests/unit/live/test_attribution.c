// SPDX-License-Identifier: GPL-2.0-or-later
// Plays a thread's waits through a model of the kernel side, and checks what the attribution makes
// of it.

#include "tests/unit/unit.h"

#include "live/threads/attribution.h"
#include "live/threads/time_split.h"

#define QUANTUM_NS UINT64_C(1000)
#define INTERVAL_NS 20000
#define SITES 4
#define FIRST_LONG_SITE 2

struct world {
    uint64_t seed;
    unsigned fetch_percent; // of open waits, at a cut
    unsigned loss_percent;  // of captures
    const struct stack *stacks[SITES];

    struct thread_state state;
    struct wait_span next; // the wait that is open, or comes next
    unsigned next_site;
    struct attribution attribution;
    struct time_split reported;
    uint64_t reported_short_ns[2];

    uint64_t true_ns[SITES];
    uint64_t exact_ns[SITES];
    uint64_t estimated_ns[SITES];
    int64_t no_stack_ns;
};

static void plan_wait(struct world *world, uint64_t after_ns)
{
    static const uint64_t longest_ns[SITES] = {100, 900, 5000, 50000};
    unsigned site = random_below(&world->seed, 50)
                        ? random_below(&world->seed, FIRST_LONG_SITE)
                        : FIRST_LONG_SITE + random_below(&world->seed, 2);

    world->next_site = site;
    world->next.start_ns = after_ns + 1 + random_below(&world->seed, 50);
    world->next.woken_ns = world->next.start_ns + 1 + random_below(&world->seed, longest_ns[site]) +
                           (site >= FIRST_LONG_SITE ? QUANTUM_NS : 0);
    world->next.end_ns = world->next.woken_ns + random_below(&world->seed, 20);
}

static void add_resolved(struct world *world, bool open, uint32_t booking)
{
    struct resolved_wait resolved = {
        .wait = {world->next, QUANTUM_NS, QUANTUM_NS, .booking = booking},
        .type = open ? RESOLVED_OPEN : RESOLVED_ENDED};

    resolved.causes[KIND_BLOCKED].stack = stack_ref(world->stacks[world->next_site]);
    resolved.causes[KIND_QUEUED].stack = stack_ref(world->stacks[world->next_site]);
    attribution_add(&world->attribution, &resolved);
}

static void end_wait(struct world *world, uint64_t last_cut_ns)
{
    struct thread_state *state = &world->state;
    uint64_t blocked_ns = world->next.woken_ns - world->next.start_ns;
    uint64_t queued_ns = world->next.end_ns - world->next.woken_ns;
    uint64_t threshold_ns = random_below(&world->seed, QUANTUM_NS);
    uint32_t booking = blocked_ns < QUANTUM_NS ? BOOKED_BLOCKED_SHORT | BOOKED_QUEUED_SHORT : 0;

    state->blocked_ns += blocked_ns;
    state->queued_ns += queued_ns;
    state->short_blocked_ns += booking ? blocked_ns : 0;
    state->short_queued_ns += booking ? queued_ns : 0;
    state->phase = PHASE_RUNNING;
    state->since_ns = world->next.end_ns;
    if (world->next.start_ns <= last_cut_ns) {
        state->crossing = world->next;
        state->crossing_booking = booking;
    }
    world->true_ns[world->next_site] += blocked_ns;
    if (MAX(blocked_ns, queued_ns) > threshold_ns &&
        random_below(&world->seed, 100) >= world->loss_percent)
        add_resolved(world, false,
                     booking | (booking && blocked_ns > threshold_ns ? BOOKED_BLOCKED_SAMPLE : 0));
    plan_wait(world, state->since_ns);
}

static void run_until(struct world *world, uint64_t cut_ns)
{
    struct thread_state *state = &world->state;

    while (world->next.start_ns <= cut_ns) {
        if (state->phase == PHASE_RUNNING)
            state->run_ns += world->next.start_ns - state->since_ns;
        state->phase = PHASE_BLOCKED;
        state->since_ns = world->next.start_ns;
        state->woken_ns = world->next.woken_ns <= cut_ns ? world->next.woken_ns : 0;
        if (world->next.end_ns > cut_ns)
            return;
        end_wait(world, world->reported.until_ns);
    }
}

static void add_up(struct world *world, const struct wait *wait)
{
    if (wait->cause.kind != KIND_BLOCKED)
        return;
    world->no_stack_ns += wait->cause.stack ? -(int64_t)wait->earlier_ns : (int64_t)wait->ns;
    for (int site = 0; site < SITES; site++)
        if (wait->cause.stack == world->stacks[site])
            (wait->cause.estimated ? world->estimated_ns : world->exact_ns)[site] +=
                wait->ns + wait->earlier_ns;
}

static void refresh(struct world *world, uint64_t cut_ns, bool complete)
{
    struct time_segment segment = {
        .from_ns = world->reported.until_ns, .to_ns = cut_ns, .cgroup_id = 1};
    struct wait_list list = {0};
    uint64_t sums[2] = {0};

    run_until(world, cut_ns);
    if (world->state.phase == PHASE_BLOCKED &&
        !attribution_knows_open_wait(&world->attribution, &world->state) &&
        (complete || random_below(&world->seed, 100) < world->fetch_percent))
        add_resolved(world, true, 0);

    struct time_split added = time_split_advance(&world->reported, &world->state, cut_ns);
    segment.usage.blocked_ns = added.blocked_ns;
    segment.usage.queued_ns = added.queued_ns;
    segment.short_ns[KIND_BLOCKED] =
        world->state.short_blocked_ns - world->reported_short_ns[KIND_BLOCKED];
    segment.short_ns[KIND_QUEUED] =
        world->state.short_queued_ns - world->reported_short_ns[KIND_QUEUED];
    world->reported_short_ns[KIND_BLOCKED] = world->state.short_blocked_ns;
    world->reported_short_ns[KIND_QUEUED] = world->state.short_queued_ns;
    attribution_close(&world->attribution, &segment, 1, &world->state, cut_ns, &list);
    VECTOR_FOR_EACH (wait, &list.waits) {
        sums[wait->cause.kind] += wait->ns;
        add_up(world, wait);
    }
    assert_int_equal(sums[KIND_BLOCKED], added.blocked_ns);
    assert_int_equal(sums[KIND_QUEUED], added.queued_ns);
    assert_true(world->no_stack_ns >= 0);
    attribution_tidy(&world->attribution, &world->state, cut_ns);
    VECTOR_FREE(&list.kept_waits);
    VECTOR_FREE(&list.waits);
}

static void play(struct world *world)
{
    uint64_t cut_ns = 1000;

    for (int site = 0; site < SITES; site++) {
        const struct text *name = text_printf("site%d", site);
        const struct frame *frame = frame_named(name->chars);

        world->stacks[site] = stack_create(&(struct stack_parts){.user = &frame, .user_count = 1});
        text_unref(name);
    }
    world->state = (struct thread_state){.phase = PHASE_RUNNING, .since_ns = cut_ns};
    world->reported.until_ns = cut_ns;
    plan_wait(world, cut_ns);
    for (int left = 3000; left; left--)
        refresh(world, cut_ns += INTERVAL_NS, left == 1);
    if (world->state.phase == PHASE_BLOCKED)
        world->true_ns[world->next_site] +=
            MIN(world->next.woken_ns, cut_ns) - world->next.start_ns;
    attribution_deinit(&world->attribution);
    for (int site = 0; site < SITES; site++)
        stack_unref(world->stacks[site]);
}

static void long_waits_are_exact_and_short_ones_close(void **unused)
{
    (void)unused;
    for (unsigned fetch_percent = 0; fetch_percent <= 100; fetch_percent += 50) {
        struct world world = {.seed = fetch_percent, .fetch_percent = fetch_percent};

        play(&world);
        for (int site = FIRST_LONG_SITE; site < SITES; site++) {
            assert_int_equal(world.exact_ns[site], world.true_ns[site]);
            assert_int_equal(world.estimated_ns[site], 0);
        }
        for (int site = 0; site < FIRST_LONG_SITE; site++)
            assert_in_range(world.exact_ns[site] + world.estimated_ns[site],
                            world.true_ns[site] * 90 / 100, world.true_ns[site] * 110 / 100);
        assert_in_range(world.no_stack_ns, 0, 20 * QUANTUM_NS);
    }
}

static void a_lost_long_wait_is_not_given_to_another_stack(void **unused)
{
    struct world world = {.seed = 9, .loss_percent = 30};
    uint64_t missing_ns = 0;

    (void)unused;
    play(&world);
    for (int site = FIRST_LONG_SITE; site < SITES; site++) {
        assert_true(world.exact_ns[site] < world.true_ns[site]);
        missing_ns += world.true_ns[site] - world.exact_ns[site];
    }
    assert_in_range(world.no_stack_ns, missing_ns, missing_ns + 20 * QUANTUM_NS);
}

// Closes an interval in which the thread ran throughout. Returns its wait with that stack.
static struct wait run_interval(struct attribution *attribution, uint64_t from_ns,
                                const struct stack *stack)
{
    const struct thread_state running = {.phase = PHASE_RUNNING};
    struct time_segment segment = {from_ns, from_ns + INTERVAL_NS, 1, .usage.run_ns = INTERVAL_NS};
    struct wait_list list = {0};
    struct wait found = {0};
    uint64_t sum_ns = 0;

    attribution_close(attribution, &segment, 1, &running, segment.to_ns, &list);
    VECTOR_FOR_EACH (wait, &list.waits) {
        assert_int_equal(wait->cause.kind, KIND_RUN);
        sum_ns += wait->ns;
        if (wait->cause.stack == stack)
            found = *wait;
    }
    assert_int_equal(sum_ns, INTERVAL_NS);
    attribution_tidy(attribution, &running, segment.to_ns);
    VECTOR_FREE(&list.waits);
    return found;
}

static void run_time_without_a_sample_is_owed_to_the_next(void **unused)
{
    const struct frame *name = frame_named("compute");
    const struct stack *stack = stack_create(&(struct stack_parts){&name, .user_count = 1});
    struct attribution attribution = {.is_sampled = true};

    (void)unused;
    assert_int_equal(run_interval(&attribution, INTERVAL_NS, NULL).ns, INTERVAL_NS);
    sample_list_add(&attribution.samples,
                    (struct run_sample){stack_ref(stack), 45000, .weight = 3});
    sample_list_add(&attribution.samples, (struct run_sample){NULL, 46000, .weight = 1});

    struct wait wait = run_interval(&attribution, 40000, stack);
    assert_true(wait.cause.estimated);
    assert_int_equal(wait.ns, INTERVAL_NS * 3 / 4);
    assert_int_equal(wait.earlier_ns, INTERVAL_NS * 3 / 4);

    sample_list_add(&attribution.samples,
                    (struct run_sample){stack_ref(stack), 65000, .weight = 1});
    assert_int_equal(run_interval(&attribution, 60000, stack).earlier_ns, 0);
    attribution_deinit(&attribution);
    stack_unref(stack);
}

static void a_full_list_of_samples_keeps_their_proportions(void **unused)
{
    struct sample_list list = {0};
    uint64_t weights[4] = {0};
    const uint64_t each = SAMPLES_MAX_HELD;

    (void)unused;
    for (uint64_t i = 0; i < ARRAY_LEN(weights) * each; i++)
        sample_list_add(&list,
                        (struct run_sample){.time_ns = i, .weight = 1, .tid = (pid_t)(i / each)});
    assert_true(list.count <= SAMPLES_MAX_HELD);
    VECTOR_FOR_EACH (sample, &list)
        weights[sample->tid] += sample->weight;
    FOR_EACH (weight, weights, ARRAY_LEN(weights))
        assert_in_range(*weight, each * 97 / 100, each * 103 / 100);
    sample_list_deinit(&list);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(long_waits_are_exact_and_short_ones_close),
        cmocka_unit_test(a_lost_long_wait_is_not_given_to_another_stack),
        cmocka_unit_test(run_time_without_a_sample_is_owed_to_the_next),
        cmocka_unit_test(a_full_list_of_samples_keeps_their_proportions),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: GPL-2.0-or-later
// The run loop, between a fake producer and outputs that block, fail or leave.
#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "run/loop.h"
#include "tests/unit/fake.h"
#include "tests/unit/unit.h"

#define RUN_NS (NS_PER_S / 4) // of the one thread, in each interval of a second
#define DEADLINE_S 60

struct run;

struct reader {
    struct output output;
    struct run *run;
    struct channel *gate; // if not NULL, it reads nothing until a message comes here
    size_t limit;         // if not 0, it returns `result` after this many intervals
    int result;

    size_t count;
    size_t noted_count;
    size_t failure_count;
    uint64_t elapsed_ns;
    uint64_t run_ns;
    uint64_t total_ns;
    bool has_gap;
};

// Its producer makes the next interval when `fast` has taken the last one.
struct run {
    struct producer producer;
    struct fake *fake;
    struct channel *turns;
    size_t made;
    size_t last; // 0: only on request
    size_t signal_at;
    bool finishing;
    uint64_t delay_ns;
    size_t longest_queue; // of `other`

    struct reader fast;
    struct reader other;
    struct loop loop;
};

static int next(struct producer *producer, const struct interval **out, struct error *error)
{
    struct run *run = (struct run *)producer;
    char turn;

    (void)error;
    if (!channel_receive(run->turns, &turn))
        return PRODUCER_NOTHING;
    if (run->other.output.queue)
        run->longest_queue = MAX(run->longest_queue, channel_count(run->other.output.queue));
    fake_begin(run->fake, NS_PER_S);
    fake_process(run->fake, 10, "job");
    fake_thread(run->fake, 10, "job");
    fake_run(run->fake, RUN_NS);
    fake_wait(run->fake, REASON_SLEEP, NULL, NS_PER_S - RUN_NS);
    *out = fake_end(run->fake);
    if (++run->made == run->signal_at)
        eventfd_write(run->loop.signal_fd, 1);
    return run->finishing || run->made == run->last ? PRODUCER_LAST : PRODUCER_INTERVAL;
}

static int carry_out(struct producer *producer, const struct producer_request *request,
                     struct error *error)
{
    struct run *run = (struct run *)producer;

    (void)error;
    run->finishing |= request->action == PRODUCER_FINISH;
    if (request->action == PRODUCER_SET_DELAY)
        run->delay_ns = request->delay_ns;
    return 0;
}

static void take(struct reader *reader, const struct interval *interval)
{
    reader->count++;
    reader->noted_count += interval->note_count && strstr(interval->notes[0]->chars, "merged");
    reader->has_gap |= interval->start_ns != reader->elapsed_ns;
    reader->elapsed_ns += interval->elapsed_ns;
    reader->run_ns += interval->processes[0].threads[0].usage->run_ns;
    if (reader == &reader->run->fast)
        channel_send(reader->run->turns, "");
}

static int read_all(void *argument, struct error *error)
{
    struct reader *reader = argument;
    struct output_item item;
    char unused;

    if (reader->gate)
        channel_receive_by(reader->gate, &unused, CHANNEL_NO_DEADLINE);
    do {
        output_receive(&reader->output, &item, CHANNEL_NO_DEADLINE);
        if (item.event == OUTPUT_FAILURE && ++reader->failure_count)
            output_ask(&reader->output, (struct producer_request){.action = PRODUCER_FINISH}, NULL);
        else if (item.event != OUTPUT_END)
            take(reader, item.interval);
        else if (item.interval)
            reader->total_ns = item.interval->elapsed_ns;
        interval_unref(item.interval);
        if (reader->limit && reader->count == reader->limit)
            return reader->result ? error_set(error, reader->result, "the disk is full") : 0;
    } while (item.event != OUTPUT_END);
    return 0;
}

static void add_reader(struct run *run, struct reader *reader)
{
    reader->run = run;
    reader->output = (struct output){.name = "a reader",
                                     .job = {.run = read_all, .argument = reader, .target_fd = -1},
                                     .wants_intervals = true};
    VECTOR_PUSH(&run->loop.outputs, &reader->output);
}

static int set_up(void **state)
{
    static const struct producer_ops ops = {.next = next, .request = carry_out};
    struct run *run = NEW(struct run);

    // A loop that waits for a blocked output would never return.
    alarm(DEADLINE_S);
    run->fake = fake_create("");
    assert_int_equal(channel_create(1, 1, &run->turns, NULL), 0);
    channel_send(run->turns, "");
    run->producer = (struct producer){&ops, fake_session(run->fake), channel_fd(run->turns)};
    run->loop = (struct loop){.signal_fd = eventfd(0, EFD_CLOEXEC), .command_fd = -1};
    add_reader(run, &run->fast);
    add_reader(run, &run->other);
    *state = run;
    return 0;
}

static int tear_down(void **state)
{
    struct run *run = *state;

    close(run->loop.signal_fd);
    VECTOR_FREE(&run->loop.outputs);
    interval_unref(run->loop.total);
    channel_destroy(run->other.gate, NULL);
    channel_destroy(run->turns, NULL);
    fake_destroy(run->fake);
    free(run);
    return 0;
}

static void run_to_end(struct run *run)
{
    loop_run(&run->loop, &run->producer);
    if (run->other.gate)
        channel_send(run->other.gate, "");
    loop_wait(&run->loop);
}

static void assert_has_all_time(const struct reader *reader)
{
    assert_false(reader->has_gap);
    assert_int_equal(reader->elapsed_ns, reader->run->made * NS_PER_S);
    assert_int_equal(reader->run_ns, reader->run->made * RUN_NS);
}

static void a_blocked_output_gets_merged_intervals_and_holds_up_no_other(void **state)
{
    struct run *run = *state;

    run->last = 1000;
    run->other.output.wants_total = true;
    assert_int_equal(channel_create(1, 1, &run->other.gate, NULL), 0);
    run_to_end(run);
    assert_int_equal(run->loop.failure, 0);
    assert_int_equal(run->fast.count, 1000);
    assert_int_equal(run->fast.noted_count, 0);
    assert_int_equal(run->fast.total_ns, 0);
    assert_has_all_time(&run->fast);

    assert_int_equal(run->longest_queue, OUTPUT_MIN_QUEUED);
    assert_int_equal(run->other.count, OUTPUT_MIN_QUEUED + 1);
    assert_int_equal(run->other.noted_count, 1);
    assert_int_equal(run->other.output.merged_count, 1000 - OUTPUT_MIN_QUEUED);
    assert_int_equal(run->other.total_ns, 1000 * NS_PER_S);
    assert_has_all_time(&run->other);
}

static void a_signal_brings_the_last_interval_to_every_output(void **state)
{
    struct run *run = *state;

    run->signal_at = 3;
    run_to_end(run);
    assert_int_equal(run->made, 4);
    assert_has_all_time(&run->fast);
    assert_has_all_time(&run->other);
}

static void a_reader_that_leaves_is_no_failure(void **state)
{
    struct run *run = *state;

    run->last = 100;
    run->other.limit = 1;
    run_to_end(run);
    assert_int_equal(run->loop.failure, 0);
    assert_int_equal(run->fast.count, 100);
}

static void a_failure_ends_a_batch_run_with_the_others_complete(void **state)
{
    struct run *run = *state;

    run->other.limit = 2;
    run->other.result = -ENOSPC;
    run_to_end(run);
    assert_int_equal(run->loop.failure, -ENOSPC);
    assert_string_equal(run->loop.error->message, "the disk is full");
    assert_false(run->finishing);
    assert_has_all_time(&run->fast);
}

static void the_screen_hears_of_a_failure_and_decides_when_to_end(void **state)
{
    struct run *run = *state;

    run->fast.output.is_screen = true;
    run->other.limit = 2;
    run->other.result = -ENOSPC;
    run_to_end(run);
    assert_int_equal(run->loop.failure, -ENOSPC);
    assert_int_equal(run->fast.failure_count, 1);
    assert_true(run->finishing);
    assert_has_all_time(&run->fast);
}

// Returns the answer to a request after the end.
static int steer(void *argument, struct error *error)
{
    const struct producer_request slower = {PRODUCER_SET_DELAY, .delay_ns = 5 * NS_PER_S};
    struct reader *reader = argument;

    output_ask(&reader->output, slower, NULL);
    output_ask(&reader->output, (struct producer_request){.action = PRODUCER_FINISH}, NULL);
    read_all(reader, NULL);
    return output_ask(&reader->output, slower, error);
}

static void requests_reach_the_producer_until_the_run_ends(void **state)
{
    struct run *run = *state;

    run->fast.output.is_screen = true;
    run->fast.output.job.run = steer;
    run_to_end(run);
    assert_int_equal(run->delay_ns, 5 * NS_PER_S);
    assert_int_equal(run->loop.failure, -ESRCH);
}

#define LOOP_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        LOOP_TEST(a_blocked_output_gets_merged_intervals_and_holds_up_no_other),
        LOOP_TEST(a_signal_brings_the_last_interval_to_every_output),
        LOOP_TEST(a_reader_that_leaves_is_no_failure),
        LOOP_TEST(a_failure_ends_a_batch_run_with_the_others_complete),
        LOOP_TEST(the_screen_hears_of_a_failure_and_decides_when_to_end),
        LOOP_TEST(requests_reach_the_producer_until_the_run_ends),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/unit.h"

#include <poll.h>
#include <sched.h>

#include "base/background.h"
#include "base/channel.h"
#include "base/clock.h"

#define CAPACITY 5
#define MESSAGES 20000

static unsigned discarded;

static void count_discarded(void *message)
{
    (void)message;
    discarded++;
}

static bool is_readable(const struct channel *channel)
{
    return poll(&(struct pollfd){.fd = channel_fd(channel), .events = POLLIN}, 1, 0) == 1;
}

static void it_is_a_bounded_queue_that_is_readable_while_it_holds_any(void **unused)
{
    struct channel *channel;
    uint64_t seed = 3;
    uint64_t sent = 0;
    uint64_t received = 0;
    uint64_t message;

    (void)unused;
    assert_int_equal(channel_create(sizeof(message), CAPACITY, &channel, NULL), 0);
    for (int step = 0; step < 5000; step++) {
        if (random_below(&seed, 2)) {
            assert_int_equal(channel_send(channel, &sent), sent - received < CAPACITY);
            sent += sent - received < CAPACITY;
        } else if (sent == received) {
            assert_false(channel_receive_by(channel, &message, 0));
        } else {
            assert_true(channel_receive(channel, &message));
            assert_int_equal(message, received++);
        }
        assert_int_equal(channel_count(channel), sent - received);
        assert_int_equal(is_readable(channel), sent > received);
    }
    sent += channel_send(channel, &sent);
    channel_destroy(channel, count_discarded);
    assert_int_equal(discarded, sent - received);
}

static void *send_all(void *channel)
{
    for (uint64_t i = 0; i < MESSAGES; i++)
        while (!channel_send(channel, &i))
            sched_yield();
    return NULL;
}

static void a_waiting_receiver_misses_nothing_and_keeps_its_deadline(void **unused)
{
    struct channel *channel;
    pthread_t sender;
    uint64_t message;

    (void)unused;
    assert_int_equal(channel_create(sizeof(message), 500, &channel, NULL), 0);
    assert_int_equal(background_start(&sender, send_all, channel), 0);
    for (uint64_t i = 0; i < MESSAGES; i++) {
        assert_true(channel_receive_by(channel, &message, CHANNEL_NO_DEADLINE));
        assert_int_equal(message, i);
    }
    pthread_join(sender, NULL);

    uint64_t deadline_ns = clock_now_ns() + NS_PER_MS;
    assert_false(channel_receive_by(channel, &message, deadline_ns));
    assert_true(clock_now_ns() >= deadline_ns);
    channel_destroy(channel, NULL);
}

static void an_unbounded_one_keeps_its_order_as_it_grows(void **unused)
{
    struct channel *channel;
    uint64_t seed = 5;
    uint64_t received = 0;
    uint64_t message;

    (void)unused;
    assert_int_equal(channel_create(sizeof(message), CHANNEL_UNBOUNDED, &channel, NULL), 0);
    for (uint64_t sent = 0; sent < MESSAGES; sent++) {
        assert_true(channel_send(channel, &sent));
        if (random_below(&seed, 2) && channel_receive(channel, &message))
            assert_int_equal(message, received++);
    }
    while (channel_receive(channel, &message))
        assert_int_equal(message, received++);
    assert_int_equal(received, MESSAGES);
    channel_destroy(channel, NULL);
}

static void amendments_merge_until_they_are_received(void **unused)
{
    struct channel *channel;
    uint64_t sum;

    (void)unused;
    assert_int_equal(channel_create(sizeof(sum), 1, &channel, NULL), 0);
    for (int round = 0; round < 2; round++) {
        for (uint64_t term = 1; term <= 3; term++) {
            *(uint64_t *)channel_begin_amend(channel) += term;
            channel_end_amend(channel);
            assert_true(is_readable(channel));
        }
        assert_true(channel_receive(channel, &sum));
        assert_int_equal(sum, 6);
        assert_false(is_readable(channel));
    }
    channel_destroy(channel, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_is_a_bounded_queue_that_is_readable_while_it_holds_any),
        cmocka_unit_test(a_waiting_receiver_misses_nothing_and_keeps_its_deadline),
        cmocka_unit_test(an_unbounded_one_keeps_its_order_as_it_grows),
        cmocka_unit_test(amendments_merge_until_they_are_received),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: GPL-2.0-or-later
// The test plays the kernel, over a file in memory.
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "perf/ring.h"
#include "tests/unit/unit.h"

#define MAX_WORDS 64

static void open_ring(struct perf_ring *ring)
{
    int fd = memfd_create("ring", MFD_CLOEXEC);

    assert_int_equal(ftruncate(fd, 2 * (off_t)getpagesize()), 0);
    assert_int_equal(perf_ring_init(ring, fd, getpagesize()), 0);
    close(fd);
}

static size_t make_record(uint64_t seed, uint64_t words[MAX_WORDS])
{
    size_t count = 1 + random_below(&seed, MAX_WORDS);
    struct perf_event_header header = {.size = count * sizeof(*words)};

    for (size_t i = 1; i < count; i++)
        words[i] = random_next(&seed);
    memcpy(words, &header, sizeof(header));
    return header.size;
}

static size_t room(const struct perf_ring *ring)
{
    return ring->size - (ring->control->data_head - ring->control->data_tail);
}

static void put(struct perf_ring *ring, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        memcpy((uint8_t *)ring->data + ring->control->data_head++ % ring->size,
               (const uint8_t *)bytes + i, 1);
}

static void test_records_come_out_whole_across_the_wrap(void **state)
{
    (void)state;
    uint64_t words[MAX_WORDS];
    uint64_t written = 1;
    uint64_t taken = 1;
    struct perf_ring ring;

    open_ring(&ring);
    for (int round = 0; round < 200; round++) {
        const struct perf_event_header *header;
        size_t size;
        size_t least_room;

        for (; (size = make_record(written, words)) < room(&ring); written++)
            put(&ring, words, size);
        least_room = room(&ring);
        while ((header = perf_ring_next(&ring))) {
            assert_int_equal(header->size, make_record(taken++, words));
            assert_memory_equal(header, words, header->size);
        }
        assert_int_equal(taken, written);
        assert_int_equal(perf_ring_release(&ring), least_room);
        assert_int_equal(room(&ring), ring.size);
    }
    assert_non_null(ring.unwrapped);
    perf_ring_deinit(&ring);
}

static void test_a_bad_size_does_not_stop_the_ring(void **state)
{
    (void)state;
    static const uint16_t sizes[] = {0, 4, 16, 0xfff8};
    struct perf_ring ring;

    open_ring(&ring);
    for (size_t i = 0; i < sizeof(sizes) / sizeof(*sizes); i++) {
        struct perf_event_header header = {.size = sizes[i]};

        put(&ring, &header, sizeof(header));
        assert_null(perf_ring_next(&ring));
        header.size = sizeof(header);
        put(&ring, &header, sizeof(header));
        assert_non_null(perf_ring_next(&ring));
    }
    perf_ring_deinit(&ring);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_records_come_out_whole_across_the_wrap),
        cmocka_unit_test(test_a_bad_size_does_not_stop_the_ring),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

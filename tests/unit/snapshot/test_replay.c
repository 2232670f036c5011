// SPDX-License-Identifier: GPL-2.0-or-later
// What is written comes back: from a file, from a growing one, and from a history.
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "analysis/totals/total.h"
#include "snapshot/history.h"
#include "snapshot/writer.h"
#include "tests/unit/fake_dump.h"
#include "tests/unit/snapshot/recording.h"
#include "tests/unit/unit.h"

static void assert_loads(struct source *source, uint64_t index, const struct interval *expected)
{
    const struct interval *interval = NULL;

    assert_int_equal(source->ops->load(source, index, &interval, NULL), 0);
    assert_intervals_equal(interval, expected);
    interval_unref(interval);
}

static void assert_totals(struct source *source, struct source_range range,
                          const struct interval **intervals)
{
    struct total *total = total_create();
    const struct interval *actual = NULL;

    FOR_EACH (interval, intervals + range.first, range.count)
        total_add(total, *interval);

    const struct interval *expected = total_interval(total);
    total_destroy(total);
    assert_int_equal(source->ops->total(source, range, &actual, NULL), 0);
    assert_intervals_equal(actual, expected);
    interval_unref(actual);
    interval_unref(expected);
}

static struct reader *open_recording(const struct recording *recording)
{
    struct reader *reader = NULL;

    assert_int_equal(open_bytes(recording->file.data, recording->file.size, &reader, NULL), 0);
    assert_null(reader_warning(reader));
    return reader;
}

static void any_interval_and_any_total_come_back(void **state)
{
    (void)state;
    for (uint64_t round = 1, seed = 1; round <= 12; round++) {
        struct recording recording;

        recording_init(&recording, &(struct world_options){round, 4, 3, 5, true}, 30, round * 2);

        struct reader *reader = open_recording(&recording);
        struct source *source = reader_source(reader);

        assert_int_equal(source->ops->range(source).count, 30);
        for (uint64_t i = 0; i < 30; i++)
            assert_loads(source, i, recording.intervals[i]);
        for (int i = 0; i < 5; i++) {
            uint64_t first = random_below(&seed, 30), index = random_below(&seed, 30);

            assert_totals(source, (struct source_range){first, 1 + random_below(&seed, 30 - first)},
                          recording.intervals);
            assert_loads(source, index, recording.intervals[index]);
        }
        reader_destroy(reader);
        recording_deinit(&recording);
    }
}

static void a_total_that_folds_is_the_same_from_a_file(void **state)
{
    struct recording recording;
    size_t exited = 0;

    (void)state;
    recording_init(&recording, &(struct world_options){7, 100, 10, 0, true}, 150, 40);
    FOR_EACH (interval, recording.intervals, recording.count)
        FOR_EACH (process, (*interval)->processes, (*interval)->process_count)
            exited += process->exited * process->thread_count;
    assert_true(exited > TOTAL_MAX_EXITED + 1000);

    struct reader *reader = open_recording(&recording);
    assert_totals(reader_source(reader), (struct source_range){0, 150}, recording.intervals);
    reader_destroy(reader);
    recording_deinit(&recording);
}

static void sleeping_threads_take_no_space(void **state)
{
    struct recording recording;

    (void)state;
    recording_init(&recording, &(struct world_options){1, 100, 20, 0, false}, 3, 100);
    assert_in_range(recording.ends[2] - recording.ends[1], 1, 200);
    recording_deinit(&recording);
}

static void intervals_are_found_by_time(void **state)
{
    struct recording recording;
    uint64_t index = 0;

    (void)state;
    recording_init(&recording, &(struct world_options){1, 1, 1, 0, false}, 10, 3);

    struct reader *reader = open_recording(&recording);
    for (uint64_t i = 0; i < 10; i++) {
        const struct interval *interval = recording.intervals[i];

        assert_int_equal(reader_find(reader, READER_OFFSET, interval->start_ns, &index, NULL), 0);
        assert_int_equal(index, i);
        reader_find(reader, READER_REALTIME, interval->end_realtime_ns - 1, &index, NULL);
        assert_int_equal(index, i);
        reader_find(reader, READER_REALTIME, interval->end_realtime_ns, &index, NULL);
        assert_int_equal(index, i + 1);
    }
    reader_destroy(reader);
    recording_deinit(&recording);
}

static void a_growing_file_is_followed(void **state)
{
    int fd = memfd_create("growing", 0);
    struct recording recording;
    struct writer *writer = NULL;
    struct reader *reader = NULL;

    (void)state;
    recording_init(&recording, &(struct world_options){2, 3, 2, 2, true}, 5, 100);
    assert_int_equal(writer_create(fd, "f", recording.intervals[0]->session, &writer, NULL), 0);
    assert_int_equal(open_descriptor(fd, &reader, NULL), -ENODATA);
    for (uint64_t i = 0; i < 5; i++) {
        assert_int_equal(writer_append(writer, recording.intervals[i], NULL), 0);
        assert_int_equal(i ? reader_refresh(reader, NULL) : open_descriptor(fd, &reader, NULL), 0);
        assert_non_null(strstr(reader_warning(reader), "still being recorded"));
        assert_false(reader_has_ended(reader));
        assert_loads(reader_source(reader), i, recording.intervals[i]);
    }
    assert_int_equal(writer_finish(writer, NULL), 0);
    assert_int_equal(writer_bytes(writer), lseek(fd, 0, SEEK_END));
    assert_int_equal(reader_refresh(reader, NULL), 0);
    assert_null(reader_warning(reader));
    assert_true(reader_has_ended(reader));
    reader_destroy(reader);
    writer_destroy(writer);
    recording_deinit(&recording);
    close(fd);
}

static void a_history_keeps_and_saves_its_newest(void **state)
{
    const size_t max_bytes = 40000;
    int fd = memfd_create("saved", 0);
    struct recording recording;
    struct reader *reader = NULL;
    const struct interval *interval = NULL;

    (void)state;
    recording_init(&recording, &(struct world_options){3, 3, 2, 2, true}, 200, 1000);

    struct history *history = history_create(recording.intervals[0]->session, max_bytes);
    struct source *source = history_source(history);

    for (uint64_t i = 0; i < 200; i++) {
        assert_int_equal(history_append(history, recording.intervals[i], NULL), 0);
        assert_true(history_bytes(history) <= max_bytes);

        uint64_t oldest = source->ops->range(source).first;
        assert_loads(source, oldest, recording.intervals[oldest]);
        assert_int_equal(source->ops->load(source, i, &interval, NULL), 0);
        assert_ptr_equal(interval, recording.intervals[i]);
        interval_unref(interval);
    }

    struct source_range range = source->ops->range(source);
    assert_in_range(range.first, 1, 190);
    assert_int_equal(range.first + range.count, 200);
    assert_int_equal(source->ops->load(source, range.first - 1, &interval, NULL), -ERANGE);
    assert_totals(source, range, recording.intervals);
    assert_int_equal(history_save(history, fd, "f", NULL), 0);
    assert_int_equal(open_descriptor(fd, &reader, NULL), 0);
    assert_null(reader_warning(reader));
    for (uint64_t i = 0; i < range.count; i++)
        assert_loads(reader_source(reader), i, recording.intervals[range.first + i]);
    reader_destroy(reader);
    history_destroy(history);
    recording_deinit(&recording);
    close(fd);
}

// Version 1 is for good: neither of these two files may ever change.
static void the_fixture_reads_as_it_always_has(void **state)
{
    FILE *file = fopen(FIXTURES "/v1.txt", "r");
    struct reader *reader = NULL;
    char *expected = NULL;
    size_t size = 0;
    struct bytes actual = {0};

    (void)state;
    assert_non_null(file);
    assert_true(getdelim(&expected, &size, '\0', file) > 0);
    assert_int_equal(reader_open(FIXTURES "/v1.ptop", &reader, NULL), 0);
    assert_null(reader_warning(reader));

    struct source *source = reader_source(reader);
    for (uint64_t i = 0; i < source->ops->range(source).count; i++) {
        const struct interval *interval = NULL;

        assert_int_equal(source->ops->load(source, i, &interval, NULL), 0);

        char *dump = fake_dump(interval);
        bytes_put(&actual, dump, strlen(dump));
        free(dump);
        interval_unref(interval);
    }
    bytes_put(&actual, "", 1);
    assert_dumps_equal((char *)actual.data, expected);
    bytes_deinit(&actual);
    reader_destroy(reader);
    free(expected);
    fclose(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_interval_and_any_total_come_back),
        cmocka_unit_test(a_total_that_folds_is_the_same_from_a_file),
        cmocka_unit_test(sleeping_threads_take_no_space),
        cmocka_unit_test(intervals_are_found_by_time),
        cmocka_unit_test(a_growing_file_is_followed),
        cmocka_unit_test(a_history_keeps_and_saves_its_newest),
        cmocka_unit_test(the_fixture_reads_as_it_always_has),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: GPL-2.0-or-later
// A spoiled file gives its whole earlier intervals or a clear error; a newer one is read past.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "snapshot/codec/block.h"
#include "snapshot/codec/encoder.h"
#include "snapshot/writer.h"
#include "tests/unit/fake.h"
#include "tests/unit/fake_dump.h"
#include "tests/unit/snapshot/recording.h"
#include "tests/unit/unit.h"

#define INTERVALS 4

static int set_up(void **state)
{
    *state = NEW(struct recording);
    recording_init(*state, &(struct world_options){5, 2, 2, 3, true}, INTERVALS, 3);
    return 0;
}

static int tear_down(void **state)
{
    recording_deinit(*state);
    free(*state);
    return 0;
}

// Destroys the reader.
static void assert_has_first(struct reader *reader, const struct recording *recording, size_t count)
{
    struct source *source = reader_source(reader);
    const struct interval *interval = NULL;

    assert_int_equal(source->ops->range(source).count, count);
    assert_int_equal(source->ops->load(source, count - 1, &interval, NULL), 0);
    assert_intervals_equal(interval, recording->intervals[count - 1]);
    interval_unref(interval);
    reader_destroy(reader);
}

static void assert_good_before(const struct recording *recording, size_t size, size_t spoiled_at)
{
    struct error error = {0};
    struct reader *reader = NULL;
    size_t whole = 0;
    int result = open_bytes(recording->file.data, size, &reader, &error);

    while (whole < INTERVALS && recording->ends[whole] <= spoiled_at)
        whole++;
    if (!whole) {
        assert_true(result < 0);
        assert_non_null(strstr(error.message, "; "));
        return;
    }
    assert_int_equal(result, 0);
    assert_non_null(reader_warning(reader));
    assert_has_first(reader, recording, whole);
}

static void cut_at_every_byte(void **state)
{
    const struct recording *recording = *state;

    for (size_t size = 0; size < recording->file.size; size++)
        assert_good_before(recording, size, size);
}

static void every_byte_changed(void **state)
{
    const struct recording *recording = *state;
    uint64_t seed = 1;

    for (size_t at = 0; at < recording->file.size; at++) {
        uint8_t change = 1 + random_below(&seed, 255);

        recording->file.data[at] ^= change;
        assert_good_before(recording, recording->file.size, at);
        recording->file.data[at] ^= change;
    }
}

static void a_missing_block_ends_the_file(void **state)
{
    const struct recording *recording = *state;
    struct bytes file = {0};
    struct reader *reader = NULL;

    bytes_put(&file, recording->file.data, recording->ends[0]);
    bytes_put(&file, recording->file.data + recording->ends[1],
              recording->file.size - recording->ends[1]);
    assert_int_equal(open_bytes(file.data, file.size, &reader, NULL), 0);
    assert_non_null(strstr(reader_warning(reader), "is damaged; showing the 1 whole interval "));
    assert_has_first(reader, recording, 1);
    bytes_deinit(&file);
}

// The first segment holds three intervals, and the second the last one.
static void joined_pieces_cut_at_every_byte(void **state)
{
    const struct recording *recording = *state;
    struct bytes file = {0};
    struct reader *reader = NULL;

    encoder_put_start(recording->intervals[0]->session, &file);
    bytes_put(&file, recording->file.data + recording->ends[2],
              recording->file.size - recording->ends[2]);

    size_t joint = file.size;

    bytes_put(&file, recording->file.data, recording->ends[2]);
    block_put(&file, BLOCK_END, "\1", 1);
    for (size_t size = joint + 1; size < file.size; size++) {
        size_t whole = 1;

        for (size_t i = 0; i < 3; i++)
            whole += joint + recording->ends[i] <= size;
        assert_int_equal(open_bytes(file.data, size, &reader, NULL), 0);
        assert_non_null(reader_warning(reader));
        reader_destroy(reader);
        assert_int_equal(exercise(file.data, size), whole);
    }
    assert_int_equal(open_bytes(file.data, file.size, &reader, NULL), 0);
    assert_null(reader_warning(reader));
    assert_has_first(reader, recording, INTERVALS);
    bytes_deinit(&file);
}

static void change_a_byte(struct bytes *payload, size_t index, void *seed)
{
    (void)index;
    if (!random_below(seed, 3))
        payload->data[random_below(seed, payload->size)] += 1 + random_below(seed, 255);
}

static void payloads_changed_behind_right_checksums(void **state)
{
    const struct recording *recording = *state;
    struct bytes file = {0};
    size_t refused = 0;
    uint64_t seed = 1;

    for (int round = 0; round < 2000; round++) {
        repack(&recording->file, &file, change_a_byte, &seed);
        refused += exercise(file.data, file.size) < INTERVALS;
    }
    // A changed name or count is still a valid file.
    assert_in_range(refused, 100, 1900);
    bytes_deinit(&file);
}

static void add_a_field(struct bytes *payload, size_t index, void *context)
{
    (void)index;
    (void)context;
    bytes_put_varint(payload, 5000);
    bytes_put_varint(payload, 3);
    bytes_put(payload, "new", 3);
}

static void unknown_blocks_and_fields_are_skipped(void **state)
{
    const struct recording *recording = *state;
    struct bytes file = {0};
    struct reader *reader = NULL;

    repack(&recording->file, &file, add_a_field, NULL);
    assert_int_equal(open_bytes(file.data, file.size, &reader, NULL), 0);
    assert_has_first(reader, recording, INTERVALS);

    file.size = 0;
    bytes_put(&file, recording->file.data, recording->ends[0]);
    block_put(&file, 77, "new", 3);
    bytes_put(&file, recording->file.data + recording->ends[0],
              recording->ends[2] - recording->ends[0]);
    assert_int_equal(open_bytes(file.data, file.size, &reader, NULL), 0);
    assert_has_first(reader, recording, 3);
    bytes_deinit(&file);
}

static void foreign_and_newer_files_are_refused(void **state)
{
    struct reader *reader = NULL;
    struct error error;

    (void)state;
    assert_int_equal(open_bytes("PERFILE2 and so on", 18, &reader, &error), -EINVAL);
    assert_non_null(strstr(error.message, "not a perftop snapshot"));
    assert_int_equal(open_bytes(SNAPSHOT_MAGIC "\2\0\0\0", 12, &reader, &error), -ENOTSUP);
    assert_non_null(strstr(error.message, "use a newer perftop"));
    assert_int_equal(reader_open(FIXTURES, &reader, &error), -EINVAL);
    assert_int_equal(reader_open(FIXTURES "/absent", &reader, &error), -ENOENT);
}

static void a_failed_write_keeps_the_earlier_intervals(void **state)
{
    const struct recording *recording = *state;
    int fd = memfd_create("limited", 0);
    struct writer *writer = NULL;
    struct reader *reader = NULL;
    struct rlimit limit;

    assert_int_equal(writer_create(fd, "f", recording->intervals[0]->session, &writer, NULL), 0);
    assert_int_equal(writer_append(writer, recording->intervals[0], NULL), 0);
    getrlimit(RLIMIT_FSIZE, &limit);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){writer_bytes(writer) + 20, limit.rlim_max});

    int result = writer_append(writer, recording->intervals[1], NULL);
    setrlimit(RLIMIT_FSIZE, &limit);
    assert_int_equal(result, -EFBIG);
    assert_int_equal(writer_append(writer, recording->intervals[2], NULL), -EFBIG);
    assert_int_equal(writer_finish(writer, NULL), -EFBIG);
    assert_int_equal(open_descriptor(fd, &reader, NULL), 0);
    assert_non_null(strstr(reader_warning(reader), "cut short"));
    assert_has_first(reader, recording, 1);
    writer_destroy(writer);
    close(fd);
}

static void a_full_disk_is_named(void **state)
{
    const struct recording *recording = *state;
    int fd = open("/dev/full", O_WRONLY);
    struct writer *writer = NULL;
    struct error error;

    assert_int_equal(writer_create(fd, "f", recording->intervals[0]->session, &writer, &error),
                     -ENOSPC);
    assert_non_null(strstr(error.message, "free some space"));
    close(fd);
}

static void an_interval_that_would_not_load_is_not_written(void **state)
{
    int fd = memfd_create("invalid", 0);
    struct fake *fake = fake_create("");
    struct writer *writer = NULL;
    struct error error;

    (void)state;
    fake_begin(fake, 100);
    fake_process(fake, 10, "p");
    fake_thread(fake, 10, "t");
    fake_wait(fake, REASON_DISK, NULL, 60)->ns = 50;

    const struct interval *interval = fake_end(fake);
    assert_int_equal(writer_create(fd, "f", fake_session(fake), &writer, NULL), 0);

    uint64_t size = writer_bytes(writer);
    assert_int_equal(writer_append(writer, interval, &error), -EINVAL);
    assert_non_null(strstr(error.message, "do not add up"));
    assert_int_equal(writer_bytes(writer), size);
    interval_unref(interval);
    writer_destroy(writer);
    fake_destroy(fake);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cut_at_every_byte),
        cmocka_unit_test(every_byte_changed),
        cmocka_unit_test(a_missing_block_ends_the_file),
        cmocka_unit_test(joined_pieces_cut_at_every_byte),
        cmocka_unit_test(payloads_changed_behind_right_checksums),
        cmocka_unit_test(unknown_blocks_and_fields_are_skipped),
        cmocka_unit_test(foreign_and_newer_files_are_refused),
        cmocka_unit_test(a_failed_write_keeps_the_earlier_intervals),
        cmocka_unit_test(a_full_disk_is_named),
        cmocka_unit_test(an_interval_that_would_not_load_is_not_written),
    };

    return cmocka_run_group_tests(tests, set_up, tear_down);
}

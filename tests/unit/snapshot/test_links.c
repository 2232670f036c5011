// SPDX-License-Identifier: GPL-2.0-or-later
// A chain that could loop, or that is too long, is neither read nor written.
#include "base/cursor.h"
#include "snapshot/codec/encoder.h"
#include "tests/unit/fake.h"
#include "tests/unit/snapshot/recording.h"
#include "tests/unit/unit.h"

#define LINKS (MAX_CHAIN_LENGTH + 1)

// The longest chain, and then one more link with this `next`.
static int encode(uint32_t last_next, struct bytes *file)
{
    struct fake *fake = fake_create("");
    struct encoder encoder = {0};

    fake_begin(fake, 100);
    for (uint32_t i = 0; i < LINKS; i++)
        fake_link(fake, 10, "p", (struct cause){0}, i < MAX_CHAIN_LENGTH ? i : last_next);

    const struct interval *interval = fake_end(fake);
    encoder_put_start(fake_session(fake), file);

    int result = encoder_put(&encoder, interval, file, NULL);
    block_put(file, BLOCK_END, "", 0);
    encoder_deinit(&encoder);
    interval_unref(interval);
    fake_destroy(fake);
    return result;
}

// In the file, that is how many links back the last one's next is.
static void set_last_distance(struct bytes *payload, size_t index, void *distance)
{
    struct cursor in = cursor_over(payload->data, payload->size);

    while (index && in.left) {
        uint64_t field = cursor_varint(&in);
        uint64_t size = cursor_varint(&in);

        if (field == FIELD_LINK_NEXT) {
            assert_int_equal(size, LINKS);
            payload->data[in.at - payload->data + LINKS - 1] = *(int *)distance;
        }
        cursor_take(&in, size);
    }
}

static void damaged_links_are_not_read(void **state)
{
    struct bytes good = {0};
    struct bytes file = {0};

    (void)state;
    assert_int_equal(encode(0, &good), 0);
    for (int distance = 0; distance < 2 * LINKS; distance++) {
        repack(&good, &file, set_last_distance, &distance);
        assert_int_equal(exercise(file.data, file.size), distance != 1 && distance < LINKS);
    }
    bytes_deinit(&good);
    bytes_deinit(&file);
}

static void damaged_links_are_not_written(void **state)
{
    (void)state;
    for (uint32_t next = 0; next < 2 * LINKS; next++) {
        struct bytes file = {0};

        assert_int_equal(!encode(next, &file), next < MAX_CHAIN_LENGTH);
        bytes_deinit(&file);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damaged_links_are_not_read),
        cmocka_unit_test(damaged_links_are_not_written),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

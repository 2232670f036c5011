// SPDX-License-Identifier: GPL-2.0-or-later
// The line tables of CPython and HotSpot, written from random lines as those runtimes write them.
#include "runtimes/readers/cpython_code.h"
#include "runtimes/readers/hotspot_methods.h"
#include "tests/unit/unit.h"

#define ROUNDS 300
#define ENTRIES 40
#define FIRST_LINE 100000

struct written {
    uint8_t bytes[ENTRIES * 32];
    size_t size;
};

static void put(struct written *table, unsigned byte)
{
    table->bytes[table->size++] = byte;
}

static struct cursor over(const struct written *table)
{
    return cursor_over(table->bytes, table->size);
}

static void put_location(struct written *table, unsigned units, int step)
{
    bool is_near = step >= 0 && step <= 2;
    unsigned value = step < 0 ? (unsigned)-step << 1 | 1 : (unsigned)step << 1;

    put(table, 128 | (is_near ? 10 + step : 13) << 3 | (units - 1));
    for (; !is_near && value >= 64; value >>= 6)
        put(table, 64 | (value & 63));
    put(table, is_near ? 4 : value);
    if (is_near)
        put(table, 9);
}

static void each_instruction_of_python_has_its_line(void **state)
{
    uint64_t seed = 1;

    (void)state;
    for (unsigned round = 0; round < 3 * ROUNDS; round++) {
        unsigned minor = 9 + round % 3, line = FIRST_LINE, lines[ENTRIES * 8], count = 0,
                 before = 0;
        int reach = minor < 11 ? 127 : round % 2 ? 3 : 2000;
        struct written table = {0};

        for (int i = 0; i < ENTRIES; i++) {
            unsigned units = 1 + random_below(&seed, 8);
            int step = (int)random_below(&seed, 2 * reach + 1) - reach;

            if (minor < 11) {
                put(&table, 2 * (minor == 9 ? before : units));
                put(&table, (uint8_t)step);
            } else {
                put_location(&table, units, step);
            }
            line += step;
            for (before = units; units; units--)
                lines[count++] = line;
        }
        for (unsigned i = 0; i < count; i++)
            assert_int_equal(cpython_find_line(over(&table), minor, FIRST_LINE, UINT64_C(2) * i),
                             lines[i]);
    }
}

// Instructions 3 to 5 are inside one `with`, and 6 inside two.
static void each_with_keeps_one_value(void **state)
{
    static const uint8_t handlers[] = {0x83, 0x03, 0x2c, 0x03, 0x86, 0x01, 0x14, 0x05};
    struct cursor table = cursor_over(handlers, sizeof(handlers));

    (void)state;
    assert_int_equal(cpython_find_depth(table, 4), 0);
    assert_int_equal(cpython_find_depth(table, 10), 1);
    assert_int_equal(cpython_find_depth(table, 12), 2);
    assert_int_equal(cpython_find_depth(table, 14), 0);
}

static void put_number(struct written *table, uint32_t value, unsigned version)
{
    unsigned excluded = version >= 20, low = 192 - excluded;

    for (int i = 0; i < 4 && value >= low; i++) {
        put(table, excluded + low + (value - low) % 64);
        value = (value - low) >> 6;
    }
    put(table, excluded + value);
}

static void hotspots_numbers_read_back(void **state)
{
    uint64_t seed = 2;

    (void)state;
    for (unsigned round = 0; round < 100 * ROUNDS; round++) {
        uint32_t value = (uint32_t)random_next(&seed) >> round % 32;
        unsigned version = random_below(&seed, 2) ? 17 : 21;
        struct written table = {0};

        put_number(&table, value, version);

        struct cursor cursor = over(&table);
        assert_int_equal(hotspot_number(&cursor, version), value);
        assert_int_equal(cursor.left, 0);
    }
}

static void each_bytecode_of_java_has_its_line(void **state)
{
    uint64_t seed = 3;

    (void)state;
    for (unsigned round = 0; round < ROUNDS; round++) {
        unsigned version = round % 2 ? 17 : 21, start = 0, line = 0, starts[ENTRIES],
                 lines[ENTRIES];
        struct written table = {0};

        for (int i = 0; i < ENTRIES; i++) {
            unsigned length = i ? 2 + random_below(&seed, 40) : 0;
            int step = i ? (int)random_below(&seed, 20) - 6 : FIRST_LINE;

            if (length < 31 && step >= 0 && step < 8) {
                put(&table, length << 3 | step);
            } else {
                put(&table, 0xff);
                put_number(&table, length << 1, version);
                put_number(&table, step < 0 ? ~((unsigned)step << 1) : (unsigned)step << 1,
                           version);
            }
            starts[i] = start += length;
            lines[i] = line += step;
        }
        put(&table, 0);
        for (int i = 0; i < ENTRIES; i++) {
            assert_int_equal(hotspot_find_line(over(&table), version, starts[i]), lines[i]);
            assert_int_equal(hotspot_find_line(over(&table), version, starts[i] + 1), lines[i]);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_instruction_of_python_has_its_line),
        cmocka_unit_test(each_with_keeps_one_value),
        cmocka_unit_test(hotspots_numbers_read_back),
        cmocka_unit_test(each_bytecode_of_java_has_its_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

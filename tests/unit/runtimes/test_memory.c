// SPDX-License-Identifier: GPL-2.0-or-later
// Reads of this process's own memory, in which some pages cannot be read.
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/mem.h"
#include "runtimes/readers/memory.h"
#include "tests/unit/unit.h"

#define PAGES 16
#define RANGES 3000

static int read_own(void *context, struct memory_range *ranges, size_t count)
{
    (void)context;
    return process_memory_read(NULL, getpid(), ranges, count);
}

static void each_range_is_read_whole_or_is_zeros(void **state)
{
    size_t page = getpagesize(), size = PAGES * page;
    uint8_t *area = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct memory_range *ranges = mem_alloc(RANGES, sizeof(*ranges));
    uint64_t seed = 1;

    (void)state;
    FOR_EACH (byte, area, size)
        *byte = 1 | random_next(&seed);
    for (size_t i = 3; i < PAGES; i += 4)
        mprotect(area + i * page, page, PROT_NONE);
    FOR_EACH (range, ranges, RANGES) {
        range->size = 1 + random_below(&seed, random_below(&seed, 8) ? 64 : 4096);
        range->address = (uintptr_t)area + random_below(&seed, size - range->size);
        range->out = memset(mem_alloc(1, range->size), 1, range->size);
    }
    assert_int_equal(read_own(NULL, ranges, RANGES), 0);
    FOR_EACH (range, ranges, RANGES) {
        size_t at = range->address - (uintptr_t)area;

        assert_int_equal(range->is_read,
                         at / page % 4 != 3 && (at + range->size - 1) / page % 4 != 3);
        for (size_t i = 0; i < range->size; i++)
            assert_int_equal(((uint8_t *)range->out)[i], range->is_read ? area[at + i] : 0);
        free(range->out);
    }
    free(ranges);
    munmap(area, size);
}

static void assert_text(struct target_memory *memory, const void *units, size_t count, size_t size,
                        const char *expected)
{
    const struct text *text = memory_text(memory, (uintptr_t)units, count, size);

    assert_string_equal(text_chars(text), expected);
    text_unref(text);
}

static void strings_become_utf8(void **state)
{
    static const uint16_t wide[] = {'a', 0xd83d, 0xde00, 0xdc00, 0, 0xd800};
    static const uint32_t widest[] = {0x1f600, 0x110000};
    struct target_memory *memory = memory_create();

    (void)state;
    memory_begin(memory, read_own, NULL, &(double){100});
    assert_text(memory, "gr\xf6\xdf", 4, 1, "größ");
    assert_text(memory, wide, ARRAY_LEN(wide), 2, "a\U0001f600\ufffd\ufffd\ufffd");
    assert_text(memory, widest, ARRAY_LEN(widest), 4, "\U0001f600\ufffd");
    assert_text(memory, NULL, 1, 1, "");
    memory_destroy(memory);
}

static void reads_end_with_the_allowance(void **state)
{
    static const uint64_t words[4096] = {7, [4095] = 9};
    struct target_memory *memory = memory_create();
    double allowance = 1;

    (void)state;
    memory_begin(memory, read_own, NULL, &allowance);
    assert_int_equal(memory_word(memory, (uintptr_t)words), 7);
    assert_int_equal(memory_word(memory, (uintptr_t)words), 7);
    assert_int_equal(memory->error, 0);
    assert_int_equal(memory_word(memory, (uintptr_t)&words[4095]), 0);
    assert_int_equal(memory->error, -EDQUOT);
    memory_destroy(memory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_range_is_read_whole_or_is_zeros),
        cmocka_unit_test(strings_become_utf8),
        cmocka_unit_test(reads_end_with_the_allowance),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/unit.h"

#include <locale.h>
#include <wchar.h>

#include "base/cursor.h"
#include "base/mem.h"
#include "base/printable.h"

static void cursor_reads_little_endian_and_stays_failed(void **state)
{
    struct cursor cursor = cursor_over("\x01\x02\xe5\x8e\x26hi\0\x07\x07", 10);

    (void)state;
    assert_int_equal(cursor_u16(&cursor), 0x201);
    assert_int_equal(cursor_varint(&cursor), 624485);
    assert_string_equal(cursor_string(&cursor), "hi");
    assert_false(cursor.failed);
    assert_int_equal(cursor_u32(&cursor), 0);
    assert_int_equal(cursor_u8(&cursor), 0);
    assert_true(cursor.failed);
}

static void cursor_refuses_what_has_no_end(void **state)
{
    struct cursor string = cursor_over("abc", 3);
    struct cursor number = cursor_over("\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01", 11);

    (void)state;
    assert_string_equal(cursor_string(&string), "");
    assert_true(string.failed);
    assert_int_equal(cursor_varint(&number), 0);
    assert_true(number.failed);
}

static void varints_of_every_length_read_back(void **state)
{
    uint64_t seed = 1;

    (void)state;
    for (int round = 0; round < 2000; round++) {
        uint64_t value = random_next(&seed) >> round % 64;
        uint64_t rest = value;
        uint8_t bytes[10];
        size_t size = 0;

        for (; rest > 0x7f; rest >>= 7)
            bytes[size++] = rest | 0x80;
        bytes[size++] = rest;

        struct cursor whole = cursor_over(bytes, size);
        struct cursor cut = cursor_over(bytes, size - 1);

        assert_int_equal(cursor_varint(&whole), value);
        assert_true(!whole.failed && !whole.left);
        cursor_varint(&cut);
        assert_true(cut.failed);
    }
}

static void fill_with_bytes(char *string, size_t size, uint64_t *seed)
{
    for (size_t i = 0; i < size - 1; i++)
        string[i] = (char)(random_below(seed, 2) ? 0x80 + random_below(seed, 64)
                                                 : 1 + random_below(seed, 255));
    string[size - 1] = '\0';
}

static void utf8_agrees_with_the_c_library(void **state)
{
    uint64_t seed = 2;

    (void)state;
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    for (int round = 0; round < 100000; round++) {
        char string[5];
        const char *at = string;
        wchar_t expected = 0;

        fill_with_bytes(string, sizeof(string), &seed);

        size_t length = mbrtowc(&expected, string, sizeof(string), &(mbstate_t){0});
        bool valid = length <= 4 && expected <= 0x10ffff;

        assert_int_equal(utf8_next(&at), valid ? (uint32_t)expected : UTF8_INVALID);
        assert_int_equal(at - string, valid ? length : 1);
    }
}

static void printable_copies_fit_and_have_the_stated_width(void **state)
{
    uint64_t seed = 3;

    (void)state;
    for (int round = 0; round < 4000; round++) {
        size_t size = 1 + random_below(&seed, 24);
        int max_width = (int)random_below(&seed, 20);
        char *copy = mem_alloc(size, 1);
        char string[24];
        wchar_t wide[24];

        assert_non_null(setlocale(LC_CTYPE, round < 2000 ? "C" : "C.UTF-8"));
        fill_with_bytes(string, sizeof(string), &seed);

        int width = printable_copy(copy, size, string, max_width);

        assert_in_range(width, 0, max_width);
        assert_in_range(mbstowcs(wide, copy, ARRAY_LEN(wide)), 0, size - 1);
        // It is -1 if any character is a control.
        assert_int_equal(wcswidth(wide, ARRAY_LEN(wide)), width);
        free(copy);
    }
}

static void escapes_and_reordering_marks_are_replaced(void **state)
{
    char copy[32];

    (void)state;
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    printable_copy(copy, sizeof(copy), "\033[2J\xc2\x9b\xe2\x80\x8f\xff日本", 10);
    assert_string_equal(copy, "?[2J???日");
    assert_int_equal(printable_width("日本\n"), 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cursor_reads_little_endian_and_stays_failed),
        cmocka_unit_test(cursor_refuses_what_has_no_end),
        cmocka_unit_test(varints_of_every_length_read_back),
        cmocka_unit_test(utf8_agrees_with_the_c_library),
        cmocka_unit_test(printable_copies_fit_and_have_the_stated_width),
        cmocka_unit_test(escapes_and_reordering_marks_are_replaced),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/unit.h"

#include "base/arena.h"
#include "base/mem.h"
#include "base/table.h"
#include "base/text.h"

#define SLOTS 600
#define KEYS 200 // fewer than the slots, so that values share keys

static bool is_same(const void *value, const void *wanted)
{
    return value == wanted;
}

static bool drop_some(void *value, void *seed)
{
    bool *present = value;

    *present = random_below(seed, 4);
    return !*present;
}

static void check_table(const struct table *table, const bool *present)
{
    size_t expected = 0;
    size_t visited = 0;
    const bool *value;

    for (size_t i = 0; i < SLOTS; i++) {
        expected += present[i];
        assert_ptr_equal(table_find(table, i % KEYS, is_same, &present[i]),
                         present[i] ? &present[i] : NULL);
    }
    TABLE_FOR_EACH (value, table)
        visited += *value;
    assert_int_equal(table->count, expected);
    assert_int_equal(visited, expected);
    assert_null(table_get(table, KEYS));
}

static void table_agrees_with_an_array(void **state)
{
    bool present[SLOTS] = {0};
    struct table table = {0};
    uint64_t seed = 1;

    (void)state;
    for (int step = 0; step < 20000; step++) {
        size_t slot = random_below(&seed, SLOTS);

        if (step % 50 == 0)
            check_table(&table, present);
        if (present[slot])
            table_remove(&table, slot % KEYS, &present[slot]);
        else
            table_add(&table, slot % KEYS, &present[slot]);
        present[slot] = !present[slot];
        if (step % 1000 == 999)
            table_sweep(&table, drop_some, &seed);
    }
    table_deinit(&table);
}

static void arena_blocks_are_zeroed_aligned_and_apart(void **state)
{
    struct {
        uint8_t *bytes;
        size_t size;
    } blocks[250];
    struct arena arena = {0};
    uint64_t seed = 2;

    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(blocks); i++) {
        blocks[i].size = random_below(&seed, i % 10 ? 900 : 40000);
        blocks[i].bytes = arena_alloc(&arena, blocks[i].size, 1);
        assert_int_equal((uintptr_t)blocks[i].bytes % 8, 0);
        FOR_EACH (byte, blocks[i].bytes, blocks[i].size) {
            assert_int_equal(*byte, 0);
            *byte = i + 1;
        }
    }
    for (size_t i = 0; i < ARRAY_LEN(blocks); i++)
        FOR_EACH (byte, blocks[i].bytes, blocks[i].size)
            assert_int_equal(*byte, i + 1);
    assert_string_equal(arena_copy(&arena, "copy", 5, 1), "copy");
    arena_deinit(&arena);
}

static void texts_compare_by_all_their_bytes(void **state)
{
    const struct text *texts[] = {text_create("a\0b", 3), text_create("a\0c", 3), text_from("a"),
                                  text_from(""), NULL};
    const struct text *same = text_printf("%c", 'a');

    (void)state;
    FOR_EACH (a, texts, ARRAY_LEN(texts))
        FOR_EACH (b, texts, ARRAY_LEN(texts))
            assert_int_equal(text_equal(*a, *b), a == b);
    assert_true(text_equal(same, texts[2]));
    text_unref(same);
    FOR_EACH (text, texts, ARRAY_LEN(texts))
        text_unref(*text);
}

static void pool_keeps_only_texts_that_are_held(void **state)
{
    struct text_pool pool = {0};
    const struct text *held = text_ref(text_intern_string(&pool, "held"));

    (void)state;
    text_intern_string(&pool, "unused");
    assert_int_equal(pool.texts.count, 2);
    text_pool_sweep(&pool);
    assert_int_equal(pool.texts.count, 1);
    assert_ptr_equal(text_intern(&pool, "held on", 4), held);
    text_pool_deinit(&pool);
    text_assign(&held, held);
    assert_string_equal(text_chars(held), "held");
    text_unref(held);
}

static void search_agrees_with_counting(void **state)
{
    struct {
        uint8_t before;
        uint64_t key;
    } items[40] = {0};
    uint64_t seed = 7;

    (void)state;
    for (int round = 0; round < 1000; round++) {
        size_t count = random_below(&seed, ARRAY_LEN(items) + 1), expected = 0;
        uint64_t wanted = random_below(&seed, 50), key = 0;

        FOR_EACH (item, items, count) {
            item->key = key += random_below(&seed, 3);
            expected += key <= wanted;
        }
        assert_int_equal(COUNT_UP_TO(items, count, key, wanted), expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(table_agrees_with_an_array),
        cmocka_unit_test(search_agrees_with_counting),
        cmocka_unit_test(arena_blocks_are_zeroed_aligned_and_apart),
        cmocka_unit_test(texts_compare_by_all_their_bytes),
        cmocka_unit_test(pool_keeps_only_texts_that_are_held),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: GPL-2.0-or-later
// Disassembly of both machines, the lifetimes of announced kernel code, patches, and hits.
#include <string.h>

#include "base/clock.h"
#include "live/stacks/ip_histogram.h"
#include "symbols/elf/disassembly.h"
#include "tests/unit/unit.h"

static void instructions_have_sizes_and_targets(void **state)
{
    static const struct {
        enum machine machine;
        uint8_t code[15];
        size_t size;
        const char *start; // NULL where it depends on capstone's version
        uint64_t target;
    } cases[] = {
        {MACHINE_X86_64, {0xe8, 0x10}, 5, "call", 0x1015},
        {MACHINE_X86_64, {0x75, 0xfc}, 2, "jne", 0xffe},
        {MACHINE_X86_64, {0xff, 0xd0}, 2, "call", 0},
        {MACHINE_X86_64, {0x6a, 0x20}, 2, "push", 0},
        // vpcmpeqb (%rdi),%ymm16,%k0; kmovd %k0,%eax; vptestnmb %ymm17,%ymm17,%k1
        {MACHINE_X86_64, {0x62, 0xf3, 0x7d, 0x20, 0x3f, 0x07, 0x00}, 7, NULL, 0},
        {MACHINE_X86_64, {0xc5, 0xfb, 0x93, 0xc0}, 4, NULL, 0},
        {MACHINE_X86_64, {0x62, 0xb2, 0x76, 0x20, 0x26, 0xc9}, 6, NULL, 0},
        {MACHINE_X86_64, {0x06}, 0, NULL, 0},
        {MACHINE_ARM64, {0x04, 0x00, 0x00, 0x94}, 4, "bl", 0x1010},
        {MACHINE_ARM64, {0xe1, 0xff, 0xff, 0x54}, 4, "b.ne", 0xffc},
        {MACHINE_ARM64, {0x40, 0x00, 0x18, 0x36}, 4, "tbz", 0x1008},
        {MACHINE_ARM64, {0xc0, 0x03, 0x5f, 0xd6}, 4, "ret", 0},
        {MACHINE_ARM64, {0xff, 0xff, 0xff, 0xff}, 4, NULL, 0},
    };

    (void)state;
    FOR_EACH (one, cases, ARRAY_LEN(cases)) {
        struct disassembler *disassembler = disassembler_create(one->machine);
        struct disassembled found =
            disassembler_describe(disassembler, one->code, sizeof(one->code), 0x1000);

        assert_int_equal(found.size, one->size);
        assert_int_equal(found.target, one->target);
        if (one->start)
            assert_memory_equal(found.text, one->start, strlen(one->start));
        disassembler_destroy(disassembler);
    }
}

static const char *name_at(const struct dynamic_code *code, uint64_t address, uint64_t time_ns)
{
    const struct dynamic_code_record *record = dynamic_code_find(code, address, time_ns);

    return record ? record->name->chars : "";
}

static void names_follow_time_in_any_order_of_arrival(void **state)
{
    static const char *const names[] = {"old", "first", "first", "second"};
    static const char *const by_time[] = {"old", "", "first", "", "second"};

    (void)state;
    for (size_t shift = 0; shift < 2 * ARRAY_LEN(names); shift++) {
        struct dynamic_code code = {0};

        for (size_t i = 0; i < ARRAY_LEN(names); i++) {
            size_t at = (shift < ARRAY_LEN(names) ? shift + i : shift - i) % ARRAY_LEN(names);

            dynamic_code_add(&code,
                             (struct dynamic_code_record){10 * (at + 1), 0x100, 0x20,
                                                          text_from(names[at]), at % 2 == 0});
        }
        for (size_t i = 0; i < ARRAY_LEN(by_time); i++)
            assert_string_equal(name_at(&code, 0x11f, 10 * i + 5), by_time[i]);
        assert_string_equal(name_at(&code, 0x120, 25), "");
        dynamic_code_deinit(&code);
    }
}

static void announced_code_is_bounded(void **state)
{
    struct dynamic_code code = {0};

    (void)state;
    for (uint64_t i = 1; i <= 3 * (uint64_t)DYNAMIC_CODE_MAX_RECORDS; i++)
        dynamic_code_add(&code, (struct dynamic_code_record){i, i, 1, text_from("program"), false});
    assert_true(code.records.count <= DYNAMIC_CODE_MAX_RECORDS);
    assert_non_null(dynamic_code_find(&code, 3 * (uint64_t)DYNAMIC_CODE_MAX_RECORDS, UINT64_MAX));
    dynamic_code_deinit(&code);
}

static void a_patch_updates_the_copy_only_if_it_fits(void **state)
{
    const uint8_t nop[] = {0x66, 0x90}, jump[] = {0xeb, 0x10};
    struct patched_text text = {true, 0x100, 4, (uint8_t *)mem_strdup("a\x66\x90z"),
                                .read_ns = clock_now_ns()};
    const uint8_t *bytes;

    (void)state;
    patched_text_poke(&text, 0xfe, nop, 2, jump, 2);
    patched_text_poke(&text, 0x101, nop, 2, jump, 2);
    assert_int_equal(patched_text_read(&text, 0x100, 4, &bytes, NULL), 0);
    assert_memory_equal(bytes, "a\xeb\x10z", 4);
    assert_true(patched_text_was_patched(&text, 0x101));
    assert_false(patched_text_was_patched(&text, 0x100));
    patched_text_poke(&text, 0x101, nop, 2, jump, 2);
    assert_null(text.bytes);
    patched_text_deinit(&text);
}

static void hits_are_bounded_and_the_hot_one_stays(void **state)
{
    const uint64_t hot = UINT64_C(1) << 63, rounds = 3 * (uint64_t)IP_HISTOGRAM_MAX;
    struct ip_histogram hits = {.kernel = kernel_symbols_create("/dev/null")};
    uint64_t kept = 0, most = 0;
    const struct hit *hit;

    (void)state;
    for (uint64_t i = 1; i <= rounds; i++) {
        ip_histogram_note(&hits, NULL, 1, hot, 1);
        ip_histogram_note(&hits, NULL, 1, hot + i, 1);
    }
    TABLE_FOR_EACH (hit, &hits.table) {
        kept += hit->samples;
        most = MAX(most, hit->samples);
    }
    assert_true(hits.table.count <= IP_HISTOGRAM_MAX);
    assert_int_equal(most, rounds);
    assert_int_equal(kept + hits.forgotten, 2 * rounds);
    ip_histogram_deinit(&hits);
    kernel_symbols_destroy(hits.kernel);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(instructions_have_sizes_and_targets),
        cmocka_unit_test(names_follow_time_in_any_order_of_arrival),
        cmocka_unit_test(announced_code_is_bounded),
        cmocka_unit_test(a_patch_updates_the_copy_only_if_it_fits),
        cmocka_unit_test(hits_are_bounded_and_the_hot_one_stays),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

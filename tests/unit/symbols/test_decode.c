// SPDX-License-Identifier: GPL-2.0-or-later
// The bytes are an assembler's for the instructions beside them.
#include "regions/probe_decode.h"
#include "tests/unit/unit.h"

#define BASE 0x1000

static void check_flows(struct listing *listing, const enum flow *flows, size_t count)
{
    assert_int_equal(listing->instructions.count, count);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(listing->instructions.items[i].flow, flows[i]);
}

static void x86_exits_are_told_from_switches_and_operands(void **state)
{
    static const uint8_t code[] = {
        0xb8, 0xc3, 0xc3, 0xc3, 0xc3,      // mov $0xc3c3c3c3, %eax
        0x74, 0xf9,                        // je BASE
        0x48, 0x01, 0xd0,                  // add %rdx, %rax
        0xff, 0xe0,                        // jmp *%rax
        0xff, 0x64, 0xf7, 0x08,            // jmp *8(%rdi, %rsi, 8)
        0xff, 0x25, 0x10, 0x0,  0x0,  0x0, // jmp *0x10(%rip)
        0xf3, 0xc3,                        // repz ret
    };
    static const enum flow flows[] = {FLOW_ON,       FLOW_BRANCH, FLOW_ON,    FLOW_ON,
                                      FLOW_INDIRECT, FLOW_IMPORT, FLOW_RETURN};
    struct listing listing = {0};

    (void)state;
    assert_int_equal(probe_decode_x86(code, sizeof(code), BASE, &listing), sizeof(code));
    check_flows(&listing, flows, ARRAY_LEN(flows));
    assert_int_equal(listing.instructions.items[1].target, BASE);
    assert_memory_equal(&listing.instructions.items[4].jump,
                        (&(struct jump_operand){8, 14, 13, 8, true, 0, 0}),
                        sizeof(struct jump_operand));
    assert_int_equal(listing.instructions.items[5].data, BASE + 22 + 0x10);
    VECTOR_FREE(&listing.instructions);
}

static void x86_instructions_that_a_step_breaks_are_unsafe(void **state)
{
    static const struct {
        uint8_t code[PROBE_JUDGED_BYTES];
        enum probing probing;
    } cases[] = {
        {{0xf0, 0xff, 0x07}, PROBING_UNSAFE},        // lock incl (%rdi)
        {{0x64, 0xf0, 0xff, 0x07}, PROBING_UNSAFE},  // lock incl %fs:(%rdi)
        {{0x66, 0x2e, 0x0f, 0x1f}, PROBING_UNSAFE},  // cs nopw
        {{0x9c}, PROBING_UNSAFE},                    // pushf
        {{0x66, 0x9c}, PROBING_UNSAFE},              // pushfw
        {{0x0f, 0x05}, PROBING_UNSAFE},              // syscall
        {{0xf3, 0x48, 0xa5}, PROBING_UNSAFE},        // rep movsq
        {{0x48, 0xa5}, PROBING_STEPPED},             // movsq
        {{0xf3, 0xc3}, PROBING_STEPPED},             // repz ret
        {{0xf3, 0x0f, 0x1e, 0xfa}, PROBING_STEPPED}, // endbr64
        {{0x41, 0x57}, PROBING_EMULATED},            // push %r15
    };

    (void)state;
    FOR_EACH (each, cases, ARRAY_LEN(cases))
        assert_int_equal(probe_judge_x86(each->code), each->probing);
}

static void arm64_exits_are_told_from_switches(void **state)
{
    static const uint32_t code[] = {
        0xd503233f, // paciasp
        0x34ffffe0, // cbz w0, BASE
        0x17fffffe, // b BASE
        0x37080040, // tbnz w0, #1, .+8
        0x8b208820, // add x0, x1, w0, sxtb #2
        0xd61f0000, // br x0
        0xd61f0200, // br x16
        0x58000040, // ldr x0, .+8
        0xd65f03c0, // ret
    };
    static const enum flow flows[] = {FLOW_ON, FLOW_BRANCH,   FLOW_JUMP, FLOW_BRANCH, FLOW_ON,
                                      FLOW_ON, FLOW_INDIRECT, FLOW_ON,   FLOW_RETURN};
    struct listing listing = {0};

    (void)state;
    assert_int_equal(probe_decode_arm64((const uint8_t *)code, sizeof(code), BASE, &listing),
                     sizeof(code));
    check_flows(&listing, flows, ARRAY_LEN(flows));
    assert_int_equal(listing.instructions.items[1].target, BASE);
    assert_int_equal(listing.instructions.items[2].target, BASE);
    assert_int_equal(listing.instructions.items[3].target, BASE + 20);
    assert_int_equal(listing.instructions.items[6].jump.base, 16);
    assert_int_equal(listing.instructions.items[7].data, BASE + 36);
    VECTOR_FREE(&listing.instructions);
}

static void any_bytes_decode_within_their_bounds(void **state)
{
    uint64_t seed = 6;

    (void)state;
    for (int round = 0; round < 2000; round++) {
        size_t size = 1 + random_below(&seed, 64);
        uint8_t *code = mem_alloc(size, 1);
        struct listing listing = {0};

        FOR_EACH (byte, code, size)
            *byte = random_next(&seed);

        size_t understood =
            (round % 2 ? probe_decode_x86 : probe_decode_arm64)(code, size, BASE, &listing);
        assert_true(understood <= size);
        VECTOR_FOR_EACH (instruction, &listing.instructions)
            assert_true(instruction->address - BASE < understood);
        VECTOR_FREE(&listing.instructions);
        free(code);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(x86_exits_are_told_from_switches_and_operands),
        cmocka_unit_test(x86_instructions_that_a_step_breaks_are_unsafe),
        cmocka_unit_test(arm64_exits_are_told_from_switches),
        cmocka_unit_test(any_bytes_decode_within_their_bounds),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

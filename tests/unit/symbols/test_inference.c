// SPDX-License-Identifier: GPL-2.0-or-later
// Frames that are worked out from code: beside the compiler's own tables, and on arm64.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>

#include "symbols/module_cache.h"
#include "symbols/unwind/inference.h"
#include "tests/unit/unit.h"

#define FUNCTIONS 150

static struct module *open_libc(struct module_cache *cache)
{
    Dl_info info;

    assert_true(dladdr(dlsym(RTLD_DEFAULT, "getpwent"), &info));

    struct module *module = module_create(&cache->context, &(struct mapping){.path = "/libc.so.6"});
    assert_true(module_take_file(module, file_adopt(open(info.dli_fname, O_RDONLY | O_CLOEXEC))));
    return module;
}

static const struct rule_move *move_of(const struct unwind_rule *rule, unsigned target)
{
    FOR_EACH (move, rule->moves, rule->move_count)
        if (move->target == target)
            return move;
    return NULL;
}

struct tally {
    size_t all, inferred, compared;
};

static void compare_at(struct module *tabled, struct module *bare, uint64_t address, bool is_return,
                       struct tally *tally)
{
    uint64_t offset = elf_layout_offset(&tabled->layout, address);
    const struct unwind_rule *truth = module_rule(tabled, offset, is_return);
    const struct unwind_rule *guess = module_rule(bare, offset, is_return);
    const struct rule_move *a = move_of(truth, ARCH_SP), *b = move_of(guess, ARCH_SP);

    tally->all += truth->kind == RULE_MOVES;
    tally->inferred += truth->kind == RULE_MOVES && guess->kind == RULE_INFERRED;
    if (truth->kind != RULE_MOVES || guess->kind != RULE_INFERRED || !a || a->base != b->base)
        return;
    tally->compared++;
    if (a->offset != b->offset)
        fail_msg("at %#lx the frame has %d bytes, not %d", address, a->offset, b->offset);
}

// After each call, and at each instruction that a thread can be stopped at.
static void compare_function(struct module *tabled, struct module *bare, uint64_t start,
                             uint64_t size, struct tally *tally)
{
    struct disassembler *disassembler = disassembler_create(MACHINE_NATIVE);
    uint8_t *code = file_read_copy(tabled->file, elf_layout_offset(&tabled->layout, start), size);
    bool is_reached = true; // padding is not

    for (uint64_t at = 0; at < size;) {
        struct effects effects =
            effects_decode(disassembler, MACHINE_NATIVE, code + at, size - at, start + at);

        if (is_reached)
            compare_at(tabled, bare, start + at, false, tally);
        at += effects.size ?: size;
        if (effects.flow == FLOW_CALL)
            compare_at(tabled, bare, start + at, true, tally);
        is_reached = effects.flow == FLOW_BRANCH || (is_reached && effects.flow == FLOW_NEXT);
    }
    free(code);
    disassembler_destroy(disassembler);
}

static void the_c_librarys_frames_are_those_of_its_tables(void **state)
{
    struct module_cache cache;
    struct tally tally = {0};
    uint64_t seed = 1, start, size;

    (void)state;
    module_cache_init(&cache, 1);

    struct module *tabled = open_libc(&cache), *bare = open_libc(&cache);
    struct elf_range text = tabled->layout.parts[ELF_TEXT];

    bare->layout.parts[ELF_EH_FRAME].size = bare->layout.parts[ELF_EH_FRAME_HDR].size = 0;
    for (int i = 0; i < FUNCTIONS; i++)
        if (eh_frame_find_extent(tabled->file, &tabled->layout, &tabled->eh_frame,
                                 text.address + random_below(&seed, text.size), &start, &size))
            compare_function(tabled, bare, start, MIN(size, 400), &tally);
    printf("%zu of %zu inferred, %zu compared\n", tally.inferred, tally.all, tally.compared);
    assert_true(tally.compared > 1000 && tally.inferred > tally.all * 98 / 100);
    module_load_symbols(tabled, true);
    module_load_symbols(bare, true);
    module_close_file(tabled);
    module_close_file(bare);
    module_unref(tabled);
    module_unref(bare);
    module_cache_deinit(&cache);
}

static const uint32_t arm64_code[] = {
    0xd10083ff, //  0: sub  sp, sp, #32
    0xa9017bfd, //  4: stp  x29, x30, [sp, #16]
    0x910043fd, //  8: add  x29, sp, #16
    0x94000040, // 12: bl   elsewhere
    0xb4000080, // 16: cbz  x0, 32
    0xa9417bfd, // 20: ldp  x29, x30, [sp, #16]
    0x910083ff, // 24: add  sp, sp, #32
    0xd65f03c0, // 28: ret
    0x94000040, // 32: bl   abort
    0xf81f0ffe, // 36: str  x30, [sp, #-16]!
    0x94000040, // 40: bl   elsewhere
    0xf84107fe, // 44: ldr  x30, [sp], #16
    0xd65f03c0, // 48: ret
};

static size_t read_arm64(void *context, uint64_t address, uint8_t *out, size_t size)
{
    (void)context;
    size = address < sizeof(arm64_code) ? MIN(size, sizeof(arm64_code) - address) : 0;
    memcpy(out, (const uint8_t *)arm64_code + (size ? address : 0), size);
    return size;
}

static void assert_value(struct inferred_value value, enum frame_register base, bool is_loaded,
                         int64_t offset)
{
    assert_int_equal(value.base, base);
    assert_int_equal(value.is_loaded, is_loaded);
    assert_int_equal(value.offset, offset);
}

static void arm64_frames(void **state)
{
    struct inference at = {MACHINE_ARM64, read_arm64, .address = 4};
    struct inferred_frame frame;

    (void)state;
    assert_true(infer_from_epilogue(&at, &frame));
    assert_value(frame.pc, FRAME_LINK, false, 0);
    assert_value(frame.sp, FRAME_SP, false, 32);

    at = (struct inference){MACHINE_ARM64, read_arm64, .address = 16, .is_return = true};
    assert_true(infer_from_epilogue(&at, &frame));
    assert_value(frame.pc, FRAME_SP, true, 24);
    assert_value(frame.fp, FRAME_SP, true, 16);

    at.address = 44;
    assert_true(infer_from_epilogue(&at, &frame));
    assert_value(frame.pc, FRAME_SP, true, 0);
    assert_value(frame.sp, FRAME_SP, false, 16);

    // What follows a call that never returns is another function.
    at.address = 36;
    assert_false(infer_from_epilogue(&at, &frame));
    assert_true(infer_from_prologue(&at, 0, &frame));
    assert_value(frame.pc, FRAME_FP, true, 8);
    assert_value(frame.sp, FRAME_FP, false, 16);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_c_librarys_frames_are_those_of_its_tables),
        cmocka_unit_test(arm64_frames),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

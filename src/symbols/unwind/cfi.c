// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/unwind/cfi.h"

#include <libunwind.h>

#include "symbols/unwind/cfi_program.h"

// Without expressions, every result is a register plus a constant, or the word stored there. To
// learn which, libunwind steps once through a frame in which each value tells where it came from:
// register n holds (n + 1) << PROBE_SHIFT, and a word of memory its own address with PROBE_LOADED.
#define PROBE_SHIFT 40
#define PROBE_LOADED (UINT64_C(1) << 47)

// Exported, but in no installed header.
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
                        unw_proc_info_t *info, int need_unwind_info, void *argument);

struct cfi {
    unw_addr_space_t space;
};

struct cfi_frame {
    const struct cfi_program *program;
    const struct registers *registers;
    const struct stack_memory *memory; // NULL in a probe
};

// libunwind runs i386's programs as they are. These are x86-64's numbers for their registers.
static const uint8_t i386_registers[] = {0, 2, 1, 3, ARCH_SP, ARCH_FP, 4, 5, ARCH_PC};

static int own_number(const struct cfi_program *program, int number)
{
    return program->is_32_bit && number < (int)ARRAY_LEN(i386_registers) ? i386_registers[number]
                                                                         : number;
}

static int find_proc_info(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info,
                          int need_unwind_info, void *argument)
{
    const struct cfi_frame *frame = argument;
    unw_dyn_info_t table = {
        .start_ip = CFI_CODE_ADDRESS,
        .end_ip = frame->program->pc + 1,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = CFI_DATA_ADDRESS, .table_data = CFI_DATA_ADDRESS, .table_len = 1},
    };

    // libunwind asserts this range, and would answer UNW_ENOINFO by guessing.
    if (ip < table.start_ip || ip >= table.end_ip ||
        search_unwind_table(space, ip, &table, info, need_unwind_info, argument) < 0)
        return -UNW_EINVAL;
    return 0;
}

static void put_unwind_info(unw_addr_space_t space, unw_proc_info_t *info, void *argument)
{
    (void)space, (void)info, (void)argument;
}

// NOLINTNEXTLINE(readability-non-const-parameter): libunwind sets the signature.
static int get_dyn_info_list_addr(unw_addr_space_t space, unw_word_t *address, void *argument)
{
    (void)space, (void)address, (void)argument;
    return -UNW_ENOINFO;
}

// libunwind reads 64 bits at a time. What it computes is right in its lower half.
static bool read_pair(const struct stack_memory *memory, uint64_t address, uint64_t *out)
{
    uint64_t upper = 0;

    stack_memory_read(memory, address + 4, &upper);
    if (!stack_memory_read(memory, address, out))
        return false;
    *out |= upper << 32;
    return true;
}

static int access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                      void *argument)
{
    const struct cfi_frame *frame = argument;
    uint64_t at = address - CFI_DATA_ADDRESS;

    (void)space;
    if (write)
        return -UNW_EINVAL;
    // The code reads as zeros, in which libunwind recognises nothing.
    if (at <= UINT32_MAX) {
        *value = 0;
        if (at < frame->program->size)
            memcpy(value, frame->program->bytes + at, MIN(8, frame->program->size - at));
        return 0;
    }
    if (frame->memory && frame->program->is_32_bit)
        return read_pair(frame->memory, (uint32_t)address, value) ? 0 : -UNW_EINVAL;
    if (frame->memory)
        return stack_memory_read(frame->memory, address, value) ? 0 : -UNW_EINVAL;
    *value = address | PROBE_LOADED;
    return 0;
}

static int access_reg(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
                      void *argument)
{
    const struct cfi_frame *frame = argument;

    (void)space;
    if (write || number < 0 || number >= ARCH_REGISTERS)
        return -UNW_EBADREG;

    // libunwind begins by reading what it takes for the stack pointer.
    int own = own_number(frame->program, number);
    if (!registers_has(frame->registers, own) && (number != ARCH_SP || own == ARCH_SP))
        return -UNW_EBADREG;
    *value = own == ARCH_PC ? frame->program->pc : frame->registers->values[own];
    return 0;
}

struct cfi *cfi_create(void)
{
    unw_accessors_t accessors = {
        .find_proc_info = find_proc_info,
        .put_unwind_info = put_unwind_info,
        .get_dyn_info_list_addr = get_dyn_info_list_addr,
        .access_mem = access_mem,
        .access_reg = access_reg,
    };
    struct cfi *cfi = NEW(struct cfi);

    cfi->space = unw_create_addr_space(&accessors, 0);
    if (!cfi->space)
        mem_exhausted();
    // Its cache goes by the pc alone, and all programs are shown at the same place.
    unw_set_caching_policy(cfi->space, UNW_CACHE_NONE);
    return cfi;
}

void cfi_destroy(struct cfi *cfi)
{
    unw_destroy_addr_space(cfi->space);
    free(cfi);
}

enum step cfi_step(struct cfi *cfi, const struct cfi_program *program,
                   const struct stack_memory *memory, const struct registers *callee,
                   struct registers *caller)
{
    struct cfi_frame frame = {program, callee, memory};
    unw_cursor_t cursor;
    unw_word_t value;

    if (unw_init_remote(&cursor, cfi->space, &frame) < 0)
        return STEP_FAILED;
    int result = unw_step(&cursor);

    if (result <= 0)
        return result == 0 && program->drops_return_address ? STEP_OUTERMOST : STEP_FAILED;
    *caller = (struct registers){0};
    for (int i = 0; i < ARCH_REGISTERS; i++) {
        // It answers for these two with the frame's address and the return address.
        int own = i == ARCH_SP || i == ARCH_PC ? i : own_number(program, i);

        if (unw_get_reg(&cursor, i == ARCH_PC ? UNW_REG_IP : i, &value) == 0)
            registers_set(caller, own, memory && program->is_32_bit ? (uint32_t)value : value);
    }
    return STEP_TAKEN;
}

static uint64_t probe_value(uint64_t number)
{
    return (number + 1) << PROBE_SHIFT;
}

static void add_probed_move(struct unwind_rule *rule, const struct registers *probed,
                            unsigned target)
{
    uint64_t value = probed->values[target];
    uint64_t source = value & ~PROBE_LOADED;
    uint64_t base = ((source + probe_value(0) / 2) >> PROBE_SHIFT) - 1;
    int64_t offset = (int64_t)(source - probe_value(base));

    if (!registers_has(probed, target) || base >= ARCH_PC || offset != (int32_t)offset)
        rule_add(rule, MOVE_LOST, target, 0, 0);
    else if (value != probe_value(target))
        rule_add(rule, value == source ? MOVE_VALUE : MOVE_LOAD, target, base, (int32_t)offset);
}

void cfi_derive_rule(struct cfi *cfi, const struct cfi_entry *entry, uint64_t address,
                     struct unwind_rule *rule)
{
    struct cfi_program *program = cfi_program_create(entry, address);
    struct registers probe = {0}, probed;

    if (!program)
        return;
    rule->is_signal_return = entry->is_signal_frame;
    if (program->has_expressions) {
        rule->kind = RULE_PROGRAM;
        rule->program = program;
        return;
    }
    for (unsigned i = 0; i < ARCH_REGISTERS; i++)
        registers_set(&probe, i, probe_value(i));
    enum step step = cfi_step(cfi, program, NULL, &probe, &probed);

    if (step == STEP_OUTERMOST)
        rule->kind = RULE_OUTERMOST;
    if (step == STEP_TAKEN) {
        rule->kind = RULE_MOVES;
        for (unsigned i = 0; i < ARCH_REGISTERS; i++)
            add_probed_move(rule, &probed, i);
    }
    free(program);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/unwind/cfi_program.h"

#include "symbols/elf/arch.h"

#define MAX_REMEMBERED_STATES 16
#define MAX_EXPRESSION_BYTES 64
#define MAX_FUNCTION_BYTES (1 << 30)
// More than the table row, both records' headers and the padding take.
#define FRAMING_BYTES 80
#define TABLE_BYTES 8

enum {
    CFA_UNDEFINED = 0x07,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEF_CFA = 0x0c,
    CFA_NEGATE_RA_STATE = 0x2d,
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
};

// The operands of each instruction that is allowed. t: the register that it describes; r: one that
// it reads; n: a LEB128; e: an expression; a digit: so many bytes.
static const char *const instruction_operands[CFA_ADVANCE_LOC] = {
    [0x00] = "",   // nop
    [0x02] = "1",  // advance_loc1
    [0x03] = "2",  // advance_loc2
    [0x04] = "4",  // advance_loc4
    [0x05] = "tn", // offset_extended
    [0x06] = "t",  // restore_extended
    [0x07] = "t",  // undefined
    [0x08] = "t",  // same_value
    [0x09] = "tr", // register
    [0x0a] = "",   // remember_state
    [0x0b] = "",   // restore_state
    [0x0c] = "rn", // def_cfa
    [0x0d] = "r",  // def_cfa_register
    [0x0e] = "n",  // def_cfa_offset
    [0x0f] = "e",  // def_cfa_expression
    [0x10] = "te", // expression
    [0x11] = "tn", // offset_extended_sf
    [0x12] = "rn", // def_cfa_sf
    [0x13] = "n",  // def_cfa_offset_sf
    [0x16] = "te", // val_expression
    [0x2d] = "",   // AARCH64_negate_ra_state
    [0x2e] = "n",  // GNU_args_size
};

#define LEB128 (-1)

// The operations allowed in an expression: no branch, no division, no register as a location.
static const struct {
    uint8_t first, last;
    int operand_bytes;
} operations[] = {
    {0x06, 0x06, 0},                         // deref
    {0x08, 0x09, 1},                         // const1u, const1s
    {0x0a, 0x0b, 2},                         // const2u, const2s
    {0x0c, 0x0d, 4},                         // const4u, const4s
    {0x10, 0x11, LEB128},                    // constu, consts
    {0x12, 0x14, 0},                         // dup, drop, over
    {0x1a, 0x1a, 0},                         // and
    {0x1c, 0x1c, 0},                         // minus
    {0x1e, 0x22, 0},                         // mul, neg, not, or, plus
    {0x23, 0x23, LEB128},                    // plus_uconst
    {0x24, 0x27, 0},                         // shl, shr, shra, xor
    {0x29, 0x2e, 0},                         // comparisons
    {0x30, 0x4f, 0},                         // lit0 to lit31
    {0x70, 0x70 + MIN(ARCH_PC, 31), LEB128}, // breg
};

static bool skip_operation(struct cursor *cursor)
{
    uint8_t code = cursor_u8(cursor);

    FOR_EACH (operation, operations, ARRAY_LEN(operations)) {
        if (code < operation->first || code > operation->last)
            continue;
        if (operation->operand_bytes == LEB128)
            cursor_varint(cursor);
        else
            cursor_take(cursor, operation->operand_bytes);
        return !cursor->failed;
    }
    return false;
}

static bool skip_expression(struct cursor *cursor)
{
    uint64_t size = cursor_varint(cursor);
    struct cursor expression = cursor_over(cursor_take(cursor, size), size);

    if (cursor->failed || size > MAX_EXPRESSION_BYTES)
        return false;
    while (expression.left)
        if (!skip_operation(&expression))
            return false;
    return true;
}

static bool skip_operands(struct cursor *cursor, const char *operands, uint64_t *target)
{
    for (; *operands; operands++) {
        if (*operands == 't')
            *target = cursor_varint(cursor);
        else if (*operands == 'r')
            cursor->failed |= cursor_varint(cursor) >= ARCH_REGISTERS;
        else if (*operands == 'n')
            cursor_varint(cursor);
        else if (*operands == 'e')
            cursor->failed |= !skip_expression(cursor);
        else
            cursor_take(cursor, *operands - '0');
    }
    return !cursor->failed;
}

static void put(struct cfi_program *program, const void *bytes, size_t size)
{
    memcpy(program->bytes + program->size, bytes, size);
    program->size += size;
}

static void put_integer(struct cfi_program *program, uint64_t value, size_t size)
{
    put(program, &value, size);
}

static bool copy_instructions(struct cfi_program *program, struct cursor cursor)
{
    int remembered = 0;

    while (cursor.left) {
        const uint8_t *start = cursor.at;
        uint8_t code = cursor_u8(&cursor);
        uint64_t target = code >= CFA_OFFSET ? code & 0x3f : 0;
        const char *operands = (code & CFA_RESTORE) == CFA_OFFSET ? "n" : "";

        if (code < CFA_ADVANCE_LOC)
            operands = instruction_operands[code];
        remembered += (code == CFA_REMEMBER_STATE) - (code == CFA_RESTORE_STATE);
        if (!operands || !skip_operands(&cursor, operands, &target) || remembered < 0 ||
            remembered > MAX_REMEMBERED_STATES)
            return false;
        // Vector registers do not matter, and a return address is always stripped of its
        // signature. libunwind 1.6 would give up on either.
        if (target >= ARCH_REGISTERS || code == CFA_NEGATE_RA_STATE)
            continue;
        // i386's %edi has this number, and libunwind 1.8 would restore the stack pointer from it.
        if (program->is_32_bit && target == ARCH_SP)
            continue;
        program->has_expressions |= strchr(operands, 'e') != NULL;
        program->drops_return_address |= code == CFA_UNDEFINED && target == program->return_column;
        put(program, start, cursor.at - start);
    }
    return true;
}

static void set_u32(struct cfi_program *program, size_t at, uint32_t value)
{
    memcpy(program->bytes + at, &value, sizeof(value));
}

static bool put_common(struct cfi_program *program, const struct cfi_entry *entry)
{
    // Version 1, no augmentation; and a CFA from the start, since libunwind asserts that one is
    // set.
    const uint8_t header[] = {
        1,
        0,
        entry->code_alignment,
        entry->data_alignment & 0x7f,
        entry->return_column,
        CFA_DEF_CFA,
        ARCH_SP,
        0,
    };

    put_integer(program, 0, 8);
    put(program, header, sizeof(header));
    bool valid = copy_instructions(program, entry->cie_instructions);

    set_u32(program, TABLE_BYTES, program->size - TABLE_BYTES - 4);
    return valid;
}

static bool put_function(struct cfi_program *program, const struct cfi_entry *entry, uint64_t start)
{
    size_t at = program->size;

    put_integer(program, 0, 4);
    put_integer(program, at + 4 - TABLE_BYTES, 4);
    put_integer(program, start, 8);
    put_integer(program, entry->size, 8);
    bool valid = copy_instructions(program, entry->instructions);

    set_u32(program, at, program->size - at - 4);
    set_u32(program, 4, at);
    return valid;
}

struct cfi_program *cfi_program_create(const struct cfi_entry *entry, uint64_t address)
{
    // The expression for a PLT looks at the low bits of the pc.
    uint64_t start = CFI_CODE_ADDRESS + (entry->start & 0xfff);

    if (entry->return_column > ARCH_RETURN_COLUMN || entry->code_alignment >= 64 ||
        entry->data_alignment < -64 || entry->data_alignment >= 64 ||
        entry->size > MAX_FUNCTION_BYTES)
        return NULL;
    struct cfi_program *program = mem_alloc(1, sizeof(*program) + entry->cie_instructions.left +
                                                   entry->instructions.left + FRAMING_BYTES);

    program->pc = start + (address - entry->start);
    program->return_column = entry->return_column;
    program->is_32_bit = entry->is_32_bit;
    put_integer(program, start - CFI_DATA_ADDRESS, TABLE_BYTES);
    if (put_common(program, entry) && put_function(program, entry, start))
        return program;
    free(program);
    return NULL;
}

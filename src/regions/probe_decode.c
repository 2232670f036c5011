// SPDX-License-Identifier: GPL-2.0-or-later
#include "regions/probe_decode.h"

#include <capstone/capstone.h>
#include <string.h>

#include "symbols/elf/disassembly.h"

#define X86_NOTRACK 0x3e

// As the kernel's pt_regs has them.
static const x86_reg x86_words[] = {
    X86_REG_R15, X86_REG_R14, X86_REG_R13, X86_REG_R12,        X86_REG_RBP, X86_REG_RBX,
    X86_REG_R11, X86_REG_R10, X86_REG_R9,  X86_REG_R8,         X86_REG_RAX, X86_REG_RCX,
    X86_REG_RDX, X86_REG_RSI, X86_REG_RDI, [19] = X86_REG_RSP,
};

static uint8_t x86_word(x86_reg name)
{
    for (size_t i = 0; name != X86_REG_INVALID && i < ARRAY_LEN(x86_words); i++)
        if (x86_words[i] == name)
            return i;
    return NO_REGISTER;
}

// `summed` is the register that an addition has just set, as only a switch's table lookup does.
static void describe_x86_jump(const cs_insn *raw, x86_reg summed, struct instruction *out)
{
    const cs_x86_op *operand = &raw->detail->x86.operands[0];
    const x86_op_mem *memory = &operand->mem;

    if (operand->type == X86_OP_IMM) {
        out->flow = raw->id == X86_INS_JMP ? FLOW_JUMP : FLOW_BRANCH;
        out->target = operand->imm;
    } else if (raw->bytes[0] == X86_NOTRACK ||
               (operand->type == X86_OP_REG && operand->reg == summed)) {
        out->flow = FLOW_ON;
    } else if (operand->type == X86_OP_REG) {
        out->flow = FLOW_INDIRECT;
        out->jump = (struct jump_operand){.base = x86_word(operand->reg), .index = NO_REGISTER};
    } else if (memory->base == X86_REG_RIP) {
        out->flow = FLOW_IMPORT;
    } else {
        out->flow = FLOW_INDIRECT;
        out->jump = (struct jump_operand){.displacement = (int32_t)memory->disp,
                                          .base = x86_word(memory->base),
                                          .index = x86_word(memory->index),
                                          .scale = memory->scale,
                                          .in_memory = true};
    }
}

size_t probe_decode_x86(const uint8_t *code, size_t size, uint64_t address, struct listing *out)
{
    x86_reg summed = X86_REG_INVALID;
    struct disassembler *disassembler = disassembler_create(MACHINE_X86_64);
    const cs_insn *raw;
    size_t done = 0;

    while ((raw = disassembler_decode(disassembler, code + done, size - done, address + done))) {
        const cs_x86 *x86 = &raw->detail->x86;
        struct instruction instruction = {.address = raw->address};

        done += raw->size;
        if (raw->id == X86_INS_RET)
            instruction.flow = FLOW_RETURN;
        else if (raw->id == X86_INS_CALL)
            instruction.flow = FLOW_CALL;
        else if (memchr(raw->detail->groups, CS_GRP_JUMP, raw->detail->groups_count))
            describe_x86_jump(raw, summed, &instruction);
        FOR_EACH (operand, x86->operands, x86->op_count)
            if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP)
                instruction.data = address + done + operand->mem.disp;
        summed = raw->id == X86_INS_ADD && x86->operands[0].type == X86_OP_REG &&
                         x86->operands[1].type == X86_OP_REG
                     ? x86->operands[0].reg
                     : X86_REG_INVALID;
        VECTOR_PUSH(&out->instructions, instruction);
    }
    disassembler_destroy(disassembler);
    return done;
}

static bool is_unsafe_x86(const uint8_t *code)
{
    // The kernel refuses lock and segment prefixes, traps and privileged instructions, but says so
    // only if the file is already mapped. Some versions take VEX or EVEX for a jump or a nop.
    static const uint8_t refused[] = {0xf0, 0x26, 0x2e, 0x36, 0x3e, 0xcc, 0xcd, 0xcf, 0xf1,
                                      0xf4, 0xfa, 0xfb, 0x6c, 0x6d, 0x6e, 0x6f, 0xe4, 0xe5,
                                      0xe6, 0xe7, 0xec, 0xed, 0xee, 0xef, 0xc4, 0xc5, 0x62};
    static const uint8_t prefixes[] = {0x64, 0x65, 0x66, 0x67, 0xf2, 0xf3};
    const uint8_t *last = code + PROBE_JUDGED_BYTES - 1;
    bool repeats = false;

    for (; code < last && ((*code & 0xf0) == 0x40 || memchr(prefixes, *code, sizeof(prefixes)));
         code++)
        repeats |= *code == 0xf2 || *code == 0xf3;
    // These it would step, to the target's harm: pushf saves the trap flag of the step, a system
    // call runs on past its copy, and a repeated string instruction traps for each element.
    return memchr(refused, *code, sizeof(refused)) || *code == 0x9c ||
           (code < last && *code == 0x0f && (code[1] == 0x05 || code[1] == 0x34)) ||
           (repeats && *code >= 0xa4 && *code <= 0xaf);
}

bool probe_is_nop_x86(const uint8_t *code)
{
    return code[0] == 0x90 || (code[0] == 0x0f && code[1] == 0x1f);
}

enum probing probe_judge_x86(const uint8_t *code)
{
    uint8_t first = code[code[0] == 0x41];

    if (is_unsafe_x86(code))
        return PROBING_UNSAFE;
    // push, nop, call and the jumps.
    return (first & 0xf8) == 0x50 || first == 0x90 || first == 0xe8 || first == 0xe9 ||
                   first == 0xeb || (first & 0xf0) == 0x70 ||
                   (first == 0x0f && (code[1] & 0xf0) == 0x80)
               ? PROBING_EMULATED
               : PROBING_STEPPED;
}

// Every arm64 instruction has 4 bytes, so only those of interest need be known. Capstone 4 would
// stop at the atomics and the pointer authentication that distributions now compile in.
static const struct arm64_form {
    uint32_t mask, bits;
    enum flow flow;
    uint8_t offset_shift, offset_bits;
} arm64_forms[] = {
    {0xfffffc1f, 0xd65f0000, FLOW_RETURN, 0, 0},   // ret
    {0xfffffbff, 0xd65f0bff, FLOW_RETURN, 0, 0},   // retaa, retab
    {0xfffffc1f, 0xd61f0000, FLOW_INDIRECT, 0, 0}, // br
    {0xfffffc1f, 0xd63f0000, FLOW_CALL, 0, 0},     // blr
    {0xfc000000, 0x94000000, FLOW_CALL, 0, 0},     // bl
    {0xfc000000, 0x14000000, FLOW_JUMP, 0, 26},    // b
    {0xff000000, 0x54000000, FLOW_BRANCH, 5, 19},  // b.cond
    {0x7e000000, 0x34000000, FLOW_BRANCH, 5, 19},  // cbz, cbnz
    {0x7e000000, 0x36000000, FLOW_BRANCH, 5, 14},  // tbz, tbnz
    {0x3b000000, 0x18000000, FLOW_ON, 5, 19},      // ldr of a literal
};

static const struct arm64_form *arm64_form_of(uint32_t word)
{
    FOR_EACH (form, arm64_forms, ARRAY_LEN(arm64_forms))
        if ((word & form->mask) == form->bits)
            return form;
    return NULL;
}

size_t probe_decode_arm64(const uint8_t *code, size_t size, uint64_t address, struct listing *out)
{
    uint32_t word = 0;

    for (size_t at = 0; at + 4 <= size; at += 4) {
        struct instruction instruction = {.address = address + at};
        uint32_t previous = word;

        memcpy(&word, code + at, 4);

        const struct arm64_form *form = arm64_form_of(word);
        instruction.flow = form ? form->flow : FLOW_ON;
        if (form && form->offset_bits) {
            uint64_t sign = UINT64_C(1) << (form->offset_bits - 1);
            uint64_t words = ((word >> form->offset_shift & (2 * sign - 1)) ^ sign) - sign;

            *(form->flow == FLOW_ON ? &instruction.data : &instruction.target) =
                instruction.address + 4 * words;
        }
        if (instruction.flow == FLOW_INDIRECT) {
            instruction.jump = (struct jump_operand){.base = word >> 5 & 31, .index = NO_REGISTER};
            // Straight after an addition of registers, it is a switch.
            if ((previous & 0xff00001f) == (0x8b000000 | instruction.jump.base))
                instruction.flow = FLOW_ON;
        }
        VECTOR_PUSH(&out->instructions, instruction);
    }
    return size & ~(size_t)3;
}

enum probing probe_judge_arm64(const uint8_t *code)
{
    uint32_t word;

    memcpy(&word, code, 4);
    // The kernel can neither step nor emulate retaa, an exclusive access, or a trap.
    if ((word & 0xfffffbff) == 0xd65f0bff || (word & 0x3f800000) == 0x08000000 ||
        (word & 0xff000000) == 0xd4000000)
        return PROBING_UNSAFE;
    return arm64_form_of(word) || (word & 0x1f000000) == 0x10000000 ? PROBING_EMULATED
                                                                    : PROBING_STEPPED;
}

bool probe_is_nop_arm64(const uint8_t *code)
{
    return !memcmp(code, &(uint32_t){0xd503201f}, 4);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/unwind/effects.h"

#include <capstone/capstone.h>

#include "base/mem.h"

#define WORD 8

static void add(struct effects *effects, enum effect_kind kind, enum frame_register operand,
                enum frame_register base, int64_t offset)
{
    if (effects->count < MAX_EFFECTS)
        effects->items[effects->count++] = (struct effect){kind, operand, base, offset};
}

static void clobber(struct effects *effects, enum frame_register operand)
{
    if (operand != FRAME_OTHER)
        add(effects, EFFECT_ADD, operand, FRAME_OTHER, 0);
}

static bool is_in_group(const cs_insn *raw, uint8_t wanted)
{
    FOR_EACH (group, raw->detail->groups, raw->detail->groups_count)
        if (*group == wanted)
            return true;
    return false;
}

static enum frame_register x86_whole_register(unsigned number)
{
    if (number == X86_REG_RSP)
        return FRAME_SP;
    return number == X86_REG_RBP ? FRAME_FP : FRAME_OTHER;
}

static enum frame_register x86_register(const cs_x86_op *operand)
{
    return operand->type == X86_OP_REG ? x86_whole_register(operand->reg) : FRAME_OTHER;
}

static enum frame_register x86_base(const cs_x86_op *operand)
{
    return operand->type == X86_OP_MEM && !operand->mem.index && !operand->mem.segment
               ? x86_whole_register(operand->mem.base)
               : FRAME_OTHER;
}

static void x86_clobber(struct effects *effects, const cs_x86 *x86)
{
    FOR_EACH (operand, x86->operands, x86->op_count) {
        if (operand->type != X86_OP_REG || !(operand->access & CS_AC_WRITE))
            continue;
        if (operand->reg == X86_REG_EBP || operand->reg == X86_REG_BP ||
            operand->reg == X86_REG_BPL)
            clobber(effects, FRAME_FP);
        else
            clobber(effects, operand->reg == X86_REG_ESP ? FRAME_SP : x86_register(operand));
    }
}

static void x86_pop(struct effects *effects, enum frame_register operand)
{
    add(effects, EFFECT_LOAD, operand, FRAME_SP, 0);
    add(effects, EFFECT_ADD, FRAME_SP, FRAME_SP, WORD);
}

static void x86_data(struct effects *effects, const cs_insn *raw)
{
    const cs_x86 *x86 = &raw->detail->x86;
    const cs_x86_op *to = &x86->operands[0], *from = &x86->operands[1];
    enum frame_register target = x86->op_count ? x86_register(to) : FRAME_OTHER;

    if (raw->id == X86_INS_PUSH || raw->id == X86_INS_PUSHFQ) {
        add(effects, EFFECT_STORE, target, FRAME_SP, -WORD);
        add(effects, EFFECT_ADD, FRAME_SP, FRAME_SP, -WORD);
    } else if (raw->id == X86_INS_POP || raw->id == X86_INS_POPFQ) {
        x86_pop(effects, target);
    } else if (raw->id == X86_INS_LEAVE) {
        add(effects, EFFECT_ADD, FRAME_SP, FRAME_FP, 0);
        x86_pop(effects, FRAME_FP);
    } else if (raw->id == X86_INS_ENTER) {
        clobber(effects, FRAME_SP);
        clobber(effects, FRAME_FP);
    } else if (raw->id == X86_INS_MOV && x86_base(to) != FRAME_OTHER &&
               x86_register(from) == FRAME_FP) {
        add(effects, EFFECT_STORE, FRAME_FP, x86_base(to), to->mem.disp);
    } else if (target != FRAME_OTHER && (raw->id == X86_INS_MOV || raw->id == X86_INS_LEA)) {
        if (from->type == X86_OP_MEM)
            add(effects, raw->id == X86_INS_MOV ? EFFECT_LOAD : EFFECT_ADD, target, x86_base(from),
                from->mem.disp);
        else
            add(effects, EFFECT_ADD, target, x86_register(from), 0);
    } else if (target != FRAME_OTHER && (raw->id == X86_INS_ADD || raw->id == X86_INS_SUB) &&
               from->type == X86_OP_IMM) {
        add(effects, EFFECT_ADD, target, target, raw->id == X86_INS_ADD ? from->imm : -from->imm);
    } else {
        x86_clobber(effects, x86);
    }
}

static void x86_effects(struct effects *effects, const cs_insn *raw)
{
    const cs_x86_op *first = &raw->detail->x86.operands[0];

    if (raw->id == X86_INS_RET) {
        effects->flow = FLOW_RETURN;
    } else if (raw->id == X86_INS_CALL) {
        effects->flow = FLOW_CALL;
    } else if (raw->id == X86_INS_HLT || raw->id == X86_INS_UD2 || raw->id == X86_INS_INT3) {
        effects->flow = FLOW_END;
    } else if (!is_in_group(raw, CS_GRP_JUMP) && !is_in_group(raw, CS_GRP_BRANCH_RELATIVE)) {
        x86_data(effects, raw);
    } else if (first->type == X86_OP_IMM) {
        effects->flow = raw->id == X86_INS_JMP ? FLOW_JUMP : FLOW_BRANCH;
        effects->target = first->imm;
    } else {
        // Any other jump may be that of a switch.
        effects->flow =
            first->type == X86_OP_MEM && first->mem.base == X86_REG_RIP ? FLOW_RETURN : FLOW_END;
    }
}

static enum frame_register arm64_whole_register(unsigned number)
{
    if (number == ARM64_REG_SP)
        return FRAME_SP;
    if (number == ARM64_REG_X29)
        return FRAME_FP;
    return number == ARM64_REG_X30 ? FRAME_LINK : FRAME_OTHER;
}

static enum frame_register arm64_register(const cs_arm64_op *operand)
{
    return operand->type == ARM64_OP_REG ? arm64_whole_register(operand->reg) : FRAME_OTHER;
}

static enum frame_register arm64_written(const cs_arm64_op *operand)
{
    if (operand->type == ARM64_OP_REG && operand->reg == ARM64_REG_W29)
        return FRAME_FP;
    return operand->type == ARM64_OP_REG && operand->reg == ARM64_REG_W30 ? FRAME_LINK
                                                                          : arm64_register(operand);
}

// The registers come first, then the memory, and then what is added to its base afterwards.
static void arm64_transfer(struct effects *effects, const cs_insn *raw, const cs_arm64_op *memory)
{
    const cs_arm64 *arm64 = &raw->detail->arm64;
    const cs_arm64_op *last = &arm64->operands[arm64->op_count - 1];
    enum frame_register base =
        memory->mem.index ? FRAME_OTHER : arm64_whole_register(memory->mem.base);
    bool stores = raw->mnemonic[0] == 's';

    for (const cs_arm64_op *operand = arm64->operands; operand != memory; operand++) {
        if (arm64_register(operand) != FRAME_OTHER)
            add(effects, stores ? EFFECT_STORE : EFFECT_LOAD, arm64_register(operand), base,
                memory->mem.disp + WORD * (operand - arm64->operands));
        else if (!stores)
            clobber(effects, arm64_written(operand));
    }
    if (arm64->writeback && base != FRAME_OTHER)
        add(effects, EFFECT_ADD, base, last->type == ARM64_OP_REG ? FRAME_OTHER : base,
            last == memory ? memory->mem.disp : last->imm);
}

static void arm64_data(struct effects *effects, const cs_insn *raw)
{
    const cs_arm64 *arm64 = &raw->detail->arm64;
    const cs_arm64_op *operands = arm64->operands;
    enum frame_register target = arm64->op_count ? arm64_register(operands) : FRAME_OTHER;

    FOR_EACH (operand, operands, arm64->op_count) {
        if (operand->type == ARM64_OP_MEM) {
            arm64_transfer(effects, raw, operand);
            return;
        }
    }
    if (target != FRAME_OTHER && raw->id == ARM64_INS_MOV) {
        add(effects, EFFECT_ADD, target, arm64_register(&operands[1]), 0);
    } else if (target != FRAME_OTHER && (raw->id == ARM64_INS_ADD || raw->id == ARM64_INS_SUB) &&
               operands[2].type == ARM64_OP_IMM) {
        int64_t amount = operands[2].imm << operands[2].shift.value;

        add(effects, EFFECT_ADD, target, arm64_register(&operands[1]),
            raw->id == ARM64_INS_ADD ? amount : -amount);
    } else if (arm64->op_count && raw->id != ARM64_INS_CMP && raw->id != ARM64_INS_TST) {
        clobber(effects, arm64_written(operands));
    }
}

static void arm64_effects(struct effects *effects, const cs_insn *raw)
{
    const cs_arm64 *arm64 = &raw->detail->arm64;
    unsigned first = arm64->operands[0].reg;

    if (raw->id == ARM64_INS_RET) {
        effects->flow = FLOW_RETURN;
    } else if (raw->id == ARM64_INS_BL || raw->id == ARM64_INS_BLR) {
        effects->flow = FLOW_CALL;
        clobber(effects, FRAME_LINK);
    } else if (raw->id == ARM64_INS_BR) {
        // These two are for stubs and tail calls.
        effects->flow = first == ARM64_REG_X16 || first == ARM64_REG_X17 ? FLOW_RETURN : FLOW_END;
    } else if (raw->id == ARM64_INS_BRK || raw->id == ARM64_INS_HLT) {
        effects->flow = FLOW_END;
    } else if (is_in_group(raw, CS_GRP_JUMP) && arm64->op_count) {
        effects->flow =
            raw->id == ARM64_INS_B && arm64->cc == ARM64_CC_INVALID ? FLOW_JUMP : FLOW_BRANCH;
        effects->target = arm64->operands[arm64->op_count - 1].imm;
    } else {
        arm64_data(effects, raw);
    }
}

struct effects effects_decode(struct disassembler *disassembler, enum machine machine,
                              const uint8_t *code, size_t size, uint64_t address)
{
    const cs_insn *raw = disassembler_decode(disassembler, code, size, address);
    struct effects effects = {.flow = FLOW_NEXT};

    // Those that capstone lacks work on vectors, or are atomic.
    effects.size = raw ? raw->size : disassembler_skip(disassembler, code, size);
    if (!effects.size || (size >= 4 && !(code[0] | code[1] | code[2] | code[3])))
        effects.flow = FLOW_END;
    else if (raw)
        (machine == MACHINE_X86_64 ? x86_effects : arm64_effects)(&effects, raw);
    return effects;
}

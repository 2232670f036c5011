// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/elf/disassembly.h"

#include <capstone/capstone.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/library.h"
#include "base/mem.h"

#define ARM64_INSTRUCTION_BYTES 4
#define QUOTED(word) #word
#define SONAME(major) "libcapstone.so." QUOTED(major)
#define CAPSTONE(function) LIBRARY_FUNCTION(disassembler->library, function)

struct disassembler {
    enum machine machine;
    void *library;
    csh handle;
    cs_insn *raw; // NULL if capstone is not installed, or lacks the machine
};

int disassembler_check(struct error *error)
{
    if (LIBRARY_OPEN(SONAME(CS_API_MAJOR)))
        return 0;
    return error_set(error, -ELIBACC,
                     "cannot decode machine code without %s; install libcapstone%d",
                     SONAME(CS_API_MAJOR), CS_API_MAJOR);
}

struct disassembler *disassembler_create(enum machine machine)
{
    struct disassembler *disassembler = NEW(struct disassembler);
    bool is_x86 = machine == MACHINE_X86_64;

    disassembler->machine = machine;
    disassembler->library = LIBRARY_OPEN(SONAME(CS_API_MAJOR));
    if (!disassembler->library ||
        CAPSTONE(cs_open)(is_x86 ? CS_ARCH_X86 : CS_ARCH_ARM64, is_x86 ? CS_MODE_64 : CS_MODE_ARM,
                          &disassembler->handle) != CS_ERR_OK)
        return disassembler;
    CAPSTONE(cs_option)(disassembler->handle, CS_OPT_DETAIL, CS_OPT_ON);
    disassembler->raw = CAPSTONE(cs_malloc)(disassembler->handle);
    return disassembler;
}

void disassembler_destroy(struct disassembler *disassembler)
{
    if (disassembler->raw)
        CAPSTONE(cs_free)(disassembler->raw, 1);
    if (disassembler->handle)
        CAPSTONE(cs_close)(&disassembler->handle);
    free(disassembler);
}

const struct cs_insn *disassembler_decode(struct disassembler *disassembler, const uint8_t *code,
                                          size_t size, uint64_t address)
{
    cs_insn *raw = disassembler->raw;

    return raw && size &&
                   CAPSTONE(cs_disasm_iter)(disassembler->handle, &code, &size, &address, raw)
               ? raw
               : NULL;
}

// The length of a VEX or EVEX instruction, or 0. Capstone 4 lacks many that the C library's string
// functions use, and all of them have one layout.
static size_t vector_length(const uint8_t *code, size_t size)
{
    uint8_t bytes[8] = {0};

    memcpy(bytes, code, MIN(size, sizeof(bytes)));

    size_t prefix = bytes[0] == 0xc5 ? 2 : bytes[0] == 0xc4 ? 3 : bytes[0] == 0x62 ? 4 : 0;
    unsigned map = prefix == 2 ? 1 : bytes[1] & 7;
    uint8_t opcode = bytes[prefix], mode = bytes[prefix + 1] >> 6, base = bytes[prefix + 1] & 7;
    size_t length = prefix + 2;

    if (!prefix)
        return 0;
    if (mode != 3 && base == 4)
        base = bytes[length++] & 7;
    length += mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
    length += map == 3 || (map == 1 && ((opcode >= 0x70 && opcode <= 0x73) || opcode == 0xc2 ||
                                        (opcode >= 0xc4 && opcode <= 0xc6)));
    return length <= size ? length : 0;
}

size_t disassembler_skip(const struct disassembler *disassembler, const uint8_t *code, size_t size)
{
    return disassembler->machine == MACHINE_X86_64 ? vector_length(code, size)
                                                   : MIN(size, ARM64_INSTRUCTION_BYTES);
}

static uint64_t target_of(const struct disassembler *disassembler, const cs_insn *raw)
{
    const cs_x86 *x86 = &raw->detail->x86;
    const cs_arm64 *arm64 = &raw->detail->arm64;

    if (!CAPSTONE(cs_insn_group)(disassembler->handle, raw, CS_GRP_JUMP) &&
        !CAPSTONE(cs_insn_group)(disassembler->handle, raw, CS_GRP_CALL) &&
        !CAPSTONE(cs_insn_group)(disassembler->handle, raw, CS_GRP_BRANCH_RELATIVE))
        return 0;
    if (disassembler->machine == MACHINE_X86_64)
        return x86->op_count == 1 && x86->operands[0].type == X86_OP_IMM ? x86->operands[0].imm : 0;
    if (!arm64->op_count || arm64->operands[arm64->op_count - 1].type != ARM64_OP_IMM)
        return 0;
    return arm64->operands[arm64->op_count - 1].imm;
}

struct disassembled disassembler_describe(struct disassembler *disassembler, const uint8_t *code,
                                          size_t size, uint64_t address)
{
    bool is_x86 = disassembler->machine == MACHINE_X86_64;
    struct disassembled out = {0};

    if (is_x86 && disassembler->raw)
        CAPSTONE(cs_option)(disassembler->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);

    const cs_insn *raw = disassembler_decode(disassembler, code, size, address);
    if (!raw) {
        out.size = disassembler_skip(disassembler, code, size);
        return out;
    }
    out.size = raw->size;
    out.target = target_of(disassembler, raw);
    snprintf(out.text, sizeof(out.text), raw->op_str[0] ? "%-7s %s" : "%s%s", raw->mnemonic,
             raw->op_str);
    return out;
}

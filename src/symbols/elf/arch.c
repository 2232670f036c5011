// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/elf/arch.h"

#include <string.h>

#if defined(__x86_64__)

#define PT_REGS_CS 17
#define USER32_CS 0x23
#define UCONTEXT_GREGS 40

static const struct {
    uint8_t pt_regs, gregs;
} slots[ARCH_REGISTERS] = {
    {10, 13}, {12, 12}, {11, 14}, {5, 11}, {13, 9}, {14, 8}, {4, 10}, {19, 15}, // rax to rsp
    {9, 0},   {8, 1},   {7, 2},   {6, 3},  {3, 4},  {2, 5},  {1, 6},  {0, 7},   // r8 to r15
    {16, 16},
};

bool arch_load_registers(const uint64_t *words, struct registers *out)
{
    bool is_native = (uint16_t)words[PT_REGS_CS] != USER32_CS;

    for (unsigned i = 0; i < ARCH_REGISTERS; i++)
        registers_set(out, i, words[slots[i].pt_regs] & (is_native ? UINT64_MAX : UINT32_MAX));
    return is_native;
}

void arch_store_position(uint64_t stack_pointer, uint64_t pc, uint64_t *words)
{
    words[slots[ARCH_SP].pt_regs] = stack_pointer;
    words[slots[ARCH_PC].pt_regs] = pc;
}

int32_t arch_signal_slot(unsigned number)
{
    return UCONTEXT_GREGS + 8 * slots[number].gregs;
}

bool arch_is_signal_return(const uint8_t *code)
{
    // mov $SYS_rt_sigreturn, %rax; syscall
    return !memcmp(code, "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", 9);
}

bool arch_is_in_clone(const uint8_t *code)
{
    // syscall; test %rax, %rax; jl error; jz child; ret
    for (const uint8_t *start = code - 9; start <= code; start++)
        if (!memcmp(start, "\x0f\x05\x48\x85\xc0\x7c", 6) && !memcmp(start + 7, "\x74\x01\xc3", 3))
            return true;
    return false;
}

bool arch_follows_call(const uint8_t *code)
{
    // An indirect call is ff /2, and up to five more bytes that address its operand.
    for (const uint8_t *start = code - 7; start <= code - 2; start++)
        if (start[0] == 0xff && (start[1] & 0x38) == 0x10)
            return true;
    return code[-5] == 0xe8;
}

bool arch_ends_thread(const uint8_t *code)
{
    // mov %eax, %edi; xor %eax, %eax; mov $SYS_exit, %al; syscall; hlt
    return !memcmp(code, "\x89\xc7\x31\xc0\xb0\x3c\x0f\x05\xf4", 9);
}

#elif defined(__aarch64__)

#define PT_REGS_PSTATE 33
#define PSTATE_32_BIT 0x10
// A siginfo, the ucontext up to its mcontext, and the fault address.
#define SIGFRAME_REGS (128 + 176 + 8)
#define SVC_0 0xd4000001
#define CMP_X0_0 0xf100001f
#define MOV_X8(value) (0xd2800008 | (value) << 5)

static uint32_t instruction(const uint8_t *code, long index)
{
    uint32_t word;

    memcpy(&word, code + 4 * index, sizeof(word));
    return word;
}

bool arch_load_registers(const uint64_t *words, struct registers *out)
{
    for (unsigned i = 0; i < ARCH_REGISTERS; i++)
        registers_set(out, i, words[i]);
    return !(words[PT_REGS_PSTATE] & PSTATE_32_BIT);
}

void arch_store_position(uint64_t stack_pointer, uint64_t pc, uint64_t *words)
{
    words[ARCH_SP] = stack_pointer;
    words[ARCH_PC] = pc;
}

int32_t arch_signal_slot(unsigned number)
{
    return SIGFRAME_REGS + 8 * (int32_t)number;
}

bool arch_is_signal_return(const uint8_t *code)
{
    return instruction(code, 0) == MOV_X8(139) && instruction(code, 1) == SVC_0;
}

bool arch_is_in_clone(const uint8_t *code)
{
    for (long svc = -2; svc < 0; svc++) {
        uint32_t number = instruction(code, svc - 1);

        if ((number == MOV_X8(220) || number == MOV_X8(435)) && instruction(code, svc) == SVC_0 &&
            instruction(code, svc + 1) == CMP_X0_0)
            return true;
    }
    return false;
}

bool arch_follows_call(const uint8_t *code)
{
    uint32_t word = instruction(code, -1);

    // bl; then blr and its authenticating forms.
    return (word & 0xfc000000) == 0x94000000 || (word & 0xfefff000) == 0xd63f0000;
}

bool arch_ends_thread(const uint8_t *code)
{
    return instruction(code, 0) == MOV_X8(93) && instruction(code, 1) == SVC_0;
}

#endif

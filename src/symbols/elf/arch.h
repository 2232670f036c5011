// SPDX-License-Identifier: GPL-2.0-or-later
// What unwinding must know about the processor. Registers go by their DWARF numbers. Any thread may
// call it.
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__)
#define ARCH_ELF_MACHINE EM_X86_64
#define ARCH_FP 6
#define ARCH_SP 7
#define ARCH_RETURN_COLUMN 16
#define ARCH_PC 16
#define ARCH_CODE_MASK UINT64_MAX
// Whether a call pushes its return address. If so, a frame record also lies at its frame's top.
#define ARCH_CALL_PUSHES true
#define ARCH_UNWINDS_32_BIT true
#elif defined(__aarch64__)
#define ARCH_ELF_MACHINE EM_AARCH64
#define ARCH_FP 29
#define ARCH_RETURN_COLUMN 30
#define ARCH_SP 31
#define ARCH_PC 32
// Pointer authentication signs a return address in the bits above these.
#define ARCH_CODE_MASK ((UINT64_C(1) << 48) - 1)
#define ARCH_CALL_PUSHES false
#define ARCH_UNWINDS_32_BIT false
#endif

#define ARCH_SYSCALL_RESULT 0
#define ARCH_REGISTERS (ARCH_PC + 1)
// The functions below look at this many bytes of code on each side of the address they are given.
#define ARCH_CODE_REACH 16

struct registers {
    uint64_t values[ARCH_REGISTERS];
    uint64_t known; // a bit for each
};

static inline bool registers_has(const struct registers *registers, unsigned number)
{
    return (registers->known >> number) & 1;
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= UINT64_C(1) << number;
}

// From the kernel's pt_regs. False for a 32-bit thread.
bool arch_load_registers(const uint64_t *words, struct registers *out);
// The reverse, for a native thread of which only these two are known.
void arch_store_position(uint64_t stack_pointer, uint64_t pc, uint64_t *words);
// Where a signal frame keeps a register, from the stack pointer at its trampoline.
int32_t arch_signal_slot(unsigned number);

bool arch_is_signal_return(const uint8_t *code);
// Between the system call of clone() or clone3() and the branch that parts child from parent.
bool arch_is_in_clone(const uint8_t *code);
bool arch_follows_call(const uint8_t *code);
// After the call with which musl's clone() runs a new thread.
bool arch_ends_thread(const uint8_t *code);

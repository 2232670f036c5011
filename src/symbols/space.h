// SPDX-License-Identifier: GPL-2.0-or-later
// A space is one process's executable mappings as of some moment, in which its stacks are unwound
// (unwinder.c) and its variables are found. For the stacks thread.
#pragma once

#include <stdio.h>

#include "symbols/elf/exports.h"
#include "symbols/files/mapped_file.h"
#include "symbols/files/process_memory.h"
#include "symbols/walked_stack.h"

#define USER_REGISTER_WORDS 34

struct symbols;
struct space;

// pid is in perftop's namespace. The space opens files through it while that process lives.
struct space *space_create(struct symbols *symbols, pid_t pid);
struct space *space_fork(const struct space *parent, pid_t pid);
void space_destroy(struct space *space);
// When the next stacks were copied, so that a batch shares one look at the process's perf map.
// At first it is UINT64_MAX, the present.
void space_set_time(struct space *space, uint64_t time_ns);
// Replaces whatever it overlaps, and opens the file at once, since it may soon be gone.
void space_map(struct space *space, const struct mapping *mapping);
void space_unmap(struct space *space, uint64_t start, uint64_t end);
// Replaces all mappings with those in /proc. Returns 0 or a negative errno.
int space_read_proc(struct space *space);
// The same from a list in the format of /proc/PID/maps.
int space_read_maps(struct space *space, FILE *maps);

// Of its file with the most telling mark.
struct space_mark {
    int index;       // in the options' marks; -1 for none
    uint64_t serial; // of the space, which an exec replaces
    const char *path;
};

struct space_mark space_mark(const struct space *space);
// Where something that this file exports is loaded; in a Go program, one of its runtime's
// functions.
bool space_find_symbol(struct space *space, const char *name, struct symbol_extent *out);
// Of the process as it is now; see process_memory_read().
int space_read_memory(const struct space *space, struct memory_range *ranges, size_t count);

// A place in a file's .data or .bss. It outlasts the space. All zeros is none.
struct variable {
    struct module *module;
    uint64_t address;
};

// The caller releases it.
struct variable space_find_variable(struct space *space, uint64_t address);
void variable_release(struct variable variable);
// As "name" or "name+0xOFFSET", or NULL; the caller owns it. False if it must be asked again.
bool variable_name(struct variable variable, enum naming naming, const struct text **out);

struct user_stack {
    // USER_REGISTER_WORDS words: struct user_regs_struct, as far as the kernel's pt_regs fills it.
    const uint64_t *registers;
    const uint8_t *bytes; // from the stack pointer up
    size_t size;
    struct return_slots *slots;    // zeros, for the unwinder to fill in; may be NULL
    struct runtime_walker *walker; // may be NULL
    const uint8_t *red_zone;       // may be NULL
    const struct far_stack *far;   // may be NULL
};

// Never NULL; the caller owns the reference. space is NULL if the mappings are unknown.
struct trace *space_unwind(struct symbols *symbols, struct space *space,
                           const struct user_stack *stack);
// The same from these registers, for a stack that no thread is on.
struct trace *space_unwind_from(struct space *space, const struct registers *registers,
                                const struct stack_memory *memory);
// The same from addresses that the kernel has walked: the pc, and then return addresses.
struct trace *space_trace(struct symbols *symbols, struct space *space, const uint64_t *addresses,
                          size_t count, struct runtime_walker *walker);

// SPDX-License-Identifier: GPL-2.0-or-later
// From a process's mappings and a copy of its stack to function names.
//
// One thread uses a struct symbols and all that is made from it. Files are the target's, and so
// bad input: whatever is wrong with one costs that module its names, and nothing more.
#pragma once

#include <sys/types.h>

#include "model/frame.h"

#define TRACE_MAX_FRAMES 256
#define USER_REGISTER_WORDS 34

// The modules that all address spaces share, cached by file identity.
struct symbols;
// One process's executable mappings, as of some moment.
struct space;
// Unwound frames, as module and offset. Immutable, reference-counted, and independent of the space.
struct trace;

struct symbols_options {
    unsigned workers;    // that load symbol tables; 0 for the default
    bool without_helper; // for input that cannot block
};

struct symbols *symbols_create(const struct symbols_options *options);
// Destroy its spaces first.
void symbols_destroy(struct symbols *symbols);
// Trims the caches to their bounds. Call it now and then.
void symbols_trim(struct symbols *symbols);
// Starts the helper process, and notices what has begun to answer again. Call it often.
void symbols_poll(struct symbols *symbols);
// For the user: what does not answer now, or NULL. Borrowed until the next call.
const struct text *symbols_note(struct symbols *symbols);
// How often mappings, or a mapped file, could not be taken in.
uint64_t symbols_lost(const struct symbols *symbols);
// The helper's CPU time. Any thread may ask.
uint64_t symbols_helper_cpu_ns(const struct symbols *symbols);

// What to do about a symbol table that is still loading.
enum naming {
    NAMING_IF_LOADED, // give no name
    NAMING_WAIT,
    NAMING_NOW, // do without the table
};

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    dev_t device;
    uint64_t inode; // 0 for anonymous memory and the vdso
    const char *path;
    // When it was mapped, by CLOCK_MONOTONIC; 0 if unknown. A file written later is not this one.
    uint64_t time_ns;
};

// pid is in perftop's namespace. The space opens files through it while that process lives.
struct space *space_create(struct symbols *symbols, pid_t pid);
struct space *space_fork(const struct space *parent, pid_t pid);
void space_destroy(struct space *space);
// When the next stacks were copied, so that a batch shares one look at the process's perf map.
// At first it is UINT64_MAX, the present.
void space_set_time(struct space *space, uint64_t time_ns);
// Replaces whatever it overlaps, and takes hold of the file at once, since it may soon be gone.
void space_map(struct space *space, const struct mapping *mapping);
void space_unmap(struct space *space, uint64_t start, uint64_t end);
// Replaces all mappings with those in /proc. Returns 0 or a negative errno.
int space_read_proc(struct space *space);
// The same through one thread, which the space then also opens files through.
int space_read_thread(struct space *space, pid_t tid);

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
};

// Never NULL; the caller owns the reference. space is NULL if the mappings are unknown.
struct trace *space_unwind(struct symbols *symbols, struct space *space,
                           const struct user_stack *stack);
// The same from addresses that the kernel has walked: the pc, and then return addresses.
struct trace *space_trace(struct symbols *symbols, struct space *space, const uint64_t *addresses,
                          size_t count);
// Equal stacks give the same trace, for as long as a reference to it is held.
struct trace *trace_ref(struct trace *trace);
void trace_unref(struct trace *trace);

struct trace_names {
    const struct frame *const *frames; // outermost first; borrowed until the trace is next named
    size_t count;
    bool cut;         // the outer frames are missing
    bool provisional; // some are offsets only for now
};

// False if it must be asked again.
bool trace_names(struct trace *trace, enum naming naming, struct trace_names *out);

// SPDX-License-Identifier: GPL-2.0-or-later
// Finds the instructions by which a call ends, so that no return probe has to alter the stack.
//
// Direct jumps are followed, into cold parts and tail-called functions alike. Others may call those
// too; the probes tell that by the stack pointer and the return address.

#include <errno.h>

#include "regions/probe_decode.h"
#include "regions/probe_parts.h"
#include "symbols/elf/disassembly.h"
#include "symbols/unwind/eh_frame.h"

#define MAX_PARTS 64
#define MAX_PART_BYTES (1 << 20)
#define STUB_BYTES 16

struct exit_walk {
    struct probe_plan *plan;
    const struct probe_function *function;
    struct error *error;
    struct cfi_section index;
    VECTOR(struct code_range) parts;
    VECTOR(uint64_t) starts;  // of all instructions
    VECTOR(uint64_t) targets; // of all jumps
    bool has_exit;
};

static int refuse(const struct exit_walk *walk, const char *why, uint64_t address)
{
    return error_set(walk->error, -ENOTSUP,
                     "cannot be sure where %s returns: %s at %#llx; measure between two entries, "
                     "with FILE:A..B",
                     walk->function->name, why, (unsigned long long)address);
}

static bool holds(const struct code_range *range, uint64_t address)
{
    return address - range->address < range->size;
}

static bool find_extent(struct exit_walk *walk, uint64_t address, struct code_range *out)
{
    struct symbol_match symbol;

    FOR_EACH (table, walk->function->tables, ARRAY_LEN(walk->function->tables)) {
        if (symbol_table_find(*table, address, &symbol) && symbol.size) {
            *out = (struct code_range){.address = symbol.address, .size = symbol.size};
            return true;
        }
    }
    *out = (struct code_range){0};
    return eh_frame_find_extent(walk->plan->file, &walk->plan->layout, &walk->index, address,
                                &out->address, &out->size);
}

static int include(struct exit_walk *walk, uint64_t address)
{
    struct code_range part;

    VECTOR_FOR_EACH (known, &walk->parts)
        if (holds(known, address))
            return 0;
    if (!find_extent(walk, address, &part) || part.size > MAX_PART_BYTES)
        return refuse(walk, "code of unknown size, or of over 1 MiB, is", address);
    if (walk->parts.count == MAX_PARTS)
        return refuse(walk, "its tail calls reach too many functions", address);
    VECTOR_PUSH(&walk->parts, part);
    return 0;
}

static size_t decode(const struct exit_walk *walk, struct code_range range, struct listing *out)
{
    uint64_t offset = elf_layout_offset(&walk->plan->layout, range.address);
    uint8_t *code = file_read_copy(walk->plan->file, offset, range.size);
    size_t understood = code ? probe_decode(code, range.size, range.address, out) : 0;

    free(code);
    return understood;
}

// Whether this is a PLT stub, or the like. An endbr64 or bti may come before its jump.
static bool is_stub(const struct exit_walk *walk, uint64_t address)
{
    const struct elf_range *table = &walk->plan->layout.parts[ELF_PLT];
    struct listing listing = {0};
    bool found = address - table->address < table->size;

    decode(walk, (struct code_range){.address = address, .size = STUB_BYTES}, &listing);
    FOR_EACH (instruction, listing.instructions.items, MIN(listing.instructions.count, 2)) {
        found |= instruction->flow == FLOW_IMPORT;
        if (instruction->flow != FLOW_ON)
            break;
    }
    VECTOR_FREE(&listing.instructions);
    return found;
}

static bool is_entry(const struct exit_walk *walk, uint64_t address)
{
    VECTOR_FOR_EACH (range, &walk->function->ranges)
        if (range->is_entry && range->address == address)
            return true;
    return false;
}

static int add(struct exit_walk *walk, uint64_t address, uint32_t role, struct jump_operand jump)
{
    walk->has_exit |= role != SITE_REPEAT;
    return probe_plan_add_site(walk->plan,
                               (struct probe_site){.address = address, .roles = role, .jump = jump},
                               walk->error);
}

static int follow_jump(struct exit_walk *walk, const struct code_range *part,
                       const struct instruction *jump)
{
    if (is_entry(walk, jump->target))
        return add(walk, jump->address, SITE_REPEAT, jump->jump);
    if (!holds(part, jump->target) && is_stub(walk, jump->target)) {
        walk->plan->leaves_early = true;
        // A conditional jump may fall through, so its probe goes on the stub.
        return add(walk, jump->flow == FLOW_JUMP ? jump->address : jump->target, SITE_LEAVE,
                   jump->jump);
    }
    VECTOR_PUSH(&walk->targets, jump->target);
    return include(walk, jump->target);
}

static int follow(struct exit_walk *walk, const struct code_range *part,
                  struct instruction *instruction)
{
    uint64_t address = instruction->address;

    VECTOR_PUSH(&walk->starts, address);
    // Data can look like a return, and a probe would overwrite it.
    if (instruction->data != part->address && holds(part, instruction->data))
        return refuse(walk, "its code may hold data", instruction->data);
    switch (instruction->flow) {
    case FLOW_JUMP:
    case FLOW_BRANCH:
        return follow_jump(walk, part, instruction);
    case FLOW_INDIRECT:
        walk->plan->leaves_early = true;
        instruction->jump.bytes_before = address - part->address;
        instruction->jump.bytes_after = part->address + part->size - address;
        return add(walk, address, SITE_LEAVE_IF_FAR, instruction->jump);
    case FLOW_IMPORT:
    case FLOW_RETURN:
        walk->plan->leaves_early |= instruction->flow == FLOW_IMPORT;
        return add(walk, address, SITE_LEAVE, instruction->jump);
    default:
        return 0;
    }
}

static int walk_part(struct exit_walk *walk, struct code_range part)
{
    struct listing listing = {0};
    size_t understood = decode(walk, part, &listing);
    int status = understood == part.size ? 0 : disassembler_check(walk->error);

    if (!status && understood != part.size)
        status = refuse(walk, "an unknown instruction is", part.address + understood);
    VECTOR_FOR_EACH (instruction, &listing.instructions)
        if (!status)
            status = follow(walk, &part, instruction);
    VECTOR_FREE(&listing.instructions);
    return status;
}

static int compare_addresses(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

// A jump into the middle of an instruction shows that the decoding has lost step.
static int check_targets(struct exit_walk *walk)
{
    VECTOR_SORT(&walk->starts, compare_addresses);
    VECTOR_FOR_EACH (target, &walk->targets)
        if (!walk->starts.items || !bsearch(target, walk->starts.items, walk->starts.count,
                                            sizeof(*target), compare_addresses))
            return refuse(walk, "a jump leads into an instruction", *target);
    return 0;
}

int probe_add_exits(struct probe_plan *plan, const struct probe_function *function,
                    struct error *error)
{
    struct exit_walk walk = {.plan = plan, .function = function, .error = error};
    int status = 0;

    VECTOR_FOR_EACH (range, &function->ranges) {
        VECTOR_PUSH(&walk.targets, range->address);
        if (!status)
            status = include(&walk, range->address);
    }
    for (size_t i = 0; !status && i < walk.parts.count; i++)
        status = walk_part(&walk, walk.parts.items[i]);
    if (!status)
        status = check_targets(&walk);
    if (!status && !walk.has_exit)
        status = error_set(error, -ENOTSUP,
                           "%s never returns; measure between two entries, with FILE:A..B",
                           function->name);
    cfi_section_deinit(&walk.index);
    VECTOR_FREE(&walk.parts);
    VECTOR_FREE(&walk.starts);
    VECTOR_FREE(&walk.targets);
    return status;
}

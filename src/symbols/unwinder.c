// SPDX-License-Identifier: GPL-2.0-or-later
// Walks a copied stack from rule to rule. Where the next frame is in doubt, it stops.
#include "symbols/internal.h"
#include "symbols/space.h"

struct stack_walk {
    struct space *space;
    struct stack_memory memory;
    struct registers registers;
    bool is_return; // the pc is a return address, and not where the thread was stopped
    bool guessed;   // it came from a frame pointer
    bool perf_map_is_fresh;
    struct return_slots *slots; // may be NULL
    size_t slot_count;
    size_t count;
    struct trace_frame frames[TRACE_MAX_FRAMES];
};

static const struct unwind_rule *add_generated_frame(struct stack_walk *walk,
                                                     const struct area *area, uint64_t address)
{
    static const struct unwind_rule by_frame_pointer = {.kind = RULE_FRAME_POINTER};
    struct perf_map *map = space_perf_map(walk->space);

    if (!walk->perf_map_is_fresh)
        perf_map_refresh(map, walk->space->time_ns);
    walk->perf_map_is_fresh = true;
    // Named now, since the runtime may soon put other code here.
    const struct text *name = text_ref(perf_map_name(map, address));

    walk->frames[walk->count++] =
        (struct trace_frame){.name = name, .offset = name ? 0 : address - area->start};
    return &by_frame_pointer;
}

// Returns the frame's rule, or NULL if the pc is not credible.
static const struct unwind_rule *add_frame(struct stack_walk *walk)
{
    uint64_t pc = walk->registers.values[ARCH_PC];
    // A call may be the last instruction of its function.
    const struct area *area = areas_find(&walk->space->areas, pc - walk->is_return);

    if (!area)
        return NULL;
    if (!area->module)
        return add_generated_frame(walk, area, pc - walk->is_return);
    uint64_t offset = pc - area->start + area->file_offset;

    // The process that last mapped the file may be gone, while this one still leads to it.
    if (!area->module->file)
        module_note_mapping(area->module, walk->space->pid, area->start, area->end);
    const struct unwind_rule *rule = module_rule(area->module, offset, walk->is_return);

    if (walk->guessed && !rule->follows_call && !rule->is_signal_return)
        return NULL;
    walk->frames[walk->count++] = (struct trace_frame){
        .module = area->module,
        .offset = offset - (walk->is_return && !rule->is_signal_return),
    };
    return rule;
}

static enum step follow_frame_pointer(struct stack_walk *walk, struct registers *caller)
{
    const struct registers *callee = &walk->registers;
    uint64_t record = callee->values[ARCH_FP];
    uint64_t next, pc;

    if (!registers_has(callee, ARCH_FP) || record % 8 || record < callee->values[ARCH_SP] ||
        !stack_memory_read(&walk->memory, record, &next) ||
        !stack_memory_read(&walk->memory, record + 8, &pc) || !pc)
        return STEP_FAILED;
    // Where the record may lie anywhere in its frame, this is only a lower bound.
    *caller = (struct registers){.values[ARCH_SP] = record + 16};
    if (ARCH_CALL_PUSHES)
        registers_set(caller, ARCH_SP, record + 16);
    registers_set(caller, ARCH_FP, next);
    registers_set(caller, ARCH_PC, pc);
    walk->guessed = true;
    return STEP_TAKEN;
}

static enum step find_caller(struct stack_walk *walk, const struct unwind_rule *rule,
                             struct registers *caller)
{
    const struct registers *callee = &walk->registers;

    walk->guessed = false;
    if (rule->kind == RULE_STOP)
        return STEP_FAILED;
    if (rule->kind == RULE_OUTERMOST ||
        (rule->kind == RULE_CLONE && !callee->values[ARCH_SYSCALL_RESULT]))
        return STEP_OUTERMOST;
    if (rule->kind == RULE_FRAME_POINTER || !registers_has(callee, ARCH_SP))
        return follow_frame_pointer(walk, caller);
    if (rule->kind == RULE_PROGRAM)
        return cfi_step(walk->space->symbols->modules.context.cfi, rule->program, &walk->memory,
                        callee, caller);
    rule_apply_moves(rule, &walk->memory, callee, caller);
    return registers_has(caller, ARCH_SP) ? STEP_TAKEN : STEP_FAILED;
}

// On x86 it is the frame's last word, and so found at once.
static void note_return_slot(struct stack_walk *walk, const struct registers *caller)
{
    uint64_t least = walk->registers.values[ARCH_SP];
    uint64_t word;

    if (!walk->slots || walk->slot_count == MAX_RETURN_SLOTS)
        return;
    for (uint64_t at = caller->values[ARCH_SP] - 8;
         at >= least && stack_memory_read(&walk->memory, at, &word); at -= 8) {
        if ((word & ARCH_CODE_MASK) == caller->values[ARCH_PC]) {
            walk->slots->items[walk->slot_count++] =
                (struct return_slot){(at - walk->memory.start) / 8 + 1, word};
            return;
        }
    }
}

static enum step step_out(struct stack_walk *walk, const struct unwind_rule *rule)
{
    struct registers caller;
    enum step step = find_caller(walk, rule, &caller);

    if (step != STEP_TAKEN)
        return step;
    if (!registers_has(&caller, ARCH_PC))
        return STEP_FAILED;
    // The stack pointer must rise, strictly so after a call. Only a signal may switch stacks.
    if (!rule->is_signal_return &&
        caller.values[ARCH_SP] < walk->registers.values[ARCH_SP] + walk->is_return)
        return STEP_FAILED;
    caller.values[ARCH_PC] &= ARCH_CODE_MASK;
    note_return_slot(walk, &caller);
    walk->registers = caller;
    walk->is_return = !rule->is_signal_return;
    return STEP_TAKEN;
}

// True if it reached the outermost frame.
static bool walk_stack(struct stack_walk *walk, const struct user_stack *stack)
{
    bool is_native = arch_load_registers(stack->registers, &walk->registers);
    enum step step = STEP_TAKEN;

    walk->memory =
        (struct stack_memory){walk->registers.values[ARCH_SP], stack->bytes, stack->size};
    while (step == STEP_TAKEN && walk->count < TRACE_MAX_FRAMES) {
        const struct unwind_rule *rule = add_frame(walk);

        step = rule && is_native ? step_out(walk, rule) : STEP_FAILED;
    }
    return step == STEP_OUTERMOST;
}

static struct trace *finish(struct symbols *symbols, struct stack_walk *walk, bool whole)
{
    struct trace *trace = trace_intern(&symbols->traces, walk->frames, walk->count, !whole);

    FOR_EACH (frame, walk->frames, walk->count)
        text_unref(frame->name);
    return trace;
}

struct trace *space_trace(struct symbols *symbols, struct space *space, const uint64_t *addresses,
                          size_t count)
{
    struct stack_walk walk = {.space = space};
    const struct unwind_rule *rule = NULL;

    FOR_EACH (address, addresses, space ? MIN(count, TRACE_MAX_FRAMES) : 0) {
        walk.registers.values[ARCH_PC] = *address & ARCH_CODE_MASK;
        rule = add_frame(&walk);
        if (!rule || rule->kind == RULE_OUTERMOST)
            break;
        walk.is_return = true;
    }
    return finish(symbols, &walk, rule && rule->kind == RULE_OUTERMOST);
}

struct trace *space_unwind(struct symbols *symbols, struct space *space,
                           const struct user_stack *stack)
{
    struct stack_walk walk = {.space = space, .slots = stack->slots};

    return finish(symbols, &walk, space && walk_stack(&walk, stack));
}

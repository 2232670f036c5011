// SPDX-License-Identifier: GPL-2.0-or-later
// Walks a copied stack from rule to rule. Where the next frame is in doubt, it stops.
#include "symbols/internal.h"
#include "symbols/space.h"

struct stack_walk {
    struct space *space;
    struct runtime_walker *walker; // may be NULL
    struct walked_stack *stack;
    struct registers registers;
    bool is_return; // the pc is a return address, and not where the thread was stopped
    bool guessed;   // it came from a frame pointer
    bool perf_map_is_fresh;
};

static void push_frame(struct stack_walk *walk, struct trace_frame frame)
{
    const struct registers *registers = &walk->registers;

    walk->stack->places[walk->stack->count] =
        (struct frame_place){registers->values[ARCH_PC], registers->values[ARCH_SP],
                             registers_has(registers, ARCH_FP) ? registers->values[ARCH_FP] : 0};
    walk->stack->frames[walk->stack->count++] = frame;
}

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

    push_frame(walk,
               (struct trace_frame){.name = name, .offset = name ? 0 : address - area->start});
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
    // A file that could not be read when it was mapped shows its mark only now.
    if (area->module->mark && !walk->space->mark)
        space_note_mark(walk->space, area);
    push_frame(walk, (struct trace_frame){
                         .module = area->module,
                         .offset = offset - (walk->is_return && !rule->is_signal_return),
                     });
    return rule;
}

static enum step follow_frame_pointer(struct stack_walk *walk, struct registers *caller)
{
    const struct registers *callee = &walk->registers;
    uint64_t record = callee->values[ARCH_FP];
    uint64_t next, pc;

    if (!registers_has(callee, ARCH_FP) || record % 8 || record < callee->values[ARCH_SP] ||
        !stack_memory_read(&walk->stack->memory, record, &next) ||
        !stack_memory_read(&walk->stack->memory, record + 8, &pc) || !pc)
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
        return cfi_step(walk->space->symbols->modules.context.cfi, rule->program,
                        &walk->stack->memory, callee, caller);
    rule_apply_moves(rule, &walk->stack->memory, callee, caller);
    return registers_has(caller, ARCH_SP) ? STEP_TAKEN : STEP_FAILED;
}

// On x86 it is the frame's last word, and so found at once.
static void note_return_slot(struct stack_walk *walk, const struct registers *caller)
{
    uint64_t least = walk->registers.values[ARCH_SP];
    uint64_t word;

    if (!walk->stack->slots || walk->stack->slot_count == MAX_RETURN_SLOTS)
        return;
    for (uint64_t at = caller->values[ARCH_SP] - 8;
         at >= least && stack_memory_read(&walk->stack->memory, at, &word); at -= 8) {
        if ((word & ARCH_CODE_MASK) == caller->values[ARCH_PC]) {
            walked_stack_note_slot(walk->stack, at, word);
            return;
        }
    }
}

static enum step move_to(struct stack_walk *walk, struct registers *caller, bool is_signal_return)
{
    if (!registers_has(caller, ARCH_PC))
        return STEP_FAILED;
    // The stack pointer must rise, strictly so after a call. Only a signal may switch stacks.
    if (!is_signal_return &&
        caller->values[ARCH_SP] < walk->registers.values[ARCH_SP] + walk->is_return)
        return STEP_FAILED;
    caller->values[ARCH_PC] &= ARCH_CODE_MASK;
    note_return_slot(walk, caller);
    walk->registers = *caller;
    walk->is_return = !is_signal_return;
    return STEP_TAKEN;
}

static bool is_in_generated_code(const struct stack_walk *walk)
{
    const struct area *area =
        areas_find(&walk->space->areas, walk->registers.values[ARCH_PC] - walk->is_return);

    return area && !area->module;
}

static enum step step_out(struct stack_walk *walk)
{
    size_t count = walk->stack->count;
    struct registers caller;
    enum step step = STEP_FAILED;

    if (walk->walker && walk->walker->step && is_in_generated_code(walk))
        step = walk->walker->step(walk->walker, walk->stack, &walk->registers, walk->is_return,
                                  &caller);
    if (step != STEP_FAILED || walk->stack->count != count) {
        walk->guessed = false;
        return step == STEP_TAKEN ? move_to(walk, &caller, false) : step;
    }

    const struct unwind_rule *rule = add_frame(walk);
    step = rule ? find_caller(walk, rule, &caller) : STEP_FAILED;
    return step == STEP_TAKEN ? move_to(walk, &caller, rule->is_signal_return) : step;
}

// Its arrays are large, and so are left as they are.
static void begin(struct walked_stack *stack, struct stack_memory memory,
                  struct return_slots *slots)
{
    stack->memory = memory;
    stack->slots = slots;
    stack->slot_count = stack->count = 0;
    stack->is_whole = false;
}

static void drop_names(const struct walked_stack *stack)
{
    FOR_EACH (frame, stack->frames, stack->count)
        text_unref(frame->name);
}

static struct trace *finish(struct symbols *symbols, const struct walked_stack *stack)
{
    struct trace *trace =
        trace_intern(&symbols->traces, stack->frames, stack->count, !stack->is_whole);

    drop_names(stack);
    return trace;
}

// False if the runtime wants it repeated.
static bool walk_stack(struct stack_walk walk)
{
    enum step step = STEP_TAKEN;

    while (step == STEP_TAKEN && walk.stack->count < TRACE_MAX_FRAMES)
        step = step_out(&walk);
    walk.stack->is_whole = step == STEP_OUTERMOST;
    return !walk.walker || walk.walker->amend(walk.walker, walk.stack);
}

struct trace *space_trace(struct symbols *symbols, struct space *space, const uint64_t *addresses,
                          size_t count, struct runtime_walker *walker)
{
    struct walked_stack stack;
    struct stack_walk walk = {.space = space, .stack = &stack};

    begin(&stack, (struct stack_memory){0}, NULL);
    FOR_EACH (address, addresses, space ? MIN(count, TRACE_MAX_FRAMES) : 0) {
        walk.registers.values[ARCH_PC] = *address & ARCH_CODE_MASK;

        const struct unwind_rule *rule = add_frame(&walk);
        stack.is_whole = rule && rule->kind == RULE_OUTERMOST;
        if (!rule || stack.is_whole)
            break;
        walk.is_return = true;
    }
    if (walker)
        walker->amend(walker, &stack);
    return finish(symbols, &stack);
}

struct trace *space_unwind_from(struct space *space, const struct registers *registers,
                                const struct stack_memory *memory)
{
    struct walked_stack stack;

    begin(&stack, *memory, NULL);
    walk_stack((struct stack_walk){.space = space, .stack = &stack, .registers = *registers});
    return finish(space->symbols, &stack);
}

struct trace *space_unwind(struct symbols *symbols, struct space *space,
                           const struct user_stack *copy)
{
    struct walked_stack stack;
    struct stack_walk walk = {.space = space, .walker = copy->walker, .stack = &stack};
    bool is_native = arch_load_registers(copy->registers, &walk.registers);
    struct stack_memory memory = {walk.registers.values[ARCH_SP], copy->bytes, copy->size};

    begin(&stack, memory, copy->slots);
    if (space && !is_native) {
        add_frame(&walk);
    } else if (space && !walk_stack(walk)) {
        drop_names(&stack);
        begin(&stack, memory, copy->slots);
        walk_stack(walk);
    }
    return finish(symbols, &stack);
}

// SPDX-License-Identifier: GPL-2.0-or-later
// Walks a copied stack from rule to rule. Where the next frame is in doubt, it stops, or goes on
// and never calls the stack whole.
#include "symbols/internal.h"
#include "symbols/space.h"

#define MAX_CHECKED_WORDS 128
// Where Go's call into C may have noted how deep the goroutine's stack was.
#define C_CALL_WORDS 8

struct stack_walk {
    struct space *space;
    struct runtime_walker *walker; // may be NULL
    struct walked_stack *stack;
    struct registers registers;
    bool is_return; // the pc is a return address, and not where the thread was stopped
    bool guessed;   // it came from no table
    bool may_have_skipped;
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
    struct trace_frame frame = {.name = text_ref(perf_map_name(map, address))};

    if (!frame.name) {
        frame.module = area->module;
        frame.offset = address - area->start + (area->module ? area->file_offset : 0);
    }
    push_frame(walk, frame);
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
    if (area_is_generated(area))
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

static uint64_t word_size(const struct stack_walk *walk)
{
    return walk->stack->memory.is_32_bit ? 4 : 8;
}

// Whether the frame record is this frame's. It would be a caller's if the code made none, and then
// the true return address lies before it.
static bool owns_record(const struct stack_walk *walk, uint64_t record, uint64_t return_address)
{
    const struct registers *callee = &walk->registers;
    uint64_t word;

    // A runtime that writes a perf map keeps frame pointers for it.
    if ((walk->walker && walk->walker->has_frame_pointers) ||
        walk->stack->frames[walk->stack->count - 1].name)
        return true;
    if (!ARCH_CALL_PUSHES)
        return walk->is_return || callee->values[ARCH_RETURN_COLUMN] == return_address;
    if (record - callee->values[ARCH_SP] > MAX_CHECKED_WORDS * word_size(walk))
        return false;
    for (uint64_t at = callee->values[ARCH_SP]; at < record; at += word_size(walk))
        if (!stack_memory_read(&walk->stack->memory, at, &word) ||
            areas_find(&walk->space->areas, word))
            return false;
    return true;
}

static enum step follow_frame_pointer(struct stack_walk *walk, struct registers *caller)
{
    const struct registers *callee = &walk->registers;
    uint64_t record = callee->values[ARCH_FP], size = word_size(walk);
    uint64_t next, pc;

    if (!registers_has(callee, ARCH_FP) || record % size || record < callee->values[ARCH_SP] ||
        !stack_memory_read(&walk->stack->memory, record, &next) ||
        !stack_memory_read(&walk->stack->memory, record + size, &pc) || !pc)
        return STEP_FAILED;
    // Where the record may lie anywhere in its frame, this is only a lower bound.
    *caller = (struct registers){.values[ARCH_SP] = record + 2 * size};
    if (ARCH_CALL_PUSHES)
        registers_set(caller, ARCH_SP, record + 2 * size);
    registers_set(caller, ARCH_FP, next);
    registers_set(caller, ARCH_PC, pc);
    walk->guessed = true;
    walk->may_have_skipped |= !owns_record(walk, record, pc);
    return STEP_TAKEN;
}

static enum step apply_moves(const struct stack_walk *walk, const struct unwind_rule *rule,
                             const struct registers *callee, struct registers *caller)
{
    rule_apply_moves(rule, &walk->stack->memory, callee, caller);
    return registers_has(caller, ARCH_SP) ? STEP_TAKEN : STEP_FAILED;
}

static bool is_return_address(const struct stack_walk *walk, uint64_t pc)
{
    const struct area *area = areas_find(&walk->space->areas, pc - 1);

    if (!area || area_is_generated(area))
        return area;

    const struct unwind_rule *rule =
        module_rule(area->module, pc - area->start + area->file_offset, true);
    return rule->follows_call || rule->is_signal_return;
}

static enum step follow_inference(struct stack_walk *walk, const struct unwind_rule *rule,
                                  struct registers *caller)
{
    if (apply_moves(walk, rule, &walk->registers, caller) != STEP_TAKEN ||
        !registers_has(caller, ARCH_PC) ||
        !is_return_address(walk, caller->values[ARCH_PC] & ARCH_CODE_MASK))
        return follow_frame_pointer(walk, caller);
    caller->known &= UINT64_C(1) << ARCH_PC | UINT64_C(1) << ARCH_SP | UINT64_C(1) << ARCH_FP;
    return STEP_TAKEN;
}

static bool has_noted_depth(const struct stack_walk *walk, const struct goroutine_place *goroutine)
{
    uint64_t word;

    for (uint64_t i = 0; i < C_CALL_WORDS; i++)
        if (stack_memory_read(&walk->stack->memory, walk->registers.values[ARCH_SP] + 8 * i,
                              &word) &&
            word == goroutine->stack_end - goroutine->sp)
            return true;
    return false;
}

static enum step return_to_goroutine(const struct stack_walk *walk, const struct unwind_rule *rule,
                                     struct registers *caller)
{
    const struct far_stack *far = walk->stack->memory.far;
    struct registers callee = walk->registers;

    if (!far || !far->is_go)
        return STEP_FAILED;

    const struct goroutine_place *goroutine = &far->goroutine;
    if (callee.values[ARCH_SP] - goroutine->stack_start <
        goroutine->stack_end - goroutine->stack_start)
        return apply_moves(walk, rule, &callee, caller);
    // A goroutine that was to grow may have been preempted instead.
    if (!goroutine->stack_end)
        return rule->kind == RULE_GO_GROWTH ? STEP_OUTERMOST : STEP_FAILED;
    if (rule->kind == RULE_GO_C_CALL && !has_noted_depth(walk, goroutine))
        return STEP_FAILED;
    registers_set(&callee, ARCH_SP, goroutine->sp);
    if (rule->kind != RULE_GO_GROWTH)
        return apply_moves(walk, rule, &callee, caller);
    *caller = callee;
    registers_set(caller, ARCH_PC, goroutine->pc);
    return STEP_TAKEN;
}

static enum step find_caller(struct stack_walk *walk, const struct unwind_rule *rule,
                             struct registers *caller)
{
    const struct registers *callee = &walk->registers;

    walk->guessed = rule->kind >= RULE_INFERRED;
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
    if (rule->kind == RULE_INFERRED)
        return follow_inference(walk, rule, caller);
    if (rule->kind >= RULE_GO_SYSTEM_STACK && rule->kind != RULE_GO_VDSO)
        return return_to_goroutine(walk, rule, caller);
    return apply_moves(walk, rule, callee, caller);
}

// On x86 it is the frame's last word, and so found at once.
static void note_return_slot(struct stack_walk *walk, const struct registers *caller)
{
    uint64_t least = walk->registers.values[ARCH_SP];
    uint64_t word;

    if (!walk->stack->slots || walk->stack->slot_count == MAX_RETURN_SLOTS ||
        walk->stack->memory.is_32_bit || least < walk->stack->memory.start ||
        caller->values[ARCH_SP] - walk->stack->memory.start > walk->stack->memory.size)
        return;
    for (uint64_t at = caller->values[ARCH_SP] - 8;
         at >= least && stack_memory_read(&walk->stack->memory, at, &word); at -= 8) {
        if ((word & ARCH_CODE_MASK) == caller->values[ARCH_PC]) {
            walked_stack_note_slot(walk->stack, at, word);
            return;
        }
    }
}

// `rule` is NULL for a runtime's own step.
static enum step move_to(struct stack_walk *walk, struct registers *caller,
                         const struct unwind_rule *rule)
{
    bool is_signal_return = rule && rule->is_signal_return;
    bool may_switch = is_signal_return || (rule && rule->kind >= RULE_GO_SYSTEM_STACK);

    if (!registers_has(caller, ARCH_PC))
        return STEP_FAILED;
    // The stack pointer must rise, strictly so after a call.
    if (!may_switch && caller->values[ARCH_SP] < walk->registers.values[ARCH_SP] + walk->is_return)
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
        return step == STEP_TAKEN ? move_to(walk, &caller, NULL) : step;
    }

    const struct unwind_rule *rule = add_frame(walk);
    step = rule ? find_caller(walk, rule, &caller) : STEP_FAILED;
    return step == STEP_TAKEN ? move_to(walk, &caller, rule) : step;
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
    walk.stack->is_whole = step == STEP_OUTERMOST && !walk.may_have_skipped;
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
    struct stack_memory memory = {
        walk.registers.values[ARCH_SP], copy->bytes, copy->size, copy->red_zone, copy->far,
        .is_32_bit = !is_native};

    begin(&stack, memory, copy->slots);
    if (space && !is_native && !ARCH_UNWINDS_32_BIT) {
        add_frame(&walk);
    } else if (space && !walk_stack(walk)) {
        drop_names(&stack);
        begin(&stack, memory, copy->slots);
        walk_stack(walk);
    }
    return finish(symbols, &stack);
}

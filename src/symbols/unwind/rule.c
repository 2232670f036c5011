// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/unwind/rule.h"

#include <string.h>

#include "base/mem.h"

#define RED_ZONE_BYTES 128

struct unwind_rule *rule_create(void)
{
    return mem_alloc(1, sizeof(struct unwind_rule) + ARCH_REGISTERS * sizeof(struct rule_move));
}

struct unwind_rule *rule_shrink(struct unwind_rule *rule)
{
    return mem_resize(rule, 1, sizeof(*rule) + rule->move_count * sizeof(struct rule_move));
}

void rule_destroy(struct unwind_rule *rule)
{
    free(rule->program);
    free(rule);
}

void rule_add(struct unwind_rule *rule, enum move_kind kind, unsigned target, unsigned base,
              int32_t offset)
{
    rule->moves[rule->move_count++] = (struct rule_move){kind, target, base, offset};
}

void rule_add_leaf(struct unwind_rule *rule)
{
    if (ARCH_CALL_PUSHES) {
        rule_add(rule, MOVE_LOAD, ARCH_PC, ARCH_SP, 0);
        rule_add(rule, MOVE_VALUE, ARCH_SP, ARCH_SP, 8);
    } else {
        rule_add(rule, MOVE_VALUE, ARCH_PC, ARCH_RETURN_COLUMN, 0);
    }
}

bool stack_memory_read(const struct stack_memory *memory, uint64_t address, uint64_t *out)
{
    if (memory->size < sizeof(*out) || address - memory->start > memory->size - sizeof(*out))
        return false;
    memcpy(out, memory->bytes + (address - memory->start), sizeof(*out));
    return true;
}

// Compilers do not note that an epilogue has popped a register. Its slot is then just below the
// copy, and its value is back in the register.
static bool was_popped(const struct rule_move *move, const struct stack_memory *memory,
                       uint64_t slot)
{
    return move->target != ARCH_PC && memory->start - slot - 1 < RED_ZONE_BYTES;
}

void rule_apply_moves(const struct unwind_rule *rule, const struct stack_memory *memory,
                      const struct registers *callee, struct registers *caller)
{
    *caller = *callee;
    FOR_EACH (move, rule->moves, rule->move_count) {
        uint64_t value = callee->values[move->base] + move->offset;
        bool known = move->kind != MOVE_LOST && registers_has(callee, move->base);

        if (known && move->kind == MOVE_LOAD) {
            if (was_popped(move, memory, value))
                continue;
            known = stack_memory_read(memory, value, &value);
        }
        if (known)
            registers_set(caller, move->target, value);
        else
            caller->known &= ~(UINT64_C(1) << move->target);
    }
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/unwind/rule.h"

#include "base/mem.h"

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

static bool read_within(uint64_t start, const void *bytes, size_t size, uint64_t address,
                        size_t word_size, uint64_t *out)
{
    if (!bytes || size < word_size || address - start > size - word_size)
        return false;
    *out = 0;
    memcpy(out, (const uint8_t *)bytes + (address - start), word_size);
    return true;
}

static bool read_far(const struct far_stack *far, uint64_t address, uint64_t *out)
{
    if (read_within(far->window_start, far->window, MIN(far->window_bytes, FAR_WINDOW_BYTES),
                    address, sizeof(*out), out))
        return true;
    FOR_EACH (record, far->records, MIN(far->record_count, FAR_RECORDS))
        if (read_within(record->address, record->words, sizeof(record->words), address,
                        sizeof(*out), out))
            return true;
    return false;
}

bool stack_memory_read_elsewhere(const struct stack_memory *memory, uint64_t address, uint64_t *out)
{
    if (memory->is_32_bit)
        return read_within(memory->start, memory->bytes, memory->size, address, 4, out);
    return read_within(memory->start - RED_ZONE_BYTES, memory->red_zone, RED_ZONE_BYTES, address,
                       sizeof(*out), out) ||
           (memory->far && read_far(memory->far, address, out));
}

// Compilers do not note that an epilogue has popped a register. Its slot is then just below the
// stack pointer, and its value is back in the register.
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

        if (known && move->kind == MOVE_LOAD && !stack_memory_read(memory, value, &value)) {
            if (was_popped(move, memory, value))
                continue;
            known = false;
        }
        if (known)
            registers_set(caller, move->target, value);
        else
            caller->known &= ~(UINT64_C(1) << move->target);
    }
}

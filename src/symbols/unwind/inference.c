// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/unwind/inference.h"

#include <string.h>

#include "base/mem.h"
#include "base/table.h"

#define MAX_INSTRUCTIONS 2048
#define MAX_INSTRUCTION_BYTES 15
#define MAX_STORES 24
#define MAX_OFFSET (1 << 30)
#define WORD 8
#define CALL_ALIGNMENT 16
#define SHORT_JUMP_BYTES 128

static const struct inferred_value unknown = {.base = FRAME_OTHER};

struct store {
    struct inferred_value place, value;
};

// One way through the code, in terms of the registers at its start.
struct path {
    uint64_t address;
    struct inferred_value registers[FRAME_OTHER];
    bool has_called;
    uint64_t called_until; // the address after its last call
    struct inferred_value first_call_sp;
    size_t store_count;
    struct store stores[MAX_STORES];
};

struct path_search {
    const struct inference *inference;
    bool ends_at_return; // or else at the inference's address
    struct disassembler *disassembler;
    struct table visited;
    VECTOR(struct path) ready;
    // A call may never return, so these wait until all paths with fewer calls have failed.
    VECTOR(struct path) after_call;
};

static bool is_same(struct inferred_value a, struct inferred_value b)
{
    return a.base == b.base && a.is_loaded == b.is_loaded && a.offset == b.offset;
}

static struct inferred_value plus(struct inferred_value value, int64_t offset)
{
    if (value.base == FRAME_OTHER || (value.is_loaded && offset) || offset < -MAX_OFFSET ||
        offset > MAX_OFFSET || labs(value.offset + offset) > MAX_OFFSET)
        return unknown;
    value.offset += offset;
    return value;
}

static struct inferred_value loaded_from(struct inferred_value place)
{
    if (place.is_loaded || place.base == FRAME_OTHER)
        return unknown;
    place.is_loaded = true;
    return place;
}

static struct inferred_value value_of(const struct path *path, enum frame_register name)
{
    return name == FRAME_OTHER ? unknown : path->registers[name];
}

static struct inferred_value load(const struct path *path, struct inferred_value place)
{
    FOR_EACH (store, path->stores, path->store_count)
        if (is_same(store->place, place))
            return store->value;
    return loaded_from(place);
}

// False if there is no room for it.
static bool store(struct path *path, struct inferred_value place, struct inferred_value value)
{
    size_t index = 0;

    if (place.base == FRAME_OTHER)
        return true;
    while (index < path->store_count && !is_same(path->stores[index].place, place))
        index++;
    if (index == MAX_STORES)
        return false;
    path->stores[index] = (struct store){place, value};
    path->store_count = MAX(path->store_count, index + 1);
    return true;
}

static bool apply(struct path *path, const struct effects *effects)
{
    FOR_EACH (effect, effects->items, effects->count) {
        struct inferred_value place = plus(value_of(path, effect->base), effect->offset);

        if (effect->kind == EFFECT_STORE && !store(path, place, value_of(path, effect->operand)))
            return false;
        if (effect->kind != EFFECT_STORE && effect->operand != FRAME_OTHER)
            path->registers[effect->operand] =
                effect->kind == EFFECT_LOAD ? load(path, place) : place;
    }
    return true;
}

static bool is_x86(const struct inference *inference)
{
    return inference->machine == MACHINE_X86_64;
}

// A path that runs on past a call that never returns ends in the next function, as if there had
// been no frame at that call. But a real frame aligns the stack, or on arm64 saves the link.
static bool frame_at_return(const struct inference *inference, const struct path *path,
                            struct inferred_frame *out)
{
    struct inferred_value sp = path->registers[FRAME_SP], called = path->first_call_sp;

    *out = (struct inferred_frame){path->registers[FRAME_LINK], sp, path->registers[FRAME_FP]};
    if (is_x86(inference)) {
        out->pc = load(path, sp);
        out->sp = plus(sp, WORD);
        if (path->has_called && called.base == sp.base &&
            (out->sp.offset - called.offset) % CALL_ALIGNMENT)
            return false;
    }
    return out->pc.base != FRAME_OTHER && out->sp.base != FRAME_OTHER && !out->sp.is_loaded &&
           out->sp.offset >= 0;
}

static void note_call(struct path *path)
{
    if (!path->has_called)
        path->first_call_sp = path->registers[FRAME_SP];
    path->has_called = true;
    path->called_until = path->address;
}

// A call that never returns may be followed by another function, whose frame is different. Cold
// parts stand in a row before the hot ones, and each ends in such a call or in a jump to its own.
static bool may_leave_function(const struct path_search *search, const struct path *path,
                               const struct effects *next)
{
    const struct inference *inference = search->inference;

    if (!search->ends_at_return || path->address != path->called_until || !inference->function_end)
        return false;

    uint64_t end = inference->function_end(inference->context, path->address);
    return end ? path->address >= end
               : next->flow == FLOW_JUMP && next->target > path->address + SHORT_JUMP_BYTES;
}

// True if it has arrived.
static bool follow(struct path_search *search, struct path *path)
{
    const struct inference *inference = search->inference;
    uint8_t code[MAX_INSTRUCTION_BYTES];
    struct inferred_frame frame;

    while (search->ends_at_return || path->address != inference->address) {
        if (search->visited.count == MAX_INSTRUCTIONS || table_get(&search->visited, path->address))
            return false;
        table_add_key(&search->visited, path->address);

        size_t size = inference->read(inference->context, path->address, code, sizeof(code));
        struct effects effects =
            effects_decode(search->disassembler, inference->machine, code, size, path->address);

        if (may_leave_function(search, path, &effects))
            return false;
        if (effects.flow == FLOW_RETURN)
            return search->ends_at_return && frame_at_return(inference, path, &frame);
        if (effects.flow == FLOW_END || !apply(path, &effects))
            return false;
        path->address = effects.flow == FLOW_JUMP ? effects.target : path->address + effects.size;
        if (effects.flow == FLOW_BRANCH) {
            VECTOR_PUSH(&search->ready, *path);
            search->ready.items[search->ready.count - 1].address = effects.target;
        } else if (effects.flow == FLOW_CALL) {
            note_call(path);
            VECTOR_PUSH(&search->after_call, *path);
            return false;
        }
    }
    return true;
}

static bool find_path(const struct inference *inference, bool ends_at_return, struct path *path)
{
    struct path_search search = {inference, ends_at_return,
                                 .disassembler = disassembler_create(inference->machine)};
    size_t calls_taken = 0;
    bool found;

    while (!(found = follow(&search, path))) {
        if (search.ready.count)
            *path = search.ready.items[--search.ready.count];
        else if (calls_taken < search.after_call.count)
            *path = search.after_call.items[calls_taken++];
        else
            break;
    }
    disassembler_destroy(search.disassembler);
    table_deinit(&search.visited);
    VECTOR_FREE(&search.ready);
    VECTOR_FREE(&search.after_call);
    return found;
}

static struct path path_from(uint64_t address)
{
    return (struct path){
        address, .registers = {{.base = FRAME_SP}, {.base = FRAME_FP}, {.base = FRAME_LINK}}};
}

bool infer_from_epilogue(const struct inference *inference, struct inferred_frame *out)
{
    struct path path = path_from(inference->address);

    if (inference->is_return) {
        note_call(&path);
        path.registers[FRAME_LINK] = unknown;
    }
    return find_path(inference, true, &path) && frame_at_return(inference, &path, out);
}

// Where a register's value at the start of the path is at its end. `entry_sp` is the stack pointer
// at that start, in terms of the registers at the end.
static struct inferred_value saved_value(const struct path *path, enum frame_register name,
                                         struct inferred_value entry_sp)
{
    const struct inferred_value original = {.base = name};

    if (is_same(path->registers[name], original))
        return original;
    FOR_EACH (store, path->stores, path->store_count)
        if (is_same(store->value, original) && store->place.base == FRAME_SP &&
            !store->place.is_loaded)
            return loaded_from(plus(entry_sp, store->place.offset));
    return unknown;
}

bool infer_from_prologue(const struct inference *inference, uint64_t function_start,
                         struct inferred_frame *out)
{
    struct path path = path_from(function_start);
    struct inferred_value entry_sp = unknown;

    if (!find_path(inference, false, &path))
        return false;
    // The frame pointer wins, since it also holds where the stack grows in a loop.
    for (enum frame_register name = FRAME_SP; name <= FRAME_FP; name++)
        if (path.registers[name].base == FRAME_SP && !path.registers[name].is_loaded &&
            path.registers[name].offset <= 0)
            entry_sp = (struct inferred_value){name, false, -path.registers[name].offset};
    *out = (struct inferred_frame){
        is_x86(inference) ? loaded_from(entry_sp) : saved_value(&path, FRAME_LINK, entry_sp),
        plus(entry_sp, is_x86(inference) ? WORD : 0), saved_value(&path, FRAME_FP, entry_sp)};
    return out->pc.base != FRAME_OTHER && out->sp.base != FRAME_OTHER;
}

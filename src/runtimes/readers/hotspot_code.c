// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtimes/readers/hotspot_code.h"

#include "base/clock.h"

// Of an interpreted frame, in words from its frame pointer.
#define FRAME_SENDER_SP (-1)
#define FRAME_METHOD (-3)
#define FRAME_BYTECODE (ARCH_CALL_PUSHES ? -8 : -9)

#define FREE_SEGMENT 0xff
#define MAX_SEGMENT_HOPS 4096
#define MAX_INLINED 64
#define MAX_FRAME_WORDS 8192
#define SCOPE_BYTES 15

// For one pc in compiled code, where its scope is described.
struct pc_descriptor {
    int32_t pc, scope, objects, flags;
};

// What is at one pc of the code cache.
struct pc_site {
    struct evidence evidence;
    uint64_t blob;
    uint32_t frame_words;
    int32_t original_pc_at; // in the frame, once that is deoptimized
    bool is_method;
    bool is_call; // the compiler has described this very pc, or describes none
    // In a prologue or an epilogue, the word at which the return address probably is; else -1.
    int8_t return_word;
    size_t count;
    const struct frame *frames[]; // innermost first
};

static void free_site(void *value)
{
    struct pc_site *site = value;

    FOR_EACH (frame, site->frames, site->count)
        frame_unref(*frame);
    free(site);
}

void hotspot_code_deinit(struct hotspot_code *code)
{
    table_deinit_with(&code->sites, free_site);
    hotspot_methods_deinit(&code->methods);
    code->bytes = 0;
}

bool hotspot_code_init(struct hotspot_code *code)
{
    const struct hotspot_layout *at = code->methods.layout;
    struct target_memory *memory = code->methods.reader->memory;
    uint64_t queue = memory_word(memory, at->interpreter);
    uint64_t heaps = memory_word(memory, at->code_heaps);
    uint32_t count = memory_int(memory, heaps + at->array_length);

    for (size_t i = 0; i < MIN(count, HOTSPOT_MAX_CODE_HEAPS); i++) {
        uint64_t heap = memory_word(memory, memory_word(memory, heaps + at->array_data) + 8 * i);

        code->heaps[i] = (struct code_heap){
            memory_word(memory, heap + at->heap_memory + at->space_low),
            memory_word(memory, heap + at->heap_memory + at->space_high_boundary),
            memory_word(memory, heap + at->heap_segment_map + at->space_low),
            memory_number(memory, heap + at->heap_segment_shift, 1) % 32};
    }
    code->interpreter = (struct symbol_extent){memory_word(memory, queue + at->queue_buffer),
                                               memory_number(memory, queue + at->queue_limit, 4)};
    code->call_stub_return = memory_word(memory, at->call_stub_return);
    return count && code->interpreter.address && code->call_stub_return && !memory->error;
}

// Each byte of a heap's map says how many segments to go back towards the start of a block.
static uint64_t find_blob(const struct hotspot_code *code, uint64_t pc)
{
    FOR_EACH (heap, code->heaps, HOTSPOT_MAX_CODE_HEAPS) {
        uint64_t segment = (pc - heap->start) >> heap->segment_shift;

        for (int i = 0; pc >= heap->start && pc < heap->end && i < MAX_SEGMENT_HOPS; i++) {
            uint8_t back;

            if (!memory_read(code->methods.reader->memory, heap->segment_map + segment, &back, 1) ||
                back == FREE_SEGMENT)
                return 0;
            if (!back)
                return heap->start + (segment << heap->segment_shift) +
                       code->methods.layout->block_size;
            segment -= back;
        }
    }
    return 0;
}

// The addresses of a compiled method's tables.
struct debug_tables {
    uint64_t pcs;
    uint64_t pcs_end;
    uint64_t scopes;
    uint64_t metadata;
};

static struct debug_tables find_debug_tables(const struct hotspot_code *code, uint64_t blob)
{
    const struct hotspot_layout *at = code->methods.layout;
    struct target_memory *memory = code->methods.reader->memory;

    if (at->nmethod_immutable_data == HOTSPOT_ABSENT)
        return (struct debug_tables){blob + memory_int(memory, blob + at->nmethod_pcs),
                                     blob + memory_int(memory, blob + at->nmethod_pcs_end),
                                     memory_word(memory, blob + at->nmethod_scopes),
                                     blob + memory_int(memory, blob + at->nmethod_metadata)};

    uint64_t data = memory_word(memory, blob + at->nmethod_immutable_data);
    uint64_t scopes = data + memory_int(memory, blob + at->nmethod_scopes);
    return (struct debug_tables){data + memory_int(memory, blob + at->nmethod_pcs), scopes, scopes,
                                 memory_word(memory, blob + at->blob_mutable_data) +
                                     memory_int(memory, blob + at->blob_relocation_size)};
}

// The first at or after that offset in the code; zeros if there is none.
static struct pc_descriptor find_descriptor(struct target_memory *memory,
                                            const struct debug_tables *tables, int64_t offset)
{
    uint64_t low = 0,
             high = (uint32_t)(tables->pcs_end - tables->pcs) / sizeof(struct pc_descriptor);
    struct pc_descriptor found = {0}, middle;

    while (low < high) {
        uint64_t index = low + (high - low) / 2;

        if (!memory_read(memory, tables->pcs + index * sizeof(middle), &middle, sizeof(middle)))
            return (struct pc_descriptor){0};
        if (middle.pc < offset) {
            low = index + 1;
        } else {
            found = middle;
            high = index;
        }
    }
    return found;
}

// Returns how many there are.
static size_t read_scopes(struct hotspot_code *code, const struct debug_tables *tables,
                          uint32_t scope, const struct frame *frames[MAX_INLINED])
{
    struct target_memory *memory = code->methods.reader->memory;
    unsigned version = code->methods.layout->major_version;
    size_t count = 0;

    while (scope && count < MAX_INLINED) {
        uint8_t bytes[SCOPE_BYTES];
        struct cursor cursor = cursor_over(bytes, sizeof(bytes));

        memory_read(memory, tables->scopes + scope, bytes, sizeof(bytes));
        scope = hotspot_number(&cursor, version);

        // Both count from 1.
        uint64_t method = tables->metadata + UINT64_C(8) * (hotspot_number(&cursor, version) - 1);
        uint32_t index = hotspot_number(&cursor, version);
        frames[count++] = hotspot_method_frame(
            &code->methods, hotspot_methods_find(&code->methods, memory_word(memory, method)),
            index ? index - 1 : 0, scope);
    }
    return count;
}

// An x86 epilogue is `add rsp; pop rbp; cmp rsp, [r15 + n]; ja; ret`.
static int8_t guess_return_word(struct target_memory *memory, uint64_t pc, bool is_in_prologue)
{
    uint8_t code[8];

    memory_read(memory, pc, code, sizeof(code));
    if (is_in_prologue)
        return 0;
    if (!ARCH_CALL_PUSHES)
        return -1;
    if (code[0] == 0x5d)
        return 1;
    return code[0] == 0xc3 || (code[0] == 0x49 && code[1] == 0x3b && (code[2] & 0x3f) == 0x27) ||
                   (code[0] == 0x0f && code[1] == 0x87 && code[6] == 0xc3)
               ? 0
               : -1;
}

static struct pc_site *read_site(struct hotspot_code *code, uint64_t pc)
{
    const struct runtime_reader *reader = code->methods.reader;
    const struct hotspot_layout *at = code->methods.layout;
    struct target_memory *memory = reader->memory;
    struct pc_site head = {.blob = find_blob(code, pc), .evidence.confirmed_ns = clock_now_ns()};
    const struct frame *frames[MAX_INLINED];
    uint64_t blob = head.blob;
    char name[64];

    if (!blob ||
        !memory_string(memory, memory_word(memory, blob + at->blob_name), name, sizeof(name)))
        return NULL;

    int64_t offset = (int64_t)(pc - (at->blob_code_begin == HOTSPOT_ABSENT
                                         ? blob + memory_int(memory, blob + at->blob_code_offset)
                                         : memory_word(memory, blob + at->blob_code_begin)));
    head.frame_words = memory_int(memory, blob + at->blob_frame_size);
    head.frame_words = head.frame_words < MAX_FRAME_WORDS ? head.frame_words : 0;
    head.return_word = guess_return_word(
        memory, pc, offset < (int16_t)memory_number(memory, blob + at->blob_frame_complete, 2));
    head.is_method = !strcmp(name, "nmethod") || !strcmp(name, "native nmethod");
    head.is_call = strcmp(name, "nmethod") != 0;
    if (!head.is_call) {
        struct debug_tables tables = find_debug_tables(code, blob);
        struct pc_descriptor descriptor = find_descriptor(memory, &tables, offset);

        head.is_call = descriptor.pc == offset;
        head.original_pc_at = memory_int(memory, blob + at->nmethod_original_pc);
        head.count = read_scopes(code, &tables, descriptor.scope, frames);
    }
    if (head.is_method) {
        struct witness method = hotspot_witness(&code->methods, blob + at->nmethod_method);

        head.evidence.witnesses[0] = method;
        head.evidence.witnesses[1] = hotspot_witness(&code->methods, blob + at->nmethod_id - 4);
        if (!head.count)
            frames[head.count++] = hotspot_method_frame(
                &code->methods, hotspot_methods_find(&code->methods, method.value), UINT64_MAX,
                false);
    } else {
        frames[head.count++] = reader_frame(reader, LANGUAGE_GENERATED,
                                            text_intern_string(reader->texts, name), NULL, 0);
    }
    if (memory->error)
        return NULL;

    struct pc_site *site = mem_alloc(1, sizeof(head) + head.count * sizeof(const struct frame *));
    *site = head;
    for (size_t i = 0; i < head.count; i++)
        site->frames[i] = frame_ref(frames[i]);
    return site;
}

// NULL if the pc is in no code.
static const struct pc_site *find_site(struct hotspot_code *code, uint64_t pc)
{
    struct pc_site *site = table_get(&code->sites, pc);

    if (site && !site->evidence.is_refuted) {
        hotspot_rely_on(&code->methods, &site->evidence);
        return site;
    }
    if (site) {
        table_remove(&code->sites, pc, site);
        free_site(site);
    }
    site = read_site(code, pc);
    if (site) {
        table_add(&code->sites, pc, site);
        code->bytes += READER_ENTRY_BYTES + sizeof(*site) + site->count * sizeof(struct frame);
    }
    return site;
}

bool hotspot_code_confirm(struct hotspot_code *code)
{
    bool all_hold = hotspot_confirm(&code->methods);

    // A site that was read in this walk may have been named after a method that is refuted.
    if (!all_hold)
        table_deinit_with(&code->sites, free_site);
    if (code->bytes + code->methods.bytes > READER_MAX_CACHED_BYTES)
        hotspot_code_deinit(code);
    return all_hold;
}

static bool is_interpreted(const struct hotspot_code *code, uint64_t pc)
{
    return pc - code->interpreter.address < code->interpreter.size;
}

static bool may_return_to(struct hotspot_code *code, uint64_t pc)
{
    if (pc == code->call_stub_return || is_interpreted(code, pc))
        return true;

    const struct pc_site *site = find_site(code, pc);
    return site && site->is_method && site->is_call;
}

// `record` is where the frame pointer and the return address are saved.
static enum step return_through(const struct walked_stack *stack, uint64_t record, uint64_t sp,
                                struct registers *caller)
{
    uint64_t fp, pc;

    if (!stack_memory_read(&stack->memory, record, &fp) ||
        !stack_memory_read(&stack->memory, record + 8, &pc))
        return STEP_FAILED;
    *caller = (struct registers){0};
    registers_set(caller, ARCH_SP, sp);
    registers_set(caller, ARCH_FP, fp);
    registers_set(caller, ARCH_PC, pc & ARCH_CODE_MASK);
    return STEP_TAKEN;
}

static uint64_t frame_word(const struct walked_stack *stack, uint64_t fp, int64_t index)
{
    uint64_t word;

    return stack_memory_read(&stack->memory, fp + 8 * index, &word) ? word : 0;
}

// A thread that was interrupted need not have finished its frame, and then the stack is cut.
static enum step step_interpreted(struct hotspot_code *code, struct walked_stack *stack,
                                  const struct registers *callee, struct registers *caller)
{
    uint64_t fp = callee->values[ARCH_FP];
    uint64_t address = frame_word(stack, fp, FRAME_METHOD);
    const struct hotspot_method *method = hotspot_methods_find(&code->methods, address);
    uint64_t sender_sp = frame_word(stack, fp, FRAME_SENDER_SP);

    if (!registers_has(callee, ARCH_FP) || !method || sender_sp <= fp)
        return STEP_FAILED;
    walked_stack_insert(stack, stack->count,
                        hotspot_method_frame(&code->methods, method,
                                             frame_word(stack, fp, FRAME_BYTECODE) - method->code,
                                             false));
    // All interpreted frames return to the same few addresses.
    walked_stack_note_slot(stack, fp + (int64_t)8 * FRAME_METHOD, address);
    return return_through(stack, fp, sender_sp, caller);
}

// For a frame whose size is in doubt: the first of the likely places that holds a return address.
static enum step search_caller(struct hotspot_code *code, const struct walked_stack *stack,
                               const struct pc_site *site, const struct registers *callee,
                               bool is_return, struct registers *caller)
{
    uint64_t sp = callee->values[ARCH_SP], fp = callee->values[ARCH_FP];
    uint64_t end = sp + UINT64_C(8) * site->frame_words;
    bool may_lack_frame = !is_return && (site->return_word >= 0 || !site->frame_words);
    const uint64_t records[] = {may_lack_frame ? sp : 0, site->frame_words ? end - 16 : 0,
                                site->frame_words ? end - 8 : 0, fp};

    if (may_lack_frame && site->return_word != 1) {
        uint64_t pc =
            ARCH_CALL_PUSHES ? frame_word(stack, sp, 0) : callee->values[ARCH_RETURN_COLUMN];

        *caller = *callee;
        registers_set(caller, ARCH_PC, pc);
        registers_set(caller, ARCH_SP, sp + (ARCH_CALL_PUSHES ? 8 : 0));
        if (may_return_to(code, pc))
            return STEP_TAKEN;
    }
    FOR_EACH (record, records, ARRAY_LEN(records))
        if (return_through(stack, *record, *record + 16, caller) == STEP_TAKEN &&
            may_return_to(code, caller->values[ARCH_PC]))
            return STEP_TAKEN;
    return STEP_FAILED;
}

// A frame that is to be deoptimized returns to a handler, and keeps its true pc in itself.
static const struct pc_site *find_original(struct hotspot_code *code,
                                           const struct walked_stack *stack,
                                           const struct pc_site *site, uint64_t sp)
{
    const struct pc_site *original =
        find_site(code, frame_word(stack, sp + site->original_pc_at, 0));

    return original && original->blob == site->blob && original->is_call ? original : NULL;
}

enum step hotspot_code_step(struct hotspot_code *code, struct walked_stack *stack,
                            const struct registers *callee, bool is_return,
                            struct registers *caller)
{
    uint64_t pc = callee->values[ARCH_PC], sp = callee->values[ARCH_SP];

    if (pc == code->call_stub_return)
        return return_through(stack, callee->values[ARCH_FP], callee->values[ARCH_FP] + 16, caller);
    if (is_interpreted(code, pc))
        return step_interpreted(code, stack, callee, caller);

    const struct pc_site *site = find_site(code, pc);
    if (site && is_return && !site->is_call)
        site = find_original(code, stack, site, sp);
    if (!site)
        return STEP_FAILED;
    FOR_EACH (frame, site->frames, site->count)
        walked_stack_insert(stack, stack->count, *frame);

    uint64_t end = sp + UINT64_C(8) * site->frame_words;
    if (is_return && site->frame_words &&
        return_through(stack, end - 16, end, caller) == STEP_TAKEN) {
        uint64_t next = caller->values[ARCH_PC];

        if (may_return_to(code, next) ||
            (find_site(code, next) && find_original(code, stack, find_site(code, next), end)))
            return STEP_TAKEN;
    }
    return search_caller(code, stack, site, callee, is_return, caller);
}

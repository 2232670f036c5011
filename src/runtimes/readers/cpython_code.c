// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtimes/readers/cpython_code.h"

#include "base/hash.h"
#include "base/mem.h"
#include "runtimes/readers/cpython_objects.h"

#define BYTES_SIZE 16
#define BYTES_DATA 32
#define CODE_HANDLERS 40
#define MAX_TABLE_BYTES (64 << 10)
#define LOWEST_HEAP (4 << 20) // that of a program that is not a PIE; a count is far less
#define UNIT_BYTES 2          // of an instruction

// Of an entry in the table of locations, from 3.11 on.
enum {
    LOCATION_ONE_LINE = 10, // and the next two; it is this far past the line before
    LOCATION_NO_COLUMNS = 13,
    LOCATION_LONG = 14,
    LOCATION_NONE = 15,
};

static void free_code(void *value)
{
    struct cpython_code *code = value;

    text_unref(code->name);
    text_unref(code->file);
    free(code);
}

static void free_frame(void *frame)
{
    frame_unref(frame);
}

void cpython_codes_deinit(struct cpython_codes *codes)
{
    table_deinit_with(&codes->by_address, free_code);
    table_deinit_with(&codes->frames, free_frame);
    codes->bytes = 0;
}

static size_t table_size(struct target_memory *memory, uint64_t bytes)
{
    uint64_t size = bytes ? memory_word(memory, bytes + BYTES_SIZE) : 0;

    return MIN(size, MAX_TABLE_BYTES);
}

uint32_t cpython_code_check(struct target_memory *memory, const struct python_layout *layout,
                            uint64_t code)
{
    return python_check(
        memory_word(memory, memory_word(memory, code + layout->name) + PYTHON_STRING_HASH),
        memory_word(memory, code + layout->file), memory_int(memory, code + layout->first_line));
}

// The allocator links free blocks through what was their count of references.
static bool is_freed(struct target_memory *memory, uint64_t object)
{
    uint64_t references = memory_word(memory, object);

    return !references || (references >> 32 && !(references >> 48) && references % 16 == 0) ||
           (references >= LOWEST_HEAP && references >> 24 == object >> 24);
}

static struct cpython_code *read_code(const struct runtime_reader *reader,
                                      const struct cpython_layout *layout,
                                      const struct python_frame *frame)
{
    const struct python_layout *at = &layout->process.layout;
    struct target_memory *memory = reader->memory;
    unsigned failures = memory->failures;
    uint32_t first_line = memory_int(memory, frame->code + at->first_line);

    if (memory_word(memory, frame->code + PY_OBJECT_TYPE) != layout->code_type ||
        cpython_code_check(memory, at, frame->code) != frame->check)
        return NULL;

    // Of one that has been freed, only what the check has vouched for can be believed.
    bool is_whole = !is_freed(memory, frame->code);
    uint64_t name = memory_word(memory, frame->code + (is_whole ? layout->name : at->name));
    uint64_t file = is_whole ? memory_word(memory, frame->code + at->file) : 0;
    uint64_t lines = is_whole ? memory_word(memory, frame->code + layout->lines) : 0;
    uint64_t handlers =
        is_whole && at->minor >= 11 ? memory_word(memory, frame->code + CODE_HANDLERS) : 0;
    size_t lines_size = table_size(memory, lines), handlers_size = table_size(memory, handlers);
    struct cpython_code *code = mem_alloc(1, sizeof(*code) + lines_size + handlers_size);

    code->name = cpython_string(memory, at->minor, name);
    code->file = file ? reader_share(reader, cpython_string(memory, at->minor, file)) : NULL;
    code->first_line = is_whole ? first_line : 0;
    code->local_count = memory_int(memory, frame->code + at->first_line + 4);
    code->lines_size = lines_size;
    code->handlers_size = handlers_size;
    memory_read(memory, lines + BYTES_DATA, code->tables, lines_size);
    memory_read(memory, handlers + BYTES_DATA, code->tables + lines_size, handlers_size);
    if (code->name && memory->failures == failures)
        return code;
    free_code(code);
    return NULL;
}

const struct cpython_code *cpython_codes_find(struct cpython_codes *codes,
                                              const struct runtime_reader *reader,
                                              const struct cpython_layout *layout,
                                              const struct python_frame *frame)
{
    uint64_t key = hash_mix(frame->code, frame->check);
    struct cpython_code *code = table_get(&codes->by_address, key);

    if (code)
        return code;
    if (codes->bytes > READER_MAX_CACHED_BYTES)
        cpython_codes_deinit(codes);
    code = read_code(reader, layout, frame);
    if (code) {
        table_add(&codes->by_address, key, code);
        codes->bytes += READER_ENTRY_BYTES + sizeof(*code) + code->name->length + code->lines_size +
                        code->handlers_size;
    }
    return code;
}

static uint64_t bytecode_offset(const struct cpython_layout *layout, uint32_t instruction)
{
    unsigned minor = layout->process.layout.minor;
    int64_t offset = (int32_t)instruction;

    // Before its first instruction, a frame is at -1.
    return MAX(minor == 10 ? offset * UNIT_BYTES : offset - layout->bytecode, 0);
}

const struct frame *cpython_codes_frame(struct cpython_codes *codes,
                                        const struct runtime_reader *reader,
                                        const struct cpython_layout *layout,
                                        const struct python_frame *frame)
{
    uint64_t key = hash_mix(hash_mix(frame->code, frame->check), frame->instruction);
    const struct frame *named = table_get(&codes->frames, key);

    if (named)
        return named;

    const struct cpython_code *code = cpython_codes_find(codes, reader, layout, frame);
    if (!code)
        return reader_frame(reader, LANGUAGE_PYTHON, NULL, NULL, 0);
    // What checks the result of an __init__() has its name for a file.
    if (text_equal(code->name, code->file) && !strcmp(code->name->chars, "__init__"))
        return NULL;
    named = reader_frame(reader, LANGUAGE_PYTHON, code->name, code->file,
                         cpython_find_line(cursor_over(code->tables, code->lines_size),
                                           layout->process.layout.minor, code->first_line,
                                           bytecode_offset(layout, frame->instruction)));
    if (codes->bytes <= READER_MAX_CACHED_BYTES) {
        table_add(&codes->frames, key, (void *)frame_ref(named));
        codes->bytes += READER_ENTRY_BYTES + sizeof(*named);
    }
    return named;
}

// Pairs of a step in the bytecode and a step in lines. In 3.9 a line starts after its step.
static uint32_t find_line_in_pairs(struct cursor table, unsigned minor, uint32_t line,
                                   uint64_t offset)
{
    for (uint64_t end = 0; table.left >= 2;) {
        end += cursor_u8(&table);

        int8_t step = (int8_t)cursor_u8(&table);
        if (minor == 9 && offset < end)
            return line;
        if (minor == 9 || step != INT8_MIN)
            line += step;
        if (offset < end)
            return step == INT8_MIN ? 0 : line;
    }
    return minor == 9 ? line : 0;
}

// Six bits a byte, lowest first, and the sign in the lowest of all.
static uint32_t read_line_step(struct cursor *table)
{
    uint32_t value = 0;

    for (unsigned shift = 0, byte = 64; byte & 64 && shift < 32; shift += 6) {
        byte = cursor_u8(table);
        value |= (byte & 63) << shift;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

uint32_t cpython_find_line(struct cursor table, unsigned minor, uint32_t first_line,
                           uint64_t offset)
{
    uint32_t line = first_line;

    if (minor < 11)
        return find_line_in_pairs(table, minor, line, offset);
    for (uint64_t end = 0; table.left;) {
        uint8_t head = cursor_u8(&table);
        unsigned form = head >> 3 & 15;

        // Only an entry's first byte has this bit. The others give columns.
        if (!(head & 128))
            continue;
        if (form == LOCATION_NO_COLUMNS || form == LOCATION_LONG)
            line += read_line_step(&table);
        else if (form >= LOCATION_ONE_LINE && form != LOCATION_NONE)
            line += form - LOCATION_ONE_LINE;
        end += (uint64_t)((head & 7) + 1) * UNIT_BYTES;
        if (offset < end)
            return form == LOCATION_NONE ? 0 : line;
    }
    return 0;
}

// Six bits a byte, highest first.
static uint64_t read_handler_number(struct cursor *handlers)
{
    uint64_t value = 0;

    for (unsigned byte = 64; byte & 64;) {
        byte = cursor_u8(handlers);
        value = value << 6 | (byte & 63);
    }
    return value;
}

uint64_t cpython_find_depth(struct cursor handlers, uint64_t offset)
{
    while (handlers.left) {
        uint64_t start = read_handler_number(&handlers);
        uint64_t length = read_handler_number(&handlers);

        read_handler_number(&handlers); // where the handler is

        uint64_t depth = read_handler_number(&handlers) >> 1;
        if (offset / UNIT_BYTES - start < length)
            return depth;
    }
    return 0;
}

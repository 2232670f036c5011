// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/unwind/go_table.h"

#include "base/cursor.h"
#include "base/mem.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define FLAG_TOP_FRAME 1
#define FLAG_WRITES_SP 2
#define MAX_FRAME_TABLE_BYTES 8192
#define MAX_FRAME_BYTES (1 << 30)
#define MAX_SEARCHED_BYTES (4 << 20)
#define PROLOGUE_BYTES 16
#define LAST_ADJUSTMENT_BYTES 4
#define RUNTIME_FUNCTIONS 8192
#define RUNTIME_NAME_BYTES (512 << 10)

struct header {
    uint32_t magic;
    uint8_t padding[2], instruction_size, pointer_size;
    uint64_t function_count, file_count, text_address;
    uint64_t names, units, files, pc_values, functions; // offsets from the header
};

struct module_record {
    uint64_t table, names, slices[17], buckets, first_pc, last_pc, text;
};

struct function {
    uint32_t entry; // from text_address
    uint32_t name, argument_bytes, defer_return, frame_table;
    uint8_t rest[24];
};

static bool find_function(const struct go_table *table, const struct file *file, uint64_t address,
                          struct function *out)
{
    uint64_t wanted = address - table->text_address;
    uint64_t low = 0, high = table->function_count;

    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        struct {
            uint32_t entry, record, next_entry;
        } row;

        if (!file_read(file, table->functions + middle * 8, &row, sizeof(row)))
            return false;
        if (wanted < row.entry)
            high = middle;
        else if (wanted >= row.next_entry)
            low = middle + 1;
        else
            return file_read(file, table->functions + row.record, out, sizeof(*out)) &&
                   out->entry == row.entry;
    }
    return false;
}

// Negative if the function's table does not reach the address, as for C code linked in between.
static int64_t frame_size(const struct go_table *table, const struct file *file,
                          const struct function *function, uint64_t address)
{
    uint8_t bytes[MAX_FRAME_TABLE_BYTES];
    struct cursor cursor =
        cursor_over(bytes, file_read_some(file, table->pc_values + function->frame_table, bytes,
                                          sizeof(bytes)));
    uint64_t end = table->text_address + function->entry;
    int64_t size = -1;

    // Pairs of a zigzag change in the size, and the length of the code for which it holds.
    while (function->frame_table) {
        uint32_t change = cursor_varint(&cursor);

        size += change & 1 ? -(int64_t)(change >> 1) - 1 : change >> 1;
        end += cursor_varint(&cursor) * table->instruction_size;
        if (!change || cursor.failed)
            break;
        if (address < end)
            return size <= MAX_FRAME_BYTES ? size : -1;
    }
    return -1;
}

bool go_table_name(const struct go_table *table, const struct file *file, uint64_t address,
                   char *out, size_t size)
{
    struct function function;

    return find_function(table, file, address, &function) &&
           frame_size(table, file, &function, address) >= 0 &&
           file_read_string(file, table->names + function.name, out, size) && *out;
}

// Of a function that sets the stack pointer.
static enum rule_kind kind_of_switch(const struct go_table *table, const struct file *file,
                                     const struct function *function)
{
    static const struct {
        const char *name;
        enum rule_kind kind;
    } kinds[] = {
        {"runtime.systemstack", RULE_GO_SYSTEM_STACK},
        {"runtime.asmcgocall", RULE_GO_C_CALL},
        {"runtime.morestack", RULE_GO_GROWTH},
        {"runtime.mcall", RULE_OUTERMOST}, // the scheduler runs for no goroutine
        {"runtime.nanotime1", RULE_GO_VDSO},
        {"runtime.walltime", RULE_GO_VDSO},
        {"runtime.vgetrandom1", RULE_GO_VDSO},
        {"time.now", RULE_GO_VDSO},
    };
    char name[32];

    if (file_read_string(file, table->names + function->name, name, sizeof(name)))
        FOR_EACH (known, kinds, ARRAY_LEN(kinds))
            if (!strcmp(name, known->name))
                return known->kind;
    return RULE_STOP;
}

bool go_table_rule(const struct go_table *table, const struct file *file, uint64_t address,
                   struct unwind_rule *rule)
{
    struct function function;

    if (!find_function(table, file, address, &function))
        return false;
    int32_t size = (int32_t)frame_size(table, file, &function, address);
    uint8_t flags = ((const uint8_t *)&function)[table->flags_at];

    if (size < 0)
        return false;
    rule->kind = flags & FLAG_WRITES_SP ? kind_of_switch(table, file, &function) : RULE_MOVES;
    if (flags & FLAG_TOP_FRAME)
        rule->kind = RULE_OUTERMOST;
    // At either end the frame pointer is the caller's, and the stack is not switched.
    if (rule->kind == RULE_GO_VDSO &&
        (address - table->text_address - function.entry < PROLOGUE_BYTES ||
         frame_size(table, file, &function, address + LAST_ADJUSTMENT_BYTES) <= 0))
        rule->kind = RULE_MOVES;
    if (!size) {
        rule_add_leaf(rule);
        return true;
    }

    // The frame pointer points to the word below the return address.
    unsigned base = rule->kind == RULE_GO_VDSO ? ARCH_FP : ARCH_SP;
    int32_t slot = base == ARCH_FP ? 8 : ARCH_CALL_PUSHES ? size : 0;

    rule_add(rule, MOVE_LOAD, ARCH_PC, base, slot);
    rule_add(rule, MOVE_VALUE, ARCH_SP, base, slot + (ARCH_CALL_PUSHES ? 8 : size));
    rule_add(rule, MOVE_LOST, ARCH_FP, 0, 0);
    return true;
}

bool go_table_find(const struct go_table *table, const struct file *file, const char *name,
                   struct symbol_extent *out)
{
    size_t count = MIN(table->function_count, RUNTIME_FUNCTIONS), size = strlen(name) + 1;
    uint32_t *rows = file_read_copy(file, table->functions, count * 8 + 4);
    char *names = mem_resize(NULL, 1, RUNTIME_NAME_BYTES);
    size_t names_size = file_read_some(file, table->names, names, RUNTIME_NAME_BYTES);
    bool found = false;

    for (size_t i = 0; rows && i < count && !found; i++) {
        struct function function;

        if (!file_read(file, table->functions + rows[2 * i + 1], &function, sizeof(function)))
            break;
        found = function.name + size <= names_size && !memcmp(names + function.name, name, size);
        *out = (struct symbol_extent){table->text_address + rows[2 * i],
                                      rows[2 * i + 2] - rows[2 * i]};
    }
    free(names);
    free(rows);
    return found;
}

static bool starts_at_entry(const struct go_table *table, const struct file *file, uint64_t entry)
{
    struct function function;
    char name[64];

    return find_function(table, file, entry, &function) &&
           table->text_address + function.entry == entry &&
           go_table_name(table, file, entry, name, sizeof(name)) && !strncmp(name, "_rt0_", 5);
}

// The runtime's own record of the program. It has a section from Go 1.26 on, and was among the
// variables before. All zeros if there is none, or the linker has left it to relocations.
static struct module_record find_module_record(const struct file *file,
                                               const struct elf_layout *layout)
{
    struct elf_range text = layout->parts[ELF_TEXT];
    struct elf_range range =
        layout->parts[layout->parts[ELF_GO_MODULE].size ? ELF_GO_MODULE : ELF_GO_DATA];
    size_t size = MIN(range.size, MAX_SEARCHED_BYTES);
    uint8_t *bytes = size ? file_read_copy(file, range.offset, size) : NULL;
    struct module_record record, found = {0};

    for (size_t at = 0; bytes && !found.table && at + sizeof(record) <= size; at += 8) {
        memcpy(&record, bytes + at, sizeof(record));
        if (record.text - text.address < text.size && record.text == record.first_pc &&
            record.names > record.table && record.names - record.table < 2 * sizeof(struct header))
            found = record;
    }
    free(bytes);
    return found;
}

void go_table_read(const struct file *file, const struct elf_layout *layout, struct go_table *out)
{
    struct elf_range range = layout->parts[ELF_GO_TABLE];
    struct header header;

    *out = (struct go_table){0};
    // A C linker merges the table of a relocatable program into another section.
    if (!range.size) {
        uint64_t address = find_module_record(file, layout).table;
        const struct elf_segment *segment = address ? elf_layout_segment(layout, address) : NULL;

        if (segment)
            range = (struct elf_range){address, elf_layout_offset(layout, address),
                                       segment->range.size};
    }
    if (range.size < sizeof(header) || !file_read(file, range.offset, &header, sizeof(header)) ||
        (header.magic != MAGIC_1_18 && header.magic != MAGIC_1_20) || header.pointer_size != 8 ||
        header.function_count > range.size / 8)
        return;
    *out = (struct go_table){
        .function_count = header.function_count,
        .text_address = header.text_address ?: find_module_record(file, layout).text,
        .names = range.offset + header.names,
        .pc_values = range.offset + header.pc_values,
        .functions = range.offset + header.functions,
        .instruction_size = header.instruction_size,
        .flags_at = header.magic == MAGIC_1_18 ? 37 : 41,
    };
    if (out->text_address)
        return;
    // The address is left to a relocation. It is that of .text only if no C code comes first.
    out->text_address = layout->parts[ELF_TEXT].address;
    if (!starts_at_entry(out, file, layout->entry))
        out->function_count = 0;
}

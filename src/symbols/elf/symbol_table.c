// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/elf/symbol_table.h"

#include <elf.h>
#include <string.h>

#include "base/mem.h"

#define MAX_SYMBOLS (2 << 20)
#define MAX_COPIED_NAME_BYTES (128 << 10)
#define SYMBOLS_PER_READ 2048
// How far a lookup goes back, over aliases and symbols that lie inside another.
#define MAX_NEIGHBOURS 64
#define NAME_BITS 29

struct elf_symbol {
    uint64_t address;
    uint32_t size;
    uint32_t name : NAME_BITS;
    uint32_t is_function : 1;
    uint32_t is_ifunc : 1;
    uint32_t is_weak : 1;
};

struct symbol_table {
    struct elf_symbol *symbols;
    size_t count;
    struct elf_range names;
    // One of these holds the names.
    char *copied_names;
    struct file *file;
};

static bool is_wanted(const Elf64_Sym *symbol, uint64_t names_size)
{
    unsigned type = ELF64_ST_TYPE(symbol->st_info);

    // Assembly code often has a size and no type.
    return (type == STT_FUNC || type == STT_GNU_IFUNC ||
            ((type == STT_OBJECT || type == STT_NOTYPE) && symbol->st_size)) &&
           symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS && symbol->st_name &&
           symbol->st_name < MIN(names_size, 1U << NAME_BITS) && symbol->st_size <= UINT32_MAX;
}

static size_t symbol_size(const struct elf_layout *layout)
{
    return layout->is_32_bit ? sizeof(Elf32_Sym) : sizeof(Elf64_Sym);
}

static Elf64_Sym widen(const Elf32_Sym *symbol)
{
    return (Elf64_Sym){symbol->st_name,  symbol->st_info,  symbol->st_other,
                       symbol->st_shndx, symbol->st_value, symbol->st_size};
}

// libelf would hold the whole section in memory, at 24 bytes a symbol.
static void read_symbols(struct symbol_table *table, const struct file *file,
                         const struct elf_layout *layout, uint64_t offset, size_t total)
{
    size_t size = symbol_size(layout);
    Elf64_Sym *batch = mem_alloc(SYMBOLS_PER_READ, sizeof(*batch));

    for (size_t done = 0; done < total; done += SYMBOLS_PER_READ) {
        size_t count = MIN(total - done, SYMBOLS_PER_READ);

        if (!file_read(file, offset + done * size, batch, count * size))
            break;
        for (size_t i = 0; i < count; i++) {
            Elf64_Sym symbol = layout->is_32_bit ? widen((Elf32_Sym *)batch + i) : batch[i];

            if (is_wanted(&symbol, table->names.size))
                table->symbols[table->count++] =
                    (struct elf_symbol){symbol.st_value,
                                        symbol.st_size,
                                        symbol.st_name,
                                        ELF64_ST_TYPE(symbol.st_info) == STT_FUNC,
                                        ELF64_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC,
                                        ELF64_ST_BIND(symbol.st_info) == STB_WEAK};
        }
    }
    free(batch);
}

static int compare_symbols(const void *a, const void *b)
{
    return COMPARE(((const struct elf_symbol *)a)->address,
                   ((const struct elf_symbol *)b)->address);
}

struct symbol_table *symbol_table_load(struct file *file, const struct elf_layout *layout,
                                       enum elf_part part)
{
    uint64_t total = layout->parts[part].size / symbol_size(layout);

    if (!total || total > MAX_SYMBOLS || layout->parts[part].size > (uint64_t)file->status.st_size)
        return NULL;
    struct symbol_table *table = NEW(struct symbol_table);

    table->names = layout->parts[part + 1];
    table->symbols = mem_resize(NULL, total, sizeof(struct elf_symbol));
    read_symbols(table, file, layout, layout->parts[part].offset, total);
    if (table->names.size <= MAX_COPIED_NAME_BYTES)
        table->copied_names = file_read_copy(file, table->names.offset, table->names.size);
    else
        table->file = file_ref(file);
    if (!table->count || (!table->copied_names && !table->file) || !file_is_intact(file)) {
        symbol_table_destroy(table);
        return NULL;
    }
    table->symbols = mem_resize(table->symbols, table->count, sizeof(struct elf_symbol));
    mem_sort(table->symbols, table->count, sizeof(struct elf_symbol), compare_symbols);
    return table;
}

void symbol_table_destroy(struct symbol_table *table)
{
    if (!table)
        return;
    file_unref(table->file);
    free(table->copied_names);
    free(table->symbols);
    free(table);
}

size_t symbol_table_bytes(const struct symbol_table *table)
{
    if (!table)
        return 0;
    return table->count * sizeof(struct elf_symbol) + MIN(table->names.size, MAX_COPIED_NAME_BYTES);
}

static bool read_name(const struct symbol_table *table, const struct elf_symbol *symbol, char *out)
{
    static const char glibc_internal[] = "__GI_";
    const size_t prefix = sizeof(glibc_internal) - 1;
    size_t room = MIN(SYMBOL_MAX_NAME, table->names.size - symbol->name);

    if (table->file ? !file_read_string(table->file, table->names.offset + symbol->name, out, room)
                    : !memccpy(out, table->copied_names + symbol->name, 0, room))
        return false;
    *strchrnul(out, '@') = '\0';
    if (!strncmp(out, glibc_internal, prefix))
        memmove(out, out + prefix, strlen(out + prefix) + 1);
    return *out;
}

// The public name has the fewest leading underscores, and then is the shortest.
static bool is_better(const char *name, const char *other)
{
    int order = COMPARE(strspn(name, "_"), strspn(other, "_"));

    if (!order)
        order = COMPARE(strlen(name), strlen(other));
    return (order ? order : strcmp(name, other)) < 0;
}

bool symbol_table_find(const struct symbol_table *table, uint64_t address, struct symbol_match *out)
{
    size_t low = table ? COUNT_UP_TO(table->symbols, table->count, address, address) : 0;
    char name[SYMBOL_MAX_NAME];
    bool found = false;

    for (size_t back = 1; back <= MIN(low, MAX_NEIGHBOURS); back++) {
        const struct elf_symbol *symbol = &table->symbols[low - back];

        if (found && symbol->address != out->address)
            break;
        // A symbol without a size names its first byte alone.
        if (address - symbol->address >= MAX(symbol->size, 1) || !read_name(table, symbol, name))
            continue;
        if (!found || is_better(name, out->name))
            memcpy(out->name, name, strlen(name) + 1);
        out->address = symbol->address;
        out->size = symbol->size;
        found = true;
    }
    return found && (!table->file || file_is_intact(table->file));
}

static void visit_range(const struct symbol_table *table, size_t first, size_t end,
                        symbol_visitor *visit, void *context)
{
    struct symbol_match match;

    FOR_EACH (symbol, table->symbols + first, end - first) {
        match.address = symbol->address;
        match.size = symbol->size;
        match.is_weak = symbol->is_weak;
        if ((symbol->is_function || symbol->is_ifunc) && read_name(table, symbol, match.name))
            visit(context, &match, symbol->is_ifunc);
    }
}

void symbol_table_visit_functions(const struct symbol_table *table, symbol_visitor *visit,
                                  void *context)
{
    if (table)
        visit_range(table, 0, table->count, visit, context);
}

void symbol_table_visit_aliases(const struct symbol_table *table, uint64_t address,
                                symbol_visitor *visit, void *context)
{
    size_t end = COUNT_UP_TO(table->symbols, table->count, address, address), first = end;

    while (first && end - first < MAX_NEIGHBOURS && table->symbols[first - 1].address == address)
        first--;
    if (end - first > 1)
        visit_range(table, first, end, visit, context);
}

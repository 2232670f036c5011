// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/kernel/kallsyms.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "symbols/kernel/extents.h"

#define MAX_LINE_BYTES 1024
#define MAX_SYMBOLS (1 << 20)
#define MAX_CACHED_NAMES 16384
#define MAX_FUNCTION_BYTES (256 << 10)
// Hidden addresses read as 0, but so do those of the first few per-CPU symbols.
#define LINES_TO_CHECK 64
#define EXTENTS_LIFE_NS NS_PER_S
#define RETRY_NS (250 * NS_PER_MS)
#define RELOAD_GAP_NS (10 * NS_PER_S)
#define SMALLEST_PAGE_BYTES 4096

enum origin {
    ORIGIN_NONE, // only ends the function before it
    ORIGIN_CORE,
    ORIGIN_LOADABLE, // a module or a BPF program
};

struct kernel_symbol {
    uint64_t address;
    uint32_t name : 30;
    uint32_t origin : 2;
} __attribute__((packed));

struct kernel_symbols {
    char *path;
    bool is_live; // the running kernel's, in which code comes and goes
    VECTOR(struct kernel_symbol) table;
    VECTOR(char) names;
    uint64_t tried_ns; // to load it; 0 until then
    bool is_loaded;    // and whole
    uint64_t scheduler_start;
    uint64_t scheduler_end;
    uint64_t text_start;
    uint64_t text_end; // the functions outside these ran at boot, and their memory is reused
    uint64_t time_ns;
    struct dynamic_code announced;
    struct patched_text text;
    struct kernel_extents at_load;
    struct kernel_extents present;
    uint64_t present_ns;
    struct table core_names; // texts, by address
    struct text_pool texts;
};

struct kallsyms_line {
    uint64_t address;
    enum origin origin;
    const char *name;
    size_t name_length;
};

struct kernel_symbols *kernel_symbols_create(const char *path)
{
    struct kernel_symbols *symbols = NEW(struct kernel_symbols);

    symbols->path = mem_strdup(path ? path : "/proc/kallsyms");
    symbols->is_live = !path;
    symbols->time_ns = UINT64_MAX;
    return symbols;
}

void kernel_symbols_destroy(struct kernel_symbols *symbols)
{
    if (!symbols)
        return;
    VECTOR_FREE(&symbols->table);
    VECTOR_FREE(&symbols->names);
    VECTOR_FREE(&symbols->at_load.list);
    VECTOR_FREE(&symbols->present.list);
    dynamic_code_deinit(&symbols->announced);
    patched_text_deinit(&symbols->text);
    table_deinit(&symbols->core_names);
    text_pool_deinit(&symbols->texts);
    free(symbols->path);
    free(symbols);
}

// "ADDRESS TYPE NAME\t[MODULE]". False if it is malformed or its address is hidden.
static bool parse_line(const char *text, struct kallsyms_line *line)
{
    char *at;

    line->address = strtoull(text, &at, 16);
    if (!line->address || at[0] != ' ' || !at[1] || at[2] != ' ')
        return false;
    line->name = at + 3;
    line->name_length = strcspn(line->name, ". \t\n");
    if (!strchr("tTwW", at[1]) || !strncmp(line->name, "_etext\n", 7) ||
        !strncmp(line->name, "_einittext\n", 11))
        line->origin = ORIGIN_NONE;
    else
        line->origin = strchr(line->name, '[') ? ORIGIN_LOADABLE : ORIGIN_CORE;
    // The padding before each function has a symbol, which would double the table.
    return line->name_length && strncmp(line->name, "__pfx_", 6) != 0;
}

bool kernel_symbols_available(struct kernel_symbols *symbols)
{
    FILE *file = fopen(symbols->path, "re");
    char text[MAX_LINE_BYTES];
    bool available = false;
    struct kallsyms_line line;

    if (!file)
        return false;
    for (int i = 0; !available && i < LINES_TO_CHECK && fgets(text, sizeof(text), file); i++)
        available = parse_line(text, &line);
    fclose(file);
    return available;
}

static void add_symbol(struct kernel_symbols *symbols, const struct kallsyms_line *line)
{
    size_t count = symbols->table.count;

    if (!strncmp(line->name, "_stext\n", 7))
        symbols->text_start = line->address;
    if (!strncmp(line->name, "_etext\n", 7))
        symbols->text_end = line->address;
    if (!strncmp(line->name, "__sched_text_", 13)) {
        *(line->name[13] == 's' ? &symbols->scheduler_start : &symbols->scheduler_end) =
            line->address;
        return;
    }
    // A data symbol only ends the function before it, so of a run of them the first is enough.
    if (line->origin == ORIGIN_NONE && count &&
        symbols->table.items[count - 1].origin == ORIGIN_NONE)
        return;
    VECTOR_PUSH(&symbols->table,
                (struct kernel_symbol){line->address, symbols->names.count, line->origin});
    if (line->origin == ORIGIN_NONE)
        return;
    FOR_EACH (c, line->name, line->name_length)
        VECTOR_PUSH(&symbols->names, *c);
    VECTOR_PUSH(&symbols->names, '\0');
}

// Lookups take the last of the aliases, so that is the one that kallsyms puts first and the kernel
// itself prints. A boundary gives way to a function at the same address.
static int compare_symbols(const void *left, const void *right)
{
    const struct kernel_symbol *a = left, *b = right;
    int order = COMPARE(a->address, b->address);

    if (!order)
        order = COMPARE(a->origin != ORIGIN_NONE, b->origin != ORIGIN_NONE);
    return order ? order : COMPARE((uint32_t)b->name, (uint32_t)a->name);
}

static void load(struct kernel_symbols *symbols)
{
    FILE *file = fopen(symbols->path, "re");
    char text[MAX_LINE_BYTES];
    struct kallsyms_line line;

    symbols->tried_ns = clock_now_ns();
    if (!file)
        return;
    if (symbols->is_live)
        kernel_extents_read(&symbols->at_load);
    symbols->table.count = symbols->names.count = 0;
    while (symbols->table.count < MAX_SYMBOLS && fgets(text, sizeof(text), file))
        if (parse_line(text, &line))
            add_symbol(symbols, &line);
    symbols->is_loaded = !ferror(file);
    // In a partial list, the last symbol would name every address after it.
    if (!symbols->is_loaded)
        symbols->table.count = 0;
    fclose(file);
    VECTOR_SORT(&symbols->table, compare_symbols);
}

bool kernel_symbols_load(struct kernel_symbols *symbols)
{
    if (!symbols->is_loaded &&
        (!symbols->tried_ns || clock_now_ns() - symbols->tried_ns > RETRY_NS))
        load(symbols);
    return symbols->is_loaded;
}

static const struct kernel_symbol *find(const struct kernel_symbols *symbols, uint64_t address)
{
    size_t low = COUNT_UP_TO(symbols->table.items, symbols->table.count, address, address);
    const struct kernel_symbol *symbol = low ? &symbols->table.items[low - 1] : NULL;

    if (!symbol || symbol->origin == ORIGIN_NONE || address - symbol->address >= MAX_FUNCTION_BYTES)
        return NULL;
    return symbol;
}

static bool was_loaded(const struct kernel_symbols *symbols, const struct kernel_extent *extent)
{
    const struct kernel_extent *then = kernel_extents_find(&symbols->at_load, extent->start);

    return then && then->start == extent->start && then->identity == extent->identity;
}

// For modules, and code that no record has announced. A symbol counts only if it belongs to what is
// at the address now.
static const struct kernel_symbol *find_loadable(struct kernel_symbols *symbols, uint64_t address)
{
    uint64_t now_ns = clock_now_ns();

    if (!symbols->present_ns || now_ns - symbols->present_ns > EXTENTS_LIFE_NS) {
        kernel_extents_read(&symbols->present);
        symbols->present_ns = now_ns;
    }
    const struct kernel_extent *extent = kernel_extents_find(&symbols->present, address);

    if (extent && !was_loaded(symbols, extent) && now_ns - symbols->tried_ns > RELOAD_GAP_NS)
        load(symbols);
    const struct kernel_symbol *symbol = find(symbols, address);

    if (!symbol || !extent || !was_loaded(symbols, extent) || symbol->address < extent->start)
        return NULL;
    return symbol;
}

const struct text *kernel_symbols_name(struct kernel_symbols *symbols, uint64_t address)
{
    const struct text *text = table_get(&symbols->core_names, address);

    if (text)
        return text;
    kernel_symbols_load(symbols);
    const struct kernel_symbol *symbol = find(symbols, address);
    bool is_fixed = symbol && (symbol->origin == ORIGIN_CORE || !symbols->is_live);

    if (!is_fixed) {
        const struct dynamic_code_record *record =
            dynamic_code_find(&symbols->announced, address, symbols->time_ns);

        if (record)
            return text_intern(&symbols->texts, record->name->chars, record->name->length);
        symbol = symbols->is_live && symbols->table.count ? find_loadable(symbols, address) : NULL;
    }
    text = text_intern_string(&symbols->texts,
                              symbol ? symbols->names.items + symbol->name : "[kernel]");
    if (is_fixed && symbols->core_names.count < MAX_CACHED_NAMES)
        table_add(&symbols->core_names, address, (void *)text);
    return text;
}

bool kernel_symbols_in_scheduler(struct kernel_symbols *symbols, uint64_t address)
{
    kernel_symbols_load(symbols);
    return address >= symbols->scheduler_start && address < symbols->scheduler_end;
}

bool kernel_symbols_in_core(struct kernel_symbols *symbols, uint64_t address)
{
    kernel_symbols_load(symbols);

    const struct kernel_symbol *symbol = find(symbols, address);
    return symbol && symbol->origin == ORIGIN_CORE;
}

uint64_t kernel_symbols_offset(const struct kernel_symbols *symbols, uint64_t address)
{
    return address - symbols->text_start;
}

void kernel_symbols_set_time(struct kernel_symbols *symbols, uint64_t time_ns)
{
    symbols->time_ns = time_ns;
}

void kernel_symbols_programs_changed(struct kernel_symbols *symbols)
{
    symbols->present_ns = 0;
}

void kernel_symbols_announce(struct kernel_symbols *symbols, struct dynamic_code_record record)
{
    if (symbols->text.start - record.start < record.size)
        patched_text_forget(&symbols->text);
    dynamic_code_add(&symbols->announced, record);
}

void kernel_symbols_note_gap(struct kernel_symbols *symbols)
{
    dynamic_code_deinit(&symbols->announced);
    patched_text_forget(&symbols->text);
    kernel_symbols_programs_changed(symbols);
}

struct patched_text *kernel_symbols_text(struct kernel_symbols *symbols)
{
    return &symbols->text;
}

uint64_t kernel_symbols_address(struct kernel_symbols *symbols, const char *name)
{
    kernel_symbols_load(symbols);
    VECTOR_FOR_EACH (symbol, &symbols->table)
        if (symbol->origin != ORIGIN_NONE && !strcmp(symbols->names.items + symbol->name, name))
            return symbol->address;
    return 0;
}

// kallsyms gives no sizes, so a function ends where the next symbol starts.
static uint64_t end_of(const struct kernel_symbols *symbols, const struct kernel_symbol *symbol,
                       uint64_t address)
{
    const struct kernel_symbol *next = symbol + 1;
    bool is_last = next == symbols->table.items + symbols->table.count;
    uint64_t end = is_last ? UINT64_MAX : next->address;

    if (symbol->origin == ORIGIN_CORE)
        return symbol->address < symbols->text_start ? 0 : MIN(end, symbols->text_end);

    const struct kernel_extent *extent = kernel_extents_find(&symbols->present, address);
    if (!extent)
        return 0;

    uint64_t extent_end = extent->start + extent->size;
    // A module's data follows its last function, but on another page.
    if (extent->is_module && (end >= extent_end || next->origin == ORIGIN_NONE))
        end = MIN(end, (address | (SMALLEST_PAGE_BYTES - 1)) + 1);
    return MIN(end, extent_end);
}

bool kernel_symbols_function(struct kernel_symbols *symbols, uint64_t address, uint64_t *start,
                             uint64_t *size)
{
    const struct dynamic_code_record *record =
        dynamic_code_find(&symbols->announced, address, UINT64_MAX);

    if (record) {
        *start = record->start;
        *size = record->size;
        return true;
    }
    symbols->present_ns = 0;

    const struct kernel_symbol *symbol = kernel_symbols_in_core(symbols, address)
                                             ? find(symbols, address)
                                             : find_loadable(symbols, address);
    uint64_t end = symbol ? end_of(symbols, symbol, address) : 0;

    if (end <= address)
        return false;
    *start = symbol->address;
    *size = end - *start;
    return true;
}

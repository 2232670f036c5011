// SPDX-License-Identifier: GPL-2.0-or-later
#include "debuginfo/dwarf_lines.h"

#include <dwarf.h>

// Linkers give the code that they drop an address below this.
#define LEAST_CODE_ADDRESS 2

struct die_range {
    uint64_t start;
    uint64_t end;
    Dwarf_Die die;
};

// The first range stands for all code that was dropped.
static void add_ranges(die_ranges *ranges, Dwarf_Die *die)
{
    Dwarf_Addr base, start, end;

    if (!ranges->count)
        VECTOR_PUSH(ranges, (struct die_range){0});
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start < LEAST_CODE_ADDRESS)
            ranges->items[0].end = MAX(ranges->items[0].end, end);
        else if (start < end)
            VECTOR_PUSH(ranges, (struct die_range){start, end, *die});
}

// Of equal copies of a function the linker keeps the first, so that one comes last.
static int compare_ranges(const void *left, const void *right)
{
    const struct die_range *a = left, *b = right;

    return COMPARE(a->start, b->start) ?: COMPARE((uintptr_t)b->die.addr, (uintptr_t)a->die.addr);
}

static Dwarf_Die *find_in(const die_ranges *ranges, uint64_t address)
{
    size_t count = COUNT_UP_TO(ranges->items, ranges->count, start, address);

    return count > 1 && address < ranges->items[count - 1].end ? &ranges->items[count - 1].die
                                                               : NULL;
}

// libdw's own lookup needs .debug_aranges, which clang does not write.
void dwarf_lines_init(struct dwarf_lines *lines, Dwarf *dwarf)
{
    Dwarf_Die die;

    *lines = (struct dwarf_lines){0};
    for (Dwarf_CU *unit = NULL; !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL);)
        add_ranges(&lines->units, &die);
    VECTOR_SORT(&lines->units, compare_ranges);
}

static int add_function(Dwarf_Die *die, void *ranges)
{
    add_ranges(ranges, die);
    return DWARF_CB_OK;
}

// NULL if the unit's .dwo file is missing.
static const die_ranges *functions_of(struct dwarf_lines *lines, Dwarf_Die *unit)
{
    die_ranges *ranges = table_get(&lines->functions, (uintptr_t)unit->addr);
    Dwarf_Die split;
    uint8_t type;

    if (ranges)
        return ranges;
    if (dwarf_cu_info(unit->cu, NULL, &type, NULL, &split, NULL, NULL, NULL))
        return NULL;
    if (type == DW_UT_skeleton && !split.addr) {
        lines->lacks_split_unit = true;
        return NULL;
    }
    ranges = NEW(die_ranges);
    dwarf_getfuncs(type == DW_UT_skeleton ? &split : unit, add_function, ranges, 0);
    VECTOR_SORT(ranges, compare_ranges);
    table_add(&lines->functions, (uintptr_t)unit->addr, ranges);
    return ranges;
}

// Replaces the scope with the block or inlined call within it that holds the address.
static bool descend(Dwarf_Die *scope, uint64_t address)
{
    Dwarf_Die child;

    for (int status = dwarf_child(scope, &child); !status;
         status = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);

        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
             tag == DW_TAG_try_block || tag == DW_TAG_catch_block) &&
            dwarf_haspc(&child, address) > 0) {
            *scope = child;
            return true;
        }
    }
    return false;
}

static const char *string_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static void find_call(Dwarf_Die *call, struct source_place *out)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Files *files;
    Dwarf_Die unit;

    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) ||
        dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) ||
        dwarf_getsrcfiles(dwarf_diecu(call, &unit, NULL, NULL), &files, NULL))
        return;
    out->file = dwarf_filesrc(files, file, NULL, NULL);
    out->line = line;
}

size_t dwarf_lines_find(struct dwarf_lines *lines, uint64_t address,
                        struct source_place out[MAX_INLINED_DEPTH])
{
    Dwarf_Die *unit = find_in(&lines->units, address);
    const die_ranges *functions = unit ? functions_of(lines, unit) : NULL;
    size_t count = 1;
    int number = 0;

    // libdw mixes the lines of dropped code with those of the code that has its addresses.
    if (!functions || (functions->count && address <= functions->items[0].end))
        return 0;

    // Assembly may have lines and no functions.
    Dwarf_Die *function = find_in(functions, address);
    Dwarf_Die scope = function ? *function : (Dwarf_Die){0};

    out[0] = (struct source_place){0};
    while (function && descend(&scope, address)) {
        if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
            continue;
        if (count == MAX_INLINED_DEPTH)
            return 0;
        find_call(&scope, &out[count - 1]);
        out[count++] = (struct source_place){.function = string_of(&scope, DW_AT_linkage_name)
                                                         ?: string_of(&scope, DW_AT_MIPS_linkage_name)
                                                         ?: string_of(&scope, DW_AT_name)};
    }

    Dwarf_Line *line = dwarf_getsrc_die(unit, address);
    if (line && !dwarf_lineno(line, &number) && number > 0) {
        out[count - 1].file = dwarf_linesrc(line, NULL, NULL);
        out[count - 1].line = number;
    }

    const char *directory = string_of(unit, DW_AT_comp_dir);
    FOR_EACH (place, out, count)
        if (place->file && place->file[0] != '/' && directory && directory[0] == '/')
            place->directory = directory;
    return count;
}

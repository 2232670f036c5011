// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/elf/function_name.h"

#include <string.h>

#include "base/mem.h"
#include "model/frame.h"
#include "symbols/elf/plt.h"

// The different functions that have one address.
struct twins {
    struct text_pool names;
    bool are_aliases;
};

// Only a name tells a function of its own from a further name for the same one. The latter is
// reserved, or differs in a suffix.
static void note_twin(void *context, struct symbol_match *symbol, bool is_ifunc)
{
    struct twins *twins = context;
    char *name = symbol->name;

    // The C library gives a function several public names, and then also a weak or a reserved one.
    twins->are_aliases |=
        is_ifunc || !strncmp(name, "__", 2) || (symbol->is_weak && !symbol_is_mangled(name));
    if (!symbol_is_mangled(name)) {
        size_t length = strcspn(name, ".");

        if (name[0] == '_')
            return;
        name[length - (length > 2 && !strncmp(name + length - 2, "64", 2) ? 2 : 0)] = '\0';
    }

    const struct text *plain = demangle(name);
    text_intern(&twins->names, plain->chars, strcspn(plain->chars, "["));
    text_unref(plain);
}

// Takes over `name`.
static const struct text *add_twins(const struct text *name, const struct symbol_table *table,
                                    uint64_t address)
{
    struct twins twins = {0};
    const struct text *twin, *other = NULL, *whole = name;

    symbol_table_visit_aliases(table, address, note_twin, &twins);
    TABLE_FOR_EACH (twin, &twins.names.texts)
        if (!other ||
            !strncmp(other->chars, name->chars, MAX(other->length, strcspn(name->chars, ".["))))
            other = twin;

    size_t count = twins.are_aliases ? 0 : twins.names.texts.count;
    if (count == 2)
        whole = text_printf("%s" FRAME_SHARED_MARK "%s]", name->chars, other->chars);
    else if (count > 2)
        whole = text_printf("%s" FRAME_SHARED_MARK "%zu others]", name->chars, count - 1);
    if (whole != name)
        text_unref(name);
    text_pool_deinit(&twins.names);
    return whole;
}

static const struct text *name_symbol(const struct symbol_tables *tables, uint64_t address,
                                      struct symbol_match *match)
{
    FOR_EACH (table, tables->items, ARRAY_LEN(tables->items))
        if (symbol_table_find(*table, address, match))
            return add_twins(demangle(match->name), *table, match->address);
    return NULL;
}

const struct text *function_name(const struct symbol_tables *tables, const struct file *file,
                                 const struct elf_layout *layout, uint64_t address)
{
    struct symbol_match match;

    if (!file || !plt_find_target(file, layout, address, &match))
        return name_symbol(tables, address, &match);

    const struct text *target =
        match.name[0] ? demangle(match.name) : name_symbol(tables, match.address, &match);
    const struct text *stub = target ? text_printf("%s@plt", target->chars) : NULL;

    text_unref(target);
    return stub;
}

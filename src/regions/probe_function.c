// SPDX-License-Identifier: GPL-2.0-or-later
// Finds a function by its plain or demangled name, in all of a file's symbol tables.

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/nearest.h"
#include "model/frame.h"
#include "regions/probe_parts.h"
#include "symbols/elf/debug_file.h"
#include "symbols/elf/function_name.h"

// Demangling is slow, so past this many symbols "did you mean" compares mangled names.
#define MAX_DEMANGLED_OFFERS 50000

struct function_lookup {
    struct probe_function *function;
    char *identifier; // the last one in the name, which a mangled name holds as it is
    bool is_ifunc;
    struct nearest nearest;
    struct text_pool offers;
};

static char *last_identifier(const char *name)
{
    size_t end = strcspn(name, "<"), start;

    while (end && !isalnum((unsigned char)name[end - 1]) && name[end - 1] != '_')
        end--;
    for (start = end; start && (isalnum((unsigned char)name[start - 1]) || name[start - 1] == '_');)
        start--;
    return mem_printf("%.*s", strstr(name, "operator") ? 0 : (int)(end - start), name + start);
}

// Where the compiler's suffix starts, as in parse.isra.0; else the name's end.
static char *suffix_of(char *name)
{
    static const char *const marks[] = {".cold",  ".part.",     ".isra.",  ".constprop.",
                                        ".llvm.", ".lto_priv.", ".__uniq."};
    char *first = name + strlen(name);

    FOR_EACH (mark, marks, ARRAY_LEN(marks)) {
        char *at = strstr(name, *mark);

        if (at && at < first)
            first = at;
    }
    return first;
}

// The length of what a user may leave out at this point of a demangled name: an anonymous
// namespace, an ABI tag or a template's arguments.
static size_t optional_length(const char *name, const char *at)
{
    static const char anonymous[] = "(anonymous namespace)::", word[] = "operator";
    size_t length = 0, before = at - name;
    int depth = 0;

    if (!strncmp(at, anonymous, strlen(anonymous)))
        return strlen(anonymous);
    if (!strncmp(at, "[abi:", 5) && strchr(at, ']'))
        return strcspn(at, "]") + 1;
    if (*at != '<' || (before >= strlen(word) && !strncmp(at - strlen(word), word, strlen(word))))
        return 0;
    do
        depth += (at[length] == '<') - (at[length] == '>');
    while (at[++length] && depth);
    return depth ? 0 : length;
}

static bool is_short_for(const char *typed, const char *name)
{
    for (const char *at = name; *at;) {
        size_t skipped = *typed == *at ? 0 : optional_length(name, at);

        if (!skipped && *typed++ != *at++)
            return false;
        at += skipped;
    }
    return !*typed;
}

static bool is_wanted_name(const struct function_lookup *search, const char *name)
{
    if (!strcmp(name, search->function->name))
        return true;
    if (!symbol_is_mangled(name) || !strstr(name, search->identifier))
        return false;

    const struct text *plain = demangle(name);
    bool same = is_short_for(search->function->name, text_chars(plain));

    text_unref(plain);
    return same;
}

static void match(void *context, struct symbol_match *symbol, bool is_ifunc)
{
    struct function_lookup *search = context;
    struct code_range range = {symbol->address, symbol->size, true};

    if (strcmp(symbol->name, search->function->name) != 0) {
        char *suffix = suffix_of(symbol->name);

        range.is_entry = !strstr(suffix, ".cold") && !strstr(suffix, ".part.");
        *suffix = '\0';
        if (!is_wanted_name(search, symbol->name))
            return;
    }
    search->is_ifunc |= is_ifunc;
    VECTOR_FOR_EACH (known, &search->function->ranges)
        if (known->address == range.address)
            return;
    // More could not be probed anyway.
    if (search->function->ranges.count <= (size_t)4 * PROBE_MAX_SITES)
        VECTOR_PUSH(&search->function->ranges, range);
}

static void offer(void *context, struct symbol_match *symbol, bool is_ifunc)
{
    struct function_lookup *search = context;
    size_t known = search->offers.texts.count;

    (void)is_ifunc;
    *suffix_of(symbol->name) = '\0';

    const struct text *plain =
        known < MAX_DEMANGLED_OFFERS ? demangle(symbol->name) : text_from(symbol->name);
    const char *name = text_intern_string(&search->offers, text_chars(plain))->chars;

    if (search->offers.texts.count > known && strcmp(name, search->function->name) != 0)
        nearest_offer(&search->nearest, name);
    text_unref(plain);
}

static void visit_all(struct function_lookup *search, symbol_visitor *visit)
{
    FOR_EACH (table, search->function->tables, ARRAY_LEN(search->function->tables))
        symbol_table_visit_functions(*table, visit, search);
}

static int refuse_missing(struct function_lookup *search, const struct probe_plan *plan,
                          struct error *error)
{
    const struct probe_function *function = search->function;

    visit_all(search, offer);
    if (search->nearest.count)
        return error_set(error, -ENOENT, "%s has no function '%s'; did you mean %s?", plan->path,
                         function->name, nearest_phrase(&search->nearest));
    return error_set(error, -ENOENT, "%s has no function '%s'; %s", plan->path, function->name,
                     function->tables[1] || function->tables[2]
                         ? "it may be inlined or in a library: nm -C lists those that it has"
                         : "it is stripped, so install its debug symbols");
}

int probe_function_init(struct probe_function *function, const struct probe_plan *plan,
                        const char *name, struct error *error)
{
    struct function_lookup search = {function, last_identifier(name), .nearest.wanted = name};
    size_t unpacked_bytes;
    bool has_entry = false;
    int status = 0;

    *function = (struct probe_function){.name = name};
    function->tables[0] = symbol_table_load(plan->file, &plan->layout, ELF_DYNSYM);
    function->tables[1] = symbol_table_load(plan->file, &plan->layout, ELF_SYMTAB);
    if (!function->tables[1]) {
        function->tables[2] = debug_file_symbols(
            (struct debug_query){NULL, plan->file, &plan->layout, plan->path, .pid = plan->owner});
        function->tables[3] = debug_data_symbols(plan->file, &plan->layout, &unpacked_bytes);
    }
    visit_all(&search, match);
    VECTOR_FOR_EACH (range, &function->ranges)
        has_entry |= range->is_entry;
    if (search.is_ifunc)
        status = error_set(error, -ENOTSUP,
                           "%s is an IFUNC: its symbol only picks one of several versions when a "
                           "program starts, so a probe there would count no calls; measure its "
                           "caller, or a version by its own name",
                           name);
    else if (!has_entry)
        status = refuse_missing(&search, plan, error);
    text_pool_deinit(&search.offers);
    free(search.identifier);
    return status;
}

const struct text *probe_function_shared_name(const struct probe_function *function)
{
    struct symbol_table *const *all = function->tables;
    const struct symbol_tables tables = {{all[1] ?: all[2] ?: all[3], all[0]}};

    VECTOR_FOR_EACH (range, &function->ranges) {
        const struct text *name = function_name(&tables, NULL, NULL, range->address);

        if (range->is_entry && strstr(text_chars(name), FRAME_SHARED_MARK))
            return name;
        text_unref(name);
    }
    return NULL;
}

void probe_function_deinit(struct probe_function *function)
{
    FOR_EACH (table, function->tables, ARRAY_LEN(function->tables))
        symbol_table_destroy(*table);
    VECTOR_FREE(&function->ranges);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtimes/readers/hotspot_methods.h"

#include "base/clock.h"

#define MAX_LINES_BYTES 8192
#define HAS_LINE_TABLE 1
#define LONG_LINE_ENTRY 0xff
// A stack of an open wait is newer than any confirmation.
#define CONFIRMED_FOR_NS (50 * NS_PER_MS)

static void free_method(void *value)
{
    struct hotspot_method *method = value;

    text_unref(method->name);
    text_unref(method->file);
    free(method);
}

void hotspot_methods_deinit(struct hotspot_methods *methods)
{
    table_deinit_with(&methods->by_address, free_method);
    VECTOR_FREE(&methods->unconfirmed);
    methods->bytes = 0;
}

struct witness hotspot_witness(const struct hotspot_methods *methods, uint64_t address)
{
    return (struct witness){address, memory_word(methods->reader->memory, address)};
}

void hotspot_rely_on(struct hotspot_methods *methods, struct evidence *evidence)
{
    uint64_t time_ns = methods->reader->moment->time_ns;

    if (!evidence->witnesses->address ||
        evidence->confirmed_ns >= time_ns - MIN(time_ns, CONFIRMED_FOR_NS))
        return;
    evidence->confirmed_ns = UINT64_MAX;
    VECTOR_PUSH(&methods->unconfirmed, evidence);
}

bool hotspot_confirm(struct hotspot_methods *methods)
{
    size_t count = 2 * methods->unconfirmed.count;
    struct memory_range *ranges = mem_alloc(count, sizeof(*ranges));
    uint64_t *values = mem_alloc(count, sizeof(*values));
    uint64_t now_ns = clock_now_ns();
    bool all_hold = true;

    for (size_t i = 0; i < count; i++)
        ranges[i] = (struct memory_range){
            methods->unconfirmed.items[i / 2]->witnesses[i % 2].address, 8, .out = &values[i]};
    memory_gather(methods->reader->memory, ranges, count);
    for (size_t i = 0; i < count; i++) {
        struct evidence *evidence = methods->unconfirmed.items[i / 2];
        // What was known of a process that has exited is all that there is.
        bool is_known = !methods->reader->memory->error;

        evidence->is_refuted |= is_known && values[i] != evidence->witnesses[i % 2].value;
        evidence->confirmed_ns = is_known ? now_ns : 0;
        all_hold &= !evidence->is_refuted;
    }
    methods->unconfirmed.count = 0;
    free(values);
    free(ranges);
    return all_hold;
}

static const struct text *read_file(const struct hotspot_methods *methods, uint64_t pool,
                                    uint64_t klass)
{
    const struct hotspot_layout *at = methods->layout;
    struct target_memory *memory = methods->reader->memory;
    uint64_t index =
        memory_number(memory,
                      at->pool_source_file == HOTSPOT_ABSENT ? klass + at->klass_source_file
                                                             : pool + at->pool_source_file,
                      2);
    char name[MEMORY_MAX_NAME] = "";

    if (index)
        hotspot_symbol(memory, at, hotspot_pool_symbol(memory, at, pool, index), name,
                       sizeof(name));
    return name[0] ? text_ref(text_intern_string(methods->reader->texts, name)) : NULL;
}

static struct hotspot_method *read_method(const struct hotspot_methods *methods, uint64_t address)
{
    const struct hotspot_layout *at = methods->layout;
    struct target_memory *memory = methods->reader->memory;
    unsigned failures = memory->failures;
    uint64_t constant = memory_word(memory, address + at->method_constant);
    uint64_t pool = memory_word(memory, constant + at->constant_pool);
    uint64_t klass = memory_word(memory, pool + at->pool_holder);
    uint64_t name_index = memory_number(memory, constant + at->constant_name, 2);
    char class_name[MEMORY_MAX_NAME], name[MEMORY_MAX_NAME];

    // A class that has been redefined has a newer pool, but that leads back to it too.
    if (!klass || memory_word(memory, memory_word(memory, klass + at->klass_constants) +
                                          at->pool_holder) != klass)
        return NULL;
    hotspot_class_name(memory, at, klass, class_name, sizeof(class_name));
    hotspot_symbol(memory, at, hotspot_pool_symbol(memory, at, pool, name_index), name,
                   sizeof(name));

    uint64_t code = constant + at->constant_size;
    size_t code_size = memory_number(memory, constant + at->constant_code_size, 2);
    uint64_t end = constant + 8 * memory_number(memory, constant + at->constant_words, 4);
    size_t lines_size = memory_number(memory, constant + at->constant_flags, 1) & HAS_LINE_TABLE
                            ? MIN(end - code - code_size, MAX_LINES_BYTES)
                            : 0;
    struct hotspot_method *method = mem_alloc(1, sizeof(*method) + lines_size);

    method->evidence =
        (struct evidence){{hotspot_witness(methods, constant + at->constant_code_size),
                           hotspot_witness(methods, klass + at->klass_name)},
                          .confirmed_ns = clock_now_ns()};
    method->name = text_printf("%s.%s", class_name, name);
    method->file = read_file(methods, pool, klass);
    method->code = code;
    method->code_size = code_size;
    method->lines_size = lines_size;
    memory_read(memory, code + code_size, method->lines, lines_size);
    if (class_name[0] && name[0] && memory->failures == failures)
        return method;
    free_method(method);
    return NULL;
}

const struct hotspot_method *hotspot_methods_find(struct hotspot_methods *methods, uint64_t address)
{
    struct hotspot_method *method = table_get(&methods->by_address, address);

    if (method && !method->evidence.is_refuted) {
        hotspot_rely_on(methods, &method->evidence);
        return method;
    }
    if (method) {
        table_remove(&methods->by_address, address, method);
        free_method(method);
    }
    method = address % 8 ? NULL : read_method(methods, address);
    if (method) {
        table_add(&methods->by_address, address, method);
        methods->bytes +=
            READER_ENTRY_BYTES + sizeof(*method) + method->name->length + method->lines_size;
    }
    return method;
}

const struct frame *hotspot_method_frame(const struct hotspot_methods *methods,
                                         const struct hotspot_method *method, uint64_t index,
                                         bool inlined)
{
    if (!method)
        return reader_frame(methods->reader, LANGUAGE_JAVA, NULL, NULL, 0);

    uint32_t line = index < method->code_size
                        ? hotspot_find_line(cursor_over(method->lines, method->lines_size),
                                            methods->layout->major_version, index)
                        : 0;
    return frame_intern(methods->reader->frames, (struct frame){.name = method->name,
                                                                .file = method->file,
                                                                .line = line,
                                                                .language = LANGUAGE_JAVA,
                                                                .inlined = inlined});
}

static uint32_t read_signed(struct cursor *table, unsigned major_version)
{
    uint32_t value = hotspot_number(table, major_version);

    return value >> 1 ^ -(value & 1);
}

// Its entries are steps in the bytecode and in lines, in any order.
uint32_t hotspot_find_line(struct cursor table, unsigned major_version, uint64_t index)
{
    uint32_t start = 0, line = 0, best_start = 0, best_line = 0;

    for (uint8_t entry; (entry = cursor_u8(&table));) {
        start += entry == LONG_LINE_ENTRY ? read_signed(&table, major_version) : entry >> 3;
        line += entry == LONG_LINE_ENTRY ? read_signed(&table, major_version) : entry & 7;
        if (start == index)
            return line;
        if (start < index && start >= best_start) {
            best_start = start;
            best_line = line;
        }
    }
    return best_line;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtimes/readers/hotspot_heap.h"

#include "base/hash.h"
#include "base/mem.h"

#define MAX_FLAGS 4096
#define MAX_SUPERCLASSES 32
#define MAX_FIELDS 128
#define MAX_OFFSETS 1024
#define ARRAY_DATA 4 // of the JVM's own Array<T>
#define ACCESS_STATIC 8
#define COMPACT_CLASS_SHIFT 42
// Each of these flags of a field adds a number to its entry in the stream.
#define FIELD_HAS_MORE 0x15

struct java_field {
    uint64_t name; // an index of the constant pool
    uint64_t offset;
    bool is_static;
};

void hotspot_heap_deinit(struct hotspot_heap *heap)
{
    table_deinit_with(&heap->offsets, free);
}

// Not before the first object is asked for, when the JVM has surely settled them.
static void read_settings(struct hotspot_heap *heap)
{
    const struct hotspot_layout *at = heap->layout;
    struct target_memory *memory = heap->reader->memory;
    const struct {
        const char *name;
        bool *value;
    } wanted[] = {{"UseCompressedOops", &heap->has_narrow_oops},
                  {"UseCompressedClassPointers", &heap->has_narrow_classes},
                  {"UseCompactObjectHeaders", &heap->has_compact_headers}};
    uint64_t flags = memory_word(memory, at->flags), count = memory_word(memory, at->flag_count);

    for (uint64_t i = 0; i < MIN(count, MAX_FLAGS); i++) {
        uint64_t flag = flags + i * at->flag_size;
        char name[32];

        memory_string(memory, memory_word(memory, flag + at->flag_name), name, sizeof(name));
        FOR_EACH (setting, wanted, ARRAY_LEN(wanted))
            if (!strcmp(name, setting->name))
                *setting->value =
                    memory_number(memory, memory_word(memory, flag + at->flag_address), 1);
    }
    heap->oop_base = memory_word(memory, at->oop_base);
    heap->oop_shift = memory_number(memory, at->oop_shift, 1) % 32;
    heap->class_base = memory_word(memory, at->klass_base);
    heap->class_shift = memory_number(memory, at->klass_shift, 1) % 32;
    heap->is_known = !memory->error;
}

uint64_t hotspot_class_of(struct hotspot_heap *heap, uint64_t object)
{
    struct target_memory *memory = heap->reader->memory;

    if (!object)
        return 0;
    if (!heap->is_known)
        read_settings(heap);
    if (!heap->has_narrow_classes)
        return memory_word(memory, object + 8);

    uint64_t narrow = heap->has_compact_headers ? memory_word(memory, object) >> COMPACT_CLASS_SHIFT
                                                : memory_number(memory, object + 8, 4);
    return narrow ? heap->class_base + (narrow << heap->class_shift) : 0;
}

// Before version 21. Returns how many there are.
static size_t read_field_array(const struct hotspot_heap *heap, uint64_t klass,
                               struct java_field *out)
{
    struct target_memory *memory = heap->reader->memory;
    uint64_t array = memory_word(memory, klass + heap->layout->klass_fields) + ARRAY_DATA;
    size_t count =
        MIN(memory_number(memory, klass + heap->layout->klass_field_count, 2), MAX_FIELDS);

    for (size_t i = 0; i < count; i++) {
        struct {
            uint16_t access, name, signature, initializer;
            uint32_t tagged_offset;
        } entry;

        memory_read(memory, array + i * sizeof(entry), &entry, sizeof(entry));
        out[i] =
            (struct java_field){entry.name, entry.tagged_offset >> 2, entry.access & ACCESS_STATIC};
    }
    return count;
}

static size_t read_field_stream(const struct hotspot_heap *heap, uint64_t klass,
                                struct java_field *out)
{
    struct target_memory *memory = heap->reader->memory;
    unsigned version = heap->layout->major_version;
    uint64_t array = memory_word(memory, klass + heap->layout->klass_field_stream);
    uint8_t bytes[MAX_FIELDS * 16];
    struct cursor stream = cursor_over(bytes, MIN(memory_number(memory, array, 4), sizeof(bytes)));
    size_t count = 0;

    memory_read(memory, array + ARRAY_DATA, bytes, stream.left);

    uint32_t declared = hotspot_number(&stream, version);
    hotspot_number(&stream, version); // how many the JVM has added
    while (count < MIN(declared, MAX_FIELDS)) {
        struct java_field field = {.name = hotspot_number(&stream, version)};

        hotspot_number(&stream, version); // its signature
        field.offset = hotspot_number(&stream, version);
        field.is_static = hotspot_number(&stream, version) & ACCESS_STATIC;
        for (uint32_t more = hotspot_number(&stream, version) & FIELD_HAS_MORE; more;
             more &= more - 1)
            hotspot_number(&stream, version);
        if (stream.failed)
            break;
        out[count++] = field;
    }
    return count;
}

static uint64_t find_offset(const struct hotspot_heap *heap, uint64_t klass, const char *name)
{
    const struct hotspot_layout *at = heap->layout;
    struct target_memory *memory = heap->reader->memory;
    uint64_t offset = 0;

    for (int depth = 0; klass && depth < MAX_SUPERCLASSES; depth++) {
        struct java_field fields[MAX_FIELDS];
        size_t count = at->klass_fields == HOTSPOT_ABSENT ? read_field_stream(heap, klass, fields)
                                                          : read_field_array(heap, klass, fields);
        uint64_t pool = memory_word(memory, klass + at->klass_constants);

        FOR_EACH (field, fields, count) {
            char found[32] = "";

            if (!field->is_static)
                hotspot_symbol(memory, at, hotspot_pool_symbol(memory, at, pool, field->name),
                               found, sizeof(found));
            offset = strcmp(found, name) ? offset : field->offset;
        }
        klass = memory_word(memory, klass + at->klass_super);
    }
    return offset;
}

uint64_t hotspot_field_address(struct hotspot_heap *heap, uint64_t object, const char *name)
{
    uint64_t klass = hotspot_class_of(heap, object);
    uint64_t key = hash_mix(hash_bytes(name, strlen(name)), klass);
    uint64_t *offset = table_get(&heap->offsets, key);

    if (!offset && klass) {
        uint64_t found = find_offset(heap, klass, name);

        if (heap->reader->memory->error)
            return 0;
        if (heap->offsets.count >= MAX_OFFSETS)
            hotspot_heap_deinit(heap);
        offset = NEW(uint64_t);
        *offset = found;
        table_add(&heap->offsets, key, offset);
    }
    return offset && *offset ? object + *offset : 0;
}

uint64_t hotspot_field_object(struct hotspot_heap *heap, uint64_t object, const char *name)
{
    uint64_t address = hotspot_field_address(heap, object, name);
    uint64_t value = memory_number(heap->reader->memory, address, heap->has_narrow_oops ? 4 : 8);

    return value && heap->has_narrow_oops ? heap->oop_base + (value << heap->oop_shift) : value;
}

const struct text *hotspot_string(struct hotspot_heap *heap, uint64_t object)
{
    struct target_memory *memory = heap->reader->memory;
    uint64_t coder = hotspot_field_address(heap, object, "coder");
    uint64_t array = hotspot_field_object(heap, object, "value");
    uint64_t length_at = heap->has_compact_headers ? 8 : heap->has_narrow_classes ? 12 : 16;
    uint64_t data_at = length_at == 16 && heap->layout->major_version < 22 ? 24 : length_at + 4;
    size_t unit_size = memory_number(memory, coder, 1) ? 2 : 1;
    char class_name[4];

    hotspot_class_name(memory, heap->layout, hotspot_class_of(heap, array), class_name,
                       sizeof(class_name));
    if (!coder || strcmp(class_name, "[B") != 0)
        return NULL;
    return memory_text(memory, array + data_at,
                       memory_number(memory, array + length_at, 4) / unit_size, unit_size);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtimes/readers/go_layout.h"

#include <errno.h>
#include <string.h>

#include "base/mem.h"

#define MAX_CODE_BYTES 1024
#define MAX_REFERENCES 64
#define TYPE_KIND 23
#define KIND_MASK 31
#define KIND_STRUCT 25
#define STRUCT_FIELDS 56
#define MAX_FIELDS 128

struct go_slice {
    uint64_t items, length, capacity;
};

struct references {
    uint64_t addresses[MAX_REFERENCES];
    size_t count;
};

// The address that a load or an address computation at `code` refers to, or 0. What only looks like
// one does no harm, since every candidate is checked.
static uint64_t reference_at(const uint8_t *code, uint64_t pc)
{
#ifdef __x86_64__
    int32_t distance;

    memcpy(&distance, code + 3, sizeof(distance));
    // mov or lea, relative to rip.
    return (code[0] & 0xfb) == 0x48 && (code[1] == 0x8b || code[1] == 0x8d) && (code[2] & 0xc7) == 5
               ? pc + 7 + distance
               : 0;
#else
    uint32_t words[2];

    memcpy(words, code, sizeof(words));
    // adrp, and then add or ldr.
    if (pc % 4 || (words[0] & 0x9f000000) != 0x90000000)
        return 0;

    int32_t pages = (int32_t)((words[0] >> 5 << 13) | (words[0] >> 29 & 3) << 11) >> 11;
    uint64_t low = words[1] >> 10 & 0xfff;
    return (pc & ~UINT64_C(0xfff)) + (uint64_t)pages * 4096 +
           (words[1] >> 24 == 0x91 ? low : 8 * low);
#endif
}

static struct references find_references(const struct runtime_reader *reader, const char *function)
{
    struct references found = {0};
    struct symbol_extent extent;
    uint8_t code[MAX_CODE_BYTES];

    if (!space_find_symbol(reader->space, function, &extent))
        return found;
    extent.size = MIN(extent.size, sizeof(code));
    memory_read(reader->memory, extent.address, code, extent.size);
    for (size_t i = 0; i + 8 <= extent.size && found.count < MAX_REFERENCES; i++) {
        found.addresses[found.count] = reference_at(code + i, extent.address + i);
        found.count += found.addresses[found.count] != 0;
    }
    return found;
}

static bool read_type(struct target_memory *memory, uint64_t type, struct go_layout *out)
{
    const struct {
        const char *name;
        uint64_t *offset;
    } wanted[] = {{"atomicstatus", &out->status},
                  {"sched", &out->saved},
                  {"syscallsp", &out->call_sp},
                  {"syscallpc", &out->call_pc}};
    struct go_slice fields;
    size_t found = 0;

    if ((memory_number(memory, type + TYPE_KIND, 1) & KIND_MASK) != KIND_STRUCT ||
        !memory_read(memory, type + STRUCT_FIELDS, &fields, sizeof(fields)))
        return false;
    for (uint64_t i = 0; i < MIN(fields.length, MAX_FIELDS); i++) {
        struct {
            uint64_t name, type, offset;
        } field;
        struct {
            uint8_t flags, length;
            char chars[16];
        } name;

        memory_read(memory, fields.items + i * sizeof(field), &field, sizeof(field));
        memory_read(memory, field.name, &name, sizeof(name));
        FOR_EACH (each, wanted, ARRAY_LEN(wanted)) {
            if (name.length == strlen(each->name) && !memcmp(name.chars, each->name, name.length) &&
                field.offset <= GO_GOROUTINE_BYTES - 24) {
                *each->offset = field.offset;
                found++;
            }
        }
    }
    return found == ARRAY_LEN(wanted);
}

static bool is_list(struct target_memory *memory, uint64_t address, const struct go_layout *layout)
{
    struct go_slice list;

    memory_read(memory, address, &list, sizeof(list));
    if (!list.length || list.length > list.capacity || list.capacity > INT32_MAX)
        return false;

    uint64_t first = memory_word(memory, list.items);
    return first && memory_word(memory, first + layout->saved + 16) == first;
}

int go_layout_read(const struct runtime_reader *reader, struct go_layout *out)
{
    struct references types = find_references(reader, "runtime.malg");
    struct references variables = find_references(reader, "runtime.allgadd");
    bool has_type = false;

    FOR_EACH (type, types.addresses, types.count)
        has_type = has_type || read_type(reader->memory, *type, out);
    FOR_EACH (variable, variables.addresses, has_type ? variables.count : 0) {
        if (is_list(reader->memory, *variable, out)) {
            out->list = *variable;
            return 0;
        }
    }
    return -EAGAIN;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtimes/readers/hotspot_layout.h"

#include <errno.h>

#include "base/mem.h"

#define MAX_ENTRIES 4096
#define MAX_NAME_BYTES 96

// The table has kept this form since version 6; its stride is checked.
struct struct_entry {
    uint64_t type, field, field_type;
    int32_t is_static;
    uint64_t offset, address;
};

struct type_entry {
    uint64_t type, super;
    int32_t kinds[3];
    uint64_t size;
};

#define AT(member) offsetof(struct hotspot_layout, member)

// A field may have moved to another class, or been renamed. A type's size has no field.
static const struct wanted {
    const char *type, *field;
    size_t at;
} wanted[] = {
    {"Abstract_VM_Version", "_vm_major_version", AT(major_version)},
    {"Symbol", "_length", AT(symbol_length)},
    {"Symbol", "_body", AT(symbol_body)},
    {"Klass", "_name", AT(klass_name)},
    {"Klass", "_super", AT(klass_super)},
    {"InstanceKlass", "_constants", AT(klass_constants)},
    {"InstanceKlass", "_source_file_name_index", AT(klass_source_file)},
    {"java_lang_Class", "_klass_offset", AT(klass_of_mirror)},
    {"InstanceKlass", "_fields", AT(klass_fields)},
    {"InstanceKlass", "_java_fields_count", AT(klass_field_count)},
    {"InstanceKlass", "_fieldinfo_stream", AT(klass_field_stream)},
    {"ConstantPool", "_pool_holder", AT(pool_holder)},
    {"ConstantPool", "_source_file_name_index", AT(pool_source_file)},
    {"ConstantPool", "", AT(pool_size)},
    {"Method", "_constMethod", AT(method_constant)},
    {"ConstMethod", "_constants", AT(constant_pool)},
    {"ConstMethod", "_constMethod_size", AT(constant_words)},
    {"ConstMethod", "_flags", AT(constant_flags)},
    {"ConstMethod", "_flags._flags", AT(constant_flags)},
    {"ConstMethod", "_code_size", AT(constant_code_size)},
    {"ConstMethod", "_name_index", AT(constant_name)},
    {"ConstMethod", "", AT(constant_size)},

    {"AbstractInterpreter", "_code", AT(interpreter)},
    {"StubQueue", "_stub_buffer", AT(queue_buffer)},
    {"StubQueue", "_buffer_limit", AT(queue_limit)},
    {"StubRoutines", "_call_stub_return_address", AT(call_stub_return)},
    {"CodeCache", "_heaps", AT(code_heaps)},
    {"GenericGrowableArray", "_len", AT(array_length)},
    {"GrowableArrayBase", "_len", AT(array_length)},
    {"GrowableArray<int>", "_data", AT(array_data)},
    {"CodeHeap", "_memory", AT(heap_memory)},
    {"CodeHeap", "_segmap", AT(heap_segment_map)},
    {"CodeHeap", "_log2_segment_size", AT(heap_segment_shift)},
    {"VirtualSpace", "_low", AT(space_low)},
    {"VirtualSpace", "_high_boundary", AT(space_high_boundary)},
    {"HeapBlock", "", AT(block_size)},
    {"CodeBlob", "_name", AT(blob_name)},
    {"CodeBlob", "_frame_size", AT(blob_frame_size)},
    {"CodeBlob", "_frame_complete_offset", AT(blob_frame_complete)},
    {"CodeBlob", "_code_begin", AT(blob_code_begin)},
    {"CodeBlob", "_code_offset", AT(blob_code_offset)},
    {"CodeBlob", "_mutable_data", AT(blob_mutable_data)},
    {"CodeBlob", "_relocation_size", AT(blob_relocation_size)},
    {"CompiledMethod", "_method", AT(nmethod_method)},
    {"nmethod", "_method", AT(nmethod_method)},
    {"nmethod", "_compile_id", AT(nmethod_id)},
    {"nmethod", "_orig_pc_offset", AT(nmethod_original_pc)},
    {"nmethod", "_metadata_offset", AT(nmethod_metadata)},
    {"nmethod", "_scopes_pcs_offset", AT(nmethod_pcs)},
    {"nmethod", "_dependencies_offset", AT(nmethod_pcs_end)},
    {"CompiledMethod", "_scopes_data_begin", AT(nmethod_scopes)},
    {"nmethod", "_scopes_data_offset", AT(nmethod_scopes)},
    {"nmethod", "_immutable_data", AT(nmethod_immutable_data)},

    {"Threads", "_thread_list", AT(thread_list)},
    {"ThreadsSMRSupport", "_java_thread_list", AT(thread_list)},
    {"Threads", "_number_of_threads", AT(thread_count)},
    {"ThreadsList", "_length", AT(list_length)},
    {"ThreadsList", "_threads", AT(list_threads)},
    {"JavaThread", "_next", AT(thread_next)},
    {"JavaThread", "_threadObj", AT(thread_object)},
    {"JavaThread", "_osthread", AT(thread_os)},
    {"Thread", "_osthread", AT(thread_os)},
    {"OSThread", "_thread_id", AT(os_tid)},
    {"JavaThread", "_stack_base", AT(thread_stack_base)},
    {"JavaThread", "_stack_size", AT(thread_stack_size)},
    {"Thread", "_current_pending_monitor", AT(thread_pending_monitor)},
    {"JavaThread", "_current_pending_monitor", AT(thread_pending_monitor)},
    {"JavaThread", "_monitor_owner_id", AT(thread_owner_id)},
    {"JavaThread", "_lock_stack", AT(thread_lock_stack)},
    {"LockStack", "_top", AT(lock_top)},
    {"LockStack", "_base[0]", AT(lock_base)},
    {"ObjectMonitor", "_object", AT(monitor_object)},
    {"ObjectMonitor", "_owner", AT(monitor_owner)},
    {"ObjectMonitor", "_stack_locker", AT(monitor_stack_locker)},

    {"Universe", "_narrow_oop._base", AT(oop_base)},
    {"CompressedOops", "_narrow_oop._base", AT(oop_base)},
    {"CompressedOops", "_base", AT(oop_base)},
    {"Universe", "_narrow_oop._shift", AT(oop_shift)},
    {"CompressedOops", "_narrow_oop._shift", AT(oop_shift)},
    {"CompressedOops", "_shift", AT(oop_shift)},
    {"Universe", "_narrow_klass._base", AT(klass_base)},
    {"CompressedKlassPointers", "_narrow_klass._base", AT(klass_base)},
    {"CompressedKlassPointers", "_base", AT(klass_base)},
    {"Universe", "_narrow_klass._shift", AT(klass_shift)},
    {"CompressedKlassPointers", "_narrow_klass._shift", AT(klass_shift)},
    {"CompressedKlassPointers", "_shift", AT(klass_shift)},
    {"JVMFlag", "flags", AT(flags)},
    {"JVMFlag", "numFlags", AT(flag_count)},
    {"JVMFlag", "_name", AT(flag_name)},
    {"JVMFlag", "_addr", AT(flag_address)},
    {"JVMFlag", "", AT(flag_size)},
};

static void take_entry(struct target_memory *memory, uint64_t type, uint64_t field, uint64_t value,
                       struct hotspot_layout *layout)
{
    char type_name[MAX_NAME_BYTES], field_name[MAX_NAME_BYTES] = "";
    bool has_field_name = !field;

    memory_string(memory, type, type_name, sizeof(type_name));
    FOR_EACH (entry, wanted, ARRAY_LEN(wanted)) {
        if (strcmp(entry->type, type_name) != 0)
            continue;
        if (!has_field_name && !memory_string(memory, field, field_name, sizeof(field_name)))
            return;
        has_field_name = true;
        if (!strcmp(entry->field, field_name))
            memcpy((char *)layout + entry->at, &value, sizeof(value));
    }
}

static uint64_t read_variable(const struct runtime_reader *reader, const char *name)
{
    return memory_word(reader->memory, reader_symbol(reader, name));
}

int hotspot_layout_read(const struct runtime_reader *reader, struct hotspot_layout *out)
{
    struct target_memory *memory = reader->memory;
    uint64_t fields = read_variable(reader, "gHotSpotVMStructs");
    uint64_t types = read_variable(reader, "gHotSpotVMTypes");
    struct struct_entry field;
    struct type_entry type;

    memset(out, 0xff, sizeof(*out));
    // The library's own initialisers fill in the tables.
    if (read_variable(reader, "gHotSpotVMStructEntryArrayStride") != sizeof(field) ||
        read_variable(reader, "gHotSpotVMTypeEntryArrayStride") != sizeof(type))
        return -EAGAIN;
    for (size_t i = 0;
         i < MAX_ENTRIES &&
         memory_read(memory, fields + i * sizeof(field), &field, sizeof(field)) && field.type;
         i++)
        take_entry(memory, field.type, field.field, field.is_static ? field.address : field.offset,
                   out);
    for (size_t i = 0;
         i < MAX_ENTRIES && memory_read(memory, types + i * sizeof(type), &type, sizeof(type)) &&
         type.type;
         i++)
        take_entry(memory, type.type, 0, type.size, out);

    uint64_t major = out->major_version = (uint32_t)memory_int(memory, out->major_version);
    if (!major || memory->error)
        return -EAGAIN;
    return major == 11 || major == 17 || major == 21 || major == 25 ? 0 : -ENOTSUP;
}

uint32_t hotspot_number(struct cursor *cursor, unsigned major_version)
{
    uint32_t value = 0;

    for (unsigned shift = 0, byte = 192; byte >= 192 && shift < 30; shift += 6) {
        byte = cursor_u8(cursor);
        value += (byte - (major_version >= 20)) << shift;
    }
    return value;
}

void hotspot_symbol(struct target_memory *memory, const struct hotspot_layout *layout,
                    uint64_t symbol, char *out, size_t size)
{
    size_t length = memory_number(memory, symbol + layout->symbol_length, 2);

    length = length < size ? length : 0;
    memory_read(memory, symbol + layout->symbol_body, out, length);
    out[length] = '\0';
}

uint64_t hotspot_pool_symbol(struct target_memory *memory, const struct hotspot_layout *layout,
                             uint64_t pool, uint64_t index)
{
    // The lowest bit is a tag in some versions.
    return memory_word(memory, pool + layout->pool_size + 8 * index) & ~UINT64_C(1);
}

void hotspot_class_name(struct target_memory *memory, const struct hotspot_layout *layout,
                        uint64_t klass, char *out, size_t size)
{
    hotspot_symbol(memory, layout, memory_word(memory, klass + layout->klass_name), out, size);

    char *address = strstr(out, "+0x") ?: strstr(out, "/0x");
    if (address)
        *address = '\0';
    for (char *slash = out; (slash = strchr(slash, '/'));)
        *slash = '.';
}

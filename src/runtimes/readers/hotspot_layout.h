// SPDX-License-Identifier: GPL-2.0-or-later
// Where a HotSpot JVM keeps what perftop reads, from the tables that it exports for debuggers.
#pragma once

#include "base/cursor.h"
#include "runtimes/readers/reader.h"

// What this version does not have.
#define HOTSPOT_ABSENT UINT64_MAX

// Offsets in its structures, the addresses of its variables, and the sizes of types.
struct hotspot_layout {
    uint64_t major_version; // an address while the tables are read, and then its value

    uint64_t symbol_length, symbol_body;
    uint64_t klass_name, klass_super, klass_constants, klass_source_file, klass_of_mirror;
    uint64_t klass_fields, klass_field_count, klass_field_stream;
    uint64_t pool_holder, pool_source_file, pool_size;
    uint64_t method_constant;
    uint64_t constant_pool, constant_words, constant_flags, constant_code_size, constant_name;
    uint64_t constant_size;

    uint64_t interpreter, queue_buffer, queue_limit, call_stub_return;
    uint64_t code_heaps, array_length, array_data;
    uint64_t heap_memory, heap_segment_map, heap_segment_shift, space_low, space_high_boundary;
    uint64_t block_size;
    uint64_t blob_name, blob_frame_size, blob_frame_complete, blob_code_begin, blob_code_offset;
    uint64_t blob_mutable_data, blob_relocation_size;
    uint64_t nmethod_method, nmethod_id, nmethod_original_pc, nmethod_metadata;
    uint64_t nmethod_pcs, nmethod_pcs_end, nmethod_scopes, nmethod_immutable_data;

    uint64_t thread_list, thread_count, list_length, list_threads, thread_next;
    uint64_t thread_object, thread_os, os_tid, thread_stack_base, thread_stack_size;
    uint64_t thread_pending_monitor, thread_owner_id, thread_lock_stack, lock_top, lock_base;
    uint64_t monitor_object, monitor_owner, monitor_stack_locker;

    uint64_t oop_base, oop_shift, klass_base, klass_shift;
    uint64_t flags, flag_count, flag_name, flag_address, flag_size;
};

// As struct reader_type's `open`.
int hotspot_layout_read(const struct runtime_reader *reader, struct hotspot_layout *out);
// The JVM's UNSIGNED5 encoding, which from version 20 on avoids bytes of 0.
uint32_t hotspot_number(struct cursor *cursor, unsigned major_version);
// The bytes of a Symbol; "" if it is unreadable or too long.
void hotspot_symbol(struct target_memory *memory, const struct hotspot_layout *layout,
                    uint64_t symbol, char *out, size_t size);
// The Symbol at an index of a constant pool.
uint64_t hotspot_pool_symbol(struct target_memory *memory, const struct hotspot_layout *layout,
                             uint64_t pool, uint64_t index);
// As Java writes it, such as "java.util.Map$Entry", but without a hidden class's address.
void hotspot_class_name(struct target_memory *memory, const struct hotspot_layout *layout,
                        uint64_t klass, char *out, size_t size);

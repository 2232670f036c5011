// SPDX-License-Identifier: GPL-2.0-or-later
// Objects on a JVM's heap. The collector moves them, so an address is good for a moment only.
#pragma once

#include "runtimes/readers/hotspot_layout.h"

// Set `reader` and `layout`, and zero the rest.
struct hotspot_heap {
    const struct runtime_reader *reader;
    const struct hotspot_layout *layout;
    bool is_known; // the next ones are
    bool has_narrow_oops;
    bool has_narrow_classes;
    bool has_compact_headers;
    uint64_t oop_base, class_base;
    unsigned oop_shift, class_shift;
    struct table offsets; // of fields, by class and name
};

void hotspot_heap_deinit(struct hotspot_heap *heap);
// These are 0 if there is none.
uint64_t hotspot_class_of(struct hotspot_heap *heap, uint64_t object);
// Of the field that the most general of its classes declares.
uint64_t hotspot_field_address(struct hotspot_heap *heap, uint64_t object, const char *name);
uint64_t hotspot_field_object(struct hotspot_heap *heap, uint64_t object, const char *name);
// The caller owns it; NULL if it is empty or no String.
const struct text *hotspot_string(struct hotspot_heap *heap, uint64_t object);

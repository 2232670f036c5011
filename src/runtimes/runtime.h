// SPDX-License-Identifier: GPL-2.0-or-later
// What perftop knows about particular C libraries, language runtimes and servers.
//
// Each is one file that defines a struct runtime, and one entry in runtimes[].
#pragma once

#include "runtimes/wait_rule.h"

struct reader_type;

struct runtime {
    const struct wait_rule *rules; // the first that holds decides
    size_t rule_count;
    // These may be NULL.
    const struct reader_type *reader;
    bool (*is_in_callback)(const struct stack *stack); // of an event loop, which it so holds up
};

#define RULES(array) .rules = (array), .rule_count = ARRAY_LEN(array)

extern const struct runtime runtime_cpython;
extern const struct runtime runtime_glibc;
extern const struct runtime runtime_go;
extern const struct runtime runtime_hotspot;
extern const struct runtime runtime_musl;
extern const struct runtime runtime_nginx;
extern const struct runtime runtime_node;
extern const struct runtime runtime_postgresql;

// Each comes before the libraries that it is built on, or may embed. NULL ends the list.
extern const struct runtime *const runtimes[];

// Never NULL. A goroutine is in no system call of its own, so its frames are all the evidence.
const struct rule_outcome *go_classify(const struct stack *stack);
// Whether it is one of the Go runtime's own, which its tracebacks leave out too.
bool go_is_system_goroutine(const struct stack *stack);

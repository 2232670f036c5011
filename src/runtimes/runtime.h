// SPDX-License-Identifier: GPL-2.0-or-later
// What perftop knows about particular C libraries, language runtimes and servers.
//
// Each is one file that defines a struct runtime, and one entry in runtimes[].
#pragma once

#include "runtimes/wait_rule.h"

struct runtime {
    const struct wait_rule *rules; // the first that holds decides
    size_t rule_count;
};

extern const struct runtime runtime_cpython;
extern const struct runtime runtime_glibc;
extern const struct runtime runtime_hotspot;
extern const struct runtime runtime_libuv;
extern const struct runtime runtime_musl;
extern const struct runtime runtime_nginx;
extern const struct runtime runtime_postgresql;

// Each comes before the libraries that it is built on. NULL ends the list.
extern const struct runtime *const runtimes[];

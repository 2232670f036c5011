// SPDX-License-Identifier: GPL-2.0-or-later
// The event that samples running stacks: what is asked of the kernel, what it falls back to, and
// what one of its samples says.
#pragma once

#include <stdio.h>

#include "perf/event.h"
#include "perf/record.h"

#define SAMPLING_MAX_HZ 10000
// Off the beat of the kernel's tick, and of most programs' timers.
#define SAMPLING_DEFAULT_HZ 251
#define SAMPLING_STACK_BYTES 32768
#define SAMPLING_REGISTER_WORDS 34
#define SAMPLING_MAX_CALLS 128

enum call_graph {
    CALL_GRAPH_DWARF,
    CALL_GRAPH_FP,
    CALL_GRAPH_LBR,
    CALL_GRAPH_COUNT,
};

const char *call_graph_name(enum call_graph graph);

struct sampling_request {
    uint32_t hz;
    uint32_t kernel_max_hz; // 0 if unknown
    enum call_graph graph;
    // Tries the event, and leaves nothing open. Returns 0 or a negative errno.
    int (*probe)(void *context, const struct event *event, struct error *error);
    void *context;
    FILE *diagnostics; // may be NULL
    bool has_ibs;      // an AMD CPU, where precise_ip selects instruction-based sampling
};

struct sampling_event {
    struct event event; // disabled
    enum call_graph graph;
    char note[320]; // what it samples, and where that is not what was asked for
};

// Finds the best event that the probe accepts. A refused feature costs only itself.
int sampling_negotiate(const struct sampling_request *request, struct sampling_event *out,
                       struct error *error);

// Addresses are innermost first, and all but the first of each list belong to callers.
struct sampled_calls {
    struct record_words kernel;
    bool has_user;
    // The kernel's pt_regs, which go with the sample's user_stack.
    uint64_t registers[SAMPLING_REGISTER_WORDS];
    // Empty with CALL_GRAPH_DWARF. A caller's is a return address, or at least lies past the start
    // of its call.
    uint64_t user[SAMPLING_MAX_CALLS];
    size_t user_count;
};

// `out` points into the sample.
void sampling_read_calls(const struct record_sample *sample, enum call_graph graph,
                         struct sampled_calls *out);
// Whether that pt_regs has the same stack pointer.
bool sampling_has_user_sp(const struct sampled_calls *calls, const uint64_t *registers);

// SPDX-License-Identifier: GPL-2.0-or-later
#include "perf/sample_event.h"

#include <errno.h>
#include <string.h>
#include <time.h>

#include "base/mem.h"
#include "perf/transient.h"

// For each register of the mask, lowest first: its word in pt_regs.
#if defined(__x86_64__)
#define REGISTER_MASK UINT64_C(0xff0fff) // the kernel refuses ds, es, fs and gs
static const uint8_t register_words[] = {10, 5,  11, 12, 13, 14, 4, 19, 16, 18,
                                         17, 20, 9,  8,  7,  6,  3, 2,  1,  0};
#define FP_WORD 4
#define SP_WORD 19
#define PC_WORD 16
#define ADDRESS_MASK UINT64_MAX
#elif defined(__aarch64__)
#define REGISTER_MASK ((UINT64_C(1) << 33) - 1)
#define FP_WORD 29
#define SP_WORD 31
#define PC_WORD 32
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1) // pointer authentication signs the bits above
#define PSTATE_WORD 33
#define PSTATE_32_BIT 0x10
static const uint8_t register_words[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                         11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                         22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32};
#endif

#define LBR_CALLS                                                                                  \
    (PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_NO_CYCLES |      \
     PERF_SAMPLE_BRANCH_NO_FLAGS)

enum sampling_feature {
    FEATURE_EVENT,
    FEATURE_CLOCK,
    FEATURE_GRAPH,
    FEATURE_CGROUP,
    FEATURE_PRECISION,
    FEATURE_COUNT,
};

// The ways to have each feature, best first. One is tried on top of the features before it, so a
// refusal can mean nothing else.
static const struct way {
    const char *name;
    uint64_t sample_type;
    uint64_t branch_sample_type;
    enum sampling_feature feature;
    enum call_graph graph;
    uint8_t precise_ip;
    bool cycles;
    bool monotonic;
} ways[] = {
    {"cycles", .feature = FEATURE_EVENT, .cycles = true},
    {"cpu-clock", .feature = FEATURE_EVENT},
    {"clockid", .feature = FEATURE_CLOCK, .monotonic = true},
    {"no clockid", .feature = FEATURE_CLOCK},
    {"lbr with the hardware index", PERF_SAMPLE_BRANCH_STACK,
     LBR_CALLS | PERF_SAMPLE_BRANCH_HW_INDEX, FEATURE_GRAPH, .graph = CALL_GRAPH_LBR},
    {"lbr", PERF_SAMPLE_BRANCH_STACK, LBR_CALLS, FEATURE_GRAPH, .graph = CALL_GRAPH_LBR},
    {"dwarf", PERF_SAMPLE_STACK_USER, .feature = FEATURE_GRAPH, .graph = CALL_GRAPH_DWARF},
    {"fp", PERF_SAMPLE_STACK_USER, .feature = FEATURE_GRAPH, .graph = CALL_GRAPH_FP},
    {"cgroup ids", PERF_SAMPLE_CGROUP, .feature = FEATURE_CGROUP},
    {"no cgroup ids", .feature = FEATURE_CGROUP},
    {"precise_ip 2", .feature = FEATURE_PRECISION, .precise_ip = 2},
    {"precise_ip 1", .feature = FEATURE_PRECISION, .precise_ip = 1},
    {"no precise_ip", .feature = FEATURE_PRECISION},
};

const char *call_graph_name(enum call_graph graph)
{
    static const char *const names[CALL_GRAPH_COUNT] = {"dwarf", "fp", "lbr"};

    return names[graph];
}

static void apply(const struct way *way, struct sampling_event *sampling)
{
    struct perf_event_attr *attr = &sampling->event.attr;

    attr->sample_type |= way->sample_type;
    attr->branch_sample_type |= way->branch_sample_type;
    attr->precise_ip |= way->precise_ip;
    if (way->feature == FEATURE_EVENT) {
        snprintf(sampling->event.name, sizeof(sampling->event.name), "%s", way->name);
        sampling->event.hardware = way->cycles;
        attr->type = way->cycles ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE;
        attr->config = way->cycles ? PERF_COUNT_HW_CPU_CYCLES : PERF_COUNT_SW_CPU_CLOCK;
    }
    if (way->feature == FEATURE_GRAPH)
        sampling->graph = way->graph;
    if (way->monotonic) {
        attr->use_clockid = 1;
        attr->clockid = CLOCK_MONOTONIC;
    }
    if (way->sample_type & PERF_SAMPLE_STACK_USER)
        attr->sample_stack_user = SAMPLING_STACK_BYTES;
}

static int settle(const struct sampling_request *request, enum sampling_feature feature,
                  struct sampling_event *sampling, struct error *error)
{
    bool reached = feature != FEATURE_GRAPH;
    int status = 0;

    FOR_EACH (way, ways, ARRAY_LEN(ways)) {
        struct sampling_event trial = *sampling;

        if (way->feature != feature)
            continue;
        reached |= way->graph == request->graph;
        // A timer has no skid to correct. IBS replaces the ip, but not the registers or the stack
        // that go with it.
        if (!reached || (way->precise_ip && (!sampling->event.hardware || request->has_ibs)))
            continue;
        apply(way, &trial);
        status = request->probe(request->context, &trial.event, error);
        if (request->diagnostics)
            fprintf(request->diagnostics, "sampling with %s: %s\n", way->name,
                    status ? strerror(-status) : "in use");
        if (!status)
            *sampling = trial;
        // These say nothing about the feature. A PMU that stays busy does rule it out.
        if (!status || (error_is_transient(status) && status != -EBUSY))
            break;
    }
    return status;
}

static void describe(const struct sampling_request *request, struct sampling_event *sampling)
{
    const struct perf_event_attr *attr = &sampling->event.attr;
    char fallback[64] = "";

    if (sampling->graph != request->graph)
        snprintf(fallback, sizeof(fallback), ", since this machine offers no %s",
                 call_graph_name(request->graph));
    snprintf(sampling->note, sizeof(sampling->note), "%s at %llu Hz%s, with %s call graphs%s",
             sampling->event.name, (unsigned long long)attr->sample_freq,
             attr->sample_freq < request->hz
                 ? " (all that kernel.perf_event_max_sample_rate allows)"
                 : "",
             call_graph_name(sampling->graph), fallback);
}

int sampling_negotiate(const struct sampling_request *request, struct sampling_event *out,
                       struct error *error)
{
    *out = (struct sampling_event){
        .event.attr = {
            .size = sizeof(struct perf_event_attr),
            .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                           PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER,
            .sample_regs_user = REGISTER_MASK,
            // The kernel's walker of user stacks can crash on a thread that exits after a uprobe,
            // before commit b583ef82b671.
            .exclude_callchain_user = 1,
            .sample_freq =
                request->kernel_max_hz ? MIN(request->hz, request->kernel_max_hz) : request->hz,
            .freq = 1,
            .disabled = 1,
        }};
    for (enum sampling_feature feature = 0; feature < FEATURE_COUNT; feature++) {
        int status = settle(request, feature, out, error);

        if (status)
            return status;
    }
    describe(request, out);
    return 0;
}

// The part of a call chain that follows a context's marker.
static struct record_words chain_part(const struct record_words *chain, uint64_t context)
{
    struct record_words part = {0};

    FOR_EACH (word, chain->words, chain->count) {
        if (part.words && *word >= (uint64_t)PERF_CONTEXT_MAX)
            break;
        if (part.words)
            part.count++;
        else if (*word == context)
            part.words = word + 1;
    }
    return part;
}

static bool read_registers(const struct record_registers *registers, uint64_t *words)
{
    if (registers->values.count != ARRAY_LEN(register_words))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(register_words); i++)
        words[register_words[i]] = registers->values.words[i];
#ifdef PSTATE_WORD
    words[PSTATE_WORD] = registers->abi == PERF_SAMPLE_REGS_ABI_32 ? PSTATE_32_BIT : 0;
#endif
    return true;
}

// A frame begins with its caller's frame pointer and its return address.
static void follow_frame_pointers(const struct record_sample *sample, struct sampled_calls *out)
{
    const struct record_bytes *stack = &sample->user_stack;
    size_t word = sample->user_registers.abi == PERF_SAMPLE_REGS_ABI_32 ? 4 : 8;
    uint64_t offset = out->registers[FP_WORD] - out->registers[SP_WORD];

    while (out->user_count < SAMPLING_MAX_CALLS && offset < stack->size &&
           stack->size - offset >= 2 * word) {
        const uint8_t *frame = (const uint8_t *)stack->bytes + offset;
        uint64_t caller_fp = 0;
        uint64_t return_address = 0;

        memcpy(&caller_fp, frame, word);
        memcpy(&return_address, frame + word, word);
        if (!return_address)
            return;
        out->user[out->user_count++] = return_address & ADDRESS_MASK;
        if (caller_fp <= out->registers[SP_WORD] + offset)
            return;
        offset = caller_fp - out->registers[SP_WORD];
    }
}

void sampling_read_calls(const struct record_sample *sample, enum call_graph graph,
                         struct sampled_calls *out)
{
    *out = (struct sampled_calls){.kernel = chain_part(&sample->callchain, PERF_CONTEXT_KERNEL)};
    out->has_user = read_registers(&sample->user_registers, out->registers);
    if (!out->has_user || graph == CALL_GRAPH_DWARF)
        return;
    out->user[out->user_count++] = out->registers[PC_WORD];
    if (graph == CALL_GRAPH_FP)
        follow_frame_pointers(sample, out);
    else
        FOR_EACH (call, sample->branches.entries,
                  MIN(sample->branches.count, SAMPLING_MAX_CALLS - 1))
            out->user[out->user_count++] = call->from + 1;
}

bool sampling_has_user_sp(const struct sampled_calls *calls, const uint64_t *registers)
{
    return calls->registers[SP_WORD] == registers[SP_WORD];
}

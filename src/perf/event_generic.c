// SPDX-License-Identifier: GPL-2.0-or-later
// The events that the kernel names alike on every machine, and raw codes.
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/kernel_abi.h"
#include "perf/event_kinds.h"

#define MAX_SPELLINGS 5
#define MAX_RAW_DIGITS 16

struct generic_event {
    const char *name;
    const char *alias;
    unsigned type;
    unsigned config;
    enum event_origin origin;
};

#define HARDWARE(suffix) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##suffix, EVENT_FROM_PERF
#define SOFTWARE(suffix, origin) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##suffix, EVENT_FROM_##origin

static const struct generic_event generic_events[] = {
    {"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES)},
    {"instructions", NULL, HARDWARE(INSTRUCTIONS)},
    {"cache-references", NULL, HARDWARE(CACHE_REFERENCES)},
    {"cache-misses", NULL, HARDWARE(CACHE_MISSES)},
    {"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch-misses", NULL, HARDWARE(BRANCH_MISSES)},
    {"bus-cycles", NULL, HARDWARE(BUS_CYCLES)},
    {"stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND)},
    {"stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND)},
    {"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES)},
    {"cpu-clock", NULL, SOFTWARE(CPU_CLOCK, RUN_TIME)},
    {"task-clock", NULL, SOFTWARE(TASK_CLOCK, RUN_TIME)},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS, PERF)},
    {"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN, PERF)},
    {"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ, PERF)},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES, SWITCHES)},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS, PERF)},
    {"alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS, PERF)},
    {"emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS, PERF)},
    {"cgroup-switches", NULL, SOFTWARE(CGROUP_SWITCHES, PERF)},
    {"read-bytes", NULL, SOFTWARE(DUMMY, READS)},
    {"write-bytes", NULL, SOFTWARE(DUMMY, WRITES)},
};

// Indexed by the kernel's numbers. The first spelling is the usual one.
typedef const char *const spellings[MAX_SPELLINGS];

static spellings caches[] = {
    [PERF_COUNT_HW_CACHE_L1D] = {"L1-dcache", "l1-d", "l1d", "L1-data"},
    [PERF_COUNT_HW_CACHE_L1I] = {"L1-icache", "l1-i", "l1i", "L1-instruction"},
    [PERF_COUNT_HW_CACHE_LL] = {"LLC", "L2"},
    [PERF_COUNT_HW_CACHE_DTLB] = {"dTLB", "d-tlb", "Data-TLB"},
    [PERF_COUNT_HW_CACHE_ITLB] = {"iTLB", "i-tlb", "Instruction-TLB"},
    [PERF_COUNT_HW_CACHE_BPU] = {"branch", "bpu", "btb", "bpc"},
    [PERF_COUNT_HW_CACHE_NODE] = {"node"},
};

static spellings operations[] = {
    [PERF_COUNT_HW_CACHE_OP_READ] = {"loads", "load", "read"},
    [PERF_COUNT_HW_CACHE_OP_WRITE] = {"stores", "store", "write"},
    [PERF_COUNT_HW_CACHE_OP_PREFETCH] = {"prefetches", "prefetch", "speculative-read",
                                         "speculative-load"},
};

static spellings results[] = {
    [PERF_COUNT_HW_CACHE_RESULT_ACCESS] = {"refs", "reference", "ops", "access"},
    [PERF_COUNT_HW_CACHE_RESULT_MISS] = {"misses", "miss"},
};

int event_resolve_generic(struct event_lookup *lookup, const char *name, struct event *event)
{
    FOR_EACH (generic, generic_events, ARRAY_LEN(generic_events)) {
        if (!strcasecmp(name, generic->name) ||
            (generic->alias && !strcasecmp(name, generic->alias))) {
            snprintf(event->name, sizeof(event->name), "%s", generic->name);
            event->origin = generic->origin;
            event->hardware = generic->type == PERF_TYPE_HARDWARE;
            event->attr.type = generic->type;
            event->attr.config = generic->config;
            return 0;
        }
        VECTOR_PUSH(&lookup->known.all, mem_strdup(generic->name));
        if (generic->alias)
            VECTOR_PUSH(&lookup->known.all, mem_strdup(generic->alias));
    }
    return -ENOENT;
}

// Steps over one of the words and the dash after it. Returns its index, or -1.
static int take_word(const char **text, spellings *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        FOR_EACH (word, words[i], MAX_SPELLINGS) {
            size_t length = *word ? strlen(*word) : 0;

            if (!length || strncasecmp(*text, *word, length) != 0)
                continue;

            const char *end = *text + length;
            if (!*end || (*end == '-' && end[1])) {
                *text = end + (*end == '-');
                return (int)i;
            }
        }
    return -1;
}

static char *cache_name(size_t cache, size_t operation, bool misses)
{
    return mem_printf("%s-%s%s", caches[cache][0], operations[operation][misses],
                      misses ? "-misses" : "");
}

int event_resolve_cache(struct event_lookup *lookup, const char *name, struct event *event)
{
    int cache = take_word(&name, caches, ARRAY_LEN(caches));
    // Left out, they are reads and accesses.
    int operation = take_word(&name, operations, ARRAY_LEN(operations));
    bool misses = take_word(&name, results, ARRAY_LEN(results)) == PERF_COUNT_HW_CACHE_RESULT_MISS;

    if (cache < 0 || *name) {
        for (size_t i = 0; i < ARRAY_LEN(caches); i++)
            for (size_t j = 0; j < 2 * ARRAY_LEN(operations); j++)
                VECTOR_PUSH(&lookup->known.all, cache_name(i, j / 2, j % 2));
        return -ENOENT;
    }
    operation = MAX(operation, 0);

    char *usual = cache_name(cache, operation, misses);
    snprintf(event->name, sizeof(event->name), "%s", usual);
    free(usual);
    event->hardware = true;
    event->attr.type = PERF_TYPE_HW_CACHE;
    event->attr.config = cache | operation << 8 | misses << 16;
    return 0;
}

int event_resolve_raw(struct event_lookup *lookup, const char *name, struct event *event)
{
    if (*name != 'r' && *name != 'R')
        return -ENOENT;

    const char *code = name + (strncasecmp(name, "r0x", 3) ? 1 : 3);
    size_t digits = strspn(code, "0123456789abcdefABCDEF");
    if (!digits || code[digits])
        return -ENOENT;
    if (digits > MAX_RAW_DIGITS)
        return error_set(lookup->error, -EINVAL,
                         "raw event '%s' is too wide; use at most %d digits", name, MAX_RAW_DIGITS);
    event->hardware = true;
    event->attr.type = PERF_TYPE_RAW;
    event->attr.config = strtoull(code, NULL, 16);
    return 0;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "perf/attr.h"

#include <inttypes.h>
#include <limits.h>

#include "base/mem.h"
#include "base/printable.h"

// Each list names the bits of a mask, lowest first.
// clang-format off
static const char *const sample_bits[] = {
    "IP", "TID", "TIME", "ADDR", "READ", "CALLCHAIN", "ID", "CPU", "PERIOD", "STREAM_ID", "RAW",
    "BRANCH_STACK", "REGS_USER", "STACK_USER", "WEIGHT", "DATA_SRC", "IDENTIFIER", "TRANSACTION",
    "REGS_INTR", "PHYS_ADDR", "AUX", "CGROUP", "DATA_PAGE_SIZE", "CODE_PAGE_SIZE", "WEIGHT_STRUCT",
    NULL};
// clang-format on
static const char *const read_bits[] = {
    "TOTAL_TIME_ENABLED", "TOTAL_TIME_RUNNING", "ID", "GROUP", "LOST", NULL};
static const char *const branch_bits[] = {
    "USER",     "KERNEL",    "HV",        "ANY",      "ANY_CALL",   "ANY_RETURN", "IND_CALL",
    "ABORT_TX", "IN_TX",     "NO_TX",     "COND",     "CALL_STACK", "IND_JUMP",   "CALL",
    "NO_FLAGS", "NO_CYCLES", "TYPE_SAVE", "HW_INDEX", "PRIV_SAVE",  NULL};

static const char *const type_names[] = {"HARDWARE", "SOFTWARE", "TRACEPOINT",
                                         "HW_CACHE", "RAW",      "BREAKPOINT"};

struct attr_field {
    const char *name;
    uint64_t value;
    bool hexadecimal;
    const char *const *bits;
};

static void print_bits(FILE *out, uint64_t mask, const char *const *names)
{
    for (uint64_t bit = 1; *names; names++, bit <<= 1)
        if (mask & bit) {
            mask &= ~bit;
            fprintf(out, "%s%s", *names, mask ? "|" : "");
        }
    if (mask)
        fprintf(out, "%#" PRIx64, mask);
}

static void print_field(FILE *out, const struct attr_field *field)
{
    fprintf(out, "  %-25s", field->name);
    if (field->bits)
        print_bits(out, field->value, field->bits);
    else
        fprintf(out, field->hexadecimal ? "%#" PRIx64 : "%" PRIu64, field->value);
    fputc('\n', out);
}

// clang-format off
#define NUMBER(member) {#member, attr->member, false, NULL}
#define CODE(member) {#member, attr->member, true, NULL}
#define MASK(member, names) {#member, attr->member, true, names}

static void print_fields(FILE *out, const struct perf_event_attr *attr)
{
    const struct attr_field fields[] = {
        NUMBER(size), CODE(config), CODE(config1), CODE(config2),
        {attr->freq ? "sample_freq" : "sample_period", attr->sample_period, false, NULL},
        MASK(sample_type, sample_bits), MASK(read_format, read_bits),
        NUMBER(disabled), NUMBER(inherit), NUMBER(pinned), NUMBER(exclusive), NUMBER(exclude_user),
        NUMBER(exclude_kernel), NUMBER(exclude_hv), NUMBER(exclude_idle), NUMBER(mmap),
        NUMBER(comm), NUMBER(freq), NUMBER(inherit_stat), NUMBER(enable_on_exec), NUMBER(task),
        NUMBER(watermark), NUMBER(precise_ip), NUMBER(mmap_data), NUMBER(sample_id_all),
        NUMBER(exclude_host), NUMBER(exclude_guest), NUMBER(exclude_callchain_kernel),
        NUMBER(exclude_callchain_user), NUMBER(mmap2), NUMBER(comm_exec), NUMBER(use_clockid),
        NUMBER(context_switch), NUMBER(write_backward), NUMBER(namespaces), NUMBER(ksymbol),
        NUMBER(bpf_event), NUMBER(aux_output), NUMBER(cgroup), NUMBER(text_poke),
        {attr->watermark ? "wakeup_watermark" : "wakeup_events", attr->wakeup_events, false, NULL},
        NUMBER(bp_type), MASK(branch_sample_type, branch_bits), CODE(sample_regs_user),
        NUMBER(sample_stack_user), NUMBER(clockid), CODE(sample_regs_intr), NUMBER(aux_watermark),
        NUMBER(sample_max_stack), NUMBER(aux_sample_size),
    };

    FOR_EACH (field, fields, ARRAY_LEN(fields))
        if (field->value)
            print_field(out, field);
}
// clang-format on

void attr_print(FILE *out, const char *name, int cpu, const struct perf_event_attr *attr,
                bool opened)
{
    char safe_name[256];
    char place[32] = "each CPU";

    if (cpu >= 0)
        snprintf(place, sizeof(place), "CPU %d", cpu);
    printable_copy(safe_name, sizeof(safe_name), name, INT_MAX);
    fprintf(out, "perf_event_attr of %s, %s on %s:\n  %-25s%u", safe_name,
            opened ? "opened" : "refused", place, "type", attr->type);
    if (attr->type < ARRAY_LEN(type_names))
        fprintf(out, " (PERF_TYPE_%s)", type_names[attr->type]);
    fputc('\n', out);
    print_fields(out, attr);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/fallbacks.h"

#include <errno.h>
#include <unistd.h>

#include "base/kernel_abi.h"
#include "base/test_switch.h"
#include "collect/kernel_has.h"

// It came with this helper, in 5.18.
static bool has_sleepable_iterator(void)
{
    return kernel_has_helper(BPF_FUNC_copy_from_user_task, "bpf_copy_from_user_task");
}

// Before 6.1 a tid is accepted and ignored. Only a kernel that reads it refuses a pid beside it as
// invalid; to the others that is a field too many.
static bool has_tid_iterator(const struct perftop_bpf *bpf)
{
    struct iterator_scope scope = {.tid = 1, .pid = 1};
    LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = (void *)&scope,
                .iter_info_len = sizeof(scope));
    int link = RETRY_TRANSIENT(
        bpf_link_create(bpf_program__fd(bpf->progs.enumerate_tasks), 0, BPF_TRACE_ITER, &options));

    if (link >= 0)
        close(link);
    return link == -EINVAL;
}

void fallbacks_configure(const struct programs *programs)
{
    struct perftop_bpf *bpf = programs->bpf;
    bool is_raw = programs->types.needs_raw_hooks;

    bpf_program__set_autoload(bpf->progs.types_fit, is_raw);
    bpf->rodata->has_read_value = !test_switch_has(TEST_SWITCH_LACKS, "read-value") &&
                                  kernel_has_usable_helper(BPF_FUNC_perf_event_read_value);
    bpf->rodata->has_atomics =
        !test_switch_has(TEST_SWITCH_LACKS, "atomics") && kernel_has_atomics();
    bpf->rodata->iterator_may_sleep = !is_raw &&
                                      !test_switch_has(TEST_SWITCH_LACKS, "sleepable-iterator") &&
                                      has_sleepable_iterator();
    if (bpf->rodata->iterator_may_sleep)
        bpf_program__set_flags(bpf->progs.fetch_open_waits, BPF_F_SLEEPABLE);
    bpf_program__set_autoload(
        bpf->progs.learn_interrupt_entries,
        !test_switch_has(TEST_SWITCH_LACKS, "symbol-lookup") &&
            kernel_has_helper(BPF_FUNC_kallsyms_lookup_name, "bpf_kallsyms_lookup_name"));
}

static void tell(struct programs *programs, const char *feature, bool is_offered, const char *note)
{
    if (programs->diagnostics)
        fprintf(programs->diagnostics, "%s: %s\n", feature, is_offered ? "in use" : "missing");
    if (!is_offered && note)
        VECTOR_PUSH(&programs->notes, note);
}

bool fallbacks_announce(struct programs *programs)
{
    const struct perftop_bpf *bpf = programs->bpf;
    bool is_raw = programs->types.needs_raw_hooks;
    bool lacks_tid_iterator =
        !is_raw && (test_switch_has(TEST_SWITCH_LACKS, "tid-iterator") || !has_tid_iterator(bpf));

    if (bpf_program__autoload(bpf->progs.learn_interrupt_entries))
        programs_run(bpf->progs.learn_interrupt_entries, -1, 0, 0);
    tell(programs, "addresses of interrupt entries", bpf->bss->interrupt_entries.end != 0, NULL);
    // bperf.c adds this one's note, if there are hardware events.
    tell(programs, "bpf_perf_event_read_value", bpf->rodata->has_read_value, NULL);
    if (programs->diagnostics && programs->types.name)
        fprintf(programs->diagnostics, "the kernel's types: %s\n", programs->types.name);
    tell(programs, "typed hooks", !is_raw, "on raw tracepoints, Python has only native frames");
    if (is_raw && geteuid())
        VECTOR_PUSH(&programs->notes,
                    "on raw tracepoints, /proc may hide sleeping threads, holders and kernel "
                    "frames from this user; use sudo");
    tell(programs, "sleepable iterators", bpf->rodata->iterator_may_sleep,
         is_raw ? NULL
                : "Python has only native frames: this kernel lacks sleepable BPF iterators "
                  "(Linux 5.18)");
    tell(programs, "iterators over one thread", !lacks_tid_iterator,
         "stacks of open waits may come late: this kernel lacks BPF iterators over one thread "
         "(Linux 6.1)");
    tell(programs, "BPF atomics", bpf->rodata->has_atomics,
         is_raw ? NULL
                : "each context switch costs more: this kernel lacks BPF atomics (Linux 5.18 on "
                  "arm64)");
    return !lacks_tid_iterator;
}

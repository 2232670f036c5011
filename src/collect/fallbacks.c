// SPDX-License-Identifier: GPL-2.0-or-later
// Probes for the BPF features that Linux 5.15 or a distribution's build lacks. docs/kernels.md says
// what stands in for each.

#include <errno.h>
#include <unistd.h>

#include "base/test_switch.h"
#include "collect/internal.h"

enum fate {
    REFUSED,
    INTERPRETED,
    COMPILED,
};

static enum fate fate_of_atomic(int operation)
{
    const struct bpf_insn code[] = {
        {.code = BPF_ALU64 | BPF_MOV | BPF_K},
        {.code = BPF_STX | BPF_MEM | BPF_DW, .dst_reg = BPF_REG_10, .off = -8},
        {.code = BPF_STX | BPF_ATOMIC | BPF_DW, .dst_reg = BPF_REG_10, .off = -8, .imm = operation},
        {.code = BPF_JMP | BPF_EXIT},
    };
    int fd = RETRY_TRANSIENT(
        bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", code, ARRAY_LEN(code), NULL));
    struct bpf_prog_info info = {0};
    uint32_t size = sizeof(info);

    if (fd < 0)
        return REFUSED;
    bpf_obj_get_info_by_fd(fd, &info, &size);
    close(fd);
    return info.jited_prog_len ? COMPILED : INTERPRETED;
}

// Before 5.18, arm64's compiler knows only the add, and leaves a program with others to the
// interpreter, if there is one.
static bool has_atomics(void)
{
    enum fate exchange = fate_of_atomic(BPF_XCHG);

    return exchange == COMPILED || exchange == fate_of_atomic(BPF_ADD);
}

// It came with this helper, in 5.18.
static bool has_sleepable_iterator(void)
{
    return kernel_knows_helper(BPF_FUNC_copy_from_user_task, "bpf_copy_from_user_task");
}

// Before 6.1 a tid is accepted and ignored. Only a kernel that reads it refuses a pid beside it as
// invalid; to the others that is a field too many.
static bool has_tid_iterator(const struct perftop_bpf *bpf)
{
    union bpf_iter_link_info scope = {.task = {.tid = 1, .pid = 1}};
    LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &scope, .iter_info_len = sizeof(scope));
    int link = RETRY_TRANSIENT(
        bpf_link_create(bpf_program__fd(bpf->progs.enumerate_tasks), 0, BPF_TRACE_ITER, &options));

    if (link >= 0)
        close(link);
    return link == -EINVAL;
}

void fallbacks_configure(struct perftop_bpf *bpf)
{
    bpf->rodata->has_read_value = !kernel_pretends_to_lack("read-value") && kernel_has_read_value();
    bpf->rodata->has_atomics = !kernel_pretends_to_lack("atomics") && has_atomics();
    bpf->rodata->iterator_may_sleep =
        !kernel_pretends_to_lack("sleepable-iterator") && has_sleepable_iterator();
    if (bpf->rodata->iterator_may_sleep)
        bpf_program__set_flags(bpf->progs.fetch_open_waits, BPF_F_SLEEPABLE);
    bpf_program__set_autoload(
        bpf->progs.learn_interrupt_entries,
        !kernel_pretends_to_lack("symbol-lookup") &&
            kernel_knows_helper(BPF_FUNC_kallsyms_lookup_name, "bpf_kallsyms_lookup_name"));
}

static void tell(struct collector *collector, const char *feature, bool is_offered,
                 const char *note)
{
    if (collector->diagnostics)
        fprintf(collector->diagnostics, "%s: %s\n", feature, is_offered ? "in use" : "missing");
    if (!is_offered && note)
        VECTOR_PUSH(&collector->notes, note);
}

void fallbacks_announce(struct collector *collector)
{
    const struct perftop_bpf *bpf = collector->bpf;

    collector->lacks_tid_iterator =
        kernel_pretends_to_lack("tid-iterator") || !has_tid_iterator(bpf);
    if (bpf_program__autoload(bpf->progs.learn_interrupt_entries))
        program_run(bpf->progs.learn_interrupt_entries, -1, 0, 0);
    tell(collector, "addresses of interrupt entries", bpf->bss->interrupt_entries.end != 0, NULL);
    // Its note depends on the events.
    tell(collector, "bpf_perf_event_read_value", bpf->rodata->has_read_value, NULL);
    tell(collector, "sleepable iterators", bpf->rodata->iterator_may_sleep,
         "a poll() that has not returned names no socket, and so counts as idle: this kernel lacks "
         "sleepable BPF iterators (Linux 5.18)");
    tell(collector, "iterators over one thread", !collector->lacks_tid_iterator,
         "stacks of open waits may come late: this kernel lacks BPF iterators over one thread "
         "(Linux 6.1)");
    tell(collector, "BPF atomics", bpf->rodata->has_atomics,
         "each context switch costs more: this kernel lacks BPF atomics (Linux 5.18 on arm64)");
}

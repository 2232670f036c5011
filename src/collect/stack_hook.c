// SPDX-License-Identifier: GPL-2.0-or-later
// Attaches the program that takes a kept wait's stack, and changes it for a storm of switches.

#include <errno.h>

#include "collect/internal.h"

const char *stack_hook_name(enum stack_hook hook)
{
    static const char *const names[] = {"sched_exit_tp", "kprobe", "interrupt", "fexit", "none"};

    return names[hook];
}

bool stack_hook_is_offered(enum stack_hook hook)
{
    return hook == HOOK_TRACEPOINT  ? kernel_has_exit_tracepoint()
           : hook == HOOK_KPROBE    ? kernel_has_kprobes()
           : hook == HOOK_INTERRUPT ? kernel_has_interrupt_tracepoint()
                                    : true;
}

void stack_hook_configure(struct collector *collector, enum stack_hook hook)
{
    struct perftop_bpf *bpf = collector->bpf;

    collector->may_interrupt = hook < HOOK_INTERRUPT && stack_hook_is_offered(HOOK_INTERRUPT);
    bpf_program__set_autoload(bpf->progs.on_sched_exit, hook == HOOK_TRACEPOINT);
    bpf_program__set_autoload(bpf->progs.on_finish_task_switch, hook == HOOK_KPROBE);
    bpf_program__set_autoload(bpf->progs.on_interrupt,
                              hook == HOOK_INTERRUPT || collector->may_interrupt);
    bpf_program__set_autoload(bpf->progs.on_schedule_return, hook == HOOK_FEXIT);
}

static struct bpf_link **link_of(struct perftop_bpf *bpf, enum stack_hook hook)
{
    struct bpf_link **links[] = {&bpf->links.on_sched_exit, &bpf->links.on_finish_task_switch,
                                 &bpf->links.on_interrupt, &bpf->links.on_schedule_return};

    return links[hook];
}

static int attach_kprobe(struct bpf_link **link, const struct bpf_program *program)
{
    // The function is static, so the compiler may have renamed it.
    static const char *const names[] = {"finish_task_switch.isra.0", "finish_task_switch",
                                        "finish_task_switch.constprop.0"};
    int status = 0;

    FOR_EACH (name, names, ARRAY_LEN(names)) {
        *link = bpf_program__attach_kprobe(program, false, *name);
        status = *link ? 0 : -errno;
        if (!status || error_is_transient(status))
            break;
    }
    return status;
}

int stack_hook_attach(struct collector *collector, enum stack_hook hook)
{
    struct perftop_bpf *bpf = collector->bpf;
    int status = 0;

    if (hook == HOOK_TRACEPOINT) {
        status = program_attach(link_of(bpf, hook), bpf->progs.on_sched_exit);
    } else if (hook == HOOK_KPROBE) {
        status = attach_kprobe(link_of(bpf, hook), bpf->progs.on_finish_task_switch);
    } else if (hook == HOOK_INTERRUPT) {
        status = interrupters_open(collector);
        if (!status)
            status = program_attach(link_of(bpf, hook), bpf->progs.on_interrupt);
    } else if (hook == HOOK_FEXIT) {
        status = program_attach(link_of(bpf, hook), bpf->progs.on_schedule_return);
    }
    if (!status)
        __atomic_store_n(&bpf->bss->control.by_interrupt, hook == HOOK_INTERRUPT, __ATOMIC_SEQ_CST);
    return status;
}

// The new one is at work before the old one goes, so that no stack falls between them.
static int change_hook(struct collector *collector, enum stack_hook from, enum stack_hook to)
{
    int status = stack_hook_attach(collector, to);

    if (status)
        return status;
    bpf_link__destroy(*link_of(collector->bpf, from));
    *link_of(collector->bpf, from) = NULL;
    if (collector->diagnostics)
        fprintf(collector->diagnostics, "stack hook %s: in use\n", stack_hook_name(to));
    return 0;
}

void collector_steer_stack_hook(struct collector *collector, uint64_t now_ns)
{
    struct cpu_stats sum = cpu_stats_sum(collector);
    bool was_interrupting = collector->control->by_interrupt;

    if (was_interrupting)
        interrupters_revive(collector);
    // A change interrupts every CPU.
    if (!collector->may_interrupt || collector->spares_cpus)
        return;
    storm_judge(&collector->storm, (struct storm_counts){now_ns, sum.switches, sum.kept_waits,
                                                         sum.untaken_stacks, sum.missed_arrivals});
    if (collector->storm.is_on && !was_interrupting) {
        int status = change_hook(collector, collector->hook, HOOK_INTERRUPT);

        collector->may_interrupt = !status || error_is_transient(status);
    } else if (!collector->storm.is_on && was_interrupting) {
        // After a failure the interrupts go on, and the next call tries again.
        change_hook(collector, HOOK_INTERRUPT, collector->hook);
    }
}

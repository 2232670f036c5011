// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/stack_hook.h"

#include <errno.h>

#include "collect/kernel_has.h"

const char *stack_hook_name(enum stack_hook_kind kind)
{
    static const char *const names[] = {"sched_exit_tp", "kprobe", "interrupt", "fexit", "none"};

    return names[kind];
}

// Only x86 has the tracepoint that the interrupt needs.
bool stack_hook_is_offered(enum stack_hook_kind kind)
{
    return kind == STACK_HOOK_TRACEPOINT  ? kernel_has_tracepoint("btf_trace_sched_exit_tp")
           : kind == STACK_HOOK_KPROBE    ? kernel_has_kprobes()
           : kind == STACK_HOOK_INTERRUPT ? kernel_has_tracepoint("btf_trace_irq_work_entry")
                                          : true;
}

void stack_hook_init(struct stack_hook *hook, const struct programs *programs,
                     enum stack_hook_kind kind)
{
    struct perftop_bpf *bpf = programs->bpf;

    *hook = (struct stack_hook){programs, kind, .interrupters.programs = programs};
    hook->may_interrupt =
        kind < STACK_HOOK_INTERRUPT && stack_hook_is_offered(STACK_HOOK_INTERRUPT);
    bpf_program__set_autoload(bpf->progs.on_sched_exit, kind == STACK_HOOK_TRACEPOINT);
    bpf_program__set_autoload(bpf->progs.on_finish_task_switch, kind == STACK_HOOK_KPROBE);
    bpf_program__set_autoload(bpf->progs.on_interrupt,
                              kind == STACK_HOOK_INTERRUPT || hook->may_interrupt);
    bpf_program__set_autoload(bpf->progs.on_schedule_return, kind == STACK_HOOK_FEXIT);
}

void stack_hook_deinit(struct stack_hook *hook)
{
    interrupters_close(&hook->interrupters);
}

static struct bpf_link **link_of(struct perftop_bpf *bpf, enum stack_hook_kind kind)
{
    struct bpf_link **links[] = {&bpf->links.on_sched_exit, &bpf->links.on_finish_task_switch,
                                 &bpf->links.on_interrupt, &bpf->links.on_schedule_return};

    return links[kind];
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

int stack_hook_attach(struct stack_hook *hook, enum stack_hook_kind kind)
{
    struct perftop_bpf *bpf = hook->programs->bpf;
    int status = 0;

    if (kind == STACK_HOOK_TRACEPOINT) {
        status = programs_attach(link_of(bpf, kind), bpf->progs.on_sched_exit);
    } else if (kind == STACK_HOOK_KPROBE) {
        status = attach_kprobe(link_of(bpf, kind), bpf->progs.on_finish_task_switch);
    } else if (kind == STACK_HOOK_INTERRUPT) {
        status = interrupters_open(&hook->interrupters);
        if (!status)
            status = programs_attach(link_of(bpf, kind), bpf->progs.on_interrupt);
    } else if (kind == STACK_HOOK_FEXIT) {
        status = programs_attach(link_of(bpf, kind), bpf->progs.on_schedule_return);
    }
    if (!status)
        __atomic_store_n(&bpf->bss->control.by_interrupt, kind == STACK_HOOK_INTERRUPT,
                         __ATOMIC_SEQ_CST);
    return status;
}

// The new one is at work before the old one goes, so that no stack falls between them.
static int change_hook(struct stack_hook *hook, enum stack_hook_kind from, enum stack_hook_kind to)
{
    int status = stack_hook_attach(hook, to);

    if (status)
        return status;
    bpf_link__destroy(*link_of(hook->programs->bpf, from));
    *link_of(hook->programs->bpf, from) = NULL;
    if (hook->programs->diagnostics)
        fprintf(hook->programs->diagnostics, "stack hook %s: in use\n", stack_hook_name(to));
    return 0;
}

void stack_hook_steer(struct stack_hook *hook, uint64_t now_ns)
{
    struct cpu_stats sum = programs_sum_stats(hook->programs);
    bool was_interrupting = hook->programs->control->by_interrupt;

    if (was_interrupting)
        interrupters_revive(&hook->interrupters);
    // A change interrupts every CPU.
    if (!hook->may_interrupt || hook->programs->spares_cpus)
        return;
    storm_judge(&hook->storm, (struct storm_counts){now_ns, sum.switches, sum.chosen_waits,
                                                    sum.uncaptured_stacks, sum.missed_arrivals});
    if (hook->storm.is_on && !was_interrupting) {
        int status = change_hook(hook, hook->kind, STACK_HOOK_INTERRUPT);

        hook->may_interrupt = !status || error_is_transient(status);
    } else if (!hook->storm.is_on && was_interrupting) {
        // After a failure the interrupts go on, and the next call tries again.
        change_hook(hook, STACK_HOOK_INTERRUPT, hook->kind);
    }
}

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
bool stack_hook_is_offered(const struct kernel_types *types, enum stack_hook_kind kind)
{
    return kind == STACK_HOOK_TRACEPOINT
               ? kernel_types_have_tracepoint(types, "btf_trace_sched_exit_tp")
           : kind == STACK_HOOK_KPROBE ? kernel_has_kprobes()
           : kind == STACK_HOOK_INTERRUPT
               ? kernel_types_have_tracepoint(types, "btf_trace_irq_work_entry")
               : kind != STACK_HOOK_FEXIT || !types->needs_raw_hooks;
}

void stack_hook_init(struct stack_hook *hook, const struct programs *programs,
                     enum stack_hook_kind kind)
{
    struct perftop_bpf *bpf = programs->bpf;

    *hook = (struct stack_hook){programs, kind, .interrupters.programs = programs};
    bpf_program__set_autoload(bpf->progs.on_sched_exit, kind == STACK_HOOK_TRACEPOINT);
    bpf_program__set_autoload(bpf->progs.on_finish_task_switch, kind == STACK_HOOK_KPROBE);
    bpf_program__set_autoload(bpf->progs.on_interrupt, kind == STACK_HOOK_INTERRUPT);
    bpf_program__set_autoload(bpf->progs.on_schedule_return, kind == STACK_HOOK_FEXIT);
}

void stack_hook_deinit(struct stack_hook *hook)
{
    interrupters_close(&hook->interrupters);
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

int stack_hook_attach(struct stack_hook *hook)
{
    struct perftop_bpf *bpf = hook->programs->bpf;

    switch (hook->kind) {
    case STACK_HOOK_TRACEPOINT:
        return programs_attach(&bpf->links.on_sched_exit, bpf->progs.on_sched_exit);
    case STACK_HOOK_KPROBE:
        return attach_kprobe(&bpf->links.on_finish_task_switch, bpf->progs.on_finish_task_switch);
    case STACK_HOOK_INTERRUPT:
        bpf->bss->control.by_interrupt = true;
        return interrupters_open(&hook->interrupters)
                   ?: programs_attach(&bpf->links.on_interrupt, bpf->progs.on_interrupt);
    case STACK_HOOK_FEXIT:
        return programs_attach(&bpf->links.on_schedule_return, bpf->progs.on_schedule_return);
    default:
        return 0;
    }
}

void stack_hook_revive(struct stack_hook *hook)
{
    if (hook->kind == STACK_HOOK_INTERRUPT)
        interrupters_revive(&hook->interrupters);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/raw_hooks.h"

#include <fcntl.h>
#include <unistd.h>

#include "collect/proc_files.h"
#include "collect/support.h"

#include "bpf/perftop_raw.skel.h"

#define IS_ALIKE(section, variable)                                                                \
    (offsetof(struct perftop_bpf__##section, variable) ==                                          \
     offsetof(struct perftop_raw_bpf__##section, variable))

_Static_assert(IS_ALIKE(bss, control) && IS_ALIKE(bss, awaits_launch) &&
                   IS_ALIKE(bss, fetch_allowance) && IS_ALIKE(bss, interrupt_entries) &&
                   IS_ALIKE(bss, slots_to_release) && IS_ALIKE(bss, watched_pid_hints) &&
                   IS_ALIKE(rodata, iterator_may_sleep) && IS_ALIKE(rodata, call_operands),
               "one skeleton's structs serve both builds");

struct perftop_bpf *raw_hooks_open(const struct kernel_types *types)
{
    LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = types->btf ? types->path : NULL);
    struct perftop_bpf *bpf = NEW(struct perftop_bpf);
    int status = perftop_bpf__create_skeleton(bpf);

    if (!status) {
        bpf->skeleton->data = perftop_raw_bpf__elf_bytes(&bpf->skeleton->data_sz);
        status = bpf_object__open_skeleton(bpf->skeleton, &options);
    }
    if (!status)
        return bpf;
    perftop_bpf__destroy(bpf);
    errno = -status;
    return NULL;
}

int raw_hooks_check_types(const struct programs *programs, struct error *error)
{
    int own = open("/proc/thread-self", O_PATH | O_CLOEXEC);
    if (own < 0)
        return support_explain_failure(-errno, "open /proc/thread-self", error);

    int fits = programs_run(programs->bpf->progs.types_fit, -1, own, 0);
    close(own);
    if (fits < 0)
        return support_explain_failure(fits, "run a BPF program", error);
    return fits ? 0 : kernel_types_refuse(&programs->types, "a task is laid out otherwise", error);
}

static int enroll_thread(void *program, int tasks, int tid)
{
    char name[16];

    snprintf(name, sizeof(name), "%d", tid);

    int fd = openat(tasks, name, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return 0;

    int status = programs_run(program, -1, fd, 0);
    close(fd);
    return status;
}

int raw_hooks_enroll_all(const struct programs *programs)
{
    return proc_visit_processes("task", enroll_thread, programs->bpf->progs.enumerate_tasks);
}

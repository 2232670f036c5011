// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/support.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "base/mem.h"
#include "collect/kernel_has.h"
#include "collect/kernel_types.h"
#include "perf/event.h"

#define HOST_USER_NAMESPACE_INODE 0xEFFFFFFDU
// For the files of a few programs: a watched one, and those that it waits for.
#define SPARE_DESCRIPTORS 64

static bool is_in_user_namespace(void)
{
    struct stat status;

    return !stat("/proc/self/ns/user", &status) && status.st_ino != HOST_USER_NAMESPACE_INODE;
}

// Debian's kernels have a level of perf_event_paranoid above what CAP_PERFMON overcomes.
static bool kernel_refuses_perf(void)
{
    struct event_list list = {0};

    event_list_parse(&list, "page-faults", NULL);

    int fd = event_open(list.events, MAX(sched_getcpu(), 0), NULL);
    if (fd >= 0)
        close(fd);
    return fd == -EACCES;
}

int support_check_privileges(struct error *error)
{
    bool has_all = capability_is_effective(CAP_SYS_ADMIN);
    bool has_bpf = has_all || capability_is_effective(CAP_BPF);
    bool has_perfmon = has_all || capability_is_effective(CAP_PERFMON);

    if (is_in_user_namespace())
        return error_set(
            error, -EPERM,
            "no capability counts for BPF in a user namespace, as in a rootless "
            "container; run perftop on the host, or in a container of the host's root");
    if (has_bpf != has_perfmon)
        return error_set(error, -EPERM,
                         "watching the scheduler needs %s too; grant it, or run perftop with sudo",
                         has_bpf ? "CAP_PERFMON" : "CAP_BPF");
    if (!has_bpf && geteuid() == 0)
        return error_set(error, -EPERM,
                         "this root has neither CAP_BPF nor CAP_PERFMON; grant both to its "
                         "container or service");
    if (!has_bpf)
        return error_set(error, -EPERM,
                         "watching the scheduler needs root; run it with sudo, or with CAP_BPF "
                         "and CAP_PERFMON");
    if (!has_all && kernel_refuses_perf())
        return error_set(error, -EACCES,
                         "the kernel refuses perf events in spite of CAP_PERFMON; set "
                         "kernel.perf_event_paranoid to 2, or run perftop with sudo");
    return 0;
}

int support_check_btf(struct error *error)
{
    struct kernel_types types;
    int status = kernel_types_init(&types, NULL, error);

    kernel_types_deinit(&types);
    return status;
}

static int explain_descriptor_limit(struct error *error)
{
    struct rlimit files = {0};

    getrlimit(RLIMIT_NOFILE, &files);
    return error_set(error, -EMFILE,
                     "the limit of %llu open files is too low; raise it with ulimit -Hn",
                     (unsigned long long)files.rlim_max);
}

int support_check_spare_descriptors(struct error *error)
{
    int spare = 0;

    for (int fd = getdtablesize() - 1; fd >= 0 && spare < SPARE_DESCRIPTORS; fd--)
        spare += fcntl(fd, F_GETFD) < 0;
    return spare < SPARE_DESCRIPTORS ? explain_descriptor_limit(error) : 0;
}

int support_explain_failure(int code, const char *step, struct error *error)
{
    int status = support_check_privileges(error);

    if (status)
        return status;
    if (code == -EMFILE)
        return explain_descriptor_limit(error);
    // Only lockdown takes this helper away, and securityfs, which would say so, is often unmounted.
    if (!kernel_has_usable_helper(BPF_FUNC_probe_read_kernel))
        return error_set(error, -EPERM,
                         "kernel lockdown forbids reading kernel memory; boot with "
                         "lockdown=integrity");
    if (code == -ENOMEM)
        return error_set(error, code, "no memory for the thread table; lower --max-threads");
    if (code == -EPERM)
        return error_set(error, code,
                         "the kernel does not permit BPF here; allow the bpf call in the seccomp "
                         "profile or security policy, or use a privileged container");
    return error_set(error, code, "the kernel refused to %s: %s; run with -v for its reasons", step,
                     strerror(-code));
}

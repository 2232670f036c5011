// SPDX-License-Identifier: GPL-2.0-or-later
// What the running kernel allows, found by trying, and what to tell the user when it does not.

#include "collect/support.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/btf.h>
#include <sched.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "collect/internal.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"
#define HOST_USER_NAMESPACE_INODE 0xEFFFFFFDU
#define SPARE_DESCRIPTORS 32

struct verifier_log {
    char text[1024];
};

// What the verifier says to a program that only calls this helper.
static struct verifier_log verifier_log_of_call(enum bpf_func_id helper)
{
    const struct bpf_insn call[] = {
        {.code = BPF_JMP | BPF_CALL, .imm = helper},
        {.code = BPF_JMP | BPF_EXIT},
    };
    struct verifier_log log = {""};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .log_buf = log.text, .log_size = sizeof(log.text),
                .log_level = 1);
    int fd = RETRY_TRANSIENT(
        bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", call, 2, &options));

    if (fd >= 0)
        close(fd);
    return log;
}

// libbpf's own probe does not know the newer wording of the refusal.
static bool kernel_refuses_helper(enum bpf_func_id helper)
{
    struct verifier_log log = verifier_log_of_call(helper);

    return strstr(log.text, "unknown func") || strstr(log.text, "invalid func") ||
           strstr(log.text, "cannot use helper");
}

// The verifier names a helper that is not allowed, but not a number that it has never heard of.
bool kernel_knows_helper(enum bpf_func_id helper, const char *name)
{
    struct verifier_log log = verifier_log_of_call(helper);

    return strstr(log.text, name) != NULL;
}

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
    if (!access(BTF_PATH, R_OK))
        return 0;
    if (access("/sys/kernel", F_OK))
        return error_set(error, -ENOENT,
                         "the kernel's BTF is out of reach without /sys/kernel; mount sysfs");
    return error_set(error, -ENOENT,
                     "there is no BTF in " BTF_PATH "; boot a kernel built with "
                     "CONFIG_DEBUG_INFO_BTF, or show that file to the container");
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

int support_check_multiplexing(const struct collector *collector, struct error *error)
{
    if (collector->bpf->rodata->has_read_value)
        return 0;
    return error_set(error, -EOPNOTSUPP,
                     "this kernel lacks bpf_perf_event_read_value; give -e no more hardware events "
                     "than the PMU holds, or boot another kernel");
}

int support_check_stack_hook(const struct collector *collector, const char **name,
                             struct error *error)
{
    *name = stack_hook_name(collector->hook);
    if (collector->hook != HOOK_NONE)
        return 0;
    return error_set(error, -EOPNOTSUPP,
                     "the kernel accepts no hook that runs after a switch; boot one with "
                     "sched_exit_tp or CONFIG_KPROBE_EVENTS");
}

int explain_bpf_failure(int code, const char *step, struct error *error)
{
    int status = support_check_privileges(error);

    if (!status)
        status = support_check_btf(error);
    if (status)
        return status;
    if (code == -EMFILE)
        return explain_descriptor_limit(error);
    // Only lockdown takes this helper away, and securityfs, which would say so, is often unmounted.
    if (kernel_refuses_helper(BPF_FUNC_probe_read_kernel))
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

bool kernel_has_read_value(void)
{
    return !kernel_refuses_helper(BPF_FUNC_perf_event_read_value);
}

// Without this PMU libbpf would go through tracefs, where a probe outlives a crash.
bool kernel_has_kprobes(void)
{
    return !access("/sys/bus/event_source/devices/kprobe/type", R_OK);
}

// Only a shortcut: a load that fails for want of it would cost as much as one that works.
static bool btf_has_name(const char *name)
{
    enum {
        CHUNK = 65536,
        OVERLAP = 64 // more than any of the names
    };
    FILE *file = fopen(BTF_PATH, "re");
    struct btf_header header = {0};
    char *chunk = mem_alloc(CHUNK + OVERLAP, 1);
    bool found = !file || fread(&header, sizeof(header), 1, file) != 1 ||
                 fseek(file, (long)header.hdr_len + header.str_off, SEEK_SET);

    for (size_t size; !found && (size = fread(chunk + OVERLAP, 1, CHUNK, file));) {
        found = memmem(chunk, size + OVERLAP, name, strlen(name) + 1) != NULL;
        memmove(chunk, chunk + size, OVERLAP);
    }
    if (file)
        fclose(file);
    free(chunk);
    return found;
}

bool kernel_has_exit_tracepoint(void)
{
    return btf_has_name("btf_trace_sched_exit_tp");
}

// Only x86 has it.
bool kernel_has_interrupt_tracepoint(void)
{
    return btf_has_name("btf_trace_irq_work_entry");
}

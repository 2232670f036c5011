// SPDX-License-Identifier: GPL-2.0-or-later
// What the running kernel allows, found by trying, and what to tell the user when it does not.

#include <errno.h>
#include <linux/btf.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collect/internal.h"

static bool has_capability(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {0};

    return !syscall(SYS_capget, &header, data) &&
           data[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static bool is_locked_down(void)
{
    char modes[128] = "";
    FILE *file = fopen("/sys/kernel/security/lockdown", "re");

    if (!file)
        return false;
    bool locked = fgets(modes, sizeof(modes), file) && strstr(modes, "[confidentiality]");
    fclose(file);
    return locked;
}

int explain_bpf_failure(int code, const char *step, struct error *error)
{
    struct rlimit files = {0};

    if (!has_capability(CAP_SYS_ADMIN) && !(has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
        return error_set(error, -EPERM,
                         "watching the scheduler needs root; run it with sudo, or with CAP_BPF "
                         "and CAP_PERFMON");
    if (code == -EMFILE && !getrlimit(RLIMIT_NOFILE, &files))
        return error_set(error, code,
                         "the limit of %llu open files is too low; raise it with ulimit -Hn",
                         (unsigned long long)files.rlim_max);
    if (is_locked_down())
        return error_set(error, -EPERM,
                         "kernel lockdown forbids reading kernel memory; boot with "
                         "lockdown=integrity");
    if (access("/sys/kernel/btf/vmlinux", R_OK))
        return error_set(error, -ENOENT,
                         "this kernel has no BTF in /sys/kernel/btf/vmlinux; mount sysfs, or boot "
                         "a kernel built with CONFIG_DEBUG_INFO_BTF");
    if (code == -ENOMEM)
        return error_set(error, code, "no memory for the thread table; lower --max-threads");
    if (code == -EPERM)
        return error_set(error, code,
                         "the kernel does not permit BPF here; run perftop as root of the host, "
                         "or in a privileged container");
    return error_set(error, code, "the kernel refused to %s: %s; run with -v for its reasons", step,
                     strerror(-code));
}

// libbpf's own probe does not know the newer wording of the refusal.
bool kernel_has_read_value(void)
{
    const struct bpf_insn call[] = {
        {.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_perf_event_read_value},
        {.code = BPF_JMP | BPF_EXIT},
    };
    char log[1024] = "";
    LIBBPF_OPTS(bpf_prog_load_opts, options, .log_buf = log, .log_size = sizeof(log),
                .log_level = 1);
    int fd = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", call, 2, &options);

    if (fd >= 0)
        close(fd);
    return !strstr(log, "unknown func") && !strstr(log, "invalid func") &&
           !strstr(log, "cannot use helper");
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
    FILE *file = fopen("/sys/kernel/btf/vmlinux", "re");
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

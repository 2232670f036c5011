// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/kernel_types.h"

#include <bpf/btf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/kernel_abi.h"
#include "base/mem.h"
#include "base/table.h"
#include "collect/kernel_has.h"

// The linker drops the exit functions of built-in modules, which are under 1% of all.
#define MISSING_PERCENT 3

// The kernel's release stands between the two parts, if there are two.
static const struct {
    const char *before, *after;
} usual_places[] = {
    {"/boot/vmlinux-", ".btf"},
    {"/boot/vmlinux.btf", NULL},
    {"/boot/vmlinux-", ""},
    {"/lib/modules/", "/vmlinux"},
    {"/lib/modules/", "/build/vmlinux"},
    {"/usr/lib/debug/boot/vmlinux-", ""},
    {"/usr/lib/debug/lib/modules/", "/vmlinux"},
};

void kernel_types_deinit(struct kernel_types *types)
{
    btf__free(types->btf);
    if (types->path[0])
        close(types->fd);
    free(types->name);
    *types = (struct kernel_types){0};
}

int kernel_types_refuse(const struct kernel_types *types, const char *sign, struct error *error)
{
    return error_set(error, KERNEL_TYPES_MISFIT,
                     "%.200s does not match the running kernel: %s; make it from this kernel's "
                     "vmlinux with pahole --btf_encode_detached",
                     types->name ?: KERNEL_BTF_PATH, sign);
}

// BTF has no build id, but another release or configuration has functions that this one lacks.
static int check_functions(const struct kernel_types *types, struct error *error)
{
    FILE *file = fopen("/proc/kallsyms", "re");
    struct table names = {0};
    size_t count = 0, missing = 0;
    char line[1024];

    while (file && fgets(line, sizeof(line), file)) {
        const char *name = strrchr(line, ' ');

        if (name)
            table_add_key(&names, hash_bytes(name + 1, strcspn(name + 1, ".\t\n")));
    }
    if (file)
        fclose(file);
    for (__u32 id = 1; names.count && id < btf__type_cnt(types->btf); id++) {
        const struct btf_type *type = btf__type_by_id(types->btf, id);
        const char *name =
            btf_is_func(type) ? btf__name_by_offset(types->btf, type->name_off) : NULL;

        count += name != NULL;
        missing += name && !table_get(&names, hash_bytes(name, strcspn(name, ".")));
    }
    table_deinit(&names);
    if (100 * missing <= MISSING_PERCENT * count)
        return 0;
    snprintf(line, sizeof(line), "%zu of the file's %zu functions are missing", missing, count);
    return kernel_types_refuse(types, line, error);
}

static int open_file(struct kernel_types *types, const char *name, bool is_trusted,
                     struct error *error)
{
    int fd = open(name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    char magic[4] = "";

    kernel_types_deinit(types);
    if (fd < 0)
        return error_set(error, -errno, "cannot open %.200s: %m; give --btf a file of BTF", name);
    *types = (struct kernel_types){true, .fd = fd, .name = mem_strdup(name)};
    snprintf(types->path, sizeof(types->path), "/proc/self/fd/%d", fd);
    if (fstat(fd, &status) || !S_ISREG(status.st_mode))
        return error_set(error, -EINVAL, "%.200s is no plain file; give --btf a file of BTF", name);
    // Whoever writes the types chooses which of the kernel's memory the hooks read.
    if (!is_trusted && (status.st_uid || status.st_mode & (S_IWGRP | S_IWOTH)))
        return error_set(error, -EPERM,
                         "others than root can write %.200s; give it to root, or name it with sudo "
                         "perftop --btf",
                         name);

    types->btf = btf__parse(types->path, NULL);
    if (types->btf)
        return btf__find_by_name_kind(types->btf, "task_struct", BTF_KIND_STRUCT) > 0
                   ? check_functions(types, error)
                   : kernel_types_refuse(types, "it has no task_struct", error);
    if (pread(fd, magic, sizeof(magic), 0) > 0 && !memcmp(magic, "\177ELF", sizeof(magic)))
        return error_set(error, -ENODATA,
                         "%.150s has no BTF; if it has DWARF, run pahole "
                         "--btf_encode_detached=/boot/vmlinux-$(uname -r).btf %.150s",
                         name, name);
    return error_set(error, -EINVAL,
                     "%.200s is neither BTF nor a vmlinux, or is cut short; unpack it if it is "
                     "compressed",
                     name);
}

// If none will do, the error is that of a vmlinux to make one from, or else of the first file.
static int search(struct kernel_types *types, struct error *error)
{
    struct utsname machine = {0};
    int status = 0;

    uname(&machine);
    FOR_EACH (place, usual_places, ARRAY_LEN(usual_places)) {
        char *name = mem_printf("%s%s%s", place->before, place->after ? machine.release : "",
                                place->after ?: "");
        struct error problem;
        int result = access(name, F_OK) ? 1 : open_file(types, name, false, &problem);

        free(name);
        if (!result)
            return 0;
        if (result < 0 && (!status || (result == -ENODATA && status != -ENODATA)))
            status = error_set(error, result, "%s", problem.message);
    }
    if (status)
        return status;
    if (access("/sys/kernel", F_OK))
        return error_set(error, -ENOENT,
                         "the kernel's BTF is out of reach without /sys/kernel; mount sysfs");
    return error_set(error, -ENOENT,
                     "there is no BTF in " KERNEL_BTF_PATH
                     "; install the kernel's debug package for pahole, "
                     "give a file with --btf, boot a kernel built with CONFIG_DEBUG_INFO_BTF, or "
                     "show that file to the container");
}

// By a helper of Linux 5.10, which also let user space run a program on a chosen CPU. Without
// privileges, the verifier says nothing either way.
static bool kernel_is_too_old(void)
{
    return !kernel_has_helper(BPF_FUNC_this_cpu_ptr, "bpf_this_cpu_ptr") &&
           !kernel_has_usable_helper(BPF_FUNC_this_cpu_ptr);
}

int kernel_types_init(struct kernel_types *types, const char *given, struct error *error)
{
    *types = (struct kernel_types){0};
    if (kernel_is_too_old())
        return error_set(error, -ENOTSUP, "the hooks need Linux 5.10; use --no-bpf here");
    if (given)
        return open_file(types, given, !getuid(), error);
    if (access(KERNEL_BTF_PATH, R_OK))
        return search(types, error);
    // It came with Linux 5.15, and is the newest thing that typed hooks need.
    types->needs_raw_hooks = !kernel_has_helper(BPF_FUNC_task_pt_regs, "bpf_task_pt_regs") &&
                             !kernel_has_usable_helper(BPF_FUNC_task_pt_regs);
    return 0;
}

bool kernel_types_have_tracepoint(const struct kernel_types *types, const char *type)
{
    return types->btf ? btf__find_by_name_kind(types->btf, type, BTF_KIND_TYPEDEF) > 0
                      : kernel_has_tracepoint(type);
}

int kernel_types_require_own(const struct kernel_types *types, const char *what,
                             struct error *error)
{
    if (!types->needs_raw_hooks)
        return 0;
    return error_set(error, -ENOTSUP, "%s Linux 5.15 with BTF of its own; %s", what,
                     types->btf && !access(KERNEL_BTF_PATH, R_OK) ? "leave out --btf"
                                                                  : "boot such a kernel");
}

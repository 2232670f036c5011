// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/kernel/extents.h"

#include "base/hash.h"
#include "symbols/kernel/bpf_syscall.h"

#define MAX_SUBPROGRAMS 256
#define MAX_PROGRAMS 4096

// "NAME SIZE USERS DEPENDENTS STATE 0xADDRESS"
void kernel_extents_add_modules(struct kernel_extents *extents, FILE *list)
{
    char line[4096];

    while (fgets(line, sizeof(line), list)) {
        const char *size = strchr(line, ' '), *start = strstr(line, " 0x");

        if (size && start)
            VECTOR_PUSH(&extents->list,
                        (struct kernel_extent){strtoull(start, NULL, 16), strtoull(size, NULL, 10),
                                               hash_bytes(line, size - line), true});
    }
}

static void add_program(struct kernel_extents *extents, uint32_t id)
{
    uint64_t starts[MAX_SUBPROGRAMS] = {0};
    uint32_t sizes[MAX_SUBPROGRAMS] = {0};
    struct bpf_prog_info info = {
        .nr_jited_ksyms = MAX_SUBPROGRAMS,
        .nr_jited_func_lens = MAX_SUBPROGRAMS,
        .jited_ksyms = (uintptr_t)starts,
        .jited_func_lens = (uintptr_t)sizes,
    };
    union bpf_attr attr;

    memset(&attr, 0, sizeof(attr));
    attr.prog_id = id;
    int fd = call_bpf(BPF_PROG_GET_FD_BY_ID, &attr);

    if (fd < 0)
        return;
    attr.info.bpf_fd = fd;
    attr.info.info_len = sizeof(info);
    attr.info.info = (uintptr_t)&info;
    if (call_bpf(BPF_OBJ_GET_INFO_BY_FD, &attr) == 0)
        for (size_t i = 0; i < MAX_SUBPROGRAMS && starts[i]; i++)
            VECTOR_PUSH(&extents->list, (struct kernel_extent){starts[i], sizes[i], id, false});
    close(fd);
}

void kernel_extents_read(struct kernel_extents *extents)
{
    union bpf_attr attr;

    extents->list.count = 0;
    memset(&attr, 0, sizeof(attr));
    for (int i = 0; i < MAX_PROGRAMS && call_bpf(BPF_PROG_GET_NEXT_ID, &attr) == 0; i++) {
        add_program(extents, attr.next_id);
        attr.start_id = attr.next_id;
    }
    FILE *modules = fopen("/proc/modules", "re");

    if (!modules)
        return;
    kernel_extents_add_modules(extents, modules);
    fclose(modules);
}

const struct kernel_extent *kernel_extents_find(const struct kernel_extents *extents,
                                                uint64_t address)
{
    const struct kernel_extent *best = NULL;

    // A module's size includes its data, which may lie elsewhere, so extents can overlap.
    VECTOR_FOR_EACH (extent, &extents->list)
        if (address - extent->start < extent->size && (!best || extent->start > best->start))
            best = extent;
    return best;
}

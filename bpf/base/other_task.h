// SPDX-License-Identifier: GPL-2.0-or-later
// Reads the memory of a task from an iterator that may sleep.
#pragma once

#include <linux/magic.h>

#include "bpf/base/kernel.h"

#define ZFS_MAGIC 0x2fc12fc1

// What the iterator, of which one runs at a time, has learnt of its task's address space.
struct {
    __u64 start; // of the last mapping that may be read
    __u64 end;
    bool was_locked;
} other_memory;

// A fault in a file of FUSE or of the network could wait for ever.
__noinline int note_if_local(__u64 address)
{
    struct vm_area_struct *mapping = (void *)address;
    struct super_block *mount = BPF_CORE_READ(mapping, vm_file, f_inode, i_sb);
    __u64 magic = BPF_CORE_READ(mount, s_magic);
    bool is_on_disk =
        BPF_CORE_READ(mount, s_type, fs_flags) & FS_REQUIRES_DEV && magic != FUSE_MAGIC;

    if (!mount || is_on_disk || magic == ZFS_MAGIC || magic == TMPFS_MAGIC ||
        magic == RAMFS_MAGIC || magic == HUGETLBFS_MAGIC) {
        other_memory.start = BPF_CORE_READ(mapping, vm_start);
        other_memory.end = BPF_CORE_READ(mapping, vm_end);
    }
    return 0;
}

// The verifier follows a callback anew from each caller, but a global function only once.
static long note_local_mapping(struct task_struct *task, struct vm_area_struct *mapping,
                               void *unused)
{
    (void)task;
    (void)unused;
    note_if_local(address_of(mapping));
    return 0;
}

static __always_inline bool is_in_local_mapping(struct task_struct *task, __u64 address)
{
    if (other_memory.was_locked)
        return false;
    if (address - other_memory.start >= other_memory.end - other_memory.start &&
        bpf_find_vma(task, address, note_local_mapping, NULL, 0) == -EBUSY)
        other_memory.was_locked = true;
    return address - other_memory.start < other_memory.end - other_memory.start;
}

// Unlike the current task's memory, another's is faulted in, for however long that takes.
static __always_inline long read_other_task(void *to, __u32 size, __u64 from,
                                            struct task_struct *task)
{
    if (is_in_local_mapping(task, from) && is_in_local_mapping(task, from + size - 1))
        return bpf_copy_from_user_task(to, size, (void *)from, task, 0);
    // This fails too, and zeroes the buffer.
    return bpf_probe_read_kernel(to, size, NULL);
}

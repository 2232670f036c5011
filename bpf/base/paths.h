// SPDX-License-Identifier: GPL-2.0-or-later
// Writes down the paths of files and cgroups. These are global, so each loop is verified once.
#pragma once

#include "bpf/base/maps.h"

#define MAX_PATH_STEPS 16

// Names one of a capture's paths by a number.
#define PATH_IN(capture, member)                                                                   \
    ((__u64)entry_of(capture) << 32 | __builtin_offsetof(struct capture, member))

static __always_inline struct reversed_path *emptied(struct reversed_path *path)
{
    path->length = 0;
    path->whole = false;
    return path;
}

static __always_inline struct reversed_path *emptied_path(__u64 name)
{
    void *capture = capture_at(name >> 32);
    __u64 offset = (__u32)name;

    asm volatile("" : "+r"(offset));
    return capture && offset < __builtin_offsetof(struct capture, kernel)
               ? emptied(capture + offset)
               : NULL;
}

static __always_inline bool path_add(struct reversed_path *path, const void *name)
{
    __u64 length = READ_ONCE(path->length);

    if (length >= PATH_BYTES)
        return false;

    long copied = bpf_probe_read_kernel_str(path->bytes + length, PATH_COMPONENT_BYTES, name);
    if (copied <= 0)
        return false;
    WRITE_ONCE(path->length, length + copied);
    return true;
}

// Up to the root of the mount's own namespace.
__noinline int dentry_path_of(__u64 vfsmount_address, __u64 dentry_address, __u64 path_name)
{
    struct reversed_path *path = emptied_path(path_name);
    struct dentry *dentry = (void *)dentry_address;
    struct mount *mount = (void *)vfsmount_address - bpf_core_field_offset(struct mount, mnt);

    for (int step = 0; path && step < MAX_PATH_STEPS; step++) {
        struct dentry *parent = BPF_CORE_READ(dentry, d_parent);

        if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
            struct mount *above = BPF_CORE_READ(mount, mnt_parent);

            path->whole = above == mount;
            if (above == mount)
                break;
            dentry = BPF_CORE_READ(mount, mnt_mountpoint);
            mount = above;
        } else if (!path_add(path, BPF_CORE_READ(dentry, d_name.name)) || parent == dentry) {
            break;
        } else {
            dentry = parent;
        }
    }
    return 0;
}

static __always_inline void file_path_of(__u64 address, __u64 path_name)
{
    struct file *file = (void *)address;

    dentry_path_of((__u64)BPF_CORE_READ(file, f_path.mnt),
                   (__u64)BPF_CORE_READ(file, f_path.dentry), path_name);
}

// In whichever hierarchy the group is: the cpu controller may be on v1.
static __always_inline void write_cgroup_path(struct cgroup *cgroup, struct reversed_path *path)
{
    for (int step = 0; path && step < MAX_PATH_STEPS; step++) {
        struct cgroup *parent = BPF_CORE_READ(cgroup, self.parent, cgroup);

        path->whole = !parent || (BPF_CORE_READ(cgroup, kn, id) == control.root_cgroup_id &&
                                  !BPF_CORE_READ(cgroup, root, hierarchy_id));
        if (path->whole || !path_add(path, BPF_CORE_READ(cgroup, kn, name)))
            break;
        cgroup = parent;
    }
}

__noinline int cgroup_path_of(__u64 address, __u64 path_name)
{
    write_cgroup_path((void *)address, emptied_path(path_name));
    return 0;
}

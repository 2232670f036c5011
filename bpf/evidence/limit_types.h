// SPDX-License-Identifier: GPL-2.0-or-later
// The kernel's structures for file systems, the page cache and cgroup controllers, cut down to the
// fields that are read. A ___suffix keeps each apart from other views of the same structure.
#pragma once

#include "bpf/base/kernel.h"

// NOLINTBEGIN(bugprone-reserved-identifier): CO-RE needs the kernel's own names.
enum cgroup_subsys_id___limits {
    cpu_cgrp_id___limits,
    io_cgrp_id___limits,
    memory_cgrp_id___limits,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

// Whole, since CO-RE does not relocate an index that is not a literal.
struct list_head___limits {
    struct list_head___limits *next;
    struct list_head___limits *prev;
};

struct hlist_node___limits {
    struct hlist_node___limits *next;
};

struct hlist_head___limits {
    struct hlist_node___limits *first;
};

struct css_set___limits {
    struct cgroup_subsys_state *subsys[1];
};

struct cgroup___limits {
    struct cgroup_subsys_state *subsys[1];
};

struct cfs_bandwidth___limits {
    __s64 period;
    __u64 quota;
};

struct task_group___limits {
    struct cfs_bandwidth___limits cfs_bandwidth;
};

struct page_counter___limits {
    atomic_long_t usage;
    unsigned long high;
    unsigned long max;
};

// It begins with its cgroup_subsys_state.
struct mem_cgroup___limits {
    struct page_counter___limits memory;
    struct page_counter___limits memsw;
};

struct request_queue___limits {
    void *mq_ops;
    void *td;
};

struct gendisk___limits {
    struct request_queue___limits *queue;
};

struct block_device___limits {
    struct gendisk___limits *bd_disk;
};

struct blkcg___limits {
    struct cgroup_subsys_state css;
    struct hlist_head___limits blkg_list;
};

struct blkcg_gq___limits {
    struct request_queue___limits *q;
    struct hlist_node___limits blkcg_node;
    struct blkcg___limits *blkcg;
    struct blkcg_gq___limits *parent;
    void *pd[1];
};

struct throtl_service_queue___limits {
    struct list_head___limits queued[2];
};

struct throtl_grp___limits {
    void *td;
    struct throtl_service_queue___limits service_queue;
    unsigned long disptime;
    __u64 bps[2];
    unsigned int iops[2];
    __s64 bytes_disp[2];
    int io_disp[2];
};

struct sb_writers___limits {
    int frozen;
};

struct super_block___limits {
    unsigned long s_magic;
    struct block_device___limits *s_bdev;
    struct sb_writers___limits s_writers;
};

struct dentry___limits {
    struct super_block___limits *d_sb;
};

struct vfsmount___limits {
    struct dentry___limits *mnt_root;
    struct super_block___limits *mnt_sb;
};

struct xa_node___limits {
    unsigned char shift;
    void *slots[1];
};

struct xarray___limits {
    void *xa_head;
};

struct inode___limits {
    long long i_size;
};

struct address_space___limits {
    struct inode___limits *host;
    struct xarray___limits i_pages;
};

struct file___limits {
    struct address_space___limits *f_mapping;
    long long f_pos;
};

struct vm_area_struct___limits {
    struct mm_struct *vm_mm;
    unsigned long vm_pgoff;
};

struct vm_fault___limits {
    struct vm_area_struct *vma;
    unsigned long pgoff;
    unsigned long address;
};

union swap_header___limits {
    char bytes;
};

struct filename___limits {
    const char *name;
};

struct nameidata___limits {
    struct path path;
    struct filename___limits *name;
    int dfd;
};

struct fs_struct___limits {
    struct path pwd;
};

struct task_struct___limits {
    struct nameidata___limits *nameidata;
    struct fs_struct___limits *fs;
};

#pragma clang attribute pop
// NOLINTEND(bugprone-reserved-identifier)

// A controller's state for a task or for a cgroup, or NULL if the kernel lacks the controller.
#define CONTROLLER_OF(type, owner, id)                                                             \
    (bpf_core_enum_value_exists(enum cgroup_subsys_id___limits, id)                                \
         ? (void *)kernel_word_at((__u64)(owner) + bpf_core_field_offset(type, subsys) +           \
                                  sizeof(void *) *                                                 \
                                      bpf_core_enum_value(enum cgroup_subsys_id___limits, id))     \
         : NULL)

static __always_inline bool is_on_cgroup_v1(struct cgroup *cgroup)
{
    return BPF_CORE_READ(cgroup, root, hierarchy_id);
}

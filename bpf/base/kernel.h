// SPDX-License-Identifier: GPL-2.0-or-later
// The kernel's structures, cut down to the fields that are read. CO-RE finds their real offsets at
// load time. A name with a ___suffix is another layout of the same structure.
#pragma once

#include <linux/bpf.h>
#include <linux/errno.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

// With RAW_HOOKS the same source is built for a kernel that has no BTF of its own, or is older than
// 5.15. Its verifier knows no kernel pointer's type, so each field is read through a helper.
#ifdef RAW_HOOKS
#define IS_RAW true
#define FIELD(...) BPF_CORE_READ(__VA_ARGS__)
#define TRACEPOINT(name) SEC("raw_tp/" name)
#define TASK_VISITOR SEC("raw_tp")
#else
#define IS_RAW false
#define FIELD(source, ...) (___arrow((source), __VA_ARGS__))
#define TRACEPOINT(name) SEC("tp_btf/" name)
#define TASK_VISITOR SEC("iter/task")
#endif

// The content of a structure of which only the place is needed. Clang 19 crashes on an empty one.
#define OPAQUE char unread

#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED 0x4
#define TASK_TRACED 0x8
#define TASK_PARKED 0x40
#define TASK_DEAD 0x80
#define TASK_WAKING 0x200
#define TASK_NOLOAD 0x400
#define TASK_NEW 0x800
#define TASK_RTLOCK_WAIT 0x1000 // for a spinlock, which sleeps under PREEMPT_RT
#define TASK_FROZEN 0x8000      // since Linux 6.1

#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000

#define RWSEM_WRITER_OR_WAITERS 0x3
#define FS_REQUIRES_DEV 0x1

#define FILE_TYPE_MASK 0170000
#define FILE_TYPE_SOCKET 0140000
#define FAMILY_UNIX 1
#define FAMILY_INET 2
#define FAMILY_INET6 10
#define FUSE_MAGIC 0x65735546

// NOLINTBEGIN(bugprone-reserved-identifier): CO-RE needs the kernel's own names.
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
    __u32 val;
} kuid_t;

typedef struct {
    __s64 counter;
} atomic_long_t;

struct cred {
    kuid_t uid;
    kuid_t euid;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct {
        void *first;
    } tasks[1];
    struct upid numbers[1];
};

struct kernfs_node {
    const char *name;
    __u64 id;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

struct cgroup_root {
    int hierarchy_id;
    struct {
        OPAQUE;
    } cgrp;
};

struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
    struct cgroup_root *root;
};

struct css_set {
    struct cgroup *dfl_cgrp;
};

struct cgroup_namespace {
    struct css_set *root_cset;
};

struct nsproxy {
    struct cgroup_namespace *cgroup_ns;
};

struct rw_semaphore {
    atomic_long_t count;
};

struct rwbase_rt {
    struct {
        int counter;
    } readers;
};

struct rw_semaphore___rt {
    struct rwbase_rt rwbase;
};

struct rt_mutex_base {
    OPAQUE;
};

struct bpf_ringbuf___sleeping {
    struct {
        struct rt_mutex_base lock;
    } spinlock;
};

struct mm_struct {
    struct rw_semaphore mmap_lock;
    unsigned long start_stack;
    unsigned long arg_start;
    unsigned long arg_end;
    unsigned long env_end;
};

struct thread_struct {
#ifdef __TARGET_ARCH_x86
    unsigned long sp;
    unsigned long fsbase;
#else
    struct cpu_context {
        unsigned long sp;
    } cpu_context;
    struct {
        unsigned long tp_value;
    } uw;
#endif
};

struct raw_spinlock {
    OPAQUE;
};

struct hrtimer {
    __s64 _softexpires;
};

struct cfs_bandwidth {
    __s64 period;
    struct hrtimer period_timer;
};

struct task_group {
    struct cgroup_subsys_state css;
    struct cfs_bandwidth cfs_bandwidth;
};

struct sched_avg {
    __u64 last_update_time;
};

struct cfs_rq {
    struct sched_avg avg;
    struct task_group *tg;
    int runtime_enabled;
    int throttled;
    int throttle_count;
    __u64 throttled_clock_pelt;
    __u64 throttled_clock_pelt_time;
};

struct cfs_rq___old {
    __u64 throttled_clock_task;
    __u64 throttled_clock_task_time;
};

struct sched_entity {
    struct sched_entity *parent;
    struct cfs_rq *cfs_rq;
    __u64 sum_exec_runtime;
    __u64 prev_sum_exec_runtime;
};

struct qstr {
    const unsigned char *name;
};

struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
};

struct vfsmount {
    struct dentry *mnt_root;
    struct super_block *mnt_sb;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct file_system_type {
    int fs_flags;
};

struct super_block {
    struct file_system_type *s_type;
    unsigned long s_magic;
    void *s_fs_info;
};

struct inode {
    struct super_block *i_sb;
    unsigned short i_mode;
    unsigned long i_ino;
};

struct proc_inode {
    struct pid *pid;
    struct inode vfs_inode;
};

struct file {
    struct path f_path;
    struct inode *f_inode;
    unsigned int f_mode;
    void *private_data;
};

struct vm_area_struct {
    unsigned long vm_start;
    unsigned long vm_end;
    struct file *vm_file;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct in6_addr {
    __u8 bytes[16];
};

struct sock_common {
    __u32 skc_daddr;
    __u16 skc_dport;
    __u16 skc_num;
    unsigned short skc_family;
    struct in6_addr skc_v6_daddr;
};

struct sock {
    struct sock_common __sk_common;
};

struct socket {
    struct sock *sk;
};

struct sockaddr_un {
    char sun_path[108];
};

struct unix_address {
    int len;
    struct sockaddr_un name[1];
};

struct unix_sock {
    struct unix_address *addr;
    struct sock *peer;
};

struct restart_block {
    union {
        struct {
            __u32 *uaddr;
            __u32 val;
        } futex;
        struct {
            void *ufds;
            int nfds;
        } poll;
    };
};

// Before Linux 5.14.
struct task_struct___old {
    long state;
};

struct task_struct {
    unsigned int __state;
    void *stack;
    struct {
        OPAQUE;
    } pid_links[1];
    unsigned int flags;
    int on_cpu;
    unsigned int in_iowait : 1;
    bool throttled; // since 6.18, when throttling moved from the run queue to the task
    int pid;
    int tgid;
    __u64 start_time;
    __u64 start_boottime;
    char comm[16];
    struct sched_entity se;
    struct {
        __u64 last_arrival;
    } sched_info;
    struct {
        __u64 read_bytes;
        __u64 write_bytes;
    } ioac;
    struct restart_block restart_block;
    struct raw_spinlock pi_lock;
    struct task_struct *real_parent;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    const struct cred *real_cred;
    const struct cred *cred;
    struct mm_struct *mm;
    struct nsproxy *nsproxy;
    struct files_struct *files;
    struct css_set *cgroups;
    struct thread_struct thread;
};

enum perf_event_state {
    PERF_EVENT_STATE_ACTIVE = 1,
};

struct perf_event {
    enum perf_event_state state;
    struct {
        OPAQUE;
    } count;
};

struct bpf_iter__task {
    struct task_struct *task;
};

#pragma clang attribute pop
// NOLINTEND(bugprone-reserved-identifier)

// A typed pointer as a number, which a global function accepts.
static __always_inline __u64 address_of(const void *pointer)
{
    __u64 address = 0;

    if (IS_RAW)
        return (__u64)pointer;
    bpf_probe_read_kernel(&address, sizeof(address), &pointer);
    return address;
}

// Zero if it cannot be read.
static __always_inline __u64 kernel_word_at(__u64 address)
{
    __u64 word;

    bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
    return word;
}

static __always_inline struct task_struct *current_task(void)
{
    return IS_RAW ? (void *)bpf_get_current_task() : bpf_get_current_task_btf();
}

static __always_inline __u32 probed_state_of(struct task_struct *task)
{
    if (bpf_core_field_exists(task->__state))
        return BPF_CORE_READ(task, __state);

    struct task_struct___old *old = (void *)task;
    return BPF_CORE_READ(old, state);
}

static __always_inline __u32 state_of(struct task_struct *task)
{
    return IS_RAW ? probed_state_of(task) : *(volatile unsigned int *)&task->__state;
}

static __always_inline struct file *file_of(struct task_struct *task, __u32 descriptor)
{
    struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    struct file *file = NULL;

    if (descriptor < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + descriptor);
    return file;
}

// The task of which the caller has a directory in /proc open; NULL once it is gone.
static __always_inline struct task_struct *task_of_directory(__u32 descriptor)
{
    struct file *directory = file_of(current_task(), descriptor);
    void *inode = BPF_CORE_READ(directory, f_inode);
    struct proc_inode *entry = inode - bpf_core_field_offset(struct proc_inode, vfs_inode);
    void *link = BPF_CORE_READ(entry, pid, tasks[0].first);

    return link ? link - bpf_core_field_offset(struct task_struct, pid_links) : NULL;
}

// A thread that calls exec takes over both of these from its leader.
static __always_inline __u64 process_key_of(struct task_struct *task)
{
    return FIELD(task, group_leader, start_boottime) << 22 | FIELD(task, tgid);
}

static __always_inline bool kernel_is_preempt_rt(void)
{
    return bpf_core_field_exists(struct rw_semaphore___rt, rwbase);
}

// Whether taking the lock for reading would block. Under PREEMPT_RT the count of readers is
// negative until a writer comes.
static __always_inline bool mmap_lock_is_contended(struct mm_struct *mm)
{
    struct rw_semaphore___rt *sleeping = (void *)&mm->mmap_lock;

    if (kernel_is_preempt_rt())
        return FIELD(sleeping, rwbase.readers.counter) >= 0;
    return FIELD(mm, mmap_lock.count.counter) & RWSEM_WRITER_OR_WAITERS;
}

// A kernel for one CPU has no such field.
static __always_inline bool task_is_on_cpu(struct task_struct *task)
{
    if (bpf_core_field_exists(task->on_cpu))
        return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
    return BPF_CORE_READ(task, pid) == (int)bpf_get_current_pid_tgid();
}

// When it last left a CPU, or for the current task about now, by the scheduler's clock.
static __always_inline __u64 last_ran_at(struct task_struct *task)
{
    if (!bpf_core_field_exists(task->sched_info.last_arrival))
        return 0;
    return BPF_CORE_READ(task, sched_info.last_arrival) + BPF_CORE_READ(task, se.sum_exec_runtime) -
           BPF_CORE_READ(task, se.prev_sum_exec_runtime);
}

// A kernel for one CPU has empty spinlocks.
static __always_inline bool pi_lock_is_held(struct task_struct *task)
{
    __u32 word = 0;

    if (bpf_core_field_exists(task->pi_lock) && bpf_core_field_size(task->pi_lock) >= sizeof(word))
        bpf_probe_read_kernel(&word, sizeof(word),
                              (void *)task + bpf_core_field_offset(task->pi_lock));
    return word;
}

// NOLINTBEGIN(bugprone-reserved-identifier): CO-RE needs the kernel's own names.
struct hrtimer___mode {
    __u8 is_soft;
} __attribute__((preserve_access_index));

struct pt_regs___place {
    __u64 ip; // on x86
    __u64 pc; // on arm64
    __u64 sp;
} __attribute__((preserve_access_index));
// NOLINTEND(bugprone-reserved-identifier)

// The user registers at the start of pt_regs, whose layout is part of the ptrace ABI.
#ifdef __TARGET_ARCH_x86
#define USER_REGISTER_COUNT 21
#define USER_IP ip
#define REGISTER_FP 4
#define REGISTER_SP 19
#define HAS_RED_ZONE true
#define UNWINDS_32_BIT true

// Returns the number of the system call, and its arguments.
static __always_inline int system_call_of(const void *pt_regs, const __u64 *registers,
                                          __u64 *arguments)
{
    (void)pt_regs;
    arguments[0] = registers[14];
    arguments[1] = registers[13];
    arguments[2] = registers[12];
    arguments[3] = registers[7];
    return (int)registers[15];
}

static __always_inline __u64 saved_kernel_sp_of(struct task_struct *task)
{
    return FIELD(task, thread.sp);
}

static __always_inline bool is_32_bit(const __u64 *registers)
{
    return (__u16)registers[17] == 0x23;
}

static __always_inline __u64 thread_pointer_of(struct task_struct *task)
{
    return FIELD(task, thread.fsbase);
}
#else
#define USER_REGISTER_COUNT 34
#define REGISTER_FP 29
#define REGISTER_SP 31
#define HAS_RED_ZONE false
#define UNWINDS_32_BIT false
#define USER_IP pc

static __always_inline int system_call_of(const void *pt_regs, const __u64 *registers,
                                          __u64 *arguments)
{
    // orig_x0 and syscallno follow the user registers.
    __u64 entry[2] = {0, -1};

    bpf_probe_read_kernel(entry, sizeof(entry), pt_regs + USER_REGISTER_COUNT * sizeof(__u64));
    arguments[0] = entry[0];
    arguments[1] = registers[1];
    arguments[2] = registers[2];
    arguments[3] = registers[3];
    return (int)entry[1];
}

static __always_inline __u64 saved_kernel_sp_of(struct task_struct *task)
{
    return FIELD(task, thread.cpu_context.sp);
}

static __always_inline bool is_32_bit(const __u64 *registers)
{
    return registers[33] & 0x10;
}

static __always_inline __u64 thread_pointer_of(struct task_struct *task)
{
    return FIELD(task, thread.uw.tp_value);
}
#endif

#define READ_ONCE(place) (*(const volatile __typeof__(place) *)&(place))
#define WRITE_ONCE(place, value) (*(volatile __typeof__(place) *)&(place) = (value))
// The switch hook runs with cold caches, so its usual path should be one straight stretch of code.
#define RARELY(condition) __builtin_expect(!!(condition), 0)
#define USUALLY(condition) __builtin_expect(!!(condition), 1)

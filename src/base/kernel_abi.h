// SPDX-License-Identifier: GPL-2.0-or-later
// The numbers that the headers of Linux 5.10 and glibc 2.31 lack. A binary that is built with those
// still uses all that the running kernel has.
#pragma once

#include <linux/bpf.h>
#include <linux/futex.h>
#include <linux/perf_event.h>
#include <linux/version.h>
#include <stddef.h>
#include <sys/syscall.h>

// Calls this new have the same number on all architectures.
#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef SYS_openat2
#define SYS_openat2 437
#endif
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif

#ifndef FUTEX_LOCK_PI2
#define FUTEX_LOCK_PI2 13
#endif
#ifndef BPF_ATOMIC
#define BPF_ATOMIC BPF_XADD
#define BPF_XCHG 0xe1
#endif
#ifndef PERF_PMU_TYPE_SHIFT
#define PERF_PMU_TYPE_SHIFT 32
#endif
#ifndef PERF_RECORD_MISC_MMAP_BUILD_ID
#define PERF_RECORD_MISC_MMAP_BUILD_ID (1 << 14)
#endif
#ifndef PERF_SAMPLE_WEIGHT_TYPE
#define PERF_SAMPLE_WEIGHT_TYPE (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT)
#endif

// The preprocessor cannot see enumerators. Where a backport has one, its macro only hides it.
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 1, 0)
#define BPF_FUNC_task_pt_regs 175
#define BPF_FUNC_kallsyms_lookup_name 179
#define BPF_FUNC_copy_from_user_task 191
#define PERF_COUNT_SW_CGROUP_SWITCHES 11
#define PERF_FORMAT_LOST (1U << 4)
#define PERF_SAMPLE_DATA_PAGE_SIZE (1U << 22)
#define PERF_SAMPLE_CODE_PAGE_SIZE (1U << 23)
#define PERF_SAMPLE_WEIGHT_STRUCT (1U << 24)
#endif

// Its place in struct bpf_prog_info, in words.
#define PROG_INFO_RECURSION_MISSES (offsetof(struct bpf_prog_info, run_cnt) / sizeof(__u64) + 1)

// The member `task` of union bpf_iter_link_info.
struct iterator_scope {
    __u32 tid;
    __u32 pid;
};

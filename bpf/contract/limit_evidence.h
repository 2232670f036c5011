// SPDX-License-Identifier: GPL-2.0-or-later
// What the kernel side finds out about the file, the mount and the cgroup limits that a thread
// waits on. Part of the contract.
#pragma once

#include <linux/types.h>

#include "bpf/contract/reversed_path.h"

#define GIVEN_PATH_BYTES 256

enum file_source {
    FILE_UNKNOWN,
    FILE_BY_DESCRIPTOR,
    FILE_BY_PATH,
    FILE_BY_FAULT,
};

enum limit_kind {
    LIMIT_NONE,
    LIMIT_MEMORY_MAX,
    LIMIT_MEMORY_HIGH,
    LIMIT_IO,
    LIMIT_CPU,
};

enum io_direction {
    IO_READ,
    IO_WRITE,
    IO_DIRECTIONS,
};

// Only `source` means anything while that is FILE_UNKNOWN.
struct waited_file {
    __u8 source;
    __u8 is_frozen; // its file system is, and `path` is the mount's
    // Of some pages after the one that is wanted: those that were cached once, and that never were.
    __u8 evicted_pages;
    __u8 unread_pages;
    __u32 magic;                  // of its file system, as in statfs; 0 if unknown
    struct reversed_path path;    // with a relative `given`, the directory where that starts
    char given[GIVEN_PATH_BYTES]; // the call's own path, or ""; it may lack its NUL
};

// Of the limits of a cgroup and its ancestors, the one with the least room left.
struct memory_limit {
    __u8 kind;
    __u8 is_v1;
    __u64 pages;
    __u64 used_pages;
    struct reversed_path cgroup;
};

// All ones stands for no limit. The amounts used are those of the current time slice.
struct io_rates {
    __u64 bps;
    __s64 used_bytes;
    __u32 iops;
    __s32 used_ios;
    __u8 is_held; // requests are being held back, or were until just now
};

struct io_limit {
    __u8 kind;
    __u8 is_v1;
    struct io_rates rates[IO_DIRECTIONS];
    struct reversed_path cgroup;
};

struct cpu_limit {
    __u8 kind;
    __u8 is_v1;
    __u64 quota_ns;
    __u64 period_ns;
};

// Only `kind` means anything in a limit that is LIMIT_NONE.
struct limit_evidence {
    struct waited_file file;
    struct memory_limit memory;
    struct io_limit io;
    struct cpu_limit cpu;
};

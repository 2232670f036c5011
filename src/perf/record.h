// SPDX-License-Identifier: GPL-2.0-or-later
// The one parser for perf's records. A parsed record points into the bytes that it came from. Any
// thread may call it.
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

// PERF_SAMPLE_BRANCH_COUNTERS, which headers before Linux 6.8 lack.
#define RECORD_BRANCH_COUNTERS (UINT64_C(1) << 19)
#define RECORD_BPF_TAG_SIZE 8

struct record_bytes {
    const uint8_t *bytes;
    size_t size;
};

struct record_words {
    const uint64_t *words;
    size_t count;
};

// Who and when: a sample's own fields, or another record's sample_id trailer. Here and below, what
// the attr did not ask for is zero.
struct record_origin {
    pid_t pid; // 0 outside the reader's pid namespace
    pid_t tid;
    uint64_t time_ns;
    uint64_t id;
    uint64_t stream_id;
    uint32_t cpu;
};

// Read each of the `count` with record_counter().
struct record_counters {
    uint64_t enabled_ns;
    uint64_t running_ns;
    size_t count;
    uint64_t format;
    const uint64_t *values;
    const uint64_t *extras;
};

struct record_counter {
    uint64_t value;
    uint64_t id;
    uint64_t lost;
};

struct record_branches {
    const struct perf_branch_entry *entries;
    size_t count;
    bool has_hardware_index;
    uint64_t hardware_index;
    struct record_words counters;
};

struct record_registers {
    uint64_t abi;               // PERF_SAMPLE_REGS_ABI_NONE, with no values, in a kernel thread
    struct record_words values; // one for each bit of the attr's mask, lowest first
};

struct record_sample {
    uint64_t ip;
    uint64_t address;
    uint64_t period;
    struct record_counters counters;
    struct record_words callchain;
    struct record_bytes raw;
    struct record_branches branches;
    struct record_registers user_registers;
    struct record_bytes user_stack; // only the part that the kernel filled
    uint64_t weight;                // a union perf_sample_weight
    uint64_t data_source;
    uint64_t transaction;
    struct record_registers interrupt_registers;
    uint64_t physical_address;
    uint64_t cgroup_id;
    uint64_t data_page_size;
    uint64_t code_page_size;
    struct record_bytes aux;
};

// LOST and LOST_SAMPLES.
struct record_lost {
    uint64_t id;
    uint64_t count;
};

// THROTTLE and UNTHROTTLE.
struct record_throttle {
    uint64_t time_ns;
    uint64_t id;
    uint64_t stream_id;
};

// MMAP2. It has either a build id, or a device and an inode.
struct record_mmap {
    pid_t pid;
    pid_t tid;
    uint64_t start;
    uint64_t length;
    uint64_t file_offset;
    dev_t device;
    uint64_t inode;
    uint64_t inode_generation;
    struct record_bytes build_id;
    uint32_t protection;
    uint32_t flags;
    const char *path;
};

struct record_comm {
    pid_t pid;
    pid_t tid;
    const char *name;
    bool is_exec;
};

// FORK and EXIT. In a fork, the parent is the thread that called it.
struct record_task {
    pid_t pid;
    pid_t parent_pid;
    pid_t tid;
    pid_t parent_tid;
    uint64_t time_ns;
};

struct record_cgroup {
    uint64_t id;
    const char *path;
};

struct record_ksymbol {
    uint64_t address;
    uint32_t length;
    uint16_t type;
    uint16_t flags;
    const char *name;
};

struct record_bpf {
    uint16_t type;
    uint16_t flags;
    uint32_t id;
    struct record_bytes tag;
};

struct record_text_poke {
    uint64_t address;
    struct record_bytes old_text;
    struct record_bytes new_text;
};

struct record {
    uint32_t type; // PERF_RECORD_*. Of a type with no member below, only the origin is parsed.
    uint16_t misc;
    struct record_origin origin;
    union {
        struct record_sample sample;
        struct record_lost lost;
        struct record_throttle throttle;
        struct record_mmap mmap;
        struct record_comm comm;
        struct record_task task;
        struct record_cgroup cgroup;
        struct record_ksymbol ksymbol;
        struct record_bpf bpf;
        struct record_text_poke text_poke;
    };
};

// Parses the record at the start of data, which is aligned to 8 bytes, by the attr that the kernel
// accepted. Returns 0, or -EBADMSG if they do not fit each other.
int record_parse(const struct perf_event_attr *attr, const void *data, size_t size,
                 struct record *out);
// index is below counters->count.
struct record_counter record_counter(const struct record_counters *counters, size_t index);

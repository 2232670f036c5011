// SPDX-License-Identifier: GPL-2.0-or-later
// Reads what /proc says of one thread. Any thread may call it.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "bpf/contract/shared.h"

// Running totals since its birth.
struct task_times {
    uint64_t run_ns;    // as of the last tick or switch
    uint64_t queued_ns; // without a wait that still goes on
    uint64_t timeslices;
};

struct task_status {
    char comm[COMM_BYTES];
    char letter; // as in ps
    pid_t ppid;
    pid_t own_tid; // in its own pid namespace
    uid_t uid;     // effective
    uint64_t sleeps;
    uint64_t preemptions;
};

struct task_origin {
    uint64_t start_boot_ns; // to a tick
    bool is_kernel;
    struct user_range arguments; // zeros without the right to inspect it
};

// `directory` is /proc or a process's task directory. These are false once the thread is gone.
bool task_read_times(int directory, pid_t tid, struct task_times *out);
bool task_read_status(int directory, pid_t tid, struct task_status *out);
// To open the file costs several times as much as to read it again. Negative if that fails.
int task_open_times(int directory, pid_t tid);
bool task_reread_times(int fd, struct task_times *out);
// Waits while the thread is in the middle of an exec.
bool task_read_origin(int directory, pid_t tid, struct task_origin *out);
// As small_file_read(), of the file of that name in the thread's directory.
char *task_read_file(int directory, pid_t tid, const char *name, char *out, size_t size);

bool task_parse_status(const char *text, struct task_status *out);
bool task_parse_origin(const char *text, struct task_origin *out);

// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/polled/task_files.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/small_file.h"
#include "model/usage.h"

// With up to 65,536 supplementary groups a status can be larger still. That thread is left out.
#define STATUS_BYTES 32768
#define TIMES_BYTES 96
#define PF_KTHREAD 0x00200000

// Of stat, counted from 1.
enum {
    STAT_STATE = 3,
    STAT_FLAGS = 9,
    STAT_START = 22,
    STAT_ARGUMENTS = 48,
    STAT_ARGUMENTS_END,
};

char *task_read_file(int directory, pid_t tid, const char *name, char *out, size_t size)
{
    char path[64];

    snprintf(path, sizeof(path), "%d/%s", tid, name);
    return small_file_read(directory, path, out, size);
}

static bool parse_times(char *at, struct task_times *out)
{
    out->run_ns = strtoull(at, &at, 10);
    out->queued_ns = strtoull(at, &at, 10);
    out->timeslices = strtoull(at, &at, 10);
    return *at == '\n';
}

bool task_read_times(int directory, pid_t tid, struct task_times *out)
{
    char text[TIMES_BYTES];

    return parse_times(task_read_file(directory, tid, "schedstat", text, sizeof(text)), out);
}

int task_open_times(int directory, pid_t tid)
{
    char path[32];

    snprintf(path, sizeof(path), "%d/schedstat", tid);
    return openat(directory, path, O_RDONLY | O_CLOEXEC);
}

bool task_reread_times(int fd, struct task_times *out)
{
    char text[TIMES_BYTES] = "";

    return pread(fd, text, sizeof(text) - 1, 0) > 0 && parse_times(text, out);
}

// The last of a line's first `count` numbers.
static uint64_t number_in_line(const char *text, const char *label, int count)
{
    char *at = strstr(text, label);
    uint64_t number = 0;

    for (at = at ? at + strlen(label) : NULL; at && *at == '\t' && count--;)
        number = strtoull(at, &at, 10);
    return number;
}

// The kernel escapes line feeds and backslashes in the name, so no line can be forged.
bool task_parse_status(const char *text, struct task_status *out)
{
    const char *state = strstr(text, "\nState:\t");
    size_t length = 0;

    *out = (struct task_status){0};
    if (!state || strncmp(text, "Name:\t", strlen("Name:\t")) != 0)
        return false;
    for (const char *at = text + strlen("Name:\t"); *at != '\n' && length < COMM_BYTES - 1; at++) {
        bool is_escaped = *at == '\\' && at[1] != '\n';

        at += is_escaped;
        out->comm[length++] = (char)(is_escaped && *at == 'n' ? '\n' : *at);
    }
    out->letter = state[strlen("\nState:\t")];
    out->ppid = (pid_t)number_in_line(state, "\nPPid:", 1);
    out->uid = (uid_t)number_in_line(state, "\nUid:", 2);
    out->own_tid = (pid_t)number_in_line(state, "\nNSpid:", INT32_MAX);
    out->sleeps = number_after(state, "voluntary_ctxt_switches:");
    out->preemptions = number_after(state, "nonvoluntary_ctxt_switches:");
    return out->sleeps != UNKNOWN && out->preemptions != UNKNOWN;
}

bool task_read_status(int directory, pid_t tid, struct task_status *out)
{
    char text[STATUS_BYTES];

    return task_parse_status(task_read_file(directory, tid, "status", text, sizeof(text)), out);
}

// Here the name is not escaped, so the fields count from its last bracket.
bool task_parse_origin(const char *text, struct task_origin *out)
{
    uint64_t fields[STAT_ARGUMENTS_END + 1] = {0};
    const char *at = strrchr(text, ')');
    int field = STAT_STATE;

    for (; at && field <= STAT_ARGUMENTS_END && (at = strchr(at, ' ')); field++)
        fields[field] = strtoull(++at, NULL, 10);
    *out = (struct task_origin){
        .start_boot_ns = fields[STAT_START] * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK)) -
                         clock_offsets.boot_ns,
        .is_kernel = fields[STAT_FLAGS] & PF_KTHREAD,
        .arguments = {fields[STAT_ARGUMENTS], fields[STAT_ARGUMENTS_END] - fields[STAT_ARGUMENTS]},
    };
    return field > STAT_ARGUMENTS_END;
}

bool task_read_origin(int directory, pid_t tid, struct task_origin *out)
{
    char text[2048];

    return task_parse_origin(task_read_file(directory, tid, "stat", text, sizeof(text)), out);
}

// SPDX-License-Identifier: GPL-2.0-or-later
// Opens the very file that a process mapped, even if it has been renamed, deleted or replaced.
// The stacks thread calls this; the search itself runs in the helper process.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

struct helper;

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    dev_t device;
    uint64_t inode; // 0 for anonymous memory and the vdso
    const char *path;
    bool is_shared; // only from mapping_parse()
    // When it was mapped, by CLOCK_MONOTONIC; 0 if unknown. A file written later is not this one.
    uint64_t time_ns;
};

// From a line of /proc/PID/maps, into which the path then points. True if it is executable.
bool mapping_parse(char *line, struct mapping *mapping);
// The caller owns the reference. NULL if no path leads to the mapped inode.
struct file *mapped_file_open(struct helper *helper, pid_t pid, const struct mapping *mapping);
// Whether the file got its contents after the mapping was made, as when an inode is used again.
bool mapped_file_is_newer(const struct stat *status, const struct mapping *mapping);

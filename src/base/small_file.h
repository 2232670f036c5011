// SPDX-License-Identifier: GPL-2.0-or-later
// Reads the short files of /proc, /sys and cgroups.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

// For a file that is read at each refresh, since to open it costs more. All zeros is ready for use.
struct kept_file {
    int fd;
    bool is_open;
};

// Ends what it got with a NUL. Returns `out`, which is empty if the file cannot be read.
char *small_file_read(int directory, const char *path, char *out, size_t size);
// The same, from its start. Returns the length, or a negative errno.
ssize_t small_file_reread(struct kept_file *file, const char *path, char *out, size_t size);
void kept_file_close(struct kept_file *file);
// The number that follows `label` at the start of the text or of a line; UINT64_MAX if there is
// none.
uint64_t number_after(const char *text, const char *label);

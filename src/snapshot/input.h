// SPDX-License-Identifier: GPL-2.0-or-later
// The bytes that a reader reads: a file or a pipe, and then the pieces that it follows. One thread
// at a time.
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/mem.h"

// Every file stays open, so that its intervals can be loaded after rotation has removed it.
#define INPUT_MAX_FILES 512
// An offset holds the number of its file above this many bits.
#define INPUT_OFFSET_BITS 48

// All zeros is an input of no file.
struct input_files {
    VECTOR(int) fds;
    bool copied; // from a pipe, to its end, so it cannot grow
};

// "-" is standard input. `name` is for messages. Call input_deinit() after a failure too.
int input_open(struct input_files *input, const char *path, const char *name, struct error *error);
// Takes over fd, and returns the offset of its first byte.
uint64_t input_add(struct input_files *input, int fd);
void input_deinit(struct input_files *input);

// The bytes read, fewer only at the end of that file, or a negative errno.
ssize_t input_read(const struct input_files *input, uint64_t offset, void *out, size_t size);
ssize_t input_read_fd(int fd, uint64_t offset, void *out, size_t size);
bool input_has_file(const struct input_files *input, const struct stat *file);
// Sets the message for the negative errno of a failed read, and returns that errno.
int input_explain(const char *name, int code, struct error *error);

static inline uint64_t input_offset_in_file(uint64_t offset)
{
    return offset & ((UINT64_C(1) << INPUT_OFFSET_BITS) - 1);
}

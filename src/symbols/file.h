// SPDX-License-Identifier: GPL-2.0-or-later
// Regular files that a target controls, opened without blocking and read without mmap, so that
// one which shrinks gives a short read and no SIGBUS. Reference-counted; any thread may read one.
#pragma once

#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "base/refs.h"

// Stands for perftop's own root directory.
#define FILE_OWN_ROOT (-1)

struct file {
    struct refs refs;
    int fd;
    struct stat status; // when it was opened
    uint64_t head_hash; // of the first page, where the headers and the build id are
    bool head_has_build_id;
};

// Takes over fd. NULL if it is negative.
struct file *file_adopt(int fd);
struct file *file_from_bytes(const void *bytes, size_t size);
// The file that an O_PATH descriptor leads to; NULL unless it is regular. Closes the descriptor.
struct file *file_reopen(int handle);
// An O_PATH descriptor of a process's root directory, or -1.
int file_root_of(pid_t pid);
// An O_PATH descriptor, or -1. No link leads out of `root`.
int file_locate(int root, const char *path, bool follow_links);

struct file *file_ref(struct file *file);
void file_unref(struct file *file);

// Returns how many bytes it got, and zeroes the rest.
size_t file_read_some(const struct file *file, uint64_t offset, void *out, size_t size);
bool file_read(const struct file *file, uint64_t offset, void *out, size_t size);
// The caller frees it. A NUL follows the bytes. NULL if they are not all there.
void *file_read_copy(const struct file *file, uint64_t offset, size_t size);
// False unless the string and its NUL fit in `size`.
bool file_read_string(const struct file *file, uint64_t offset, char *out, size_t size);

// Whether both are the same inode, with nothing done to it in between.
bool file_same_version(const struct stat *a, const struct stat *b);
// Lets the file stay intact through a new mtime, if its first page has this id. Call it before
// another thread has the file.
void file_trust_build_id(struct file *file, const uint8_t *id, size_t size);
// Whether it holds what it did when opened; it may have been renamed or deleted. Ask after reading.
bool file_is_intact(const struct file *file);

// SPDX-License-Identifier: GPL-2.0-or-later
// Regular files that a target controls, opened without blocking and read without mmap, so that
// one which shrinks gives a short read and no SIGBUS. Reference-counted; any thread may read one.
//
// A file that a server could block stays open in the helper, and each use of it is a call.
#pragma once

#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "base/refs.h"
#include "symbols/files/helper.h"

// Stands for perftop's own root directory.
#define FILE_OWN_ROOT (-1)

struct file {
    struct refs refs;
    int fd; // the helper's, if there is one
    struct helper *helper;
    unsigned generation;
    struct resource resource;
    struct file_cache *cache; // may be NULL
    uint64_t cache_id;
    struct stat status; // when it was opened
    uint64_t head_hash; // of the first page, where the headers and the build id are
    bool head_has_build_id;
    bool is_on_overlay;
};

// How many of this thread's operations on files have failed for a transient reason, such as EMFILE
// or a hung mount. Do not cache a result if this rose while it was computed.
unsigned file_failures(void);
bool file_error_may_pass(int code);
// Counts an errno of that kind, and ignores any other.
void file_note_error(int code);
// Makes all of this thread's reads fail once the flag is set.
void file_cancel_reads_on(const atomic_bool *flag);

// Takes over fd. NULL if it is negative.
struct file *file_adopt(int fd);
struct file *file_from_bytes(const void *bytes, size_t size);
// The file that an O_PATH descriptor leads to; NULL unless it is regular. Closes the descriptor.
struct file *file_reopen(int handle);
// An O_PATH descriptor of a process's root directory, or -1.
int file_root_of(pid_t pid);
// An O_PATH descriptor, or -1. No link leads out of `root`.
int file_locate(int root, const char *path, bool follow_links);
// The same with RESOLVE_ flags. It sets errno, and counts no failure.
int file_resolve(int root, const char *path, uint64_t flags);

struct file *file_ref(struct file *file);
void file_unref(struct file *file);

// Runs `function` where the file is open, and copies its result. False if either fails.
bool file_apply(const struct file *file, bool (*function)(const struct file *file, void *out),
                void *out, size_t size);
bool file_stat(const struct file *file, struct stat *out);
// Whether it was open in a helper that has died.
bool file_is_lost(const struct file *file);

// Blocks of the helper's files, since a lookup takes many small reads. The caller frees it.
struct file_cache *file_cache_create(void);
// For a file whose reads are checked with file_is_intact(). The cache serves only the calling
// thread. Call it before another thread has the file.
void file_use_cache(struct file *file, struct file_cache *cache);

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

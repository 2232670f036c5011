// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/mem.h"

#define HEAD_BYTES 4096
#define USUAL_STRING_BYTES 256

static uint64_t hash_head(const struct file *file)
{
    uint8_t head[HEAD_BYTES];

    return hash_bytes(head, file_read_some(file, 0, head, sizeof(head)));
}

struct file *file_adopt(int fd)
{
    if (fd < 0)
        return NULL;
    struct file *file = NEW(struct file);

    refs_init(&file->refs);
    file->fd = fd;
    if (fstat(fd, &file->status) < 0) {
        file_unref(file);
        return NULL;
    }
    file->head_hash = hash_head(file);
    return file;
}

struct file *file_from_bytes(const void *bytes, size_t size)
{
    int fd = memfd_create("perftop", MFD_CLOEXEC);

    if (fd >= 0 && write(fd, bytes, size) != (ssize_t)size) {
        close(fd);
        return NULL;
    }
    return file_adopt(fd);
}

struct file *file_reopen(int handle)
{
    struct stat status;
    char path[48];
    int fd = -1;

    if (handle < 0)
        return NULL;
    // Merely opening a device can act on it. O_NONBLOCK is against leases.
    if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0) {
        snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);
        fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    }
    close(handle);
    return file_adopt(fd);
}

int file_root_of(pid_t pid)
{
    char path[32];

    snprintf(path, sizeof(path), "/proc/%d/root", pid);
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int file_locate(int root, const char *path, bool follow_links)
{
    struct open_how how = {
        .flags = O_PATH | O_CLOEXEC,
        .resolve = RESOLVE_NO_MAGICLINKS | (follow_links ? 0 : RESOLVE_NO_SYMLINKS) |
                   (root == FILE_OWN_ROOT ? 0 : RESOLVE_IN_ROOT),
    };

    return (int)syscall(SYS_openat2, root == FILE_OWN_ROOT ? AT_FDCWD : root, path, &how,
                        sizeof(how));
}

struct file *file_ref(struct file *file)
{
    if (file)
        refs_take(&file->refs);
    return file;
}

void file_unref(struct file *file)
{
    if (!file || !refs_drop(&file->refs))
        return;
    close(file->fd);
    free(file);
}

size_t file_read_some(const struct file *file, uint64_t offset, void *out, size_t size)
{
    ssize_t got;

    do
        got = pread(file->fd, out, size, (off_t)offset);
    while (got < 0 && errno == EINTR);
    got = MAX(got, 0);
    memset((char *)out + got, 0, size - got);
    return got;
}

bool file_read(const struct file *file, uint64_t offset, void *out, size_t size)
{
    return file_read_some(file, offset, out, size) == size;
}

void *file_read_copy(const struct file *file, uint64_t offset, size_t size)
{
    if (size > (uint64_t)file->status.st_size)
        return NULL;
    void *copy = mem_alloc(size + 1, 1);

    if (file_read(file, offset, copy, size))
        return copy;
    free(copy);
    return NULL;
}

bool file_read_string(const struct file *file, uint64_t offset, char *out, size_t size)
{
    return memchr(out, 0, file_read_some(file, offset, out, MIN(size, USUAL_STRING_BYTES))) ||
           memchr(out, 0, file_read_some(file, offset, out, size));
}

static bool same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

bool file_same_version(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           same_time(a->st_mtim, b->st_mtim) && same_time(a->st_ctim, b->st_ctim);
}

void file_trust_build_id(struct file *file, const uint8_t *id, size_t size)
{
    uint8_t head[HEAD_BYTES];

    file->head_has_build_id =
        size && memmem(head, file_read_some(file, 0, head, sizeof(head)), id, size);
}

bool file_is_intact(const struct file *file)
{
    struct stat now;

    if (fstat(file->fd, &now) < 0)
        return false;
    // A new ctime alone is an unlink, or else a copy that put the old mtime back.
    return file_same_version(&now, &file->status) ||
           (now.st_size == file->status.st_size &&
            (file->head_has_build_id || same_time(now.st_mtim, file->status.st_mtim)) &&
            hash_head(file) == file->head_hash);
}

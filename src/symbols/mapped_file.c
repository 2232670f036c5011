// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/mapped_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"

static bool is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

bool mapped_file_is_newer(const struct stat *status, const struct mapping *mapping)
{
    if (!mapping->time_ns)
        return false;
    uint64_t age_ns = clock_now_ns() - mapping->time_ns;
    struct timespec mapped = clock_timespec(clock_read_ns(CLOCK_REALTIME) - age_ns);

    // Either alone proves nothing: an archive can set mtime, and a rename sets ctime.
    return is_later(status->st_mtim, mapped) && is_later(status->st_ctim, mapped);
}

static bool is_mapped_inode(int handle, const struct mapping *mapping)
{
    struct stat status;
    struct statfs system;

    if (fstat(handle, &status) < 0 || mapped_file_is_newer(&status, mapping))
        return false;
    if (status.st_dev == mapping->device)
        return status.st_ino == mapping->inode;
    if (fstatfs(handle, &system) < 0)
        return false;
    // On these, stat() and a mapping name different devices: a subvolume and its file system, or
    // an overlay and its layer. An overlay may also put the layer in the inode number's top bits.
    if (system.f_type == OVERLAYFS_SUPER_MAGIC)
        return (uint32_t)status.st_ino == (uint32_t)mapping->inode;
    return system.f_type == BTRFS_SUPER_MAGIC && status.st_ino == mapping->inode;
}

static struct file *open_if_mapped(int handle, const struct mapping *mapping)
{
    if (handle < 0)
        return NULL;
    if (is_mapped_inode(handle, mapping))
        return file_reopen(handle);
    close(handle);
    return NULL;
}

static struct file *open_link(const char *link, const struct mapping *mapping)
{
    return open_if_mapped(open(link, O_PATH | O_CLOEXEC), mapping);
}

struct file *mapped_file_open(pid_t pid, const struct mapping *mapping)
{
    char link[80];

    snprintf(link, sizeof(link), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start,
             mapping->end);
    struct file *file = open_link(link, mapping);
    int root = file ? -1 : file_root_of(pid);

    if (root >= 0) {
        file = open_if_mapped(file_locate(root, mapping->path, true), mapping);
        close(root);
    }
    if (!file)
        file = open_if_mapped(open(mapping->path, O_PATH | O_CLOEXEC), mapping);
    // map_files needs CAP_SYS_ADMIN; this finds a deleted program without it.
    snprintf(link, sizeof(link), "/proc/%d/exe", pid);
    return file ? file : open_link(link, mapping);
}

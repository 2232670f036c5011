// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/files/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "symbols/files/file_search.h"

struct open_request {
    pid_t pid;
    struct mapping mapping;
    char path[PATH_MAX];
};

bool mapping_parse(char *line, struct mapping *mapping)
{
    static const char deleted[] = " (deleted)";
    char *at;

    *mapping = (struct mapping){.start = strtoull(line, &at, 16)};
    mapping->end = strtoull(at + (*at == '-'), &at, 16);
    if (strnlen(at, 6) < 6)
        return false;
    bool is_executable = at[3] == 'x';

    mapping->is_shared = at[4] == 's';
    mapping->file_offset = strtoull(at + 5, &at, 16);
    unsigned major = strtoul(at, &at, 16);
    unsigned minor = strtoul(at + (*at == ':'), &at, 16);

    mapping->device = makedev(major, minor);
    mapping->inode = strtoull(at, &at, 10);
    at += strspn(at, " ");
    size_t length = strcspn(at, "\n");

    if (length >= strlen(deleted) &&
        !strncmp(at + length - strlen(deleted), deleted, strlen(deleted)))
        length -= strlen(deleted);
    at[length] = '\0';
    mapping->path = at;
    return is_executable;
}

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

    // Both times must be later: unpacking an archive can set any mtime, and a rename sets ctime.
    return is_later(status->st_mtim, mapped) && is_later(status->st_ctim, mapped);
}

static bool is_mapped_inode(int handle, const struct mapping *mapping)
{
    struct stat status;
    struct statfs system;

    if (fstat(handle, &status) < 0) {
        file_note_error(errno);
        return false;
    }
    if (mapped_file_is_newer(&status, mapping))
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

static struct file *open_link(struct helper_call *call, const struct open_request *request,
                              const char *link)
{
    struct resource map = {RESOURCE_MEMORY_MAP, request->pid, 0};
    struct resource paths = {RESOURCE_PATHS, request->pid, request->mapping.device};
    char target;

    // Following the link can wait for the process or for the file system. Reading it first tells
    // the two apart, since that needs only the process.
    if (!file_search_enter(call, map))
        return NULL;
    if (readlink(link, &target, 1) < 0) {
        file_note_error(errno);
        return NULL;
    }
    if (!file_search_enter(call, paths))
        return NULL;
    int handle = open(link, O_PATH | O_CLOEXEC);

    if (handle < 0)
        file_note_error(errno);
    return open_if_mapped(file_search_admit(call, request->pid, handle), &request->mapping);
}

static struct file *find(struct helper_call *call, const void *bytes)
{
    const struct open_request *request = bytes;
    const struct mapping *mapping = &request->mapping;
    char link[80];

    snprintf(link, sizeof(link), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, request->pid,
             mapping->start, mapping->end);
    struct file *file = open_link(call, request, link);

    if (!file)
        file = open_if_mapped(file_search_locate(call, request->pid, request->path, true), mapping);
    if (!file)
        file = open_if_mapped(file_search_locate(call, 0, request->path, true), mapping);
    // map_files needs CAP_SYS_ADMIN; this finds a deleted program without it.
    snprintf(link, sizeof(link), "/proc/%d/exe", request->pid);
    return file ? file : open_link(call, request, link);
}

struct file *mapped_file_open(struct helper *helper, pid_t pid, const struct mapping *mapping)
{
    struct open_request request = {.pid = pid, .mapping = *mapping};

    snprintf(request.path, sizeof(request.path), "%s", mapping->path);
    return file_search(helper, (struct resource){RESOURCE_FILES, pid, mapping->device}, find,
                       &request, offsetof(struct open_request, path) + strlen(request.path) + 1);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/files/file_search.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/mem.h"
#include "symbols/files/helper_process.h"

#define BCACHEFS_MAGIC 0xca451a4e
#define ZFS_MAGIC 0x2fc12fc1

struct search_request {
    file_finder *find;
    uint64_t bytes[];
};

bool file_search_enter(struct helper_call *call, struct resource resource)
{
    bool entered = helper_enter(call, resource);

    if (!entered)
        file_note_error(EAGAIN);
    return entered;
}

// With these flags, FUSE and NFS answer without asking their servers.
static dev_t device_of(int handle)
{
    struct statx status = {0};

    statx(handle, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status);
    return makedev(status.stx_dev_major, status.stx_dev_minor);
}

int file_search_admit(struct helper_call *call, pid_t pid, int handle)
{
    if (handle < 0 ||
        file_search_enter(call, (struct resource){RESOURCE_FILES, pid, device_of(handle)}))
        return handle;
    close(handle);
    return -1;
}

// The device of the last directory on the path that the kernel can reach from its cache.
static dev_t last_cached_device(int root, const char *path, uint64_t flags)
{
    char prefix[PATH_MAX];
    int handle = -1;

    snprintf(prefix, sizeof(prefix), "%s", path);
    for (char *slash; handle < 0 && (slash = strrchr(prefix, '/'));) {
        *slash = '\0';
        handle = file_resolve(root, *prefix ? prefix : "/", flags | RESOLVE_CACHED);
    }
    if (handle < 0)
        return 0;
    dev_t device = device_of(handle);

    close(handle);
    return device;
}

static int walk(struct helper_call *call, pid_t pid, int root, const char *path, bool follow_links)
{
    uint64_t flags = follow_links ? 0 : RESOLVE_NO_SYMLINKS;
    int handle = file_resolve(root, path, flags | RESOLVE_CACHED);

    if (handle >= 0 || errno == ENOENT)
        return handle;
    struct resource paths = {RESOURCE_PATHS, pid, last_cached_device(root, path, flags)};

    return file_search_enter(call, paths) ? file_locate(root, path, follow_links) : -1;
}

int file_search_locate(struct helper_call *call, pid_t pid, const char *path, bool follow_links)
{
    // The device is not known yet, and a hang here must not be blamed on the previous step's.
    if (!file_search_enter(call, (struct resource){RESOURCE_PATHS, pid, 0}))
        return -1;
    int root = pid ? file_root_of(pid) : FILE_OWN_ROOT;

    if (pid && root < 0)
        return -1;
    int handle = walk(call, pid, root, path, follow_links);

    if (pid)
        close(root);
    return file_search_admit(call, pid, handle);
}

// Whether reading can wait for nothing but a block device.
static bool is_local(int fd, uint32_t system)
{
    static const uint32_t types[] = {
        EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,  BTRFS_SUPER_MAGIC, TMPFS_MAGIC,    RAMFS_MAGIC,
        HUGETLBFS_MAGIC,  F2FS_SUPER_MAGIC, SQUASHFS_MAGIC,    BCACHEFS_MAGIC, ZFS_MAGIC,
    };

    // An overlay passes this on to the file's layer, and FUSE and NFS have no extents to report.
    if (system == OVERLAYFS_SUPER_MAGIC)
        return ioctl(fd, FS_IOC_FIEMAP, &(struct fiemap){.fm_length = 1}) == 0;
    FOR_EACH (type, types, ARRAY_LEN(types))
        if (*type == system)
            return true;
    return false;
}

static int search(struct helper_call *call)
{
    const struct search_request *request = call->request;
    unsigned failures = file_failures();
    struct file *file = request->find(call, request->bytes);

    if (!file)
        return file_failures() == failures ? -ENOENT : -EAGAIN;
    struct statfs system = {0};

    fstatfs(file->fd, &system);
    file->is_on_overlay = system.f_type == OVERLAYFS_SUPER_MAGIC;
    call->fd = file->fd;
    call->keeps_fd = call->thread && !is_local(file->fd, system.f_type);
    memcpy(call->answer, file, sizeof(*file));
    free(file);
    return 0;
}

struct file *file_search(struct helper *helper, struct resource first, file_finder *find,
                         const void *request, size_t request_size)
{
    struct search_request *whole = mem_alloc(1, sizeof(*whole) + request_size);
    struct file *file = NEW(struct file);
    struct helper_call call = {search,         first,
                               whole,          sizeof(*whole) + request_size,
                               .answer = file, .answer_size = sizeof(*file)};

    whole->find = find;
    memcpy(whole->bytes, request, request_size);
    int result = helper_call(helper, &call);

    free(whole);
    if (result < 0) {
        file_note_error(-result);
        free(file);
        return NULL;
    }
    file->fd = call.fd;
    file->helper = call.keeps_fd ? helper : NULL;
    file->generation = call.generation;
    file->resource = call.resource;
    return file;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/small_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char *small_file_read(int directory, const char *path, char *out, size_t size)
{
    int fd = openat(directory, path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, out, size - 1);

    out[length > 0 ? length : 0] = '\0';
    if (fd >= 0)
        close(fd);
    return out;
}

ssize_t small_file_reread(struct kept_file *file, const char *path, char *out, size_t size)
{
    if (!file->is_open)
        file->is_open = (file->fd = open(path, O_RDONLY | O_CLOEXEC)) >= 0;

    ssize_t length = file->is_open ? pread(file->fd, out, size - 1, 0) : -1;

    out[length > 0 ? length : 0] = '\0';
    return length < 0 ? -errno : length;
}

void kept_file_close(struct kept_file *file)
{
    if (file->is_open)
        close(file->fd);
    file->is_open = false;
}

uint64_t number_after(const char *text, const char *label)
{
    const char *at = strstr(text, label);

    while (at && at != text && at[-1] != '\n')
        at = strstr(at + 1, label);
    if (!at)
        return UINT64_MAX;
    at += strlen(label);
    at += strspn(at, " \t");
    return *at >= '0' && *at <= '9' ? strtoull(at, NULL, 10) : UINT64_MAX;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/small_file.h"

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

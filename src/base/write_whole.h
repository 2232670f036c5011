// SPDX-License-Identifier: GPL-2.0-or-later
// Writing to a descriptor that may be shared with another program, which can make it non-blocking.
#pragma once

#include <errno.h>
#include <poll.h>
#include <unistd.h>

// Waits for room as long as it takes. Returns 0 or a negative errno, and then leaves errno set.
static inline int write_whole(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write(fd, (const char *)data + done, size - done);

        if (count >= 0)
            done += count;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return -errno;
    }
    return 0;
}

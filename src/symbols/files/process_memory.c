// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/files/process_memory.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>

#include "base/mem.h"

#define RANGES_PER_CALL 1024

// Runs in the helper. The answer has a byte for each range, whether it was read, and then all the
// ranges' bytes.
static int read_ranges(struct helper_call *call)
{
    const struct iovec *remote = call->request;
    size_t count = call->request_size / sizeof(*remote), left = 0;
    uint8_t *is_read = call->answer, *bytes = is_read + count;

    FOR_EACH (range, remote, count)
        left += range->iov_len;
    call->answer_size = count + left;
    // The kernel stops at the first range that fails.
    for (size_t i = 0; i < count;) {
        ssize_t got = process_vm_readv(call->resource.pid, &(struct iovec){bytes, left}, 1,
                                       remote + i, count - i, 0);

        if (got < 0 && errno != EFAULT)
            return -errno;
        for (bool is_whole = true; is_whole && i < count; i++) {
            is_read[i] = is_whole = got >= (ssize_t)remote[i].iov_len;
            got -= (ssize_t)remote[i].iov_len;
            bytes += remote[i].iov_len;
            left -= remote[i].iov_len;
        }
    }
    return 0;
}

int process_memory_read(struct helper *helper, pid_t pid, struct memory_range *ranges, size_t count)
{
    struct iovec remote[RANGES_PER_CALL];
    uint8_t answer[HELPER_MAX_BYTES];
    int status = 0;

    for (size_t taken; count; ranges += taken, count -= taken) {
        size_t size = 0;

        for (taken = 0;
             taken < MIN(count, RANGES_PER_CALL) && size + 1 + ranges[taken].size <= sizeof(answer);
             taken++) {
            // NOLINTNEXTLINE(performance-no-int-to-ptr)
            remote[taken] = (struct iovec){(void *)ranges[taken].address, ranges[taken].size};
            size += 1 + ranges[taken].size;
        }

        struct helper_call call = {read_ranges, {RESOURCE_MEMORY_MAP, pid, 0},
                                   remote,      taken * sizeof(*remote),
                                   answer,      .answer_size = size};
        const uint8_t *bytes = answer + taken;
        status = status ?: helper_call(helper, &call);
        for (size_t i = 0; i < taken; bytes += ranges[i++].size) {
            ranges[i].is_read = !status && answer[i];
            if (ranges[i].is_read)
                memcpy(ranges[i].out, bytes, ranges[i].size);
            else
                memset(ranges[i].out, 0, ranges[i].size);
        }
    }
    return status;
}

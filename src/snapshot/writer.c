// SPDX-License-Identifier: GPL-2.0-or-later
#include "snapshot/writer.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/write_whole.h"
#include "snapshot/codec/encoder.h"

#define MAX_END_BYTES (BLOCK_HEADER_BYTES + 1)

struct writer {
    int fd;
    char *name;
    struct encoder encoder;
    struct bytes block;
    uint64_t written;
    uint64_t max_bytes; // 0: no limit
    bool has_interval;
    uint8_t end_flags;
    int failure; // sticky: a block after a torn one could never be read
};

static int report(const struct writer *writer, struct error *error)
{
    bool full = writer->failure == -ENOSPC || writer->failure == -EDQUOT;

    if (!writer->failure)
        return 0;
    return error_set(error, writer->failure, "cannot write %s: %s; %s", writer->name,
                     strerror(-writer->failure),
                     full ? "free some space, or write elsewhere" : "write elsewhere");
}

int writer_put_blocks(struct writer *writer, const void *blocks, size_t size, struct error *error)
{
    if (!writer->failure)
        writer->failure = write_whole(writer->fd, blocks, size);
    if (!writer->failure)
        writer->written += size;
    return report(writer, error);
}

static int flush(struct writer *writer, struct error *error)
{
    size_t size = writer->block.size;

    writer->block.size = 0;
    return writer_put_blocks(writer, writer->block.data, size, error);
}

int writer_create(int fd, const char *name, const struct session *session, struct writer **out,
                  struct error *error)
{
    struct writer *writer = NEW(struct writer);

    writer->fd = fd;
    writer->name = mem_strdup(name);
    encoder_put_start(session, &writer->block);

    int result = flush(writer, error);
    if (result)
        writer_destroy(writer);
    else
        *out = writer;
    return result;
}

int writer_append(struct writer *writer, const struct interval *interval, struct error *error)
{
    int result = encoder_put(&writer->encoder, interval, &writer->block, error);

    if (result)
        return result;
    if (writer->max_bytes && writer->has_interval &&
        writer->written + writer->block.size + MAX_END_BYTES > writer->max_bytes) {
        writer->end_flags = BLOCK_END_ROTATED;
        writer->block.size = 0;
        return WRITER_FULL;
    }
    writer->has_interval = true;
    return flush(writer, error);
}

void writer_set_limit(struct writer *writer, uint64_t max_bytes)
{
    writer->max_bytes = max_bytes;
}

// A pipe has nothing to sync, and a file without a name is synced when it gets one.
static bool needs_sync(int fd)
{
    struct stat status;

    return !fstat(fd, &status) && S_ISREG(status.st_mode) && status.st_nlink;
}

int writer_finish(struct writer *writer, struct error *error)
{
    block_put(&writer->block, BLOCK_END, &writer->end_flags, writer->end_flags ? 1 : 0);
    if (!flush(writer, error) && needs_sync(writer->fd) && fdatasync(writer->fd) &&
        errno != EINVAL && errno != EROFS)
        writer->failure = -errno;
    return report(writer, error);
}

uint64_t writer_bytes(const struct writer *writer)
{
    return writer->written;
}

void writer_destroy(struct writer *writer)
{
    if (!writer)
        return;
    encoder_deinit(&writer->encoder);
    bytes_deinit(&writer->block);
    free(writer->name);
    free(writer);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "snapshot/input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/write_whole.h"
#include "snapshot/codec/block.h"
#include "snapshot/file_type.h"

int input_explain(const char *name, int code, struct error *error)
{
    return error_set(error, code, "cannot read %s: %s; check its path and permissions", name,
                     strerror(-code));
}

// Fewer bytes only at the end. The descriptor may be a non-blocking one.
static ssize_t read_stream(int fd, uint8_t *out, size_t size)
{
    size_t done = 0;

    for (ssize_t got; done < size && (got = read(fd, out + done, size - done));) {
        if (got > 0)
            done += got;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1);
        else if (errno != EINTR)
            return -errno;
    }
    return (ssize_t)done;
}

// A reader seeks, so a pipe is copied to a file that has no name.
static int copy_stream(struct input_files *input, int from, const char *name, struct error *error)
{
    const char *chosen = getenv("TMPDIR");
    const char *directory = chosen ? chosen : "/var/tmp";
    int copy = open(directory, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    uint8_t chunk[FILE_TYPE_BYTES];
    int result = 0;

    if (copy < 0 && (copy = memfd_create("perftop-input", MFD_CLOEXEC)) < 0)
        return input_explain(name, -errno, error);
    input_add(input, copy);
    input->copied = true;
    for (bool first = true, more = true; more && !result; first = false) {
        ssize_t got = read_stream(from, chunk, sizeof(chunk));

        if (got < 0)
            return input_explain(name, (int)got, error);
        result = write_whole(copy, chunk, got);
        // Input that is not a snapshot may be endless, and its first chunk is enough for the error.
        more = got == sizeof(chunk) &&
               (!first || !memcmp(chunk, SNAPSHOT_MAGIC, SNAPSHOT_MAGIC_BYTES));
    }
    if (result)
        return error_set(error, result,
                         "cannot keep a copy of %s in %.200s: %s; set TMPDIR to a larger disk",
                         name, directory, strerror(-result));
    return 0;
}

int input_open(struct input_files *input, const char *path, const char *name, struct error *error)
{
    bool standard = !strcmp(path, "-");
    // Without O_NONBLOCK, a FIFO that nobody writes to would hang the open.
    int fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                      : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    int result;

    if (fd < 0)
        return input_explain(name, -errno, error);
    if (fstat(fd, &status)) {
        result = input_explain(name, -errno, error);
    } else if (S_ISREG(status.st_mode) && lseek(fd, 0, SEEK_CUR) <= 0) {
        input_add(input, fd);
        return 0;
    } else if (standard && isatty(fd)) {
        result = error_set(error, -EINVAL, "%s is a terminal; pipe a snapshot in, or name its file",
                           name);
    } else if (standard || S_ISFIFO(status.st_mode)) {
        result = copy_stream(input, fd, name, error);
    } else {
        result = error_set(error, -EINVAL,
                           "%s is not a regular file; give a snapshot that is saved in one", name);
    }
    close(fd);
    return result;
}

uint64_t input_add(struct input_files *input, int fd)
{
    VECTOR_PUSH(&input->fds, fd);
    return (uint64_t)(input->fds.count - 1) << INPUT_OFFSET_BITS;
}

void input_deinit(struct input_files *input)
{
    VECTOR_FOR_EACH (fd, &input->fds)
        close(*fd);
    VECTOR_FREE(&input->fds);
}

ssize_t input_read_fd(int fd, uint64_t offset, void *out, size_t size)
{
    size_t done = 0;

    while (done < size) {
        ssize_t got = pread(fd, (char *)out + done, size - done, (off_t)(offset + done));

        if (!got)
            break;
        if (got < 0 && errno != EINTR)
            return -errno;
        done += MAX(got, 0);
    }
    return (ssize_t)done;
}

ssize_t input_read(const struct input_files *input, uint64_t offset, void *out, size_t size)
{
    return input_read_fd(input->fds.items[offset >> INPUT_OFFSET_BITS],
                         input_offset_in_file(offset), out, size);
}

bool input_has_file(const struct input_files *input, const struct stat *file)
{
    struct stat own;

    VECTOR_FOR_EACH (fd, &input->fds)
        if (!fstat(*fd, &own) && own.st_dev == file->st_dev && own.st_ino == file->st_ino)
            return true;
    return false;
}

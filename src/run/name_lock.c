// SPDX-License-Identifier: GPL-2.0-or-later
#include "run/name_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"
#include "process/invoker.h"
#include "snapshot/pieces.h"

// O_NONBLOCK: neither a FIFO nor a lease on the file can make the open wait.
#define OPEN_FLAGS (O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
// Past any data, since SMB keeps readers out of a locked range.
#define OUTPUT_BYTE ((off_t)1 << 62)
#define MAX_ATTEMPTS 8

// Byte 0 of the lock file stands for NAME, and byte N for NAME.N.
struct name_lock {
    int directory;
    const char *name;
    int fd; // -1 if no lock file can be had
};

struct lock_name {
    char text[NAME_MAX + 1];
};

static struct lock_name lock_name_of(const char *name)
{
    struct lock_name lock;

    snprintf(lock.text, sizeof(lock.text), ".%.240s.perftop-lock", name);
    return lock;
}

// False only if another has locked some of these bytes.
static bool lock_bytes(int fd, int command, off_t first, off_t count)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = first, .l_len = count};

    return !fcntl(fd, command, &range) || (errno != EAGAIN && errno != EACCES);
}

// Closes fd, which may be -1. Read locks do not count: whoever can read a file can take one.
static bool has_write_lock(int fd, int command, off_t byte)
{
    struct flock range = {.l_type = F_RDLCK, .l_start = byte, .l_len = 1};

    if (fd < 0)
        return false;

    bool locked = !fcntl(fd, command, &range) && range.l_type != F_UNLCK;

    close(fd);
    return locked;
}

// -1 for one that another user has put there, as anybody can in /tmp.
static int open_lock_file(int directory, const char *name)
{
    int fd = openat(directory, lock_name_of(name).text, O_RDWR | OPEN_FLAGS);
    struct stat status;

    if (fd < 0 || (!fstat(fd, &status) && S_ISREG(status.st_mode) && !status.st_size &&
                   invoker_trusts(status.st_uid)))
        return fd;
    close(fd);
    errno = EPERM;
    return -1;
}

static int create_lock_file(int directory, const char *name)
{
    int fd =
        openat(directory, lock_name_of(name).text, O_RDWR | O_CREAT | O_EXCL | OPEN_FLAGS, 0600);

    if (fd < 0)
        return errno == EEXIST ? open_lock_file(directory, name) : -1;
    // So that this user's perftop sees the lock without sudo too.
    invoker_give(fd);
    return fd;
}

static bool has_its_name(const struct name_lock *lock)
{
    struct stat own;
    struct stat named;

    return !fstat(lock->fd, &own) &&
           !fstatat(lock->directory, lock_name_of(lock->name).text, &named, AT_SYMLINK_NOFOLLOW) &&
           own.st_dev == named.st_dev && own.st_ino == named.st_ino;
}

// A writer that ends removes the lock file, which may happen between any two of these steps.
static bool take_lock_file(struct name_lock *lock)
{
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        lock->fd = create_lock_file(lock->directory, lock->name);
        if (lock->fd < 0 && errno == ENOENT)
            continue;
        if (lock->fd < 0)
            break;

        bool taken = lock_bytes(lock->fd, F_OFD_SETLK, 0, 1);

        if (taken && has_its_name(lock))
            break;
        close(lock->fd);
        lock->fd = -1;
        if (!taken)
            return false;
    }
    return true;
}

static bool is_piece_of_another(int directory, const char *name)
{
    unsigned age;
    char *newest = piece_split_name(name, &age);
    bool taken = age && has_write_lock(open_lock_file(directory, newest), F_OFD_GETLK, age);

    free(newest);
    return taken;
}

// Here and for pieces, each side locks before it looks for the other, so two never both succeed.
struct name_lock *name_lock_create(int directory, const char *name)
{
    struct name_lock *lock = NEW(struct name_lock);

    *lock = (struct name_lock){directory, name, -1};
    // It also looks first, since its lock would fail a rotation of the pieces' owner.
    if (!is_piece_of_another(directory, name) && take_lock_file(lock) &&
        !is_piece_of_another(directory, name) && !name_lock_is_output(directory, name))
        return lock;
    name_lock_destroy(lock);
    return NULL;
}

unsigned name_lock_add_pieces(struct name_lock *lock, unsigned count)
{
    if (lock->fd >= 0)
        lock_bytes(lock->fd, F_OFD_SETLK, 0, count);
    for (unsigned age = 1; age < count; age++) {
        char *name = piece_name(lock->name, age);
        bool taken = has_write_lock(open_lock_file(lock->directory, name), F_OFD_GETLK, 0) ||
                     name_lock_is_output(lock->directory, name);

        free(name);
        if (taken)
            return age;
    }
    return 0;
}

void name_lock_destroy(struct name_lock *lock)
{
    if (!lock)
        return;
    if (lock->fd >= 0) {
        if (has_its_name(lock))
            unlinkat(lock->directory, lock_name_of(lock->name).text, 0);
        close(lock->fd);
    }
    free(lock);
}

void name_lock_output(int fd)
{
    lock_bytes(fd, F_SETLK, OUTPUT_BYTE, 1);
}

bool name_lock_is_output(int directory, const char *name)
{
    return has_write_lock(openat(directory, name, O_RDONLY | OPEN_FLAGS), F_GETLK, OUTPUT_BYTE);
}

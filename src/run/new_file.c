// SPDX-License-Identifier: GPL-2.0-or-later
#include "run/new_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/write_whole.h"
#include "options/parse.h"
#include "process/invoker.h"
#include "run/name_lock.h"
#include "run/syncer.h"
#include "snapshot/pieces.h"

#define PRIVATE_MODE 0600
#define SHARED_MODE 0644

struct new_file {
    char *path;
    const char *name; // the last part of path
    int directory;    // -1 for a descriptor that perftop was started with
    FILE *stream;
    int fd;                 // the stream's
    struct name_lock *lock; // NULL for what is written in place
    struct syncer *syncer;  // of a regular file that is published
    char temporary[32];
    bool has_temporary; // that name exists
    bool published;
    bool shared;
};

static const struct {
    int code;
    const char *cause; // NULL: strerror()
    const char *remedy;
} problems[] = {
    {ENOENT, "its directory does not exist", "create it, or choose another"},
    {EISDIR, "it is a directory", "name a file in it"},
    {EMLINK, "it is a symbolic link", "name the file itself"},
    {EXDEV, "it leads through another user's link or pipe", "choose a path of your own"},
    {ENXIO, "nothing reads from it", "start the reader first"},
    {ENODEV, "it is a disk or a socket", "name a file"},
    {EBADF, "it is not open for writing", "redirect it to a file"},
    {EBUSY, "perftop is writing it already, and it cannot be written twice at once",
     "choose another name, or end that run"},
    {ENOSPC, NULL, "free some space, or choose another disk"},
    {EDQUOT, NULL, "free some space, or choose another disk"},
    {EFBIG, NULL, "raise 'ulimit -f', or choose another disk"},
    {EMFILE, NULL, "raise 'ulimit -n'"},
};

// Words the negative errno of a failed write, and returns it.
static int explain(const struct new_file *file, int code, struct error *error)
{
    const char *cause = strerror(-code);
    const char *remedy = "choose a place that you can write to";

    FOR_EACH (problem, problems, ARRAY_LEN(problems)) {
        if (problem->code == -code) {
            cause = problem->cause ? problem->cause : cause;
            remedy = problem->remedy;
        }
    }
    return error_set(error, code, "cannot write %.300s: %s; %s",
                     strcmp(file->path, "-") ? file->path : "to standard output", cause, remedy);
}

int new_file_descriptor_named(const char *path)
{
    static const char *const directories[] = {"/dev/fd/", "/proc/self/fd/"};
    uint64_t number;

    if (!strcmp(path, "-") || !strcmp(path, "/dev/stdout"))
        return STDOUT_FILENO;
    if (!strcmp(path, "/dev/stderr"))
        return STDERR_FILENO;
    FOR_EACH (directory, directories, ARRAY_LEN(directories))
        if (!strncmp(path, *directory, strlen(*directory)) &&
            !parse_count(path + strlen(*directory), INT_MAX, &number, NULL))
            return (int)number;
    return -1;
}

// Opening it again by name would lose its position and its O_APPEND.
static int open_inherited(int fd)
{
    // What is close-on-exec is perftop's own.
    if (fcntl(fd, F_GETFD) != 0 || (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
        return -EBADF;
    fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return fd < 0 ? -errno : fd;
}

static int open_in_place(const struct new_file *file, const struct stat *seen, bool may_wait)
{
    struct stat opened;

    if (S_ISDIR(seen->st_mode))
        return -EISDIR;
    if (S_ISLNK(seen->st_mode))
        return -EMLINK;
    if (!S_ISFIFO(seen->st_mode) && !S_ISCHR(seen->st_mode))
        return -ENODEV;
    if (!invoker_trusts(seen->st_uid))
        return -EXDEV;

    int fd = openat(file->directory, file->name,
                    O_WRONLY | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC | (may_wait ? 0 : O_NONBLOCK));

    if (fd < 0)
        return -errno;
    if (fstat(fd, &opened) || opened.st_dev != seen->st_dev || opened.st_ino != seen->st_ino ||
        opened.st_mode != seen->st_mode || opened.st_uid != seen->st_uid || fcntl(fd, F_SETFL, 0)) {
        close(fd);
        return -EXDEV;
    }
    return fd;
}

static int open_fresh(struct new_file *file)
{
    uint64_t random = clock_now_ns();
    int fd = -1;

    // If this fails the clock will do, since an existing file of that name is never replaced.
    (void)!getrandom(&random, sizeof(random), GRND_NONBLOCK);
    snprintf(file->temporary, sizeof(file->temporary), ".perftop-%016" PRIx64, random);
    // A file without a name leaves nothing behind after a crash, but needs /proc to get one.
    if (!access("/proc/self/fd", X_OK))
        fd = openat(file->directory, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, PRIVATE_MODE);
    if (fd < 0) {
        fd = openat(file->directory, file->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC,
                    PRIVATE_MODE);
        // As in /proc, where the directory does exist.
        if (fd < 0)
            return errno == ENOENT ? -EPERM : -errno;
        file->has_temporary = true;
    }
    name_lock_output(fd);
    // A file system without owners refuses these, and its mount options decide.
    fchmod(fd, file->shared ? SHARED_MODE : PRIVATE_MODE);
    invoker_give(fd);
    return fd;
}

static int open_locked(struct new_file *file)
{
    file->lock = name_lock_create(file->directory, file->name);
    return file->lock ? open_fresh(file) : -EBUSY;
}

static int open_target(struct new_file *file, bool may_wait)
{
    int inherited = new_file_descriptor_named(file->path);
    struct stat existing;

    file->published = inherited >= 0;
    if (inherited >= 0)
        return open_inherited(inherited);

    char *directory = mem_printf("%.*s", (int)(file->name - file->path), file->path);

    file->directory = invoker_open_directory(directory);
    free(directory);
    if (file->directory < 0)
        return file->directory;
    if (!file->name[0])
        return -EISDIR;
    if (fstatat(file->directory, file->name, &existing, AT_SYMLINK_NOFOLLOW))
        return errno == ENOENT ? open_locked(file) : -errno;
    if (!S_ISREG(existing.st_mode)) {
        file->published = true;
        return open_in_place(file, &existing, may_wait);
    }
    // Renaming would replace a file that its owner has protected.
    if (faccessat(file->directory, file->name, W_OK, AT_EACCESS))
        return -errno;
    return open_locked(file);
}

// Returns 0 on a failure, as stdio asks.
static ssize_t write_stream(void *cookie, const char *data, size_t size)
{
    return write_whole(((struct new_file *)cookie)->fd, data, size) ? 0 : (ssize_t)size;
}

static int close_stream(void *cookie)
{
    return close(((struct new_file *)cookie)->fd);
}

static void start_stream(struct new_file *file, int fd)
{
    file->fd = fd;
    // Text asks a terminal for its width, through the stream's descriptor.
    file->stream =
        isatty(fd)
            ? fdopen(fd, "w")
            : fopencookie(file, "w",
                          (cookie_io_functions_t){.write = write_stream, .close = close_stream});
    if (!file->stream)
        mem_exhausted();
}

int new_file_create(const char *path, bool may_wait, struct new_file **out, struct error *error)
{
    struct new_file *file = NEW(struct new_file);

    file->path = mem_strdup(path);
    file->name = basename(file->path);
    file->directory = -1;

    int fd = open_target(file, may_wait);

    if (fd < 0) {
        explain(file, fd, error);
        new_file_destroy(file);
        return fd;
    }
    start_stream(file, fd);
    *out = file;
    return 0;
}

FILE *new_file_stream(const struct new_file *file)
{
    return file->stream;
}

int new_file_fd(const struct new_file *file)
{
    return file->fd;
}

bool new_file_is_at(const struct new_file *file, const char *path)
{
    const char *name = basename(path);
    char *directory = mem_printf("%.*s.", (int)(name - path), path);
    struct stat own;
    struct stat other;
    bool same = !strcmp(file->name, name) && !fstat(file->directory, &own) &&
                !stat(directory, &other) && own.st_dev == other.st_dev &&
                own.st_ino == other.st_ino;

    free(directory);
    return same;
}

bool new_file_same_target(const struct new_file *a, const struct new_file *b)
{
    return !a->published && !b->published && new_file_is_at(a, b->path);
}

// A directory that cannot be read cannot be synced. Journals then record the name with the file.
static int sync_name(const struct new_file *file)
{
    int directory = openat(file->directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int result = fsync(directory < 0 ? new_file_fd(file) : directory) ? -errno : 0;

    if (directory >= 0)
        close(directory);
    return result == -EINVAL ? 0 : result;
}

static int give_name(struct new_file *file)
{
    char self[32];

    // Some file systems report a full disk only here.
    if (fdatasync(new_file_fd(file)) && errno != EINVAL)
        return -errno;
    if (name_lock_is_output(file->directory, file->name))
        return -EBUSY;
    snprintf(self, sizeof(self), "/proc/self/fd/%d", new_file_fd(file));
    if (!file->has_temporary &&
        linkat(AT_FDCWD, self, file->directory, file->temporary, AT_SYMLINK_FOLLOW))
        return -errno;
    file->has_temporary = true;
    if (renameat(file->directory, file->temporary, file->directory, file->name))
        return -errno;
    file->has_temporary = false;
    file->published = true;
    // A shared file is replaced at every interval, and is of no use after a crash.
    return file->shared ? 0 : sync_name(file);
}

static int keep_synced(struct new_file *file)
{
    struct stat status;

    if (file->syncer || file->shared || fstat(new_file_fd(file), &status) ||
        !S_ISREG(status.st_mode))
        return syncer_failure(file->syncer);
    // With no thread to be had, the next interval tries again.
    if (syncer_create(new_file_fd(file), !new_file_is_in_place(file), &file->syncer) &&
        fdatasync(new_file_fd(file)) && errno != EINVAL)
        return -errno;
    return 0;
}

int new_file_publish(struct new_file *file, struct error *error)
{
    int result = 0;

    // After an earlier failure of the stream, errno is still that write's.
    if (fflush(file->stream) || ferror(file->stream))
        result = errno ? -errno : -EIO;
    else if (!file->published)
        result = give_name(file);
    if (!result)
        result = keep_synced(file);
    return result ? explain(file, result, error) : 0;
}

// Only a file that perftop made has been given a temporary name.
bool new_file_is_in_place(const struct new_file *file)
{
    return !file->temporary[0];
}

void new_file_share(struct new_file *file)
{
    file->shared = true;
    if (!new_file_is_in_place(file))
        fchmod(new_file_fd(file), SHARED_MODE);
}

int new_file_renew(struct new_file *file, struct error *error)
{
    if (!file->published || new_file_is_in_place(file))
        return 0;

    int result = syncer_destroy(file->syncer, true);
    int fd = result ? result : open_fresh(file);

    file->syncer = NULL;
    if (fd < 0)
        return explain(file, fd, error);
    fclose(file->stream);
    start_stream(file, fd);
    file->published = false;
    return 0;
}

int new_file_reserve_older(struct new_file *file, unsigned count, struct error *error)
{
    unsigned taken = file->lock ? name_lock_add_pieces(file->lock, count) : 0;

    if (!taken)
        return 0;
    return error_set(error, -EBUSY,
                     "cannot rotate %.200s: perftop is writing %.200s.%u; choose another name",
                     file->path, file->path, taken);
}

int new_file_keep_older(struct new_file *file, unsigned count, struct error *error)
{
    int result = new_file_reserve_older(file, count, error);

    // A rename follows no link at either end.
    for (unsigned age = count - 1; age && !result; age--) {
        char *from = piece_name(file->name, age - 1);
        char *to = piece_name(file->name, age);

        if (renameat(file->directory, from, file->directory, to) && errno != ENOENT)
            result = error_set(error, -errno, "cannot rename %.200s to %.200s: %m; move that away",
                               from, to);
        free(from);
        free(to);
    }
    return result;
}

void new_file_destroy(struct new_file *file)
{
    if (!file)
        return;
    syncer_destroy(file->syncer, !new_file_is_in_place(file));
    if (file->stream)
        fclose(file->stream);
    if (file->has_temporary)
        unlinkat(file->directory, file->temporary, 0);
    name_lock_destroy(file->lock);
    if (file->directory >= 0)
        close(file->directory);
    free(file->path);
    free(file);
}

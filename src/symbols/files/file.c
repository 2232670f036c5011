// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/files/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/kernel_abi.h"
#include "base/mem.h"

#define HEAD_BYTES 4096
#define USUAL_STRING_BYTES 256
#define BLOCK_BYTES 16384
#define CACHED_BLOCKS 61

struct file_cache {
    pthread_t thread;
    uint64_t files; // so far
    struct cached_block {
        uint64_t file_id;
        uint64_t number;
        size_t size;
        char bytes[BLOCK_BYTES];
    } blocks[CACHED_BLOCKS];
};

// Per thread, like errno: the code that caches a result is many calls above the read that failed.
static _Thread_local unsigned failures;
static _Thread_local const atomic_bool *cancelled;

// What the helper is told about a file that it holds.
struct remote_request {
    struct file file;
    bool (*function)(const struct file *file, void *out);
    uint64_t offset;
};

unsigned file_failures(void)
{
    return failures;
}

bool file_error_may_pass(int code)
{
    return code == EAGAIN || code == EINTR || code == EMFILE || code == ENFILE || code == ENOMEM ||
           code == ENOBUFS || code == EIO || code == ETIMEDOUT || code == ENOTCONN ||
           code == EHOSTDOWN;
}

void file_note_error(int code)
{
    failures += file_error_may_pass(code);
}

void file_cancel_reads_on(const atomic_bool *flag)
{
    cancelled = flag;
}

// Passes on the result of a system call.
static long noted(long result)
{
    if (result < 0)
        file_note_error(errno);
    return result;
}

static uint64_t hash_head(const struct file *file)
{
    uint8_t head[HEAD_BYTES];

    return hash_bytes(head, file_read_some(file, 0, head, sizeof(head)));
}

struct file *file_adopt(int fd)
{
    if (fd < 0)
        return NULL;
    struct file *file = NEW(struct file);
    unsigned before = failures;

    refs_init(&file->refs);
    file->fd = fd;
    file->head_hash = hash_head(file);
    if (file_stat(file, &file->status) && failures == before)
        return file;
    file_unref(file);
    return NULL;
}

struct file *file_from_bytes(const void *bytes, size_t size)
{
    int fd = (int)noted(memfd_create("perftop", MFD_CLOEXEC));

    if (fd >= 0 && noted(write(fd, bytes, size)) != (ssize_t)size) {
        close(fd);
        return NULL;
    }
    return file_adopt(fd);
}

struct file *file_reopen(int handle)
{
    struct stat status;
    char path[48];
    int fd = -1;

    if (handle < 0)
        return NULL;
    // Merely opening a device can act on it. O_NONBLOCK is against leases.
    if (noted(fstat(handle, &status)) == 0 && S_ISREG(status.st_mode) && status.st_size > 0) {
        snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);
        fd = (int)noted(open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    }
    close(handle);
    return file_adopt(fd);
}

int file_root_of(pid_t pid)
{
    char path[32];

    snprintf(path, sizeof(path), "/proc/%d/root", pid);
    return (int)noted(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
}

int file_resolve(int root, const char *path, uint64_t flags)
{
    struct open_how how = {
        .flags = O_PATH | O_CLOEXEC,
        .resolve = RESOLVE_NO_MAGICLINKS | flags | (root == FILE_OWN_ROOT ? 0 : RESOLVE_IN_ROOT),
    };

    return (int)syscall(SYS_openat2, root == FILE_OWN_ROOT ? AT_FDCWD : root, path, &how,
                        sizeof(how));
}

int file_locate(int root, const char *path, bool follow_links)
{
    return (int)noted(file_resolve(root, path, follow_links ? 0 : RESOLVE_NO_SYMLINKS));
}

struct file *file_ref(struct file *file)
{
    if (file)
        refs_take(&file->refs);
    return file;
}

void file_unref(struct file *file)
{
    if (!file || !refs_drop(&file->refs))
        return;
    if (file->helper)
        helper_close(file->helper, file->resource, file->fd, file->generation);
    else
        close(file->fd);
    free(file);
}

static int serve_remote(struct helper_call *call)
{
    const struct remote_request *request = call->request;
    unsigned before = failures;
    bool done = true;

    if (request->function)
        done = request->function(&request->file, call->answer);
    else
        call->answer_size =
            file_read_some(&request->file, request->offset, call->answer, call->answer_size);
    if (failures != before)
        return -EAGAIN;
    return done ? 0 : -EINVAL;
}

// Returns the size of the answer, or -1.
static ssize_t call_remote(const struct file *file, struct remote_request request, void *out,
                           size_t size)
{
    struct helper_call call = {serve_remote,
                               file->resource,
                               &request,
                               sizeof(request),
                               out,
                               size,
                               .generation = file->generation};

    request.file = (struct file){.fd = file->fd,
                                 .status = file->status,
                                 .head_hash = file->head_hash,
                                 .head_has_build_id = file->head_has_build_id};
    int result = helper_call(file->helper, &call);

    file_note_error(-result);
    return result ? -1 : (ssize_t)call.answer_size;
}

bool file_apply(const struct file *file, bool (*function)(const struct file *file, void *out),
                void *out, size_t size)
{
    if (!file->helper)
        return function(file, out);
    return call_remote(file, (struct remote_request){.function = function}, out, size) >= 0;
}

static bool stat_here(const struct file *file, void *out)
{
    return noted(fstat(file->fd, out)) == 0;
}

bool file_stat(const struct file *file, struct stat *out)
{
    return file_apply(file, stat_here, out, sizeof(*out));
}

bool file_is_lost(const struct file *file)
{
    return file && file->helper && file->generation != helper_generation(file->helper);
}

static size_t read_remote(const struct file *file, uint64_t offset, char *out, size_t size)
{
    size_t done = 0;

    for (ssize_t got = HELPER_MAX_BYTES; done < size && got == HELPER_MAX_BYTES;) {
        got = call_remote(file, (struct remote_request){.offset = offset + done}, out + done,
                          MIN(size - done, HELPER_MAX_BYTES));
        done += MAX(got, 0);
    }
    return done;
}

struct file_cache *file_cache_create(void)
{
    return NEW(struct file_cache);
}

void file_use_cache(struct file *file, struct file_cache *cache)
{
    if (!cache->files)
        cache->thread = pthread_self();
    file->cache = cache;
    file->cache_id = ++cache->files;
}

static size_t read_cached(const struct file *file, uint64_t offset, char *out, size_t size)
{
    size_t done = 0;

    while (done < size) {
        uint64_t number = (offset + done) / BLOCK_BYTES, at = (offset + done) % BLOCK_BYTES;
        struct cached_block *block =
            &file->cache->blocks[hash_mix(file->cache_id, number) % CACHED_BLOCKS];

        if (block->file_id != file->cache_id || block->number != number) {
            unsigned before = failures;

            block->size = read_remote(file, number * BLOCK_BYTES, block->bytes, BLOCK_BYTES);
            block->number = number;
            block->file_id = failures == before ? file->cache_id : 0;
        }
        if (at >= block->size)
            break;
        size_t part = MIN(size - done, block->size - at);

        memcpy(out + done, block->bytes + at, part);
        done += part;
    }
    return done;
}

size_t file_read_some(const struct file *file, uint64_t offset, void *out, size_t size)
{
    ssize_t got = 0;

    if (cancelled && *cancelled)
        failures++;
    else if (file->cache && size <= BLOCK_BYTES &&
             pthread_equal(file->cache->thread, pthread_self()))
        got = (ssize_t)read_cached(file, offset, out, size);
    else if (file->helper)
        got = (ssize_t)read_remote(file, offset, out, size);
    else
        got = noted(TEMP_FAILURE_RETRY(pread(file->fd, out, size, (off_t)offset)));
    got = MAX(got, 0);
    memset((char *)out + got, 0, size - got);
    return got;
}

bool file_read(const struct file *file, uint64_t offset, void *out, size_t size)
{
    return file_read_some(file, offset, out, size) == size;
}

void *file_read_copy(const struct file *file, uint64_t offset, size_t size)
{
    if (size > (uint64_t)file->status.st_size)
        return NULL;
    void *copy = mem_alloc(size + 1, 1);

    if (file_read(file, offset, copy, size))
        return copy;
    free(copy);
    return NULL;
}

bool file_read_string(const struct file *file, uint64_t offset, char *out, size_t size)
{
    return memchr(out, 0, file_read_some(file, offset, out, MIN(size, USUAL_STRING_BYTES))) ||
           memchr(out, 0, file_read_some(file, offset, out, size));
}

static bool same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

bool file_same_version(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           same_time(a->st_mtim, b->st_mtim) && same_time(a->st_ctim, b->st_ctim);
}

void file_trust_build_id(struct file *file, const uint8_t *id, size_t size)
{
    uint8_t head[HEAD_BYTES];

    file->head_has_build_id =
        size && memmem(head, file_read_some(file, 0, head, sizeof(head)), id, size);
}

static bool is_intact_here(const struct file *file, void *unused)
{
    struct stat now;

    (void)unused;
    if (!file_stat(file, &now))
        return false;
    // A new ctime alone is an unlink, or else a copy that put the old mtime back.
    return file_same_version(&now, &file->status) ||
           (now.st_size == file->status.st_size &&
            (file->head_has_build_id || same_time(now.st_mtim, file->status.st_mtim)) &&
            hash_head(file) == file->head_hash);
}

bool file_is_intact(const struct file *file)
{
    return file_apply(file, is_intact_here, NULL, 0);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/polled/polled_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "collect/proc_files.h"

// Asks no daemon or server: a file's type and number never change.
static bool identify_file(int directory, const char *path, struct statx *out)
{
    return !statx(directory, path, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, out);
}

static uint64_t pipe_id(enum endpoint_kind kind, const struct statx *file)
{
    return hash_mix(hash_mix(file->stx_ino, kind),
                    (uint64_t)file->stx_dev_major << 32 | file->stx_dev_minor);
}

// /proc/locks numbers some file systems' devices otherwise than stat does. It names no waiter's pid
// for a lock of an open file description.
static uint64_t lock_id(uint64_t inode, pid_t waiter)
{
    return hash_mix(hash_mix(inode, ENDPOINT_LOCK_AGAINST), (uint64_t)waiter);
}

static void reverse_path(char *path, struct reversed_path *out)
{
    const char *anonymous =
        strncmp(path, "anon_inode:", strlen("anon_inode:")) ? NULL : strchr(path, ':');
    char *slash;

    if (anonymous) {
        out->length = 1 + snprintf(out->bytes, PATH_BYTES, "%.64s", anonymous + 1);
        return;
    }
    while (path[0] == '/' && out->length < PATH_BYTES && (slash = strrchr(path, '/'))) {
        if (slash[1])
            out->length += 1 + snprintf(out->bytes + out->length, PATH_COMPONENT_BYTES, "%.*s",
                                        PATH_COMPONENT_BYTES - 1, slash + 1);
        *slash = '\0';
    }
    out->whole = !path[0];
}

void polled_files_describe(int proc, int descriptor, enum file_use use, struct capture *capture)
{
    struct awaited_endpoint *awaited = capture->awaited.items;
    struct call *call = &capture->call;
    char target[PATH_MAX] = "";
    struct statx file;
    char link[64];

    snprintf(link, sizeof(link), "%d/fd/%d", capture->task.tid, descriptor);
    if (!identify_file(proc, link, &file) || readlinkat(proc, link, target, sizeof(target) - 1) < 0)
        return;
    call->has_file = true;
    call->file_mode = file.stx_mode;
    call->file_inode = file.stx_ino;
    reverse_path(target, &call->path);
    if (use == FILE_LOCKED) {
        awaited->id = lock_id(file.stx_ino, capture->task.pid);
        awaited->second_id = lock_id(file.stx_ino, -1);
    } else if (S_ISFIFO(file.stx_mode)) {
        awaited->id =
            pipe_id(use == FILE_WRITTEN ? ENDPOINT_PIPE_READER : ENDPOINT_PIPE_WRITER, &file);
    }
    capture->awaited.count = awaited->id != 0;
}

static void list_pipes(int proc, const struct polled_process *process, struct census *census)
{
    char path[32];

    snprintf(path, sizeof(path), "%d/fd", process->pid);

    DIR *directory = proc_open_directory(proc, path);
    if (!directory)
        return;

    int fd = dirfd(directory);
    for (const struct dirent *entry;
         census->owners.count < CENSUS_MAX_ENDPOINTS && (entry = readdir(directory));) {
        struct statx file;
        struct stat link; // its permissions are the descriptor's mode

        if (!identify_file(fd, entry->d_name, &file) || !S_ISFIFO(file.stx_mode) ||
            fstatat(fd, entry->d_name, &link, AT_SYMLINK_NOFOLLOW))
            continue;
        if (link.st_mode & S_IRUSR)
            VECTOR_PUSH(&census->owners,
                        (struct endpoint_owner){pipe_id(ENDPOINT_PIPE_READER, &file),
                                                .process_key = process->key});
        if (link.st_mode & S_IWUSR)
            VECTOR_PUSH(&census->owners,
                        (struct endpoint_owner){pipe_id(ENDPOINT_PIPE_WRITER, &file),
                                                .process_key = process->key});
    }
    closedir(directory);
}

// A lock's line, as "1: FLOCK ADVISORY WRITE 70 fe:01:5 0 EOF", is followed by its waiters', which
// have "->" after the number.
static void list_locks(const polled_process_list *processes, struct census *census)
{
    FILE *file = fopen("/proc/locks", "re");
    pid_t holder = 0;
    char line[256];

    while (file && census->owners.count < CENSUS_MAX_ENDPOINTS && fgets(line, sizeof(line), file)) {
        char *arrow = strstr(line, "->");
        char *inode = strrchr(line, ':');
        char pid[16];

        if (sscanf(arrow ?: line, "%*s %*s %*s %*s %15s", pid) != 1 || !inode)
            continue;
        if (!arrow)
            holder = (pid_t)strtol(pid, NULL, 10);
        for (size_t i = 0; arrow && i < processes->count; i++)
            if (processes->items[i].pid == holder)
                VECTOR_PUSH(&census->owners,
                            (struct endpoint_owner){lock_id(strtoull(inode + 1, NULL, 10),
                                                            (pid_t)strtol(pid, NULL, 10)),
                                                    processes->items[i].key, .took_lock = true});
    }
    if (file)
        fclose(file);
}

int polled_files_list_owners(struct polled_records *records, struct census *census)
{
    polled_process_list processes = polled_records_list_processes(records);

    list_locks(&processes, census);
    VECTOR_FOR_EACH (process, &processes)
        list_pipes(polled_records_proc(records), process, census);
    VECTOR_FREE(&processes);
    return census->owners.count < CENSUS_MAX_ENDPOINTS ? 0 : -E2BIG;
}

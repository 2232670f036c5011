// SPDX-License-Identifier: GPL-2.0-or-later
#include "run/stall_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <regex.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/mem.h"
#include "present/amount.h"
#include "process/invoker.h"

#define ENDING ".ptop"

static int stem_length(const char *path)
{
    size_t length = strlen(path);
    bool has_ending =
        length > strlen(ENDING) && !strcasecmp(path + length - strlen(ENDING), ENDING);

    return (int)(length - (has_ending ? strlen(ENDING) : 0));
}

char *stall_file_name(const char *path, uint64_t realtime_ns)
{
    char *stem = mem_printf("%.*s-%s", stem_length(path), path,
                            amount_clock(realtime_ns, "%Y%m%d-%H%M%S").text);
    char *name = mem_printf("%s" ENDING, stem);
    struct stat status;

    for (unsigned number = 2; !lstat(name, &status); number++) {
        free(name);
        name = mem_printf("%s-%u" ENDING, stem, number);
    }
    free(stem);
    return name;
}

struct stall_file {
    char *name;
    uint64_t written_ns;
};

typedef VECTOR(struct stall_file) stall_files;

static void list_files(DIR *listing, const char *base, stall_files *files)
{
    size_t length = stem_length(base);
    regex_t rest;

    if (regcomp(&rest, "^-[0-9]{8}-[0-9]{6}(-[0-9]+)?\\" ENDING "$", REG_EXTENDED | REG_NOSUB))
        mem_exhausted();
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct stat status;

        if (!strncmp(entry->d_name, base, length) &&
            !regexec(&rest, entry->d_name + length, 0, NULL, 0) &&
            !fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) &&
            S_ISREG(status.st_mode) && status.st_uid == invoker_get().uid)
            VECTOR_PUSH(files, (struct stall_file){mem_strdup(entry->d_name),
                                                   status.st_mtim.tv_sec * NS_PER_S +
                                                       status.st_mtim.tv_nsec});
    }
    regfree(&rest);
}

static int compare_newest(const void *a, const void *b)
{
    const struct stall_file *first = a, *second = b;

    return COMPARE(second->written_ns, first->written_ns) ?: strcmp(second->name, first->name);
}

void stall_files_prune(const char *path, const char *newest, unsigned count)
{
    const char *base = basename(path);
    char *folder = mem_printf("%.*s", (int)(base - path), path);
    int place = invoker_open_directory(folder);
    int fd = place < 0 ? -1 : openat(place, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    stall_files files = {0};

    if (listing)
        list_files(listing, base, &files);
    VECTOR_SORT(&files, compare_newest);
    VECTOR_FOR_EACH (file, &files) {
        bool is_older = strcmp(file->name, basename(newest)) != 0;

        if (is_older && count > 1)
            count--;
        else if (is_older)
            unlinkat(fd, file->name, 0);
        free(file->name);
    }
    VECTOR_FREE(&files);
    if (listing)
        closedir(listing);
    if (place >= 0)
        close(place);
    free(folder);
}

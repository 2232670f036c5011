// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/proc_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/mem.h"
#include "base/small_file.h"

DIR *proc_open_directory(int parent, const char *path)
{
    int fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 ? NULL : fdopendir(fd);
}

int proc_next_number(DIR *directory)
{
    for (const struct dirent *entry; directory && (entry = readdir(directory));)
        if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
            return (int)strtol(entry->d_name, NULL, 10);
    return -1;
}

void proc_close_directory(DIR *directory)
{
    if (directory)
        closedir(directory);
}

// Returns false if the directory has no number in it.
static bool visit_directory(int parent, pid_t id, const char *name, proc_visitor *visit,
                            void *context, int *status)
{
    char path[32];
    bool has_any = false;

    snprintf(path, sizeof(path), "%d/%s", id, name);

    DIR *directory = proc_open_directory(parent, path);
    for (int number; !*status && directory && (number = proc_next_number(directory)) >= 0;
         has_any = true)
        *status = visit(context, dirfd(directory), number);
    proc_close_directory(directory);
    return has_any;
}

// 0 if there is none.
static pid_t second_thread(int proc, pid_t pid)
{
    char path[32];

    snprintf(path, sizeof(path), "%d/task", pid);

    DIR *tasks = proc_open_directory(proc, path);
    pid_t tid = proc_next_number(tasks) < 0 ? -1 : proc_next_number(tasks);

    proc_close_directory(tasks);
    return MAX(tid, 0);
}

int proc_visit_processes(const char *name, proc_visitor *visit, void *context)
{
    DIR *all = proc_open_directory(AT_FDCWD, "/proc");
    int status = all ? 0 : -errno;

    for (pid_t pid; !status && all && (pid = proc_next_number(all)) >= 0;) {
        // A first thread that has exited shows none of the process's files.
        if (!visit_directory(dirfd(all), pid, name, visit, context, &status) &&
            (pid = second_thread(dirfd(all), pid)))
            visit_directory(dirfd(all), pid, name, visit, context, &status);
    }
    proc_close_directory(all);
    return status;
}

static char *read_text(pid_t tid, const char *name, char *out, size_t size)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/%s", tid, name);
    return small_file_read(AT_FDCWD, path, out, size);
}

// Only root may read the whole stack. wchan has its innermost function outside the scheduler.
void proc_read_kernel_names(struct capture *capture)
{
    char *names = capture->kernel_names;
    size_t room = sizeof(capture->kernel_names);
    char text[4096];

    names[0] = '\0';
    for (const char *at = read_text(capture->task.tid, "stack", text, sizeof(text));
         (at = strstr(at, "] "));) {
        at += strlen("] ");

        size_t length = strcspn(at, ".+\n");
        if (length + 2 > room)
            break;
        names = stpcpy(mempcpy(names, at, length), "\n");
        room -= length + 1;
    }
    if (!text[0] && *read_text(capture->task.tid, "wchan", text, room - 1) > '0')
        snprintf(names, room, "%.*s\n", (int)strcspn(text, "."), text);
    capture->flags |= CAPTURE_NAMES_KERNEL;
}

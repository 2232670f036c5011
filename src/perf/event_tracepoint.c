// SPDX-License-Identifier: GPL-2.0-or-later
// Tracepoints, as SYSTEM:NAME.
#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "perf/event_kinds.h"

// A mount that is attached nowhere: no one else sees it, and it ends with its descriptor.
static int mount_privately(void)
{
    int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    int root = -1;

    if (context < 0)
        return -1;
    if (!syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
        root = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
    close(context);
    return root;
}

// Not through debugfs, where a mere look mounts tracefs for good.
static int open_tracefs(void)
{
    if (faccessat(AT_FDCWD, "/sys/kernel/tracing/events", R_OK, AT_EACCESS))
        return mount_privately();
    return open("/sys/kernel/tracing", O_PATH | O_CLOEXEC);
}

static void list_tracepoints(int tracefs, struct names *names)
{
    struct names systems = {0};

    names_add_directory(&systems, tracefs, "events", "");
    VECTOR_FOR_EACH (system, &systems.all) {
        char *path = mem_printf("events/%s", *system);
        char *prefix = mem_printf("%s:", *system);

        // The tracer's own records, which count nothing.
        if (strcmp(*system, "ftrace") != 0)
            names_add_directory(names, tracefs, path, prefix);
        free(prefix);
        free(path);
    }
    names_deinit(&systems);
}

static int read_id(int tracefs, const char *tracepoint, struct event *event)
{
    int system_length = (int)strcspn(tracepoint, ":");
    char *path =
        mem_printf("events/%.*s/%s", system_length, tracepoint, tracepoint + system_length + 1);
    char id[ATTRIBUTE_MAX];
    bool found = attribute_read(tracefs, path, "id", id);

    free(path);
    if (!found)
        return -ENOENT;
    snprintf(event->name, sizeof(event->name), "%s", tracepoint);
    event->attr.type = PERF_TYPE_TRACEPOINT;
    event->attr.config = strtoull(id, NULL, 10);
    return 0;
}

int event_resolve_tracepoint(struct event_lookup *lookup, const char *name, struct event *event)
{
    if (!strchr(name, ':'))
        return -ENOENT;

    int tracefs = open_tracefs();
    if (tracefs >= 0 && faccessat(tracefs, "events", R_OK, AT_EACCESS)) {
        close(tracefs);
        tracefs = -1;
    }
    if (tracefs < 0) {
        lookup->gap = "if it is a tracepoint, tracefs cannot be read: run perftop as root, or "
                      "mount it at /sys/kernel/tracing and grant CAP_DAC_READ_SEARCH";
        return -ENOENT;
    }

    struct names tracepoints = {0};
    list_tracepoints(tracefs, &tracepoints);

    const char *found = names_find(&tracepoints, name);
    int result = found ? read_id(tracefs, found, event) : -ENOENT;
    VECTOR_FOR_EACH (other, &tracepoints.all)
        if (*other != found)
            VECTOR_PUSH(&lookup->known.all, mem_strdup(*other));
    names_deinit(&tracepoints);
    close(tracefs);
    return result;
}

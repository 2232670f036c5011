// SPDX-License-Identifier: GPL-2.0-or-later
#include "regions/probe.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "regions/probe_parts.h"

#define MAX_SPEC_BYTES 4096

// The parts point into `text`.
struct spec {
    char text[MAX_SPEC_BYTES];
    const char *file;
    const char *provider; // NULL unless it is USDT
    const char *first;
    const char *second; // NULL for a function's entry to its return
};

// Ends the string at the separator, and returns what follows it.
static char *split(char *string, const char *separator)
{
    char *at = string ? strstr(string, separator) : NULL;

    if (!at)
        return NULL;
    *at = '\0';
    return at + strlen(separator);
}

static int parse(struct spec *spec, const char *typed, struct error *error)
{
    *spec = (struct spec){0};
    if (!memccpy(spec->text, typed, 0, sizeof(spec->text)))
        return error_set(error, -E2BIG, "a region is longer than %d bytes; shorten its path",
                         MAX_SPEC_BYTES - 1);

    bool is_usdt = !strncmp(typed, "usdt:", 5);
    char *file = spec->text + (is_usdt ? 5 : 0);
    char *names = split(file, ":");

    spec->file = file;
    if (is_usdt) {
        spec->provider = names;
        names = split(names, ":");
    }
    spec->first = names;
    spec->second = split(names, "..");
    if (!*file || !names || !*names || (spec->second && !*spec->second) ||
        (is_usdt && (!*spec->provider || !spec->second)))
        return error_set(error, -EINVAL,
                         "'%.200s' is no region; write FILE:FUNC, FILE:A..B or "
                         "usdt:FILE:PROVIDER:A..B",
                         typed);
    return 0;
}

int probe_spec_check(const char *spec, struct error *error)
{
    struct spec parts;

    return parse(&parts, spec, error);
}

static int add_point(struct probe_plan *plan, const struct spec *spec, const char *name,
                     uint32_t role, struct error *error)
{
    struct probe_function function;

    if (spec->provider)
        return probe_add_usdt(plan, spec->provider, name, role, error);

    int status = probe_function_init(&function, plan, name, error);
    VECTOR_FOR_EACH (range, &function.ranges)
        if (!status && range->is_entry)
            status = probe_plan_add_site(
                plan, (struct probe_site){.address = range->address, .roles = role}, error);
    if (!status && role == SITE_ENTER)
        status = probe_add_exits(plan, &function, error);
    if (!plan->shared_name)
        plan->shared_name = probe_function_shared_name(&function);
    probe_function_deinit(&function);
    return status;
}

// Probes need only the file's identity, and closing such a descriptor never waits for its mount.
static void keep_only_path(const struct file *file)
{
    char link[32];

    snprintf(link, sizeof(link), "/proc/self/fd/%d", file->fd);

    int fd = open(link, O_PATH | O_CLOEXEC);
    if (fd >= 0) {
        dup3(fd, file->fd, O_CLOEXEC);
        close(fd);
    }
}

int probe_plan_init(struct probe_plan *plan, const char *typed, struct probe_targets targets,
                    struct error *error)
{
    struct spec spec;
    int status = parse(&spec, typed, error);

    *plan = (struct probe_plan){0};
    if (!status)
        status = probe_find_file(plan, spec.file, targets, error);
    if (status)
        return status;
    if (plan->layout.parts[ELF_GO_TABLE].size)
        return error_set(error, -ENOTSUP,
                         "%s is a Go program: goroutines share threads and move between them, so "
                         "a thread's counts are not a function's; use Go's runtime/trace",
                         plan->path);
    status = add_point(plan, &spec, spec.first, spec.second ? SITE_BEGIN : SITE_ENTER, error);
    if (!status && spec.second)
        status = add_point(plan, &spec, spec.second, SITE_END, error);
    if (!status && !file_is_intact(plan->file))
        return error_set(error, -ESTALE, "%s changed while it was read; try again", plan->path);
    keep_only_path(plan->file);
    return status;
}

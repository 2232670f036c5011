// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/cgroup_spec.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "analysis/cgroup_label.h"
#include "base/mem.h"

typedef bool fits_fn(const char *value, const struct cgroup_candidate *candidate);

static const char *after_prefix(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) ? NULL : string + strlen(prefix);
}

// Leading, trailing and doubled slashes make no difference.
static bool fits_path(const char *value, const struct cgroup_candidate *candidate)
{
    const char *path = candidate->path;

    if (*path != '/')
        return false;
    for (;;) {
        value += strspn(value, "/");
        path += strspn(path, "/");

        size_t length = strcspn(value, "/");
        if (length != strcspn(path, "/") || strncmp(value, path, length) != 0)
            return false;
        if (!length)
            return true;
        value += length;
        path += length;
    }
}

static bool fits_mounted_path(const char *value, const struct cgroup_candidate *candidate)
{
    const char *rest = after_prefix(value, "/sys/fs/cgroup/unified");

    if (!rest || (*rest && *rest != '/'))
        rest = after_prefix(value, "/sys/fs/cgroup");
    return fits_path(value, candidate) ||
           (rest && (!*rest || *rest == '/') && fits_path(rest, candidate));
}

static bool fits_id(const char *value, const struct cgroup_candidate *candidate)
{
    char digits[24];

    snprintf(digits, sizeof(digits), "%" PRIu64, candidate->id);
    return !strcmp(value, digits);
}

static bool is_unit(const char *value, const char *unit)
{
    const char *ending = after_prefix(unit, value);

    return ending && (!*ending || ending == strrchr(unit, '.'));
}

static bool fits_unit(const char *value, const struct cgroup_candidate *candidate)
{
    struct cgroup_name name;

    cgroup_name_init(&name, candidate->path);
    return is_unit(value, name.unit) || is_unit(value, name.plain_unit);
}

// A name must be whole, or "web" could never be chosen beside "web2".
static bool fits_container(const char *value, const struct cgroup_candidate *candidate)
{
    struct cgroup_name name;

    cgroup_name_init(&name, candidate->path);

    const char *rest = after_prefix(name.container, value);
    return rest && (name.has_id || !*rest);
}

static bool fits_word(const char *value, const struct cgroup_candidate *candidate)
{
    return fits_path(value, candidate) || fits_id(value, candidate) ||
           fits_unit(value, candidate) || fits_container(value, candidate);
}

// The first whose prefix fits applies.
static const struct form {
    const char *prefix;
    fits_fn *fits;
    const char *remedy;
} forms[] = {
    {"id:", fits_id, "give the inode of a cgroup2 directory, as stat -c %i prints it"},
    {"unit:", fits_unit, "give a unit's name as systemctl prints it"},
    {"container:", fits_container,
     "give the first digits of the container's id, or its name as the Cgroups view shows it"},
    {"/", fits_mounted_path, "give a cgroup v2 path, as on the 0:: line of /proc/PID/cgroup"},
    {"", fits_word, "give a path, id:INODE, unit:NAME or container:PREFIX"},
};

int cgroup_spec_match(const char *spec, struct cgroup_candidate *candidates, size_t count,
                      struct error *error)
{
    const struct form *form = forms;
    const char *found = NULL;

    while (strncasecmp(spec, form->prefix, strlen(form->prefix)) != 0)
        form++;

    char *value = mem_strdup(*spec == '/' ? spec : spec + strlen(form->prefix));
    int result = 0;

    for (size_t end = strlen(value); end > 1 && value[end - 1] == '/'; end--)
        value[end - 1] = '\0';
    if (!*value)
        result = error_set(error, -EINVAL, "'%s' names no cgroup; %s", spec, form->remedy);
    for (size_t i = 0; !result && i < count; i++) {
        if (!form->fits(value, &candidates[i]))
            continue;
        if (found && strcmp(found, candidates[i].path) != 0)
            result = error_set(error, -EINVAL, "'%s' fits both %s and %s; give the whole path",
                               spec, found, candidates[i].path);
        found = candidates[i].path;
    }
    if (!result && !found)
        result = error_set(error, -ENOENT, "no cgroup matches '%s'; %s", spec, form->remedy);
    for (size_t i = 0; !result && i < count; i++)
        candidates[i].matched |= form->fits(value, &candidates[i]);
    free(value);
    return result;
}

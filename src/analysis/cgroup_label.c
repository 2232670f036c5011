// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/cgroup_label.h"

#include <stdio.h>
#include <string.h>

#include "base/mem.h"

#define HEX "0123456789abcdef"
#define ID_DIGITS 64
#define MIN_ID_DIGITS 32 // some schedulers use half an id
#define SHORT_ID_DIGITS 12

// A container with an id is PREFIX-ID or PREFIX-ID.scope, or a bare ID in a directory PREFIX.
static const struct {
    const char *prefix;
    const char *runtime;
} runtimes[] = {
    {"docker", "docker"},      {"cri-containerd", "containerd"},
    {"nerdctl", "containerd"}, {"containerd", "containerd"},
    {"crio", "crio"},          {"libpod", "podman"},
};

// A container with a name.
static const struct {
    const char *parent; // NULL for any
    const char *prefix;
    const char *suffix;
    const char *runtime;
} named_forms[] = {
    {NULL, "lxc.payload.", "", "lxc"},
    {"lxc", "", "", "lxc"},
    {"lxc.payload", "", "", "lxc"},
    {NULL, "machine-", ".scope", "machine"},
    {NULL, "systemd-nspawn@", ".service", "machine"},
};

// The units that have a cgroup.
static const char *const unit_suffixes[] = {".service", ".scope", ".slice",
                                            ".socket",  ".mount", ".swap"};

// Whether `string` is the prefix, something, and the suffix. That something goes to `out`.
static bool between(const char *string, const char *prefix, const char *suffix,
                    char out[CGROUP_NAME_SIZE])
{
    size_t start = strlen(prefix);
    size_t length = strlen(string);

    if (length <= start + strlen(suffix) || strncmp(string, prefix, start) != 0 ||
        strcmp(string + length - strlen(suffix), suffix) != 0)
        return false;
    snprintf(out, CGROUP_NAME_SIZE, "%.*s", (int)(length - start - strlen(suffix)), string + start);
    return true;
}

static void decode_escapes(char *string)
{
    for (const char *from = string;; string++) {
        bool escaped = !strncmp(from, "\\x", 2) && strspn(from + 2, HEX) >= 2 &&
                       strncmp(from + 2, "00", 2) != 0;

        if (escaped) {
            *string = (char)strtol((char[]){from[2], from[3], '\0'}, NULL, 16);
            from += 4;
        } else if (!(*string = *from++)) {
            return;
        }
    }
}

static void read_unit(struct cgroup_name *name, const char *directory)
{
    char stem[CGROUP_NAME_SIZE];

    // systemd puts '_' before a name that could be taken for one of the kernel's files.
    directory += *directory == '_';
    FOR_EACH (suffix, unit_suffixes, ARRAY_LEN(unit_suffixes))
        if (between(directory, "", *suffix, stem))
            between(directory, "", "", name->unit);
    memcpy(name->plain_unit, name->unit, sizeof(name->unit));
    decode_escapes(name->plain_unit);
}

// Kubernetes has podUID with cgroupfs, and kubepods-CLASS-podUID.slice with '_' for '-' with
// systemd. Podman has PARENT-libpod_pod_ID.slice, or a bare id under libpod_parent.
static void read_pod(struct cgroup_name *name, const char *directory, const char *parent)
{
    const char *podman = strstr(directory, "libpod_pod_");
    const char *in_slice = strstr(directory, "kubepods") ? strstr(directory, "-pod") : NULL;
    const char *id = podman ? podman + strlen("libpod_pod_") : directory;

    if ((podman || !strcmp(parent, "libpod_parent")) && strspn(id, HEX) == ID_DIGITS) {
        snprintf(name->pod, sizeof(name->pod), "%.*s", SHORT_ID_DIGITS, id);
        return;
    }

    const char *pod = in_slice ? in_slice + 1 : directory;
    size_t length = strncmp(pod, "pod", 3) ? 0 : strspn(pod + 3, HEX "-_");
    if (length < MIN_ID_DIGITS || (pod[3 + length] && pod[3 + length] != '.'))
        return;
    for (size_t i = 0; i < length; i++)
        name->pod[i] = (char)(pod[3 + i] == '_' ? '-' : pod[3 + i]);
}

static void read_container_id(struct cgroup_name *name, const char *directory, const char *parent)
{
    char stem[CGROUP_NAME_SIZE] = "";
    const char *prefix = stem;
    char *id = stem;

    if (!between(directory, "", ".scope", stem))
        between(directory, "", "", stem);
    // containerd may also write SLICE:PREFIX:ID.
    for (char *at = stem; *at; at++) {
        if (*at == ':' && strchr(at + 1, ':'))
            prefix = at + 1;
        if (*at == '-' || *at == ':')
            id = at + 1;
    }

    size_t digits = strspn(id, HEX);
    // A container's monitor is not the container.
    if (id[digits] || digits < MIN_ID_DIGITS || strstr(stem, "conmon-"))
        return;
    if (id == stem)
        prefix = parent;
    else
        id[-1] = '\0';
    // Desktops also end the names of their scopes in 32 digits.
    if (id == stem ? !name->pod[0] : digits == ID_DIGITS)
        name->runtime = "container";
    FOR_EACH (known, runtimes, ARRAY_LEN(runtimes))
        if (!strcmp(prefix, known->prefix))
            name->runtime = known->runtime;
    name->has_id = name->runtime && between(id, "", "", name->container);
}

static void read_container_name(struct cgroup_name *name, const char *directory, const char *parent)
{
    FOR_EACH (form, named_forms, ARRAY_LEN(named_forms)) {
        if ((!form->parent || !strcmp(parent, form->parent)) &&
            between(directory, form->prefix, form->suffix, name->container)) {
            decode_escapes(name->container);
            name->runtime = form->runtime;
            return;
        }
    }
}

// Steps over the next directory of a path. False at its end.
static bool read_next(struct cgroup_name *name, const char **path, char parent[CGROUP_NAME_SIZE])
{
    const char *start = *path + strspn(*path, "/");
    size_t length = strcspn(start, "/");
    char directory[CGROUP_NAME_SIZE] = "";

    if (!length)
        return false;
    *path = start + length;
    if (length < sizeof(directory))
        memcpy(directory, start, length);
    *name = (struct cgroup_name){0};
    read_unit(name, directory);
    read_pod(name, directory, parent);
    read_container_id(name, directory, parent);
    if (!name->runtime)
        read_container_name(name, directory, parent);
    memcpy(parent, directory, sizeof(directory));
    return true;
}

void cgroup_name_init(struct cgroup_name *name, const char *path)
{
    char parent[CGROUP_NAME_SIZE] = "";

    *name = (struct cgroup_name){0};
    while (read_next(name, &path, parent))
        continue;
}

const char *cgroup_label(const char *path, char out[CGROUP_LABEL_SIZE])
{
    char parent[CGROUP_NAME_SIZE] = "";
    char pod[CGROUP_NAME_SIZE] = "";
    struct cgroup_name name;
    int length = 0;

    while (path && read_next(&name, &path, parent)) {
        if (name.pod[0])
            memcpy(pod, name.pod, sizeof(pod));
        if (name.runtime)
            length = snprintf(out, CGROUP_LABEL_SIZE, "%s %.*s", name.runtime,
                              name.has_id ? SHORT_ID_DIGITS : CGROUP_NAME_SIZE, name.container);
        else if (name.pod[0])
            length = 0;
        else if (name.unit[0])
            length = snprintf(out, CGROUP_LABEL_SIZE, "unit %s", name.plain_unit);
    }
    if (pod[0])
        snprintf(out + length, CGROUP_LABEL_SIZE - length, "%spod %s", length ? " in " : "", pod);
    return length || pod[0] ? out : NULL;
}

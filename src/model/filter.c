// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/filter.h"

#include <stdio.h>
#include <string.h>

// More would push the rest of the header off the screen.
#define MAX_DESCRIBED 4
#define COMM_LENGTH 15

void filter_deinit(struct filter *filter)
{
    VECTOR_FOR_EACH (cgroup, &filter->cgroups)
        free(*cgroup);
    VECTOR_FREE(&filter->cgroups);
    VECTOR_FOR_EACH (name, &filter->names)
        free(*name);
    VECTOR_FREE(&filter->names);
    VECTOR_FREE(&filter->pids);
    VECTOR_FREE(&filter->tids);
    free(filter->user);
    *filter = (struct filter){0};
}

void filter_copy(struct filter *to, const struct filter *from)
{
    *to = (struct filter){.children = from->children};
    VECTOR_FOR_EACH (pid, &from->pids)
        VECTOR_PUSH(&to->pids, *pid);
    VECTOR_FOR_EACH (name, &from->names)
        VECTOR_PUSH(&to->names, mem_strdup(*name));
    VECTOR_FOR_EACH (tid, &from->tids)
        VECTOR_PUSH(&to->tids, *tid);
    VECTOR_FOR_EACH (cgroup, &from->cgroups)
        VECTOR_PUSH(&to->cgroups, mem_strdup(*cgroup));
    to->user = from->user ? mem_strdup(from->user) : NULL;
}

bool filter_is_empty(const struct filter *filter)
{
    return !filter_has_processes(filter) && !filter->tids.count && !filter->cgroups.count &&
           !filter->user;
}

static void describe_kind(FILE *out, const char *kind, size_t count, const pid_t *ids,
                          char *const *names)
{
    if (count)
        fprintf(out, "%s%s ", ftell(out) ? ", " : "", kind);
    for (size_t i = 0; i < MIN(count, MAX_DESCRIBED); i++) {
        fputs(i ? "," : "", out);
        if (names)
            fputs(names[i], out);
        else if (ids)
            fprintf(out, "%d", ids[i]);
    }
    if (count > MAX_DESCRIBED)
        fprintf(out, " and %zu more", count - MAX_DESCRIBED);
}

const struct text *filter_describe(const struct filter *filter)
{
    char *words = NULL;
    size_t length = 0;

    if (filter_is_empty(filter))
        return NULL;

    FILE *out = open_memstream(&words, &length);
    if (!out)
        mem_exhausted();
    describe_kind(out, "pid", filter->pids.count, filter->pids.items, NULL);
    describe_kind(out, "name", filter->names.count, NULL, filter->names.items);
    if (filter_has_processes(filter) && filter->children)
        fputs(" with children", out);
    describe_kind(out, "tid", filter->tids.count, filter->tids.items, NULL);
    describe_kind(out, "cgroup", filter->cgroups.count, NULL, filter->cgroups.items);
    describe_kind(out, "user", filter->user != NULL, NULL, &filter->user);
    if (ferror(out) || fclose(out) || !words)
        mem_exhausted();

    const struct text *text = text_create(words, length);
    free(words);
    return text;
}

bool filter_name_matches(const char *name, const struct text *comm)
{
    return comm && !strncmp(name, comm->chars, MAX(comm->length, COMM_LENGTH));
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/symbols.h"

#include <stdio.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/hash.h"
#include "symbols/files/process_memory.h"
#include "symbols/internal.h"

#define MAX_NAMED_RESOURCES 3

struct symbols *symbols_create(const struct symbols_options *options)
{
    struct symbols *symbols = NEW(struct symbols);

    module_cache_init(&symbols->modules, options ? options->workers : 0);
    symbols->modules.context.marks = options ? options->marks : NULL;
    if (!options || !options->without_helper)
        symbols->modules.context.helper = helper_create();
    return symbols;
}

void symbols_destroy(struct symbols *symbols)
{
    if (!symbols)
        return;
    trace_table_deinit(&symbols->traces);
    module_cache_deinit(&symbols->modules);
    text_unref(symbols->note);
    VECTOR_FREE(&symbols->marked);
    free(symbols);
}

void symbols_trim(struct symbols *symbols)
{
    trace_table_trim(&symbols->traces);
    module_cache_trim(&symbols->modules);
}

void symbols_poll(struct symbols *symbols)
{
    symbols->modules.context.now_ns = clock_now_ns();
    helper_poll(symbols->modules.context.helper);
    workers_poll(symbols->modules.context.workers);
}

uint64_t symbols_lost(const struct symbols *symbols)
{
    return symbols->modules.lost;
}

pid_t symbols_take_marked(struct symbols *symbols)
{
    return symbols->marked.count ? symbols->marked.items[--symbols->marked.count] : 0;
}

uint64_t symbols_helper_cpu_ns(const struct symbols *symbols)
{
    return helper_cpu_ns(symbols->modules.context.helper);
}

// From "ID PARENT MAJOR:MINOR ROOT POINT ...". The caller frees it. NULL if it is not listed.
static char *find_mount_point(pid_t pid, dev_t device)
{
    char wanted[32], *line = NULL, *point = NULL, *rest;
    size_t capacity = 0;

    snprintf(wanted, sizeof(wanted), "/proc/%d/mountinfo", pid);
    FILE *mounts = fopen(pid ? wanted : "/proc/self/mountinfo", "re");

    if (!mounts)
        return NULL;
    snprintf(wanted, sizeof(wanted), "%u:%u", major(device), minor(device));
    while (!point && getline(&line, &capacity, mounts) > 0) {
        const char *fields[5];

        for (size_t i = 0; i < ARRAY_LEN(fields); i++)
            fields[i] = strtok_r(i ? NULL : line, " ", &rest);
        if (fields[4] && !strcmp(fields[2], wanted))
            point = mem_strdup(fields[4]);
    }
    free(line);
    fclose(mounts);
    return point;
}

static char *describe(struct resource resource)
{
    if (resource.kind == RESOURCE_MEMORY_MAP)
        return mem_printf("the memory map of process %d", resource.pid);
    if (!resource.device)
        return mem_printf("a file system of process %d", resource.pid);
    char *point = find_mount_point(resource.pid, resource.device);

    point = point ? point : find_mount_point(0, resource.device);
    char *words = point ? mem_printf("the mount %s", point)
                        : mem_printf("the file system on device %u:%u", major(resource.device),
                                     minor(resource.device));

    free(point);
    return words;
}

// Mounts come first in the note, since a hung mount is the usual cause of a locked memory map.
static int compare_resources(const void *left, const void *right)
{
    const struct resource *a = left, *b = right;
    int order = COMPARE(a->kind == RESOURCE_MEMORY_MAP, b->kind == RESOURCE_MEMORY_MAP);

    return order ? order : COMPARE(a->device, b->device);
}

static const struct text *write_note(const struct resource *resources, size_t count)
{
    char *list = NULL;
    size_t named = 0;

    for (size_t i = 0; i < count && named <= MAX_NAMED_RESOURCES; i++) {
        if (i && !compare_resources(&resources[i - 1], &resources[i]))
            continue;
        char *words = named++ < MAX_NAMED_RESOURCES ? describe(resources[i]) : mem_strdup("others");
        char *longer = mem_printf("%s%s%s", list ? list : "", list ? ", " : "", words);

        free(list);
        free(words);
        list = longer;
    }
    const struct text *note =
        list ? text_printf("no answer from %s, so some stacks are cut or show offsets", list)
             : NULL;

    free(list);
    return note;
}

const struct text *symbols_note(struct symbols *symbols)
{
    struct helper *helper = symbols->modules.context.helper;
    struct resource resources[HELPER_MAX_THREADS];
    size_t count = helper_list_overdue(helper, resources);
    uint64_t hash = !helper_generation(helper);

    FOR_EACH (resource, resources, count)
        hash += hash_mix(resource->kind, resource->device);
    if (hash == symbols->note_hash)
        return symbols->note;
    mem_sort(resources, count, sizeof(*resources), compare_resources);
    text_unref(symbols->note);
    symbols->note_hash = hash;
    symbols->note = helper_generation(helper)
                        ? write_note(resources, count)
                        : text_from("cannot start the process that reads files, so user frames are "
                                    "missing; check 'ulimit -u' and 'ulimit -n'");
    return symbols->note;
}

bool symbols_read_memory(struct symbols *symbols, pid_t pid, uint64_t address, void *out,
                         uint32_t size)
{
    struct memory_range range = {address, size, .out = out};

    return !process_memory_read(symbols->modules.context.helper, pid, &range, 1) && range.is_read;
}

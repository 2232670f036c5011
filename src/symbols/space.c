// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/space.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "symbols/internal.h"
#include "symbols/text_copy.h"

// The kernel's default limit on a process's mappings of all kinds.
#define MAX_AREAS 65530
// A file's variables follow its code, which may have been split into several areas.
#define MAX_AREAS_BEFORE_DATA 32
#define COPY_BYTES 16384

struct space *space_create(struct symbols *symbols, pid_t pid)
{
    struct space *space = NEW(struct space);

    space->symbols = symbols;
    space->pid = pid;
    space->time_ns = UINT64_MAX;
    space->serial = ++symbols->spaces_made;
    return space;
}

void space_set_time(struct space *space, uint64_t time_ns)
{
    space->time_ns = time_ns;
}

struct space *space_fork(const struct space *parent, pid_t pid)
{
    struct space *space = space_create(parent->symbols, pid);

    space->areas = areas_copy(&parent->areas);
    space->marked_address = parent->marked_address;
    space->mark = parent->mark;
    return space;
}

void space_destroy(struct space *space)
{
    if (!space)
        return;
    areas_deinit(&space->areas);
    perf_map_destroy(space->perf_map);
    free(space);
}

void space_unmap(struct space *space, uint64_t start, uint64_t end)
{
    if (start < end)
        areas_remove(&space->areas, start, end);
}

// Unlike a further copy of some of the code, such as V8 makes, it tells where the data is.
static bool has_start_of_code(const struct area *area)
{
    const struct elf_layout *layout = &area->module->layout;

    FOR_EACH (segment, layout->segments, layout->segment_count)
        if (segment->executable &&
            segment->range.offset - area->file_offset < area->end - area->start)
            return true;
    return false;
}

void space_note_mark(struct space *space, const struct area *area)
{
    uint8_t mark = area->module ? area->module->mark : 0;

    // The loader may first map all of a library as code, and then its parts over that.
    if (!mark || (space->mark && space->mark < mark) || !has_start_of_code(area))
        return;
    if (mark != space->mark)
        VECTOR_PUSH(&space->symbols->marked, space->pid);
    space->mark = mark;
    space->marked_address = area->start;
}

// `before` and `after` are the nearest mappings of files, if those are known.
static void map_between(struct space *space, const struct mapping *mapping,
                        const struct mapping *before, const struct mapping *after)
{
    struct module_cache *modules = &space->symbols->modules;
    struct mapping named = *mapping;

    if (mapping->start >= mapping->end)
        return;
    named.path = mapping->path ? mapping->path : "";

    bool is_vdso_32 = !named.inode && !strcmp(named.path, "[vdso]") && named.start <= UINT32_MAX;
    struct area area = {mapping->start, mapping->end, mapping->inode ? mapping->file_offset : 0,
                        is_vdso_32 ? text_copy_vdso_32(modules, space->pid, &named) : NULL};

    if (!area.module)
        area.module = module_cache_get(modules, space->pid, &named);
    if (!area.module)
        text_copy_recognise(modules, space->pid, &space->areas, &area, before);
    if (!area.module && after)
        text_copy_recognise(modules, space->pid, &space->areas, &area, after);
    if (areas_count(&space->areas) >= MAX_AREAS)
        space_unmap(space, mapping->start, mapping->end);
    if (areas_count(&space->areas) >= MAX_AREAS) {
        modules->lost++;
        return;
    }
    areas_add(&space->areas, area);
    space_note_mark(space, &area);
    // Every x86-64 process has a [vsyscall] page, in the kernel's half.
    if (area_is_generated(&area) && mapping->start <= INT64_MAX)
        perf_map_open(space_perf_map(space), mapping->time_ns);
}

void space_map(struct space *space, const struct mapping *mapping)
{
    map_between(space, mapping, NULL, NULL);
}

struct maps_line {
    char *text;
    size_t capacity;
    struct mapping mapping;
    bool is_executable;
};

static bool read_line(FILE *maps, struct maps_line *line)
{
    bool has_line = getline(&line->text, &line->capacity, maps) > 0;

    line->mapping = (struct mapping){0};
    line->is_executable = has_line && mapping_parse(line->text, &line->mapping);
    return has_line;
}

static const struct mapping *file_mapping(const struct maps_line *line)
{
    return line->mapping.inode && !line->mapping.is_shared ? &line->mapping : NULL;
}

int space_read_maps(struct space *space, FILE *maps)
{
    struct maps_line before = {0}, line = {0}, after = {0};
    bool has_line = read_line(maps, &line);
    int result = has_line ? 0 : -ESRCH; // A process that has exited has an empty list.

    if (has_line)
        areas_deinit(&space->areas);
    while (has_line) {
        struct maps_line spare = before;

        has_line = read_line(maps, &after);
        if (line.is_executable)
            map_between(space, &line.mapping, file_mapping(&before), file_mapping(&after));
        before = line;
        line = after;
        after = spare;
    }
    free(before.text);
    free(line.text);
    free(after.text);
    return ferror(maps) ? -EIO : result;
}

// Runs in the helper: reading waits for the process's mmap lock, which a hung page fault can hold.
static int copy_maps(struct helper_call *call)
{
    char chunk[COPY_BYTES];

    // /proc/TID is not listed, but it is there, and has the map_files that task/TID lacks.
    snprintf(chunk, sizeof(chunk), "/proc/%d/maps", call->resource.pid);
    int maps = open(chunk, O_RDONLY | O_CLOEXEC);

    if (maps < 0)
        return -errno;
    int copy = memfd_create("perftop", MFD_CLOEXEC);
    ssize_t size = -1;
    off_t total = 0;

    errno = copy < 0 ? errno : ENOMEM; // A short write sets none.
    while (copy >= 0 && (size = read(maps, chunk, sizeof(chunk))) > 0 &&
           pwrite(copy, chunk, size, total) == size)
        total += size;
    int result = size ? -errno : 0;

    close(maps);
    if (!result)
        call->fd = copy;
    else if (copy >= 0)
        close(copy);
    return result;
}

static int open_maps(struct module_cache *modules, pid_t tid, FILE **out)
{
    struct helper_call call = {copy_maps, .resource = {RESOURCE_MEMORY_MAP, tid, 0}};

    helper_start(modules->context.helper);
    int result = helper_call(modules->context.helper, &call);

    *out = result ? NULL : fdopen(call.fd, "r");
    if (!result && !*out) {
        close(call.fd);
        result = -ENOMEM;
    }
    modules->lost += file_error_may_pass(-result);
    return result;
}

// On success, the space goes on opening files through this thread.
static int read_through_thread(struct space *space, pid_t tid)
{
    pid_t before = space->pid;
    FILE *maps;
    int result = open_maps(&space->symbols->modules, tid, &maps);

    if (result < 0)
        return result;
    space->pid = tid;
    result = space_read_maps(space, maps);
    fclose(maps);
    if (result < 0)
        space->pid = before;
    return result;
}

int space_read_proc(struct space *space)
{
    int result = read_through_thread(space, space->pid);
    char path[32];

    if (result != -ESRCH)
        return result;
    // The main thread has exited; others may live on.
    snprintf(path, sizeof(path), "/proc/%d/task", space->pid);
    DIR *threads = opendir(path);

    if (!threads)
        return result;
    for (const struct dirent *entry; result < 0 && (entry = readdir(threads));)
        if (entry->d_name[0] != '.')
            result = read_through_thread(space, (pid_t)strtol(entry->d_name, NULL, 10));
    closedir(threads);
    return result;
}

// NULL if that file is gone.
static const struct area *marked_area(const struct space *space)
{
    const struct area *area = space->mark ? areas_find(&space->areas, space->marked_address) : NULL;

    return area && area->module && area->module->mark == space->mark ? area : NULL;
}

struct space_mark space_mark(const struct space *space)
{
    const struct area *area = marked_area(space);

    if (!area)
        return (struct space_mark){.index = -1};
    return (struct space_mark){space->mark - 1, space->serial, area->module->mapping.path};
}

bool space_find_symbol(struct space *space, const char *name, struct symbol_extent *out)
{
    const struct area *area = marked_area(space);
    uint64_t bias;

    if (!area || !area_load_bias(area, &bias))
        return false;

    struct module *module = area->module;
    if (!module->file)
        module_note_mapping(module, space->pid, area->start, area->end);
    if (!module_open_file(module) ||
        !(module->go.function_count ? go_table_find(&module->go, module->file, name, out)
                                    : elf_find_export(module->file, &module->layout, name, out)))
        return false;
    out->address += bias;
    return true;
}

int space_read_memory(const struct space *space, struct memory_range *ranges, size_t count)
{
    return process_memory_read(space->symbols->modules.context.helper, space->pid, ranges, count);
}

struct variable space_find_variable(struct space *space, uint64_t address)
{
    unsigned tried = 0;
    uint64_t bias;

    AREAS_FOR_EACH_BELOW(area, &space->areas, address)
    {
        if (area->module && has_start_of_code(area) && area_load_bias(area, &bias) &&
            elf_layout_segment(&area->module->layout, address - bias))
            return (struct variable){module_use(area->module), address - bias};
        if (++tried == MAX_AREAS_BEFORE_DATA)
            break;
    }
    return (struct variable){0};
}

bool variable_name(struct variable variable, enum naming naming, const struct text **out)
{
    *out = NULL;
    if (!variable.module)
        return true;
    if (!module_load_symbols(variable.module, naming == NAMING_WAIT) && naming == NAMING_IF_LOADED)
        return false;
    *out = module_data_name(variable.module, variable.address);
    return true;
}

void variable_release(struct variable variable)
{
    module_release(variable.module);
}

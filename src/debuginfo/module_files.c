// SPDX-License-Identifier: GPL-2.0-or-later
#include "debuginfo/module_files.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/mem.h"
#include "symbols/elf/debug_file.h"
#include "symbols/files/mapped_file.h"

static const char *base_name(const char *path)
{
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

static void parse_build_id(const char *digits, struct elf_layout *out)
{
    for (; digits[0] && digits[1] && out->build_id_size < ELF_MAX_BUILD_ID; digits += 2)
        out->build_id[out->build_id_size++] =
            (uint8_t)strtoul((const char[]){digits[0], digits[1], '\0'}, NULL, 16);
}

// Takes over the file, and keeps it if it is that build.
static bool take_if_build(struct elf_file *out, struct file *file, const struct elf_layout *build)
{
    bool is_build = file && elf_layout_read_any(file, &out->layout) &&
                    elf_layout_same_build_id(&out->layout, build);

    out->file = is_build ? file : NULL;
    if (!is_build)
        file_unref(file);
    return is_build;
}

// The very file that the process maps, even if it has been replaced.
static struct file *open_mapped(const struct reader_job *job)
{
    char *path = mem_printf("/proc/%d/maps", job->pid), *line = NULL;
    FILE *maps = job->pid ? fopen(path, "re") : NULL;
    struct file *file = NULL;
    struct mapping mapping;
    size_t capacity = 0;

    while (maps && !file && getline(&line, &capacity, maps) > 0)
        if (mapping_parse(line, &mapping) && !strcmp(mapping.path, job->path))
            file = mapped_file_open(NULL, job->pid, &mapping);
    if (maps)
        fclose(maps);
    free(line);
    free(path);
    return file;
}

static struct file *open_unchanged(const struct reader_job *job)
{
    struct file *file = file_reopen(file_locate(FILE_OWN_ROOT, job->path, true));

    if (!file || job->build_id[0] ||
        file->status.st_ctim.tv_sec * NS_PER_S + file->status.st_ctim.tv_nsec <=
            job->unchanged_since_ns)
        return file;
    file_unref(file);
    return NULL;
}

static bool has_other_root(int root)
{
    struct stat own, other;

    return root >= 0 && !stat("/", &own) && !fstat(root, &other) &&
           (own.st_dev != other.st_dev || own.st_ino != other.st_ino);
}

static bool is_other_build(const char *path, const struct elf_layout *build)
{
    struct file *file = file_reopen(file_locate(FILE_OWN_ROOT, path, true));
    struct elf_layout layout;
    bool is_other =
        file && elf_layout_read_any(file, &layout) && !elf_layout_same_build_id(&layout, build);

    file_unref(file);
    return is_other;
}

static bool find_in_places(struct module_files *files, const struct debug_query *query,
                           struct elf_file *out)
{
    const char *name = base_name(query->path);

    for (char *const *place = files->places; *place && !out->file; place++) {
        char *paths[] = {
            mem_strdup(*place),
            debug_file_path(*place, query->layout),
            mem_printf("%s/%s.debug", *place, name),
            mem_printf("%s/%s", *place, name),
            mem_printf("%s/%s.debug", *place, query->path),
            mem_printf("%s/%s", *place, query->path),
            mem_printf("%s/.dwz/%s", *place,
                       strstr(query->path, "/.dwz/") ? strstr(query->path, "/.dwz/") + 6 : name),
        };

        FOR_EACH (path, paths, ARRAY_LEN(paths)) {
            if (!out->file)
                out->file = debug_file_open_at(query, *path, &out->layout);
            if (!out->file && !strncmp(base_name(*path), name, strlen(name)))
                files->saw_other_build |= is_other_build(*path, query->layout);
            free(*path);
        }
    }
    return out->file;
}

static bool fetch(struct module_files *files, const struct elf_layout *build, struct elf_file *out)
{
    if (!files->job->may_fetch || !build->build_id_size || files->job->path[0] == '[')
        return false;

    int fd = debuginfod_fetch(build->build_id, build->build_id_size, files->progress);
    if (fd < 0 && fd != -ENOENT)
        files->lack = fd == -ELIBACC ? LACK_LIBRARY : LACK_DOWNLOAD;
    return take_if_build(out, file_adopt(fd), build);
}

static void find_part(struct module_files *files, const struct elf_layout *build,
                      enum elf_part part, struct elf_file *out)
{
    const struct elf_file *own = &files->own;
    struct debug_query query = {.file = own->file,
                                .layout = own->file ? &own->layout : build,
                                .path = files->job->path,
                                .wanted = part};

    if (own->file && own->layout.parts[part].size) {
        *out = *own;
        return;
    }
    if (find_in_places(files, &query, out) || (out->file = debug_file_open(&query, &out->layout)))
        return;
    query.pid = files->job->pid;
    out->is_foreign = has_other_root(files->root);
    out->file = query.pid ? debug_file_open(&query, &out->layout) : NULL;
}

void module_files_find(struct module_files *files)
{
    const struct reader_job *job = files->job;
    struct elf_file *needed = job->wants_lines ? &files->dwarf : &files->symbols;
    struct elf_layout build = {0};

    parse_build_id(job->build_id, &build);
    files->root = job->pid ? file_root_of(job->pid) : -1;
    if (take_if_build(&files->own, open_mapped(job), &build))
        files->own.is_foreign = has_other_root(files->root);
    else
        take_if_build(&files->own, open_unchanged(job), &build);
    find_part(files, &build, ELF_SYMTAB, &files->symbols);
    if (job->wants_lines)
        find_part(files, &build, ELF_DEBUG_LINE, &files->dwarf);
    if (!needed->file && fetch(files, &build, needed))
        files->is_fetched = needed->is_foreign = true;
    if (!files->symbols.file)
        files->symbols = files->dwarf;
    if (!needed->file && !files->lack)
        files->lack = files->saw_other_build ? LACK_SAME_BUILD : LACK_FILE;
}

// Where a name that is relative to the debug file leads. The caller frees it.
static char *path_beside(const struct file *file, const char *name)
{
    char link[32], path[PATH_MAX] = "";

    snprintf(link, sizeof(link), "/proc/self/fd/%d", file->fd);
    if (name[0] == '/' || readlink(link, path, sizeof(path) - 1) < 0)
        return mem_strdup(name);
    return mem_printf("%.*s%s", (int)(base_name(path) - path), path, name);
}

// libdw would look for it by itself, but takes whatever has that name.
static Dwarf *open_common_part(struct module_files *files, const char *name,
                               const struct elf_layout *build)
{
    char *path = path_beside(files->dwarf.file, name);
    const struct debug_query query = {.layout = build, .path = path, .wanted = ELF_PARTS};
    struct elf_file found = {0};

    if (!take_if_build(&found, file_reopen(file_locate(FILE_OWN_ROOT, path, true)), build) &&
        !(files->root >= 0 &&
          take_if_build(&found, file_reopen(file_locate(files->root, path, true)), build)) &&
        !(found.file = debug_file_open(&query, &found.layout)) &&
        !find_in_places(files, &query, &found))
        fetch(files, build, &found);
    free(path);
    return found.file ? dwarf_begin(found.file->fd, DWARF_C_READ) : NULL;
}

Dwarf *module_files_open_dwarf(struct module_files *files)
{
    Dwarf *dwarf = files->dwarf.file ? dwarf_begin(files->dwarf.file->fd, DWARF_C_READ) : NULL;
    const void *id;
    const char *name;
    ssize_t size = dwarf ? dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &id) : 0;

    if (files->dwarf.file && !dwarf)
        files->lack = LACK_SOUND_FILE;
    if (size <= 0)
        return dwarf;

    struct elf_layout build = {.build_id_size = MIN(size, ELF_MAX_BUILD_ID)};
    memcpy(build.build_id, id, build.build_id_size);

    Dwarf *common = open_common_part(files, name, &build);
    if (common)
        dwarf_setalt(dwarf, common);
    else
        files->lack = files->lack ?: LACK_PART;
    return common ? dwarf : NULL;
}

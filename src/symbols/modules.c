// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/modules.h"

#include <sys/auxv.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "symbols/mapped_file.h"

#define MAX_BYTES (16 << 20)
#define MAX_UNUSED_MODULES 512
#define MAX_OPEN_FILES 512
// An open file keeps its file system from being unmounted, so one that nothing maps is let go.
#define IDLE_NS (10 * NS_PER_S)

void modules_init(struct modules *modules, unsigned workers)
{
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};

    getrlimit(RLIMIT_NOFILE, &limit);
    *modules = (struct modules){
        .workers = workers_create(workers),
        .cfi = cfi_create(),
        .max_open_files = MIN(limit.rlim_cur / 4, MAX_OPEN_FILES),
    };
}

void modules_deinit(struct modules *modules)
{
    struct module *module;

    workers_destroy(modules->workers);
    TABLE_FOR_EACH (module, &modules->by_inode)
        module_unref(module);
    table_deinit(&modules->by_inode);
    module_unref(modules->vdso);
    cfi_destroy(modules->cfi);
    text_pool_deinit(&modules->names);
}

static void close_file(struct modules *modules, struct module *module)
{
    modules->open_files -= module->file != NULL;
    file_unref(module->file);
    module->file = NULL;
}

static int compare_need(const struct module *a, const struct module *b)
{
    int order = COMPARE(a->users > 0, b->users > 0);

    return order ? order : COMPARE(a->used_ns, b->used_ns);
}

// Counts a file that is about to be given to a module.
static void make_room_for_file(struct modules *modules)
{
    struct module *module, *victim = NULL;

    if (++modules->open_files <= modules->max_open_files)
        return;
    TABLE_FOR_EACH (module, &modules->by_inode)
        if (module->file && (!victim || compare_need(module, victim) < 0))
            victim = module;
    if (victim)
        close_file(modules, victim);
}

// The kernel gives every 64-bit process the same vdso, so perftop's own serves for all.
static struct module *get_vdso(struct modules *modules, const struct mapping *mapping)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

    if (!modules->vdso && image) {
        size_t size = image->e_shoff + (size_t)image->e_shnum * image->e_shentsize;

        modules->vdso = module_create(modules, file_from_bytes(image, size), mapping);
    }
    return modules->vdso;
}

// The open file keeps its inode number from being used again. Where the device is not the
// mapping's, the two numbers need not tell files apart.
static bool is_open_and_current(const void *value, const void *wanted)
{
    const struct module *module = value;
    const struct mapping *mapping = wanted;
    struct stat now;

    return module->file && module->status.st_dev == mapping->device &&
           module->status.st_ino == mapping->inode && fstat(module->file->fd, &now) == 0 &&
           !mapped_file_is_newer(&now, mapping) &&
           (file_same_version(&now, &module->status) ||
            (!now.st_nlink && file_is_intact(module->file)));
}

static bool has_version(const void *value, const void *wanted)
{
    return file_same_version(&((const struct module *)value)->status, wanted);
}

static bool stands_in_for(const void *value, const void *wanted)
{
    const struct module *module = value;

    return !module->status.st_mode && !strcmp(module->mapping.path, wanted);
}

static struct module *open_module(struct modules *modules, pid_t pid, const struct mapping *mapping)
{
    struct file *file = mapping->inode ? mapped_file_open(pid, mapping) : NULL;
    struct module *module =
        file ? table_find(&modules->by_inode, mapping->inode, has_version, &file->status)
             : table_find(&modules->by_inode, mapping->inode, stands_in_for, mapping->path);

    if (file && (!module || !module->file))
        make_room_for_file(modules);
    if (!module) {
        module = module_create(modules, file, mapping);
        table_add(&modules->by_inode, mapping->inode, module);
    } else if (file && !module->file) {
        module_take_file(module, file);
    } else {
        file_unref(file);
    }
    return module;
}

// Runtimes that map their code twice get it from one of these.
static bool is_shared_memory(const char *path)
{
    static const char *const prefixes[] = {"/memfd:", "/dev/zero", "/anon_hugepage", "/SYSV"};

    FOR_EACH (prefix, prefixes, ARRAY_LEN(prefixes))
        if (!strncmp(path, *prefix, strlen(*prefix)))
            return true;
    return false;
}

struct module *modules_get(struct modules *modules, pid_t pid, const struct mapping *mapping)
{
    bool is_vdso = !mapping->inode && !strcmp(mapping->path, "[vdso]");

    modules->now_ns = clock_now_ns();
    if (is_vdso && mapping->start > UINT32_MAX)
        return get_vdso(modules, mapping);
    if (!is_vdso && !mapping->inode)
        return NULL;
    struct module *module =
        table_find(&modules->by_inode, mapping->inode, is_open_and_current, mapping);

    if (!module)
        module = open_module(modules, pid, mapping);
    module->used_ns = modules->now_ns;
    module->pid = pid;
    module->mapping.start = mapping->start;
    module->mapping.end = mapping->end;
    return !module->is_elf && is_shared_memory(mapping->path) ? NULL : module;
}

bool modules_open_file(struct modules *modules, struct module *module)
{
    if (module->file || modules->now_ns < module->retry_ns)
        return module->file;
    struct file *file = mapped_file_open(module->pid, &module->mapping);

    if (!file || !file_same_version(&file->status, &module->status)) {
        file_unref(file);
        module->retry_ns = modules->now_ns + NS_PER_S;
        return false;
    }
    make_room_for_file(modules);
    module_take_file(module, file);
    return true;
}

static int compare_most_needed_first(const void *a, const void *b)
{
    return compare_need(*(struct module *const *)b, *(struct module *const *)a);
}

void modules_trim(struct modules *modules)
{
    VECTOR(struct module *) settled = {0};
    size_t bytes = 0, unused = 0;
    struct module *module;

    modules->now_ns = clock_now_ns();
    TABLE_FOR_EACH (module, &modules->by_inode)
        if (!module_is_loading(module))
            VECTOR_PUSH(&settled, module);
    VECTOR_SORT(&settled, compare_most_needed_first);
    VECTOR_FOR_EACH (item, &settled) {
        module = *item;
        if (!module->users &&
            (modules->now_ns - module->used_ns > IDLE_NS || ++unused > MAX_UNUSED_MODULES)) {
            close_file(modules, module);
            table_remove(&modules->by_inode, module->mapping.inode, module);
            module_forget(module);
            module_unref(module);
        } else if (bytes && bytes + module_bytes(module) > MAX_BYTES &&
                   modules->now_ns - module->used_ns > 2 * NS_PER_S) {
            // Not one in present use, which would only be loaded again at once.
            module_forget(module);
        } else {
            bytes += module_bytes(module);
        }
    }
    VECTOR_FREE(&settled);
    text_pool_sweep(&modules->names);
}

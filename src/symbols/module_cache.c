// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/module_cache.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "symbols/mapped_file.h"

#define MAX_BYTES (16 << 20)
#define MAX_UNUSED_MODULES 512
#define MAX_OPEN_FILES 512
// An open file keeps its file system from being unmounted, so one that nothing maps is let go.
#define IDLE_NS (10 * NS_PER_S)
#define RETRY_FAILED_NS (250 * NS_PER_MS)
#define RETRY_MISSING_NS NS_PER_S
// A mapping of unknown age is covered by a check of its file that is no older than this.
#define FRESH_CHECK_NS (2 * NS_PER_MS)

void modules_init(struct modules *modules, unsigned workers)
{
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};

    getrlimit(RLIMIT_NOFILE, &limit);
    *modules = (struct modules){
        .workers = workers_create(workers),
        .blocks = file_cache_create(),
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
    VECTOR_FREE(&modules->open);
    module_unref(modules->vdso);
    helper_destroy(modules->helper);
    free(modules->blocks);
    cfi_destroy(modules->cfi);
    frame_pool_deinit(&modules->frames);
    text_pool_deinit(&modules->names);
}

static void close_file(struct modules *modules, struct module *module)
{
    for (size_t i = 0; module->file && i < modules->open.count; i++)
        if (modules->open.items[i] == module)
            modules->open.items[i] = modules->open.items[--modules->open.count];
    file_unref(module->file);
    module->file = NULL;
}

static int compare_need(const struct module *a, const struct module *b)
{
    int order = COMPARE(a->users > 0, b->users > 0);

    return order ? order : COMPARE(a->used_ns, b->used_ns);
}

// Keeps the open files within their bound, after this module has got one.
static void count_open_file(struct modules *modules, struct module *module)
{
    struct module *victim = NULL;

    if (module == modules->vdso)
        return;
    if (modules->open.count >= modules->max_open_files)
        VECTOR_FOR_EACH (other, &modules->open)
            if (!victim || compare_need(*other, victim) < 0)
                victim = *other;
    if (victim)
        close_file(modules, victim);
    VECTOR_PUSH(&modules->open, module);
}

// The kernel gives every 64-bit process the same vdso, so perftop's own serves for all.
static struct file *copy_vdso(void)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

    if (!image)
        return NULL;
    return file_from_bytes(image, image->e_shoff + (size_t)image->e_shnum * image->e_shentsize);
}

static struct module *get_vdso(struct modules *modules, const struct mapping *mapping)
{
    if (!modules->vdso) {
        modules->vdso = module_create(modules, copy_vdso(), mapping);
        modules->vdso->open_failed = !modules->vdso->file;
    }
    return modules->vdso;
}

static bool has_device_and_path(const struct module *module, const struct mapping *mapping)
{
    return module->mapping.device == mapping->device &&
           !strcmp(module->mapping.path, mapping->path);
}

// A check after the mapping was made holds for it too, and saves a call to the helper.
static bool was_checked_since(const void *value, const void *wanted)
{
    const struct module *module = value;
    const struct mapping *mapping = wanted;
    uint64_t since_ns =
        mapping->time_ns ? mapping->time_ns : module->cache->now_ns - FRESH_CHECK_NS;

    return module->file && module->file->helper && has_device_and_path(module, mapping) &&
           module->checked_ns >= since_ns && !mapped_file_is_newer(&module->status, mapping);
}

// The open file keeps its inode number from being used again. Where the device is not the
// mapping's, the two numbers need not tell files apart; on an overlay, they do with the path.
static bool is_open_and_current(const void *value, const void *wanted)
{
    const struct module *module = value;
    const struct mapping *mapping = wanted;
    bool has_numbers =
        module->status.st_dev == mapping->device && module->status.st_ino == mapping->inode;
    struct stat now;

    return module->file &&
           (has_numbers || (module->file->is_on_overlay && has_device_and_path(module, mapping))) &&
           file_stat(module->file, &now) && !mapped_file_is_newer(&now, mapping) &&
           (file_same_version(&now, &module->status) ||
            (has_numbers && !now.st_nlink && file_is_intact(module->file)));
}

static bool has_version(const void *value, const void *wanted)
{
    return file_same_version(&((const struct module *)value)->status, wanted);
}

struct stand_in {
    const struct mapping *mapping;
    bool open_failed;
};

static bool stands_in_for(const void *value, const void *wanted)
{
    const struct module *module = value;
    const struct stand_in *key = wanted;

    return !module->status.st_mode && module->open_failed == key->open_failed &&
           has_device_and_path(module, key->mapping);
}

static struct module *open_module(struct modules *modules, pid_t pid, const struct mapping *mapping)
{
    unsigned failures = file_failures();
    struct file *file = mapping->inode ? mapped_file_open(modules->helper, pid, mapping) : NULL;
    struct stand_in key = {mapping, !file && file_failures() != failures};
    struct module *module =
        file ? table_find(&modules->by_inode, mapping->inode, has_version, &file->status)
             : table_find(&modules->by_inode, mapping->inode, stands_in_for, &key);

    if (!module) {
        module = module_create(modules, NULL, mapping);
        module->open_failed = key.open_failed;
        modules->lost += key.open_failed;
        table_add(&modules->by_inode, mapping->inode, module);
    }
    if (!file || module->file) {
        file_unref(file);
        return module;
    }
    module->open_failed = !module_take_file(module, file);
    modules->lost += module->open_failed;
    if (module->file)
        count_open_file(modules, module);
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
    helper_start(modules->helper);
    struct module *module =
        table_find(&modules->by_inode, mapping->inode, was_checked_since, mapping);

    if (!module) {
        module = table_find(&modules->by_inode, mapping->inode, is_open_and_current, mapping);
        module = module ? module : open_module(modules, pid, mapping);
        module->checked_ns = modules->now_ns;
    }
    module->used_ns = modules->now_ns;
    module_note_mapping(module, pid, mapping->start, mapping->end);
    return !module->is_elf && is_shared_memory(mapping->path) ? NULL : module;
}

bool modules_open_file(struct modules *modules, struct module *module)
{
    if (module->file)
        return true;
    if (modules->now_ns < module->retry_ns) {
        file_note_error(module->open_failed ? EAGAIN : ENOENT);
        return false;
    }
    unsigned failures = file_failures();
    struct file *file = module == modules->vdso
                            ? copy_vdso()
                            : mapped_file_open(modules->helper, module->pid, &module->mapping);

    if (file && (!module->status.st_mode || file_same_version(&file->status, &module->status)))
        module_take_file(module, file);
    else
        file_unref(file);
    module->open_failed = !module->file && file_failures() != failures;
    if (module->file)
        count_open_file(modules, module);
    else
        module->retry_ns =
            modules->now_ns + (module->open_failed ? RETRY_FAILED_NS : RETRY_MISSING_NS);
    return module->file;
}

// A helper's files die with it, and any symbol table may keep its names in one.
static void forget_lost_files(struct modules *modules)
{
    unsigned generation = helper_generation(modules->helper);
    struct module *module;
    bool done = true;

    if (generation == modules->generation)
        return;
    TABLE_FOR_EACH (module, &modules->by_inode) {
        if (file_is_lost(module->file))
            close_file(modules, module);
        if (module_is_loading(module))
            done = false;
        else if (generation > 1)
            module_forget(module);
    }
    if (done)
        modules->generation = generation;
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
    forget_lost_files(modules);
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
    frame_pool_sweep(&modules->frames);
    text_pool_sweep(&modules->names);
}

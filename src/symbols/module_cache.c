// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/module_cache.h"

#include <sys/resource.h>

#include "base/clock.h"

#define MAX_BYTES (16 << 20)
#define MAX_UNUSED_MODULES 512
#define MAX_OPEN_FILES 512
// An open file keeps its file system from being unmounted, so one that nothing maps is let go.
#define IDLE_NS (10 * NS_PER_S)
// A mapping of unknown age is covered by a check of its file that is no older than this.
#define FRESH_CHECK_NS (2 * NS_PER_MS)

void module_cache_init(struct module_cache *cache, unsigned workers)
{
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};

    getrlimit(RLIMIT_NOFILE, &limit);
    *cache = (struct module_cache){0};
    cache->context = (struct module_context){
        .workers = workers_create(workers),
        .blocks = file_cache_create(),
        .cfi = cfi_create(),
        .max_open_files = MIN(limit.rlim_cur / 4, MAX_OPEN_FILES),
    };
}

void module_cache_deinit(struct module_cache *cache)
{
    struct module *module;

    workers_destroy(cache->context.workers);
    TABLE_FOR_EACH (module, &cache->by_inode)
        module_unref(module);
    table_deinit(&cache->by_inode);
    VECTOR_FREE(&cache->context.open);
    module_unref(cache->vdso);
    module_unref(cache->vdso_32);
    helper_destroy(cache->context.helper);
    free(cache->context.blocks);
    cfi_destroy(cache->context.cfi);
    frame_pool_deinit(&cache->context.frames);
    text_pool_deinit(&cache->context.names);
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
        mapping->time_ns ? mapping->time_ns : module->context->now_ns - FRESH_CHECK_NS;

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

// A file that cannot be opened gets a module without a file, which gives offsets.
struct placeholder_key {
    const struct mapping *mapping;
    bool open_failed;
};

static bool is_placeholder(const void *value, const void *wanted)
{
    const struct module *module = value;
    const struct placeholder_key *key = wanted;

    return !module->status.st_mode && module->open_failed == key->open_failed &&
           has_device_and_path(module, key->mapping);
}

static struct module *open_module(struct module_cache *cache, pid_t pid,
                                  const struct mapping *mapping)
{
    unsigned failures = file_failures();
    struct file *file =
        mapping->inode ? mapped_file_open(cache->context.helper, pid, mapping) : NULL;
    struct placeholder_key key = {mapping, !file && file_failures() != failures};
    struct module *module =
        file ? table_find(&cache->by_inode, mapping->inode, has_version, &file->status)
             : table_find(&cache->by_inode, mapping->inode, is_placeholder, &key);

    if (!module) {
        module = module_create(&cache->context, mapping);
        module->open_failed = key.open_failed;
        cache->lost += key.open_failed;
        table_add(&cache->by_inode, mapping->inode, module);
    }
    if (!file || module->file) {
        file_unref(file);
        return module;
    }
    module->open_failed = !module_take_file(module, file);
    cache->lost += module->open_failed;
    return module;
}

// Some JITs map their code twice, writable and executable, from one of these in place of a file.
static bool is_shared_memory(const char *path)
{
    static const char *const prefixes[] = {"/memfd:", "/dev/zero", "/anon_hugepage", "/SYSV"};

    FOR_EACH (prefix, prefixes, ARRAY_LEN(prefixes))
        if (!strncmp(path, *prefix, strlen(*prefix)))
            return true;
    return false;
}

struct module *module_cache_get(struct module_cache *cache, pid_t pid,
                                const struct mapping *mapping)
{
    bool is_vdso = !mapping->inode && !strcmp(mapping->path, "[vdso]");

    cache->context.now_ns = clock_now_ns();
    if (is_vdso && mapping->start > UINT32_MAX) {
        if (!cache->vdso)
            cache->vdso = module_create_vdso(&cache->context, mapping, NULL);
        return cache->vdso;
    }
    if (!is_vdso && !mapping->inode)
        return NULL;
    helper_start(cache->context.helper);
    struct module *module =
        table_find(&cache->by_inode, mapping->inode, was_checked_since, mapping);

    if (!module) {
        module = table_find(&cache->by_inode, mapping->inode, is_open_and_current, mapping);
        module = module ? module : open_module(cache, pid, mapping);
        module->checked_ns = cache->context.now_ns;
    }
    module->used_ns = cache->context.now_ns;
    module_note_mapping(module, pid, mapping->start, mapping->end);
    return !module->is_elf && is_shared_memory(mapping->path) ? NULL : module;
}

// A helper's files die with it, and any symbol table may keep its names in one.
static void forget_lost_files(struct module_cache *cache)
{
    unsigned generation = helper_generation(cache->context.helper);
    struct module *module;
    bool done = true;

    if (generation == cache->generation)
        return;
    TABLE_FOR_EACH (module, &cache->by_inode) {
        if (file_is_lost(module->file))
            module_close_file(module);
        if (module_is_loading(module))
            done = false;
        else if (generation > 1)
            module_forget(module);
    }
    if (done)
        cache->generation = generation;
}

static int compare_most_needed_first(const void *a, const void *b)
{
    return module_compare_need(*(struct module *const *)b, *(struct module *const *)a);
}

void module_cache_trim(struct module_cache *cache)
{
    VECTOR(struct module *) settled = {0};
    size_t bytes = 0, unused = 0;
    struct module *module;

    cache->context.now_ns = clock_now_ns();
    forget_lost_files(cache);
    TABLE_FOR_EACH (module, &cache->by_inode)
        if (!module_is_loading(module))
            VECTOR_PUSH(&settled, module);
    VECTOR_SORT(&settled, compare_most_needed_first);
    VECTOR_FOR_EACH (item, &settled) {
        module = *item;
        if (!module->users &&
            (cache->context.now_ns - module->used_ns > IDLE_NS || ++unused > MAX_UNUSED_MODULES)) {
            module_close_file(module);
            table_remove(&cache->by_inode, module->mapping.inode, module);
            module_forget(module);
            module_unref(module);
        } else if (bytes && bytes + module_bytes(module) > MAX_BYTES &&
                   cache->context.now_ns - module->used_ns > 2 * NS_PER_S) {
            // One that was used just now is spared, since it would be loaded again at once.
            module_forget(module);
        } else {
            bytes += module_bytes(module);
        }
    }
    VECTOR_FREE(&settled);
    frame_pool_sweep(&cache->context.frames);
    text_pool_sweep(&cache->context.names);
}

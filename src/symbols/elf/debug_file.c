// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/elf/debug_file.h"

#include <errno.h>
#include <limits.h>
#include <lzma.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/mem.h"
#include "symbols/files/file_search.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define CHUNK_BYTES (32 << 10)
#define MAX_CHECKSUMMED_BYTES (1 << 30)
#define MAX_PACKED_BYTES (8 << 20)
#define MAX_UNPACKED_BYTES (16 << 20)
// The dictionary of xz -9. Only as much of it is touched as is unpacked.
#define MAX_DECODER_BYTES (72 << 20)

struct path_request {
    pid_t root; // whose; 0 for perftop's
    char path[PATH_MAX];
};

struct debug_search {
    const struct debug_query *query;
    struct elf_layout *found;
    char link[NAME_MAX + 1]; // empty if there is none
    uint32_t checksum;
};

static void read_link(const struct file *file, struct debug_search *search)
{
    struct elf_range range = search->query->layout->parts[ELF_DEBUGLINK];
    uint8_t bytes[NAME_MAX + 9];
    struct cursor cursor = cursor_over(
        bytes, file_read_some(file, range.offset, bytes, MIN(range.size, sizeof(bytes))));
    const char *name = cursor_string(&cursor);
    size_t length = strlen(name);

    cursor_take(&cursor, 3 - length % 4);
    search->checksum = cursor_u32(&cursor);
    if (!cursor.failed && length <= NAME_MAX && !strchr(name, '/'))
        memcpy(search->link, name, length + 1);
}

static bool has_checksum(const struct debug_search *search, const struct file *file)
{
    uint8_t chunk[CHUNK_BYTES];
    uint32_t checksum = 0;
    unsigned failures = file_failures();

    if (file->status.st_size > (search->query->max_checksummed_bytes ?: MAX_CHECKSUMMED_BYTES))
        return false;
    for (off_t at = 0; at < file->status.st_size && file_failures() == failures; at += CHUNK_BYTES)
        checksum = lzma_crc32(chunk, file_read_some(file, at, chunk, sizeof(chunk)), checksum);
    return checksum == search->checksum;
}

static bool is_same_build(const struct debug_search *search, const struct file *file)
{
    if (!search->query->layout->build_id_size)
        return *search->link && has_checksum(search, file);
    return elf_layout_same_build_id(search->query->layout, search->found);
}

static struct file *find(struct helper_call *call, const void *bytes)
{
    const struct path_request *request = bytes;

    return file_reopen(file_search_locate(call, request->root, request->path, true));
}

// Frees `path`.
static struct file *try_path(const struct debug_search *search, pid_t root, char *path)
{
    struct path_request request = {.root = root};

    snprintf(request.path, sizeof(request.path), "%s", path);
    free(path);

    struct file *file =
        file_search(search->query->helper, (struct resource){0}, find, &request, sizeof(request));
    if (file && elf_layout_read_any(file, search->found) &&
        (search->query->wanted == ELF_PARTS || search->found->parts[search->query->wanted].size) &&
        is_same_build(search, file))
        return file;
    file_unref(file);
    return NULL;
}

char *debug_file_path(const char *directory, const struct elf_layout *layout)
{
    char hex[2 * ELF_MAX_BUILD_ID + 1] = "00";

    for (size_t i = 0; i < layout->build_id_size; i++)
        snprintf(hex + 2 * i, 3, "%02x", layout->build_id[i]);
    return mem_printf("%s/.build-id/%.2s/%s.debug", directory, hex, hex + 2);
}

static struct file *search_root(const struct debug_search *search, pid_t root)
{
    static const struct {
        const char *before, *after;
    } places[] = {{"", ""}, {"", "/.debug"}, {DEBUG_DIRECTORY, ""}};
    const char *path = search->query->path, *slash = strrchr(path, '/');
    struct file *file = NULL;

    if (search->query->layout->build_id_size)
        file = try_path(search, root, debug_file_path(DEBUG_DIRECTORY, search->query->layout));
    FOR_EACH (place, places, ARRAY_LEN(places))
        if (!file && slash && *search->link)
            file = try_path(search, root,
                            mem_printf("%s%.*s%s/%s", place->before, (int)(slash - path), path,
                                       place->after, search->link));
    return file;
}

static struct debug_search begin_search(const struct debug_query *query, struct elf_layout *out)
{
    struct debug_search search = {query, .found = out};

    if (query->file)
        read_link(query->file, &search);
    return search;
}

struct file *debug_file_open(const struct debug_query *query, struct elf_layout *out)
{
    struct debug_search search = begin_search(query, out);
    struct file *file = search_root(&search, 0);

    return file || !query->pid ? file : search_root(&search, query->pid);
}

struct file *debug_file_open_at(const struct debug_query *query, const char *path,
                                struct elf_layout *out)
{
    struct debug_search search = begin_search(query, out);

    return try_path(&search, 0, mem_strdup(path));
}

struct symbol_table *debug_file_symbols(struct debug_query query)
{
    struct elf_layout layout;

    query.wanted = ELF_SYMTAB;

    struct file *file = debug_file_open(&query, &layout);
    struct symbol_table *table = file ? symbol_table_load(file, &layout, ELF_SYMTAB) : NULL;

    file_unref(file);
    return table;
}

static struct file *unpack(const uint8_t *packed, size_t size)
{
    lzma_stream stream = {.next_in = packed, .avail_in = size};
    lzma_ret result = lzma_stream_decoder(&stream, MAX_DECODER_BYTES, 0);
    int fd = memfd_create("perftop", MFD_CLOEXEC);
    uint8_t chunk[CHUNK_BYTES];

    if (fd < 0)
        file_note_error(errno);
    while (fd >= 0 && result == LZMA_OK && stream.total_out <= MAX_UNPACKED_BYTES) {
        stream.next_out = chunk;
        stream.avail_out = sizeof(chunk);
        result = lzma_code(&stream, LZMA_FINISH);
        if (write(fd, chunk, stream.next_out - chunk) != stream.next_out - chunk)
            result = LZMA_MEM_ERROR;
    }
    lzma_end(&stream);
    if (result == LZMA_MEM_ERROR)
        file_note_error(ENOMEM);
    if (result == LZMA_STREAM_END)
        return file_adopt(fd);
    if (fd >= 0)
        close(fd);
    return NULL;
}

struct symbol_table *debug_data_symbols(const struct file *file, const struct elf_layout *layout,
                                        size_t *extra_bytes)
{
    struct elf_range range = layout->parts[ELF_DEBUGDATA];

    if (!range.size || range.size > MAX_PACKED_BYTES)
        return NULL;
    uint8_t *packed = file_read_copy(file, range.offset, range.size);
    struct file *inner = packed && file_is_intact(file) ? unpack(packed, range.size) : NULL;
    struct symbol_table *table = NULL;
    struct elf_layout inner_layout;

    if (inner && elf_layout_read_any(inner, &inner_layout))
        table = symbol_table_load(inner, &inner_layout, ELF_SYMTAB);
    if (table)
        *extra_bytes = inner->status.st_size;
    file_unref(inner);
    free(packed);
    return table;
}

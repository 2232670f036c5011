// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/perf_map.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/mem.h"
#include "symbols/files/file_search.h"

#define MAX_LINE_BYTES 4096
#define CHUNK_BYTES (64 << 10)
// Of a longer backlog only the end is read: later lines override earlier ones.
#define MAX_BACKLOG_BYTES (32 << 20)
#define MAX_ENTRIES (256 << 10)
#define MAX_TOTAL_ENTRIES (512 << 10)
#define MAX_OPEN_FILES 128
#define MAX_LOOKUPS 4096
// Mappings and stacks come in batches, and one call to the helper serves all that preceded it.
#define CALL_REUSE_NS (2 * NS_PER_MS)

// One line of the map. Its name is read from the file only when an address needs it.
struct perf_map_entry {
    uint64_t start;
    uint32_t size;
    uint32_t line_offset;
};

// The cached result for one address, and how many entries it has taken into account.
struct lookup {
    const struct text *name;
    size_t entries_seen;
};

// The process that the map claims to describe.
struct map_owner {
    long own_pid; // in its innermost namespace; 0 until it is known
    uid_t uid;
    time_t started;
};

struct call_time {
    uint64_t began_ns;
    uint64_t ended_ns;
};

struct perf_map {
    struct perf_map_budget *budget;
    struct helper *helper;
    pid_t pid;
    struct call_time searched;
    bool search_failed;       // so the map may exist all the same
    struct call_time checked; // of a file that the helper holds
    struct file *file;
    struct stat status; // at the last reading
    uint64_t read_bytes;
    uint64_t tail_hash; // of what comes just before read_bytes
    bool in_line;       // read_bytes is in the middle of a line that is being skipped
    VECTOR(struct perf_map_entry) entries;
    struct table lookups; // by address
};

struct perf_map *perf_map_create(struct helper *helper, pid_t pid, struct perf_map_budget *budget)
{
    struct perf_map *map = NEW(struct perf_map);

    map->helper = helper;
    map->pid = pid;
    map->budget = budget;
    return map;
}

struct perf_map *perf_map_from_file(struct file *file, struct perf_map_budget *budget)
{
    struct perf_map *map = perf_map_create(NULL, 0, budget);

    map->file = file;
    budget->open_files += file != NULL;
    return map;
}

static void lookup_destroy(void *value)
{
    struct lookup *lookup = value;

    text_unref(lookup->name);
    free(lookup);
}

static void forget_oldest(struct perf_map *map, size_t count)
{
    table_deinit_with(&map->lookups, lookup_destroy);
    map->budget->entries -= count;
    map->entries.count -= count;
    if (map->entries.count)
        memmove(map->entries.items, map->entries.items + count,
                map->entries.count * sizeof(struct perf_map_entry));
}

static void start_over(struct perf_map *map)
{
    forget_oldest(map, map->entries.count);
    VECTOR_FREE(&map->entries);
    map->read_bytes = 0;
    map->in_line = false;
    map->status = (struct stat){0};
}

static void close_file(struct perf_map *map)
{
    start_over(map);
    map->budget->open_files -= map->file != NULL;
    file_unref(map->file);
    map->file = NULL;
}

void perf_map_destroy(struct perf_map *map)
{
    if (!map)
        return;
    close_file(map);
    free(map);
}

static FILE *open_proc(pid_t pid, const char *name)
{
    char path[48];

    snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    FILE *file = fopen(path, "re");

    if (!file)
        file_note_error(errno);
    return file;
}

static time_t read_start_time(pid_t pid)
{
    FILE *file = open_proc(pid, "stat");
    char text[1024] = "";

    if (file) {
        text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
        fclose(file);
    }
    const char *field = strrchr(text, ')');

    // starttime is the twentieth field after the name.
    for (int i = 0; field && i < 20; i++)
        field = strchr(field + 1, ' ');
    uint64_t boot = (clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME)) / NS_PER_S;

    return (time_t)boot + (field ? strtol(field, NULL, 10) / sysconf(_SC_CLK_TCK) : 0);
}

static void read_owner(pid_t pid, struct map_owner *owner)
{
    FILE *file = open_proc(pid, "status");
    char line[512];

    if (!file)
        return;
    // The last fields of these lines are the file system uid and the innermost pid.
    while (fgets(line, sizeof(line), file)) {
        const char *last = strrchr(line, '\t');

        if (last && !strncmp(line, "Uid:", 4))
            owner->uid = strtoul(last, NULL, 10);
        else if (last && (!strncmp(line, "Tgid:", 5) || !strncmp(line, "NStgid:", 7)))
            owner->own_pid = strtol(last, NULL, 10);
    }
    fclose(file);
}

// Refuses another user's file, a hard link to a secret, and what an earlier owner of the pid left.
static bool is_written_by(const struct stat *status, const struct map_owner *owner)
{
    return status->st_nlink == 1 && status->st_mtime >= owner->started - 1 &&
           (status->st_uid == owner->uid || status->st_uid == 0);
}

static struct file *find(struct helper_call *call, const void *request)
{
    pid_t pid = *(const pid_t *)request;
    struct map_owner owner = {0};
    char path[48];

    read_owner(pid, &owner);
    if (!owner.own_pid)
        return NULL;
    snprintf(path, sizeof(path), "/tmp/perf-%ld.map", owner.own_pid);
    struct file *file = file_reopen(file_search_locate(call, pid, path, false));
    struct resource files = call->resource;

    if (!file)
        return NULL;
    // /proc/PID/stat waits for an exec to finish.
    bool is_known = file_search_enter(call, (struct resource){RESOURCE_MEMORY_MAP, pid, 0});

    owner.started = is_known ? read_start_time(pid) : 0;
    if (file_search_enter(call, files) && is_known && is_written_by(&file->status, &owner))
        return file;
    file_unref(file);
    return NULL;
}

// Whether that call has just seen all that the runtime had written by event_ns.
static bool covers(struct call_time call, uint64_t event_ns)
{
    return call.began_ns >= event_ns && clock_now_ns() - call.ended_ns < CALL_REUSE_NS;
}

// Keeps the present file, if any, unless there is a good one to take its place.
static void open_file(struct perf_map *map, uint64_t event_ns)
{
    unsigned failures = file_failures();

    if (covers(map->searched, event_ns)) {
        if (map->search_failed)
            file_note_error(-EAGAIN);
        return;
    }
    map->searched.began_ns = clock_now_ns();
    struct file *file =
        file_search(map->helper, (struct resource){0}, find, &map->pid, sizeof(map->pid));

    map->searched.ended_ns = clock_now_ns();
    map->search_failed = file_failures() != failures;
    if (!file)
        return;
    close_file(map);
    map->file = file;
    map->budget->open_files++;
}

void perf_map_open(struct perf_map *map, uint64_t event_ns)
{
    if (file_is_lost(map->file))
        close_file(map);
    if (!map->file && map->budget->open_files < MAX_OPEN_FILES)
        open_file(map, event_ns);
}

// Returns the name, or NULL if the line is malformed.
static const char *parse_line(const char *line, struct perf_map_entry *entry)
{
    char *after_start, *after_size;

    entry->start = strtoull(line, &after_start, 16);
    uint64_t size = strtoull(after_start, &after_size, 16);

    entry->size = size;
    if (*after_start != ' ' || *after_size != ' ' || !size || size > UINT32_MAX || !after_size[1])
        return NULL;
    return after_size + 1;
}

static void add_line(struct perf_map *map, const char *line)
{
    struct perf_map_entry entry = {.line_offset = map->read_bytes};

    if (!parse_line(line, &entry))
        return;
    if (map->entries.count >= MAX_ENTRIES || map->budget->entries >= MAX_TOTAL_ENTRIES)
        forget_oldest(map, (map->entries.count + 1) / 2);
    VECTOR_PUSH(&map->entries, entry);
    map->budget->entries++;
}

// False when no more can be done. An unfinished last line is left for the next time.
static bool read_chunk(struct perf_map *map, char *chunk)
{
    size_t size = file_read_some(map->file, map->read_bytes, chunk, CHUNK_BYTES);
    char *line = chunk, *end;

    for (; (end = memchr(line, '\n', chunk + size - line)); line = end + 1) {
        *end = '\0';
        if (!map->in_line)
            add_line(map, line);
        map->in_line = false;
        map->read_bytes += end + 1 - line;
    }
    if (line == chunk && size == CHUNK_BYTES) {
        map->in_line = true;
        map->read_bytes += size;
    }
    return size == CHUNK_BYTES;
}

static uint64_t hash_tail(const struct perf_map *map)
{
    char tail[MAX_LINE_BYTES];
    size_t size = MIN(map->read_bytes, sizeof(tail));

    return hash_bytes(tail, file_read_some(map->file, map->read_bytes - size, tail, size));
}

static void read_up_to(struct perf_map *map, uint64_t size)
{
    if (size - map->read_bytes > MAX_BACKLOG_BYTES) {
        start_over(map);
        map->read_bytes = size - MAX_BACKLOG_BYTES;
        map->in_line = true;
    }
    char *chunk = mem_resize(NULL, CHUNK_BYTES, 1);

    while (map->read_bytes < size && read_chunk(map, chunk))
        continue;
    free(chunk);
    map->tail_hash = hash_tail(map);
}

void perf_map_refresh(struct perf_map *map, uint64_t event_ns)
{
    struct stat status;

    perf_map_open(map, event_ns);
    if (map->file && map->file->helper) {
        if (covers(map->checked, event_ns))
            return;
        map->checked.began_ns = map->checked.ended_ns = clock_now_ns();
    }
    if (!map->file || !file_stat(map->file, &status))
        return;
    if (!status.st_nlink) {
        open_file(map, event_ns);
        if (!file_stat(map->file, &status))
            return;
    }
    if (file_same_version(&status, &map->status))
        return;
    unsigned failures = file_failures();
    uint64_t size = status.st_size;
    bool too_large = size > UINT32_MAX - CHUNK_BYTES;

    // Some runtimes write the whole map anew, and it may by now be longer than it was.
    if (too_large || size < map->read_bytes || hash_tail(map) != map->tail_hash)
        start_over(map);
    if (!too_large)
        read_up_to(map, size);
    if (file_failures() == failures)
        map->status = status;
}

static const struct text *read_name(const struct perf_map *map, const struct perf_map_entry *entry)
{
    char line[MAX_LINE_BYTES];
    char *end =
        memchr(line, '\n', file_read_some(map->file, entry->line_offset, line, sizeof(line)));
    struct perf_map_entry again;

    if (!end)
        return NULL;
    *end = '\0';
    const char *name = parse_line(line, &again);

    // The file may have been written anew.
    return again.start == entry->start && again.size == entry->size ? text_from(name) : NULL;
}

const struct text *perf_map_name(struct perf_map *map, uint64_t address)
{
    struct lookup *lookup = table_get(&map->lookups, address);

    if (!map->entries.count)
        return NULL;
    if (!lookup) {
        if (map->lookups.count >= MAX_LOOKUPS)
            table_deinit_with(&map->lookups, lookup_destroy);
        lookup = NEW(struct lookup);
        table_add(&map->lookups, address, lookup);
    }
    unsigned failures = file_failures();

    for (size_t i = map->entries.count; i > lookup->entries_seen; i--) {
        const struct perf_map_entry *entry = &map->entries.items[i - 1];

        if (address - entry->start < entry->size) {
            text_unref(lookup->name);
            lookup->name = read_name(map, entry);
            break;
        }
    }
    if (file_failures() == failures)
        lookup->entries_seen = map->entries.count;
    return lookup->name;
}

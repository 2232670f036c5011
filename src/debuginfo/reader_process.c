// SPDX-License-Identifier: GPL-2.0-or-later
#include "debuginfo/reader_process.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "debuginfo/dwarf_lines.h"
#include "debuginfo/module_files.h"
#include "process/privilege.h"
#include "symbols/elf/debug_file.h"
#include "symbols/elf/function_name.h"

#define IDLE_MS 10000
#define NOBODY 65534
#define MAX_DATA_BYTES (UINT64_C(2) << 30)

struct module_reader {
    struct module_files files;
    struct symbol_tables tables;
    const struct elf_file *code; // where stubs are read
    uint64_t base;               // of the offsets
    bool has_lines;
    struct dwarf_lines lines;
};

struct reply {
    uint8_t bytes[READER_MAX_MESSAGE];
    size_t size;
    bool overflowed;
};

static void put(struct reply *reply, const void *bytes, size_t size)
{
    reply->overflowed |= size > sizeof(reply->bytes) - reply->size;
    if (reply->overflowed)
        return;
    memcpy(reply->bytes + reply->size, bytes, size);
    reply->size += size;
}

static void put_string(struct reply *reply, const char *string)
{
    put(reply, string ?: "", strlen(string ?: "") + 1);
}

static void send_or_exit(const void *bytes, size_t size)
{
    if (send(STDIN_FILENO, bytes, size, MSG_NOSIGNAL) < 0)
        _exit(EXIT_FAILURE);
}

static void send_progress(uint64_t bytes, uint64_t all_bytes)
{
    uint8_t message[1 + 2 * sizeof(uint64_t)] = {MESSAGE_FETCHING};

    memcpy(message + 1, (uint64_t[]){bytes, all_bytes}, sizeof(message) - 1);
    send(STDIN_FILENO, message, sizeof(message), MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void send_lack(enum lack lack)
{
    send_or_exit((uint8_t[]){MESSAGE_LACK, lack}, 2);
}

static void limit_resources(void)
{
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

    // If memory runs out, this process is the one to go.
    if (score >= 0 && write(score, "1000", 4))
        close(score);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
#ifndef __SANITIZE_ADDRESS__
    setrlimit(RLIMIT_DATA, &(struct rlimit){MAX_DATA_BYTES, MAX_DATA_BYTES});
#endif
}

// libdw opens whatever paths a file names. Root in a container or on a server is not this
// machine's.
static void become_owner(const struct elf_file *elf)
{
    uid_t uid = elf->is_foreign || !elf->file ? NOBODY : elf->file->status.st_uid;
    gid_t gid = elf->is_foreign || !elf->file ? NOBODY : elf->file->status.st_gid;
    pid_t parent = getppid();

    if (!geteuid() && uid && (setgroups(0, NULL) || setgid(gid ?: NOBODY) || setuid(uid)))
        _exit(EXIT_FAILURE);
    // A change of user clears the signal.
    if (capabilities_set((struct capabilities){0}) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
        _exit(EXIT_FAILURE);
}

static void open_module(struct module_reader *reader)
{
    struct module_files *files = &reader->files;
    struct elf_file *own = &files->own, *symbols = &files->symbols;
    size_t unpacked_bytes;

    module_files_find(files);

    const struct elf_file *parsed = files->dwarf.file ? &files->dwarf
                                    : symbols->file   ? symbols
                                                      : own;
    if (!files->is_fetched)
        become_owner(parsed);

    // This may fetch a dwz file too, into the user's cache.
    Dwarf *dwarf = module_files_open_dwarf(files);
    if (files->is_fetched)
        become_owner(parsed);
    send_or_exit((uint8_t[]){MESSAGE_FETCHED}, 1);
    if (files->lack)
        send_lack(files->lack);
    if (symbols->file)
        reader->tables.items[0] = symbol_table_load(symbols->file, &symbols->layout, ELF_SYMTAB);
    else if (own->file)
        reader->tables.items[0] = debug_data_symbols(own->file, &own->layout, &unpacked_bytes);
    reader->code = own->file ? own : symbols;
    reader->has_lines = dwarf;
    if (dwarf)
        dwarf_lines_init(&reader->lines, dwarf);
    if (!strcmp(files->job->path, "[kernel]"))
        reader->base = symbols->layout.parts[ELF_TEXT].address;
}

static void put_place(struct reply *reply, const struct source_place *place)
{
    const struct text *name = place->function ? demangle(place->function) : NULL;

    put_string(reply, text_chars(name));
    if (place->directory) {
        put(reply, place->directory, strlen(place->directory));
        put(reply, "/", 1);
    }
    put_string(reply, place->line ? place->file : NULL);
    put(reply, &place->line, sizeof(place->line));
    text_unref(name);
}

static void answer(struct module_reader *reader, uint64_t offset)
{
    static struct reply reply;
    struct source_place places[MAX_INLINED_DEPTH];
    uint64_t address = reader->base + offset;
    bool lacked_unit = reader->lines.lacks_split_unit;
    size_t count = reader->has_lines ? dwarf_lines_find(&reader->lines, address, places) : 0;
    const struct text *name =
        function_name(&reader->tables, reader->code->file, &reader->code->layout, address);

    if (reader->lines.lacks_split_unit && !lacked_unit)
        send_lack(LACK_PART);
    reply.size = reply.overflowed = 0;
    put(&reply, (uint8_t[]){MESSAGE_ANSWER}, 1);
    put_string(&reply, text_chars(name));
    text_unref(name);

    size_t name_size = reply.size;
    FOR_EACH (place, places, count)
        put_place(&reply, place);
    if (reader->has_lines && !file_is_intact(reader->files.dwarf.file))
        _exit(EXIT_FAILURE);
    send_or_exit(reply.bytes, reply.overflowed ? name_size : reply.size);
}

void reader_process_run(char *const *places)
{
    static struct reader_job job;
    static struct module_reader reader;
    struct pollfd requests = {STDIN_FILENO, .events = POLLIN};
    uint64_t offsets[READER_BATCH];
    ssize_t size;

    privilege_drop();
    environ = privilege_user_environment();
    prctl(PR_SET_NAME, READER_NAME);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    limit_resources();
    if (recv(STDIN_FILENO, &job, sizeof(job), 0) != sizeof(job))
        _exit(EXIT_FAILURE);
    job.path[sizeof(job.path) - 1] = job.build_id[sizeof(job.build_id) - 1] = '\0';
    reader.files = (struct module_files){&job, places, .progress = send_progress};
    open_module(&reader);
    while (poll(&requests, 1, IDLE_MS) == 1 &&
           (size = recv(STDIN_FILENO, offsets, sizeof(offsets), 0)) > 0)
        FOR_EACH (offset, offsets, (size_t)size / sizeof(*offsets))
            answer(&reader, *offset);
    _exit(EXIT_SUCCESS);
}

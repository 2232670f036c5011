// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtimes/runtime_processes.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/mem.h"
#include "runtimes/runtime.h"

// Calls to the helper for one process, so that no target can take all of the thread's time.
#define READS_PER_SECOND 4000.0
#define READS_IN_BURST 40000.0
#define MIN_RETRY_NS (5 * NS_PER_MS)
#define MAX_RETRY_NS (10 * NS_PER_S)
// A runtime that cannot be read for this long is not just starting.
#define START_NS (5 * NS_PER_S)
#define IDLE_READER_NS (120 * NS_PER_S)
// What is known of a process serves for those of its stacks that are still queued.
#define GRACE_NS (5 * NS_PER_S)
#define SWEEP_NS (5 * NS_PER_S)
#define NOTE_NS (2 * NS_PER_S)
#define NAME_LIFE_NS (30 * NS_PER_S)
#define NO_NAME_LIFE_NS (2 * NS_PER_S)

struct thread_name {
    const struct text *name; // may be NULL
    uint64_t until_ns;
};

struct runtime_process {
    pid_t pid;
    uint64_t serial; // of its space
    const struct reader_type *type;
    const struct text *path;       // of the runtime's file
    struct runtime_reader *reader; // NULL while it is closed
    int open_status;
    int read_error; // the last, at read_error_ns
    bool lacks_kernel;
    double allowance;
    uint64_t found_ns, used_ns, retry_ns, read_error_ns;
    struct table names; // of threads
};

static int read_space(void *space, struct memory_range *ranges, size_t count)
{
    return space_read_memory(space, ranges, count);
}

void runtime_processes_init(struct runtime_processes *processes)
{
    size_t count = 0;

    *processes = (struct runtime_processes){.source = read_space};
    for (const struct runtime *const *runtime = runtimes; *runtime; runtime++) {
        if ((*runtime)->reader) {
            processes->types[count] = (*runtime)->reader;
            processes->marks[count++] = (*runtime)->reader->mark;
        }
    }
}

static bool drop_name_if_old(void *value, void *now_ns)
{
    struct thread_name *name = value;

    if (name->until_ns > *(uint64_t *)now_ns)
        return false;
    text_unref(name->name);
    free(name);
    return true;
}

static void close_reader(struct runtime_process *process)
{
    if (process->reader && process->type->close)
        process->type->close(process->reader);
    free(process->reader);
    process->reader = NULL;
}

static void process_destroy(void *value)
{
    struct runtime_process *process = value;

    close_reader(process);
    table_sweep(&process->names, drop_name_if_old, &(uint64_t){UINT64_MAX});
    table_deinit(&process->names);
    text_unref(process->path);
    free(process);
}

void runtime_processes_deinit(struct runtime_processes *processes)
{
    table_deinit_with(&processes->by_pid, process_destroy);
    memory_destroy(processes->memory);
    frame_pool_deinit(&processes->frames);
    text_pool_deinit(&processes->texts);
    text_unref(processes->note);
}

const struct reader_type *runtime_processes_type(const struct runtime_processes *processes,
                                                 const struct space *space)
{
    int index = space ? space_mark(space).index : -1;

    return index < 0 ? NULL : processes->types[index];
}

static void leave(struct runtime_processes *processes)
{
    struct runtime_process *process = processes->entered;

    if (process && processes->memory->error) {
        process->read_error = processes->memory->error;
        process->read_error_ns = process->used_ns;
    }
    processes->entered = NULL;
}

static struct runtime_process *process_for(struct runtime_processes *processes,
                                           const struct space *space, pid_t pid, uint64_t now_ns)
{
    struct runtime_process *process = table_get(&processes->by_pid, pid);
    struct space_mark mark = space_mark(space);

    if (process && process->serial == mark.serial && process->type == processes->types[mark.index])
        return process;
    if (process) {
        table_remove(&processes->by_pid, pid, process);
        process_destroy(process);
    }
    process = NEW(struct runtime_process);
    *process = (struct runtime_process){pid,
                                        mark.serial,
                                        processes->types[mark.index],
                                        text_from(mark.path),
                                        .allowance = READS_IN_BURST,
                                        .found_ns = now_ns,
                                        .used_ns = now_ns};
    table_add(&processes->by_pid, pid, process);
    processes->newest_ns = now_ns;
    return process;
}

static void open_reader(struct runtime_processes *processes, struct runtime_process *process,
                        struct space *space, uint64_t now_ns)
{
    unsigned failures = file_failures();

    process->reader = mem_alloc(1, process->type->size);
    *process->reader = (struct runtime_reader){.space = space,
                                               .memory = processes->memory,
                                               .texts = &processes->texts,
                                               .frames = &processes->frames};
    process->open_status = process->type->open(process->reader);
    if (!process->open_status)
        return;
    if (file_failures() != failures)
        process->open_status = -EAGAIN;
    else if (processes->memory->error)
        process->open_status = processes->memory->error;
    else if (process->open_status == -EAGAIN && now_ns > process->found_ns + START_NS)
        process->open_status = -ENOTSUP;
    process->retry_ns =
        now_ns + (process->open_status == -ENOTSUP
                      ? MAX_RETRY_NS
                      : MIN(MIN_RETRY_NS + (now_ns - process->found_ns) / 2, MAX_RETRY_NS));
    close_reader(process);
}

int runtime_processes_enter(struct runtime_processes *processes, struct space *space, pid_t pid,
                            const struct thread_moment *moment, struct runtime_reader **out)
{
    leave(processes);
    *out = NULL;
    if (!runtime_processes_type(processes, space))
        return -ENOENT;

    uint64_t now_ns = clock_now_ns();
    struct runtime_process *process = process_for(processes, space, pid, now_ns);
    process->allowance =
        MIN(process->allowance + READS_PER_SECOND * (double)(now_ns - process->used_ns) / NS_PER_S,
            READS_IN_BURST);
    process->used_ns = now_ns;
    processes->entered = process;
    processes->memory = processes->memory ?: memory_create();
    memory_begin(processes->memory, processes->source, space, &process->allowance);
    if (!process->reader && now_ns >= process->retry_ns)
        open_reader(processes, process, space, now_ns);
    if (!process->reader)
        return process->open_status;
    process->reader->space = space;
    process->reader->moment = moment;
    *out = process->reader;
    return 0;
}

const struct text *runtime_processes_name_thread(struct runtime_processes *processes, uint64_t key)
{
    struct runtime_process *process = processes->entered;
    struct thread_name *known = table_get(&process->names, key);

    if (!process->type->name_thread)
        return NULL;
    if (!known) {
        known = NEW(struct thread_name);
        table_add(&process->names, key, known);
    }
    if (known->until_ns <= process->used_ns) {
        text_unref(known->name);
        known->name = process->type->name_thread(process->reader);
        known->until_ns = process->used_ns + (known->name ? NAME_LIFE_NS : NO_NAME_LIFE_NS);
    }
    return known->name;
}

void runtime_processes_lack_kernel(struct runtime_processes *processes)
{
    processes->entered->lacks_kernel = true;
}

static bool drop_if_gone(void *value, void *context)
{
    struct runtime_process *process = value;
    uint64_t idle_ns = *(uint64_t *)context - process->used_ns;

    if (idle_ns > GRACE_NS && kill(process->pid, 0) < 0 && errno == ESRCH) {
        process_destroy(process);
        return true;
    }
    if (idle_ns > IDLE_READER_NS)
        close_reader(process);
    table_sweep(&process->names, drop_name_if_old, context);
    return false;
}

// NULL if nothing is amiss.
static const struct text *write_note(const struct runtime_process *process, uint64_t now_ns)
{
    const struct reader_type *type = process->type;
    int error = now_ns < process->read_error_ns + NOTE_NS ? process->read_error : 0;

    if (process->open_status == -ENOTSUP)
        return text_printf("%s has only native frames: perftop reads %s", text_chars(process->path),
                           type->versions);
    if (process->open_status == -EPERM || error == -EPERM)
        return text_printf("%s's own frames and locks are missing: its memory may not be read; "
                           "grant CAP_SYS_PTRACE",
                           type->name);
    if (process->lacks_kernel)
        return text_printf(
            "%s's own frames and locks are missing: they need BPF with BTF, on Linux 5.18 or later",
            type->name);
    if (error == -EDQUOT)
        return text_printf("some of %s's own frames and locks are missing: a process needs more "
                           "than %.0f reads a second",
                           type->name, READS_PER_SECOND);
    return NULL;
}

void runtime_processes_trim(struct runtime_processes *processes)
{
    uint64_t now_ns = clock_now_ns();
    const struct runtime_process *process;

    leave(processes);
    if (now_ns >= processes->swept_ns + SWEEP_NS) {
        table_sweep(&processes->by_pid, drop_if_gone, &now_ns);
        frame_pool_sweep(&processes->frames);
        text_pool_sweep(&processes->texts);
        processes->swept_ns = now_ns;
    }
    text_assign(&processes->note, NULL);
    TABLE_FOR_EACH (process, &processes->by_pid)
        processes->note = processes->note ?: write_note(process, now_ns);
}

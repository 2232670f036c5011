// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/polled/polled_captures.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "base/clock.h"
#include "collect/proc_files.h"
#include "live/machine/small_file.h"
#include "live/polled/polled_files.h"
#include "live/polled/task_files.h"
#include "symbols/elf/arch.h"
#include "verdicts/syscalls.h"

// A capture costs about as much as an iterator's pass over this many tasks.
#define WORK_PER_CAPTURE 100
#define CALL_ARGUMENTS 6

struct polled_captures {
    struct capture_source source;
    struct polled_records *records;
    int proc;
    uint8_t operands[SYSTEM_CALLS];
    uint64_t timeslices; // of the thread in `capture`
    struct capture capture;
};

// The file has the call's number and arguments, or -1 alone, and then the stack pointer and the pc.
// Returns the stack pointer, or 0.
static uint64_t read_call(int proc, struct capture *capture)
{
    uint64_t words[CALL_ARGUMENTS + 2] = {0};
    char text[256];
    char *at = task_read_file(proc, capture->task.tid, "syscall", text, sizeof(text));
    long number = strtol(at, &at, 10);

    for (size_t i = number < 0 ? CALL_ARGUMENTS : 0; i < ARRAY_LEN(words) && *at == ' '; i++)
        words[i] = strtoull(at, &at, 16);
    // A stack this low is a 32-bit program's, whose calls have other numbers.
    if (words[CALL_ARGUMENTS] <= UINT32_MAX)
        return 0;
    capture->call.number = (int32_t)number;
    memcpy(capture->call.arguments, words, sizeof(capture->call.arguments));
    arch_store_position(words[CALL_ARGUMENTS], words[CALL_ARGUMENTS + 1],
                        (uint64_t *)capture->registers);
    return words[CALL_ARGUMENTS];
}

static void read_operand(struct polled_captures *captures, int memory, struct capture *capture)
{
    struct call *call = &capture->call;
    enum call_kind kind = call_kind_of(call);
    enum call_operand operand =
        (uint32_t)call->number < SYSTEM_CALLS ? captures->operands[call->number] : OPERAND_NONE;
    off_t address = (off_t)call->arguments[0];
    struct pollfd polled;

    if (operand == OPERAND_DESCRIPTOR)
        polled_files_describe(captures->proc, (int)call->arguments[0],
                              kind == CALL_FILE_LOCK ? FILE_LOCKED
                              : kind == CALL_WRITE   ? FILE_WRITTEN
                                                     : FILE_READ,
                              capture);
    else if (operand == OPERAND_POLL_ARRAY && call->arguments[1] == 1 &&
             pread(memory, &polled, sizeof(polled), address) == sizeof(polled))
        polled_files_describe(captures->proc, polled.fd,
                              polled.events & POLLOUT ? FILE_WRITTEN : FILE_READ, capture);
    else if (operand == OPERAND_FUTEX)
        call->has_futex_words = pread(memory, call->futex_words, sizeof(call->futex_words),
                                      address) == sizeof(call->futex_words);
    capture->sockets.waits = ONE(SOCKET_UNKNOWN);
}

static void read_user_side(struct polled_captures *captures, struct capture *capture)
{
    uint64_t stack_pointer = read_call(captures->proc, capture);
    char path[32];

    snprintf(path, sizeof(path), "%d/mem", capture->task.tid);

    int memory = stack_pointer && !(capture->flags & CAPTURE_MAP_LOCKED)
                     ? openat(captures->proc, path, O_RDONLY | O_CLOEXEC)
                     : -1;
    read_operand(captures, memory, capture);
    capture->flags |= memory < 0 ? CAPTURE_USER_UNREADABLE : CAPTURE_HAS_USER;
    if (memory < 0)
        return;

    // Unlike a copy page by page, this ends with the stack's mapping.
    ssize_t got = pread(memory, capture->stack, CAPTURE_STACK_BYTES, (off_t)stack_pointer);
    capture->stack_bytes = MAX(got, 0);
    close(memory);
}

static void read_command(int proc, struct capture *capture)
{
    struct task_origin origin;
    char path[32];

    snprintf(path, sizeof(path), "%d/cmdline", capture->task.tid);

    int fd = openat(proc, path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? 0 : read(fd, capture->command, sizeof(capture->command));

    if (fd >= 0)
        close(fd);
    capture->argument_bytes = capture->command_bytes = MAX(got, 0);
    if (got == sizeof(capture->command) && task_read_origin(proc, capture->task.tid, &origin)) {
        capture->argument_address = origin.arguments.address;
        capture->argument_bytes = MAX(origin.arguments.bytes, capture->command_bytes);
    }
}

static bool still_waits(const struct capture_source *source, const struct capture *capture)
{
    const struct polled_captures *captures = (const struct polled_captures *)source;
    struct task_times now;

    return task_read_times(captures->proc, capture->task.tid, &now) &&
           now.timeslices == captures->timeslices;
}

// False if the thread is not asleep, or has run meanwhile.
static bool read_wait(struct polled_captures *captures, const struct polled_wait *wait)
{
    struct capture *capture = &captures->capture;
    struct task_status status;
    struct task_times times;

    if (!wait->is_blocked || !task_read_times(captures->proc, wait->task.tid, &times) ||
        (!wait->sampled_ns && times.timeslices != wait->timeslices) ||
        !task_read_status(captures->proc, wait->task.tid, &status) || strchr("RZX", status.letter))
        return false;
    captures->timeslices = times.timeslices;
    capture->letter = status.letter;
    proc_read_kernel_names(capture);
    if (status.letter == 'D' &&
        (strstr(capture->kernel_names, "mmap") || strstr(capture->kernel_names, "lock_mm")))
        capture->flags |= CAPTURE_MAP_LOCKED;
    if (wait->is_kernel)
        capture->flags |= CAPTURE_KERNEL_THREAD;
    else
        read_user_side(captures, capture);
    return still_waits(&captures->source, capture);
}

static void book(struct capture *capture, const struct polled_wait *wait)
{
    struct booked_wait *booked = &capture->wait;

    capture->type = wait->sampled_ns ? CAPTURE_ENDED_WAIT : CAPTURE_OPEN_WAIT;
    booked->booking = BOOKED_AFTER_SLEEP;
    booked->span.start_ns = wait->since_ns - wait->sampled_ns;
    if (!wait->sampled_ns)
        return;
    booked->span.woken_ns = booked->span.end_ns = wait->since_ns;
    booked->quantum_ns = wait->sampled_ns;
    booked->booking |= BOOKED_BLOCKED_SHORT | BOOKED_QUEUED_SHORT | BOOKED_BLOCKED_SAMPLE;
}

static void fetch(struct capture_source *source, const struct fetch_target *targets, size_t count,
                  size_t thread_count, capture_handler *take, void *context)
{
    struct polled_captures *captures = (struct polled_captures *)source;
    struct capture *capture = &captures->capture;
    pid_t last_pid = 0;

    (void)thread_count;
    FOR_EACH (target, targets, count) {
        struct polled_wait wait;

        if (!polled_records_read_wait(captures->records, target->slot, &wait) ||
            wait.task.tid != target->tid)
            continue;
        memset(capture, 0, offsetof(struct capture, stack));
        capture->task = wait.task;
        capture->wait.slot = target->slot;
        capture->generation = wait.task.generation;
        capture->own_tid = wait.own_tid;
        capture->call.number = -1;
        capture->time_ns = clock_now_ns();
        capture->type = CAPTURE_COMMAND;
        if (read_wait(captures, &wait))
            book(capture, &wait);
        if (wait.task.pid != last_pid && !wait.is_kernel && !(capture->flags & CAPTURE_MAP_LOCKED))
            read_command(captures->proc, capture);
        last_pid = wait.task.pid;
        take(context, capture);
    }
}

static uint64_t fetch_work(const struct capture_source *source, size_t count, size_t thread_count)
{
    (void)source, (void)thread_count;
    return count * WORK_PER_CAPTURE;
}

static int list_owners(struct capture_source *source, struct census *census)
{
    return polled_files_list_owners(((struct polled_captures *)source)->records, census);
}

struct capture_source *polled_captures_create(struct polled_records *records)
{
    static const struct capture_source_ops ops = {still_waits, fetch, fetch_work, list_owners,
                                                  NULL};
    struct polled_captures *captures = NEW(struct polled_captures);

    captures->source.ops = &ops;
    captures->records = records;
    captures->proc = polled_records_proc(records);
    calls_fill_operands(captures->operands);
    return &captures->source;
}

const char *polled_captures_note(void)
{
    char scope[8];

    small_file_read(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", scope, sizeof(scope));
    if (scope[0] <= '0' || (scope[0] < '3' && capability_is_effective(CAP_SYS_PTRACE)))
        return NULL;
    return "user stacks, locks and files are missing: kernel.yama.ptrace_scope forbids reading "
           "them; run perftop with sudo";
}

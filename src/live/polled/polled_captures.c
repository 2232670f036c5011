// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/polled/polled_captures.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "collect/proc_files.h"
#include "live/polled/polled_files.h"
#include "live/polled/task_files.h"
#include "symbols/elf/arch.h"
#include "verdicts/syscalls.h"

// A capture costs about as much as an iterator's pass over this many tasks.
#define WORK_PER_CAPTURE 100
#define CALL_ARGUMENTS 6
#define SAMPLE_PERIOD_NS (200 * NS_PER_MS) // on average
#define SAMPLES_AT_ONCE 8

struct polled_captures {
    struct capture_source source;
    struct polled_records *records;
    int proc;
    int timer;
    atomic_bool was_refused;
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
    errno = 0;

    uint64_t stack_pointer = read_call(captures->proc, capture);
    char path[32];

    if (errno == EPERM || errno == EACCES)
        captures->was_refused = true;
    snprintf(path, sizeof(path), "%d/mem", capture->task.tid);

    int memory = stack_pointer && !(capture->flags & CAPTURE_MAP_LOCKED)
                     ? openat(captures->proc, path, O_RDONLY | O_CLOEXEC)
                     : -1;
    read_operand(captures, memory, capture);
    capture->flags |= memory < 0 ? CAPTURE_USER_UNREADABLE : CAPTURE_HAS_USER;
    if (memory < 0)
        return;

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

    if (!task_read_times(captures->proc, wait->task.tid, &times) ||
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

// All samples weigh the same. One covers the time up to end_ns, so that those of a moment overlap.
static void book_sample(struct capture *capture, uint64_t length_ns, uint64_t end_ns)
{
    struct booked_wait *booked = &capture->wait;

    capture->type = CAPTURE_ENDED_WAIT;
    capture->flags |= CAPTURE_STILL_WAITED;
    booked->span = (struct wait_span){end_ns - length_ns, end_ns, end_ns};
    booked->quantum_ns = SAMPLE_PERIOD_NS;
    booked->booking |= BOOKED_BLOCKED_SHORT | BOOKED_QUEUED_SHORT | BOOKED_BLOCKED_SAMPLE;
}

static struct capture *begin(struct polled_captures *captures, const struct polled_wait *wait)
{
    struct capture *capture = memset(&captures->capture, 0, offsetof(struct capture, stack));

    capture->task = wait->task;
    capture->wait = (struct booked_wait){
        .span.start_ns = wait->since_ns, .slot = wait->task.slot, .booking = BOOKED_AFTER_SLEEP};
    capture->generation = wait->task.generation;
    capture->own_tid = wait->own_tid;
    capture->call.number = -1;
    capture->time_ns = clock_now_ns();
    capture->type = CAPTURE_COMMAND;
    return capture;
}

static void fetch(struct capture_source *source, const struct fetch_target *targets, size_t count,
                  size_t thread_count, capture_handler *take, void *context)
{
    struct polled_captures *captures = (struct polled_captures *)source;
    pid_t last_pid = 0;

    (void)thread_count;
    FOR_EACH (target, targets, count) {
        struct polled_wait wait;

        if (!polled_records_read_wait(captures->records, target->slot, &wait) ||
            wait.task.tid != target->tid)
            continue;

        struct capture *capture = begin(captures, &wait);
        bool waits = wait.is_blocked && read_wait(captures, &wait);

        if (waits && wait.sampled_ns)
            book_sample(capture, MIN(wait.sampled_ns, SAMPLE_PERIOD_NS), wait.since_ns);
        else if (waits && captures->timeslices == wait.timeslices)
            capture->type = CAPTURE_OPEN_WAIT;
        if (wait.task.pid != last_pid && !wait.is_kernel && !(capture->flags & CAPTURE_MAP_LOCKED))
            read_command(captures->proc, capture);
        last_pid = wait.task.pid;
        take(context, capture);
    }
}

// At a fixed period, samples would always meet a periodic load at the same point.
static void set_timer(const struct polled_captures *captures)
{
    uint64_t chance = hash_mix(clock_now_ns(), (uint64_t)getpid()) % SAMPLE_PERIOD_NS;
    struct itimerspec timer = {.it_value = clock_timespec(SAMPLE_PERIOD_NS / 2 + chance)};

    timerfd_settime(captures->timer, 0, &timer, NULL);
}

static int timer_fd(const struct capture_source *source)
{
    return ((const struct polled_captures *)source)->timer;
}

static void take_samples(struct capture_source *source, capture_handler *take, void *context)
{
    struct polled_captures *captures = (struct polled_captures *)source;
    uint64_t now_ns = clock_now_ns();
    uint32_t slots[SAMPLES_AT_ONCE];
    uint64_t expirations;

    if (read(captures->timer, &expirations, sizeof(expirations)) < 0)
        return;
    set_timer(captures);

    size_t count = polled_records_list_active(captures->records, slots, ARRAY_LEN(slots));
    FOR_EACH (slot, slots, count) {
        struct polled_wait wait;

        if (!polled_records_read_wait(captures->records, *slot, &wait))
            continue;

        struct capture *capture = begin(captures, &wait);
        if (!read_wait(captures, &wait))
            continue;
        book_sample(capture, SAMPLE_PERIOD_NS / 2, now_ns);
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

int polled_captures_create(struct polled_records *records, struct capture_source **out,
                           struct error *error)
{
    static const struct capture_source_ops ops = {timer_fd,   take_samples, still_waits, fetch,
                                                  fetch_work, list_owners,  NULL};
    struct polled_captures *captures = NEW(struct polled_captures);

    *out = &captures->source;
    captures->source.ops = &ops;
    captures->records = records;
    captures->proc = polled_records_proc(records);
    calls_fill_operands(captures->operands);
    captures->timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    if (captures->timer < 0)
        return error_set(error, -errno, "cannot make a timer: %m; raise the limit on open files");
    set_timer(captures);
    return 0;
}

void polled_captures_destroy(struct capture_source *source)
{
    if (source && timer_fd(source) >= 0)
        close(timer_fd(source));
    free(source);
}

const char *polled_captures_note(const struct capture_source *source)
{
    if (!((const struct polled_captures *)source)->was_refused)
        return NULL;
    return geteuid() ? "some threads may not be inspected, so their stalls do not show; use sudo"
                     : "some threads may not be inspected, so their stalls do not show";
}

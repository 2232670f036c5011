// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/stacks/runtime_frames.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "verdicts/syscalls.h"

#define LOADING_NS NS_PER_S
#define YOUNG_NS (2 * NS_PER_S)
#define LONG_STACK_BYTES (128 << 10)

void runtime_frames_init(struct runtime_frames *frames, struct capture_source *captures)
{
    *frames = (struct runtime_frames){.captures = captures};
    runtime_processes_init(&frames->processes);
}

void runtime_frames_deinit(struct runtime_frames *frames)
{
    runtime_processes_deinit(&frames->processes);
    VECTOR_FREE(&frames->newcomers);
    free(frames->long_stack);
}

static void begin(struct runtime_reading *reading, struct space *space, pid_t pid)
{
    struct runtime_frames *frames = reading->frames;
    const struct reader_type *type = reading->type =
        runtime_processes_type(&frames->processes, space);

    // Go's frames are native ones.
    if (!type || type->visit_goroutines)
        return;
    reading->may_improve = runtime_processes_enter(&frames->processes, space, pid, &reading->moment,
                                                   &reading->reader) == -EAGAIN;
    if (!reading->reader || !reading->reader->python)
        return;

    struct python_process process = *reading->reader->python;
    if (reading->moment.python && reading->moment.python->interpreters == process.interpreters)
        return;
    process.pid = pid;
    reading->moment.python = NULL;

    const struct capture_hook_ops *hooks = frames->captures->ops->hooks;
    reading->predates_kernel = hooks && hooks->add_python(frames->captures, &process);
    if (!reading->predates_kernel)
        runtime_processes_lack_kernel(&frames->processes);
}

void runtime_frames_meet_newcomers(struct runtime_frames *frames, struct symbols *symbols,
                                   struct mappings *mappings, uint64_t time_ns)
{
    size_t kept = 0;

    for (pid_t pid; (pid = symbols_take_marked(symbols));)
        VECTOR_PUSH(&frames->newcomers, (struct newcomer){pid, time_ns + LOADING_NS});
    VECTOR_FOR_EACH (newcomer, &frames->newcomers) {
        struct space *space =
            mappings_space_at(mappings, newcomer->pid, newcomer->pid, time_ns, false);
        const struct reader_type *type = runtime_processes_type(&frames->processes, space);
        struct runtime_reading reading = {.frames = frames};

        if (type && type->needs_kernel)
            begin(&reading, space, newcomer->pid);
        if (reading.may_improve && time_ns < newcomer->until_ns)
            frames->newcomers.items[kept++] = *newcomer;
    }
    frames->newcomers.count = kept;
}

bool runtime_frames_has_young(const struct runtime_frames *frames)
{
    return frames->processes.newest_ns && clock_now_ns() < frames->processes.newest_ns + YOUNG_NS;
}

static bool still_waits(const struct thread_moment *moment)
{
    const struct runtime_reading *reading = (const struct runtime_reading *)moment;
    const struct capture_source *captures = reading->frames->captures;

    return captures->ops->still_waits(captures, reading->capture);
}

// A native method can have a buffer that is larger than the whole copy, as Java 11's sockets do.
static void lengthen_stack(struct runtime_reading *reading)
{
    struct stack_memory *stack = &reading->moment.stack;
    struct memory_range ranges[LONG_STACK_BYTES / MEMORY_PAGE_BYTES];
    uint8_t *bytes = reading->frames->long_stack ?: mem_resize(NULL, 1, LONG_STACK_BYTES);
    size_t count = 0;

    reading->frames->long_stack = memcpy(bytes, stack->bytes, stack->size);
    for (size_t at = stack->size; at < LONG_STACK_BYTES; at += ranges[count++].size)
        ranges[count] = (struct memory_range){
            stack->start + at,
            MIN(MEMORY_PAGE_BYTES - (stack->start + at) % MEMORY_PAGE_BYTES, LONG_STACK_BYTES - at),
            .out = bytes + at};
    memory_gather(reading->reader->memory, ranges, count);
    if (ranges->is_read && still_waits(&reading->moment))
        *stack = (struct stack_memory){stack->start, bytes, .size = LONG_STACK_BYTES};
}

void runtime_reading_of_capture(struct runtime_reading *reading, struct runtime_frames *frames,
                                struct space *space, const struct capture *capture)
{
    bool is_wait = capture->type != CAPTURE_WAKER;
    struct registers registers;

    *reading = (struct runtime_reading){.frames = frames, .capture = capture};
    if (!runtime_processes_type(&frames->processes, space) ||
        !arch_load_registers((const uint64_t *)capture->registers, &registers))
        return;
    reading->moment = (struct thread_moment){
        .time_ns = capture->time_ns,
        .since_ns = capture->wait.span.start_ns,
        .own_tid = is_wait ? capture->own_tid : 0,
        .still_waits = capture->type == CAPTURE_OPEN_WAIT ? still_waits : NULL,
        .registers = (const uint64_t *)capture->registers,
        .stack = {registers.values[ARCH_SP], capture->stack, .size = capture->stack_bytes},
    };
    if (is_wait && capture->wait.booking & BOOKED_AFTER_SLEEP &&
        call_kind_of(&capture->call) == CALL_FUTEX)
        reading->moment.futex = capture->call.arguments[0];
    if (capture->flags & CAPTURE_HAS_PYTHON)
        reading->moment.python = &capture_sequel_of(capture)->python;
    begin(reading, space, capture->task.pid);
    if (reading->reader && reading->reader->walker.step && reading->moment.still_waits &&
        capture->stack_bytes == CAPTURE_STACK_BYTES)
        lengthen_stack(reading);
}

void runtime_reading_of_sample(struct runtime_reading *reading, struct runtime_frames *frames,
                               struct space *space, pid_t pid, uint64_t time_ns,
                               const struct python_stack *python)
{
    *reading = (struct runtime_reading){{.time_ns = time_ns, .python = python}, .frames = frames};
    begin(reading, space, pid);
}

struct runtime_walker *runtime_reading_walker(const struct runtime_reading *reading)
{
    return reading->reader ? &reading->reader->walker : NULL;
}

bool runtime_reading_lock(struct runtime_reading *reading, struct runtime_lock *out)
{
    if (!reading->reader || !reading->moment.futex || !reading->type->find_lock ||
        !reading->type->find_lock(reading->reader, out))
        return false;
    // An owner that was read after the wait had ended need not be the one that it waited for.
    if (out->read_ns && !still_waits(&reading->moment))
        out->read_ns = out->owner = 0;
    return true;
}

bool runtime_reading_holds_gil(struct runtime_reading *reading)
{
    return reading->reader && reading->moment.still_waits && reading->type->holds_gil &&
           reading->type->holds_gil(reading->reader) && still_waits(&reading->moment);
}

const struct text *runtime_reading_thread_name(struct runtime_reading *reading)
{
    if (!reading->reader || reading->predates_kernel)
        return NULL;
    return runtime_processes_name_thread(&reading->frames->processes,
                                         (uint64_t)reading->capture->generation << 32 |
                                             reading->capture->wait.slot);
}

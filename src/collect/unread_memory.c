// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/unread_memory.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static bool read_whole(int memory, void *to, size_t bytes, uint64_t address)
{
    return pread(memory, to, bytes, (off_t)address) == (ssize_t)bytes;
}

// A page that cannot be read becomes zeros, as it does on the kernel side.
static void read_stack(int memory, struct capture *capture)
{
    struct user_range range = capture->unread.stack;
    size_t wanted = MIN(range.bytes, CAPTURE_STACK_BYTES);
    size_t page = (size_t)getpagesize();

    memset(capture->stack, 0, wanted);
    for (size_t done = 0; done < wanted;) {
        ssize_t got =
            pread(memory, capture->stack + done, wanted - done, (off_t)(range.address + done));

        done += got > 0 ? (size_t)got : page - (range.address + done) % page;
        if (got > 0)
            capture->stack_bytes = done;
    }
}

static void read_futex(const struct programs *programs, int memory, struct capture *capture)
{
    struct call *call = &capture->call;

    if (capture->wait.booking & BOOKED_AFTER_SLEEP && (uint32_t)call->number < SYSTEM_CALLS &&
        programs->bpf->rodata->call_operands[call->number] == OPERAND_FUTEX)
        call->has_futex_words =
            read_whole(memory, call->futex_words, sizeof(call->futex_words), call->arguments[0]);
}

static void read_memory(struct programs *programs, struct capture *capture)
{
    size_t command_bytes = MIN(capture->unread.command.bytes, sizeof(capture->command));
    bool has_stack = capture->type == CAPTURE_OPEN_WAIT && capture->flags & CAPTURE_HAS_USER;
    char path[32];

    snprintf(path, sizeof(path), "/proc/%d/mem", capture->task.tid);

    int memory = open(path, O_RDONLY | O_CLOEXEC);
    if (memory < 0) {
        if (error_is_transient(-errno)) {
            // A wait that has no stack yet is fetched again.
            capture->type = CAPTURE_COMMAND;
            programs->lost_stacks++;
        } else if (has_stack) {
            capture->flags = (capture->flags & ~CAPTURE_HAS_USER) | CAPTURE_USER_UNREADABLE;
        }
        return;
    }
    if (read_whole(memory, capture->command, command_bytes, capture->unread.command.address))
        capture->command_bytes = command_bytes;
    if (has_stack) {
        read_stack(memory, capture);
        read_futex(programs, memory, capture);
    }
    close(memory);
}

void unread_memory_fill(struct programs *programs, struct capture *whole)
{
    struct thread_reading now;

    if (whole->flags & CAPTURE_LEFT_UNREAD)
        read_memory(programs, whole);

    bool exists = programs_read_thread(programs, whole->wait.slot, false, &now) &&
                  now.state.phase != PHASE_DEAD && now.identity.tid == whole->task.tid;
    if (!exists)
        whole->command_bytes = 0;
    // If it has run since, the memory no longer goes with the registers.
    if (!exists || now.state.phase == PHASE_RUNNING ||
        now.state.since_ns != whole->wait.span.start_ns)
        whole->type = CAPTURE_COMMAND;
}

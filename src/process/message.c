// SPDX-License-Identifier: GPL-2.0-or-later
#include "process/message.h"

#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/job_thread.h"
#include "base/mem.h"
#include "base/printable.h"
#include "ui/term/restore.h"

#define LINE_BYTES 1024
#define PATIENCE_MS 200

struct queued_line {
    char *text; // NULL asks the writer for an acknowledgement, or with `is_end` to return
    size_t size;
    bool is_end;
};

// The stream and channels are never closed: a collection thread that is stuck on a watched
// process's file may outlive the run, and print later.
static struct {
    FILE *stream;
    FILE *direct; // the real stderr; NULL unless the stream stands in for it
    struct channel *lines;
    struct channel *acknowledgements;
    struct job_thread writer;
    atomic_size_t dropped;
} queue;

static enum exit_status exhaustion_status;

void message_print(const char *format, ...)
{
    char raw[LINE_BYTES];
    char safe[LINE_BYTES];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(raw, sizeof(raw), format, arguments);
    va_end(arguments);
    printable_copy(safe, sizeof(safe), raw, INT_MAX);
    fprintf(stderr, "perftop: %s\n", safe);
}

int message_fail(const struct error *error, int status)
{
    message_print("%s", error->message);
    return status;
}

static ssize_t enqueue(void *unused, const char *text, size_t size)
{
    struct queued_line line = {memcpy(mem_alloc(size, 1), text, size), size, false};

    (void)unused;
    // The stream's lock makes this the only sender of text.
    if (channel_count(queue.lines) >= MESSAGE_MAX_QUEUED || !channel_send(queue.lines, &line)) {
        free(line.text);
        queue.dropped++;
    }
    return (ssize_t)size;
}

static int write_lines(void *direct, struct error *error)
{
    struct queued_line line;

    (void)error;
    while (channel_receive_by(queue.lines, &line, CHANNEL_NO_DEADLINE) && !line.is_end) {
        if (line.text)
            fwrite(line.text, 1, line.size, direct);
        else
            channel_send(queue.acknowledgements, "");
        free(line.text);
    }

    size_t dropped = atomic_exchange(&queue.dropped, 0);
    if (dropped)
        fprintf(direct, "perftop: standard error fell behind, so %zu lines were dropped\n",
                dropped);
    return 0;
}

static int start_writer(struct error *error)
{
    return queue.writer.done ? 0 : job_thread_start(&queue.writer, "perftop-stderr", error);
}

int message_start_queue(bool held, struct error *error)
{
    if (!queue.stream) {
        // With room for the two lines without text.
        int result =
            channel_create(sizeof(struct queued_line), MESSAGE_MAX_QUEUED + 2, &queue.lines, error);

        if (!result)
            result = channel_create(1, 1, &queue.acknowledgements, error);
        if (result)
            return result;
        queue.stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = enqueue});
        if (!queue.stream)
            mem_exhausted();
        setvbuf(queue.stream, NULL, _IOLBF, 0);
    }
    queue.writer =
        (struct job_thread){.run = write_lines, .argument = stderr, .target_fd = STDERR_FILENO};
    // Replacing the variable also covers what libraries print.
    queue.direct = stderr;
    stderr = queue.stream;
    return held ? 0 : start_writer(error);
}

void message_release(void)
{
    if (queue.direct)
        start_writer(NULL);
}

void message_flush(void)
{
    char unused;

    if (queue.writer.done && channel_send(queue.lines, &(struct queued_line){0}))
        channel_receive_by(queue.acknowledgements, &unused,
                           clock_now_ns() + PATIENCE_MS * NS_PER_MS);
}

void message_end_queue(int signal_fd)
{
    if (!queue.direct)
        return;
    fflush(queue.stream);
    channel_send(queue.lines, &(struct queued_line){.is_end = true});
    if (start_writer(NULL))
        write_lines(queue.direct, NULL);
    else if (!job_thread_wait(&queue.writer, signal_fd))
        return;
    stderr = queue.direct;
    queue.direct = NULL;
}

static void exit_exhausted(void)
{
    static const char line[] = "perftop: out of memory; free some, raise 'ulimit -v', or choose "
                               "fewer threads with -p or -G\n";
    static atomic_flag exiting = ATOMIC_FLAG_INIT;

    // Other threads are likely to fail at the same moment.
    while (atomic_flag_test_and_set(&exiting))
        pause();
    restore_now();
    if (poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, PATIENCE_MS) > 0)
        (void)!write(STDERR_FILENO, line, sizeof(line) - 1);
    _exit(exhaustion_status);
}

void message_on_exhaustion(enum exit_status status)
{
    exhaustion_status = status;
    mem_on_exhaustion(exit_exhausted);
}

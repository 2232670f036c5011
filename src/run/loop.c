// SPDX-License-Identifier: GPL-2.0-or-later
#include "run/loop.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#include "analysis/totals/total.h"
#include "process/message.h"

// Each output adds two after these: one for its thread's end, and one for its requests.
enum loop_fd {
    FD_PRODUCER,
    FD_SIGNALS,
    FD_COMMAND,
    FD_COUNT,
};

void loop_print_notes(struct loop *loop, const struct producer *producer)
{
    for (const char *note;
         loop->prints_notes && (note = producer->ops->note(producer, loop->notes_printed));
         loop->notes_printed++)
        message_print("%s", note);
}

// The screen borrows the error, so it must last.
static void fail(struct loop *loop, int code, const struct error *error)
{
    if (!loop->failure) {
        loop->failure = code;
        loop->error = error;
    }
    VECTOR_FOR_EACH (output, &loop->outputs)
        output_send_failure(*output, error);
}

static size_t count_running(const struct loop *loop, bool only_screen)
{
    size_t count = 0;

    VECTOR_FOR_EACH (output, &loop->outputs)
        count += job_thread_fd(&(*output)->job) >= 0 && (!only_screen || (*output)->is_screen);
    return count;
}

static void join(struct loop *loop, struct output *output)
{
    if (output_join(output))
        fail(loop, output->job.result, &output->job.error);
    if (output->merged_count && (output->is_screen || !output->wants_total))
        message_print("%.300s fell behind, so %" PRIu64 " of its intervals were merged into longer "
                      "ones",
                      output->name, output->merged_count);
}

// Waits for the descriptors in `own` and for the outputs, whose requests and ends it deals with.
static void serve(struct loop *loop, struct producer *producer, struct pollfd own[FD_COUNT],
                  int timeout_ms)
{
    size_t count = FD_COUNT + 2 * loop->outputs.count;
    struct pollfd *watched = mem_alloc(count, sizeof(*watched));
    struct pollfd *next = watched;

    FOR_EACH (one, own, FD_COUNT)
        *next++ = (struct pollfd){.fd = one->fd, .events = POLLIN};
    VECTOR_FOR_EACH (output, &loop->outputs) {
        *next++ = (struct pollfd){.fd = job_thread_fd(&(*output)->job), .events = POLLIN};
        *next++ = (struct pollfd){.fd = output_request_fd(*output), .events = POLLIN};
    }
    if (poll(watched, count, timeout_ms) < 0 && errno == ENOMEM)
        mem_exhausted();
    next = watched;
    FOR_EACH (one, own, FD_COUNT)
        *one = *next++;
    VECTOR_FOR_EACH (output, &loop->outputs) {
        if (next[1].revents)
            output_answer(*output, producer);
        if (next[0].revents)
            join(loop, *output);
        next += 2;
    }
    free(watched);
}

// Returns false once the producer has no more.
static bool pass_interval(struct loop *loop, struct producer *producer, struct total *total)
{
    const struct interval *interval;
    int event = producer->ops->next(producer, &interval, &loop->producer_error);

    if (event < 0)
        fail(loop, event, &loop->producer_error);
    if (event <= PRODUCER_NOTHING)
        return event == PRODUCER_NOTHING;
    loop_print_notes(loop, producer);
    VECTOR_FOR_EACH (output, &loop->outputs)
        output_send(*output, interval, event);
    if (total)
        total_add(total, interval);
    interval_unref(interval);
    return event != PRODUCER_LAST;
}

static bool should_go_on(const struct loop *loop)
{
    if (loop->failure)
        return count_running(loop, true);
    return loop->outlasts_outputs || count_running(loop, false);
}

static void pass_intervals(struct loop *loop, struct producer *producer, struct total *total)
{
    struct pollfd own[FD_COUNT] = {[FD_PRODUCER] = {.fd = producer->fd},
                                   [FD_SIGNALS] = {.fd = loop->signal_fd},
                                   [FD_COMMAND] = {.fd = loop->command_fd}};

    do {
        serve(loop, producer, own, -1);
        if (own[FD_COMMAND].revents)
            loop->command_ended_ns = clock_now_ns();
        if (own[FD_SIGNALS].revents || own[FD_COMMAND].revents) {
            producer->ops->request(producer, &(struct producer_request){.action = PRODUCER_FINISH},
                                   NULL);
            own[FD_SIGNALS].fd = own[FD_COMMAND].fd = -1;
        }
    } while (should_go_on(loop) &&
             (!own[FD_PRODUCER].revents || pass_interval(loop, producer, total)));
}

void loop_run(struct loop *loop, struct producer *producer)
{
    bool wants_total = loop->wants_total;

    VECTOR_FOR_EACH (output, &loop->outputs) {
        int result = loop->failure ? 0 : output_start(*output, &(*output)->job.error);

        if (result)
            fail(loop, result, &(*output)->job.error);
        wants_total |= (*output)->wants_total;
    }

    struct total *total = wants_total ? total_create() : NULL;
    if (!loop->failure)
        pass_intervals(loop, producer, total);
    // After a failure too: what was measured until then is kept.
    loop->total = total ? total_interval(total) : NULL;
    total_destroy(total);
    VECTOR_FOR_EACH (output, &loop->outputs)
        output_send_end(*output, loop->total);
}

static void abandon_if_stalled(struct output *output)
{
    if (job_thread_fd(&output->job) < 0 || !job_thread_is_stalled(&output->job))
        return;
    job_thread_abandon(&output->job);
    message_print("%.300s takes no data, and is left incomplete", output->name);
}

// Standard output is left out, since the line would land on the screen of a pager.
static void name_the_slow(const struct loop *loop)
{
    VECTOR_FOR_EACH (output, &loop->outputs)
        if (job_thread_fd(&(*output)->job) >= 0 && (*output)->job.target_fd != STDOUT_FILENO)
            message_print("waiting for %.300s; Ctrl-C leaves it incomplete", (*output)->name);
}

void loop_wait(struct loop *loop)
{
    struct pollfd own[FD_COUNT] = {[FD_PRODUCER] = {.fd = -1},
                                   [FD_SIGNALS] = {.fd = loop->signal_fd},
                                   [FD_COMMAND] = {.fd = -1}};
    uint64_t naming_ns = clock_now_ns() + JOB_THREAD_DISK_PATIENCE_NS;
    bool signalled = false;

    while (count_running(loop, false)) {
        serve(loop, NULL, own, signalled || naming_ns ? JOB_THREAD_CHECK_MS : -1);
        signalled |= own[FD_SIGNALS].revents != 0;
        if (signalled) {
            own[FD_SIGNALS].fd = -1;
            VECTOR_FOR_EACH (output, &loop->outputs)
                abandon_if_stalled(*output);
        } else if (naming_ns && clock_now_ns() >= naming_ns) {
            name_the_slow(loop);
            naming_ns = 0;
        }
    }
}

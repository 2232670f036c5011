// SPDX-License-Identifier: GPL-2.0-or-later
#include "run/loop.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#include "analysis/totals/total.h"
#include "process/message.h"

// Each output adds two after these: its task's, and that of its requests.
enum watched {
    WATCH_PRODUCER,
    WATCH_SIGNALS,
    WATCH_COMMAND,
    WATCH_COUNT,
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
        count += task_fd(&(*output)->task) >= 0 && (!only_screen || (*output)->is_screen);
    return count;
}

static void join(struct loop *loop, struct output *output)
{
    if (output_join(output))
        fail(loop, output->task.result, &output->task.error);
    if (output->merged_count)
        message_print("%.300s fell behind, so %" PRIu64 " of its intervals were merged into longer "
                      "ones",
                      output->name, output->merged_count);
}

// Waits for the descriptors in `own` and for the outputs, whose requests and ends it deals with.
static void serve(struct loop *loop, struct producer *producer, struct pollfd own[WATCH_COUNT],
                  int timeout_ms)
{
    size_t count = WATCH_COUNT + 2 * loop->outputs.count;
    struct pollfd *watched = mem_alloc(count, sizeof(*watched));
    struct pollfd *next = watched;

    FOR_EACH (one, own, WATCH_COUNT)
        *next++ = (struct pollfd){.fd = one->fd, .events = POLLIN};
    VECTOR_FOR_EACH (output, &loop->outputs) {
        *next++ = (struct pollfd){.fd = task_fd(&(*output)->task), .events = POLLIN};
        *next++ = (struct pollfd){.fd = output_request_fd(*output), .events = POLLIN};
    }
    if (poll(watched, count, timeout_ms) < 0 && errno == ENOMEM)
        mem_exhausted();
    next = watched;
    FOR_EACH (one, own, WATCH_COUNT)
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

static bool has_reader(const struct loop *loop)
{
    if (loop->failure)
        return count_running(loop, true);
    return loop->outlasts_outputs || count_running(loop, false);
}

static void pass_intervals(struct loop *loop, struct producer *producer, struct total *total)
{
    struct pollfd own[WATCH_COUNT] = {[WATCH_PRODUCER] = {.fd = producer->fd},
                                      [WATCH_SIGNALS] = {.fd = loop->signal_fd},
                                      [WATCH_COMMAND] = {.fd = loop->command_fd}};

    do {
        serve(loop, producer, own, -1);
        if (own[WATCH_COMMAND].revents)
            loop->command_ended_ns = clock_now_ns();
        if (own[WATCH_SIGNALS].revents || own[WATCH_COMMAND].revents) {
            producer->ops->request(producer, &(struct producer_request){.action = PRODUCER_FINISH},
                                   NULL);
            own[WATCH_SIGNALS].fd = own[WATCH_COMMAND].fd = -1;
        }
    } while (has_reader(loop) &&
             (!own[WATCH_PRODUCER].revents || pass_interval(loop, producer, total)));
}

void loop_run(struct loop *loop, struct producer *producer)
{
    bool wants_total = loop->wants_total;

    VECTOR_FOR_EACH (output, &loop->outputs) {
        int result = loop->failure ? 0 : output_start(*output, &(*output)->task.error);

        if (result)
            fail(loop, result, &(*output)->task.error);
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
    if (task_fd(&output->task) < 0 || !task_is_stalled(&output->task))
        return;
    task_abandon(&output->task);
    message_print("%.300s takes no data, and is left incomplete", output->name);
}

// Standard output is left out, since the line would land on the screen of a pager.
static void name_the_slow(const struct loop *loop)
{
    VECTOR_FOR_EACH (output, &loop->outputs)
        if (task_fd(&(*output)->task) >= 0 && (*output)->task.target_fd != STDOUT_FILENO)
            message_print("waiting for %.300s; Ctrl-C leaves it incomplete", (*output)->name);
}

void loop_wait(struct loop *loop)
{
    struct pollfd own[WATCH_COUNT] = {[WATCH_PRODUCER] = {.fd = -1},
                                      [WATCH_SIGNALS] = {.fd = loop->signal_fd},
                                      [WATCH_COMMAND] = {.fd = -1}};
    uint64_t naming_ns = clock_now_ns() + TASK_DISK_PATIENCE_NS;
    bool signalled = false;

    while (count_running(loop, false)) {
        serve(loop, NULL, own, signalled || naming_ns ? TASK_CHECK_MS : -1);
        signalled |= own[WATCH_SIGNALS].revents != 0;
        if (signalled) {
            own[WATCH_SIGNALS].fd = -1;
            VECTOR_FOR_EACH (output, &loop->outputs)
                abandon_if_stalled(*output);
        } else if (naming_ns && clock_now_ns() >= naming_ns) {
            name_the_slow(loop);
            naming_ns = 0;
        }
    }
}

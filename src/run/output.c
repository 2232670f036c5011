// SPDX-License-Identifier: GPL-2.0-or-later
#include "run/output.h"

#include <errno.h>

#include "analysis/totals/total.h"
#include "base/mem.h"
#include "model/copy.h"

// Beyond the intervals: for the last one, the end, and a failure of each other output.
#define SPARE_ITEMS 32

struct pending_request {
    struct producer_request request;
    struct error *error;
};

bool output_receive(struct output *output, struct output_item *item, uint64_t deadline_ns)
{
    return channel_receive_by(output->queue, item, deadline_ns);
}

int output_ask(struct output *output, struct producer_request request, struct error *error)
{
    int result = 0;

    channel_send(output->requests, &(struct pending_request){request, error});
    channel_receive_by(output->answers, &result, CHANNEL_NO_DEADLINE);
    return result;
}

int output_request_fd(const struct output *output)
{
    return output->requests ? channel_fd(output->requests) : -1;
}

void output_answer(struct output *output, struct producer *producer)
{
    struct pending_request pending;

    if (!output->requests || !channel_receive(output->requests, &pending))
        return;

    int result = producer
                     ? producer->ops->request(producer, &pending.request, pending.error)
                     : error_set(pending.error, -ESRCH, "the run has ended; start perftop again");
    channel_send(output->answers, &result);
}

static void discard_item(void *item)
{
    interval_unref(((struct output_item *)item)->interval);
}

static void release(struct output *output)
{
    channel_destroy(output->queue, discard_item);
    channel_destroy(output->requests, NULL);
    channel_destroy(output->answers, NULL);
    total_destroy(output->backlog);
    output->queue = output->requests = output->answers = NULL;
    output->backlog = NULL;
}

int output_start(struct output *output, struct error *error)
{
    int result = channel_create(sizeof(struct output_item), OUTPUT_MAX_QUEUED + SPARE_ITEMS,
                                &output->queue, error);

    if (!result && output->is_screen)
        result = channel_create(sizeof(struct pending_request), 1, &output->requests, error);
    if (!result && output->is_screen)
        result = channel_create(sizeof(int), 1, &output->answers, error);
    if (!result)
        result = job_thread_start(&output->job,
                                  output->is_screen ? "perftop-screen" : "perftop-output", error);
    if (result)
        release(output);
    return result;
}

int output_join(struct output *output)
{
    int result = job_thread_join(&output->job);

    release(output);
    if (output->joined)
        output->joined(output);
    return result;
}

static void enqueue(struct output *output, struct output_item item)
{
    if (!channel_send(output->queue, &item))
        discard_item(&item);
}

// Assumes that the queued intervals are about as long and as large as this one.
static bool has_room(const struct output *output, const struct interval *interval)
{
    size_t count = channel_count(output->queue);

    return count < OUTPUT_MIN_QUEUED ||
           (count < OUTPUT_MAX_QUEUED && count * interval->elapsed_ns < OUTPUT_MAX_QUEUED_NS &&
            count * interval->arena.bytes < OUTPUT_MAX_QUEUED_BYTES);
}

static void enqueue_backlog(struct output *output)
{
    const struct interval *merged = total_interval(output->backlog);

    interval_add_note(merged, OUTPUT_MERGED_NOTE);
    enqueue(output,
            (struct output_item){output->backlog_completes ? OUTPUT_COMPLETED : OUTPUT_INTERVAL,
                                 .interval = merged});
    total_destroy(output->backlog);
    output->backlog = NULL;
    output->backlog_completes = false;
}

void output_send(struct output *output, const struct interval *interval, enum producer_event event)
{
    bool completes = event == PRODUCER_COMPLETED;

    if (!output->queue || !output->wants_intervals)
        return;
    if (!output->backlog && (event == PRODUCER_LAST || has_room(output, interval))) {
        enqueue(output, (struct output_item){completes ? OUTPUT_COMPLETED : OUTPUT_INTERVAL,
                                             .interval = interval_ref(interval),
                                             .is_last = event == PRODUCER_LAST});
        return;
    }
    if (!output->backlog)
        output->backlog = total_create_within(OUTPUT_MAX_MERGED_EXITED, OUTPUT_MAX_MERGED_DETAILS);
    total_add(output->backlog, interval);
    output->backlog_completes |= completes;
    output->merged_count++;
    // A merged interval can be large, so the allowance for small ones does not apply.
    if (channel_count(output->queue) < OUTPUT_MIN_QUEUED)
        enqueue_backlog(output);
}

void output_send_failure(struct output *output, const struct error *failure)
{
    if (output->queue && output->is_screen)
        enqueue(output, (struct output_item){OUTPUT_FAILURE, .failure = failure});
}

void output_send_end(struct output *output, const struct interval *total)
{
    if (!output->queue)
        return;
    if (output->backlog)
        enqueue_backlog(output);
    enqueue(output, (struct output_item){
                        OUTPUT_END, .interval = output->wants_total ? interval_ref(total) : NULL});
}

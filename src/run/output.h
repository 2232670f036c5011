// SPDX-License-Identifier: GPL-2.0-or-later
// One output of a run, such as a file, standard output or the screen: its thread and its queue.
//
// The run loop never waits for an output. What does not fit in the queue is merged into one long
// interval, which is queued once there is room.
#pragma once

#include "base/job_thread.h"
#include "model/producer.h"

// A queue always takes this many intervals...
#define OUTPUT_MIN_QUEUED 8
// ...and short, small ones up to all of these limits, so that a sync of the disk merges none.
#define OUTPUT_MAX_QUEUED 256
#define OUTPUT_MAX_QUEUED_NS (5 * NS_PER_S)
#define OUTPUT_MAX_QUEUED_BYTES ((size_t)16 << 20)
// Past these a merged interval folds rows, as any total does (see total.h), and keeps their time.
#define OUTPUT_MAX_MERGED_EXITED 1000
#define OUTPUT_MAX_MERGED_DETAILS 4096

#define OUTPUT_MERGED_NOTE "this output fell behind, so some intervals are merged into a longer one"

enum output_event {
    OUTPUT_INTERVAL,
    OUTPUT_COMPLETED, // an interval, and the answer to PRODUCER_COMPLETE
    OUTPUT_FAILURE,   // of the producer or of another output; only the screen gets it
    OUTPUT_END,       // with the total, if that is wanted and anything was measured
};

struct output_item {
    enum output_event event;
    const struct interval *interval; // the receiver's reference, or NULL
    const struct error *failure;     // lasts as long as the output
    bool is_last;                    // of the intervals
};

// Its owner sets the first group, and zeroes the rest.
struct output {
    const char *name; // for messages
    // Its run() receives until OUTPUT_END. It may return sooner: with an error, or with 0 if its
    // reader has left.
    struct job_thread job;
    bool wants_intervals;
    bool wants_total;
    // It may call output_ask(). Another output's failure is shown there, and the run goes on.
    bool is_screen;
    void (*joined)(struct output *output); // called on the loop's thread; may be NULL

    struct channel *queue;
    struct channel *requests;
    struct channel *answers;
    struct total *backlog; // NULL while it keeps up
    bool backlog_completes;
    uint64_t merged_count;
};

// For the output's thread.

// False if there is none by then.
bool output_receive(struct output *output, struct output_item *item, uint64_t deadline_ns);
// Has the loop pass a request to the producer, and waits for the answer.
int output_ask(struct output *output, struct producer_request request, struct error *error);

// For the loop's thread. An output that is not running ignores what it is sent.

int output_start(struct output *output, struct error *error);
// These take their own references.
void output_send(struct output *output, const struct interval *interval, enum producer_event event);
void output_send_failure(struct output *output, const struct error *failure);
void output_send_end(struct output *output, const struct interval *total);
// Readable while output_answer() has something to do; -1 if it never has.
int output_request_fd(const struct output *output);
// `producer` is NULL once the run has ended.
void output_answer(struct output *output, struct producer *producer);
// Once its job_thread_fd() is readable. Returns its result.
int output_join(struct output *output);

// SPDX-License-Identifier: GPL-2.0-or-later
// The thread that keeps the totals: when it refreshes, and how it talks to the caller.

#include "live/live.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "live/stacks/worker.h"
#include "live/threads/refresh.h"

// A caller that falls this far behind gets one long interval, not a growing queue.
#define MAX_QUEUED 8
// Watched threads that have exited are held until their interval ends, so this many end it early.
#define MAX_EXITED_PER_INTERVAL 20000
#define SCREEN_PATIENCE_NS (40 * NS_PER_MS)
#define BATCH_PATIENCE_NS (2 * NS_PER_S)

struct delivery {
    const struct interval *interval;
    enum live_result result;
};

// What the caller wants. The thread takes it whole.
struct orders {
    uint64_t delay_ns;
    uint64_t focus_serial;
    const struct filter *filter; // the caller waits until it is NULL again
    struct sampler *sampler;     // with `resample`; NULL ends sampling
    bool resample;
    unsigned completions;
    bool finish;
    bool quit;
};

struct live {
    struct live_options options;
    VECTOR(const struct text *) notes;
    pthread_t thread;
    bool started;
    int orders_doorbell;
    int deliveries_doorbell;

    // The thread's own, once it has started.
    struct refresher refresher;
    uint64_t delay_ns;
    uint64_t due_ns;
    uint64_t delivered;

    pthread_mutex_t lock; // guards the rest
    pthread_cond_t answered;
    struct orders orders;
    int filter_status;
    struct error filter_error;
    VECTOR(struct delivery) deliveries;
    int failure;
    struct error failure_error;
    bool ended;
};

static uint64_t end_ns_of(const struct live *live)
{
    return live->options.duration_ns ? live->refresher.session_start_ns + live->options.duration_ns
                                     : UINT64_MAX;
}

// Keeps to the beat unless it has been missed, and leaves no sliver before the end of the run.
static void schedule_after(struct live *live, uint64_t beat_ns, uint64_t delay_ns)
{
    uint64_t now_ns = clock_now_ns();

    live->due_ns = beat_ns + delay_ns > now_ns ? beat_ns + delay_ns : now_ns + delay_ns;
    if (live->due_ns + delay_ns / 100 >= end_ns_of(live))
        live->due_ns = end_ns_of(live);
}

static uint64_t first_delay_ns(const struct live *live)
{
    uint64_t first_ns = live->options.first_delay_ns;

    return first_ns ? MIN(first_ns, live->delay_ns) : live->delay_ns;
}

// Returns 1 if that was the last interval.
static int refresh(struct live *live, const struct orders *orders, enum live_result result,
                   struct error *error)
{
    uint64_t patience_ns = live->options.interactive ? SCREEN_PATIENCE_NS : BATCH_PATIENCE_NS;
    struct refresh_request request = {live->delay_ns, orders->focus_serial,
                                      MIN(patience_ns, live->delay_ns / 2),
                                      result != LIVE_INTERVAL};
    const struct interval *interval;
    int status = refresher_refresh(&live->refresher, &request, &interval, error);

    if (status)
        return status;
    // A screen stays, since its filter can be changed.
    if (result == LIVE_INTERVAL && !live->options.interactive && live->refresher.all_have_exited)
        result = LIVE_LAST;
    pthread_mutex_lock(&live->lock);
    VECTOR_PUSH(&live->deliveries, (struct delivery){interval, result});
    doorbell_ring(live->deliveries_doorbell);
    pthread_mutex_unlock(&live->lock);
    return result == LIVE_LAST;
}

static int change_filter(struct live *live, const struct orders *orders, struct error *error)
{
    struct refresher *refresher = &live->refresher;
    struct error refusal = {0};
    struct live_filter live_filter;

    thread_table_reap(&refresher->thread_table, clock_now_ns());

    int verdict =
        live_filter_resolve(&live_filter, orders->filter, &refresher->thread_table, &refusal);
    pthread_mutex_lock(&live->lock);
    live->filter_status = verdict;
    live->filter_error = refusal;
    live->orders.filter = NULL;
    pthread_cond_broadcast(&live->answered);
    pthread_mutex_unlock(&live->lock);
    if (verdict)
        return 0;

    int status = refresh(live, orders, LIVE_INTERVAL, error);
    if (!status)
        status = refresher_choose(refresher, &live_filter, error);
    live_filter_deinit(&live_filter);
    schedule_after(live, refresher->thread_table.interval_start_ns, first_delay_ns(live));
    return status;
}

// No interval is sampled only in part, since all of its run time goes to its samples.
static int change_sampling(struct live *live, const struct orders *orders, struct error *error)
{
    int status = refresh(live, orders, LIVE_INTERVAL, error);

    refresher_sample(&live->refresher, orders->sampler);
    schedule_after(live, live->refresher.thread_table.interval_start_ns, live->delay_ns);
    return status;
}

static bool is_overfull(const struct live *live)
{
    return live->refresher.thread_table.watched_exits >= MAX_EXITED_PER_INTERVAL;
}

// Sleeps until a refresh is due or an order comes, and meanwhile keeps the thread table from
// filling.
static void sleep_until_needed(struct live *live, bool backlogged)
{
    struct pollfd sources[] = {
        {.fd = live->orders_doorbell, .events = POLLIN},
        {.fd = live->refresher.records->notice_fd, .events = POLLIN},
    };
    uint64_t now_ns = clock_now_ns();
    uint64_t due_ns = backlogged ? end_ns_of(live) : live->due_ns;
    struct timespec timeout = clock_timespec(due_ns > now_ns ? due_ns - now_ns : 0);

    // Past the limit the kernel's table fills up instead, and counts the threads that it misses.
    ppoll(sources, is_overfull(live) ? 1 : ARRAY_LEN(sources), &timeout, NULL);
    if (sources[0].revents)
        doorbell_answer(live->orders_doorbell);
    if (sources[1].revents)
        thread_table_reap(&live->refresher.thread_table, clock_now_ns());
}

// Does the one thing that is most due. Returns 1 when the run is over.
static int step(struct live *live, struct error *error)
{
    pthread_mutex_lock(&live->lock);
    struct orders orders = live->orders;
    bool backlogged = live->deliveries.count >= MAX_QUEUED;
    live->orders.completions -= orders.completions && !orders.filter && !orders.resample;
    if (!orders.quit) {
        live->orders.sampler = NULL;
        live->orders.resample = false;
    }
    pthread_mutex_unlock(&live->lock);

    bool is_due = clock_now_ns() >= (backlogged ? end_ns_of(live) : live->due_ns);
    if (orders.quit)
        return 1;
    if (orders.resample)
        return change_sampling(live, &orders, error);
    if (orders.filter)
        return change_filter(live, &orders, error);
    if (orders.completions)
        return refresh(live, &orders, LIVE_COMPLETED, error);
    if (orders.finish || (is_due && (clock_now_ns() >= end_ns_of(live) ||
                                     live->delivered + 1 == live->options.iterations)))
        return refresh(live, &orders, LIVE_LAST, error);
    if (orders.delay_ns != live->delay_ns) {
        live->delay_ns = orders.delay_ns;
        schedule_after(live, live->refresher.thread_table.interval_start_ns, live->delay_ns);
    } else if (is_due) {
        live->delivered++;
        schedule_after(live, live->due_ns, live->delay_ns);
        return refresh(live, &orders, LIVE_INTERVAL, error);
    } else if (is_overfull(live) && !backlogged) {
        return refresh(live, &orders, LIVE_INTERVAL, error);
    } else {
        sleep_until_needed(live, backlogged);
    }
    return 0;
}

static void *run(void *argument)
{
    struct live *live = argument;
    struct error error = {0};
    int status = 0;

    worker_introduce("perftop-totals");
    refresher_prime(&live->refresher, live->delay_ns);
    while (!status)
        status = step(live, &error);
    pthread_mutex_lock(&live->lock);
    live->ended = true;
    live->failure = MIN(status, 0);
    live->failure_error = error;
    if (live->failure)
        doorbell_ring(live->deliveries_doorbell);
    pthread_cond_broadcast(&live->answered);
    pthread_mutex_unlock(&live->lock);
    return NULL;
}

static int start_sampling(struct live *live, struct error *error)
{
    struct refresher *refresher = &live->refresher;
    struct sampler *sampler;
    int status = sampler_create(refresher->collector, &live->options.sampling, &sampler, error);

    if (!status) {
        refresher_sample(refresher, sampler);
        VECTOR_PUSH(&live->notes, text_ref(refresher->sampled.note));
    }
    return status;
}

int live_create(const struct live_options *options, struct live **out, struct error *error)
{
    struct live *live = NEW(struct live);

    live->options = *options;
    live->delay_ns = live->orders.delay_ns = options->delay_ns;
    live->orders_doorbell = doorbell_open();
    live->deliveries_doorbell = doorbell_open();
    pthread_mutex_init(&live->lock, NULL);
    condition_init(&live->answered);

    int status = MIN(live->orders_doorbell, live->deliveries_doorbell);
    status = status < 0 ? worker_explain(status, error)
                        : refresher_init(&live->refresher, options, error);
    if (!status && options->sampling.hz)
        status = start_sampling(live, error);
    if (status) {
        live_destroy(live);
        return status;
    }
    VECTOR_FOR_EACH (note, &live->refresher.live_filter.notes)
        VECTOR_PUSH(&live->notes, text_ref(*note));
    VECTOR_FOR_EACH (note, &live->refresher.notes)
        VECTOR_PUSH(&live->notes, text_ref(*note));
    *out = live;
    return 0;
}

int live_start(struct live *live, struct error *error)
{
    int status = refresher_start(&live->refresher, error);

    if (status)
        return status;
    schedule_after(live, live->refresher.session_start_ns, first_delay_ns(live));
    status = background_start(&live->thread, run, live);
    live->started = !status;
    return status ? worker_explain(status, error) : 0;
}

static struct orders *begin_order(struct live *live)
{
    pthread_mutex_lock(&live->lock);
    return &live->orders;
}

static void send_order(struct live *live)
{
    pthread_mutex_unlock(&live->lock);
    doorbell_ring(live->orders_doorbell);
}

void live_destroy(struct live *live)
{
    if (!live)
        return;
    if (live->started) {
        begin_order(live)->quit = true;
        send_order(live);
        pthread_join(live->thread, NULL);
    }
    sampler_destroy(live->orders.sampler);
    refresher_deinit(&live->refresher);
    VECTOR_FOR_EACH (delivery, &live->deliveries)
        interval_unref(delivery->interval);
    VECTOR_FREE(&live->deliveries);
    VECTOR_FOR_EACH (note, &live->notes)
        text_unref(*note);
    VECTOR_FREE(&live->notes);
    if (live->orders_doorbell >= 0)
        close(live->orders_doorbell);
    if (live->deliveries_doorbell >= 0)
        close(live->deliveries_doorbell);
    pthread_cond_destroy(&live->answered);
    pthread_mutex_destroy(&live->lock);
    free(live);
}

const struct session *live_session(const struct live *live)
{
    return live->refresher.session;
}

const char *live_note(const struct live *live, size_t index)
{
    return index < live->notes.count ? live->notes.items[index]->chars : NULL;
}

int live_fd(const struct live *live)
{
    return live->deliveries_doorbell;
}

int live_next(struct live *live, const struct interval **out, struct error *error)
{
    int result = LIVE_NOTHING;

    pthread_mutex_lock(&live->lock);
    if (live->deliveries.count >= MAX_QUEUED)
        doorbell_ring(live->orders_doorbell);
    if (live->deliveries.count) {
        *out = live->deliveries.items[0].interval;
        result = (int)live->deliveries.items[0].result;
        memmove(live->deliveries.items, live->deliveries.items + 1,
                --live->deliveries.count * sizeof(struct delivery));
    } else if (live->failure) {
        result = error_set(error, live->failure, "%s", live->failure_error.message);
    }
    if (!live->deliveries.count && !live->failure)
        doorbell_answer(live->deliveries_doorbell);
    pthread_mutex_unlock(&live->lock);
    return result;
}

void live_complete(struct live *live)
{
    begin_order(live)->completions++;
    send_order(live);
}

void live_finish(struct live *live)
{
    begin_order(live)->finish = true;
    send_order(live);
}

int live_set_filter(struct live *live, const struct filter *filter, struct error *error)
{
    begin_order(live)->filter = filter;
    doorbell_ring(live->orders_doorbell);
    while (live->orders.filter && !live->ended)
        pthread_cond_wait(&live->answered, &live->lock);

    int status = live->orders.filter
                     ? error_set(error, -ESRCH, "the run has ended; start perftop again")
                     : error_set(error, live->filter_status, "%s", live->filter_error.message);
    live->orders.filter = NULL;
    pthread_mutex_unlock(&live->lock);
    return status;
}

int live_set_sampling(struct live *live, const struct sampler_options *options, struct error *error)
{
    struct sampler *sampler = NULL;
    int status =
        options->hz ? sampler_create(live->refresher.collector, options, &sampler, error) : 0;

    if (status)
        return status;

    struct orders *orders = begin_order(live);
    struct sampler *overtaken = orders->sampler;
    orders->sampler = sampler;
    orders->resample = true;
    send_order(live);
    sampler_destroy(overtaken);
    return 0;
}

void live_set_delay(struct live *live, uint64_t delay_ns)
{
    begin_order(live)->delay_ns = delay_ns;
    send_order(live);
}

void live_set_focus(struct live *live, uint64_t process_serial)
{
    begin_order(live)->focus_serial = process_serial;
    pthread_mutex_unlock(&live->lock);
}

struct annotator *live_annotator(const struct live *live)
{
    return stacks_thread_annotator(live->refresher.stacks_thread);
}

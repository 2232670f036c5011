// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/live.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>

#include "base/background.h"
#include "base/channel.h"
#include "base/clock.h"
#include "collect/support.h"

// A caller that falls this far behind gets one long interval, not a growing queue.
#define MAX_QUEUED 8
// Watched threads that have exited are held until their interval ends, so this many end it early.
#define MAX_EXITED_PER_INTERVAL 20000
#define SCREEN_PATIENCE_NS (40 * NS_PER_MS)
#define BATCH_PATIENCE_NS (2 * NS_PER_S)

// All that has been asked since the totals thread last looked. An empty one only wakes it.
struct live_request {
    uint64_t delay_ns;           // 0 for no change
    const struct filter *filter; // borrowed until it is answered; NULL for no change
    bool changes_sampler;
    struct sampler *sampler; // NULL ends sampling
    unsigned completions;
    bool finish;
    bool quit;
};

struct live_event {
    int type; // an enum producer_event, or the negative errno that goes with `failure`
    const struct interval *interval;
};

struct filter_answer {
    int status;
    struct error error;
};

struct live {
    struct producer producer;
    struct live_options options;
    VECTOR(const struct text *) notes;
    struct error btf_problem;
    pthread_t thread;
    bool started;
    struct channel *requests; // one struct live_request, which the caller amends
    struct channel *events;
    struct channel *filter_answers;
    atomic_uint_fast64_t focus_serial; // not a request, since it need not wake the thread
    atomic_bool shows_groups;          // likewise
    struct error failure;

    // The totals thread's, once it has started.
    struct refresher refresher;
    uint64_t delay_ns;
    uint64_t due_ns;
    uint64_t delivered;
};

static uint64_t end_ns_of(const struct live *live)
{
    return live->options.duration_ns ? live->refresher.session_start_ns + live->options.duration_ns
                                     : UINT64_MAX;
}

// Keeps a steady period unless a refresh was missed, and leaves no tiny interval at the end.
static void schedule_after(struct live *live, uint64_t last_ns, uint64_t delay_ns)
{
    uint64_t now_ns = clock_now_ns();

    live->due_ns = last_ns + delay_ns > now_ns ? last_ns + delay_ns : now_ns + delay_ns;
    if (live->due_ns + delay_ns / 100 >= end_ns_of(live))
        live->due_ns = end_ns_of(live);
}

static uint64_t first_delay_ns(const struct live *live)
{
    uint64_t first_ns = live->options.first_delay_ns;

    return first_ns ? MIN(first_ns, live->delay_ns) : live->delay_ns;
}

// Returns 1 if that was the last interval.
static int refresh(struct live *live, enum producer_event type)
{
    bool interactive = live->options.refresher.interactive;
    uint64_t patience_ns = interactive ? SCREEN_PATIENCE_NS : BATCH_PATIENCE_NS;
    struct refresher_request request = {
        live->delay_ns, live->focus_serial, MIN(patience_ns, live->delay_ns / 2),
        type != PRODUCER_INTERVAL, live->shows_groups || live->options.wants_groups};
    const struct interval *interval;
    int status = refresher_refresh(&live->refresher, &request, &interval, &live->failure);

    if (status)
        return status;
    // A screen stays, since its filter can be changed.
    if (type == PRODUCER_INTERVAL && !interactive && live->refresher.all_have_exited)
        type = PRODUCER_LAST;
    channel_send(live->events, &(struct live_event){(int)type, interval});
    return type == PRODUCER_LAST;
}

static int change_filter(struct live *live, const struct filter *filter)
{
    struct refresher *refresher = &live->refresher;
    struct filter_answer answer = {0};
    struct live_filter resolved;

    thread_table_reap(&refresher->thread_table, clock_now_ns());
    answer.status = live_filter_resolve(&resolved, filter, &refresher->thread_table, &answer.error);
    channel_send(live->filter_answers, &answer);
    if (answer.status)
        return 0;

    int status = refresh(live, PRODUCER_INTERVAL);
    if (!status)
        status = refresher_set_filter(refresher, &resolved, &live->failure);
    live_filter_deinit(&resolved);
    schedule_after(live, refresher->thread_table.scope.interval_start_ns, first_delay_ns(live));
    return status;
}

// No interval is sampled only in part, since all of its run time goes to its samples.
static int change_sampler(struct live *live, struct sampler *sampler)
{
    int status = refresh(live, PRODUCER_INTERVAL);

    refresher_set_sampler(&live->refresher, sampler);
    schedule_after(live, live->refresher.thread_table.scope.interval_start_ns, live->delay_ns);
    return status;
}

// Once the run is over, it only releases what the request holds.
static void refuse(struct live *live, const struct live_request *request)
{
    struct filter_answer answer;

    sampler_destroy(request->sampler);
    answer.status = error_set(&answer.error, -ESRCH, "the run has ended; start perftop again");
    if (request->filter)
        channel_send(live->filter_answers, &answer);
}

// Returns 1 after the last interval. It clears the parts of the request that it has taken over.
static int serve(struct live *live, struct live_request *request)
{
    int status = 0;

    if (request->changes_sampler) {
        status = change_sampler(live, request->sampler);
        request->sampler = NULL;
    }
    if (!status && request->filter) {
        status = change_filter(live, request->filter);
        request->filter = NULL;
    }
    for (unsigned i = 0; !status && i < request->completions; i++)
        status = refresh(live, PRODUCER_COMPLETED);
    if (!status && request->finish)
        status = refresh(live, PRODUCER_LAST);
    if (request->delay_ns && request->delay_ns != live->delay_ns) {
        live->delay_ns = request->delay_ns;
        schedule_after(live, live->refresher.thread_table.scope.interval_start_ns, live->delay_ns);
    }
    return status;
}

static bool is_overfull(const struct live *live)
{
    return live->refresher.thread_table.watched_exits >= MAX_EXITED_PER_INTERVAL;
}

// Sleeps until due_ns or a request, and meanwhile frees the records of threads that have exited.
static void sleep_until(struct live *live, uint64_t due_ns)
{
    struct pollfd sources[] = {
        {.fd = channel_fd(live->requests), .events = POLLIN},
        {.fd = live->refresher.records->notice_fd, .events = POLLIN},
    };
    uint64_t now_ns = clock_now_ns();
    struct timespec timeout = clock_timespec(due_ns > now_ns ? due_ns - now_ns : 0);

    // Past the limit the kernel's table fills up instead, and counts the threads that it misses.
    ppoll(sources, is_overfull(live) ? 1 : ARRAY_LEN(sources), &timeout, NULL);
    if (sources[1].revents)
        thread_table_reap(&live->refresher.thread_table, clock_now_ns());
}

// Makes a refresh if one is due, and otherwise sleeps. Returns 1 after the last interval.
static int follow_schedule(struct live *live)
{
    bool backlogged = channel_count(live->events) >= MAX_QUEUED;
    uint64_t due_ns = backlogged ? end_ns_of(live) : live->due_ns;
    uint64_t now_ns = clock_now_ns();

    if (now_ns >= due_ns) {
        if (now_ns >= end_ns_of(live) || ++live->delivered == live->options.iterations)
            return refresh(live, PRODUCER_LAST);
        schedule_after(live, live->due_ns, live->delay_ns);
        return refresh(live, PRODUCER_INTERVAL);
    }
    if (is_overfull(live) && !backlogged)
        return refresh(live, PRODUCER_INTERVAL);
    sleep_until(live, due_ns);
    return 0;
}

static void *run(void *argument)
{
    struct live *live = argument;
    struct live_request request = {0};
    int status = 0;

    background_prioritize("perftop-totals");
    refresher_prime(&live->refresher, live->delay_ns);
    while (!status && !request.quit) {
        if (!channel_receive(live->requests, &request))
            status = follow_schedule(live);
        else if (!request.quit)
            status = serve(live, &request);
    }
    if (status < 0)
        channel_send(live->events, &(struct live_event){.type = status});
    for (refuse(live, &request); !request.quit; refuse(live, &request))
        channel_receive_by(live->requests, &request, CHANNEL_NO_DEADLINE);
    return NULL;
}

static const char *get_note(const struct producer *producer, size_t index)
{
    const struct live *live = (const struct live *)producer;

    return index < live->notes.count ? live->notes.items[index]->chars : NULL;
}

static int next(struct producer *producer, const struct interval **out, struct error *error)
{
    struct live *live = (struct live *)producer;
    struct live_event event;

    if (!channel_receive(live->events, &event))
        return PRODUCER_NOTHING;
    if (event.type < 0) {
        // Every later call fails too.
        channel_send(live->events, &event);
        return error_set(error, event.type, "%s", live->failure.message);
    }
    // The totals thread may be asleep until there is room.
    if (channel_count(live->events) + 1 >= MAX_QUEUED)
        channel_send(live->requests, &(struct live_request){0});
    *out = event.interval;
    return event.type;
}

static int set_sampling(struct live *live, const struct producer_request *asked,
                        struct error *error)
{
    struct sampler_options options = live->options.sampling;
    struct sampler *sampler = NULL;

    if (live->refresher.polled)
        return error_set(error, -EPERM,
                         "sampling needs BPF; run perftop with sudo, and without --no-bpf");
    options.hz = asked->sampling.hz;
    options.scope =
        (struct sample_scope){asked->sampling.cgroup_id, asked->sampling.pid, asked->sampling.tid};
    live->options.raise_privileges();
    int status =
        options.hz ? sampler_create(live->refresher.collector, &options, &sampler, error) : 0;
    live->options.lower_privileges();
    if (status)
        return status;

    struct live_request *request = channel_begin_amend(live->requests);
    struct sampler *replaced = request->sampler;
    request->changes_sampler = true;
    request->sampler = sampler;
    channel_end_amend(live->requests);
    sampler_destroy(replaced);
    return 0;
}

static int set_filter(struct live *live, const struct filter *filter, struct error *error)
{
    struct live_request *request = channel_begin_amend(live->requests);
    struct filter_answer answer;

    request->filter = filter;
    channel_end_amend(live->requests);
    channel_receive_by(live->filter_answers, &answer, CHANNEL_NO_DEADLINE);
    return error_set(error, answer.status, "%s", answer.error.message);
}

static int pass_request(struct producer *producer, const struct producer_request *asked,
                        struct error *error)
{
    struct live *live = (struct live *)producer;
    struct live_request *request;

    switch (asked->action) {
    case PRODUCER_COMPLETE:
    case PRODUCER_FINISH:
    case PRODUCER_SET_DELAY:
        request = channel_begin_amend(live->requests);
        request->completions += asked->action == PRODUCER_COMPLETE;
        request->finish |= asked->action == PRODUCER_FINISH;
        if (asked->action == PRODUCER_SET_DELAY)
            request->delay_ns = asked->delay_ns;
        channel_end_amend(live->requests);
        break;
    case PRODUCER_SET_FILTER:
        return set_filter(live, asked->filter, error);
    case PRODUCER_SET_SAMPLING:
        return set_sampling(live, asked, error);
    case PRODUCER_SET_FOCUS:
        live->focus_serial = asked->focus_serial;
        live->shows_groups = asked->shows_groups;
        break;
    case PRODUCER_ANNOTATE:
        *asked->annotate.out =
            stacks_thread_annotate(live->refresher.stacks_thread, asked->annotate.function,
                                   asked->annotate.pid, asked->annotate.patience_ns);
        break;
    }
    return 0;
}

static void discard_event(void *event)
{
    interval_unref(((struct live_event *)event)->interval);
}

static void destroy(struct producer *producer)
{
    struct live *live = (struct live *)producer;

    if (live->started) {
        ((struct live_request *)channel_begin_amend(live->requests))->quit = true;
        channel_end_amend(live->requests);
        pthread_join(live->thread, NULL);
    }
    refresher_deinit(&live->refresher);
    channel_destroy(live->requests, NULL);
    channel_destroy(live->events, discard_event);
    channel_destroy(live->filter_answers, NULL);
    VECTOR_FOR_EACH (note, &live->notes)
        text_unref(*note);
    VECTOR_FREE(&live->notes);
    free(live);
}

static int start_sampling(struct live *live, struct error *error)
{
    struct refresher *refresher = &live->refresher;
    struct sampler *sampler;
    int status = sampler_create(refresher->collector, &live->options.sampling, &sampler, error);

    if (!status) {
        refresher_set_sampler(refresher, sampler);
        VECTOR_PUSH(&live->notes, text_ref(refresher->sample_router.note));
    }
    return status;
}

static int attach(struct live *live, struct error *error)
{
    int status = channel_create(sizeof(struct live_request), 1, &live->requests, error);

    if (!status)
        status = channel_create(sizeof(struct live_event), CHANNEL_UNBOUNDED, &live->events, error);
    if (!status)
        status = channel_create(sizeof(struct filter_answer), 1, &live->filter_answers, error);
    if (!status)
        status = refresher_init(&live->refresher, &live->options.refresher, error);
    if (!status && live->options.sampling.hz)
        status = start_sampling(live, error);
    if (status) {
        // Missing privileges replace the message, since no other remedy would help without them.
        if (!live->options.refresher.is_polled)
            support_check_privileges(error);
        return status;
    }
    VECTOR_FOR_EACH (note, &live->refresher.live_filter.notes)
        VECTOR_PUSH(&live->notes, text_ref(*note));
    if (live->refresher.polled_note && !live->options.refresher.interactive)
        VECTOR_PUSH(&live->notes, text_from(live->refresher.polled_note));
    VECTOR_FOR_EACH (note, &live->refresher.notes)
        VECTOR_PUSH(&live->notes, text_ref(*note));
    return support_check_spare_descriptors(error);
}

static int start(struct live *live, struct error *error)
{
    static const struct producer_ops ops = {get_note, next, pass_request, destroy};
    int status = refresher_start(&live->refresher, error);

    if (status)
        return status;
    live->producer = (struct producer){&ops, live->refresher.session, channel_fd(live->events)};
    schedule_after(live, live->refresher.session_start_ns, first_delay_ns(live));
    status = background_start_collecting(&live->thread, run, live, error);
    live->started = !status;
    return status;
}

int live_create(const struct live_options *options, struct producer **out, struct error *error)
{
    struct live *live = NEW(struct live);

    live->options = *options;
    live->delay_ns = options->refresher.delay_ns;
    options->raise_privileges();
    if (options->may_poll && support_check_privileges(NULL)) {
        live->options.refresher.is_polled = true;
    } else if (options->may_poll && support_check_btf(&live->btf_problem)) {
        live->options.refresher.is_polled = true;
        live->options.refresher.why_polled = live->btf_problem.message;
    }

    int status = attach(live, error);
    if (!status) {
        stacks_thread_set_user_rules(live->refresher.stacks_thread, options->user_rules);
        status = start(live, error);
    }
    options->lower_privileges();
    if (status)
        destroy(&live->producer);
    else
        *out = &live->producer;
    return status;
}

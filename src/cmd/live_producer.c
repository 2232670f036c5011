// SPDX-License-Identifier: GPL-2.0-or-later
#include "cmd/live_producer.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "collect/support.h"
#include "live/live.h"
#include "process/privilege.h"

// Soon enough to feel immediate, long enough for the first figures to mean something.
#define FIRST_SCREEN_NS (100 * NS_PER_MS)

struct live_producer {
    struct producer producer;
    struct live *live;
    struct sampler_options sampling; // as on the command line
};

static struct live *live_of(const struct producer *producer)
{
    return ((const struct live_producer *)producer)->live;
}

static const char *get_note(const struct producer *producer, size_t index)
{
    return live_note(live_of(producer), index);
}

static int next(struct producer *producer, const struct interval **out, struct error *error)
{
    static const int events[] = {[LIVE_NOTHING] = PRODUCER_NOTHING,
                                 [LIVE_INTERVAL] = PRODUCER_INTERVAL,
                                 [LIVE_COMPLETED] = PRODUCER_COMPLETED,
                                 [LIVE_LAST] = PRODUCER_LAST};
    int result = live_next(live_of(producer), out, error);

    return result < 0 ? result : events[result];
}

static int set_sampling(struct producer *producer, const struct producer_request *request,
                        struct error *error)
{
    struct sampler_options sampling = ((struct live_producer *)producer)->sampling;

    sampling.hz = request->sampling.hz;
    sampling.choice = (struct sample_choice){request->sampling.cgroup_id, request->sampling.pid,
                                             request->sampling.tid};
    privilege_raise();
    int result = live_set_sampling(live_of(producer), &sampling, error);
    privilege_lower();
    return result;
}

static int carry_out(struct producer *producer, const struct producer_request *request,
                     struct error *error)
{
    struct live *live = live_of(producer);

    switch (request->action) {
    case PRODUCER_COMPLETE:
        live_complete(live);
        break;
    case PRODUCER_FINISH:
        live_finish(live);
        break;
    case PRODUCER_SET_FILTER:
        return live_set_filter(live, request->filter, error);
    case PRODUCER_SET_SAMPLING:
        return set_sampling(producer, request, error);
    case PRODUCER_SET_DELAY:
        live_set_delay(live, request->delay_ns);
        break;
    case PRODUCER_SET_FOCUS:
        live_set_focus(live, request->focus_serial);
        break;
    case PRODUCER_ANNOTATE:
        *request->annotate.out =
            annotator_ask(live_annotator(live), request->annotate.function, request->annotate.pid,
                          request->annotate.patience_ns);
        break;
    }
    return 0;
}

static void destroy(struct producer *producer)
{
    live_destroy(live_of(producer));
    free(producer);
}

static int start(const struct live_options *options, struct live **out, struct error *error)
{
    int result = live_create(options, out, error);

    // No other remedy would help without this one.
    if (result)
        support_check_privileges(error);
    else
        result = support_check_spare_descriptors(error);
    return result ? result : live_start(*out, error);
}

int live_producer_create(const struct options *options, bool for_screen, pid_t command_pid,
                         struct producer **out, struct error *error)
{
    static const struct producer_ops ops = {get_note, next, carry_out, destroy};
    // -n counts whole intervals.
    bool quick_start = for_screen && !options->iterations;
    FILE *diagnostics = options->verbose ? stderr : NULL;
    const struct live_options live_options = {
        .events = options->events_given ? &options->events : NULL,
        .filter = &options->filter,
        .regions = options->regions.items,
        .region_count = options->regions.count,
        .command_pid = command_pid,
        .delay_ns = options->delay_ns,
        .first_delay_ns = quick_start ? MIN(options->delay_ns, FIRST_SCREEN_NS) : 0,
        .iterations = options->iterations,
        .duration_ns = options->duration_ns,
        .interactive = for_screen,
        .cpu_share = options->cpu_share,
        .interrupt_isolated = options->interrupt_isolated,
        .max_threads = options->max_threads,
        .sampling = {options->sample_hz, options->call_graph, .diagnostics = diagnostics},
        .diagnostics = diagnostics,
    };
    struct live *live = NULL;

    privilege_raise();
    int result = start(&live_options, &live, error);
    privilege_lower();
    if (result) {
        live_destroy(live);
        return result;
    }

    struct live_producer *created = NEW(struct live_producer);
    *created = (struct live_producer){
        {&ops, live_session(live), live_fd(live)}, live, live_options.sampling};
    *out = &created->producer;
    return 0;
}

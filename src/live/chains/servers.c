// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/chains/servers.h"

#include <string.h>

#include "base/clock.h"

#define MAX_THREADS 4096 // of one process
#define MAX_COMPARED 32  // of those, after the request
// A wait that is not known to be a stall counts as if it had begun this much later.
#define UNSURE_HANDICAP_NS (100 * NS_PER_MS)
#define TOLERANCE_NS (8 * NS_PER_MS)
#define CLOCK_DRIFT_DIVISOR 5000

struct candidate {
    uint64_t began_ns;
    struct tracked_thread *thread;
    enum engagement engagement;
};

struct server {
    struct candidate *waiting; // the engaged threads that wait, by when they began to
    size_t waiting_count;
    size_t engaged_count;
    size_t thread_count;
    struct tracked_thread *busiest; // of the running ones; may be NULL
    struct candidate most_engaged;  // and of those, the first to begin
};

enum engagement engagement_of(const struct episode *episode)
{
    const struct cause *cause = &episode->cause;

    if (cause->kind != KIND_BLOCKED)
        return ENGAGED_RUNNING;
    if (!cause->reason || !strcmp(text_chars(cause->object), "/dev/fuse"))
        return ENGAGED_NOT;
    if (!cause->idle)
        return ENGAGED_STALLED;
    return cause->unsure || cause->reason == REASON_SLEEP ? ENGAGED_WAITING : ENGAGED_NOT;
}

void servers_deinit(struct servers *servers)
{
    table_deinit(&servers->by_process);
}

uint64_t servers_tolerance_ns(const struct episodes *episodes, uint64_t asked_ns)
{
    uint64_t age_ns = window_ns((struct window){asked_ns, episodes->interval.to_ns});

    return MIN(asked_ns, TOLERANCE_NS + age_ns / CLOCK_DRIFT_DIVISOR);
}

static void add_thread(struct server *server, struct episodes *episodes,
                       struct tracked_thread *thread)
{
    struct episode episode = episodes_dominant(episodes, thread, episodes->interval);
    const struct episode *open = episodes_open(episodes, thread);

    // A thread of a pool may have got its request only at the end of the interval.
    if (open && engagement_of(open) >= engagement_of(&episode))
        episode = *open;

    struct candidate candidate = {episode.began_ns, thread, engagement_of(&episode)};
    const struct candidate *most = &server->most_engaged;

    server->thread_count++;
    server->engaged_count += candidate.engagement != ENGAGED_NOT;
    if (!most->thread || candidate.engagement > most->engagement ||
        (candidate.engagement && candidate.engagement == most->engagement &&
         candidate.began_ns < most->began_ns))
        server->most_engaged = candidate;
    if (candidate.engagement != ENGAGED_RUNNING && candidate.engagement)
        server->waiting[server->waiting_count++] = candidate;
    else if (candidate.engagement &&
             (!server->busiest || thread->busy_ns > server->busiest->busy_ns))
        server->busiest = thread;
}

static int compare_beginnings(const void *a, const void *b)
{
    return COMPARE(((const struct candidate *)a)->began_ns,
                   ((const struct candidate *)b)->began_ns);
}

static const struct server *server_of(struct servers *servers, struct episodes *episodes,
                                      const struct tracked_process *process)
{
    struct server *server = table_get(&servers->by_process, process->facts.serial);
    size_t count = MIN(process->threads.count, MAX_THREADS);

    if (server)
        return server;
    server = ARENA_NEW(&episodes->arena, struct server, 1);
    server->waiting = ARENA_NEW(&episodes->arena, struct candidate, count);
    table_add(&servers->by_process, process->facts.serial, server);
    FOR_EACH (thread, process->threads.items, count)
        if (!(*thread)->exited)
            add_thread(server, episodes, *thread);
    mem_sort(server->waiting, server->waiting_count, sizeof(struct candidate), compare_beginnings);
    return server;
}

// NULL if none began to wait after the request.
static const struct candidate *soonest_after(const struct server *server, uint64_t asked_ns,
                                             uint64_t tolerance_ns,
                                             const struct tracked_thread *waiter)
{
    size_t first =
        COUNT_UP_TO(server->waiting, server->waiting_count, began_ns, asked_ns - tolerance_ns);
    const struct candidate *soonest = NULL;
    uint64_t least_ns = UINT64_MAX;

    FOR_EACH (candidate, server->waiting + first,
              MIN(server->waiting_count - first, MAX_COMPARED)) {
        uint64_t ns = MAX(candidate->began_ns, asked_ns) - MIN(candidate->began_ns, asked_ns) +
                      (candidate->engagement == ENGAGED_STALLED ? 0 : UNSURE_HANDICAP_NS);

        if (ns < least_ns && candidate->thread != waiter) {
            soonest = candidate;
            least_ns = ns;
        }
    }
    return soonest;
}

struct other_side servers_find(struct servers *servers, struct episodes *episodes,
                               const struct tracked_process *process, const struct episode *waiter,
                               uint64_t asked_ns)
{
    const struct server *server = server_of(servers, episodes, process);
    const struct candidate *soonest =
        soonest_after(server, asked_ns, servers_tolerance_ns(episodes, asked_ns), waiter->thread);
    struct tracked_thread *thread = server->most_engaged.thread;
    bool prefers_busiest = server->busiest && server->most_engaged.engagement != ENGAGED_STALLED;

    if (soonest && (soonest->engagement == ENGAGED_STALLED || !prefers_busiest))
        thread = soonest->thread;
    else if (prefers_busiest)
        thread = server->busiest;
    if (!thread || thread == waiter->thread)
        return (struct other_side){0};
    return (struct other_side){
        .episode = episodes_dominant(episodes, thread, waiter->window),
        .guessed = server->thread_count > 1 && server->engaged_count != 1,
        .is_sole = server->thread_count == 1,
    };
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/maps/mappings.h"

#include "live/maps/sideband.h"
#include "live/maps/space_history.h"

struct mappings {
    struct space_history history;
    struct sideband *sideband; // NULL if it is polled
    struct kernel_symbols *kernel;
    uint64_t drained_ns;
};

static void catch_up(void *context)
{
    struct mappings *mappings = context;

    mappings->drained_ns = clock_now_ns();
    if (mappings->sideband)
        sideband_drain(mappings->sideband);
    mappings->history.busy_ns += clock_now_ns() - mappings->drained_ns;
}

int mappings_create(const struct mappings_options *options, struct mappings **out,
                    struct error *error)
{
    struct mappings *mappings = NEW(struct mappings);
    int result = options->is_polled ? 0
                                    : sideband_create(&mappings->history.changes, options->kernel,
                                                      &mappings->sideband, error);

    if (result < 0) {
        free(mappings);
        return result;
    }
    if (options->diagnostics && mappings->sideband)
        sideband_describe(mappings->sideband, options->diagnostics);
    mappings->kernel = options->kernel;
    mappings->history.is_polled = options->is_polled;
    mappings->history.symbols = options->symbols;
    mappings->history.is_watched = options->is_watched;
    mappings->history.watch_context = options->context;
    mappings->history.catch_up = catch_up;
    mappings->history.context = mappings;
    *out = mappings;
    return 0;
}

void mappings_destroy(struct mappings *mappings)
{
    if (!mappings)
        return;
    if (mappings->sideband)
        sideband_destroy(mappings->sideband);
    space_history_deinit(&mappings->history);
    free(mappings);
}

int mappings_fd(const struct mappings *mappings)
{
    return mappings->sideband ? sideband_fd(mappings->sideband) : -1;
}

void mappings_advance(struct mappings *mappings, uint64_t time_ns)
{
    catch_up(mappings);
    space_history_advance(&mappings->history, MIN(time_ns, mappings->drained_ns));
}

struct space *mappings_space_at(struct mappings *mappings, pid_t pid, pid_t tid, uint64_t time_ns,
                                bool may_read_proc)
{
    // A batch of stacks then visits each CPU's ring once.
    if (time_ns >= mappings->drained_ns)
        catch_up(mappings);
    time_ns = MIN(time_ns, mappings->drained_ns);

    struct space *space = space_history_at(&mappings->history, pid, tid, time_ns, may_read_proc);
    if (space)
        space_set_time(space, time_ns);
    return space;
}

void mappings_kernel_at(struct mappings *mappings, uint64_t time_ns)
{
    if (time_ns >= mappings->drained_ns)
        catch_up(mappings);
    kernel_symbols_set_time(mappings->kernel, time_ns);
}

void mappings_reopen(struct mappings *mappings)
{
    if (mappings->sideband)
        sideband_reopen(mappings->sideband);
}

uint64_t mappings_lost(const struct mappings *mappings)
{
    return (mappings->sideband ? sideband_lost(mappings->sideband) : 0) +
           mappings->history.changes.dropped + symbols_lost(mappings->history.symbols);
}

void mappings_set_lazy(struct mappings *mappings, bool is_lazy)
{
    mappings->history.is_lazy = is_lazy;
}

uint64_t mappings_take_excluded_ns(struct mappings *mappings, uint64_t wakeup_ns)
{
    struct space_history *history = &mappings->history;
    uint64_t ns = history->applied
                      ? (history->busy_ns + wakeup_ns) * history->excluded / history->applied
                      : 0;

    history->applied = history->excluded = history->busy_ns = 0;
    return ns;
}

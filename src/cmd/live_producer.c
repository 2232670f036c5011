// SPDX-License-Identifier: GPL-2.0-or-later
#include "cmd/live_producer.h"

#include <errno.h>

#include "base/clock.h"
#include "live/live.h"
#include "process/privilege.h"
#include "report/format.h"

// Soon enough to feel immediate, long enough for the first figures to mean something.
#define FIRST_SCREEN_NS (100 * NS_PER_MS)

// What is not shown is not measured.
static bool shows_io(const struct options *options, bool for_screen,
                     const struct settings *settings)
{
    if (columns_need_io(options->columns) || columns_need_io(options->sort))
        return true;
    if (!for_screen || options->columns || (options->events_given && !options->events.count))
        return false;
    return !settings->screen[SETTING_COLUMNS] || columns_need_io(settings->screen[SETTING_COLUMNS]);
}

static bool writes_groups(const struct options *options)
{
    bool any = options_write(options, "json");

    // A snapshot has no format.
    VECTOR_FOR_EACH (path, &options->outputs)
        any |= !format_for_path(*path);
    // A recorder is meant to cost no more than the screen.
    return any && !options->when_stalled_ns;
}

int live_producer_create(const struct options *options, bool for_screen, pid_t command_pid,
                         const struct settings *settings, struct producer **out,
                         struct error *error)
{
    // -n counts whole intervals.
    bool quick_start = for_screen && !options->iterations;
    FILE *diagnostics = options->verbose ? stderr : NULL;
    const struct live_options live_options = {
        .refresher = {.is_polled = options->no_bpf,
                      .events = options->events_given ? &options->events : NULL,
                      .counts_io = shows_io(options, for_screen, settings),
                      .filter = &options->filter,
                      .regions = options->regions.items,
                      .region_count = options->regions.count,
                      .command_pid = command_pid,
                      .delay_ns = options->delay_ns,
                      .interactive = for_screen,
                      .cpu_share = options->cpu_share,
                      .interrupt_isolated = options->interrupt_isolated,
                      .max_threads = options->max_threads,
                      .btf_path = options->btf_path,
                      .diagnostics = diagnostics},
        .may_poll = for_screen && !options->btf_path && !options_need_bpf(options),
        .wants_groups = writes_groups(options),
        .first_delay_ns = quick_start ? MIN(options->delay_ns, FIRST_SCREEN_NS) : 0,
        .iterations = options->iterations,
        .duration_ns = options->duration_ns,
        .sampling = {options->sample_hz, options->call_graph, .diagnostics = diagnostics},
        .user_rules = {settings->stall_frames, settings->idle_frames},
        .raise_privileges = privilege_raise,
        .lower_privileges = privilege_lower,
    };

    int result = live_create(&live_options, out, error);

    if (result == -EPERM && !options->no_bpf && !options_need_bpf(options)) {
        struct error cause = *error;

        error_set(error, result, "%s. --no-bpf shows what /proc tells", cause.message);
    }
    return result;
}

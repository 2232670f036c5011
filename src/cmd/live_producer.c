// SPDX-License-Identifier: GPL-2.0-or-later
#include "cmd/live_producer.h"

#include "base/clock.h"
#include "live/live.h"
#include "options/settings.h"
#include "process/privilege.h"

// Soon enough to feel immediate, long enough for the first figures to mean something.
#define FIRST_SCREEN_NS (100 * NS_PER_MS)

int live_producer_create(const struct options *options, bool for_screen, pid_t command_pid,
                         struct producer **out, struct error *error)
{
    struct settings settings;
    int result = settings_load(&settings, error);

    if (result)
        return result;

    // -n counts whole intervals.
    bool quick_start = for_screen && !options->iterations;
    FILE *diagnostics = options->verbose ? stderr : NULL;
    const struct live_options live_options = {
        .refresher = {.events = options->events_given ? &options->events : NULL,
                      .filter = &options->filter,
                      .regions = options->regions.items,
                      .region_count = options->regions.count,
                      .command_pid = command_pid,
                      .delay_ns = options->delay_ns,
                      .interactive = for_screen,
                      .cpu_share = options->cpu_share,
                      .interrupt_isolated = options->interrupt_isolated,
                      .max_threads = options->max_threads,
                      .diagnostics = diagnostics},
        .first_delay_ns = quick_start ? MIN(options->delay_ns, FIRST_SCREEN_NS) : 0,
        .iterations = options->iterations,
        .duration_ns = options->duration_ns,
        .sampling = {options->sample_hz, options->call_graph, .diagnostics = diagnostics},
        .user_rules = {settings.stall_frames, settings.idle_frames},
        .raise_privileges = privilege_raise,
        .lower_privileges = privilege_lower,
    };

    result = live_create(&live_options, out, error);
    settings_deinit(&settings);
    return result;
}

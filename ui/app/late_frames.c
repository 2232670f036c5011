// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/app/late_frames.h"

#include "base/clock.h"

// Naming copies a whole interval, so it is not repeated at each answer.
#define RENAMING_NS (500 * NS_PER_MS)

void late_frames_init(struct late_frames *late, const struct options *options, bool is_live)
{
    const struct reader_settings lines = options_reader_settings(options, true);
    const struct reader_settings names = options_reader_settings(options, options->lines);

    *late = (struct late_frames){debuginfo_create(&lines),
                                 options_need_debuginfo(options, is_live) ? debuginfo_create(&names)
                                                                          : NULL,
                                 .is_live = is_live};
}

void late_frames_deinit(struct late_frames *late)
{
    debuginfo_destroy(late->sources);
    debuginfo_destroy(late->names);
    interval_unref(late->bare);
    interval_unref(late->named);
    *late = (struct late_frames){0};
}

const struct interval *late_frames_name(struct late_frames *late, const struct interval *interval)
{
    if (!late->names || !interval)
        return interval;
    if (interval == late->bare &&
        (!late->is_stale ||
         (debuginfo_is_busy(late->names) && clock_now_ns() < late->renamed_ns + RENAMING_NS)))
        return late->named;
    interval_ref(interval);
    interval_unref(late->bare);
    interval_unref(late->named);
    late->bare = interval;
    late->named = resolve_interval(late->names, interval, late->is_live);
    late->renamed_ns = clock_now_ns();
    late->is_stale = debuginfo_is_busy(late->names);
    return late->named;
}

bool late_frames_advance(struct late_frames *late)
{
    bool has_lines = debuginfo_advance(late->sources) || late->has_lines;

    late->has_lines = false;
    if (late->names)
        late->is_stale |= debuginfo_advance(late->names) || debuginfo_is_busy(late->names);
    return has_lines || debuginfo_is_busy(late->sources);
}

bool late_frames_is_busy(struct late_frames *late)
{
    late->has_lines |= debuginfo_advance(late->sources);
    return late->has_lines || debuginfo_is_busy(late->sources) || late->is_stale;
}

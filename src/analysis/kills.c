// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/kills.h"

#include "base/clock.h"

#define MAX_SERIES 64 // the last in order gives way to a new one
#define REPEAT_NS NS_PER_S

static void release(const struct kill_series *series)
{
    text_unref(series->comm);
    text_unref(series->last.limit);
}

static int compare_series(const void *first, const void *second)
{
    const struct kill_series *a = first;
    const struct kill_series *b = second;

    return COMPARE(b->last.oom, a->last.oom) ?: COMPARE(b->last.realtime_ns, a->last.realtime_ns);
}

static struct kill_series *series_of(struct kill_list *kills, const struct process *process)
{
    VECTOR_FOR_EACH (series, kills)
        if (text_equal(series->comm, process->comm) &&
            ending_is_like(&series->last, &process->ending))
            return series;
    if (kills->count == MAX_SERIES) {
        VECTOR_SORT(kills, compare_series);
        release(&kills->items[--kills->count]);
    }
    VECTOR_PUSH(kills, (struct kill_series){.comm = text_ref(process->comm),
                                            .first_realtime_ns = UINT64_MAX});
    return &kills->items[kills->count - 1];
}

void kill_list_add(struct kill_list *kills, const struct interval *interval)
{
    FOR_EACH (process, interval->processes, interval->process_count) {
        const struct ending *ending = process_ending(process);

        if (!ending || !ending_is_kill(ending))
            continue;

        struct kill_series *series = series_of(kills, process);
        // A row for many keeps only when the first of them started.
        uint64_t first_ns =
            process->folded_count > 1 ? process->started_realtime_ns : ending->realtime_ns;

        series->count += MAX(process->folded_count, 1);
        series->first_realtime_ns = MIN(series->first_realtime_ns, first_ns);
        if (ending->realtime_ns >= series->last.realtime_ns) {
            text_assign(&series->last.limit, ending->limit);
            series->last = *ending;
        }
    }
    VECTOR_SORT(kills, compare_series);
}

void kill_list_forget(struct kill_list *kills, uint64_t realtime_ns)
{
    size_t kept = 0;

    VECTOR_FOR_EACH (series, kills) {
        if (series->last.realtime_ns < realtime_ns)
            release(series);
        else
            kills->items[kept++] = *series;
    }
    kills->count = kept;
}

void kill_list_deinit(struct kill_list *kills)
{
    VECTOR_FOR_EACH (series, kills)
        release(series);
    VECTOR_FREE(kills);
}

bool kill_series_is_notable(const struct kill_series *series)
{
    return series->last.oom || series->last.realtime_ns - series->first_realtime_ns >= REPEAT_NS;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/threads/cpu_rows.h"

#include "live/threads/procfs.h"
#include "live/threads/tracked.h"

struct cpu_baseline {
    struct cpu_reading reading;
    uint64_t steal_ns;
    bool online;
};

void cpu_rows_deinit(struct cpu_rows *rows)
{
    VECTOR_FREE(&rows->baselines);
    kept_file_close(&rows->stat);
}

static void extend_to_cut(struct cpu_state *state, uint64_t cut_ns)
{
    uint64_t open_ns = state->since_ns && cut_ns > state->since_ns ? cut_ns - state->since_ns : 0;

    state->run_ns += state->watching ? open_ns : 0;
    state->busy_ns += state->busy ? open_ns : 0;
}

// A switch that races with a cut can put the totals a few nanoseconds out.
static uint64_t growth_within(uint64_t now, uint64_t before, uint64_t elapsed_ns)
{
    return now > before ? MIN(now - before, elapsed_ns) : 0;
}

static struct cpu make_row(struct interval *interval, const struct event_list *events,
                           const struct cpu_baseline *now, struct cpu_baseline *before)
{
    const struct cpu_state *state = &now->reading.state;
    const struct cpu_state *old = &before->reading.state;
    struct usage *usage = ARENA_NEW(&interval->arena, struct usage, 1);
    bool knows_steal = now->steal_ns != UNKNOWN && before->online && before->steal_ns != UNKNOWN;

    usage->run_ns = growth_within(state->run_ns, old->run_ns, interval->elapsed_ns);
    usage->switches = state->switches - old->switches;
    tracked_take_counts(usage, events, now->reading.counts, before->reading.counts, 0);
    return (struct cpu){
        .usage = usage,
        .busy_ns = growth_within(state->busy_ns, old->busy_ns, interval->elapsed_ns),
        .steal_ns = knows_steal
                        ? growth_within(now->steal_ns, before->steal_ns, interval->elapsed_ns)
                        : UNKNOWN,
    };
}

void cpu_rows_take(struct cpu_rows *rows, struct record_source *records,
                   const struct event_list *events, uint64_t cut_ns, struct interval *interval)
{
    const struct cpu_list *online = records->online_cpus;

    VECTOR_FOR_EACH (number, &online->numbers)
        while (rows->baselines.count <= (size_t)*number)
            VECTOR_PUSH(&rows->baselines, (struct cpu_baseline){0});

    size_t count = rows->baselines.count;
    struct cpu_times *times = mem_alloc(count, sizeof(*times));
    struct cpu *cpus = interval ? ARENA_NEW(&interval->arena, struct cpu, count) : NULL;

    procfs_read_cpu_times(&rows->stat, times, count);
    for (size_t i = 0; i < count; i++) {
        struct cpu_baseline *before = &rows->baselines.items[i];
        struct cpu_baseline now = {.steal_ns = times[i].steal_ns,
                                   .online = cpu_list_contains(online, (int)i)};

        if (records->is_polled)
            now.reading.state.busy_ns = times[i].busy_ns;
        else
            records->ops->read_cpu(records, (int)i, &now.reading);
        extend_to_cut(&now.reading.state, cut_ns);
        if (interval && now.online) {
            cpus[interval->cpu_count] = make_row(interval, events, &now, before);
            if (records->is_polled)
                cpus[interval->cpu_count].usage = NULL;
            cpus[interval->cpu_count++].number = i;
            interval->cpus = cpus;
        }
        *before = now;
    }
    free(times);
}

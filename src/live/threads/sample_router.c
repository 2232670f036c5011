// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/threads/sample_router.h"

#include "base/clock.h"

void sample_router_deinit(struct sample_router *router)
{
    text_assign(&router->note, NULL);
}

static const struct text *describe(struct thread_table *thread_table, const struct sampler *sampler)
{
    const struct sample_scope *scope = sampler_scope(sampler);
    const char *how = sampler_event(sampler)->note;
    char *line;

    if (scope->pid || scope->tid)
        line = mem_printf("sampling %s %d: %s", scope->tid ? "thread" : "process",
                          scope->tid ?: scope->pid, how);
    else if (scope->cgroup_id)
        line = mem_printf(
            "sampling cgroup %s: %s",
            text_chars(cgroup_tree_path(&thread_table->scope.cgroups, scope->cgroup_id)), how);
    else
        line = mem_printf("sampling %s", how);

    const struct text *note = text_from(line);
    free(line);
    return note;
}

void sample_router_switch(struct sample_router *router, struct thread_table *thread_table,
                          const struct sampler *sampler)
{
    sample_router_deinit(router);
    VECTOR_FOR_EACH (process, &thread_table->processes) {
        VECTOR_FOR_EACH (thread, &(*process)->threads) {
            (*thread)->attribution.is_sampled = false;
            (*thread)->attribution.owed_ns[KIND_RUN] = 0;
        }
    }
    if (!sampler)
        return;
    router->note = describe(thread_table, sampler);
    router->scope = *sampler_scope(sampler);
    router->since_ns = 0;
}

// Those that ran in this interval, or still wait for the samples of an earlier one, by tid.
static void index_threads(const struct sample_router *router, struct thread_table *thread_table,
                          struct table *out)
{
    const struct sample_scope *scope = &router->scope;
    struct table cgroups = {0};

    table_add(&cgroups, scope->cgroup_id, thread_table);
    VECTOR_FOR_EACH (process, &thread_table->processes) {
        if (scope->pid && scope->pid != (*process)->facts.pid)
            continue;
        VECTOR_FOR_EACH (item, &(*process)->threads) {
            struct tracked_thread *thread = *item;

            if (!thread->active && !thread->attribution.owed_ns[KIND_RUN])
                continue;
            thread->attribution.is_sampled =
                (!scope->tid || scope->tid == thread->tid) &&
                (!scope->cgroup_id ||
                 cgroup_tree_is_below(&thread_table->scope.cgroups, thread->cgroup_id, &cgroups));
            if (thread->attribution.is_sampled)
                table_add(out, thread->tid, thread);
        }
    }
    table_deinit(&cgroups);
}

// A tid can pass to another thread within one interval.
static bool lived_at(const void *value, const void *time_ns)
{
    const struct tracked_thread *thread = value;
    uint64_t at_ns = *(const uint64_t *)time_ns;

    return thread->enrolled_ns <= at_ns && (!thread->exited || at_ns <= thread->state.since_ns);
}

uint64_t sample_router_hand_out(struct sample_router *router, struct thread_table *thread_table,
                                struct sample_list *samples, uint64_t cut_ns)
{
    struct sample_list later = {0};
    struct table threads = {0};
    uint64_t orphans = 0;

    if (router->note)
        index_threads(router, thread_table, &threads);
    router->since_ns = router->since_ns ?: thread_table->scope.interval_start_ns;
    VECTOR_FOR_EACH (sample, samples) {
        struct tracked_thread *thread =
            table_find(&threads, sample->tid, lived_at, &sample->time_ns);
        struct run_sample copy = *sample;

        if (!router->note || sample->time_ns <= router->since_ns)
            continue;
        if (sample->time_ns > cut_ns) {
            sample_list_add(&later, copy);
        } else if (thread) {
            sample_list_add(&thread->attribution.samples, copy);
            thread_table_touch(thread_table, thread, cut_ns);
        } else {
            orphans++;
            continue;
        }
        sample->stack = NULL;
    }
    sample_list_deinit(samples);
    *samples = later;
    table_deinit(&threads);
    return orphans;
}

size_t sample_router_notes(struct sample_router *router, struct thread_table *thread_table,
                           const struct sampler_losses *losses, const struct text **out)
{
    size_t count = 0;

    if (losses->throttles != router->throttles)
        out[count++] = text_intern_string(
            &thread_table->names,
            "the kernel throttled sampling, which counts as lost events; lower -F");
    router->throttles = losses->throttles;
    if (router->note)
        out[count++] = router->note;
    return count;
}

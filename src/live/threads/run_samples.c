// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/threads/run_samples.h"

#include "base/clock.h"

void sampled_deinit(struct sampled *sampled)
{
    text_assign(&sampled->note, NULL);
}

static const struct text *describe(struct thread_table *thread_table, const struct sampler *sampler)
{
    const struct sample_choice *choice = sampler_choice(sampler);
    const char *how = sampler_event(sampler)->note;
    char *line;

    if (choice->pid || choice->tid)
        line = mem_printf("sampling %s %d: %s", choice->tid ? "thread" : "process",
                          choice->tid ?: choice->pid, how);
    else if (choice->cgroup_id)
        line = mem_printf("sampling cgroup %s: %s",
                          text_chars(cgroup_tree_path(&thread_table->cgroups, choice->cgroup_id)),
                          how);
    else
        line = mem_printf("sampling %s", how);

    const struct text *note = text_from(line);
    free(line);
    return note;
}

void sampled_switch(struct sampled *sampled, struct thread_table *thread_table,
                    const struct sampler *sampler)
{
    sampled_deinit(sampled);
    VECTOR_FOR_EACH (process, &thread_table->processes) {
        VECTOR_FOR_EACH (thread, &(*process)->threads) {
            (*thread)->attribution.is_sampled = false;
            (*thread)->attribution.owed_ns[KIND_RUN] = 0;
        }
    }
    if (!sampler)
        return;
    sampled->note = describe(thread_table, sampler);
    sampled->choice = *sampler_choice(sampler);
    sampled->since_ns = 0;
}

// Those that ran in this interval, or still wait for the samples of an earlier one, by tid.
static void index_threads(const struct sampled *sampled, struct thread_table *thread_table,
                          struct table *out)
{
    const struct sample_choice *choice = &sampled->choice;
    struct table cgroups = {0};

    table_add(&cgroups, choice->cgroup_id, thread_table);
    VECTOR_FOR_EACH (process, &thread_table->processes) {
        if (choice->pid && choice->pid != (*process)->facts.pid)
            continue;
        VECTOR_FOR_EACH (item, &(*process)->threads) {
            struct tracked_thread *thread = *item;

            if (!thread->active && !thread->attribution.owed_ns[KIND_RUN])
                continue;
            thread->attribution.is_sampled =
                (!choice->tid || choice->tid == thread->tid) &&
                (!choice->cgroup_id ||
                 cgroup_tree_is_below(&thread_table->cgroups, thread->cgroup_id, &cgroups));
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

uint64_t sampled_hand_out(struct sampled *sampled, struct thread_table *thread_table,
                          struct sample_list *samples, uint64_t cut_ns)
{
    struct sample_list later = {0};
    struct table threads = {0};
    uint64_t orphans = 0;

    if (sampled->note)
        index_threads(sampled, thread_table, &threads);
    sampled->since_ns = sampled->since_ns ?: thread_table->interval_start_ns;
    VECTOR_FOR_EACH (sample, samples) {
        struct tracked_thread *thread =
            table_find(&threads, sample->tid, lived_at, &sample->time_ns);
        struct run_sample copy = *sample;

        if (!sampled->note || sample->time_ns <= sampled->since_ns)
            continue;
        if (sample->time_ns > cut_ns) {
            sample_list_add(&later, copy);
        } else if (thread) {
            sample_list_add(&thread->attribution.samples, copy);
            thread_table_stir(thread_table, thread, cut_ns);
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

size_t sampled_notes(struct sampled *sampled, struct thread_table *thread_table,
                     const struct sampler_losses *losses, const struct text **out)
{
    size_t count = 0;

    if (losses->throttles != sampled->throttles)
        out[count++] = text_intern_string(
            &thread_table->names,
            "the kernel throttled sampling, which counts as lost events; lower -F");
    sampled->throttles = losses->throttles;
    if (sampled->note)
        out[count++] = sampled->note;
    return count;
}

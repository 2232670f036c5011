// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/threads/region_passes.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "collect/region_probes.h"
#include "live/threads/tracked.h"
#include "model/region_sums.h"
#include "perf/transient.h"
#include "regions/probe.h"

#define MAX_SEARCHED_TARGETS 64
// Each process that probes are confined to needs a set of its own.
#define MAX_CONFINED_PROBES 64
#define TRIAL_ROUNDS 8
#define TRIAL_HITS 16

// Two functions to time a probe on: the kernel emulates the first instruction of one, and has to
// single-step that of the other.
#ifdef __x86_64__
#define TRIAL_CODE "region_trial_emulated: nop; ret\nregion_trial_stepped: mov %rdi, %rax; ret\n"
#else
#define TRIAL_CODE "region_trial_emulated: ret\nregion_trial_stepped: mov x1, x0; ret\n"
#endif
__asm__(".pushsection .text\n.balign 4\n.globl region_trial_emulated, region_trial_stepped\n"
        ".hidden region_trial_emulated, region_trial_stepped\n" TRIAL_CODE ".popsection");
void region_trial_emulated(void) __attribute__((visibility("hidden")));
void region_trial_stepped(void) __attribute__((visibility("hidden")));

struct planned_region {
    const struct text *name;
    struct probe_plan plan;
};

struct pid_list {
    VECTOR(pid_t) pids;
};

struct region_passes {
    struct thread_table *thread_table;
    struct region_probes *probes;
    VECTOR(struct planned_region) planned;
    VECTOR(const struct text *) notes;
    VECTOR(struct region_sums) reported; // by record
    uint64_t hit_ns[2];                  // by whether the instruction is stepped
    uint64_t missed;
    bool needs_probes;        // a transient error has kept them from being placed anew
    struct pid_list confined; // the processes that have the probes; empty for all
};

static int blame(const struct planned_region *region, int status, struct error *error)
{
    struct error cause = *error;

    return error_set(error, status, "region %.100s: %s", region->name->chars, cause.message);
}

// Before its first cut, the thread table does not know a thread's cgroup.
static bool is_watched_now(const struct thread_table *thread_table,
                           const struct tracked_thread *thread)
{
    struct tracked_thread now = *thread;
    struct thread_reading reading;

    if (thread->exited || !thread_table->records->ops->read_thread(thread_table->records,
                                                                   thread->slot, false, &reading))
        return false;
    now.cgroup_id = reading.state.cgroup_id;
    return tracked_is_watched(&thread_table->scope, &now);
}

static struct pid_list watched_pids(const struct thread_table *thread_table)
{
    struct pid_list list = {0};

    VECTOR_FOR_EACH (process, &thread_table->processes) {
        bool watched = false;

        VECTOR_FOR_EACH (thread, &(*process)->threads)
            watched |= is_watched_now(thread_table, *thread);
        if (watched && list.pids.count < MAX_SEARCHED_TARGETS)
            VECTOR_PUSH(&list.pids, (*process)->facts.pid);
    }
    return list;
}

static int plan(struct region_passes *regions, const char *spec, const struct pid_list *targets,
                struct error *error)
{
    struct planned_region region = {.name = text_from(spec)};
    int status =
        probe_plan_init(&region.plan, spec,
                        (struct probe_targets){targets->pids.items, targets->pids.count}, error);

    VECTOR_PUSH(&regions->planned, region);
    if (status)
        return blame(&region, status, error);
    if (region.plan.leaves_early)
        VECTOR_PUSH(&regions->notes,
                    text_printf("region %s: a tail call through a pointer or to another file ends "
                                "a pass, and is not part of it",
                                spec));
    if (region.plan.is_unused && targets->pids.count < MAX_SEARCHED_TARGETS)
        VECTOR_PUSH(&regions->notes,
                    text_printf("region %s: no watched process had loaded %s at the start; it "
                                "counts only once one does",
                                spec, region.plan.path));
    if (region.plan.shared_name)
        VECTOR_PUSH(&regions->notes,
                    text_printf("region %s: equal functions share this code, %.200s, and calls of "
                                "any of them count; link without --icf to tell them apart",
                                spec, region.plan.shared_name->chars));
    if (region.plan.has_namesakes)
        VECTOR_PUSH(&regions->notes,
                    text_printf("region %s: several files have that name; only the one in process "
                                "%d is probed",
                                spec, region.plan.owner));
    return 0;
}

static int attach_plan(struct region_passes *regions, const struct probe_plan *plan,
                       uint32_t number, pid_t pid, struct error *error)
{
    int status = 0;

    VECTOR_FOR_EACH (site, &plan->sites) {
        struct region_site action = {number, site->roles, regions->hit_ns[site->is_stepped],
                                     site->jump};
        struct uprobe_place place = {plan->file->fd, site->offset, site->semaphore_offset, pid};

        if (!status)
            status = region_probes_attach(regions->probes, &action, &place, error);
    }
    // A target that has just exited needs no probes.
    return status == -ESRCH ? 0 : status;
}

// A pass includes the end of one probe's hit and the start of the next: about one hit in all.
static int time_probe(struct region_passes *regions, bool stepped, struct error *error)
{
    void (*function)(void) = stepped ? region_trial_stepped : region_trial_emulated;
    struct probe_plan own;
    int status = probe_plan_init_own(&own, function, error);

    if (!status)
        status = attach_plan(regions, &own, REGION_MAX, getpid(), error);
    regions->hit_ns[stepped] = UINT64_MAX;
    for (int round = 0; !status && round < TRIAL_ROUNDS; round++) {
        uint64_t began_ns = clock_now_ns();

        for (int i = 0; i < TRIAL_HITS; i++)
            stepped ? region_trial_stepped() : region_trial_emulated();

        uint64_t each_ns = (clock_now_ns() - began_ns) / TRIAL_HITS;
        regions->hit_ns[stepped] = MIN(regions->hit_ns[stepped], each_ns);
    }
    probe_plan_deinit(&own);
    return status;
}

// The kernel can confine a probe to the memory of one thread's process, for as long as that thread
// lives, but not to a cgroup, a user or descendants. Empty if the filter is not that narrow.
static struct pid_list confining_pids(const struct region_passes *regions,
                                      const struct live_filter *live_filter)
{
    struct pid_list list = {0};
    size_t sites = 0;

    VECTOR_FOR_EACH (region, &regions->planned)
        sites += region->plan.sites.count;
    VECTOR_FOR_EACH (item, &regions->thread_table->processes) {
        const struct tracked_process *process = *item;
        bool chosen =
            !live_filter->children && table_get(&live_filter->processes, process->facts.serial);
        bool has_leader = false;

        VECTOR_FOR_EACH (thread, &process->threads) {
            chosen |= table_get(&live_filter->threads, (*thread)->serial) != NULL;
            has_leader |= (*thread)->tid == process->facts.pid && !(*thread)->exited;
        }
        if (!chosen)
            continue;
        if (!has_leader || (list.pids.count + 1) * sites > MAX_CONFINED_PROBES) {
            VECTOR_FREE(&list.pids);
            break;
        }
        VECTOR_PUSH(&list.pids, process->facts.pid);
    }
    return list;
}

// Takes over the list.
static int attach_all(struct region_passes *regions, struct pid_list confined, struct error *error)
{
    VECTOR_FREE(&regions->confined.pids);
    regions->confined = confined;
    VECTOR_FOR_EACH (region, &regions->planned) {
        uint32_t number = region - regions->planned.items;
        int status =
            confined.pids.count ? 0 : attach_plan(regions, &region->plan, number, -1, error);

        VECTOR_FOR_EACH (pid, &confined.pids)
            if (!status)
                status = attach_plan(regions, &region->plan, number, *pid, error);
        if (status)
            return blame(region, status, error);
    }
    return 0;
}

static void describe(const struct region_passes *regions, FILE *out)
{
    fprintf(out, "a probe takes %llu ns, or %llu ns if stepped; probes are in %s\n",
            (unsigned long long)regions->hit_ns[0], (unsigned long long)regions->hit_ns[1],
            regions->confined.pids.count ? "the chosen processes" : "every process");
    VECTOR_FOR_EACH (region, &regions->planned)
        VECTOR_FOR_EACH (site, &region->plan.sites)
            fprintf(out, "region %td: %s at %#llx%s\n", region - regions->planned.items + 1,
                    site->roles & (SITE_BEGIN | SITE_ENTER) ? "entry"
                    : site->roles & SITE_REPEAT             ? "loop"
                                                            : "exit",
                    (unsigned long long)site->address, site->is_stepped ? ", stepped" : "");
}

int region_passes_create(const struct region_passes_options *options,
                         struct thread_table *thread_table, const struct live_filter *live_filter,
                         struct region_passes **out, struct error *error)
{
    if (!options->count)
        return 0;

    struct region_passes *regions = NEW(struct region_passes);
    struct pid_list targets = {0};
    int status = 0;

    regions->thread_table = thread_table;
    // A command that has yet to start has only perftop's files.
    if (options->is_filtered)
        targets = watched_pids(thread_table);
    for (size_t i = 0; !status && i < options->count; i++)
        status = plan(regions, options->specs[i], &targets, error);
    VECTOR_FREE(&targets.pids);
    if (!status)
        status = region_probes_create(options->collector, &regions->probes, error);
    for (int stepped = 0; !status && stepped < 2; stepped++)
        status = time_probe(regions, stepped, error);
    if (!status)
        status = attach_all(regions, confining_pids(regions, live_filter), error);
    if (status) {
        region_passes_destroy(regions);
        return status;
    }
    if (options->diagnostics)
        describe(regions, options->diagnostics);
    *out = regions;
    return 0;
}

void region_passes_destroy(struct region_passes *regions)
{
    if (!regions)
        return;
    region_probes_destroy(regions->probes);
    VECTOR_FOR_EACH (region, &regions->planned) {
        text_unref(region->name);
        probe_plan_deinit(&region->plan);
    }
    VECTOR_FOR_EACH (note, &regions->notes)
        text_unref(*note);
    VECTOR_FREE(&regions->planned);
    VECTOR_FREE(&regions->notes);
    VECTOR_FREE(&regions->reported);
    VECTOR_FREE(&regions->confined.pids);
    free(regions);
}

size_t region_passes_note_count(const struct region_passes *regions)
{
    return regions ? regions->notes.count : 0;
}

const struct text *region_passes_note(const struct region_passes *regions, size_t index)
{
    return regions->notes.items[index];
}

int region_passes_follow_filter(struct region_passes *regions,
                                const struct live_filter *live_filter, struct error *error)
{
    if (!regions || !regions->confined.pids.count)
        return 0;
    region_probes_detach_all(regions->probes);
    return attach_all(regions, confining_pids(regions, live_filter), error);
}

void region_passes_cut(struct region_passes *regions)
{
    if (regions)
        region_probes_cut(regions->probes);
}

static struct passes take_passes(const struct event_list *events, const struct region_sums *now,
                                 struct region_sums *before)
{
    const struct region_totals *totals = &now->totals;
    struct region_totals *old = &before->totals;
    struct passes passes = {
        .count = now->count - before->count,
        .abandoned = now->abandoned - before->abandoned,
        .probes_ns = now->probes_ns - before->probes_ns,
        .usage = {.run_ns = totals->run_ns - old->run_ns,
                  .queued_ns = totals->queued_ns - old->queued_ns,
                  .blocked_ns = totals->blocked_ns - old->blocked_ns,
                  .switches = totals->switches - old->switches},
    };

    passes.wall_ns = usage_life_ns(&passes.usage);
    tracked_take_counts(&passes.usage, events, totals->counts, old->counts,
                        totals->unread_ns - old->unread_ns);
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++) {
        passes.lengths.buckets[i] = (uint32_t)(now->lengths[i] - before->lengths[i]);
        if (!passes.lengths.buckets[i])
            continue;

        // Around a cut, the longest length can be that of a pass of the neighbouring interval.
        uint64_t end_ns = i + 1 < HISTOGRAM_BUCKETS ? histogram_bucket_start_ns(i + 1) : UINT64_MAX;
        uint64_t longest_ns = MAX(now->longest_ns, histogram_bucket_start_ns(i));
        passes.lengths.longest_ns = MIN(longest_ns, MIN(end_ns - 1, passes.wall_ns));
    }
    *before = *now;
    return passes;
}

static void take_thread_sums(struct region_passes *regions, uint32_t index, struct region_sum *sum)
{
    struct region_sums *reported = &regions->reported.items[index], now;
    struct region_key key;

    if (!region_probes_key(regions->probes, index, &key) || key.region >= regions->planned.count)
        return;

    // One that the thread table has yet to meet has done nothing before the cut.
    const struct tracked_thread *thread =
        thread_table_find_thread(regions->thread_table, key.slot, key.generation);
    if (thread && thread->exited)
        region_probes_retire(regions->probes, index, &now);
    else if (!thread || !region_probes_read(regions->probes, index, &now))
        return;
    if (now.count != reported->count || now.abandoned != reported->abandoned)
        region_sum_add_thread(
            sum, key.region,
            &(struct region_thread){
                thread->serial, thread->process->facts.pid, thread->tid, thread->comm,
                take_passes(regions->thread_table->scope.events, &now, reported)});
    if (thread->exited)
        *reported = (struct region_sums){0};
}

static bool outlives_its_leader(const struct tracked_process *process)
{
    VECTOR_FOR_EACH (thread, &process->threads)
        if ((*thread)->exited && (*thread)->tid == process->facts.pid)
            return process->living_threads;
    return false;
}

// Confined probes stop firing when the thread that they were opened on exits.
static void widen_if_orphaned(struct region_passes *regions)
{
    struct error error;
    bool orphaned = false;

    VECTOR_FOR_EACH (pid, &regions->confined.pids)
        VECTOR_FOR_EACH (process, &regions->thread_table->processes)
            orphaned |= (*process)->facts.pid == *pid && outlives_its_leader(*process);
    if (!orphaned && !regions->needs_probes)
        return;
    region_probes_detach_all(regions->probes);
    if (orphaned)
        VECTOR_PUSH(
            &regions->notes,
            text_from("regions lack some passes: a main thread exited, and took the probes along"));

    int status = attach_all(regions, (struct pid_list){0}, &error);
    if (status && orphaned)
        VECTOR_PUSH(&regions->notes, text_from(error.message));
    regions->needs_probes = error_is_transient(status);
}

void region_passes_take(struct region_passes *regions, struct interval *interval)
{
    if (!regions)
        return;

    uint32_t extent = region_probes_extent(regions->probes);
    struct region_sum sum = {.row_limit = SIZE_MAX};

    VECTOR_FOR_EACH (region, &regions->planned)
        region_sum_add_name(&sum, region->name);
    while (regions->reported.count < extent)
        VECTOR_PUSH(&regions->reported, (struct region_sums){0});
    for (uint32_t index = 0; index < extent; index++)
        take_thread_sums(regions, index, &sum);
    region_sum_read(&sum, interval);
    region_sum_deinit(&sum);
    widen_if_orphaned(regions);
    if (!regions->missed && (regions->missed = region_probes_missed(regions->probes)))
        VECTOR_PUSH(&regions->notes,
                    text_printf("regions lack some passes: more than %d threads were in regions; "
                                "narrow the filter",
                                REGION_RECORDS));
}

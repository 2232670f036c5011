// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/total.h"

#include "base/hash.h"
#include "model/copy.h"
#include "model/sleeper.h"
#include "model/span_sum.h"
#include "model/tally.h"

struct process_row {
    struct process latest;
    size_t thread_count;  // that have rows of their own
    struct tally *folded; // the others; NULL for none
};

struct thread_row {
    struct tally tally;
    struct process_row *process;
    struct thread_row *next_exited;
    bool has_exited;
};

struct total {
    struct span_sum span;
    struct table cgroups;
    struct table threads;   // by serial
    struct table processes; // by serial
    struct table commands;  // process rows, by name and user
    struct thread_row *first_exited;
    struct thread_row *last_exited;
    size_t exited_count;
    bool overflowed;
    const struct text *exited_threads;
    const struct text *other_commands;
};

struct total *total_create(void)
{
    struct total *total = NEW(struct total);

    total->exited_threads = text_from("[exited threads]");
    total->other_commands = text_from("[other commands]");
    return total;
}

static void free_thread(struct thread_row *row)
{
    tally_deinit(&row->tally);
    free(row);
}

static void free_process(struct process_row *row)
{
    process_hold(&row->latest, NULL);
    if (row->folded)
        tally_deinit(row->folded);
    free(row->folded);
    free(row);
}

static void free_processes(struct table *table)
{
    struct process_row *row;

    TABLE_FOR_EACH (row, table)
        free_process(row);
    table_deinit(table);
}

void total_destroy(struct total *total)
{
    struct thread_row *row;

    if (!total)
        return;
    TABLE_FOR_EACH (row, &total->threads)
        free_thread(row);
    table_deinit(&total->threads);
    free_processes(&total->processes);
    free_processes(&total->commands);
    cgroup_table_deinit(&total->cgroups);
    span_sum_deinit(&total->span);
    text_unref(total->exited_threads);
    text_unref(total->other_commands);
    free(total);
}

static void fold_tally(struct total *total, struct process_row *into, struct tally *from,
                       struct arena *scratch)
{
    struct thread thread;

    tally_read(from, scratch, &thread);
    if (into->folded)
        thread.serial = into->folded->latest.serial;
    else
        into->folded = NEW(struct tally);
    thread.tid = 0;
    thread.comm = into->latest.folded_count ? into->latest.comm : total->exited_threads;
    thread.open_wait = 0;
    thread.open_since_ns = 0;
    tally_add(into->folded, &thread);
    total->overflowed |= into->folded->overflowed;
}

static bool is_command(const void *value, const void *wanted)
{
    const struct process *a = &((const struct process_row *)value)->latest, *b = wanted;

    return a->uid == b->uid && text_equal(a->comm, b->comm);
}

static uint64_t hash_command(const struct process *process)
{
    return hash_mix(text_hash(process->comm), process->uid);
}

static struct process_row *command_row(struct total *total, const struct process *process)
{
    struct process command = {
        .serial = process->serial,
        .uid = process->uid,
        .exited = true,
        .kernel = process->kernel,
        .comm = process->comm,
        .user = process->user,
        .started_realtime_ns = process->started_realtime_ns,
        .rss_bytes = UNKNOWN,
        .cgroup_id = process->cgroup_id,
    };
    struct process_row *row =
        table_find(&total->commands, hash_command(&command), is_command, &command);

    if (!row && total->commands.count >= TOTAL_MAX_COMMANDS) {
        command.comm = total->other_commands;
        command.uid = (uid_t)-1;
        command.user = NULL;
        command.kernel = false;
        row = table_find(&total->commands, hash_command(&command), is_command, &command);
    }
    if (!row) {
        row = NEW(struct process_row);
        process_hold(&row->latest, &command);
        table_add(&total->commands, hash_command(&command), row);
    }
    return row;
}

static void fold_oldest(struct total *total, struct arena *scratch)
{
    struct thread_row *thread = total->first_exited;
    struct process_row *process = thread->process;

    total->first_exited = thread->next_exited;
    total->exited_count--;
    fold_tally(total, process, &thread->tally, scratch);
    table_remove(&total->threads, thread->tally.latest.serial, thread);
    free_thread(thread);
    if (--process->thread_count || !process->latest.exited)
        return;

    struct process_row *command = command_row(total, &process->latest);

    command->latest.folded_count += MAX(process->latest.folded_count, 1);
    fold_tally(total, command, process->folded, scratch);
    table_remove(&total->processes, process->latest.serial, process);
    free_process(process);
}

void total_add_span(struct total *total, const struct interval *interval)
{
    struct arena scratch = {0};

    span_sum_add(&total->span, interval);
    if (total->exited_count > TOTAL_MAX_EXITED)
        span_sum_note(&total->span, "the earliest exited threads are folded into rows with id 0; "
                                    "a shorter span shows them");
    while (total->exited_count > TOTAL_MAX_EXITED)
        fold_oldest(total, &scratch);
    arena_deinit(&scratch);
    if (total->overflowed)
        span_sum_note(&total->span, "a thread has too many different stacks or wakers, so some "
                                    "time shows without them; a shorter span has them");
}

void total_add_cgroup(struct total *total, const struct cgroup *cgroup)
{
    cgroup_table_put(&total->cgroups, cgroup);
}

static struct process_row *process_row(struct total *total, uint64_t serial)
{
    struct process_row *row = table_get(&total->processes, serial);

    if (!row) {
        row = NEW(struct process_row);
        row->latest.serial = serial;
        table_add(&total->processes, serial, row);
    }
    return row;
}

void total_add_process(struct total *total, const struct process *process)
{
    process_hold(&process_row(total, process->serial)->latest, process);
}

void total_add_thread(struct total *total, uint64_t process_serial, const struct thread *thread)
{
    struct thread_row *row = table_get(&total->threads, thread->serial);

    if (!row) {
        row = NEW(struct thread_row);
        row->process = process_row(total, process_serial);
        row->process->thread_count++;
        table_add(&total->threads, thread->serial, row);
    }
    tally_add(&row->tally, thread);
    total->overflowed |= row->tally.overflowed;
    if (thread->exited && !row->has_exited) {
        row->has_exited = true;
        *(total->exited_count++ ? &total->last_exited->next_exited : &total->first_exited) = row;
        total->last_exited = row;
    }
}

void total_add_sleep(struct total *total, uint64_t thread_serial, uint64_t ns)
{
    struct thread_row *row = table_get(&total->threads, thread_serial);

    if (row)
        row->tally.slept_ns += ns;
}

void total_add(struct total *total, const struct interval *interval)
{
    struct sleep_test test = {.elapsed_ns = interval->elapsed_ns};

    FOR_EACH (cgroup, interval->cgroups, interval->cgroup_count)
        total_add_cgroup(total, cgroup);
    FOR_EACH (process, interval->processes, interval->process_count) {
        total_add_process(total, process);
        FOR_EACH (thread, process->threads, process->thread_count) {
            struct thread_row *row = table_get(&total->threads, thread->serial);
            const struct wait *open = row ? row->tally.open : NULL;

            if (open && sleeper_slept_on(&test, &row->tally.latest, &open->cause, thread))
                row->tally.slept_ns += interval->elapsed_ns;
            else
                total_add_thread(total, process->serial, thread);
        }
    }
    total_add_span(total, interval);
}

const struct interval *total_interval(struct total *total)
{
    if (!total->span.sum.session)
        return NULL;

    struct interval *interval = span_sum_read(&total->span);
    const struct table *with_folds[] = {&total->processes, &total->commands};
    struct placed_thread *placed = mem_alloc(
        total->threads.count + total->processes.count + total->commands.count, sizeof(*placed));
    size_t count = 0;
    struct thread_row *thread;
    struct process_row *process;

    TABLE_FOR_EACH (thread, &total->threads) {
        placed[count].process = &thread->process->latest;
        tally_read(&thread->tally, &interval->arena, &placed[count++].thread);
    }
    for (size_t i = 0; i < ARRAY_LEN(with_folds); i++) {
        TABLE_FOR_EACH (process, with_folds[i]) {
            if (!process->folded)
                continue;
            placed[count].process = &process->latest;
            tally_read(process->folded, &interval->arena, &placed[count++].thread);
        }
    }
    interval_place_threads(interval, placed, count);
    free(placed);
    cgroup_table_read(&total->cgroups, interval);
    return interval_seal(interval);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/totals/total.h"

#include "analysis/totals/sleeper.h"
#include "analysis/totals/span_total.h"
#include "analysis/totals/thread_total.h"
#include "base/hash.h"
#include "model/copy.h"

// A thread that has not exited may come back, so the row that it folds into cannot take its serial.
#define FIRST_MADE_SERIAL (UINT64_C(1) << 63)

struct process_row {
    struct process latest;
    size_t thread_count;         // that have rows of their own
    struct thread_total *folded; // the others; NULL for none
};

struct thread_row {
    struct thread_total sums;
    struct process_row *process;
    struct thread_row *next_exited;
    bool has_exited;
    bool listed; // only within total_fold_absent()
};

struct total {
    struct span_total span;
    struct table cgroups;
    struct table threads;   // by serial
    struct table processes; // by serial
    struct table commands;  // process rows, by name, user and kind of kill
    struct thread_row *first_exited;
    struct thread_row *last_exited;
    size_t max_exited;
    size_t max_details;
    size_t exited_count;
    size_t detail_count; // of all threads
    size_t place_count;  // ever made
    uint64_t made_serials;
    bool overflowed;
    const struct text *exited_threads;
    const struct text *other_commands;
};

struct total *total_create_within(size_t max_exited, size_t max_details)
{
    struct total *total = NEW(struct total);

    total->max_exited = max_exited;
    total->max_details = max_details;
    total->exited_threads = text_from("[exited threads]");
    total->other_commands = text_from("[other commands]");
    return total;
}

struct total *total_create(void)
{
    return total_create_within(TOTAL_MAX_EXITED, TOTAL_MAX_DETAILS);
}

static void free_thread(struct thread_row *row)
{
    thread_total_deinit(&row->sums);
    free(row);
}

static void free_process(struct process_row *row)
{
    process_hold(&row->latest, NULL);
    if (row->folded)
        thread_total_deinit(row->folded);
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
    span_total_deinit(&total->span);
    text_unref(total->exited_threads);
    text_unref(total->other_commands);
    free(total);
}

static uint64_t serial_for_fold(struct total *total, uint64_t serial, bool exited)
{
    return exited ? serial : FIRST_MADE_SERIAL + total->made_serials++;
}

static void add_to_sums(struct total *total, struct thread_total *sums, const struct thread *thread)
{
    size_t place_count = sums->place_count;

    total->detail_count -= sums->detail_count;
    sums->lacks_room = total->place_count >= TOTAL_MAX_PLACES;
    thread_total_add(sums, thread);
    total->place_count += sums->place_count - MIN(place_count, sums->place_count);
    total->detail_count += sums->detail_count;
    total->overflowed |= sums->overflowed;
}

static void fold_sums(struct total *total, struct process_row *into, struct thread_total *from,
                      struct arena *scratch)
{
    struct thread thread;

    thread_total_read(from, scratch, &thread);
    total->detail_count -= from->detail_count;
    if (into->folded) {
        thread.serial = into->folded->latest.serial;
    } else {
        thread.serial = serial_for_fold(total, thread.serial, thread.exited);
        into->folded = NEW(struct thread_total);
    }
    thread.tid = 0;
    thread.comm = into->latest.folded_count ? into->latest.comm : total->exited_threads;
    thread.name = NULL;
    thread.open_wait = 0;
    thread.open_since_ns = 0;
    add_to_sums(total, into->folded, &thread);
}

static bool is_command(const void *value, const void *wanted)
{
    const struct process *a = &((const struct process_row *)value)->latest, *b = wanted;

    return a->uid == b->uid && text_equal(a->comm, b->comm) &&
           ending_is_like(&a->ending, &b->ending);
}

static uint64_t hash_command(const struct process *process)
{
    return hash_mix(text_hash(process->comm), process->uid);
}

static struct process_row *command_row(struct total *total, const struct process *process)
{
    struct process command = {
        .uid = process->uid,
        .exited = true,
        .kernel = process->kernel,
        .comm = process->comm,
        .user = process->user,
        .started_realtime_ns = process->started_realtime_ns,
        .ending = ending_is_kill(&process->ending) ? process->ending : (struct ending){0},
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
        command.ending = (struct ending){0};
        row = table_find(&total->commands, hash_command(&command), is_command, &command);
    }
    if (!row) {
        command.serial = serial_for_fold(total, process->serial, process->exited);
        row = NEW(struct process_row);
        process_hold(&row->latest, &command);
        table_add(&total->commands, hash_command(&command), row);
    } else if (command.ending.realtime_ns > row->latest.ending.realtime_ns) {
        struct process later = row->latest;

        later.ending = command.ending;
        process_hold(&row->latest, &later);
    }
    return row;
}

static void fold_thread(struct total *total, struct thread_row *thread, struct arena *scratch)
{
    bool has_exited = thread->has_exited;
    struct process_row *process = thread->process;

    fold_sums(total, process, &thread->sums, scratch);
    table_remove(&total->threads, thread->sums.latest.serial, thread);
    free_thread(thread);
    if (--process->thread_count || (has_exited && !process->latest.exited))
        return;

    struct process_row *command = command_row(total, &process->latest);

    command->latest.folded_count += MAX(process->latest.folded_count, 1);
    fold_sums(total, command, process->folded, scratch);
    table_remove(&total->processes, process->latest.serial, process);
    free_process(process);
}

static void fold_oldest(struct total *total, struct arena *scratch)
{
    struct thread_row *thread = total->first_exited;

    total->first_exited = thread->next_exited;
    total->exited_count--;
    fold_thread(total, thread, scratch);
}

typedef VECTOR(struct thread_total *) sums_list;

// The caller frees the list.
static sums_list list_sums(const struct total *total)
{
    sums_list all = {0};
    struct thread_row *thread;
    struct process_row *process;

    TABLE_FOR_EACH (thread, &total->threads)
        VECTOR_PUSH(&all, &thread->sums);
    TABLE_FOR_EACH (process, &total->processes)
        if (process->folded)
            VECTOR_PUSH(&all, process->folded);
    TABLE_FOR_EACH (process, &total->commands)
        VECTOR_PUSH(&all, process->folded);
    return all;
}

static void fold_shorter_details(struct total *total)
{
    sums_list all = list_sums(total);
    struct length_counts lengths = {0};

    VECTOR_FOR_EACH (sums, &all)
        thread_total_count_details(*sums, &lengths);

    uint64_t median_ns = length_counts_median_ns(&lengths);

    total->detail_count = 0;
    VECTOR_FOR_EACH (sums, &all) {
        thread_total_fold_details(*sums, median_ns);
        total->detail_count += (*sums)->detail_count;
    }
    total->overflowed = true;
    VECTOR_FREE(&all);
}

static int compare_rows(const void *a, const void *b)
{
    return COMPARE((*(struct thread_row *const *)a)->sums.latest.serial,
                   (*(struct thread_row *const *)b)->sums.latest.serial);
}

static void fold_absent_threads(struct total *total, const struct interval *latest)
{
    VECTOR(struct thread_row *) absent = {0};
    struct arena scratch = {0};
    struct thread_row *row;

    FOR_EACH (process, latest->processes, latest->process_count)
        FOR_EACH (thread, process->threads, process->thread_count)
            if ((row = table_get(&total->threads, thread->serial)))
                row->listed = true;
    TABLE_FOR_EACH (row, &total->threads) {
        if (!row->listed && !row->has_exited)
            VECTOR_PUSH(&absent, row);
        row->listed = false;
    }
    // So that the result does not depend on how the table was filled.
    VECTOR_SORT(&absent, compare_rows);
    VECTOR_FOR_EACH (each, &absent)
        fold_thread(total, *each, &scratch);
    VECTOR_FREE(&absent);
    arena_deinit(&scratch);
    span_total_note(&total->span, "threads that left the filter are folded into rows with id 0, as "
                                  "if they had exited; a shorter span shows them");
}

static void move_processes(const struct table *processes, const struct table *successors)
{
    struct process_row *row;

    TABLE_FOR_EACH (row, processes)
        row->latest.cgroup_id = cgroup_table_successor(successors, row->latest.cgroup_id);
}

static void fold_absent_cgroups(struct total *total, const struct interval *latest)
{
    sums_list all = list_sums(total);
    struct table successors = {0};

    cgroup_table_prune(&total->cgroups, latest, TOTAL_MAX_ABSENT_CGROUPS / 2, &successors);
    total->detail_count = 0;
    VECTOR_FOR_EACH (sums, &all) {
        thread_total_move_cgroups(*sums, &successors);
        total->detail_count += (*sums)->detail_count;
    }
    move_processes(&total->processes, &successors);
    move_processes(&total->commands, &successors);
    table_deinit(&successors);
    VECTOR_FREE(&all);
    span_total_note(&total->span, "the oldest cgroups that went out of use are folded into their "
                                  "parents; a shorter span shows them");
}

static bool has_many_absent_threads(const struct total *total, size_t thread_count)
{
    return total->threads.count - total->exited_count > thread_count + TOTAL_MAX_ABSENT;
}

static bool has_many_absent_cgroups(const struct total *total, size_t cgroup_count)
{
    return total->cgroups.count > cgroup_count + TOTAL_MAX_ABSENT_CGROUPS;
}

bool total_has_many_absent(const struct total *total, size_t thread_count, size_t cgroup_count)
{
    return has_many_absent_threads(total, thread_count) ||
           has_many_absent_cgroups(total, cgroup_count);
}

void total_fold_absent(struct total *total, const struct interval *latest)
{
    size_t thread_count = 0;

    FOR_EACH (process, latest->processes, latest->process_count)
        thread_count += process->thread_count;
    if (has_many_absent_threads(total, thread_count))
        fold_absent_threads(total, latest);
    if (has_many_absent_cgroups(total, latest->cgroup_count))
        fold_absent_cgroups(total, latest);
}

void total_add_span(struct total *total, const struct interval *interval)
{
    struct arena scratch = {0};

    span_total_add(&total->span, interval);
    if (total->exited_count > total->max_exited)
        span_total_note(&total->span, "the earliest exited threads are folded into rows with id 0; "
                                      "a shorter span shows them");
    while (total->exited_count > total->max_exited)
        fold_oldest(total, &scratch);
    arena_deinit(&scratch);
    if (total->detail_count > total->max_details + total->threads.count)
        fold_shorter_details(total);
    if (total->overflowed)
        span_total_note(&total->span, "there are too many different stacks, objects and wakers, so "
                                      "the briefest show without them; a shorter span has them");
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
    add_to_sums(total, &row->sums, thread);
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
        row->sums.slept_ns += ns;
}

static bool slept_on(struct sleep_test *test, const struct thread_total *sums,
                     const struct thread *thread)
{
    if (!sums->open)
        return false;

    struct cause cause = sums->open->wait.cause;

    cause.holder = sums->holder;
    return sleeper_slept_on(test, &sums->latest, &cause, thread);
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

            if (row && slept_on(&test, &row->sums, thread))
                row->sums.slept_ns += interval->elapsed_ns;
            else
                total_add_thread(total, process->serial, thread);
        }
    }
    total_add_span(total, interval);
    total_fold_absent(total, interval);
}

size_t total_size(const struct total *total)
{
    return total->threads.count + total->detail_count;
}

const struct interval *total_interval(struct total *total)
{
    if (!total->span.sum.session)
        return NULL;

    struct interval *interval = span_total_read(&total->span);
    const struct table *with_folds[] = {&total->processes, &total->commands};
    struct placed_thread *placed = mem_alloc(
        total->threads.count + total->processes.count + total->commands.count, sizeof(*placed));
    size_t count = 0;
    struct thread_row *thread;
    struct process_row *process;

    TABLE_FOR_EACH (thread, &total->threads) {
        placed[count].process = &thread->process->latest;
        thread_total_read(&thread->sums, &interval->arena, &placed[count++].thread);
    }
    for (size_t i = 0; i < ARRAY_LEN(with_folds); i++) {
        TABLE_FOR_EACH (process, with_folds[i]) {
            if (!process->folded)
                continue;
            placed[count].process = &process->latest;
            thread_total_read(process->folded, &interval->arena, &placed[count++].thread);
        }
    }
    interval_place_threads(interval, placed, count);
    free(placed);
    cgroup_table_read(&total->cgroups, interval);
    return interval_seal(interval);
}

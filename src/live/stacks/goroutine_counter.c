// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/stacks/goroutine_counter.h"

#include <errno.h>
#include <math.h>
#include <signal.h>

#include "base/clock.h"
#include "runtimes/runtime.h"
#include "verdicts/classify.h"

// Of the whole budget.
#define SHARE 0.25
#define BURST_NS (100.0 * NS_PER_MS)
#define GROUPS_PER_PROCESS 64

struct go_process {
    pid_t pid;
    bool is_due;
    uint64_t counted_ns;
    struct goroutine_list groups;
};

struct tally {
    struct trace *trace; // a reference; NULL for those that run
    struct cause cause;  // with a reference to its stack
    bool is_system;
    double count;
};

struct headcount {
    const struct goroutine_sources *sources;
    struct space *space;
    struct table tallies; // by trace and state
};

static void process_destroy(void *value)
{
    goroutine_list_deinit(&((struct go_process *)value)->groups);
    free(value);
}

void goroutine_counter_deinit(struct goroutine_counter *counter)
{
    table_deinit_with(&counter->by_pid, process_destroy);
}

void goroutine_counter_meet(struct goroutine_counter *counter, pid_t pid)
{
    if (table_get(&counter->by_pid, pid))
        return;

    struct go_process *process = NEW(struct go_process);
    *process = (struct go_process){pid, .is_due = true};
    table_add(&counter->by_pid, pid, process);
}

void goroutine_counter_outdate(struct goroutine_counter *counter, pid_t pid)
{
    struct go_process *process = table_get(&counter->by_pid, pid);

    if (process)
        process->is_due = true;
}

static void explain(const struct headcount *count, enum goroutine_state state, struct tally *tally)
{
    struct trace_names names;

    trace_names(tally->trace, NAMING_NOW, &names);

    const struct stack *stack =
        stack_create(&(struct stack_parts){names.frames, names.count, .cut = names.cut});
    const struct rule_outcome *outcome = go_classify(stack);
    struct judgement judgement = {outcome->reason, outcome->verdict, .detail = outcome->detail};

    tally->is_system = go_is_system_goroutine(stack);
    tally->cause = (struct cause){stack, .kind = KIND_QUEUED, .reason = REASON_WAKEUP};
    if (state == GOROUTINE_RUNNABLE)
        return;
    classify_by_user_rules(count->sources->user_rules, stack, &judgement);
    tally->cause = (struct cause){stack, .reason = judgement.reason, .detail = judgement.detail};
    cause_set_verdict(&tally->cause, judgement.verdict);
}

static bool add_goroutine(void *context, const struct goroutine *goroutine)
{
    struct headcount *count = context;
    struct trace *trace =
        goroutine->state == GOROUTINE_RUNNING
            ? NULL
            : space_unwind_from(count->space, &goroutine->registers, &goroutine->stack);
    uint64_t key = (uintptr_t)trace + goroutine->state;
    struct tally *tally = table_get(&count->tallies, key);

    if (tally) {
        trace_unref(trace);
    } else {
        tally = NEW(struct tally);
        *tally = (struct tally){trace, .cause.kind = KIND_RUN};
        if (trace)
            explain(count, goroutine->state, tally);
        table_add(&count->tallies, key, tally);
    }
    tally->count += goroutine->weight;
    tally->cause.estimated |= goroutine->weight != 1;
    return cause_verdict(&tally->cause) == VERDICT_STALLED && tally->cause.kind == KIND_BLOCKED;
}

static void tally_destroy(void *value)
{
    struct tally *tally = value;

    trace_unref(tally->trace);
    stack_unref(tally->cause.stack);
    free(tally);
}

// False if it is no Go process any more.
static bool count_process(struct go_process *process, const struct goroutine_sources *sources)
{
    struct headcount count = {sources,
                              .space = mappings_space_at(sources->mappings, process->pid,
                                                         process->pid, sources->mappings_ns, true)};
    const struct reader_type *type = runtime_processes_type(sources->processes, count.space);
    const struct tally *tally;
    struct runtime_reader *reader;

    if (!type || !type->visit_goroutines)
        return !count.space;
    if (!runtime_processes_enter(sources->processes, count.space, process->pid, NULL, &reader) &&
        type->visit_goroutines(reader, add_goroutine, &count)) {
        goroutine_list_deinit(&process->groups);
        TABLE_FOR_EACH (tally, &count.tallies)
            if (!tally->is_system)
                goroutine_list_add(&process->groups,
                                   &(struct goroutine_group){
                                       process->pid, (uint32_t)lround(tally->count), tally->cause});
        goroutine_list_settle(&process->groups, GROUPS_PER_PROCESS);
        process->is_due = false;
    }
    table_deinit_with(&count.tallies, tally_destroy);
    return true;
}

static bool drop_if_gone(void *value, void *unused)
{
    const struct go_process *process = value;
    bool is_gone = !process->pid || (kill(process->pid, 0) < 0 && errno == ESRCH);

    (void)unused;
    if (is_gone)
        process_destroy(value);
    return is_gone;
}

static int compare_ages(const void *a, const void *b)
{
    return COMPARE((*(struct go_process *const *)a)->counted_ns,
                   (*(struct go_process *const *)b)->counted_ns);
}

void goroutine_counter_renew(struct goroutine_counter *counter,
                             const struct goroutine_sources *sources, bool is_unbudgeted)
{
    VECTOR(struct go_process *) due = {0};
    struct go_process *process;

    if (!counter->by_pid.count)
        return;

    uint64_t now_ns = clock_now_ns();
    counter->spent_ns = MAX(
        counter->spent_ns - SHARE * sources->cpu_share * (double)(now_ns - counter->renewed_ns), 0);
    counter->renewed_ns = now_ns;
    TABLE_FOR_EACH (process, &counter->by_pid)
        if (process->is_due)
            VECTOR_PUSH(&due, process);
    VECTOR_SORT(&due, compare_ages);
    VECTOR_FOR_EACH (each, &due) {
        if (counter->spent_ns > BURST_NS && !is_unbudgeted)
            break;
        (*each)->counted_ns = clock_now_ns();
        if (!count_process(*each, sources))
            (*each)->pid = 0;
        // By the wall clock, since the helper does much of the work.
        counter->spent_ns += MIN((double)(clock_now_ns() - (*each)->counted_ns), BURST_NS);
    }
    VECTOR_FREE(&due);
    table_sweep(&counter->by_pid, drop_if_gone, NULL);
}

void goroutine_counter_read(const struct goroutine_counter *counter, struct goroutine_list *out)
{
    const struct go_process *process;

    goroutine_list_deinit(out);
    TABLE_FOR_EACH (process, &counter->by_pid) {
        VECTOR_FOR_EACH (group, &process->groups) {
            goroutine_list_add(out, group);
            out->items[out->count - 1].cause.estimated |= process->is_due;
        }
    }
}

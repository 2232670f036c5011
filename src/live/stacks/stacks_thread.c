// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/stacks/stacks_thread.h"

#include <errno.h>
#include <unistd.h>

#include "base/background.h"
#include "base/clock.h"
#include "live/stacks/stacks_loop.h"

#define STUCK_NS (5 * NS_PER_S)
#define STOP_NS (500 * NS_PER_MS)
#define MAX_PENDING_PIDS 65536

void stacks_results_deinit(struct stacks_results *results)
{
    VECTOR_FOR_EACH (resolved, &results->resolved_waits)
        resolved_wait_deinit(resolved);
    VECTOR_FREE(&results->resolved_waits);
    sample_list_deinit(&results->samples);
    text_unref(results->files_note);
    text_unref(results->current_files_note);
    census_unref(results->census);
    text_unref(results->runtimes_note);
    goroutine_list_deinit(&results->goroutines);
}

static void discard_request(void *message)
{
    struct stacks_request *request = message;

    VECTOR_FREE(&request->flush.targets);
    VECTOR_FREE(&request->flush.active);
    sampler_destroy(request->sampler);
    text_unref(request->annotate.function);
    text_unref(request->user_rules.stall);
    text_unref(request->user_rules.idle);
}

static void discard_results(void *results)
{
    stacks_results_deinit(results);
}

static void discard_annotation(void *answer)
{
    annotation_unref(((struct annotation_answer *)answer)->annotation);
}

static void release(struct stacks_thread *stacks)
{
    channel_destroy(stacks->requests, discard_request);
    channel_destroy(stacks->results, discard_results);
    channel_destroy(stacks->flushed, NULL);
    channel_destroy(stacks->annotations, discard_annotation);
    text_unref(stacks->asked.function);
    text_unref(stacks->annotating.function);
    annotation_unref(stacks->annotation);
    sampler_destroy(stacks->sampler);
    census_keeper_deinit(&stacks->census_keeper);
    symbolizer_deinit(&stacks->symbolizer);
    free(stacks);
}

int stacks_thread_create(struct capture_source *captures, FILE *diagnostics, double cpu_share,
                         struct stacks_thread **out, struct error *error)
{
    struct stacks_thread *stacks = NEW(struct stacks_thread);

    stacks->captures = captures;
    stacks->hooks = captures->ops->hooks;
    stacks->interval_ns = NS_PER_S;
    sem_init(&stacks->has_forked, 0, 0);
    budget_init(&stacks->budget, cpu_share, clock_now_ns(),
                clock_read_ns(CLOCK_PROCESS_CPUTIME_ID));

    int status = symbolizer_init(&stacks->symbolizer, captures, diagnostics, error);
    if (!status)
        status = channel_create(sizeof(struct stacks_request), 1, &stacks->requests, error);
    if (!status)
        status = channel_create(sizeof(struct stacks_results), 1, &stacks->results, error);
    if (!status)
        status = channel_create(sizeof(uint64_t), 1, &stacks->flushed, error);
    if (!status)
        status = channel_create(sizeof(struct annotation_answer), 1, &stacks->annotations, error);
    if (!status)
        status = background_start_collecting(&stacks->thread, stacks_loop_run, stacks, error);
    if (!status)
        TEMP_FAILURE_RETRY(sem_wait(&stacks->has_forked));
    if (status)
        release(stacks);
    else
        *out = stacks;
    return status;
}

static bool await_flush(struct stacks_thread *stacks, uint64_t number, uint64_t deadline_ns)
{
    while (stacks->acknowledged_flush < number)
        if (!channel_receive_by(stacks->flushed, &stacks->acknowledged_flush, deadline_ns))
            return false;
    return true;
}

bool stacks_thread_destroy(struct stacks_thread *stacks)
{
    atomic_store(&stacks->stopping, true);
    // Any request wakes it.
    channel_send(stacks->requests, &(struct stacks_request){0});
    if (!await_flush(stacks, STOPPED, clock_now_ns() + STOP_NS)) {
        pthread_detach(stacks->thread);
        return false;
    }
    pthread_join(stacks->thread, NULL);
    release(stacks);
    return true;
}

bool stacks_thread_names_kernel(const struct stacks_thread *stacks)
{
    return stacks->symbolizer.kernel.available;
}

uint64_t stacks_thread_self_cpu_ns(const struct stacks_thread *stacks)
{
    return stacks_loop_self_cpu_ns(stacks);
}

void stacks_thread_set_sampler(struct stacks_thread *stacks, struct sampler *sampler)
{
    struct stacks_request *request = channel_begin_amend(stacks->requests);
    struct sampler *replaced = request->sampler;

    request->changes_sampler = true;
    request->sampler = sampler;
    channel_end_amend(stacks->requests);
    sampler_destroy(replaced);
}

void stacks_thread_flush(struct stacks_thread *stacks, struct flush_request *flush)
{
    struct stacks_request *request = channel_begin_amend(stacks->requests);

    // It replaces a flush that has not begun, since the new targets include all that still matter.
    flush->cpus_changed |= request->flush.cpus_changed;
    flush->census = MAX(flush->census, request->flush.census);
    VECTOR_FOR_EACH (pid, &request->flush.active)
        if (flush->active.count < MAX_PENDING_PIDS)
            VECTOR_PUSH(&flush->active, *pid);
    VECTOR_FREE(&request->flush.active);
    VECTOR_FREE(&request->flush.targets);
    request->flush = *flush;
    request->flush_number = ++stacks->requested_flush;
    channel_end_amend(stacks->requests);
    *flush = (struct flush_request){0};
}

bool stacks_thread_await(struct stacks_thread *stacks, uint64_t deadline_ns)
{
    uint64_t progress = UINT64_MAX;

    while (
        !await_flush(stacks, stacks->requested_flush, deadline_ns ?: clock_now_ns() + STUCK_NS)) {
        uint64_t before = progress;

        progress = atomic_load(&stacks->progress);
        if (deadline_ns || progress == before)
            return false;
    }
    return true;
}

void stacks_thread_take_results(struct stacks_thread *stacks, struct stacks_results *results)
{
    struct stacks_results ready;

    results->unsymbolized_stacks = 0;
    text_assign(&results->files_note, results->current_files_note);
    if (!channel_receive(stacks->results, &ready))
        return;
    VECTOR_FOR_EACH (resolved, &ready.resolved_waits)
        VECTOR_PUSH(&results->resolved_waits, *resolved);
    ready.resolved_waits.count = 0;
    sample_list_move(&results->samples, &ready.samples);
    results->unsymbolized_stacks = ready.unsymbolized_stacks;
    if (ready.files_note)
        text_assign(&results->files_note, ready.files_note);
    text_assign(&results->current_files_note, ready.current_files_note);
    results->status = ready.status;
    census_unref(results->census);
    results->census = census_ref(ready.census);
    text_assign(&results->runtimes_note, ready.runtimes_note);
    goroutine_list_deinit(&results->goroutines);
    results->goroutines = ready.goroutines;
    ready.goroutines = (struct goroutine_list){0};
    stacks_results_deinit(&ready);
}

const struct annotation *stacks_thread_annotate(struct stacks_thread *stacks, const char *function,
                                                pid_t pid, uint64_t patience_ns)
{
    const struct text *wanted = text_from(function);
    struct annotation_target *asked = &stacks->asked;
    struct annotation_answer answer;
    uint64_t deadline_ns = 0;

    if (!text_equal(wanted, asked->function) || pid != asked->pid) {
        struct stacks_request *request = channel_begin_amend(stacks->requests);

        text_unref(request->annotate.function);
        request->annotate = (struct annotation_target){++asked->number, text_ref(wanted), pid};
        channel_end_amend(stacks->requests);
        text_assign(&asked->function, wanted);
        asked->pid = pid;
        annotation_unref(stacks->annotation);
        stacks->annotation = NULL;
        deadline_ns = wanted ? clock_now_ns() + patience_ns : 0;
    }
    text_unref(wanted);
    while (channel_receive_by(stacks->annotations, &answer, deadline_ns)) {
        if (answer.target_number == asked->number) {
            annotation_unref(stacks->annotation);
            stacks->annotation = answer.annotation;
            break;
        }
        annotation_unref(answer.annotation);
    }
    return annotation_ref(stacks->annotation);
}

void stacks_thread_set_user_rules(struct stacks_thread *stacks, struct user_rules rules)
{
    struct stacks_request *request = channel_begin_amend(stacks->requests);

    request->user_rules = (struct user_rules){text_ref(rules.stall), text_ref(rules.idle)};
    channel_end_amend(stacks->requests);
}

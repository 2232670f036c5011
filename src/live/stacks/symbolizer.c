// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/stacks/symbolizer.h"

#include <string.h>

#include "base/clock.h"
#include "symbols/files/file.h"
#include "symbols/kernel/kallsyms.h"

// Past this many, or after this long, a stack goes out without the symbols that it waits for.
#define MAX_UNNAMED 8192
#define UNNAMED_LIFE_NS (4 * NS_PER_S)
#define MIN_SWEEP_GROWTH 1024
// A woken thread that takes longer than this to get a CPU loses its waker.
#define WAKER_LIFE_NS (30 * NS_PER_S)

_Static_assert(CAPTURE_REGISTER_WORDS == USER_REGISTER_WORDS, "the unwinder reads every word");
_Static_assert(SAMPLING_REGISTER_WORDS == USER_REGISTER_WORDS, "the unwinder reads every word");
_Static_assert(TRACE_MAX_FRAMES + CAPTURE_KERNEL_FRAMES <= STACK_MAX_FRAMES, "any stack fits");

// A stack whose user frames have no names yet.
struct raw_stack {
    struct trace *trace; // NULL without user frames
    bool lacks_user;     // it has them, but they are unknown
    bool provisional;    // another try may find more
    struct return_slots slots;
    struct kernel_stack kernel;
};

struct waker {
    uint64_t wait_start_ns;
    uint64_t time_ns;
    struct resolved_peer other;
    struct raw_stack stack;
};

struct unnamed {
    uint64_t deadline_ns;
    pid_t tid;
    struct resolved_wait resolved;
    struct wait_findings findings;
    struct raw_stack stack;
    struct waker *waker;      // may be NULL
    struct run_sample sample; // in place of the resolved wait, if it has a tid
};

static bool is_watched(void *context, pid_t pid)
{
    const struct capture_source *captures = ((const struct symbolizer *)context)->captures;

    return !captures->ops->hooks || captures->ops->hooks->watches_pid(captures, pid);
}

int symbolizer_init(struct symbolizer *symbolizer, struct capture_source *captures,
                    FILE *diagnostics, struct error *error)
{
    *symbolizer = (struct symbolizer){.captures = captures};
    runtime_frames_init(&symbolizer->runtimes, captures);
    symbolizer->symbols =
        symbols_create(&(struct symbols_options){.marks = symbolizer->runtimes.processes.marks});
    kernel_stacks_init(&symbolizer->kernel);
    symbolizer->histogram.kernel = symbolizer->kernel.symbols;
    return mappings_create(&(struct mappings_options){symbolizer->symbols, is_watched, symbolizer,
                                                      symbolizer->kernel.symbols, diagnostics,
                                                      !captures->ops->hooks},
                           &symbolizer->mappings, error);
}

static void raw_stack_deinit(struct raw_stack *stack)
{
    if (stack->trace)
        trace_unref(stack->trace);
}

static void waker_destroy(struct waker *waker)
{
    if (!waker)
        return;
    text_unref(waker->other.peer.comm);
    raw_stack_deinit(&waker->stack);
    free(waker);
}

static void discard(struct unnamed *unnamed)
{
    resolved_wait_deinit(&unnamed->resolved);
    wait_findings_deinit(&unnamed->findings);
    raw_stack_deinit(&unnamed->stack);
    waker_destroy(unnamed->waker);
}

void symbolizer_deinit(struct symbolizer *symbolizer)
{
    struct provisional_wait *wait;
    struct waker *waker;

    TABLE_FOR_EACH (wait, &symbolizer->provisional_waits)
        free(wait);
    table_deinit(&symbolizer->provisional_waits);
    TABLE_FOR_EACH (waker, &symbolizer->wakers)
        waker_destroy(waker);
    table_deinit(&symbolizer->wakers);
    VECTOR_FOR_EACH (unnamed, &symbolizer->unnamed)
        discard(unnamed);
    VECTOR_FREE(&symbolizer->unnamed);
    VECTOR_FOR_EACH (resolved, &symbolizer->named)
        resolved_wait_deinit(resolved);
    VECTOR_FREE(&symbolizer->named);
    sample_list_deinit(&symbolizer->samples);
    ip_histogram_deinit(&symbolizer->histogram);
    stack_pool_deinit(&symbolizer->stacks);
    wait_details_deinit(&symbolizer->details);
    command_lines_deinit(&symbolizer->command_lines);
    VECTOR_FREE(&symbolizer->early_waits);
    goroutine_counter_deinit(&symbolizer->goroutines);
    runtime_frames_deinit(&symbolizer->runtimes);
    if (symbolizer->mappings)
        mappings_destroy(symbolizer->mappings);
    kernel_stacks_deinit(&symbolizer->kernel);
    symbols_destroy(symbolizer->symbols);
}

// False while its symbols are loading. *out is borrowed, and NULL for a stack of no frames.
static bool name_stack(struct symbolizer *symbolizer, struct raw_stack *raw, enum naming naming,
                       const struct stack **out)
{
    struct trace_names user = {.cut = raw->lacks_user};

    if (raw->trace && !trace_names(raw->trace, naming, &user))
        return false;
    raw->provisional |= user.provisional;

    struct stack_parts parts = {user.frames, user.count, raw->kernel.frames, raw->kernel.count,
                                user.cut};
    *out =
        parts.user_count || parts.kernel_count ? stack_intern(&symbolizer->stacks, &parts) : NULL;
    return true;
}

void symbolizer_forget_provisional(struct symbolizer *symbolizer, uint32_t slot)
{
    struct provisional_wait *wait = table_get(&symbolizer->provisional_waits, slot);

    if (wait)
        table_remove(&symbolizer->provisional_waits, slot, wait);
    free(wait);
}

static void note_provisional(struct symbolizer *symbolizer, const struct unnamed *unnamed)
{
    const struct booked_wait *kept = &unnamed->resolved.wait;

    symbolizer_forget_provisional(symbolizer, kept->slot);
    if (unnamed->resolved.type != RESOLVED_OPEN || !unnamed->stack.provisional)
        return;

    struct provisional_wait *wait = NEW(struct provisional_wait);
    *wait = (struct provisional_wait){{kept->slot, unnamed->tid}, kept->span.start_ns};
    table_add(&symbolizer->provisional_waits, kept->slot, wait);
}

static bool try_to_name(struct symbolizer *symbolizer, struct unnamed *unnamed, enum naming naming)
{
    struct resolved_wait *resolved = &unnamed->resolved;
    const struct stack *stack;
    const struct stack *waker_stack = NULL;

    if (!name_stack(symbolizer, &unnamed->stack, naming, &stack) ||
        (unnamed->waker && !name_stack(symbolizer, &unnamed->waker->stack, naming, &waker_stack)) ||
        !wait_details_name_target(&symbolizer->details, &unnamed->findings, naming))
        return false;
    if (unnamed->sample.tid) {
        unnamed->sample.stack = stack_ref(stack);
        sample_list_add(&symbolizer->samples, unnamed->sample);
    } else if (stack) {
        note_provisional(symbolizer, unnamed);
        wait_details_from_stack(&symbolizer->details, stack, &unnamed->stack.kernel,
                                &unnamed->findings, resolved);
        if (unnamed->waker) {
            struct resolved_peer *other = &resolved->peers[resolved->peer_count++];

            *other = unnamed->waker->other;
            text_ref(other->peer.comm);
            other->peer.stack = stack_ref(waker_stack);
        }
        VECTOR_PUSH(&symbolizer->named, *resolved);
        *resolved = (struct resolved_wait){0};
    }
    discard(unnamed);
    return true;
}

static void name_without_symbols(struct symbolizer *symbolizer, struct unnamed *unnamed)
{
    unnamed->stack.provisional = true;
    try_to_name(symbolizer, unnamed, NAMING_NOW);
    symbolizer->unsymbolized_stacks++;
}

static void name_or_keep(struct symbolizer *symbolizer, struct unnamed *unnamed)
{
    if (try_to_name(symbolizer, unnamed, NAMING_IF_LOADED))
        return;
    unnamed->deadline_ns = clock_now_ns() + UNNAMED_LIFE_NS;
    if (symbolizer->unnamed.count < MAX_UNNAMED)
        VECTOR_PUSH(&symbolizer->unnamed, *unnamed);
    else
        name_without_symbols(symbolizer, unnamed);
}

static struct space *space_of(struct symbolizer *symbolizer, const struct capture *capture)
{
    if (!(capture->flags & CAPTURE_HAS_USER) || !capture->task.pid)
        return NULL;
    return mappings_space_at(symbolizer->mappings, capture->task.pid, capture->task.tid,
                             capture->time_ns, !(capture->flags & CAPTURE_MAP_LOCKED));
}

static void supplement_stack(struct user_stack *stack, uint16_t flags, const uint8_t *red_zone,
                             const union stack_sequel *sequel)
{
    stack->red_zone = flags & CAPTURE_HAS_RED_ZONE ? red_zone : NULL;
    stack->far = flags & CAPTURE_HAS_FAR ? &sequel->far : NULL;
}

static void unwind(struct symbolizer *symbolizer, const struct runtime_reading *reading,
                   struct space *space, struct raw_stack *out)
{
    const struct capture *capture = reading->capture;
    struct user_stack stack = {(const uint64_t *)capture->registers, capture->stack,
                               capture->stack_bytes, .slots = &out->slots,
                               .walker = runtime_reading_walker(reading)};

    supplement_stack(&stack, capture->flags, capture->red_zone, capture_sequel_of(capture));
    if (reading->reader) {
        stack.bytes = reading->moment.stack.bytes;
        stack.size = reading->moment.stack.size;
    }
    out->lacks_user = capture->flags & CAPTURE_USER_UNREADABLE;
    if (!(capture->flags & CAPTURE_HAS_USER))
        return;

    unsigned failures = file_failures();
    out->trace = space_unwind(symbolizer->symbols, space, &stack);
    out->provisional =
        space ? file_failures() != failures || reading->may_improve
              : capture->flags & CAPTURE_MAP_LOCKED || symbols_lost(symbolizer->symbols);
}

static struct waker *take_waker_of(struct symbolizer *symbolizer, uint32_t slot)
{
    struct waker *waker = table_get(&symbolizer->wakers, slot);

    if (waker)
        table_remove(&symbolizer->wakers, slot, waker);
    return waker;
}

// An interrupt is not the doing of the thread that it landed on, so that thread's frames go.
static void note_waker(struct symbolizer *symbolizer, const struct capture *capture)
{
    const struct kernel_stack *kernel =
        kernel_stacks_name(&symbolizer->kernel, capture->kernel, capture->kernel_frames);
    const char *interrupt = kernel->interrupt;

    if (!interrupt && capture->flags & CAPTURE_ON_IDLE_CPU)
        interrupt = "interrupt";
    // Without the kernel's names, a thread cannot be told from an interrupt.
    if (!interrupt && (!kernel_stacks_have_names(&symbolizer->kernel) || !capture->kernel_frames))
        return;

    struct waker *waker = NEW(struct waker);
    waker->wait_start_ns = capture->wait.span.start_ns;
    waker->time_ns = capture->time_ns;
    waker->stack.kernel.count = kernel->count - kernel->interrupt_start;
    memcpy(waker->stack.kernel.frames, kernel->frames + kernel->interrupt_start,
           waker->stack.kernel.count * sizeof(const struct frame *));
    if (interrupt) {
        waker->other =
            (struct resolved_peer){.peer.role = PEER_WAKER, .share = 1, .is_interrupt = true};
        waker->other.peer.comm =
            text_ref(text_intern_string(&symbolizer->details.texts, interrupt));
    } else {
        struct space *space = space_of(symbolizer, capture);
        struct runtime_reading reading;

        waker->other = wait_details_peer(&symbolizer->details, &capture->task, PEER_WAKER);
        waker->other.last_wait = capture->last_wait;
        runtime_reading_of_capture(&reading, &symbolizer->runtimes, space, capture);
        unwind(symbolizer, &reading, space, &waker->stack);
    }
    waker_destroy(take_waker_of(symbolizer, capture->wait.slot));
    table_add(&symbolizer->wakers, capture->wait.slot, waker);
}

// The hint knows nothing of a process that has not run since the filter was set.
static void meet_if_go(struct symbolizer *symbolizer, const struct space *space,
                       const struct capture *capture)
{
    const struct reader_type *type = runtime_processes_type(&symbolizer->runtimes.processes, space);

    if (type && type->visit_goroutines &&
        (capture->type == CAPTURE_OPEN_WAIT || is_watched(symbolizer, capture->task.pid)))
        goroutine_counter_meet(&symbolizer->goroutines, capture->task.pid);
}

static void take_wait(struct symbolizer *symbolizer, const struct capture *capture)
{
    size_t frames = MIN(capture->kernel_frames, CAPTURE_KERNEL_FRAMES);
    size_t own =
        capture->flags & CAPTURE_BY_INTERRUPT
            ? kernel_stacks_count_interrupt_frames(&symbolizer->kernel, capture->kernel, frames)
            : 0;

    // It came late, so this is not where the thread waited.
    if (own && own == frames) {
        symbolizer->late_stacks++;
        return;
    }

    struct space *space = space_of(symbolizer, capture);
    struct runtime_reading reading;
    struct runtime_lock lock;

    meet_if_go(symbolizer, space, capture);
    runtime_reading_of_capture(&reading, &symbolizer->runtimes, space, capture);
    if (reading.predates_kernel && symbolizer->may_refetch && capture->type == CAPTURE_OPEN_WAIT) {
        VECTOR_PUSH(&symbolizer->early_waits,
                    (struct fetch_target){capture->wait.slot, capture->task.tid});
        return;
    }

    struct unnamed unnamed = {
        .tid = capture->task.tid,
        .stack.kernel =
            capture->flags & CAPTURE_NAMES_KERNEL
                ? kernel_stacks_of_names(&symbolizer->kernel, capture->kernel_names)
                : *kernel_stacks_name(&symbolizer->kernel, capture->kernel + own, frames - own),
    };

    // Only a thread in state D can be waiting for one of the kernel's locks.
    if (capture->type == CAPTURE_OPEN_WAIT && capture->letter == 'D')
        kernel_stacks_find_scheduler_frames(&symbolizer->kernel, capture->scheduler_words,
                                            CAPTURE_SCHEDULER_WORDS, &unnamed.stack.kernel);
    if (capture->type == CAPTURE_ENDED_WAIT)
        unnamed.waker = take_waker_of(symbolizer, capture->wait.slot);
    if (unnamed.waker && unnamed.waker->wait_start_ns != capture->wait.span.start_ns) {
        waker_destroy(unnamed.waker);
        unnamed.waker = NULL;
    }
    unwind(symbolizer, &reading, space, &unnamed.stack);
    // A thread can thaw without a switch, so it has to be looked at again.
    unnamed.stack.provisional |= capture->letter == LETTER_FROZEN;
    wait_details_from_capture(&symbolizer->details, capture, space, unnamed.stack.trace,
                              runtime_reading_lock(&reading, &lock) ? &lock : NULL,
                              &unnamed.resolved, &unnamed.findings);
    command_lines_complete(&symbolizer->command_lines, symbolizer->symbols, capture,
                           &unnamed.resolved.command_line);
    unnamed.resolved.holds_gil = unnamed.findings.slept && runtime_reading_holds_gil(&reading);
    unnamed.resolved.thread_name = text_ref(runtime_reading_thread_name(&reading));
    // A routine would go on standing for later waits with frames that it lacks.
    if (reading.predates_kernel || reading.may_improve)
        unnamed.resolved.place = 0;
    unnamed.resolved.slots = unnamed.stack.slots;
    name_or_keep(symbolizer, &unnamed);
}

void symbolizer_take(struct symbolizer *symbolizer, const struct capture *capture)
{
    mappings_kernel_at(symbolizer->mappings, capture->time_ns);
    if (capture->type == CAPTURE_WAKER) {
        note_waker(symbolizer, capture);
    } else if (capture->type == CAPTURE_COMMAND) {
        struct resolved_wait resolved;

        wait_details_from_capture(&symbolizer->details, capture, NULL, NULL, NULL, &resolved,
                                  &(struct wait_findings){0});
        command_lines_complete(&symbolizer->command_lines, symbolizer->symbols, capture,
                               &resolved.command_line);
        VECTOR_PUSH(&symbolizer->named, resolved);
    } else {
        take_wait(symbolizer, capture);
    }
}

// Unlike a wait's, these keep the frames of the scheduler and of BPF programs: time is spent there.
static void name_running_kernel(struct symbolizer *symbolizer, struct record_words calls,
                                struct kernel_stack *out)
{
    if (calls.count && !kernel_stacks_have_names(&symbolizer->kernel)) {
        out->frames[out->count++] = symbolizer->kernel.unresolved;
        return;
    }
    for (size_t i = MIN(calls.count, CAPTURE_KERNEL_FRAMES); i--;)
        out->frames[out->count++] =
            kernel_stacks_frame(&symbolizer->kernel, calls.words[i] - (i > 0));
}

void symbolizer_take_sample(struct symbolizer *symbolizer, const struct record *record,
                            enum call_graph graph, const struct sample_supplement *supplement)
{
    const struct record_origin *origin = &record->origin;
    const struct record_sample *sample = &record->sample;
    struct unnamed unnamed = {.sample = {.time_ns = origin->time_ns,
                                         .weight = MAX(sample->period, 1),
                                         .cgroup_id = sample->cgroup_id,
                                         .tid = origin->tid}};
    struct space *space = NULL;
    struct sampled_calls calls;

    // A dying thread runs on for a moment without its ids.
    if (origin->pid <= 0 || origin->tid <= 0)
        return;
    sampling_read_calls(sample, graph, &calls);
    mappings_kernel_at(symbolizer->mappings, origin->time_ns);
    name_running_kernel(symbolizer, calls.kernel, &unnamed.stack.kernel);
    if (calls.has_user) {
        struct runtime_reading reading;

        // It is matched by time, and so may be that of the sample before.
        if (supplement && !sampling_has_user_sp(&calls, (const uint64_t *)supplement->registers))
            supplement = NULL;
        space = mappings_space_at(symbolizer->mappings, origin->pid, origin->tid, origin->time_ns,
                                  true);
        runtime_reading_of_sample(
            &reading, &symbolizer->runtimes, space, origin->pid, origin->time_ns,
            supplement && supplement->flags & CAPTURE_HAS_PYTHON ? &supplement->sequel.python
                                                                 : NULL);

        struct user_stack stack = {calls.registers, sample->user_stack.bytes,
                                   sample->user_stack.size,
                                   .walker = runtime_reading_walker(&reading)};
        if (supplement)
            supplement_stack(&stack, supplement->flags, supplement->red_zone, &supplement->sequel);
        unnamed.stack.trace = graph == CALL_GRAPH_DWARF
                                  ? space_unwind(symbolizer->symbols, space, &stack)
                                  : space_trace(symbolizer->symbols, space, calls.user,
                                                calls.user_count, stack.walker);
    }
    if (calls.kernel.count || space)
        ip_histogram_note(&symbolizer->histogram, calls.kernel.count ? NULL : space, origin->pid,
                          sample->ip, unnamed.sample.weight);
    name_or_keep(symbolizer, &unnamed);
}

bool symbolizer_retry(struct symbolizer *symbolizer)
{
    uint64_t now_ns = clock_now_ns();
    size_t kept = 0;

    VECTOR_FOR_EACH (unnamed, &symbolizer->unnamed) {
        if (try_to_name(symbolizer, unnamed, NAMING_IF_LOADED))
            continue;
        if (now_ns < unnamed->deadline_ns)
            symbolizer->unnamed.items[kept++] = *unnamed;
        else
            name_without_symbols(symbolizer, unnamed);
    }
    symbolizer->unnamed.count = kept;
    if (!kept)
        VECTOR_FREE(&symbolizer->unnamed);
    return kept;
}

static bool drop_if_old(void *value, void *now_ns)
{
    struct waker *waker = value;
    bool is_old = waker->time_ns + WAKER_LIFE_NS < *(uint64_t *)now_ns;

    if (is_old)
        waker_destroy(waker);
    return is_old;
}

static size_t count_pooled(const struct symbolizer *symbolizer)
{
    return symbolizer->stacks.stacks.count + symbolizer->details.texts.texts.count;
}

void symbolizer_trim(struct symbolizer *symbolizer)
{
    uint64_t now_ns = clock_now_ns();

    table_sweep(&symbolizer->wakers, drop_if_old, &now_ns);
    if (count_pooled(symbolizer) > symbolizer->kept_after_sweep * 3 / 2 + MIN_SWEEP_GROWTH) {
        stack_pool_sweep(&symbolizer->stacks);
        wait_details_trim(&symbolizer->details);
        symbolizer->kept_after_sweep = count_pooled(symbolizer);
    }
    ip_histogram_trim(&symbolizer->histogram, now_ns);
    symbols_trim(symbolizer->symbols);
    runtime_processes_trim(&symbolizer->runtimes.processes);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/namer.h"

#include <string.h>

#include "base/clock.h"
#include "symbols/file.h"
#include "symbols/kernel.h"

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
    struct kernel_stack kernel;
};

struct waker {
    uint64_t wait_start_ns;
    uint64_t time_ns;
    struct witness witness;
    struct raw_stack stack;
};

struct unnamed {
    uint64_t deadline_ns;
    pid_t tid;
    struct sighting sighting;
    struct findings findings;
    struct raw_stack stack;
    struct waker *waker;      // may be NULL
    struct run_sample sample; // in place of the sighting, if it has a tid
};

static bool is_watched(void *context, pid_t pid)
{
    const struct namer *namer = context;

    return !namer->thrifty && collector_watches_pid(namer->collector, pid);
}

int namer_init(struct namer *namer, struct collector *collector, struct error *error)
{
    *namer = (struct namer){.collector = collector};
    namer->symbols = symbols_create(&(struct symbols_options){0});
    kernel_stacks_init(&namer->kernel);
    namer->hits.kernel = namer->kernel.symbols;
    return mappings_create(&(struct mappings_options){namer->symbols, is_watched, namer,
                                                      namer->kernel.symbols,
                                                      collector_diagnostics(collector)},
                           &namer->mappings, error);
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
    text_unref(waker->witness.peer.comm);
    raw_stack_deinit(&waker->stack);
    free(waker);
}

static void discard(struct unnamed *unnamed)
{
    sighting_deinit(&unnamed->sighting);
    findings_deinit(&unnamed->findings);
    raw_stack_deinit(&unnamed->stack);
    waker_destroy(unnamed->waker);
}

void namer_deinit(struct namer *namer)
{
    struct provisional_wait *wait;
    struct waker *waker;

    TABLE_FOR_EACH (wait, &namer->provisional_waits)
        free(wait);
    table_deinit(&namer->provisional_waits);
    TABLE_FOR_EACH (waker, &namer->wakers)
        waker_destroy(waker);
    table_deinit(&namer->wakers);
    VECTOR_FOR_EACH (unnamed, &namer->unnamed)
        discard(unnamed);
    VECTOR_FREE(&namer->unnamed);
    VECTOR_FOR_EACH (sighting, &namer->named)
        sighting_deinit(sighting);
    VECTOR_FREE(&namer->named);
    sample_list_deinit(&namer->samples);
    hits_deinit(&namer->hits);
    stack_pool_deinit(&namer->stacks);
    explainer_deinit(&namer->explainer);
    if (namer->mappings)
        mappings_destroy(namer->mappings);
    kernel_stacks_deinit(&namer->kernel);
    symbols_destroy(namer->symbols);
}

// False while its symbols are loading. *out is borrowed, and NULL for a stack of no frames.
static bool name_stack(struct namer *namer, struct raw_stack *raw, enum naming naming,
                       const struct stack **out)
{
    struct trace_names user = {.cut = raw->lacks_user};

    if (raw->trace && !trace_names(raw->trace, naming, &user))
        return false;
    raw->provisional |= user.provisional;

    struct stack_parts parts = {user.frames, user.count, raw->kernel.frames, raw->kernel.count,
                                user.cut};
    *out = parts.user_count || parts.kernel_count ? stack_intern(&namer->stacks, &parts) : NULL;
    return true;
}

void namer_forget_provisional(struct namer *namer, uint32_t slot)
{
    struct provisional_wait *wait = table_get(&namer->provisional_waits, slot);

    if (wait)
        table_remove(&namer->provisional_waits, slot, wait);
    free(wait);
}

static void note_provisional(struct namer *namer, const struct unnamed *unnamed)
{
    const struct kept_wait *kept = &unnamed->sighting.wait;

    namer_forget_provisional(namer, kept->slot);
    if (unnamed->sighting.type != SIGHTING_OPEN || !unnamed->stack.provisional)
        return;

    struct provisional_wait *wait = NEW(struct provisional_wait);
    *wait = (struct provisional_wait){{kept->slot, unnamed->tid}, kept->span.start_ns};
    table_add(&namer->provisional_waits, kept->slot, wait);
}

static bool try_to_name(struct namer *namer, struct unnamed *unnamed, enum naming naming)
{
    struct sighting *sighting = &unnamed->sighting;
    const struct stack *stack;
    const struct stack *waker_stack = NULL;

    if (!name_stack(namer, &unnamed->stack, naming, &stack) ||
        (unnamed->waker && !name_stack(namer, &unnamed->waker->stack, naming, &waker_stack)) ||
        !explain_target(&namer->explainer, &unnamed->findings, naming))
        return false;
    if (unnamed->sample.tid) {
        unnamed->sample.stack = stack_ref(stack);
        sample_list_add(&namer->samples, unnamed->sample);
    } else if (stack) {
        note_provisional(namer, unnamed);
        explain_stack(&namer->explainer, stack, &unnamed->stack.kernel, &unnamed->findings,
                      sighting);
        if (unnamed->waker) {
            struct witness *witness = &sighting->witnesses[sighting->witness_count++];

            *witness = unnamed->waker->witness;
            text_ref(witness->peer.comm);
            witness->peer.stack = stack_ref(waker_stack);
        }
        VECTOR_PUSH(&namer->named, *sighting);
        *sighting = (struct sighting){0};
    }
    discard(unnamed);
    return true;
}

static void name_without_symbols(struct namer *namer, struct unnamed *unnamed)
{
    unnamed->stack.provisional = true;
    try_to_name(namer, unnamed, NAMING_NOW);
    namer->unsymbolized_stacks++;
}

static void name_or_keep(struct namer *namer, struct unnamed *unnamed)
{
    if (try_to_name(namer, unnamed, NAMING_IF_LOADED))
        return;
    unnamed->deadline_ns = clock_now_ns() + UNNAMED_LIFE_NS;
    if (namer->unnamed.count < MAX_UNNAMED)
        VECTOR_PUSH(&namer->unnamed, *unnamed);
    else
        name_without_symbols(namer, unnamed);
}

static struct space *space_of(struct namer *namer, const struct capture *capture)
{
    if (!(capture->flags & CAPTURE_HAS_USER) || !capture->task.pid)
        return NULL;
    return mappings_space_at(namer->mappings, capture->task.pid, capture->task.tid,
                             capture->time_ns, !(capture->flags & CAPTURE_MAP_LOCKED));
}

static void unwind(struct namer *namer, const struct capture *capture, struct space *space,
                   struct raw_stack *out)
{
    struct user_stack stack = {(const uint64_t *)capture->registers, capture->stack,
                               capture->stack_bytes};

    out->lacks_user = capture->flags & CAPTURE_USER_UNREADABLE;
    if (!(capture->flags & CAPTURE_HAS_USER))
        return;

    unsigned failures = file_failures();
    out->trace = space_unwind(namer->symbols, space, &stack);
    out->provisional = space ? file_failures() != failures
                             : capture->flags & CAPTURE_MAP_LOCKED || symbols_lost(namer->symbols);
}

static struct waker *take_waker_of(struct namer *namer, uint32_t slot)
{
    struct waker *waker = table_get(&namer->wakers, slot);

    if (waker)
        table_remove(&namer->wakers, slot, waker);
    return waker;
}

// An interrupt is not the doing of the thread that it landed on, so that thread's frames go.
static void note_waker(struct namer *namer, const struct capture *capture)
{
    const struct kernel_stack *kernel =
        kernel_stacks_name(&namer->kernel, capture->kernel, capture->kernel_frames);
    const char *interrupt = kernel->interrupt;

    if (!interrupt && capture->flags & CAPTURE_ON_IDLE_CPU)
        interrupt = "interrupt";
    // Without the kernel's names, a thread cannot be told from an interrupt.
    if (!interrupt && (!kernel_stacks_have_names(&namer->kernel) || !capture->kernel_frames))
        return;

    struct waker *waker = NEW(struct waker);
    waker->wait_start_ns = capture->wait.span.start_ns;
    waker->time_ns = capture->time_ns;
    waker->stack.kernel.count = kernel->count - kernel->interrupt_start;
    memcpy(waker->stack.kernel.frames, kernel->frames + kernel->interrupt_start,
           waker->stack.kernel.count * sizeof(const struct text *));
    if (interrupt) {
        waker->witness =
            (struct witness){.peer.role = PEER_WAKER, .share = 1, .is_interrupt = true};
        waker->witness.peer.comm = text_ref(text_intern_string(&namer->explainer.texts, interrupt));
    } else {
        waker->witness = explain_task(&namer->explainer, &capture->task, PEER_WAKER);
        unwind(namer, capture, space_of(namer, capture), &waker->stack);
    }
    waker_destroy(take_waker_of(namer, capture->wait.slot));
    table_add(&namer->wakers, capture->wait.slot, waker);
}

static void take_wait(struct namer *namer, const struct capture *capture)
{
    size_t frames = MIN(capture->kernel_frames, CAPTURE_KERNEL_FRAMES);
    size_t own = capture->flags & CAPTURE_BY_INTERRUPT
                     ? kernel_stacks_count_interrupt_frames(&namer->kernel, capture->kernel, frames)
                     : 0;

    // It came late, so this is not where the thread waited.
    if (own && own == frames) {
        namer->late_stacks++;
        return;
    }

    struct space *space = space_of(namer, capture);
    struct unnamed unnamed = {
        .tid = capture->task.tid,
        .stack.kernel = *kernel_stacks_name(&namer->kernel, capture->kernel + own, frames - own),
    };

    // Only a thread in state D can be waiting for one of the kernel's locks.
    if (capture->type == CAPTURE_OPEN_WAIT && capture->letter == 'D')
        kernel_stacks_find_scheduler_frames(&namer->kernel, capture->scheduler_words,
                                            CAPTURE_SCHEDULER_WORDS, &unnamed.stack.kernel);
    if (capture->type == CAPTURE_ENDED_WAIT)
        unnamed.waker = take_waker_of(namer, capture->wait.slot);
    if (unnamed.waker && unnamed.waker->wait_start_ns != capture->wait.span.start_ns) {
        waker_destroy(unnamed.waker);
        unnamed.waker = NULL;
    }
    unwind(namer, capture, space, &unnamed.stack);
    explain_capture(&namer->explainer, capture, space, &unnamed.sighting, &unnamed.findings);
    name_or_keep(namer, &unnamed);
}

void namer_take(struct namer *namer, const struct capture *capture)
{
    mappings_kernel_at(namer->mappings, capture->time_ns);
    if (capture->type == CAPTURE_WAKER) {
        note_waker(namer, capture);
    } else if (capture->type == CAPTURE_COMMAND) {
        struct sighting sighting;

        explain_capture(&namer->explainer, capture, NULL, &sighting, &(struct findings){0});
        VECTOR_PUSH(&namer->named, sighting);
    } else {
        take_wait(namer, capture);
    }
}

// Unlike a wait's, these keep the frames of the scheduler and of BPF programs: time is spent there.
static void name_running_kernel(struct namer *namer, struct record_words calls,
                                struct kernel_stack *out)
{
    if (calls.count && !kernel_stacks_have_names(&namer->kernel)) {
        out->frames[out->count++] = namer->kernel.unresolved;
        return;
    }
    for (size_t i = MIN(calls.count, CAPTURE_KERNEL_FRAMES); i--;)
        out->frames[out->count++] =
            kernel_symbols_name(namer->kernel.symbols, calls.words[i] - (i > 0));
}

void namer_take_sample(struct namer *namer, const struct record *record, enum call_graph graph)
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
    mappings_kernel_at(namer->mappings, origin->time_ns);
    name_running_kernel(namer, calls.kernel, &unnamed.stack.kernel);
    if (calls.has_user) {
        struct user_stack stack = {calls.registers, sample->user_stack.bytes,
                                   sample->user_stack.size};

        space = mappings_space_at(namer->mappings, origin->pid, origin->tid, origin->time_ns, true);
        unnamed.stack.trace =
            graph == CALL_GRAPH_DWARF
                ? space_unwind(namer->symbols, space, &stack)
                : space_trace(namer->symbols, space, calls.user, calls.user_count);
    }
    if (calls.kernel.count || space)
        hits_note(&namer->hits, calls.kernel.count ? NULL : space, origin->pid, sample->ip,
                  unnamed.sample.weight);
    name_or_keep(namer, &unnamed);
}

bool namer_retry(struct namer *namer)
{
    uint64_t now_ns = clock_now_ns();
    size_t kept = 0;

    VECTOR_FOR_EACH (unnamed, &namer->unnamed) {
        if (try_to_name(namer, unnamed, NAMING_IF_LOADED))
            continue;
        if (now_ns < unnamed->deadline_ns)
            namer->unnamed.items[kept++] = *unnamed;
        else
            name_without_symbols(namer, unnamed);
    }
    namer->unnamed.count = kept;
    if (!kept)
        VECTOR_FREE(&namer->unnamed);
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

static size_t count_pooled(const struct namer *namer)
{
    return namer->stacks.stacks.count + namer->explainer.texts.texts.count;
}

void namer_trim(struct namer *namer)
{
    uint64_t now_ns = clock_now_ns();

    table_sweep(&namer->wakers, drop_if_old, &now_ns);
    if (count_pooled(namer) > namer->kept_after_sweep * 3 / 2 + MIN_SWEEP_GROWTH) {
        stack_pool_sweep(&namer->stacks);
        explainer_trim(&namer->explainer);
        namer->kept_after_sweep = count_pooled(namer);
    }
    hits_trim(&namer->hits, now_ns);
    symbols_trim(namer->symbols);
}

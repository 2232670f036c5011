// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/namer.h"

// Past this many, waiting for the symbols is better than growing.
#define MAX_UNNAMED 8192
#define MIN_SWEEP_GROWTH 1024

_Static_assert(CAPTURE_REGISTER_WORDS == USER_REGISTER_WORDS, "the unwinder reads every word");
_Static_assert(TRACE_MAX_FRAMES + CAPTURE_KERNEL_FRAMES <= STACK_MAX_FRAMES, "any stack fits");

struct unnamed {
    struct sighting sighting;
    struct trace *trace; // NULL without user frames
    bool lacks_user;     // it has them, but they are unknown
    struct kernel_stack kernel;
};

static bool is_watched(void *context, pid_t pid)
{
    return collector_watches_pid(context, pid);
}

int namer_init(struct namer *namer, struct collector *collector, struct error *error)
{
    *namer = (struct namer){.collector = collector};
    namer->symbols = symbols_create(&(struct symbols_options){0});
    kernel_stacks_init(&namer->kernel);
    return mappings_create(&(struct mappings_options){namer->symbols, is_watched, collector},
                           &namer->mappings, error);
}

void namer_deinit(struct namer *namer)
{
    VECTOR_FOR_EACH (unnamed, &namer->unnamed)
        trace_unref(unnamed->trace);
    VECTOR_FREE(&namer->unnamed);
    VECTOR_FOR_EACH (sighting, &namer->named)
        cause_unref(&sighting->cause);
    VECTOR_FREE(&namer->named);
    stack_pool_deinit(&namer->stacks);
    if (namer->mappings)
        mappings_destroy(namer->mappings);
    kernel_stacks_deinit(&namer->kernel);
    symbols_destroy(namer->symbols);
}

static bool try_to_name(struct namer *namer, struct unnamed *unnamed, bool wait)
{
    struct trace_names user = {.cut = unnamed->lacks_user};

    if (unnamed->trace && !trace_names(unnamed->trace, wait, &user))
        return false;

    struct stack_parts parts = {user.frames, user.count, unnamed->kernel.frames,
                                unnamed->kernel.count, user.cut};
    if (parts.user_count || parts.kernel_count) {
        unnamed->sighting.cause.stack = stack_ref(stack_intern(&namer->stacks, &parts));
        VECTOR_PUSH(&namer->named, unnamed->sighting);
    }
    if (unnamed->trace)
        trace_unref(unnamed->trace);
    return true;
}

static struct trace *unwind(struct namer *namer, const struct capture *capture)
{
    struct user_stack stack = {(const uint64_t *)capture->registers, capture->stack,
                               capture->stack_bytes};
    struct space *space =
        mappings_space_at(namer->mappings, capture->pid, capture->tid, capture->time_ns,
                          !(capture->flags & CAPTURE_MAP_LOCKED));

    return space_unwind(namer->symbols, space, &stack);
}

void namer_take(struct namer *namer, const struct capture *capture)
{
    struct unnamed unnamed = {
        .sighting = {capture->wait, capture->generation, capture->type == CAPTURE_OPEN_WAIT},
        .trace = capture->flags & CAPTURE_HAS_USER ? unwind(namer, capture) : NULL,
        .lacks_user = capture->flags & CAPTURE_USER_UNREADABLE,
        .kernel = *kernel_stacks_name(&namer->kernel, capture->kernel, capture->kernel_frames),
    };

    if (!try_to_name(namer, &unnamed, namer->unnamed.count >= MAX_UNNAMED))
        VECTOR_PUSH(&namer->unnamed, unnamed);
}

bool namer_retry(struct namer *namer)
{
    size_t kept = 0;

    VECTOR_FOR_EACH (unnamed, &namer->unnamed)
        if (!try_to_name(namer, unnamed, false))
            namer->unnamed.items[kept++] = *unnamed;
    namer->unnamed.count = kept;
    if (!kept)
        VECTOR_FREE(&namer->unnamed);
    return kept;
}

void namer_trim(struct namer *namer)
{
    if (namer->stacks.stacks.count > namer->stacks_after_sweep * 3 / 2 + MIN_SWEEP_GROWTH) {
        stack_pool_sweep(&namer->stacks);
        namer->stacks_after_sweep = namer->stacks.stacks.count;
    }
    symbols_trim(namer->symbols);
}

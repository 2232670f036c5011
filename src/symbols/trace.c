// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/trace.h"

#include <inttypes.h>

#include "base/hash.h"
#include "symbols/module.h"

// The most frames to keep in traces that nothing but the cache refers to.
#define MAX_IDLE_FRAMES (64 << 10)

struct trace {
    unsigned references;
    bool cut;
    bool named; // every name is final
    size_t count;
    struct trace_frame *frames;
    const struct frame *names[]; // outermost first; the frames follow
};

static bool has_frames(const void *value, const void *wanted)
{
    const struct trace *a = value, *b = wanted;

    if (a->count != b->count || a->cut != b->cut)
        return false;
    for (size_t i = 0; i < a->count; i++)
        if (a->frames[i].module != b->frames[i].module ||
            a->frames[i].offset != b->frames[i].offset ||
            !text_equal(a->frames[i].name, b->frames[i].name) ||
            a->frames[i].ready != b->frames[i].ready)
            return false;
    return true;
}

static struct trace *trace_create(const struct trace_frame *frames, size_t count, bool cut)
{
    struct trace *trace =
        mem_alloc(1, sizeof(*trace) + count * (sizeof(const struct frame *) + sizeof(*frames)));

    trace->references = 1;
    trace->cut = cut;
    trace->count = count;
    trace->frames = (struct trace_frame *)(trace->names + count);
    for (size_t i = 0; i < count; i++)
        trace->frames[i] = (struct trace_frame){
            module_use(frames[i].module), frames[i].offset, text_ref(frames[i].name),
            frames[i].ready ? frame_ref(frames[i].ready) : NULL};
    return trace;
}

struct trace *trace_intern(struct table *traces, const struct trace_frame *frames, size_t count,
                           bool cut)
{
    struct trace wanted = {.cut = cut, .count = count, .frames = (struct trace_frame *)frames};
    uint64_t hash = cut;

    FOR_EACH (frame, frames, count)
        hash = hash_mix(hash + (uintptr_t)frame->module + text_hash(frame->name),
                        frame->offset + (uintptr_t)frame->ready);
    struct trace *trace = table_find(traces, hash, has_frames, &wanted);

    if (!trace) {
        trace = trace_create(frames, count, cut);
        table_add(traces, hash, trace);
    }
    trace->references++;
    return trace;
}

bool trace_ends_outside_glibc(const struct trace *trace)
{
    const struct module *module = trace && trace->count ? trace->frames[0].module : NULL;

    // A 32-bit program enters the kernel through the vDSO.
    if (module && !strncmp(module_base_name(module), "[vdso", 5))
        module = trace->count > 1 ? trace->frames[1].module : NULL;
    return module && module->is_elf && !module->layout.has_glibc_tag;
}

void trace_unref(struct trace *trace)
{
    if (!trace || --trace->references)
        return;
    for (size_t i = 0; i < trace->count; i++) {
        (trace->named ? module_unref : module_release)(trace->frames[i].module);
        text_unref(trace->frames[i].name);
        frame_unref(trace->frames[i].ready);
        frame_unref(trace->names[i]);
    }
    free(trace);
}

static const struct frame *take_name(const struct trace_frame *frame)
{
    if (frame->ready)
        return frame_ref(frame->ready);
    if (frame->module)
        return frame_ref(module_frame(frame->module, frame->offset));

    const struct text *name =
        frame->name ? text_ref(frame->name) : text_printf("[anon]+0x%" PRIx64, frame->offset);
    const struct frame *generated =
        frame_create((struct frame){.name = name, .language = LANGUAGE_GENERATED});

    text_unref(name);
    return generated;
}

static void name_frames(struct trace *trace)
{
    const struct frame **name = trace->names + trace->count;

    trace->named = true;
    FOR_EACH (frame, trace->frames, trace->count) {
        frame_unref(*--name);
        *name = take_name(frame);
        trace->named &= !frame->module || module_has_name(frame->module, frame->offset);
    }
    FOR_EACH (frame, trace->frames, trace->count)
        if (trace->named && frame->module)
            frame->module->users--;
}

// It does not stop at the first frame that must wait, so that all the symbol loads start together.
static bool can_name(const struct trace *trace, bool wait)
{
    bool ready = true;

    FOR_EACH (frame, trace->frames, trace->count)
        ready &= !frame->module || module_can_name(frame->module, frame->offset, wait);
    return ready;
}

bool trace_names(struct trace *trace, enum naming naming, struct trace_names *out)
{
    if (!trace->named) {
        if (!can_name(trace, false) && naming == NAMING_IF_LOADED)
            return false;
        if (naming == NAMING_WAIT)
            can_name(trace, true);
        name_frames(trace);
    }
    *out = (struct trace_names){trace->names, trace->count, trace->cut, !trace->named};
    return true;
}

static bool drop_if_spare(void *value, void *context)
{
    struct trace *trace = value;
    size_t *idle_frames = context;

    if (trace->references > 1)
        return false;
    // An unnamed trace is not worth caching, since it keeps its modules' files open.
    if (trace->named && *idle_frames < MAX_IDLE_FRAMES) {
        *idle_frames += trace->count + 1;
        return false;
    }
    trace_unref(trace);
    return true;
}

void trace_table_trim(struct table *traces)
{
    size_t idle_frames = 0;

    table_sweep(traces, drop_if_spare, &idle_frames);
    // Start afresh when full, or the traces of long ago would keep out those of today.
    if (idle_frames >= MAX_IDLE_FRAMES)
        table_sweep(traces, drop_if_spare, &idle_frames);
}

void trace_table_deinit(struct table *traces)
{
    struct trace *trace;

    TABLE_FOR_EACH (trace, traces)
        trace_unref(trace);
    table_deinit(traces);
}

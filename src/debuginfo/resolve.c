// SPDX-License-Identifier: GPL-2.0-or-later
#include "debuginfo/resolve.h"

#include "model/copy.h"
#include "model/restack.h"

struct resolution {
    struct debuginfo *debuginfo;
    const struct interval *interval;
    bool is_live;
};

struct code_owner code_owner_of(const struct interval *interval, const struct process *process,
                                bool is_live)
{
    uint64_t start_ns =
        interval->end_realtime_ns - MIN(interval->elapsed_ns, interval->end_realtime_ns);

    if (!process)
        return (struct code_owner){0, start_ns};
    return (struct code_owner){is_live ? process->pid : 0,
                               MAX(start_ns, process->started_realtime_ns)};
}

const struct stack *resolve_stack(struct debuginfo *debuginfo, const struct stack *stack,
                                  struct code_owner owner)
{
    const struct frame *frames[STACK_MAX_FRAMES];
    bool has_changed = false;

    for (size_t i = 0; i < stack_depth(stack); i++) {
        frames[i] = debuginfo_frame(debuginfo, stack->frames[i], owner);
        has_changed |= frames[i] != stack->frames[i];
    }

    const struct stack *resolved =
        has_changed ? stack_create_like(stack, frames) : stack_ref(stack);
    for (size_t i = 0; i < stack_depth(stack); i++)
        frame_unref(frames[i]);
    return resolved;
}

static const struct stack *resolve_one(void *context, const struct stack *stack,
                                       const struct process *process, pid_t pid)
{
    const struct resolution *resolution = context;
    struct code_owner owner = code_owner_of(resolution->interval, process, resolution->is_live);

    owner.pid = resolution->is_live ? pid : 0;
    return resolve_stack(resolution->debuginfo, stack, owner);
}

const struct interval *resolve_interval(struct debuginfo *debuginfo,
                                        const struct interval *interval, bool is_live)
{
    struct resolution resolution = {debuginfo, interval, is_live};
    const struct interval *resolved = interval_restack(interval, resolve_one, &resolution);
    debuginfo_notes notes = {0};

    debuginfo_take_notes(debuginfo, &notes);
    VECTOR_FOR_EACH (note, &notes) {
        interval_add_note(resolved, (*note)->chars);
        text_unref(*note);
    }
    VECTOR_FREE(&notes);
    debuginfo_advance(debuginfo);
    return resolved;
}

void resolve_ask(struct debuginfo *debuginfo, const struct interval *interval, bool is_live)
{
    interval_unref(interval_restack(interval, resolve_one,
                                    &(struct resolution){debuginfo, interval, is_live}));
    debuginfo_advance(debuginfo);
}

const struct interval *resolve_interval_fully(struct debuginfo *debuginfo,
                                              const struct interval *interval, bool is_live)
{
    resolve_ask(debuginfo, interval, is_live);
    debuginfo_wait(debuginfo, UINT64_MAX, true);
    return resolve_interval(debuginfo, interval, is_live);
}

const struct annotation *resolve_annotation(struct debuginfo *debuginfo,
                                            const struct annotation *annotation)
{
    if (!annotation || !annotation->first)
        return annotation_ref(annotation);

    struct annotation *resolved = annotation_copy(annotation);
    struct frame fields = *annotation->first;

    VECTOR_FOR_EACH (line, &resolved->lines) {
        fields.offset =
            annotation->first->offset + (line->address - annotation->lines.items[0].address);

        const struct frame *frame = frame_create(fields);
        line->source =
            debuginfo_frame(debuginfo, frame, (struct code_owner){.pid = annotation->pid});
        frame_unref(frame);
    }

    debuginfo_notes notes = {0};
    debuginfo_take_notes(debuginfo, &notes);
    VECTOR_FOR_EACH (note, &notes)
        VECTOR_PUSH(&resolved->notes, *note);
    VECTOR_FREE(&notes);
    debuginfo_advance(debuginfo);
    return resolved;
}

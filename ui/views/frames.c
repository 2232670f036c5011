// SPDX-License-Identifier: GPL-2.0-or-later
// One whole stack. It stays on the screen after its waits have ended.
#include "analysis/fold.h"
#include "debuginfo/resolve.h"
#include "present/explain.h"
#include "present/stack_places.h"
#include "ui/views/goroutines.h"
#include "ui/views/lines.h"

#define PLACES_EACH 4

static void add_time(struct view *view, const struct scene *scene)
{
    struct phrase line = {0};
    struct row_list waits = {0};

    if (view->outer && view->outer->type == &view_goroutines)
        goroutines_explain_selected(&line, view, scene);
    else
        rows_add_waits(&waits, scene->interval, view->scope, GRAIN_STACK);
    VECTOR_FOR_EACH (row, &waits) {
        const struct text *object = row->wait->cause.object;

        if (row->key != view->cause_key)
            continue;
        phrase_add(&line, "%s%s%s for %s%s, %s%% of the time off a CPU", row->name,
                   object ? " " : "", cause_object_name(&row->wait->cause),
                   wait_sum_duration(row->wait).text,
                   row->wait->estimated ? " (estimated from samples)" : "",
                   amount_percent(row->wait->ns, row->wait->all_ns).text);
        if (row->wait->oldest) {
            phrase_add(&line, "; still waiting after ");
            explain_age(&line, scene->interval, row->wait->oldest);
        }
    }
    rows_deinit(&waits);
    lines_add(view, " ", STYLE_STRONG,
              line.text[0] ? line.text : "Nothing waited here in this span.");
}

// `share` is empty unless the frame has several places.
static void add_place(struct view *view, const char *label, enum style style,
                      const struct frame *outer, const char *share)
{
    for (const struct frame *frame = outer; frame; frame = frame->inlined_call) {
        struct phrase place = {0};

        frame_add_place(&place, frame, false);
        if (frame->offset == FRAME_SEVERAL_PLACES)
            phrase_add(&place, " (several lines)");

        char *line = mem_printf("%s%s%s%s", frame == outer ? "" : "  ", text_chars(frame->name),
                                place.text, frame == outer ? share : "");
        lines_add(view, label, style, line);
        free(line);
    }
}

static void add_places(struct view *view, const stack_variants *variants, size_t index,
                       enum style style)
{
    const char *label = index < view->cause.stack->user_count ? "   user  " : " kernel  ";
    frame_places places;
    uint64_t all_ns = frame_places_of(variants, index, &places);

    FOR_EACH (place, places.items, MIN(places.count, PLACES_EACH)) {
        struct phrase share = {0};

        if (places.count > 1)
            phrase_add(&share, "  %s%% of the time", amount_percent(place->ns, all_ns).text);
        if (place == places.items + PLACES_EACH - 1 && places.count > PLACES_EACH)
            phrase_add(&share, ", and %zu more lines", places.count - PLACES_EACH);
        add_place(view, place == places.items ? label : "     or  ", style, place->frame,
                  share.text);
    }
    VECTOR_FREE(&places);
}

// The stacks that the page stands for, with their lines. Each is a reference.
static void gather_variants(stack_variants *variants, const struct view *view,
                            const struct scene *scene)
{
    bool is_live = !scene->position.file_name;

    if (!view->explanation[0])
        stack_variants_add(variants, scene->interval, view->scope, view->cause_key, GRAIN_STACK,
                           view->cause.stack);
    if (!variants->count)
        VECTOR_PUSH(variants, (struct stack_variant){.stack = view->cause.stack});
    VECTOR_FOR_EACH (variant, variants) {
        struct scope_walk walk = {.interval = scene->interval, .scope = view->scope};
        const struct process *process = variant->process;

        if (!process && (walk.scope.process_serial || walk.scope.thread_serial) &&
            scope_next(&walk))
            process = walk.process;

        struct code_owner owner = code_owner_of(scene->interval, process, is_live);
        if (view->link && is_live)
            owner.pid = view->link->pid;
        variant->stack = scene->sources ? resolve_stack(scene->sources, variant->stack, owner)
                                        : stack_ref(variant->stack);
    }
}

static void add_notes(struct view *view, struct debuginfo *sources)
{
    debuginfo_notes notes = {0};

    if (sources)
        debuginfo_take_notes(sources, &notes);
    if (notes.count)
        lines_add(view, "", STYLE_PLAIN, "");
    VECTOR_FOR_EACH (note, &notes) {
        lines_add(view, " ", STYLE_DIM, (*note)->chars);
        text_unref(*note);
    }
    VECTOR_FREE(&notes);
}

static void add_frames(struct view *view, const struct scene *scene)
{
    const struct stack *stack = view->cause.stack;
    size_t depth = stack_managed_depth(stack), folded = 0;
    bool is_unfolded = scene->unfolded;
    stack_variants variants = {0};
    struct phrase hint = {0};

    gather_variants(&variants, view, scene);
    for (size_t i = 0; i < stack_depth(stack); i++) {
        const struct frame *frame = stack->frames[i];
        bool is_user = i < stack->user_count, is_machinery = fold_hides(stack, depth, i);
        bool is_own = frame_is_managed(frame) && !frame_is_in_library(frame) && !is_machinery;

        folded += is_machinery;
        if (!is_machinery || is_unfolded)
            add_places(view, &variants, i,
                       !is_user       ? STYLE_KERNEL
                       : is_machinery ? STYLE_DIM
                       : is_own       ? STYLE_STRONG
                                      : STYLE_PLAIN);
    }
    VECTOR_FOR_EACH (variant, &variants)
        stack_unref(variant->stack);
    VECTOR_FREE(&variants);
    if (!folded)
        return;
    phrase_add(&hint, "u %s the runtime's own %zu frames.", is_unfolded ? "folds" : "unfolds",
               folded);
    lines_add(view, "", STYLE_PLAIN, "");
    lines_add(view, " ", STYLE_DIM, hint.text);
}

static void fill(struct view *view, const struct scene *scene)
{
    const struct stack *stack = view->cause.stack;

    if (view->explanation[0])
        lines_add(view, " ", STYLE_STRONG, view->explanation);
    else
        add_time(view, scene);
    if (view->unwatched_pid)
        lines_add(view, " ", STYLE_WARNING, "It is outside the filter. + widens the filter to it.");
    lines_add(view, "", STYLE_PLAIN, "");
    if (stack && stack->cut)
        lines_add(view, "   user  ", STYLE_WARNING, "[cut] some outer frames are missing");
    add_frames(view, scene);
    add_notes(view, scene->sources);
}

static void draw_heading(const struct view *view, struct pen pen)
{
    pen_printf(&pen, STYLE_HEADING, " %zu FRAMES, outermost first", stack_depth(view->cause.stack));
    if (view->explanation[0])
        pen_printf(&pen, STYLE_HEADING, ", as of %s",
                   amount_clock(view->explanation_realtime_ns, "%T").text);
}

const struct view_type view_frames = {
    .title = "Frames",
    .empty = "",
    .fill = fill,
    .draw_heading = draw_heading,
    .draw_row = lines_draw_row,
    .is_text = true,
};

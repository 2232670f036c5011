// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/views/goroutines.h"

#include "base/hash.h"

#define SUMMARY_LINES 3

static uint64_t key_of(const struct goroutine_group *group)
{
    return hash_mix(stack_hash(group->cause.stack), group->cause.kind) | 1;
}

static size_t groups_in(const struct scene *scene, struct scope scope,
                        const struct process **process, const struct goroutine_group **first)
{
    *first = NULL;
    FOR_EACH (each, scene->interval->processes, scene->interval->process_count) {
        *process = each;
        if (each->serial == scope.process_serial)
            return process_goroutines(scene->interval, each, first);
    }
    return 0;
}

static const char *name_of(const struct cause *cause)
{
    if (cause->kind != KIND_BLOCKED)
        return cause->kind == KIND_RUN ? "running" : "runnable";
    return reason_name(cause->reason) ?: "others";
}

static void fill(struct view *view, const struct scene *scene)
{
    const struct goroutine_group *first;
    const struct process *process = NULL;
    size_t count = groups_in(scene, view->scope, &process, &first);

    FOR_EACH (group, first, count) {
        struct wait_sum sum = {group->cause, .thread_count = group->count, .process = process};

        VECTOR_PUSH(&view->rows,
                    (struct row){.key = key_of(group),
                                 .name = name_of(&group->cause),
                                 .why = "",
                                 .interval = scene->interval,
                                 .wait = arena_copy(&view->rows.arena, &sum, 1, sizeof(sum))});
    }
}

static void draw_row(const struct view *view, const struct row *row, struct pen pen)
{
    const struct cause *cause = &row->wait->cause;
    enum style plain = cause_is_idle(cause) ? STYLE_DIM : STYLE_PLAIN;
    struct phrase words = {0}, count = {0};
    struct stack_line line;

    (void)view;
    phrase_add(&count, "%s%s", cause->estimated ? "~" : "",
               amount_exact(row->wait->thread_count).text);
    pen_printf(&pen, plain, "%10s  ", count.text);
    pen_printf(&pen,
               cause->kind == KIND_RUN      ? STYLE_RUN
               : cause->kind == KIND_QUEUED ? STYLE_QUEUED
               : cause->idle                ? plain
                                            : STYLE_BLOCKED,
               "%-10s ", row->name);
    explain_object(&words, cause);
    pen_printf(&pen, cause->idle ? plain : STYLE_STRONG, "%-21s ",
               words.text[0]                 ? words.text
               : cause->kind != KIND_BLOCKED ? ""
               : cause->unsure               ? "(waiting)"
                                             : verdict_name(cause_verdict(cause)));
    stack_line_init(&line, cause->stack, (struct stack_marks){0}, pen_room(&pen));
    pen_text(&pen, plain, line.user);
}

static const struct view_type *inside(const struct row *row)
{
    return stack_depth(row->wait->cause.stack) ? &view_frames : NULL;
}

const struct view_type view_goroutines = {
    .title = "Goroutines",
    .empty = "No goroutines were counted: it is no Go program, or has ended.",
    .fill = fill,
    .heading = "GOROUTINES  WAIT, and its stack. These are counts at the refresh, not times",
    .draw_row = draw_row,
    .inner = inside,
};

void goroutines_draw_summary(const struct row *owner, struct band *band)
{
    const struct goroutine_group *first = NULL;
    size_t count = owner->process && !owner->folded
                       ? process_goroutines(owner->interval, owner->process, &first)
                       : 0;
    size_t all = 0;
    bool is_estimate = false;

    if (!count || band->height < 2)
        return;
    FOR_EACH (group, first, count) {
        struct phrase phrase = {0};

        all += group->count;
        is_estimate |= group->cause.estimated;
        if (!goroutine_group_is_stalled(group) || group - first >= SUMMARY_LINES ||
            band->height < 4)
            continue;

        struct pen pen = band_pen(band_take_top(band, 1), 0);
        explain_goroutines(&phrase, group);
        pen_printf(&pen, STYLE_BLOCKED, " %s", phrase.text);
    }

    struct pen pen = band_pen(band_take_top(band, 1), 0);
    pen_printf(&pen, STYLE_DIM,
               " G shows its %s%s goroutines. Its threads:", is_estimate ? "~" : "",
               amount_exact(all).text);
}

void goroutines_explain_selected(struct phrase *phrase, const struct view *view,
                                 const struct scene *scene)
{
    const struct goroutine_group *first;
    const struct process *process;
    size_t count = groups_in(scene, view->outer->scope, &process, &first);

    FOR_EACH (group, first, count)
        if (key_of(group) == view->cause_key)
            explain_goroutines(phrase, group);
}

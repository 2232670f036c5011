// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/views/follow.h"

#include <stdio.h>

#include "present/explain.h"

#define TRIED_WAITS 8

static struct view *open_stack(struct view *outer, const struct stack *stack, const char *label,
                               const struct phrase *explanation)
{
    struct view *view = view_create(&view_frames);

    view_move(outer, 0);
    view->outer = outer;
    view->cause.stack = stack_ref(stack);
    snprintf(view->label, sizeof(view->label), "%s", label);
    snprintf(view->explanation, sizeof(view->explanation), "%s", explanation->text);
    return view;
}

// Whoever is not watched has no waits to go on from.
static void locate(struct view *view, const struct interval *interval, pid_t pid, uint64_t serial)
{
    struct scope_walk walk = {.interval = interval, .scope = {.thread_serial = serial}};

    view->explanation_realtime_ns = interval->end_realtime_ns;
    view->dead_end = !serial || !scope_next(&walk);
    if (!view->dead_end)
        view->scope =
            (struct scope){.process_serial = walk.process->serial, .thread_serial = serial};
    else if (interval->filter)
        view->unwatched_pid = pid;
}

static struct view *open_holder(struct view *outer, const struct row *row)
{
    const struct wait_sum *sum = row->wait;
    const struct thread *holder = sum->holder;
    const struct wait *wait = holder ? holder_wait(holder, sum->cause.object) : NULL;
    struct phrase explanation = {0};

    phrase_add(&explanation, "%s (%d) holds %s. ", holder ? text_chars(holder->comm) : "Thread",
               sum->holder_tid, sum->cause.object ? sum->cause.object->chars : "the lock");
    if (wait && wait == thread_open_wait(holder)) {
        const char *reason = reason_name(wait->cause.reason);

        phrase_add(&explanation, "It has waited here for ");
        explain_age(&explanation, row->interval, holder);
        phrase_add(&explanation, ": %s ", reason ? reason : time_kind_name(wait->cause.kind));
        explain_object(&explanation, &wait->cause);
    } else if (wait) {
        phrase_add(&explanation,
                   "Its present stack is not known; this was its longest other wait.");
    } else if (holder) {
        phrase_add(&explanation, "%s",
                   holder->state == 'R' ? "It is running, so it has no waiting stack."
                                        : "Its stack is not known yet.");
    }

    struct view *view = open_stack(outer, wait ? wait->cause.stack : NULL, "holder", &explanation);
    locate(view, row->interval, sum->holder_process->pid, holder ? holder->serial : 0);
    return view;
}

static struct view *open_peer(struct view *outer, const struct interval *interval,
                              const struct peer_sum *sum)
{
    const struct peer *peer = sum->peer;
    bool woke = peer->role == PEER_WAKER;
    struct phrase explanation = {0};

    phrase_add(&explanation, "%s by ", woke ? "Woken" : "Preempted");
    explain_peer(&explanation, peer);
    phrase_add(&explanation, ", %s %s%s of waiting.", woke ? "which ended" : "for",
               sum->estimated ? "~" : "", amount_duration(sum->ns).text);
    if (peer->stack)
        phrase_add(&explanation, " This was its stack at the wake-up.");

    struct view *view = open_stack(outer, peer->stack, woke ? "waker" : "preemptor", &explanation);
    locate(view, interval, peer->pid, peer->serial);
    return view;
}

static struct view *follow_sum(struct view *view, const struct row *row, struct scope scope)
{
    struct view *found = NULL;

    if (row->wait->holder_tid)
        return open_holder(view, row);

    struct peer_sums sums = peers_behind(row->interval, scope, &row->wait->cause);
    if (sums.count)
        found = open_peer(view, row->interval, sums.items);
    VECTOR_FREE(&sums);
    return found;
}

// A row of threads is followed from the first of its waits that leads anywhere.
struct view *follow_wait(struct view *view, const struct interval *interval)
{
    const struct row *row = view_selection(view);
    struct scope scope = row ? row_scope(row, view->scope) : view->scope;
    struct view *found = NULL;
    struct row_list waits = {0};
    size_t tried = 0;

    if (row && row->wait)
        return follow_sum(view, row, scope);
    if (!interval || view->dead_end || (row ? row->cpu != NULL : view->type != &view_frames))
        return NULL;
    rows_add_waits(&waits, interval, scope, GRAIN_STACK);
    VECTOR_FOR_EACH (wait, &waits)
        if (!found && (!view->cause_key || wait->key == view->cause_key) && tried++ < TRIED_WAITS)
            found = follow_sum(view, wait, scope);
    rows_deinit(&waits);
    return found;
}

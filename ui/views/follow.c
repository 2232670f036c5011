// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/views/follow.h"

#include <stdio.h>

#include "present/explain.h"
#include "present/stall_words.h"

#define TRIED_WAITS 8
// A wait or a peer with less than this part of the first one's time does not explain it.
#define MINOR_PEER_DIVISOR 10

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

// A thread that runs has no stack to show, so its process's rows stand in. NULL if it is not
// watched.
static struct view *open_process(struct view *outer, const struct interval *interval,
                                 uint64_t serial)
{
    struct scope_walk walk = {.interval = interval, .scope = {.thread_serial = serial}};

    if (!serial || !scope_next(&walk))
        return NULL;

    struct view *view = view_create(&view_threads);
    view_move(outer, 0);
    view->outer = outer;
    view->scope.process_serial = walk.process->serial;
    view->selected_key = serial;
    view->pinned = true;
    snprintf(view->label, sizeof(view->label), "%s (%d)", text_chars(walk.process->comm),
             walk.process->pid);
    return view;
}

// `explanation` says who that thread is.
static struct followed open_thread(struct view *outer, const struct interval *interval,
                                   const struct peer *thread, const char *label,
                                   struct phrase explanation)
{
    struct followed followed = {
        .view = thread->stack ? NULL : open_process(outer, interval, thread->serial)};

    if (followed.view) {
        followed.words = explanation;
        phrase_add(&followed.words, " F samples where it runs.");
        return followed;
    }
    followed.view = open_stack(outer, thread->stack, label, &explanation);
    locate(followed.view, interval, thread->pid, thread->serial);
    return followed;
}

static struct followed open_link(struct view *outer, const struct interval *interval,
                                 const struct chain_link *link, const char *label,
                                 struct phrase explanation)
{
    const struct peer thread = {link->thread_serial, link->pid, .stack = link->cause.stack};
    struct followed followed = open_thread(outer, interval, &thread, label, explanation);

    // Links that the analysis has made go with the causes, and lead on as any wait does.
    if (followed.view->type == &view_frames && link >= interval->links &&
        link < interval->links + interval->link_count) {
        followed.view->link = link;
        followed.view->link_interval = interval_ref(interval);
    }
    return followed;
}

static struct phrase describe_link(const struct chain_link *link)
{
    struct phrase words = {0};

    explain_link_name(&words, link);
    phrase_add(&words, " ");
    explain_link(&words, link);
    phrase_add(&words, ".");
    return words;
}

static struct followed open_other_side(struct view *outer, const struct interval *interval,
                                       const struct chain_link *link)
{
    const struct chain_link *other = link_next(interval->links, link);
    bool is_holder = link->cause.reason == REASON_LOCK || link->cause.reason == REASON_FILE_LOCK;
    struct phrase explanation = describe_link(other);
    struct phrase part = {0};

    if (is_holder && !link->guessed && explain_part(&part, link))
        phrase_add(&explanation, " It %s.", part.text);
    if (link->guessed)
        phrase_add(&explanation, " That it is the other side is a guess.");
    return open_link(outer, interval, other, is_holder ? "holder" : "other side", explanation);
}

static struct followed open_peer(struct view *outer, const struct interval *interval,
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
    return open_thread(outer, interval, peer, woke ? "waker" : "preemptor", explanation);
}

// `interrupt` is the one that ended such waits; it may be NULL.
static struct phrase explain_dead_end(const struct cause *cause, const struct peer *interrupt)
{
    struct phrase words = {0};

    if (cause->limit || cause->reason == REASON_THROTTLED) {
        phrase_add(&words, "No thread is behind this wait: it has met ");
        if (cause->limit)
            explain_limit(&words, cause->limit);
        else
            phrase_add(&words, "the CPU limit of %s", text_chars(cause->object));
        phrase_add(&words, ".");
    } else if (cause_is_stall(cause) && cause->object &&
               (cause->reason == REASON_SOCKET || cause->reason == REASON_POLL)) {
        phrase_add(&words, "No process of this machine has been found at %s.",
                   cause->object->chars);
    } else if (cause_is_stall(cause) && cause->reason == REASON_LOCK) {
        phrase_add(&words,
                   "The lock does not say who holds it, and nobody let it go in this span.");
    } else if (interrupt) {
        phrase_add(&words, "No thread is behind this wait: a %s ends it.",
                   text_chars(interrupt->comm));
    } else {
        phrase_add(&words, "No holder, waker or preemptor is known here in this span.");
    }
    return words;
}

static struct followed follow_sum(struct view *view, const struct row *row, struct scope scope)
{
    const struct cause *cause = &row->wait->cause;
    const struct chain_link *link = scope_find_link(row->interval, scope, row->key, row->grain);

    if (row->wait->holder_tid && (!link || (row->wait->holder && row->wait->holder->state != 'R')))
        return (struct followed){.view = open_holder(view, row)};
    if (link)
        return open_other_side(view, row->interval, link);

    struct peer_sums sums = peers_behind(row->interval, scope, cause);
    struct followed followed = {.words =
                                    explain_dead_end(cause, sums.count ? sums.items->peer : NULL)};

    // A timeout or a device is no other side.
    VECTOR_FOR_EACH (sum, &sums)
        if (!followed.view && !cause->limit && !peer_is_interrupt(sum->peer) &&
            sum->ns >= sums.items->ns / MINOR_PEER_DIVISOR)
            followed = open_peer(view, row->interval, sum);
    VECTOR_FREE(&sums);
    return followed;
}

// A limit stops a thread wherever it is, so the waits at it count together. NULL if they are less
// than the first wait that has a reason: one whose stack has yet to come may be at the limit too.
static const struct row *find_wait_at_limit(const struct row_list *waits)
{
    const struct row *first = NULL, *rival = NULL;
    uint64_t ns = 0;

    VECTOR_FOR_EACH (wait, waits) {
        if (!rival && wait->wait->cause.reason)
            rival = wait;
        if (wait->wait->cause.limit) {
            first = first ?: wait;
            ns += wait->wait->ns;
        }
    }
    return first && rival && ns >= rival->wait->ns ? first : NULL;
}

// From the first of its waits that leads anywhere, but never from a stall to a lesser wait.
static struct followed follow_threads(struct view *view, const struct interval *interval,
                                      struct scope scope)
{
    struct followed followed = {0};
    struct row_list waits = {0};
    size_t tried = 0;

    rows_add_waits(&waits, interval, scope, GRAIN_STACK);

    const struct row *at_limit = find_wait_at_limit(&waits);

    VECTOR_FOR_EACH (wait, &waits) {
        if (view->cause_key ? wait->key != view->cause_key : at_limit && wait != at_limit)
            continue;
        if (followed.view || tried++ == TRIED_WAITS ||
            (tried > 1 && wait->wait->ns < waits.items->wait->ns / MINOR_PEER_DIVISOR))
            break;

        struct followed next = follow_sum(view, wait, scope);
        if (next.view || tried == 1 || wait->wait->cause.limit)
            followed = next;
        if (wait->wait->cause.limit)
            break;
    }
    rows_deinit(&waits);
    return followed;
}

static struct followed follow_link(struct view *view, const struct interval *interval,
                                   const struct chain_link *link)
{
    struct followed followed = {0};

    if (link->next)
        return open_other_side(view, interval, link);
    if (link->closes_cycle)
        phrase_add(&followed.words,
                   "The chain has come round to where it has been: these wait for each other.");
    else if (cause_is_delay(&link->cause))
        followed.words = explain_dead_end(&link->cause, NULL);
    else
        phrase_add(&followed.words, "This is the root: it waits for no other thread.");
    return followed;
}

// A link of the causes as one of the interval, if it is.
static const struct chain_link *in_interval(const struct scene *scene,
                                            const struct chain_link *link)
{
    size_t index = link - scene->causes.shares.links.items;

    return index < scene->interval->link_count ? &scene->interval->links[index] : link;
}

static struct followed open_member(struct view *view, const struct scene *scene,
                                   const struct chain_link *link)
{
    const struct root_cause *cause = view_selection(view)->root_of;
    struct phrase explanation = {0};

    if (link == cause->root)
        explain_root_cause(&explanation, &scene->causes, cause);
    else
        explanation = describe_link(link);
    return open_link(view, scene->interval, in_interval(scene, link),
                     link == cause->root ? "root" : "victim", explanation);
}

struct followed follow_open_cause(struct view *view, const struct scene *scene)
{
    const struct row *row = view_selection(view);

    return open_member(view, scene, row->node ? row->node->link : row->root_of->root);
}

static struct followed open_stall_link(struct view *view, const struct chain_link *link)
{
    const struct stall *stall = view_selection(view)->stall;
    struct phrase words = {0};

    phrase_add(&words, "At %s: %s", stall_clock(stall, false).text, describe_link(link).text);
    if (!link->cause.stack)
        phrase_add(&words, " It has no stack of that time%s.",
                   link->cause.kind == KIND_RUN ? "; -F HZ samples threads as they run" : "");

    struct view *opened = open_stack(view, link->cause.stack, text_chars(link->comm), &words);
    opened->dead_end = true;
    opened->explanation_realtime_ns = stall->start_realtime_ns;
    return (struct followed){.view = opened};
}

struct followed follow_open_stall(struct view *view)
{
    return open_stall_link(view, view_selection(view)->link);
}

struct followed follow_wait(struct view *view, const struct scene *scene)
{
    const struct row *row = view_selection(view);
    struct scope scope = row ? row_scope(row, view->scope) : view->scope;
    struct followed followed = {0};

    if (row && view->type == &view_causes)
        return row->node && row->node->link->next
                   ? open_member(view, scene,
                                 link_next(scene->causes.shares.links.items, row->node->link))
                   : follow_open_cause(view, scene);
    // The rows below an event's own are its culprit and its root.
    if (row && row->stall) {
        bool has_next = view->selected + 1 < view->rows.count && row[1].stall == row->stall;

        return open_stall_link(view, row[has_next].link);
    }
    if (view->link)
        return follow_link(view, view->link_interval, view->link);
    if (row && row->wait)
        return follow_sum(view, row, scope);
    if (scene->interval && !view->dead_end && (row ? !row->cpu : view->type == &view_frames))
        followed = follow_threads(view, scene->interval, scope);
    if (!followed.view && !followed.words.text[0])
        followed.words = explain_dead_end(&(struct cause){0}, NULL);
    return followed;
}

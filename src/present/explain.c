// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/explain.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "present/headline.h"

#define NAMED_PEERS 3
#define NOTABLE_AGE_NS NS_PER_S

static bool is_syncing(const struct stack *stack)
{
    for (size_t i = stack->user_count; i < stack_depth(stack); i++) {
        const char *name = text_chars(stack->frames[i]->name);

        if (strstr(name, "fsync") || strstr(name, "fdatasync") || strstr(name, "sys_sync"))
            return true;
    }
    return false;
}

// A detail without words here reads as its name, before the object.
static const struct detail_words {
    const char *before;
    const char *link; // between `before` and an object
    const char *after;
} detail_words[DETAIL_COUNT] = {
    [DETAIL_CONNECT] = {.before = "connects", .link = "to"},
    [DETAIL_SEND] = {.before = "cannot send", .link = "to"},
    [DETAIL_REPLY] = {.before = "awaits a reply", .link = "from"},
    [DETAIL_DNS] = {.before = "awaits a DNS answer", .link = "from"},
    [DETAIL_EVENT_LOOP] = {.after = "in an event loop"},
    [DETAIL_UNDER_LOCK] = {.after = "under a lock"},
    [DETAIL_POOL] = {.after = "of a pool"},
    [DETAIL_SETTINGS] = {.after = "by your settings"},
    [DETAIL_EXHAUSTED_POOL] = {.after = "of an exhausted pool"},
};

// NULL for none.
static const char *words_before_object(const struct cause *cause)
{
    const struct detail_words *words = &detail_words[cause->detail];

    return words->before || words->after ? words->before : detail_name(cause->detail);
}

// NULL and "" add nothing.
static void add_words(struct phrase *phrase, const char *words)
{
    if (words && *words)
        phrase_add(phrase, "%s%s", phrase->text[0] ? " " : "", words);
}

// A file goes by its name, but where its file system is at fault, the path tells which that is.
static const char *short_object_name(const struct cause *cause)
{
    const char *object = cause_object_name(cause);
    const char *slash = strrchr(object, '/');
    bool is_file = cause->reason == REASON_DISK || cause->reason == REASON_FILE_LOCK;
    bool blames_mount = cause->detail == DETAIL_FUSE || cause->detail == DETAIL_NFS ||
                        cause->detail == DETAIL_FROZEN_FS;

    return is_file && !blames_mount && slash && slash[1] ? slash + 1 : object;
}

void explain_object(struct phrase *phrase, const struct cause *cause)
{
    const char *object = short_object_name(cause);
    const char *path = limit_path(cause->limit);
    int setting_length = limit_setting_length(cause->limit);
    struct phrase words = {0};

    add_words(&words, words_before_object(cause));
    add_words(&words, *object ? detail_words[cause->detail].link : NULL);
    if (cause->reason == REASON_DISK && cause->stack && is_syncing(cause->stack))
        add_words(&words, "sync");
    add_words(&words, object);
    add_words(&words, detail_words[cause->detail].after);
    // A throttled cgroup is the object too, and is named once.
    if (path && strcmp(path, object) != 0) {
        phrase_add(&words, "%s", words.text[0] ? ", " : "");
        explain_limit(&words, cause->limit);
    } else if (setting_length) {
        phrase_add(&words, ", %.*s", setting_length, text_chars(cause->limit));
    }
    phrase_add(phrase, "%s", words.text);
}

static uint64_t age_ns(const struct interval *interval, const struct thread *thread)
{
    uint64_t end_ns = interval->start_ns + interval->elapsed_ns;

    return end_ns - MIN(thread->open_since_ns, end_ns);
}

void explain_age(struct phrase *phrase, const struct interval *interval,
                 const struct thread *thread)
{
    phrase_add(phrase, "%s%s", thread->open_since_ns ? "" : "at least ",
               amount_duration(age_ns(interval, thread)).text);
}

// Those that can end a process. glibc has their names only from 2.32.
#define NAMED(name) [SIG##name] = #name
static const char *const signal_names[] = {
    NAMED(HUP),    NAMED(INT),  NAMED(QUIT), NAMED(ILL),    NAMED(TRAP), NAMED(ABRT),
    NAMED(BUS),    NAMED(FPE),  NAMED(KILL), NAMED(USR1),   NAMED(SEGV), NAMED(USR2),
    NAMED(PIPE),   NAMED(ALRM), NAMED(TERM), NAMED(STKFLT), NAMED(XCPU), NAMED(XFSZ),
    NAMED(VTALRM), NAMED(PROF), NAMED(POLL), NAMED(PWR),    NAMED(SYS),
};

static void add_manner(struct phrase *phrase, const struct ending *ending, uint64_t count)
{
    const char *name =
        ending->signal < ARRAY_LEN(signal_names) ? signal_names[ending->signal] : NULL;

    if (ending->oom)
        phrase_add(phrase, "OOM-killed");
    else if (ending->signal && name)
        phrase_add(phrase, "killed by SIG%s", name);
    else if (ending->signal)
        phrase_add(phrase, "killed by signal %u", ending->signal);
    else
        phrase_add(phrase, "exited %u", ending->code);
    if (count > 1)
        phrase_add(phrase, " %s times", amount_exact(count).text);
}

static void add_oom_limit(struct phrase *phrase, const struct ending *ending)
{
    if (ending->limit) {
        phrase_add(phrase, ", ");
        explain_limit(phrase, ending->limit);
    }
}

// `ending` may be NULL.
static void explain_ending(struct phrase *phrase, const struct ending *ending, uint64_t count)
{
    if (ending && (ending->signal || ending->code)) {
        add_manner(phrase, ending, count);
        add_oom_limit(phrase, ending);
    } else {
        phrase_add(phrase, "exited");
    }
}

void explain_kills(struct phrase *phrase, const struct kill_series *series)
{
    phrase_add(phrase, "%s ", text_chars(series->comm));
    add_manner(phrase, &series->last, series->count);
    phrase_add(phrase, "%s at %s", series->count > 1 ? ", last" : "",
               amount_clock(series->last.realtime_ns, "%T").text);
    add_oom_limit(phrase, &series->last);
}

void explain_peer(struct phrase *phrase, const struct peer *peer)
{
    const char *unnamed = peer_is_interrupt(peer) ? "interrupt" : "unknown";

    phrase_add(phrase, "%s", peer->comm ? peer->comm->chars : unnamed);
    if (peer->tid)
        phrase_add(phrase, " (%d)", peer->tid);
}

void explain_peers(struct phrase *phrase, const struct interval *interval, struct scope scope,
                   const struct cause *cause)
{
    struct peer_sums sums = peers_behind(interval, scope, cause);

    FOR_EACH (sum, sums.items, MIN(sums.count, NAMED_PEERS)) {
        phrase_add(phrase, "%s",
                   sum != sums.items               ? ", "
                   : sum->peer->role == PEER_WAKER ? "woken by "
                                                   : "CPU taken by ");
        explain_peer(phrase, sum->peer);
        phrase_add(phrase, " %s%s", sum->estimated ? "~" : "", amount_duration(sum->ns).text);
    }
    if (sums.count > NAMED_PEERS)
        phrase_add(phrase, " and %zu more", sums.count - NAMED_PEERS);
    VECTOR_FREE(&sums);
}

const struct deadlock *scope_deadlock(const struct interval *interval, struct scope scope)
{
    struct scope_walk walk = {.interval = interval, .scope = scope};
    const struct deadlock *found = NULL;

    while (interval->deadlock_count && !found && scope_next(&walk))
        if (scope_has_cgroup(&walk, walk.thread->cgroup_id))
            found = thread_deadlock(interval, walk.thread);
    return found;
}

// NULL if it is not watched.
static const struct thread *cycle_thread(const struct interval *interval,
                                         const struct deadlock *deadlock, size_t index)
{
    const struct thread *thread = NULL;

    FOR_EACH (process, interval->processes, interval->process_count)
        if (!thread && !process->exited)
            thread = process_find_thread(process, deadlock->tids[index]);
    return thread;
}

// A cycle is as old as its youngest wait.
static void add_deadlock_age(struct phrase *phrase, const struct interval *interval,
                             const struct deadlock *deadlock)
{
    const struct thread *youngest = NULL;

    for (size_t i = 0; i < deadlock->length; i++) {
        const struct thread *thread = cycle_thread(interval, deadlock, i);

        if (!thread || !thread_open_wait(thread))
            return;
        if (!youngest || thread->open_since_ns > youngest->open_since_ns)
            youngest = thread;
    }
    if (youngest) {
        phrase_add(phrase, ", ");
        explain_age(phrase, interval, youngest);
    }
}

void explain_deadlock(struct phrase *phrase, const struct interval *interval,
                      const struct deadlock *deadlock)
{
    phrase_add(phrase, "DEADLOCK in %d", deadlock->pid);
    add_deadlock_age(phrase, interval, deadlock);
    for (size_t i = 0; i < deadlock->length; i++)
        phrase_add(phrase, "%s %d waits for %s, held by %d", i ? ";" : ":", deadlock->tids[i],
                   text_chars(deadlock->locks[i]), deadlock->tids[(i + 1) % deadlock->length]);
}

static void add_cycle(struct phrase *phrase, const struct interval *interval,
                      const struct deadlock *deadlock)
{
    phrase_add(phrase, "DEADLOCK");
    for (size_t i = 0; i < deadlock->length; i++)
        phrase_add(phrase, "%s%s",
                   !i                      ? " "
                   : deadlock->length == 2 ? " <-> "
                                           : " -> ",
                   text_chars(deadlock->locks[i]));
    add_deadlock_age(phrase, interval, deadlock);
}

static void add_holder(struct phrase *phrase, const struct wait_sum *sum)
{
    const struct wait *wait = sum->holder ? holder_wait(sum->holder, sum->cause.object) : NULL;
    const char *function = wait ? stack_own_function(wait->cause.stack) : NULL;

    if (function)
        phrase_add(phrase, ", holder in %s%s", function,
                   wait == thread_open_wait(sum->holder) ? "" : " (likely)");
    else
        phrase_add(phrase, ", holder %d%s", sum->holder_tid,
                   sum->holder && sum->holder->state == 'R' ? " running" : "");
}

static void add_preemptor(struct phrase *phrase, const struct interval *interval,
                          struct scope scope)
{
    struct peer_sums sums =
        peers_sum(interval, scope, (struct peer_query){.role = PEER_PREEMPTOR, .by_name = true});

    VECTOR_FOR_EACH (sum, &sums) {
        if (peer_is_perftop(sum->peer) && sum->ns < interval->elapsed_ns / OWN_NOISE_DIVISOR)
            continue;
        if (sum->peer->comm)
            phrase_add(phrase, " by %s", sum->peer->comm->chars);
        break;
    }
    VECTOR_FREE(&sums);
}

static const char *words_before_other_side(const struct cause *cause)
{
    if (cause->reason == REASON_LOCK || cause->reason == REASON_FILE_LOCK)
        return "held by";
    return cause->detail == DETAIL_FUSE ? "served by" : "waits for";
}

// A holder within the process goes by where it is, which says more than its name.
static void add_other_side(struct phrase *phrase, const struct interval *interval,
                           const struct chain_link *link)
{
    const struct chain_link *other = link_next(interval->links, link);
    bool is_holder =
        link->cause.reason == REASON_LOCK && other->process_serial == link->process_serial;
    const char *function = is_holder ? stack_own_function(other->cause.stack) : NULL;

    if (function)
        phrase_add(phrase, ", holder in %s", function);
    else if (is_holder)
        phrase_add(phrase, ", holder %d%s", other->tid,
                   other->cause.kind == KIND_RUN ? " running" : "");
    else
        phrase_add(phrase, ", %s %s (%d)", words_before_other_side(&link->cause),
                   text_chars(other->process_comm), other->pid);
    if (link->guessed)
        phrase_add(phrase, " (guessed)");
}

static void add_wait(struct phrase *phrase, struct headline headline, struct scope scope)
{
    const struct row *row = headline.wait;
    const struct wait_sum *sum = row->wait;
    const struct chain_link *link =
        sum->holder_tid ? NULL : scope_find_link(row->interval, scope, row->key, GRAIN_OBJECT);
    const struct chain_link *other = link ? link_next(row->interval->links, link) : NULL;
    // At the width of the column, a peer's name has to come before its address.
    bool names_peer = other && detail_words[sum->cause.detail].link;
    struct phrase object = {0};

    if (names_peer)
        phrase_add(&object, "%s %s %s (%d)%s%s%s", detail_words[sum->cause.detail].before,
                   detail_words[sum->cause.detail].link, text_chars(other->process_comm),
                   other->pid, link->guessed ? " (guessed)" : "", sum->cause.object ? " at " : "",
                   cause_object_name(&sum->cause));
    else
        explain_object(&object, &sum->cause);
    phrase_add(phrase, "%s%s", row->name, words_before_object(&sum->cause) ? ":" : "");
    if (object.text[0])
        phrase_add(phrase, " %s%s", sum->cause.reason == REASON_THROTTLED ? "by " : "",
                   object.text);
    if (headline.others)
        phrase_add(phrase, " and %zu more", headline.others);
    if (sum->cause.reason == REASON_WAKEUP)
        phrase_add(phrase, " delay, CPU taken");
    if (sum->cause.reason == REASON_PREEMPTED || sum->cause.reason == REASON_WAKEUP)
        add_preemptor(phrase, row->interval, scope);
    if (sum->holder_tid)
        add_holder(phrase, sum);
    else if (link && !names_peer)
        add_other_side(phrase, row->interval, link);
    if (sum->oldest && age_ns(row->interval, sum->oldest) >= NOTABLE_AGE_NS) {
        phrase_add(phrase, ", ");
        explain_age(phrase, row->interval, sum->oldest);
    }
}

static void add_holding(struct phrase *phrase, const struct row *row)
{
    const struct wait *wait = holder_wait(row->thread, row->holds->object);
    const char *function = wait ? stack_own_function(wait->cause.stack) : NULL;

    phrase_add(phrase, "holds %s", row->holds->object ? row->holds->object->chars : "a lock");
    if (function && wait == thread_open_wait(row->thread))
        phrase_add(phrase, ", in %s", function);
}

static void add_holding_up(struct phrase *phrase, const struct row *row)
{
    const struct root_cause *cause = row->root_of;

    phrase_add(phrase, "holds up ");
    phrase_add_count(phrase, cause->held_up_count, "thread");
    phrase_add(phrase, "%s: ", cause->waiter && cause->waiter->guessed ? " (guessed)" : "");
    explain_link(phrase, cause->root);
}

static enum tone add_calm(struct phrase *phrase, const struct row *row,
                          const struct row_list *waits)
{
    const struct row *idle = NULL;
    const struct row *unsure = NULL;
    uint64_t unsure_ns = 0;

    VECTOR_FOR_EACH (wait, waits) {
        if (!idle && cause_is_idle(&wait->wait->cause))
            idle = wait;
        if (wait->wait->cause.unsure) {
            unsure = unsure ?: wait;
            unsure_ns += wait->wait->ns;
        }
    }
    if (row->state == 'X' || row->state == 'Z') {
        explain_ending(phrase, row->ending, row->ending_count);
    } else if (time_matters(row->usage->run_ns, row_span_ns(row))) {
        phrase_add(phrase, "running");
    } else if (unsure && (!idle || time_matters(unsure_ns, row_span_ns(row)))) {
        phrase_add(phrase, "waiting (%s)", unsure->name);
        return TONE_WAITING;
    } else if (idle && idle->wait->cause.reason == REASON_IDLE) {
        phrase_add(phrase, "idle");
    } else if (idle) {
        phrase_add(phrase, "idle (%s)", idle->name);
    } else {
        phrase_add(phrase, "%s", row->stalls.unknown_ns ? "blocked [no stack]" : "-");
    }
    return TONE_CALM;
}

static enum tone explain_row(struct phrase *phrase, const struct row *row, struct scope scope)
{
    const struct deadlock *deadlock =
        row->stalls.deadlocked ? scope_deadlock(row->interval, scope) : NULL;
    enum tone tone = TONE_STALLED;
    struct row_list waits = {0};

    if (deadlock) {
        add_cycle(phrase, row->interval, deadlock);
        return TONE_DEADLOCKED;
    }
    if (row_was_struck(row)) {
        explain_ending(phrase, row->ending, row->ending_count);
        return tone;
    }
    if (row->holds) {
        add_holding(phrase, row);
        return tone;
    }
    // Among threads that take turns at a lock, each is a victim first.
    if (row->root_of && row->root_of->kind == ROOT_THREAD &&
        row->stalls.stalled_ns < row_span_ns(row) / 2) {
        add_holding_up(phrase, row);
        return tone;
    }
    rows_add_waits(&waits, row->interval, scope, GRAIN_OBJECT);

    struct headline headline = headline_choose(row, &waits);
    const struct goroutine_group *stalled = row_stalled_goroutines(row);
    // A Go program's threads only ever wait for work, unless they are in a system call.
    if (stalled && (!headline.wait || headline.wait->wait->cause.kind != KIND_BLOCKED ||
                    headline.wait->wait->thread_count < stalled->count)) {
        explain_goroutines(phrase, stalled);
    } else if (headline.wait) {
        add_wait(phrase, headline, scope);
        tone = headline.wait->wait->cause.kind == KIND_QUEUED ? TONE_QUEUED : TONE_STALLED;
    } else {
        tone = add_calm(phrase, row, &waits);
    }
    rows_deinit(&waits);
    return tone;
}

void rows_explain(struct row_list *rows, struct scope outer, size_t first, size_t count)
{
    for (size_t i = first; i < rows->count && i - first < count; i++) {
        struct row *row = &rows->items[i];
        struct phrase phrase = {0};

        if (row->why || !row->usage || row->cpu)
            continue;
        row->tone = explain_row(&phrase, row, row_scope(row, outer));
        row->why = arena_copy(&rows->arena, phrase.text, strlen(phrase.text) + 1, 1);
    }
}

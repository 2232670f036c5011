// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/cause_words.h"

#include <string.h>

#include "base/clock.h"
#include "present/amount.h"
#include "present/stack_line.h"

#define NAMED_IN_CYCLE 4
#define MAX_OBJECT_BYTES 120

void phrase_add_count(struct phrase *phrase, size_t count, const char *noun)
{
    const char *ending = noun[strlen(noun) - 1] == 's' ? "es" : "s";

    phrase_add(phrase, "%s %s%s", amount_exact(count).text, noun, count == 1 ? "" : ending);
}

void explain_limit(struct phrase *phrase, const struct text *limit)
{
    int length = limit_setting_length(limit);

    phrase_add(phrase, "%.*s%s", length, text_chars(limit), length ? "" : "the limit");
    if (limit_path(limit))
        phrase_add(phrase, " of %s", limit_path(limit));
}

void explain_link_name(struct phrase *phrase, const struct chain_link *link)
{
    const struct text *comm = link->process_comm ?: link->comm;

    phrase_add(phrase, "%s", comm ? comm->chars : "a process");
    if (link->pid && link->tid && link->tid != link->pid)
        phrase_add(phrase, " (%d, thread %d)", link->pid, link->tid);
    else if (link->pid)
        phrase_add(phrase, " (%d)", link->pid);
}

// A long path must leave room for the rest of the sentence, and its end says most.
static struct phrase shorten(const struct text *object)
{
    const char *chars = text_chars(object);
    const char *tail = chars + strlen(chars) - MIN(strlen(chars), MAX_OBJECT_BYTES);
    struct phrase shortened = {0};

    while (tail != chars && (*tail & 0xc0) == 0x80)
        tail++;
    phrase_add(&shortened, "%s%s", tail == chars ? "" : "...", tail);
    return shortened;
}

// What a thread does: the words before its object, and those for when it has none.
struct verb {
    const char *before;
    const char *alone;
};

static const struct verb verbs_by_detail[DETAIL_COUNT] = {
    [DETAIL_CONNECT] = {"cannot connect to ", "cannot connect"},
    [DETAIL_SEND] = {"cannot send to ", "cannot send"},
    [DETAIL_REPLY] = {"awaits a reply from ", "awaits a reply"},
    [DETAIL_DNS] = {"awaits a DNS answer from ", "awaits a DNS answer"},
    [DETAIL_FUSE] = {"waits for FUSE, on ", "waits for FUSE"},
    [DETAIL_NFS] = {"waits for NFS, on ", "waits for NFS"},
    [DETAIL_DIRTY] = {"is throttled for dirty pages, writing ", "is throttled for dirty pages"},
    [DETAIL_IO_LIMIT] = {"waits for throttled I/O on ", "waits for throttled I/O"},
    [DETAIL_FROZEN_FS] = {"waits for the frozen file system ", "waits for a frozen file system"},
    [DETAIL_RECLAIM] = {NULL, "waits while memory is reclaimed"},
    [DETAIL_HIGH] = {NULL, "is throttled for using too much memory"},
    [DETAIL_REFAULT] = {"rereads ", "rereads pages that were evicted"},
    [DETAIL_SWAP] = {NULL, "waits for swap"},
    [DETAIL_COMPACTION] = {NULL, "waits while memory is compacted"},
    [DETAIL_IN_TRANSACTION] = {NULL, "is idle in a transaction"},
    [DETAIL_EXHAUSTED_POOL] = {NULL, "waits to borrow from an exhausted pool"},
};

static const struct verb verbs_by_reason[REASON_COUNT] = {
    [REASON_UNKNOWN] = {NULL, "is in a wait of which no stack was taken"},
    [REASON_WAKEUP] = {NULL, "waits for a CPU"},
    [REASON_PREEMPTED] = {NULL, "waits for a CPU"},
    [REASON_THROTTLED] = {NULL, "is throttled"},
    [REASON_LOCK] = {"waits for ", "waits for a lock"},
    [REASON_CONDITION] = {"waits on the condition ", "waits on a condition"},
    [REASON_SLEEP] = {NULL, "sleeps"},
    [REASON_POLL] = {"polls ", "waits for events"},
    [REASON_PIPE] = {"waits on ", "waits on a pipe"},
    [REASON_SOCKET] = {"waits on the socket ", "waits on a socket"},
    [REASON_DISK] = {"waits for the disk, on ", "waits for the disk"},
    [REASON_PAGE_FAULT] = {"waits for a page of ", "waits for a page"},
    [REASON_FILE_LOCK] = {"waits for a lock on ", "waits for a file lock"},
    [REASON_KERNEL_LOCK] = {"waits for a kernel lock, on ", "waits for a kernel lock"},
    [REASON_CHILD] = {"waits for ", "waits for a child"},
    [REASON_SIGNAL] = {NULL, "waits for a signal"},
    [REASON_TERMINAL] = {"waits for the terminal ", "waits for its terminal"},
    [REASON_STOPPED] = {NULL, "is stopped"},
    [REASON_IDLE] = {NULL, "is idle"},
    [REASON_OTHER] = {"waits in the kernel, on ", "waits in the kernel"},
    [REASON_MEMORY] = {NULL, "waits for memory"},
    [REASON_GC] = {NULL, "is paused for garbage collection"},
};

// A runtime's lock goes by a description, and any other by its symbol or its address.
static void add_lock(struct phrase *phrase, const char *name)
{
    if (!*name)
        phrase_add(phrase, "a lock");
    else if (strchr(name, ' '))
        phrase_add(phrase, "%s %s", strstr(name, " lock") || strstr(name, " monitor") ? "a" : "the",
                   name);
    else
        phrase_add(phrase, "%s%s", strstr(name, "Lock@") ? "" : "the lock ", name);
}

static bool is_writing(const struct stack *stack)
{
    if (!stack)
        return false;
    for (size_t i = stack->user_count; i < stack_depth(stack); i++)
        if (strstr(text_chars(stack->frames[i]->name), "write"))
            return true;
    return false;
}

// `object` may be NULL.
static void add_doing(struct phrase *phrase, const struct chain_link *link,
                      const struct text *object)
{
    const struct cause *cause = &link->cause;
    struct verb verb = verbs_by_detail[cause->detail].alone ? verbs_by_detail[cause->detail]
                                                            : verbs_by_reason[cause->reason];

    if (cause->kind == KIND_RUN)
        verb = (struct verb){NULL, "is running"};
    else if (cause->kind == KIND_QUEUED && !cause->reason)
        verb = verbs_by_reason[REASON_PREEMPTED];
    else if (cause->reason == REASON_PIPE && is_writing(cause->stack))
        verb = (struct verb){"cannot write to ", "cannot write to a pipe"};
    else if (cause->reason == REASON_STOPPED && object)
        verb.before = "is ";
    else if (cause->reason == REASON_CHILD && !strcmp(text_chars(object), "vfork"))
        object = NULL;

    if (!object || !verb.before) {
        phrase_add(phrase, "%s", verb.alone);
        return;
    }
    phrase_add(phrase, "%s", verb.before);
    if (cause->reason == REASON_LOCK)
        add_lock(phrase, shorten(object).text);
    else
        phrase_add(phrase, "%s", shorten(object).text);
}

// An offset in a stripped file tells a reader nothing.
static void add_place(struct phrase *phrase, const struct chain_link *link)
{
    const char *function = stack_own_function(link->cause.stack);

    // Nor does the inside of a runtime, where the words have said what it waits for.
    bool is_in_runtime =
        link->cause.detail == DETAIL_IN_TRANSACTION ||
        (link->cause.reason == REASON_LOCK && strchr(text_chars(link->cause.object), ' '));

    if (!function || strstr(function, "+0x") || stack_is_all_library(link->cause.stack) ||
        (is_in_runtime && !stack_managed_depth(link->cause.stack)))
        return;
    phrase_add(phrase, ", in %.100s", function);
    frame_add_place(phrase, stack_own_frame(link->cause.stack), true);
}

void explain_link(struct phrase *phrase, const struct chain_link *link)
{
    add_doing(phrase, link, link_object(link));
    add_place(phrase, link);
}

void explain_node_name(struct phrase *phrase, const struct cause_node *node)
{
    struct chain_link link = *node->link;

    link.tid = node->thread_count == 1 ? link.tid : 0;
    explain_link_name(phrase, &link);
    if (node->process_count > 1)
        phrase_add(phrase, " and %s more", amount_exact(node->process_count - 1).text);
    else if (node->thread_count > 1)
        phrase_add(phrase, ", %s threads", amount_exact(node->thread_count).text);
}

// The words begin with their verb.
static void add_in_plural(struct phrase *phrase, const char *words)
{
    int length = (int)strcspn(words, " ,");

    if (!strncmp(words, "is ", 3))
        phrase_add(phrase, "are%s", words + length);
    else
        phrase_add(phrase, "%.*s%s", length - (length && words[length - 1] == 's'), words,
                   words + length);
}

void explain_link_of(struct phrase *phrase, const struct chain_link *link, size_t thread_count)
{
    struct phrase doing = {0};

    add_doing(thread_count > 1 ? &doing : phrase, link, link_object(link));
    if (thread_count > 1)
        add_in_plural(phrase, doing.text);
    add_place(phrase, link);
}

void explain_node(struct phrase *phrase, const struct cause_node *node)
{
    struct phrase doing = {0};

    add_doing(&doing, node->link, node->many_objects ? NULL : link_object(node->link));
    if (node->thread_count > 1)
        add_in_plural(phrase, doing.text);
    else
        phrase_add(phrase, "%s", doing.text);
    if (node->link->cause.kind == KIND_BLOCKED)
        add_place(phrase, node->link);
    if (node->guessed)
        phrase_add(phrase, " (guessed)");
}

void explain_goroutines(struct phrase *phrase, const struct goroutine_group *group)
{
    const struct chain_link link = {.cause = group->cause};

    phrase_add(phrase, "%s", group->cause.estimated ? "~" : "");
    phrase_add_count(phrase, group->count, "goroutine");
    phrase_add(phrase, " ");
    explain_link_of(phrase, &link, group->count);
}

bool explain_part(struct phrase *phrase, const struct chain_link *waiter)
{
    const struct cause *cause = &waiter->cause;
    const struct phrase shortened = shorten(link_object(waiter));
    const char *object = shortened.text;
    struct phrase part = {0};

    if (cause->reason == REASON_LOCK) {
        phrase_add(&part, "holds ");
        add_lock(&part, object);
    } else if (cause->reason == REASON_FILE_LOCK) {
        phrase_add(&part, "holds a lock on %s", *object ? object : "a file");
    } else if (cause->detail == DETAIL_FUSE) {
        phrase_add(&part, "owes FUSE an answer%s%s", *object ? " about " : "", object);
    } else if (cause->detail == DETAIL_REPLY || cause->detail == DETAIL_DNS) {
        phrase_add(&part, "owes a reply%s%s", *object ? " on " : "", object);
    } else if (cause->detail == DETAIL_CONNECT) {
        phrase_add(&part, "accepts no connection%s%s", *object ? " on " : "", object);
    } else if (cause->detail == DETAIL_SEND ||
               (cause->reason == REASON_PIPE && is_writing(cause->stack))) {
        phrase_add(&part, "is behind in reading %s", *object ? object : "what it is sent");
    }
    if (part.text[0])
        phrase_add(phrase, "%s%s", waiter->guessed ? "probably " : "", part.text);
    return part.text[0];
}

// Locks that have no known holder count as one cause.
static bool has_other_locks(const struct root_causes *causes, const struct root_cause *cause)
{
    const struct chain_link *links = causes->shares.links.items;

    FOR_EACH (share, cause->shares,
              cause->root->cause.reason == REASON_LOCK ? cause->share_count : 0)
        if (!text_equal(link_object(link_root(links, &links[(*share)->link])),
                        link_object(cause->root)))
            return true;
    return false;
}

static void explain_thread_root(struct phrase *phrase, const struct root_cause *cause)
{
    const struct chain_link *waiter = cause->waiter;
    struct chain_link root = *cause->root;

    // Which of a busy process's threads took the CPU does not matter.
    if (waiter ? waiter->cause.kind == KIND_QUEUED : cause->victim_count > 1)
        root.tid = 0;
    explain_link_name(phrase, &root);
    if (cause->root_process_count > 1)
        phrase_add(phrase, ", like %s more,", amount_exact(cause->root_process_count - 1).text);
    phrase_add(phrase, " ");
    if (waiter && waiter->cause.kind == KIND_QUEUED) {
        phrase_add(phrase, "takes the CPU");
        add_place(phrase, &root);
    } else if (waiter && root.cause.detail == DETAIL_IN_TRANSACTION) {
        struct phrase part = {0};

        explain_link(phrase, &root);
        if (explain_part(&part, waiter))
            phrase_add(phrase, ", and %s", part.text);
    } else {
        if (waiter && explain_part(phrase, waiter))
            phrase_add(phrase, ", and ");
        explain_link(phrase, &root);
    }
}

static void explain_resource(struct phrase *phrase, const struct root_cause *cause)
{
    const struct chain_link *root = cause->root;
    const struct text *limit = root->cause.limit;
    struct chain_link process = *root;

    process.tid = 0;
    explain_link_name(phrase, &process);
    if (cause->root_process_count > 1)
        phrase_add(phrase, ", like %s more,", amount_exact(cause->root_process_count - 1).text);
    phrase_add(phrase, " ");
    add_doing(phrase, root, link_object(root));
    if (limit) {
        phrase_add(phrase, ": cgroup %s is at its limit", limit_path(limit) ?: "?");
        if (limit_setting_length(limit))
            phrase_add(phrase, ", %.*s", limit_setting_length(limit), limit->chars);
    } else if (root->cause.reason == REASON_THROTTLED) {
        phrase_add(phrase, ": cgroup %s is at its CPU limit", text_chars(root->cause.object));
    }
}

// The name of the thread that it waits for follows.
static void add_wait_for_next(struct phrase *phrase, const struct chain_link *link)
{
    const struct cause *cause = &link->cause;
    const char *tie = "and so waits for";

    if (cause->reason == REASON_CHILD) {
        phrase_add(phrase, "waits for ");
        return;
    }
    if (cause->reason == REASON_LOCK || cause->reason == REASON_FILE_LOCK)
        tie = "held by";
    else if (cause->reason == REASON_PIPE)
        tie = is_writing(cause->stack) ? "read by" : "written by";
    add_doing(phrase, link, link_object(link));
    phrase_add(phrase, ", %s ", tie);
}

static void explain_cycle(struct phrase *phrase, const struct root_causes *causes,
                          const struct root_cause *cause)
{
    const struct chain_link *links = causes->shares.links.items;
    const struct chain_link *member = cause->root;
    size_t count = 0;

    FOR_EACH (victim, cause->victims, cause->victim_count)
        if (victim->link->thread_serial == cause->root->thread_serial)
            member = victim->link;
    phrase_add(phrase, "%s", cause->deadlock ? "DEADLOCK: " : "A circle of waits: ");
    explain_link_name(phrase, member);
    for (; member->next && count < NAMED_IN_CYCLE; member = link_next(links, member), count++) {
        phrase_add(phrase, "%s ", count ? ", which" : "");
        add_wait_for_next(phrase, member);
        explain_link_name(phrase, link_next(links, member));
    }
    if (!count) {
        phrase_add(phrase, " ");
        add_doing(phrase, member, link_object(member));
    }
    if (!count && member->closes_cycle)
        phrase_add(phrase, ", which it holds itself");
    else if (!member->closes_cycle || member->thread_serial != cause->root->thread_serial)
        phrase_add(phrase, ", and so on");
}

void explain_root(struct phrase *phrase, const struct root_causes *causes,
                  const struct root_cause *cause)
{
    if (cause->kind == ROOT_CYCLE)
        explain_cycle(phrase, causes, cause);
    else if (cause->kind == ROOT_RESOURCE)
        explain_resource(phrase, cause);
    else
        explain_thread_root(phrase, cause);
    if (cause->kind == ROOT_THREAD && has_other_locks(causes, cause))
        phrase_add(phrase, "; others wait for other locks");
    phrase_add(phrase, ".");
}

void explain_root_cause(struct phrase *phrase, const struct root_causes *causes,
                        const struct root_cause *cause)
{
    const struct interval *interval = causes->interval;
    const struct chain_link *oldest = cause->oldest;
    uint64_t end_ns = interval->start_ns + interval->elapsed_ns;
    uint64_t age_ns = oldest && oldest->has_since ? end_ns - (uint64_t)oldest->since_ns : end_ns;
    bool is_one = cause->victim_count == 1;

    explain_root(phrase, causes, cause);
    phrase_add(phrase, " ");
    phrase_add_count(phrase, cause->victim_count, "thread");
    // A wait that is younger than the span is one of many, and its age says little.
    if (oldest && age_ns >= MIN(interval->elapsed_ns, 10 * NS_PER_S) && (int64_t)age_ns > 0)
        phrase_add(phrase, " %s %s%s.", is_one ? "waits, for" : "wait, the oldest for",
                   oldest->has_since ? "" : "at least ", amount_duration(age_ns).text);
    else
        phrase_add(phrase, " waited %s, %s%% of %s time.", amount_duration(cause->stalled_ns).text,
                   amount_exact(scale_rounded(cause->stalled_ns, 100, cause->life_ns)).text,
                   is_one ? "its" : "their");
}

void explain_root_causes(struct phrase *phrase, const struct root_causes *causes)
{
    if (!causes->list.count) {
        phrase_add(phrase, "nothing is stalled.");
        return;
    }
    phrase_add_count(phrase, causes->thread_count, "thread");
    if (causes->thread_count > 1) {
        phrase_add(phrase, " in ");
        phrase_add_count(phrase, causes->process_count, "process");
    }
    phrase_add(phrase, " %s stalled, for ", causes->thread_count == 1 ? "is" : "are");
    phrase_add_count(phrase, causes->list.count + causes->unlisted_count, "cause");
    phrase_add(phrase, ".");
}

void explain_polled_calm(struct phrase *out, const struct interval *interval)
{
    const struct thread *worst = NULL;

    FOR_EACH (process, interval->processes, interval->process_count)
        FOR_EACH (thread, process->threads, process->thread_count)
            if (thread->usage->queued_ns >
                (worst ? worst->usage->queued_ns : interval->elapsed_ns / 5))
                worst = thread;
    if (worst)
        phrase_add(out, "%s (%d) is queued for a CPU %.0f%% of the time; sudo shows why.",
                   text_chars(worst->comm), worst->tid,
                   100 * (double)worst->usage->queued_ns / (double)interval->elapsed_ns);
    else
        phrase_add(out, "/proc shows no stall, but it can miss some.");
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/stall_words.h"

#include <stdio.h>
#include <string.h>

#include "present/cause_words.h"

#define NS_PER_DAY (86400 * NS_PER_S)

struct amount stall_clock(const struct stall *stall, bool and_day)
{
    struct amount clock = amount_clock(stall->start_realtime_ns, and_day ? "%b %d %T" : "%T");
    size_t used = strlen(clock.text);

    snprintf(clock.text + used, sizeof(clock.text) - used, ".%03u",
             (unsigned)(stall->start_realtime_ns % NS_PER_S / NS_PER_MS));
    return clock;
}

bool stalls_need_days(const struct interval *interval)
{
    FOR_EACH (stall, interval->stalls, interval->stall_count)
        if (stall->start_realtime_ns + NS_PER_DAY < interval->end_realtime_ns)
            return true;
    return false;
}

struct amount stall_length(const struct stall *stall)
{
    struct amount length;

    snprintf(length.text, sizeof(length.text), "%.30s%s", amount_duration(stall->victim.ns).text,
             stall_is_longer(stall) ? "+" : "");
    return length;
}

static bool waits_alike(const struct chain_link *a, const struct chain_link *b)
{
    return stall_resource_key(&a->cause, 0) == stall_resource_key(&b->cause, 0);
}

void explain_victims(struct phrase *phrase, const struct stall_event *event)
{
    struct chain_link chief = event->chief->victim;
    struct table alike = {0};
    bool has_other_processes = false;

    VECTOR_FOR_EACH (stall, &event->stalls) {
        const struct chain_link *victim = &(*stall)->victim;

        if (!waits_alike(victim, &chief))
            continue;
        table_add_key(&alike, victim->thread_serial);
        has_other_processes |= victim->process_serial != chief.process_serial;
    }
    if (alike.count > 1) {
        phrase_add(phrase, "%s%zu threads of ",
                   event->thread_count == SURE_VICTIMS ||
                           event->thread_count >= (size_t)2 * SURE_VICTIMS
                       ? "at least "
                       : "",
                   alike.count);
        chief.tid = 0;
    }
    explain_link_name(phrase, &chief);
    phrase_add(phrase, "%s", has_other_processes ? " and others " : " ");
    explain_link_of(phrase, &chief, alike.count);
    if (chief.cause.limit) {
        phrase_add(phrase, ", at ");
        explain_limit(phrase, chief.cause.limit);
    }
    if (event->thread_count > alike.count)
        phrase_add(phrase, " (and %zu more for other things)", event->thread_count - alike.count);
    table_deinit(&alike);
}

bool explain_culprit(struct phrase *phrase, const struct stall *stall)
{
    const struct chain_link *victim = &stall->victim;
    struct phrase part = {0};

    if (!stall->culprit.thread_serial)
        return false;
    explain_link_name(phrase, &stall->culprit);
    if (victim->cause.kind == KIND_QUEUED) {
        phrase_add(phrase, " has the CPU%s", victim->guessed ? ", among others" : "");
        return true;
    }
    if (!explain_part(&part, victim))
        phrase_add(&part, "is %sthe other side", victim->guessed ? "probably " : "");
    phrase_add(phrase, " %s, and ", part.text);
    explain_link(phrase, &stall->culprit);
    return true;
}

bool explain_stall_root(struct phrase *phrase, const struct stall *stall)
{
    if (stall_root(stall)->closes_cycle) {
        phrase_add(phrase, "the chain of waits is a circle");
        return true;
    }
    if (!stall->root.thread_serial)
        return false;
    phrase_add(phrase, "at the root, %s", stall->culprit.guessed ? "probably, " : "");
    explain_link_name(phrase, &stall->root);
    phrase_add(phrase, " ");
    explain_link(phrase, &stall->root);
    return true;
}

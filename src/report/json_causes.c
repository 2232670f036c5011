// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/json_causes.h"

#include "present/cause_words.h"
#include "present/stall_words.h"
#include "report/json_frames.h"
#include "report/json_waits.h"

// Leaves its object open.
static void open_member(struct json *json, const char *key, const struct chain_link *link)
{
    const struct cause *cause = &link->cause;

    json_open(json, key, '{');
    json_id(json, "pid", link->pid);
    json_id(json, "tid", link->tid);
    json_text(json, "comm", link->comm);
    json_string(json, "kind", time_kind_name(cause->kind));
    json_string(json, "reason", reason_name(cause->reason));
    json_string(json, "detail", detail_name(cause->detail));
    json_text(json, "object", link_object(link));
    json_string(json, "limit", limit_path(cause->limit));
    json_bool(json, "guessed", link->guessed);
}

static void write_cause(struct json *json, const struct root_causes *causes,
                        const struct root_cause *cause)
{
    struct phrase summary = {0};

    explain_root_cause(&summary, causes, cause);
    json_open(json, NULL, '{');
    json_string(json, "summary", summary.text);
    json_number(json, "stalled_ns", cause->stalled_ns);
    json_bool(json, "deadlock", cause->deadlock);
    open_member(json, "root", cause->root);
    json_write_frames(json, cause->root->cause.stack);
    json_close(json, '}');
    json_open(json, "victims", '[');
    FOR_EACH (victim, cause->victims, cause->victim_count) {
        open_member(json, NULL, victim->link);
        json_number(json, "stalled_ns", victim->ns);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_open(json, "chain", '[');
    for (const struct chain_link *link = cause->chain; link;
         link = link_next(causes->shares.links.items, link)) {
        open_member(json, NULL, link);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

void json_write_causes(struct json *json, const struct interval *interval)
{
    struct root_causes causes;

    root_causes_init(&causes, interval);
    json_open(json, "causes", '[');
    VECTOR_FOR_EACH (cause, &causes.list)
        write_cause(json, &causes, cause);
    json_close(json, ']');
    root_causes_deinit(&causes);
}

// A member's `guessed` is about its other side, which for these is the victim's.
static void write_behind(struct json *json, const char *key, struct chain_link link, bool guessed,
                         bool with_lines)
{
    if (!link.thread_serial) {
        json_null(json, key);
        return;
    }
    link.guessed = guessed;
    open_member(json, key, &link);
    json_write_frames(json, link.cause.stack);
    if (with_lines)
        json_write_lines(json, link.cause.stack);
    json_close(json, '}');
}

static void write_stall(struct json *json, const struct stall *stall, size_t event, bool with_lines)
{
    const struct chain_link *victim = &stall->victim, *culprit = &stall->culprit;
    struct wait wait = {.cause = victim->cause, .ns = victim->ns};
    bool is_lock = wait.cause.reason == REASON_LOCK || wait.cause.reason == REASON_FILE_LOCK;

    wait.cause.holder = is_lock && !victim->guessed ? culprit->tid : 0;
    json_open(json, NULL, '{');
    json_time(json, "time", stall->start_realtime_ns);
    json_id(json, "pid", victim->pid);
    json_id(json, "tid", victim->tid);
    json_text(json, "comm", victim->comm);
    json_number(json, "event", event);
    json_bool(json, "at_least", stall_is_longer(stall));
    json_write_wait(json, &wait, victim->open,
                    (struct waits_for){.pid = culprit->pid,
                                       .tid = culprit->tid,
                                       .comm = culprit->comm,
                                       .guessed = victim->guessed},
                    with_lines);
    write_behind(json, "culprit", *culprit, victim->guessed, with_lines);
    write_behind(json, "root", stall->root.thread_serial ? stall->root : *culprit,
                 victim->guessed || culprit->guessed, with_lines);
    json_close(json, '}');
}

void json_write_stalls(struct json *json, const struct interval *interval, bool with_lines)
{
    if (!session_keeps_stalls(interval->session)) {
        json_null(json, "stalls");
        return;
    }

    stall_events events = stall_events_find(interval->stalls, interval->stall_count);
    size_t *numbers = mem_alloc(interval->stall_count, sizeof(*numbers));

    VECTOR_FOR_EACH (event, &events)
        VECTOR_FOR_EACH (stall, &event->stalls)
            numbers[*stall - interval->stalls] = event - events.items;
    json_open(json, "stalls", '[');
    for (size_t i = 0; i < interval->stall_count; i++)
        write_stall(json, &interval->stalls[i], numbers[i], with_lines);
    json_close(json, ']');
    free(numbers);
    stall_events_deinit(&events);
}

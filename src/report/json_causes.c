// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/json_causes.h"

#include "present/cause_words.h"
#include "report/json_frames.h"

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

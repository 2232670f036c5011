// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/session.h"

#include <string.h>
#include <strings.h>

#include "base/mem.h"

struct session *session_create(void)
{
    struct session *session = NEW(struct session);

    refs_init(&session->refs);
    return session;
}

const struct session *session_ref(const struct session *session)
{
    refs_take(&session->refs);
    return session;
}

void session_unref(const struct session *session)
{
    if (!session || !refs_drop(&session->refs))
        return;
    text_unref(session->version);
    text_unref(session->host);
    text_unref(session->kernel);
    text_unref(session->architecture);
    for (unsigned i = 0; i < session->event_count; i++) {
        text_unref(session->events[i].name);
        text_unref(session->events[i].attr);
    }
    free((void *)session);
}

int session_find_event(const struct session *session, const char *name)
{
    for (unsigned i = 0; i < session->event_count; i++)
        if (!strcasecmp(text_chars(session->events[i].name), name))
            return (int)i;
    return -1;
}

bool session_event_is_clock(const struct session_event *event)
{
    return !event->attr && strstr(text_chars(event->name), "-clock");
}

bool session_event_is_io(const struct session_event *event)
{
    return !event->attr && strstr(text_chars(event->name), "-bytes");
}

bool session_keeps_stalls(const struct session *session)
{
    return !session->is_polled && strcmp(text_chars(session->version), "0.1.0") != 0;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/stacks/leads.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/mem.h"
#include "runtimes/futex.h"

static bool is_worth_following(const struct wait_evidence *evidence,
                               const struct awaited_endpoint *endpoint, const struct cause *cause)
{
    enum call_kind call = evidence->clues.call;

    if (endpoint->socket.family)
        return call == CALL_READ || call == CALL_POLL
                   ? endpoint->socket_wait >= SOCKET_MAYBE_REPLY &&
                         cause_verdict(cause) != VERDICT_IDLE
                   : !cause->idle;
    // A read that has ended has its waker.
    if (evidence->clues.target == TARGET_PIPE || evidence->clues.target == TARGET_STANDARD_INPUT)
        return !cause->idle || evidence->is_open;
    return cause->reason == REASON_FILE_LOCK || cause->detail == DETAIL_FUSE;
}

static const struct text *other_address(const struct awaited_endpoint *endpoint,
                                        const struct cause *cause, struct text_pool *texts)
{
    char name[TARGET_NAME_BYTES];

    if (endpoint->socket.family == AF_UNIX)
        return NULL;
    socket_name_peer(&endpoint->socket, name);
    return strcmp(name, text_chars(cause->object)) ? text_ref(text_intern_string(texts, name))
                                                   : NULL;
}

static void read_child(const struct wait_evidence *evidence, struct leads *leads)
{
    const struct call *call = &evidence->call;

    leads->child_is_thread = evidence->clues.call == CALL_FUTEX;
    leads->is_untimed = !leads->child_is_thread || !futex_has_timeout(call);
    if (evidence->clues.target == TARGET_THREAD)
        leads->child = (pid_t)call->arguments[2];
    else if (call->number == SYS_wait4)
        leads->child = MAX((pid_t)call->arguments[0], 0);
    else if (call->number == SYS_waitid && call->arguments[0] == P_PID)
        leads->child = (pid_t)call->arguments[1];
}

const struct leads *leads_create(const struct wait_evidence *evidence,
                                 const struct awaited_list *awaited, const struct cause *cause,
                                 struct text_pool *texts)
{
    const struct awaited_endpoint *kept[MAX_AWAITED];
    size_t count = 0;

    FOR_EACH (endpoint, awaited->items, MIN(awaited->count, MAX_AWAITED))
        if (is_worth_following(evidence, endpoint, cause))
            kept[count++] = endpoint;
    if (!count && (cause->reason != REASON_CHILD || !evidence->is_open))
        return NULL;

    struct leads *leads = mem_alloc(1, sizeof(*leads) + count * sizeof(leads->items[0]));
    bool is_socket = count && kept[0]->socket.family;

    refs_init(&leads->refs);
    leads->may_await_reply = is_socket && cause->unsure && cause->detail != DETAIL_SETTINGS;
    leads->is_event_loop =
        evidence->sockets.has_several &&
        (count > 1 || evidence->sockets.waits & (ONE(SOCKET_WORK) | ONE(SOCKET_OWING)));
    leads->has_several = evidence->sockets.has_several;
    // A socket may have a timeout of its own, and a daemon may answer from any thread.
    leads->is_untimed = cause->reason == REASON_FILE_LOCK || cause->reason == REASON_PIPE;
    if (cause->reason == REASON_CHILD)
        read_child(evidence, leads);
    for (; leads->count < count; leads->count++) {
        const struct awaited_endpoint *endpoint = kept[leads->count];

        leads->items[leads->count] = (struct lead){
            *endpoint, is_socket && count > 1 ? other_address(endpoint, cause, texts) : NULL};
    }
    return leads;
}

const struct leads *leads_ref(const struct leads *leads)
{
    if (leads)
        refs_take(&leads->refs);
    return leads;
}

void leads_unref(const struct leads *leads)
{
    if (!leads || !refs_drop(&leads->refs))
        return;
    FOR_EACH (lead, leads->items, leads->count)
        text_unref(lead->address);
    free((void *)leads);
}

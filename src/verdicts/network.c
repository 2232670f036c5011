// SPDX-License-Identifier: GPL-2.0-or-later
// Waits on sockets, also behind poll, select and epoll, by what they wait for.
#include "verdicts/judgement.h"

static void stall(struct judgement *judgement, enum detail detail)
{
    judgement->verdict = VERDICT_STALLED;
    judgement->detail = detail;
}

// Servers keep connections on which they speak last and expect nothing, as for logs or the pings of
// HTTP/2. So their wait for a reply counts only while they owe one themselves.
static bool awaits_reply(unsigned waits)
{
    return waits & ONE(SOCKET_REPLY) && (!(waits & ONE(SOCKET_WORK)) || waits & ONE(SOCKET_OWING));
}

static void judge_descriptors(const struct wait_evidence *evidence, struct judgement *judgement)
{
    unsigned waits = evidence->sockets.waits;

    if (waits & ONE(SOCKET_DNS))
        stall(judgement, DETAIL_DNS);
    else if (waits & ONE(SOCKET_CONNECT))
        stall(judgement, DETAIL_CONNECT);
    else if (waits & ONE(SOCKET_SEND))
        stall(judgement, DETAIL_SEND);
    else if (awaits_reply(waits))
        stall(judgement, DETAIL_REPLY);
    else if ((waits & ~ONE(SOCKET_QUIET)) == ONE(SOCKET_WORK))
        judgement->verdict = VERDICT_IDLE;
    // Evidence that says nothing leaves what a runtime's rule knows.
    else if (waits >= ONE(SOCKET_UNKNOWN))
        judgement->verdict = VERDICT_UNSURE;
    if (waits >= ONE(SOCKET_MAYBE_REPLY))
        call_name_target(&evidence->call, judgement->object);
}

void network_judge(const struct wait_evidence *evidence, struct judgement *judgement)
{
    const struct clues *clues = &evidence->clues;

    if (judgement->reason != REASON_SOCKET && judgement->reason != REASON_POLL)
        return;
    if (clues->call == CALL_READ || clues->call == CALL_POLL)
        judge_descriptors(evidence, judgement);
    else if (clues->call == CALL_CONNECT ||
             stack_has_kernel_frame(clues->stack, "sk_stream_wait_connect|__inet_stream_connect"))
        stall(judgement, DETAIL_CONNECT);
    else if (clues->call == CALL_WRITE ||
             stack_has_kernel_frame(clues->stack, "sk_stream_wait_memory|sock_alloc_send_pskb"))
        stall(judgement, DETAIL_SEND);
}

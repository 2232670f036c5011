// SPDX-License-Identifier: GPL-2.0-or-later
// Waits on sockets, also behind poll, select and epoll, by what they wait for.
#include "verdicts/judgement.h"

void network_judge(const struct wait_evidence *evidence, struct judgement *judgement)
{
    (void)evidence;
    (void)judgement;
}

// SPDX-License-Identifier: GPL-2.0-or-later
// Waits for storage and for memory, and the cgroup limits behind them.
#include "verdicts/judgement.h"

bool limits_judge(const struct wait_evidence *evidence, struct judgement *judgement)
{
    (void)evidence;
    (void)judgement;
    return false;
}

void limits_judge_throttled(const struct limit_evidence *evidence, struct judgement *judgement)
{
    (void)evidence;
    (void)judgement;
}

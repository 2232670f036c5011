// SPDX-License-Identifier: GPL-2.0-or-later
// Says in words what one stall was. All of it is outside text.
#pragma once

#include "model/stalls.h"
#include "present/amount.h"
#include "present/phrase.h"

// Its start in local time, to the millisecond: 14:02:11.204. With `and_day`, Mar 01 comes first.
struct amount stall_clock(const struct stall *stall, bool and_day);
// Whether a list of these needs days.
bool stalls_need_days(const struct interval *interval);
// Such as "203ms", or "1.2s+" if it was longer than was seen.
struct amount stall_length(const struct stall *stall);

// Such as "4 threads of svc (12) wait for the lock conf_mu, in serve".
void explain_victims(struct phrase *phrase, const struct stall_event *event);
// Such as "svc (12) holds the lock conf_mu, and sleeps, in fetch_config". False without a culprit.
bool explain_culprit(struct phrase *phrase, const struct stall *stall);
// Likewise for the end of a longer chain.
bool explain_stall_root(struct phrase *phrase, const struct stall *stall);

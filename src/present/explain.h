// SPDX-License-Identifier: GPL-2.0-or-later
// Says in plain words why threads are not running. All of it is outside text.
#pragma once

#include "analysis/kills.h"
#include "analysis/peers.h"
#include "present/cause_words.h"
#include "present/wait_sums.h"

// Sets `why` in `count` rows from `first`, or as many as there are. It walks their threads, so ask
// only for those that are shown. `outer` is the scope that they were made in.
void rows_explain(struct row_list *rows, struct scope outer, size_t first, size_t count);

// What is waited on, such as "cache_mutex" or "sync appendonly.aof", with the cause's detail and
// limit. It may add nothing.
void explain_object(struct phrase *phrase, const struct cause *cause);
// Such as "1m10s", or "at least 3s" if the open wait is older than the session.
void explain_age(struct phrase *phrase, const struct interval *interval,
                 const struct thread *thread);
// Such as "leaky OOM-killed 5 times, last at 14:02:11, memory.max 32M of /shop".
void explain_kills(struct phrase *phrase, const struct kill_series *series);
// Such as "worker (4126)" or "timer interrupt".
void explain_peer(struct phrase *phrase, const struct peer *peer);
// Such as "woken by worker (4126) 900ms, timer interrupt 12ms". It may add nothing.
void explain_peers(struct phrase *phrase, const struct interval *interval, struct scope scope,
                   const struct cause *cause);
// Each thread of the cycle, and the lock that it waits for.
void explain_deadlock(struct phrase *phrase, const struct interval *interval,
                      const struct deadlock *deadlock);
// The first that a thread of the scope is part of, or NULL.
const struct deadlock *scope_deadlock(const struct interval *interval, struct scope scope);

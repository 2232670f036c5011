// SPDX-License-Identifier: GPL-2.0-or-later
// What stays the same for a whole run: the machine and the events. Immutable once it is shared.
#pragma once

#include "base/text.h"
#include "model/usage.h"

struct session_event {
    const struct text *name;
    const struct text *attr; // the bytes of its perf_event_attr as opened; NULL if none was
};

// Owns one reference to each text.
struct session {
    struct refs refs;
    const struct text *version; // perftop's
    const struct text *host;
    const struct text *kernel;
    const struct text *architecture;
    uint64_t started_realtime_ns; // the wall clock at offset 0
    bool is_polled; // from /proc: no wait was seen to end, so it has no latencies or wakers
    unsigned event_count;
    struct session_event events[MAX_EVENTS];
};

// Empty, for the caller to fill. The caller owns one reference.
struct session *session_create(void);
const struct session *session_ref(const struct session *session);
void session_unref(const struct session *session);
// Its index, or -1.
int session_find_event(const struct session *session, const char *name);
// Whether it counts nanoseconds of run time.
bool session_event_is_clock(const struct session_event *event);
// Whether it counts bytes of storage I/O, as the screen does unasked.
bool session_event_is_io(const struct session_event *event);
// Version 0.1.0 did not, nor does polling, so their lack of stalls says nothing.
bool session_keeps_stalls(const struct session *session);

// SPDX-License-Identifier: GPL-2.0-or-later
// The kinds of event name, for event_list.c, which tries them in turn.
//
// A resolver gets a name without modifiers, and an event that already has that name in lower case.
// It returns 0 or a negative errno. For -ENOENT, "not mine", it sets no message, and adds the
// names that it does know to lookup->known.
#pragma once

#include "perf/event.h"
#include "perf/names.h"

struct event_lookup {
    const char *pmu_root;
    struct names known;
    const char *gap; // why a kind of name could not be looked up; NULL if all could
    struct error *error;
};

typedef int event_resolver(struct event_lookup *lookup, const char *name, struct event *event);

event_resolver event_resolve_generic;
event_resolver event_resolve_cache;
event_resolver event_resolve_raw;
event_resolver event_resolve_terms;
event_resolver event_resolve_alias;
event_resolver event_resolve_tracepoint;
event_resolver event_resolve_vendor;

// Applies what sysfs says of the PMU in event->attr.type, and refuses one that is outside the
// cores.
int event_adopt_pmu(struct event_lookup *lookup, struct event *event);

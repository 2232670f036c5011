// SPDX-License-Identifier: GPL-2.0-or-later
// The names in the CPU makers' manuals, through libpfm4, which is loaded only for a name that
// nothing else knows.
#include "perf/event_kinds.h"

#include <ctype.h>
#include <errno.h>
#include <perfmon/pfmlib_perf_event.h>
#include <string.h>

#include "base/library.h"

static void add_lowered(struct names *names, char *name)
{
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    VECTOR_PUSH(&names->all, name);
}

// As perf lists them: event.umask. Returns the next event's index, or -1.
static int list_event(void *library, int index, struct names *names)
{
    pfm_event_info_t event = {.size = sizeof(event)};

    if (LIBRARY_FUNCTION(library, pfm_get_event_info)(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
        return -1;

    size_t before = names->all.count;
    for (int i = 0; i < event.nattrs; i++) {
        pfm_event_attr_info_t attr = {.size = sizeof(attr)};

        if (LIBRARY_FUNCTION(library, pfm_get_event_attr_info)(index, i, PFM_OS_NONE, &attr) ==
                PFM_SUCCESS &&
            attr.type == PFM_ATTR_UMASK)
            add_lowered(names, mem_printf("%s.%s", event.name, attr.name));
    }
    if (names->all.count == before)
        add_lowered(names, mem_strdup(event.name));
    return LIBRARY_FUNCTION(library, pfm_get_event_next)(index);
}

static void list_events(void *library, struct names *names)
{
    for (pfm_pmu_t id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
        pfm_pmu_info_t pmu = {.size = sizeof(pmu)};

        if (LIBRARY_FUNCTION(library, pfm_get_pmu_info)(id, &pmu) != PFM_SUCCESS ||
            !pmu.is_present || pmu.type != PFM_PMU_TYPE_CORE)
            continue;
        for (int index = pmu.first_event; index >= 0;)
            index = list_event(library, index, names);
    }
}

static int encode(void *library, struct event_lookup *lookup, const char *name, struct event *event)
{
    struct perf_event_attr attr = {.size = sizeof(attr)};
    pfm_perf_encode_arg_t encoding = {.attr = &attr, .size = sizeof(encoding)};
    int status = LIBRARY_FUNCTION(library, pfm_get_os_event_encoding)(name, PFM_PLM0 | PFM_PLM3,
                                                                      PFM_OS_PERF_EVENT, &encoding);

    if (status == PFM_ERR_ATTR_VAL || status == PFM_ERR_ATTR_SET || status == PFM_ERR_FEATCOMB)
        return error_set(lookup->error, -EINVAL, "libpfm4 refuses '%s': %s; check its qualifiers",
                         name, LIBRARY_FUNCTION(library, pfm_strerror)(status));
    // libpfm also names the kernel's software events. Those must go through perftop's own table.
    if (status != PFM_SUCCESS || attr.type == PERF_TYPE_SOFTWARE) {
        list_events(library, &lookup->known);
        return -ENOENT;
    }
    event->hardware = true;
    event->attr.type = attr.type;
    event->attr.config = attr.config;
    event->attr.config1 = attr.config1;
    event->attr.config2 = attr.config2;
    event->attr.exclude_user = attr.exclude_user;
    event->attr.exclude_kernel = attr.exclude_kernel;
    return event_adopt_pmu(lookup, event);
}

int event_resolve_vendor(struct event_lookup *lookup, const char *name, struct event *event)
{
    void *library = LIBRARY_OPEN("libpfm.so.4");

    if (library && LIBRARY_FUNCTION(library, pfm_initialize)() == PFM_SUCCESS)
        return encode(library, lookup, name, event);
    if (!lookup->gap)
        lookup->gap = "if it is a vendor's name, install libpfm4; else use one such as cycles";
    return -ENOENT;
}

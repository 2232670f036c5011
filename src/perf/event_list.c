// SPDX-License-Identifier: GPL-2.0-or-later
// Parses a list of event names, as -e takes it, by trying each kind of name in turn.
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "perf/event_kinds.h"

// p and P ask for precise samples, which makes no difference to a count.
#define MODIFIERS "ukUKhGHIDpP"

// The cheap ones come first.
static event_resolver *const resolvers[] = {
    event_resolve_generic, event_resolve_cache,      event_resolve_raw,    event_resolve_terms,
    event_resolve_alias,   event_resolve_tracepoint, event_resolve_vendor,
};

// Cuts the modifiers off NAME:MODIFIERS or PMU/TERMS/MODIFIERS.
static void take_modifiers(char *name, char modifiers[EVENT_NAME_MAX])
{
    char *slash = strrchr(name, '/');
    char *end = slash ? slash + 1 : strrchr(name, ':');

    *modifiers = '\0';
    if (!end)
        return;

    const char *letters = end + (*end == ':');
    if (!*letters || letters[strspn(letters, MODIFIERS)])
        return;
    for (; *letters; letters++)
        *modifiers++ = (char)(strchr("UK", *letters) ? tolower(*letters) : *letters);
    *modifiers = *end = '\0';
}

static int apply_modifiers(struct event *event, const char *modifiers, struct error *error)
{
    struct perf_event_attr *attr = &event->attr;
    size_t used = strlen(event->name);

    if (!*modifiers)
        return 0;
    if (strpbrk(modifiers, "ukh")) {
        attr->exclude_user = !strchr(modifiers, 'u');
        attr->exclude_kernel = !strchr(modifiers, 'k');
        attr->exclude_hv = !strchr(modifiers, 'h');
    }
    if (strpbrk(modifiers, "GH")) {
        attr->exclude_guest = !strchr(modifiers, 'G');
        attr->exclude_host = !strchr(modifiers, 'H');
    }
    attr->exclude_idle = strchr(modifiers, 'I') != NULL;
    attr->pinned = strchr(modifiers, 'D') != NULL;
    if (event->origin != EVENT_FROM_PERF && (attr->exclude_user || attr->exclude_kernel))
        return error_set(error, -EINVAL,
                         "%s is not divided between user and kernel mode; leave out ':%s'",
                         event->name, modifiers);
    snprintf(event->name + used, sizeof(event->name) - used, "%s%s",
             event->name[used - 1] == '/' ? "" : ":", modifiers);
    return 0;
}

static int resolve(const char *pmu_root, const char *name, struct event *event, struct error *error)
{
    struct event_lookup lookup = {.pmu_root = pmu_root ? pmu_root : PMU_ROOT, .error = error};
    int result = -ENOENT;

    *event = (struct event){
        .attr.size = sizeof(event->attr),
        .attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
    };
    for (size_t i = 0; name[i]; i++)
        event->name[i] = (char)tolower((unsigned char)name[i]);
    for (size_t i = 0; i < ARRAY_LEN(resolvers) && result == -ENOENT; i++)
        result = resolvers[i](&lookup, name, event);
    if (result == -ENOENT)
        result = names_refuse_unknown(error, "event", name, &lookup.known,
                                      lookup.gap ? lookup.gap
                                                 : "use a name from 'perf list', such as cycles, "
                                                   "page-faults or sched:sched_wakeup");
    names_deinit(&lookup.known);
    return result;
}

static int add_event(struct event_list *list, char *name, struct error *error)
{
    char modifiers[EVENT_NAME_MAX];
    struct event event;

    if (!strcasecmp(name, "none"))
        return 0;
    if (strpbrk(name, "{}"))
        return error_set(error, -EINVAL,
                         "events are counted one by one, not as a group; leave out the braces");
    take_modifiers(name, modifiers);

    int result = resolve(list->pmu_root, name, &event, error);
    if (!result)
        result = apply_modifiers(&event, modifiers, error);
    if (result)
        return result;
    FOR_EACH (added, list->events, list->count) {
        if (strcasecmp(added->name, event.name) != 0)
            continue;
        if (!memcmp(&added->attr, &event.attr, sizeof(event.attr)))
            return 0;
        return error_set(error, -EINVAL,
                         "two events are called '%s'; rename one with name=", event.name);
    }
    if (list->count == EVENT_LIST_MAX)
        return error_set(error, -E2BIG, "too many events at '%s'; name at most %d", name,
                         EVENT_LIST_MAX);
    list->events[list->count++] = event;
    return 0;
}

// The commas of pmu/a=1,b=2/ divide nothing.
static size_t item_length(const char *names)
{
    size_t length = 0;

    for (bool in_terms = false; names[length] && (names[length] != ',' || in_terms); length++)
        in_terms ^= names[length] == '/';
    return length;
}

static int add_item(struct event_list *list, const char *item, size_t length, struct error *error)
{
    char name[EVENT_NAME_MAX];

    for (; length && *item == ' '; length--)
        item++;
    while (length && item[length - 1] == ' ')
        length--;
    if (!length)
        return error_set(error, -EINVAL,
                         "an event name is empty; give a list such as cycles,page-faults, or none");
    if (length >= sizeof(name))
        return error_set(error, -EINVAL, "event name '%.20s...' is too long; use at most %d bytes",
                         item, EVENT_NAME_MAX - 1);
    memcpy(name, item, length);
    name[length] = '\0';
    return add_event(list, name, error);
}

int event_list_parse(struct event_list *list, const char *names, struct error *error)
{
    size_t count_before = list->count;

    for (;; names++) {
        size_t length = item_length(names);
        int result = add_item(list, names, length, error);

        names += length;
        if (result < 0)
            list->count = count_before;
        if (result < 0 || !*names)
            return result;
    }
}

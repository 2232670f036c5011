// SPDX-License-Identifier: GPL-2.0-or-later
#include "perf/event.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/nearest.h"

struct generic_event {
    const char *name;
    const char *alias;
    unsigned type;
    unsigned config;
    enum event_origin origin;
};

#define HARDWARE(suffix) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##suffix, EVENT_FROM_PERF
#define SOFTWARE(suffix, origin) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##suffix, EVENT_FROM_##origin

static const struct generic_event generic_events[] = {
    {"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES)},
    {"instructions", NULL, HARDWARE(INSTRUCTIONS)},
    {"cache-references", NULL, HARDWARE(CACHE_REFERENCES)},
    {"cache-misses", NULL, HARDWARE(CACHE_MISSES)},
    {"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch-misses", NULL, HARDWARE(BRANCH_MISSES)},
    {"bus-cycles", NULL, HARDWARE(BUS_CYCLES)},
    {"stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND)},
    {"stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND)},
    {"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES)},
    {"cpu-clock", NULL, SOFTWARE(CPU_CLOCK, RUN_TIME)},
    {"task-clock", NULL, SOFTWARE(TASK_CLOCK, RUN_TIME)},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS, PERF)},
    {"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN, PERF)},
    {"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ, PERF)},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES, SWITCHES)},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS, PERF)},
    {"alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS, PERF)},
    {"emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS, PERF)},
    {"cgroup-switches", NULL, SOFTWARE(CGROUP_SWITCHES, PERF)},
};

static const struct generic_event *find_generic(const char *name)
{
    FOR_EACH (generic, generic_events, ARRAY_LEN(generic_events))
        if (strcasecmp(name, generic->name) == 0 ||
            (generic->alias && strcasecmp(name, generic->alias) == 0))
            return generic;
    return NULL;
}

static int refuse_unknown(const char *name, struct error *error)
{
    struct nearest nearest = {.wanted = name};

    FOR_EACH (generic, generic_events, ARRAY_LEN(generic_events)) {
        nearest_offer(&nearest, generic->name);
        if (generic->alias)
            nearest_offer(&nearest, generic->alias);
    }
    if (nearest.count)
        return error_set(error, -EINVAL, "unknown event '%s'; did you mean %s?", name,
                         nearest_phrase(&nearest));
    return error_set(error, -EINVAL,
                     "unknown event '%s'; use one of perf's generic hardware or software events, "
                     "such as cycles, cache-misses or page-faults",
                     name);
}

static int add_event(struct event_list *list, const char *name, struct error *error)
{
    const struct generic_event *generic = find_generic(name);
    struct event *event;

    if (!generic)
        return strcasecmp(name, "none") == 0 ? 0 : refuse_unknown(name, error);
    FOR_EACH (added, list->events, list->count)
        if (strcmp(added->name, generic->name) == 0)
            return 0;
    if (list->count == EVENT_LIST_MAX)
        return error_set(error, -E2BIG, "too many events at '%s'; name at most %d", name,
                         EVENT_LIST_MAX);
    event = &list->events[list->count++];
    *event = (struct event){
        .origin = generic->origin,
        .hardware = generic->type == PERF_TYPE_HARDWARE,
        .attr.size = sizeof(event->attr),
        .attr.type = generic->type,
        .attr.config = generic->config,
        .attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
    };
    snprintf(event->name, sizeof(event->name), "%s", generic->name);
    return 0;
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
        size_t length = strcspn(names, ",");
        int result = add_item(list, names, length, error);

        names += length;
        if (result < 0)
            list->count = count_before;
        if (result < 0 || !*names)
            return result;
    }
}

static bool can_open_all(const struct event_list *list)
{
    int cpu = sched_getcpu();

    FOR_EACH (event, list->events, list->count) {
        int fd = event_open(event, MAX(cpu, 0), NULL);

        if (fd < 0)
            return false;
        close(fd);
    }
    return true;
}

bool event_list_default(struct event_list *list)
{
    list->count = 0;
    event_list_parse(list, "cycles,instructions", NULL);
    if (can_open_all(list))
        return true;
    list->count = 0;
    event_list_parse(list, "page-faults", NULL);
    return false;
}

static int explain(const struct event *event, int cpu, int code, struct error *error)
{
    const char *name = event->name;

    switch (-code) {
    case EACCES:
    case EPERM:
        return error_set(error, code,
                         "no permission to open %s; run perftop as root, or with CAP_PERFMON",
                         name);
    case EMFILE:
    case ENFILE:
        return error_set(error, code,
                         "out of file descriptors opening %s on CPU %d; raise the limit (%s)", name,
                         cpu, code == -EMFILE ? "ulimit -n" : "sysctl fs.file-max");
    case ENODEV:
        return error_set(error, code, "cannot open %s: CPU %d is offline; bring it online", name,
                         cpu);
    case ENOSYS:
        return error_set(error, code,
                         "cannot open %s: perf_event_open is unavailable; use a kernel with "
                         "CONFIG_PERF_EVENTS, and allow the call in any seccomp profile",
                         name);
    case EBUSY:
        return error_set(error, code,
                         "cannot open %s: another program holds the PMU; stop it, or use -e none",
                         name);
    case ENOENT:
    case EINVAL: // from x86, for a generic event that the model lacks
    case EOPNOTSUPP:
        return error_set(error, -EOPNOTSUPP, "this machine does not offer %s%s", name,
                         event->hardware
                             ? ": it has no PMU (as in most VMs), or one without that event; "
                               "use a software event, such as -e page-faults"
                             : "; use a newer kernel");
    default:
        return error_set(error, code, "cannot open %s on CPU %d: %s; see the kernel's log", name,
                         cpu, strerror(-code));
    }
}

int event_open(const struct event *event, int cpu, struct error *error)
{
    // The kernel may write to it.
    struct perf_event_attr attr = event->attr;
    int fd = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

    return fd >= 0 ? fd : explain(event, cpu, -errno, error);
}

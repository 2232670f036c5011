// SPDX-License-Identifier: GPL-2.0-or-later
// Opens events, each on the PMU that its CPU has.
#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/kernel_abi.h"
#include "base/mem.h"
#include "base/test_switch.h"
#include "perf/attr.h"
#include "perf/event.h"
#include "perf/transient.h"

// A shortage is no refusal: whoever opens the events for good will report it, if it lasts.
static bool can_open_all(const struct event_list *list)
{
    int current = sched_getcpu();
    int cpu = MAX(current, 0);

    FOR_EACH (event, list->events, list->count) {
        int fd = event_open_on_core(event, cpu, core_pmu_of(PMU_ROOT, cpu), NULL, NULL);

        if (fd < 0)
            return error_is_shortage(fd);
        close(fd);
    }
    return true;
}

bool event_list_default(struct event_list *list)
{
    *list = (struct event_list){0};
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
    case EINVAL:
        if (event->attr.type >= PERF_TYPE_MAX)
            return error_set(error, -EOPNOTSUPP,
                             "the PMU refuses %s; check its terms, and leave out any modifier",
                             name);
        // x86 says this of a generic event that the model lacks.
        __attribute__((fallthrough));
    case ENOENT:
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

static int open_once(const struct event *event, int cpu)
{
    // The kernel may write to it.
    struct perf_event_attr attr = event->attr;
    int fd = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

    return fd >= 0 ? fd : -errno;
}

int event_open(const struct event *event, int cpu, struct error *error)
{
    if (event->attr.read_format & PERF_FORMAT_LOST &&
        test_switch_has(TEST_SWITCH_LACKS, "lost-count"))
        return explain(event, cpu, -EINVAL, error);

    int fd = RETRY_TRANSIENT(open_once(event, cpu));

    return fd >= 0 ? fd : explain(event, cpu, fd, error);
}

bool event_fit_core(struct event *event, uint32_t core_pmu)
{
    struct perf_event_attr *attr = &event->attr;

    if (!core_pmu)
        return true;
    if (event->names_core_pmu)
        return attr->type == core_pmu;
    if (attr->type == PERF_TYPE_RAW)
        attr->type = core_pmu;
    else if (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE)
        attr->config |= (uint64_t)core_pmu << PERF_PMU_TYPE_SHIFT;
    return true;
}

int event_open_on_core(const struct event *event, int cpu, uint32_t core_pmu, FILE *diagnostics,
                       struct error *error)
{
    struct event fitted = *event;

    if (!event_fit_core(&fitted, core_pmu))
        return error_set(error, -ENXIO, "CPU %d is of a kind that lacks %s", cpu, event->name);

    int fd = event_open(&fitted, cpu, error);
    // Arm's older drivers refuse a PMU in the config, and find the right one by the CPU.
    if (fd == -EOPNOTSUPP && fitted.attr.config != event->attr.config) {
        fitted = *event;
        fd = event_open(&fitted, cpu, error);
    }
    if (diagnostics)
        attr_print(diagnostics, event->name, cpu, &fitted.attr, fd >= 0);
    return fd;
}

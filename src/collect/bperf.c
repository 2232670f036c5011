// SPDX-License-Identifier: GPL-2.0-or-later
// Keeps each event open once on every online CPU, and has them read before a cut.

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "collect/internal.h"

#define TIMED_READS 9
// A counter's register takes tens of nanoseconds to read, and a trap to the hypervisor thousands.
#define SLOW_READ_NS 1000

static void close_cpu(struct collector *collector, int cpu)
{
    for (size_t i = 0; i < collector->events.count; i++) {
        int *fd = &collector->event_fds[cpu * collector->events.count + i];

        if (*fd >= 0)
            close(*fd);
        *fd = -1;
    }
}

// On a machine with many CPUs, one of each kind says it all.
static bool is_first_of_its_kind(const struct collector *collector, int cpu, uint32_t core_pmu)
{
    return !collector->online.numbers.count && (!cpu || core_pmu_of(PMU_ROOT, cpu - 1) != core_pmu);
}

// The kernel adds to such an event's count as things happen. A clock's grows only when it is read.
static bool is_plain_word(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_TRACEPOINT ||
           (attr->type == PERF_TYPE_SOFTWARE && attr->config != PERF_COUNT_SW_CPU_CLOCK &&
            attr->config != PERF_COUNT_SW_TASK_CLOCK);
}

static int open_cpu(struct collector *collector, int cpu, struct error *error)
{
    uint32_t core_pmu = core_pmu_of(PMU_ROOT, cpu);
    bool tells = collector->diagnostics && is_first_of_its_kind(collector, cpu, core_pmu);
    struct cpu_record *record = cpu_record_of(collector, cpu);
    int map = bpf_map__fd(collector->bpf->maps.perf_events);
    uint32_t step = __atomic_load_n(&record->hotplug_steps, __ATOMIC_ACQUIRE);

    collector->cpus_reopened = true;
    close_cpu(collector, cpu);
    for (size_t i = 0; i < collector->events.count; i++) {
        uint32_t index = cpu * collector->events.count + i;
        int fd = event_open_on_core(&collector->events.events[i], cpu, core_pmu,
                                    tells ? collector->diagnostics : NULL, error);

        // Another kind of core has it. Reads fail here, and so the time shows as not counted.
        if (fd == -ENXIO)
            continue;
        // It has just gone offline again.
        if (fd == -ENODEV)
            return 0;
        if (fd < 0)
            return fd;
        collector->event_fds[index] = fd;
        // The map is what keeps an event's address valid.
        __atomic_store_n(&record->event_addresses[i], 0, __ATOMIC_SEQ_CST);

        int status = bpf_map_update_elem(map, &index, &fd, BPF_ANY);
        if (!status && is_plain_word(&collector->events.events[i].attr))
            status = program_run(collector->bpf->progs.learn_event_address, -1, fd, index);
        if (status)
            return explain_bpf_failure(status, "read a counter from BPF", error);
    }
    __atomic_store_n(&record->valid_baselines, 0, __ATOMIC_RELAXED);
    __atomic_store_n(&record->opened_at_step, step, __ATOMIC_RELEASE);
    return 0;
}

static bool has_live_events(const struct collector *collector, int cpu)
{
    const struct cpu_record *record = cpu_record_of(collector, cpu);

    return cpu_list_contains(&collector->online, cpu) &&
           record->opened_at_step == record->hotplug_steps;
}

static int follow_online_cpus(struct collector *collector, struct error *error)
{
    struct cpu_list online;
    int status = cpu_list_read(&online, CPUS_ONLINE);

    if (status)
        return status == -EMFILE ? explain_bpf_failure(status, "list the CPUs", error)
                                 : error_set(error, status, "cannot read %s: %s; mount sysfs",
                                             CPUS_ONLINE, strerror(-status));
    while (online.numbers.count &&
           online.numbers.items[online.numbers.count - 1] >= collector->possible_cpus)
        online.numbers.count--;
    VECTOR_FOR_EACH (cpu, &online.numbers)
        if (!status && !has_live_events(collector, *cpu))
            status = open_cpu(collector, *cpu, error);
    cpu_list_deinit(&collector->online);
    collector->online = online;
    return status;
}

// Without enabled and running times, an event that took turns on the PMU would silently count too
// little. A pinned one either counts all the time or fails to read.
static void forbid_multiplexing(struct collector *collector)
{
    bool any = false;

    FOR_EACH (event, collector->events.events, collector->events.count) {
        event->attr.pinned |= event->hardware;
        any |= event->hardware;
    }
    if (any)
        VECTOR_PUSH(&collector->notes, "events beyond what the PMU holds are not counted: this "
                                       "kernel lacks bpf_perf_event_read_value");
}

static uint64_t quickest_read_ns(int fd)
{
    uint64_t quickest_ns = UINT64_MAX;

    for (int i = 0; i < TIMED_READS; i++) {
        uint64_t start_ns = clock_now_ns();
        uint64_t values[3];

        if (read(fd, values, sizeof(values)) <= 0)
            return 0;

        uint64_t took_ns = clock_now_ns() - start_ns;
        quickest_ns = MIN(quickest_ns, took_ns);
    }
    return quickest_ns;
}

// Against a software event on the same CPU, which takes the same path but for the register.
static void note_slow_reads(struct collector *collector)
{
    const struct event plain = {.attr = {.size = sizeof(plain.attr),
                                         .type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_DUMMY}};
    int cpu = sched_getcpu();
    uint64_t added_ns = 0;
    int plain_fd = -1;

    for (size_t i = 0; cpu >= 0 && cpu < collector->possible_cpus && i < collector->events.count;
         i++) {
        if (!collector->events.events[i].hardware)
            continue;
        if (plain_fd < 0)
            plain_fd = event_open(&plain, cpu, NULL);

        uint64_t read_ns =
            quickest_read_ns(collector->event_fds[cpu * collector->events.count + i]);
        uint64_t plain_ns = quickest_read_ns(plain_fd);
        if (read_ns > plain_ns + SLOW_READ_NS)
            added_ns += read_ns - plain_ns;
    }
    if (plain_fd >= 0)
        close(plain_fd);
    // From another CPU, the reads were slow for another reason.
    if (!added_ns || sched_getcpu() != cpu)
        return;
    snprintf(collector->slow_read_note, sizeof(collector->slow_read_note),
             "hardware counters are slow to read here, as in many VMs: they add about %.1f us to "
             "each watched context switch; -e none avoids that",
             (double)added_ns / NS_PER_US);
    VECTOR_PUSH(&collector->notes, collector->slow_read_note);
}

// Whoever isolated a CPU cares more for its latency than for its counters.
static void spare_isolated_cpus(struct collector *collector)
{
    static const char *const lists[] = {CPUS_NOHZ_FULL, CPUS_ISOLATED};

    FOR_EACH (path, lists, ARRAY_LEN(lists)) {
        struct cpu_list isolated;

        cpu_list_read(&isolated, *path);
        VECTOR_FOR_EACH (cpu, &isolated.numbers)
            if (*cpu < collector->possible_cpus)
                cpu_record_of(collector, *cpu)->spared = true;
        collector->spares_cpus |= isolated.numbers.count > 0;
        cpu_list_deinit(&isolated);
    }
    if (collector->spares_cpus && collector->events.count)
        VECTOR_PUSH(&collector->notes, "a thread that stays on an isolated CPU has no counts: "
                                       "reading them takes --interrupt-isolated");
}

int bperf_open(struct collector *collector, struct error *error)
{
    size_t count = collector->possible_cpus * collector->events.count;

    collector->event_fds = mem_alloc(count, sizeof(int));
    for (size_t i = 0; i < count; i++)
        collector->event_fds[i] = -1;
    if (!collector->interrupt_isolated)
        spare_isolated_cpus(collector);
    if (!collector->bpf->rodata->has_read_value)
        forbid_multiplexing(collector);

    int status = follow_online_cpus(collector, error);
    collector->cpus_reopened = false;
    if (!status)
        note_slow_reads(collector);
    return status;
}

void bperf_close(struct collector *collector)
{
    for (int cpu = 0; collector->event_fds && cpu < collector->possible_cpus; cpu++)
        close_cpu(collector, cpu);
    free(collector->event_fds);
    cpu_list_deinit(&collector->online);
}

// An idle CPU has nothing to charge, and the caller would spin for as long as it takes to wake. A
// busy one answers within microseconds.
static int trigger(struct collector *collector, bool spare, struct error *error)
{
    const struct perftop_bpf *bpf = collector->bpf;

    VECTOR_FOR_EACH (cpu, &collector->online.numbers) {
        const struct cpu_record *record = cpu_record_of(collector, *cpu);

        if ((spare && record->spared) ||
            (!record->state.busy && program_run(bpf->progs.cpu_is_idle, -1, *cpu, 0) > 0))
            continue;

        int status = program_run(bpf->progs.bperf_read_trigger, *cpu, 0, 0);

        if (error_is_transient(status))
            collector->lost_events++;
        else if (status < 0 && status != -ENXIO) // ENXIO: it has just gone offline
            return explain_bpf_failure(status, "read the counters", error);
    }
    return 0;
}

int bperf_trigger_all(struct collector *collector, struct error *error)
{
    return trigger(collector, false, error);
}

int collector_cut(struct collector *collector, uint64_t *cut_ns, struct error *error)
{
    filter_choose_cgroups(collector);
    collector->triggered_ns = collector->spares_cpus ? clock_now_ns() : 0;

    int status = collector->disable_read_trigger ? 0 : trigger(collector, true, error);

    if (status)
        return status;
    status = program_run(collector->bpf->progs.make_cut, -1, 0, 0);
    if (status)
        return explain_bpf_failure(status, "end the interval", error);
    *cut_ns = collector->control->cut_ns;
    status = follow_online_cpus(collector, error);
    // The next cut tries again. Until then, a CPU without its events reads as not counted.
    return error_is_transient(status) ? 0 : status;
}

bool collector_take_cpu_arrival(struct collector *collector)
{
    bool any = collector->cpus_reopened;

    collector->cpus_reopened = false;
    return any;
}

void collector_await_launch(struct collector *collector)
{
    collector->bpf->bss->awaits_launch = true;
}

const struct cpu_list *collector_online_cpus(const struct collector *collector)
{
    return &collector->online;
}

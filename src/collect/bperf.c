// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/bperf.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/test_switch.h"
#include "collect/support.h"

#define TIMED_READS 9
// A counter's register takes tens of nanoseconds to read, and a trap to the hypervisor thousands.
#define SLOW_READ_NS 1000
#define TICK_POLL_US 400
// The slowest tick is 100 Hz.
#define TICK_PATIENCE_NS (12 * NS_PER_MS)

static void close_cpu(struct bperf *bperf, int cpu)
{
    for (size_t i = 0; i < bperf->programs->events.count; i++) {
        int *fd = &bperf->event_fds[cpu * bperf->programs->events.count + i];

        if (*fd >= 0)
            close(*fd);
        *fd = -1;
    }
}

// -v prints the events of only the first CPU of each kind.
static bool is_first_of_its_kind(const struct bperf *bperf, int cpu, uint32_t core_pmu)
{
    return !bperf->online.numbers.count && (!cpu || core_pmu_of(PMU_ROOT, cpu - 1) != core_pmu);
}

// The kernel adds to such an event's count as things happen. A clock's grows only when it is read.
static bool is_plain_word(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_TRACEPOINT ||
           (attr->type == PERF_TYPE_SOFTWARE && attr->config != PERF_COUNT_SW_CPU_CLOCK &&
            attr->config != PERF_COUNT_SW_TASK_CLOCK);
}

static int open_cpu(struct bperf *bperf, int cpu, struct error *error)
{
    struct programs *programs = bperf->programs;
    uint32_t core_pmu = core_pmu_of(PMU_ROOT, cpu);
    bool is_verbose = programs->diagnostics && is_first_of_its_kind(bperf, cpu, core_pmu);
    struct cpu_record *record = &programs->cpus[cpu];
    int map = bpf_map__fd(programs->bpf->maps.perf_events);
    uint32_t step = __atomic_load_n(&record->hotplug_steps, __ATOMIC_ACQUIRE);

    bperf->cpus_reopened = true;
    close_cpu(bperf, cpu);
    for (size_t i = 0; i < programs->events.count; i++) {
        if (programs->events.events[i].origin != EVENT_FROM_PERF)
            continue;

        uint32_t index = cpu * programs->events.count + i;
        int fd = event_open_on_core(&programs->events.events[i], cpu, core_pmu,
                                    is_verbose ? programs->diagnostics : NULL, error);

        // Another kind of core has it. Reads fail here, and so the time shows as not counted.
        if (fd == -ENXIO)
            continue;
        // It has just gone offline again.
        if (fd == -ENODEV)
            return 0;
        if (fd < 0)
            return fd;
        bperf->event_fds[index] = fd;
        // The map is what keeps an event's address valid.
        __atomic_store_n(&record->event_addresses[i], 0, __ATOMIC_SEQ_CST);

        int status = bpf_map_update_elem(map, &index, &fd, BPF_ANY);
        if (!status && is_plain_word(&programs->events.events[i].attr))
            status = programs_run(programs->bpf->progs.learn_event_address, -1, fd, index);
        if (status)
            return support_explain_failure(status, "read a counter from BPF", error);
    }
    __atomic_store_n(&record->valid_baselines, 0, __ATOMIC_RELAXED);
    __atomic_store_n(&record->opened_at_step, step, __ATOMIC_RELEASE);
    return 0;
}

static bool has_live_events(const struct bperf *bperf, int cpu)
{
    const struct cpu_record *record = &bperf->programs->cpus[cpu];

    return cpu_list_contains(&bperf->online, cpu) &&
           record->opened_at_step == record->hotplug_steps;
}

int bperf_follow_cpus(struct bperf *bperf, struct error *error)
{
    struct cpu_list online;
    int status = cpu_list_reread(&online, &bperf->online_file, CPUS_ONLINE);

    if (status)
        return status == -EMFILE ? support_explain_failure(status, "list the CPUs", error)
                                 : error_set(error, status, "cannot read %s: %s; mount sysfs",
                                             CPUS_ONLINE, strerror(-status));
    while (online.numbers.count &&
           online.numbers.items[online.numbers.count - 1] >= bperf->programs->possible_cpus)
        online.numbers.count--;
    VECTOR_FOR_EACH (cpu, &online.numbers)
        if (!status && !has_live_events(bperf, *cpu))
            status = open_cpu(bperf, *cpu, error);
    cpu_list_deinit(&bperf->online);
    bperf->online = online;
    return status;
}

// Without enabled and running times, an event that took turns on the PMU would silently count too
// little. A pinned one either counts all the time or fails to read.
static void forbid_multiplexing(struct bperf *bperf)
{
    struct programs *programs = bperf->programs;
    bool any = false;

    FOR_EACH (event, programs->events.events, programs->events.count) {
        event->attr.pinned |= event->hardware;
        any |= event->hardware;
    }
    if (any)
        VECTOR_PUSH(&programs->notes, "events beyond what the PMU holds are not counted: this "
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

// Compares with a software event on the same CPU, which takes the same path but for the register.
static void note_slow_reads(struct bperf *bperf)
{
    struct programs *programs = bperf->programs;
    const struct event plain = {.attr = {.size = sizeof(plain.attr),
                                         .type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_DUMMY}};
    int cpu = sched_getcpu();
    uint64_t added_ns = 0;
    int plain_fd = -1;

    for (size_t i = 0; cpu >= 0 && cpu < programs->possible_cpus && i < programs->events.count;
         i++) {
        if (!programs->events.events[i].hardware)
            continue;
        if (plain_fd < 0)
            plain_fd = event_open(&plain, cpu, NULL);

        uint64_t read_ns = quickest_read_ns(bperf->event_fds[cpu * programs->events.count + i]);
        uint64_t plain_ns = quickest_read_ns(plain_fd);
        if (read_ns > plain_ns + SLOW_READ_NS)
            added_ns += read_ns - plain_ns;
    }
    if (plain_fd >= 0)
        close(plain_fd);
    // From another CPU, the reads were slow for another reason.
    if (!added_ns || sched_getcpu() != cpu)
        return;
    snprintf(bperf->slow_read_note, sizeof(bperf->slow_read_note),
             "hardware counters are slow to read here, as in many VMs: they add about %.1f us to "
             "each watched context switch; -e none avoids that",
             (double)added_ns / NS_PER_US);
    VECTOR_PUSH(&programs->notes, bperf->slow_read_note);
}

// Whoever isolated a CPU cares more for its latency than for its counters.
static void spare_isolated_cpus(struct bperf *bperf)
{
    struct programs *programs = bperf->programs;
    static const char *const lists[] = {CPUS_NOHZ_FULL, CPUS_ISOLATED};

    FOR_EACH (path, lists, ARRAY_LEN(lists)) {
        struct cpu_list isolated;

        cpu_list_read(&isolated, *path);
        VECTOR_FOR_EACH (cpu, &isolated.numbers)
            if (*cpu < programs->possible_cpus)
                programs->cpus[*cpu].spared = true;
        programs->spares_cpus |= isolated.numbers.count > 0;
        cpu_list_deinit(&isolated);
    }
    if (programs->spares_cpus && programs->events.count)
        VECTOR_PUSH(&programs->notes, "a thread that stays on an isolated CPU has no counts: "
                                      "reading them takes --interrupt-isolated");
}

static int hook_ticks(struct programs *programs)
{
    struct perftop_bpf *bpf = programs->bpf;

    return bpf->links.on_timer ? 0 : programs_attach(&bpf->links.on_timer, bpf->progs.on_timer);
}

int bperf_init(struct bperf *bperf, struct programs *programs, bool interrupt_isolated,
               struct error *error)
{
    size_t count = programs->possible_cpus * programs->events.count;

    bperf->programs = programs;
    bperf->event_fds = mem_alloc(count, sizeof(int));
    for (size_t i = 0; i < count; i++)
        bperf->event_fds[i] = -1;
    if (!interrupt_isolated)
        spare_isolated_cpus(bperf);
    // To attach a hook later would interrupt every CPU.
    if (programs->spares_cpus)
        hook_ticks(programs);
    bperf->most_interrupts = test_switch_has(TEST_SWITCH_LACKS, "interrupts") ? 0 : 1;
    if (!programs->bpf->rodata->has_read_value)
        forbid_multiplexing(bperf);

    int status = bperf_follow_cpus(bperf, error);
    bperf->cpus_reopened = false;
    if (!status)
        note_slow_reads(bperf);
    return status;
}

void bperf_deinit(struct bperf *bperf)
{
    for (int cpu = 0; bperf->event_fds && cpu < bperf->programs->possible_cpus; cpu++)
        close_cpu(bperf, cpu);
    free(bperf->event_fds);
    kept_file_close(&bperf->online_file);
    cpu_list_deinit(&bperf->online);
}

// An idle CPU has nothing to charge.
static bool is_behind(const struct programs *programs, int cpu, uint64_t fresh_ns)
{
    const struct cpu_state *state = &programs->cpus[cpu].state;

    return __atomic_load_n(&state->since_ns, __ATOMIC_RELAXED) < fresh_ns &&
           (state->busy || programs_run(programs->bpf->progs.cpu_is_idle, -1, cpu, 0) <= 0);
}

static int interrupt(struct programs *programs, int cpu, struct error *error)
{
    int status = programs_run(programs->bpf->progs.bperf_read_trigger, cpu, 0, 0);

    if (error_is_transient(status))
        programs->lost_events++;
    else if (status < 0 && status != -ENXIO) // ENXIO: it has just gone offline
        return support_explain_failure(status, "read the counters", error);
    return 0;
}

int bperf_sync_now(struct bperf *bperf, struct error *error)
{
    int status = 0;

    VECTOR_FOR_EACH (cpu, &bperf->online.numbers)
        if (!status && is_behind(bperf->programs, *cpu, UINT64_MAX))
            status = interrupt(bperf->programs, *cpu, error);
    return status;
}

// One other CPU is quicker to interrupt. The ticks of any number come within one wait, but their
// hook runs at every timer, so it is attached only once it is needed.
int bperf_sync_at_cut(struct bperf *bperf, struct error *error)
{
    struct programs *programs = bperf->programs;
    uint64_t began_ns = clock_now_ns();
    uint64_t fresh_ns = began_ns - BPERF_FRESH_NS;
    VECTOR(int) behind = {0};
    size_t others = 0;
    int status = 0;

    VECTOR_FOR_EACH (cpu, &bperf->online.numbers) {
        if (programs->cpus[*cpu].spared || !is_behind(programs, *cpu, fresh_ns))
            continue;
        VECTOR_PUSH(&behind, *cpu);
        others += *cpu != sched_getcpu();
    }

    bool awaits_ticks = others > bperf->most_interrupts && !hook_ticks(programs);
    if (awaits_ticks)
        programs->control->wants_sync = true;
    VECTOR_FOR_EACH (cpu, &behind) {
        while (awaits_ticks && *cpu != sched_getcpu() && is_behind(programs, *cpu, fresh_ns) &&
               clock_now_ns() < began_ns + TICK_PATIENCE_NS)
            usleep(TICK_POLL_US);
        if (!status && is_behind(programs, *cpu, fresh_ns))
            status = interrupt(programs, *cpu, error);
    }
    if (awaits_ticks)
        programs->control->wants_sync = false;
    VECTOR_FREE(&behind);
    return status;
}

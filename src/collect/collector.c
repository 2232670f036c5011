// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/collector.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "base/test_switch.h"
#include "collect/bpf_captures.h"
#include "collect/bpf_records.h"
#include "collect/fallbacks.h"
#include "collect/raw_hooks.h"
#include "collect/stack_hook.h"
#include "collect/support.h"

#define MIN_STACK_RING_BYTES (2U << 20)
#define MAX_STACK_RING_BYTES (16U << 20)
#define STACK_RING_BYTES_PER_CPU (512U << 10)
#define NOTICE_RING_BYTES (1U << 20)
// With room for threads that start later, and for those that have exited but are not yet read.
#define MIN_SLOTS 16384
#define SPARE_SLOTS_PER_CPU 128
// BPF's clock takes no lock, and so can be a little out while NTP steers it.
#define CLOCK_TOLERANCE_NS (100 * NS_PER_US)

struct collector {
    struct programs programs;
    struct stack_hook hook;
    struct bperf bperf;
    struct bpf_records records;
    struct capture_source *captures;
};

static int print_libbpf_message(enum libbpf_print_level level, const char *format, va_list values)
    __attribute__((format(printf, 2, 0)));

static int print_libbpf_message(enum libbpf_print_level level, const char *format, va_list values)
{
    return level == LIBBPF_WARN ? vfprintf(stderr, format, values) : 0;
}

static uint32_t capacity_for_machine(int cpus)
{
    char line[128] = "";
    FILE *file = fopen("/proc/loadavg", "re");
    const char *slash = file && fgets(line, sizeof(line), file) ? strchr(line, '/') : NULL;
    uint64_t threads = slash ? strtoul(slash + 1, NULL, 10) : 0;

    if (file)
        fclose(file);
    threads = MAX(threads + threads / 2, MIN_SLOTS) + (uint64_t)cpus * SPARE_SLOTS_PER_CPU;
    return MIN(threads, COLLECTOR_MAX_THREADS);
}

// A ring's size is a power of two.
static uint32_t stack_ring_bytes(int cpus)
{
    uint32_t bytes = MIN_STACK_RING_BYTES;

    while (bytes < MAX_STACK_RING_BYTES && bytes / STACK_RING_BYTES_PER_CPU < (uint32_t)cpus)
        bytes *= 2;
    return bytes;
}

static void configure(struct programs *programs, const struct collector_options *options)
{
    struct perftop_bpf *bpf = programs->bpf;
    uint32_t events = MAX(programs->events.count, 1);

    bpf->rodata->event_count = programs->events.count;
    for (size_t i = 0; i < programs->events.count; i++) {
        if (programs->events.events[i].origin == EVENT_FROM_READS)
            bpf->rodata->read_bytes_event = i;
        if (programs->events.events[i].origin == EVENT_FROM_WRITES)
            bpf->rodata->write_bytes_event = i;
    }
    fallbacks_configure(programs);
    memcpy((void *)bpf->rodata->call_operands, options->call_operands, SYSTEM_CALLS);
    bpf->bss->awaits_launch = options->awaits_launch;
    bpf->rodata->stack_ring_bytes = stack_ring_bytes(get_nprocs());
    bpf->rodata->notice_ring_bytes = NOTICE_RING_BYTES;
    bpf_map__set_max_entries(bpf->maps.threads, programs->capacity);
    bpf_map__set_max_entries(bpf->maps.slot_by_task, programs->capacity);
    bpf_map__set_max_entries(bpf->maps.free_slots, programs->capacity);
    bpf_map__set_max_entries(bpf->maps.counters, programs->capacity);
    bpf_map__set_value_size(bpf->maps.counters, programs_counters_bytes(programs));
    bpf_map__set_max_entries(bpf->maps.cpus, programs->possible_cpus);
    bpf_map__set_max_entries(bpf->maps.scratch, programs->possible_cpus * SCRATCH_PER_CPU + 1);
    bpf_map__set_max_entries(bpf->maps.bounce_buffers, programs->possible_cpus * BOUNCES_PER_CPU);
    bpf_map__set_max_entries(bpf->maps.perf_events, programs->possible_cpus * events);
    bpf_map__set_max_entries(bpf->maps.interrupters, programs->possible_cpus);
    bpf_map__set_max_entries(bpf->maps.stack_ring, bpf->rodata->stack_ring_bytes);
    bpf_map__set_max_entries(bpf->maps.notice_ring, NOTICE_RING_BYTES);
}

static int load_with(struct collector *collector, const struct collector_options *options,
                     enum stack_hook_kind kind)
{
    struct programs *programs = &collector->programs;

    if (!stack_hook_is_offered(&programs->types, kind))
        return -EOPNOTSUPP;
    programs->bpf =
        programs->types.needs_raw_hooks ? raw_hooks_open(&programs->types) : perftop_bpf__open();
    if (!programs->bpf)
        return -errno;
    configure(programs, options);
    stack_hook_init(&collector->hook, programs, kind);

    int status = perftop_bpf__load(programs->bpf);
    if (!status)
        status = stack_hook_attach(&collector->hook);
    if (status) {
        stack_hook_deinit(&collector->hook);
        programs_unload(programs);
    }
    return status;
}

// With the best stack hook that the kernel accepts.
static int load(struct collector *collector, const struct collector_options *options)
{
    const char *only = test_switch_value(TEST_SWITCH_STACK_HOOK);
    int status = -EINVAL;

    for (enum stack_hook_kind kind = 0;
         status && !error_is_shortage(status) && kind <= STACK_HOOK_NONE; kind++) {
        if (only && strcmp(only, stack_hook_name(kind)) != 0)
            continue;
        status = RETRY_TRANSIENT(load_with(collector, options, kind));
        if (options->diagnostics)
            fprintf(options->diagnostics, "stack hook %s: %s\n", stack_hook_name(kind),
                    status ? strerror(-status) : "in use");
    }
    if (!status && collector->hook.kind == STACK_HOOK_NONE)
        VECTOR_PUSH(&collector->programs.notes, "only waits that are still open have stacks: the "
                                                "kernel offers no sched_exit_tp, kprobes or fexit");
    return status;
}

static int make_bounce_buffers(const struct bpf_map *map)
{
    static const struct bounce_buffer empty;
    struct bounce_key key = {.prefix_bits = 8 * sizeof(key.index)};
    int status = 0;

    // The kernel takes them from a small cache, which it refills in the background.
    for (; !status && key.index < bpf_map__max_entries(map); key.index++)
        status = RETRY_TRANSIENT(bpf_map_update_elem(bpf_map__fd(map), &key, &empty, BPF_ANY));
    return status;
}

static int prepare_maps(struct collector *collector)
{
    struct programs *programs = &collector->programs;
    bool has_tid_iterator = fallbacks_announce(programs);
    int status = programs_map(programs);

    if (!status)
        status = make_bounce_buffers(programs->bpf->maps.bounce_buffers);
    if (!status)
        status = bpf_records_init(&collector->records, programs, &collector->bperf);
    if (!status)
        status =
            bpf_captures_create(programs, &collector->hook, has_tid_iterator, &collector->captures);
    FOR_EACH (quantum_ns, programs->control->quanta_ns, PACES)
        *quantum_ns = NS_PER_MS;
    // No thread is watched until the filter is set.
    programs->control->required_marks = UINT8_MAX;
    return status;
}

static int learn_namespaces(struct collector *collector, struct error *error)
{
    uint64_t before_ns = clock_now_ns();
    int status = programs_run(collector->programs.bpf->progs.learn_namespaces, -1, 0, 0);
    uint64_t kernel_ns = collector->programs.control->cut_ns;

    if (status)
        return support_explain_failure(status, "run a BPF program", error);
    if (kernel_ns + CLOCK_TOLERANCE_NS < before_ns ||
        kernel_ns > clock_now_ns() + CLOCK_TOLERANCE_NS)
        return error_set(error, -ETIME,
                         "the clock here differs from the kernel's, and not as " CLOCK_OFFSETS_PATH
                         " says; run perftop outside the time namespace");
    collector->records.source.root_cgroup_id = collector->programs.control->root_cgroup_id;
    return 0;
}

// The quickest of many system calls that each fire task_rename once.
static uint64_t time_rename_ns(void)
{
    char name[COMM_BYTES] = "";
    uint64_t quickest_ns = UINT64_MAX;

    prctl(PR_GET_NAME, name);
    for (int round = 0; round < 16; round++) {
        uint64_t began_ns = clock_now_ns();

        for (int i = 0; i < 8; i++)
            prctl(PR_SET_NAME, name);
        uint64_t each_ns = (clock_now_ns() - began_ns) / 8;
        quickest_ns = MIN(quickest_ns, each_ns);
    }
    return quickest_ns;
}

// On arm64 a kprobe takes two traps. The stack hook does nothing before the switch hook is
// attached, so it can be timed on the function that renames a thread.
static uint64_t time_stack_hook_ns(const struct collector *collector)
{
#ifdef __aarch64__
    if (collector->hook.kind == STACK_HOOK_KPROBE) {
        uint64_t unhooked_ns = time_rename_ns();
        struct bpf_link *link = bpf_program__attach_kprobe(
            collector->programs.bpf->progs.on_finish_task_switch, false, "__set_task_comm");
        uint64_t hooked_ns = time_rename_ns();

        bpf_link__destroy(link);
        if (hooked_ns > unhooked_ns + collector->records.dispatch_ns)
            return hooked_ns - unhooked_ns;
    }
#endif
    return collector->hook.kind == STACK_HOOK_NONE ? 0 : collector->records.dispatch_ns;
}

// sched_switch gives a thread its record, so the hooks that keep a record current come before it.
static int attach_hooks(struct collector *collector)
{
    struct perftop_bpf *bpf = collector->programs.bpf;
    uint64_t unhooked_ns = time_rename_ns();
    int status = programs_attach(&bpf->links.on_task_rename, bpf->progs.on_task_rename);
    uint64_t hooked_ns = time_rename_ns();

    // A hook is entered in less time than a system call; a larger difference is noise.
    collector->records.dispatch_ns =
        hooked_ns > unhooked_ns ? MIN(hooked_ns - unhooked_ns, unhooked_ns) : 0;
    collector->records.stack_hook_dispatch_ns = time_stack_hook_ns(collector);
    if (collector->programs.diagnostics)
        fprintf(collector->programs.diagnostics,
                "entering a hook: %" PRIu64 " ns; the stack hook: %" PRIu64 " ns\n",
                collector->records.dispatch_ns, collector->records.stack_hook_dispatch_ns);
    if (!status)
        status = programs_attach(&bpf->links.on_exec, bpf->progs.on_exec);
    if (!status)
        status = programs_attach(&bpf->links.on_sched_waking, bpf->progs.on_sched_waking);
    if (!status)
        status =
            programs_attach(&bpf->links.bperf_on_sched_switch, bpf->progs.bperf_on_sched_switch);
    if (!status)
        status = programs_attach(&bpf->links.on_cgroup_attach, bpf->progs.on_cgroup_attach);
    if (!status)
        status = programs_attach(&bpf->links.on_oom_victim, bpf->progs.on_oom_victim);
    if (!status)
        status = programs_attach(&bpf->links.on_task_newtask, bpf->progs.on_task_newtask);
    return status;
}

static int start(struct collector *collector, const struct collector_options *options,
                 struct error *error)
{
    struct kernel_types *types = &collector->programs.types;
    int status = kernel_types_init(types, options->btf_path, error);

    if (status)
        return status;
    status = load(collector, options);
    if (status)
        return support_explain_failure(status, "load the BPF programs", error);
    status = types->needs_raw_hooks ? raw_hooks_check_types(&collector->programs, error) : 0;
    if (status)
        return status;
    if (programs_run(collector->programs.bpf->progs.ring_lock_sleeps, -1, 0, 0) > 0)
        return error_set(error, -EOPNOTSUPP,
                         "this PREEMPT_RT kernel's BPF rings take a lock that sleeps, which could "
                         "hang the scheduler; boot a newer one, such as Linux 6.12");
    status = prepare_maps(collector);
    if (status)
        return support_explain_failure(status, "share the BPF maps", error);
    status = learn_namespaces(collector, error);
    if (status)
        return status;
    status = programs_attach(&collector->programs.bpf->links.on_hotplug_step,
                             collector->programs.bpf->progs.on_hotplug_step);
    if (status)
        return support_explain_failure(status, "follow the CPUs", error);
    status =
        bperf_init(&collector->bperf, &collector->programs, options->interrupt_isolated, error);
    if (status)
        return status;
    status = attach_hooks(collector);
    if (status)
        return support_explain_failure(status, "attach to the scheduler", error);
    status = types->needs_raw_hooks
                 ? raw_hooks_enroll_all(&collector->programs)
                 : programs_iterate(&collector->programs,
                                    collector->programs.bpf->progs.enumerate_tasks, 0, NULL, NULL);
    return status ? support_explain_failure(status, "list the threads", error) : 0;
}

int collector_create(const struct collector_options *options, struct collector **out,
                     struct error *error)
{
    libbpf_set_print(options->diagnostics ? print_libbpf_message : NULL);

    int cpus = libbpf_num_possible_cpus();
    if (cpus < 0)
        return error_set(error, cpus, "cannot read %s: %s; mount sysfs", CPUS_POSSIBLE,
                         strerror(-cpus));

    struct collector *collector = NEW(struct collector);
    collector->programs.diagnostics = options->diagnostics;
    collector->programs.possible_cpus = cpus;
    collector->programs.capacity = options->max_threads
                                       ? MIN(options->max_threads, COLLECTOR_MAX_THREADS)
                                       : capacity_for_machine(cpus);
    FOR_EACH (event, options->events->events, options->events->count)
        if (event_is_charged(event))
            collector->programs.events.events[collector->programs.events.count++] = *event;

    int status = start(collector, options, error);
    if (status)
        collector_destroy(collector);
    else
        *out = collector;
    return status;
}

void collector_destroy(struct collector *collector)
{
    if (!collector)
        return;
    bpf_captures_destroy(collector->captures);
    bpf_records_deinit(&collector->records);
    stack_hook_deinit(&collector->hook);
    programs_unload(&collector->programs);
    bperf_deinit(&collector->bperf);
    kernel_types_deinit(&collector->programs.types);
    VECTOR_FREE(&collector->programs.notes);
    free(collector);
}

struct record_source *collector_records(struct collector *collector)
{
    return &collector->records.source;
}

struct capture_source *collector_captures(struct collector *collector)
{
    return collector->captures;
}

struct programs *collector_programs(struct collector *collector)
{
    return &collector->programs;
}

const char *collector_note(const struct collector *collector, size_t index)
{
    return index < collector->programs.notes.count ? collector->programs.notes.items[index] : NULL;
}

int collector_check_multiplexing(const struct collector *collector, struct error *error)
{
    if (collector->programs.bpf->rodata->has_read_value)
        return 0;
    return error_set(error, -EOPNOTSUPP,
                     "this kernel lacks bpf_perf_event_read_value; give -e no more hardware events "
                     "than the PMU holds, or boot another kernel");
}

int collector_check_stack_hook(const struct collector *collector, const char **name,
                               struct error *error)
{
    *name = stack_hook_name(collector->hook.kind);
    if (collector->hook.kind != STACK_HOOK_NONE)
        return 0;
    return error_set(error, -EOPNOTSUPP,
                     "the kernel accepts no hook that runs after a switch; boot one with "
                     "sched_exit_tp or CONFIG_KPROBE_EVENTS");
}

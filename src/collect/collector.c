// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "collect/internal.h"

// Room for threads that start later, and for those that have exited but are not yet read.
#define SPARE_SLOTS 16384
#define SPARE_SLOTS_PER_CPU 128
// BPF's clock takes no lock, and so can be a little out while NTP steers it.
#define CLOCK_TOLERANCE_NS (100 * NS_PER_US)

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
    threads += MAX(threads / 2, SPARE_SLOTS) + (uint64_t)cpus * SPARE_SLOTS_PER_CPU;
    return MIN(threads, COLLECTOR_MAX_THREADS);
}

int program_run(const struct bpf_program *program, int cpu, uint64_t first, uint64_t second)
{
    uint64_t arguments[] = {first, second};
    LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = arguments, .ctx_size_in = sizeof(arguments),
                .flags = cpu < 0 ? 0 : BPF_F_TEST_RUN_ON_CPU, .cpu = MAX(cpu, 0));
    int status = RETRY_TRANSIENT(bpf_prog_test_run_opts(bpf_program__fd(program), &options));

    return status ? status : (int)options.retval;
}

int program_attach(struct bpf_link **link, const struct bpf_program *program)
{
    *link = bpf_program__attach(program);
    return *link ? 0 : -errno;
}

void map_delete(struct collector *collector, const struct bpf_map *map, const void *key)
{
    int status = RETRY_TRANSIENT(bpf_map_delete_elem(bpf_map__fd(map), key));

    collector->lost_events += status && status != -ENOENT;
}

static void configure(struct collector *collector)
{
    struct perftop_bpf *bpf = collector->bpf;
    uint32_t events = MAX(collector->events.count, 1);

    bpf->rodata->event_count = collector->events.count;
    fallbacks_configure(bpf);
    memcpy((void *)bpf->rodata->call_operands, collector->call_operands, SYSTEM_CALLS);
    bpf->rodata->stack_ring_bytes = STACK_RING_BYTES;
    bpf->rodata->notice_ring_bytes = NOTICE_RING_BYTES;
    bpf_map__set_max_entries(bpf->maps.threads, collector->capacity);
    bpf_map__set_max_entries(bpf->maps.slot_by_task, collector->capacity);
    bpf_map__set_max_entries(bpf->maps.free_slots, collector->capacity);
    bpf_map__set_max_entries(bpf->maps.counters, collector->capacity);
    bpf_map__set_value_size(bpf->maps.counters, counters_bytes(collector));
    bpf_map__set_max_entries(bpf->maps.cpus, collector->possible_cpus);
    bpf_map__set_max_entries(bpf->maps.scratch, collector->possible_cpus * SCRATCH_PER_CPU + 1);
    bpf_map__set_max_entries(bpf->maps.bounce_buffers, collector->possible_cpus * SCRATCH_PER_CPU);
    bpf_map__set_max_entries(bpf->maps.perf_events, collector->possible_cpus * events);
    bpf_map__set_max_entries(bpf->maps.interrupters, collector->possible_cpus);
    bpf_map__set_max_entries(bpf->maps.stack_ring, STACK_RING_BYTES);
    bpf_map__set_max_entries(bpf->maps.notice_ring, NOTICE_RING_BYTES);
}

static int load_with(struct collector *collector, enum stack_hook hook)
{
    if (!stack_hook_is_offered(hook))
        return -EOPNOTSUPP;
    collector->bpf = perftop_bpf__open();
    if (!collector->bpf)
        return -errno;
    configure(collector);
    stack_hook_configure(collector, hook);

    int status = perftop_bpf__load(collector->bpf);
    if (!status)
        status = stack_hook_attach(collector, hook);
    if (status) {
        interrupters_close(collector);
        perftop_bpf__destroy(collector->bpf);
        collector->bpf = NULL;
    }
    return status;
}

static int load(struct collector *collector)
{
    // For tests, which must also exercise the hooks that a kernel would not choose.
    const char *only = getenv("PERFTOP_TEST_STACK_HOOK");
    int status = -EINVAL;

    for (enum stack_hook hook = 0; hook <= HOOK_NONE; hook++) {
        if (only && strcmp(only, stack_hook_name(hook)) != 0)
            continue;
        status = RETRY_TRANSIENT(load_with(collector, hook));
        if (collector->diagnostics)
            fprintf(collector->diagnostics, "stack hook %s: %s\n", stack_hook_name(hook),
                    status ? strerror(-status) : "in use");
        if (error_is_shortage(status))
            break;
        if (status)
            continue;
        collector->hook = hook;
        if (hook == HOOK_NONE)
            VECTOR_PUSH(&collector->notes, "only waits that are still open have stacks: the kernel "
                                           "offers no sched_exit_tp, kprobes or fexit");
        break;
    }
    return status;
}

static int map_array(struct mapped_array *array, const struct bpf_map *map)
{
    size_t bytes = (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

    if (memory == MAP_FAILED)
        return -errno;
    *array = (struct mapped_array){memory, bytes};
    return 0;
}

static void unmap_array(struct mapped_array *array)
{
    if (array->memory)
        munmap(array->memory, array->bytes);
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
    struct perftop_bpf *bpf = collector->bpf;
    int status = map_array(&collector->threads, bpf->maps.threads);

    if (!status)
        status = map_array(&collector->counters, bpf->maps.counters);
    if (!status)
        status = map_array(&collector->cpus, bpf->maps.cpus);
    if (!status)
        status = make_bounce_buffers(bpf->maps.bounce_buffers);
    if (!status)
        status = rings_open(collector);
    for (uint32_t slot = collector->capacity; slot && !status;)
        status = slot_release_soon(collector, --slot);
    if (!status)
        status = collector_release_slots(collector);
    if (status)
        return status;
    collector->control = &bpf->bss->control;
    collector->control->quantum_ns = NS_PER_MS;
    // No thread is watched until the filter is set.
    collector->control->required_marks = UINT8_MAX;
    return 0;
}

static int learn_namespaces(struct collector *collector, struct error *error)
{
    uint64_t before_ns = clock_now_ns();
    int status = program_run(collector->bpf->progs.learn_namespaces, -1, 0, 0);
    uint64_t kernel_ns = collector->control->cut_ns;

    if (status)
        return explain_bpf_failure(status, "run a BPF program", error);
    if (kernel_ns + CLOCK_TOLERANCE_NS < before_ns ||
        kernel_ns > clock_now_ns() + CLOCK_TOLERANCE_NS)
        return error_set(error, -ETIME,
                         "the clock here differs from the kernel's, and not as " CLOCK_OFFSETS_PATH
                         " says; run perftop outside the time namespace");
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
    if (collector->hook == HOOK_KPROBE) {
        uint64_t unhooked_ns = time_rename_ns();
        struct bpf_link *link = bpf_program__attach_kprobe(
            collector->bpf->progs.on_finish_task_switch, false, "__set_task_comm");
        uint64_t hooked_ns = time_rename_ns();

        bpf_link__destroy(link);
        if (hooked_ns > unhooked_ns + collector->dispatch_ns)
            return hooked_ns - unhooked_ns;
    }
#endif
    return collector->hook == HOOK_NONE ? 0 : collector->dispatch_ns;
}

// sched_switch comes after all that keeps a record true, since it is what enrolls a thread.
static int attach_hooks(struct collector *collector)
{
    struct perftop_bpf *bpf = collector->bpf;
    uint64_t unhooked_ns = time_rename_ns();
    int status = program_attach(&bpf->links.on_task_rename, bpf->progs.on_task_rename);
    uint64_t hooked_ns = time_rename_ns();

    // A hook is entered in less time than a system call; a larger difference is noise.
    collector->dispatch_ns =
        hooked_ns > unhooked_ns ? MIN(hooked_ns - unhooked_ns, unhooked_ns) : 0;
    collector->stack_hook_dispatch_ns = time_stack_hook_ns(collector);
    if (collector->diagnostics)
        fprintf(collector->diagnostics,
                "entering a hook: %" PRIu64 " ns; the stack hook: %" PRIu64 " ns\n",
                collector->dispatch_ns, collector->stack_hook_dispatch_ns);
    if (!status)
        status = program_attach(&bpf->links.on_exec, bpf->progs.on_exec);
    if (!status)
        status = program_attach(&bpf->links.on_sched_waking, bpf->progs.on_sched_waking);
    if (!status)
        status =
            program_attach(&bpf->links.bperf_on_sched_switch, bpf->progs.bperf_on_sched_switch);
    if (!status)
        status = program_attach(&bpf->links.on_cgroup_attach, bpf->progs.on_cgroup_attach);
    if (!status)
        status = program_attach(&bpf->links.on_task_newtask, bpf->progs.on_task_newtask);
    return status;
}

static int start(struct collector *collector, struct error *error)
{
    int status = load(collector);

    if (status)
        return explain_bpf_failure(status, "load the BPF programs", error);
    if (program_run(collector->bpf->progs.ring_lock_sleeps, -1, 0, 0) > 0)
        return error_set(error, -EOPNOTSUPP,
                         "this PREEMPT_RT kernel's BPF rings take a lock that sleeps, which could "
                         "hang the scheduler; boot a newer one, such as Linux 6.12");
    fallbacks_announce(collector);
    status = prepare_maps(collector);
    if (status)
        return explain_bpf_failure(status, "share the BPF maps", error);
    status = learn_namespaces(collector, error);
    if (status)
        return status;
    status = program_attach(&collector->bpf->links.on_hotplug_step,
                            collector->bpf->progs.on_hotplug_step);
    if (status)
        return explain_bpf_failure(status, "follow the CPUs", error);
    status = bperf_open(collector, error);
    if (status)
        return status;
    status = attach_hooks(collector);
    if (status)
        return explain_bpf_failure(status, "attach to the scheduler", error);
    status = enumerate_tasks_run(collector);
    return status ? explain_bpf_failure(status, "list the threads", error) : 0;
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
    memcpy(collector->call_operands, options->call_operands, SYSTEM_CALLS);
    collector->diagnostics = options->diagnostics;
    collector->interrupt_isolated = options->interrupt_isolated;
    collector->disable_read_trigger = options->disable_read_trigger;
    collector->notice_alarm = collector->stack_alarm = -1;
    collector->possible_cpus = cpus;
    collector->capacity = options->max_threads ? MIN(options->max_threads, COLLECTOR_MAX_THREADS)
                                               : capacity_for_machine(cpus);
    FOR_EACH (event, options->events->events, options->events->count)
        if (event->origin == EVENT_FROM_PERF)
            collector->events.events[collector->events.count++] = *event;

    int status = start(collector, error);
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
    rings_close(collector);
    interrupters_close(collector);
    unmap_array(&collector->threads);
    unmap_array(&collector->counters);
    unmap_array(&collector->cpus);
    perftop_bpf__destroy(collector->bpf);
    bperf_close(collector);
    VECTOR_FREE(&collector->notes);
    VECTOR_FREE(&collector->unreleased_slots);
    VECTOR_FREE(&collector->unchosen_cgroups);
    free(collector);
}

const char *collector_note(const struct collector *collector, size_t index)
{
    return index < collector->notes.count ? collector->notes.items[index] : NULL;
}

FILE *collector_diagnostics(const struct collector *collector)
{
    return collector->diagnostics;
}

uint64_t collector_root_cgroup_id(const struct collector *collector)
{
    return collector->control->root_cgroup_id;
}

// Sends every thread down the slow path, which applies the filter.
static int reapply_filter(struct collector *collector, struct error *error)
{
    __atomic_fetch_add(&collector->control->stamp.moves, 1, __ATOMIC_SEQ_CST);
    return bperf_trigger_all(collector, error);
}

static int choose_cgroup(struct collector *collector, uint64_t id)
{
    int chosen = bpf_map__fd(collector->bpf->maps.chosen_cgroups);
    uint8_t present = 1;

    return RETRY_TRANSIENT(bpf_map_update_elem(chosen, &id, &present, BPF_ANY));
}

int collector_set_filter(struct collector *collector, const struct collector_filter *filter,
                         struct error *error)
{
    struct control *control = collector->control;
    int chosen = bpf_map__fd(collector->bpf->maps.chosen_cgroups);
    int status = 0;
    uint64_t id;

    collector->unchosen_cgroups.count = 0;
    while (!status && !bpf_map_get_next_key(chosen, NULL, &id))
        status = RETRY_TRANSIENT(bpf_map_delete_elem(chosen, &id));
    for (size_t i = 0; !status && i < filter->cgroup_count; i++)
        status = choose_cgroup(collector, filter->cgroup_ids[i]);
    if (status)
        return explain_bpf_failure(status, "take the cgroup filter", error);
    control->by_cgroup = filter->cgroup_count > 0;
    control->by_uid = filter->by_uid;
    control->uid = filter->uid;
    control->required_marks = filter->required_marks;
    control->marks_for_children = filter->marks_for_children;
    return reapply_filter(collector, error);
}

void filter_choose_cgroups(struct collector *collector)
{
    size_t kept = 0;

    if (!collector->unchosen_cgroups.count)
        return;
    VECTOR_FOR_EACH (id, &collector->unchosen_cgroups)
        if (choose_cgroup(collector, *id))
            collector->unchosen_cgroups.items[kept++] = *id;
    collector->unchosen_cgroups.count = kept;
    collector->lost_events += kept + (reapply_filter(collector, NULL) != 0);
}

void collector_replace_cgroup(struct collector *collector, uint64_t old_id, uint64_t new_id)
{
    map_delete(collector, collector->bpf->maps.chosen_cgroups, &old_id);
    VECTOR_PUSH(&collector->unchosen_cgroups, new_id);
    filter_choose_cgroups(collector);
}

// SPDX-License-Identifier: GPL-2.0-or-later
// The kernel side's entry points. The headers beside it hold the work, one subject each.

#include "bpf/capture.h"
#include "bpf/launch.h"
#include "bpf/switches.h"

// One run of a hook in this many times itself, for the estimate of the hooks' cost.
#define TIMING_PERIOD 31U
// Anything longer is a virtual CPU that was descheduled, and would count many times over.
#define MAX_TIMED_NS 50000
#define SMALLEST_STACK_BYTES 16384
#define STACK_SIZES 4
#define STACK_PADDING_BYTES 16 // on x86 with FRED

char LICENSE[] SEC("license") = "GPL";

TRACEPOINT("sched_switch")
int bperf_on_sched_switch(__u64 *arguments)
{
    struct task_struct *prev = (void *)arguments[1];
    struct task_struct *next = (void *)arguments[2];
    struct cpu_record *cpu = this_cpu();
    struct event_time moment = event_time_now();

    if (!cpu)
        return 0;
    if (RARELY(cpu->capturer)) {
        cpu->capturer = CAPTURER_NONE;
        cpu->stats.uncaptured_stacks++;
    }
    cpu_begin(cpu, moment.stamp, moment.now);
    if (RARELY(cpu->current_task != (__u64)prev))
        make_up_for_missed_switch(cpu, prev, moment.stamp.cuts, moment.now);

    struct thread_record *displaced =
        FIELD(prev, pid) ? switch_out(cpu, prev, (bool)arguments[0], moment) : NULL;
    arrive(cpu, next, moment);
    if (displaced) {
        displaced->displaced_by = cpu->current_slot;
        displaced->displaced_on = bpf_get_smp_processor_id() + 1;
    }
    // Interrupts are off until the new thread runs, so this one lands on it.
    if (RARELY(cpu->capturer) && control.by_interrupt) {
        if (bpf_perf_event_output(arguments, &interrupters, BPF_F_CURRENT_CPU, &cpu->capturer, 1))
            cpu->interrupter_dead = true;
        else
            cpu->capturer = CAPTURER_INTERRUPT;
    }
    if (USUALLY((__u32)++cpu->stats.switches % TIMING_PERIOD))
        return 0;

    __u64 took_ns = bpf_ktime_get_ns() - moment.now;
    if (took_ns < MAX_TIMED_NS) {
        cpu->stats.timed_switches++;
        cpu->stats.timed_switch_ns += took_ns;
    }
    return 0;
}

// A thread may not have switched for long when a cut is due. A busy CPU has a tick, which is one of
// the timers that run with interrupts off, and an idle one is left alone.
TRACEPOINT("hrtimer_expire_entry")
int on_timer(__u64 *arguments)
{
    struct hrtimer___mode *timer = (void *)arguments[0];

    if (RARELY(control.wants_sync) && !FIELD(timer, is_soft))
        sync_current(event_time_now());
    return 0;
}

// Never attached: user space runs it on a CPU whose tick does not come, or cannot be waited for.
SEC("raw_tp")
int bperf_read_trigger(void *context)
{
    (void)context;
    sync_current(event_time_now());
    return 0;
}

// Whether the CPU arguments[0] is idle, as seen from any other. Its record alone would be wrong
// after a missed switch.
SEC("raw_tp")
int cpu_is_idle(struct bpf_raw_tracepoint_args *context)
{
    struct cpu_record *cpu = element(&cpus, context->args[0]);
    struct task_struct *task = cpu ? (void *)READ_ONCE(cpu->current_task) : NULL;

    return task && !BPF_CORE_READ(task, pid) && task_is_on_cpu(task);
}

TRACEPOINT("sched_waking")
int on_sched_waking(__u64 *arguments)
{
    struct cpu_record *cpu = this_cpu();

    if (!cpu)
        return 0;

    __u64 began_ns = USUALLY(++cpu->stats.wakings % TIMING_PERIOD) ? 0 : bpf_ktime_get_ns();
    __u32 slot = slot_of((void *)arguments[0]);
    struct thread_record *record = element(&threads, slot);
    __u64 start_ns = 0;
    bool is_chosen = false;

    if (record && (record->watched || record->stamp.both != control.stamp.both)) {
        __u64 now = bpf_ktime_get_ns();

        start_ns = READ_ONCE(record->state.since_ns);
        WRITE_ONCE(record->waking_ns, now);
        // A record learns of a new filter, such as the first, only when its thread runs.
        is_chosen = record->state.phase == PHASE_BLOCKED && now > start_ns &&
                    (USUALLY(record->watched) || (record->stamp.moves != control.stamp.moves &&
                                                  is_selected(record, (void *)arguments[0]))) &&
                    will_be_chosen(record, start_ns, now - start_ns);
    }
    if (RARELY(began_ns)) {
        __u64 took_ns = bpf_ktime_get_ns() - began_ns;

        cpu->stats.waking_ns += took_ns < MAX_TIMED_NS ? took_ns * TIMING_PERIOD : 0;
    }
    if (RARELY(is_chosen && record))
        capture_waker(arguments, record, slot, start_ns);
    return 0;
}

static __always_inline int after_switch(void *context, bool is_preemptible)
{
    struct cpu_record *cpu = this_cpu();

    if (!cpu)
        return 0;
    if (!is_preemptible)
        check_arrival(cpu);
    if (cpu->capturer == CAPTURER_HOOK)
        capture_ended_wait(context, cpu);
    return 0;
}

// Three ways to run as a thread that has just been switched in. User space loads one.
TRACEPOINT("sched_exit_tp")
int on_sched_exit(void *context)
{
    return after_switch(context, false);
}

SEC("kprobe")
int on_finish_task_switch(void *context)
{
    return after_switch(context, false);
}

SEC("fexit/schedule")
int on_schedule_return(void *context)
{
    return after_switch(context, true);
}

// A fourth, which costs nothing at a switch whose wait is not chosen, but cannot see a missed
// switch.
TRACEPOINT("irq_work_entry")
int on_interrupt(void *context)
{
    struct cpu_record *cpu = this_cpu();

    if (cpu && cpu->capturer == CAPTURER_INTERRUPT)
        capture_ended_wait(context, cpu);
    return 0;
}

static __always_inline void count_if_unenrolled(__u32 slot)
{
    if (slot == NO_SLOT)
        COUNT_LOSS(lost_threads);
}

TRACEPOINT("task_newtask")
int on_task_newtask(__u64 *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    struct task_struct *parent = current_task();
    struct thread_record *record = element(&threads, slot_of(parent));
    __u32 inherited = FIELD(task, tgid) == FIELD(parent, tgid) ? MARK_PID | MARK_COMMAND
                                                               : control.marks_for_children;
    __u32 marks = record ? record->marks & inherited : 0;

    if (!FIELD(task, pid))
        return 0;
    if (FIELD(task, tgid) != FIELD(parent, tgid))
        python_inherit(visible_tid(task), record ? record->identity.pid : 0);
    // A record under this address belongs to a task whose death was missed.
    record = element(&threads, slot_of(task));
    struct cpu_record *cpu = this_cpu();
    __u64 now = bpf_ktime_get_ns();
    if (record && cpu && record->identity.enrolled_ns < FIELD(task, start_time)) {
        atomic_add(&cpu->stats.lost_events, 1);
        mark_dead(cpu, record, now);
    }
    count_if_unenrolled(enroll(task, now, PHASE_QUEUED, marks));
    return 0;
}

TRACEPOINT("task_rename")
int on_task_rename(__u64 *arguments)
{
    __u32 slot = slot_of((void *)arguments[0]);
    struct thread_record *record = element(&threads, slot);

    if (record) {
        note_launch(record, slot);
        bpf_probe_read_kernel_str(record->identity.comm, COMM_BYTES, (void *)arguments[1]);
        record->renames++;
    }
    return 0;
}

TRACEPOINT("sched_process_exec")
int on_exec(__u64 *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    __u32 slot = slot_of(task);
    struct thread_record *record = element(&threads, slot);

    if (record) {
        take_tids(&record->identity, task);
        record->identity.kernel = false;
        python_inherit(record->identity.pid, 0);
        apply_filter(record, task);
        record->renames++;
        if (record->watched && !control.over_budget)
            capture_exec(record, slot);
    }
    return 0;
}

SEC("raw_tp/mark_victim")
int on_oom_victim(struct bpf_raw_tracepoint_args *context)
{
    note_oom_victim(context->args[0]);
    return 0;
}

// Under PREEMPT_RT the mover holds only a sleeping lock, so a switch could come in the middle of
// the accounting. There its counts wait for its next event.
static __always_inline void sync_mover(struct event_time moment)
{
    if (!kernel_is_preempt_rt())
        sync_current(moment);
}

// Runs as the mover, under a spinlock, and one at a time.
TRACEPOINT("cgroup_attach_task")
int on_cgroup_attach(__u64 *arguments)
{
    struct cgroup *cgroup = (void *)arguments[0];
    struct task_struct *task = (void *)arguments[2];
    __u32 slot = slot_of(task);
    struct thread_record *record = element(&threads, slot);

    if (FIELD(cgroup, root, hierarchy_id))
        return 0;

    // A thread that moves itself leaves what it has counted so far in the old group. All of this
    // has one time stamp, so that no stretch falls between the two groups, uncounted.
    struct event_time moment = event_time_now();
    sync_mover(moment);
    cgroup_announce(address_of(cgroup));

    struct notice *notice = notice_begin(NOTICE_MOVE, moment.now);
    if (notice) {
        notice->slot = slot;
        notice->generation = record ? record->generation : 0;
        notice->cgroup_id = FIELD(cgroup, kn, id);
        notice->move.process_key = (bool)arguments[3] ? process_key_of(task) : 0;
        notice_end(notice);
    }
    move_stamps[(__u32)FIELD(task, tgid) % MOVE_STAMPS] = control.stamp.moves + 1;
    publish(&control.stamp.moves, control.stamp.moves + 1);
    moment.stamp.both = READ_ONCE(control.stamp.both);
    sync_mover(moment);
    return 0;
}

// A CPU can go and return between two refreshes, and then only this tells.
TRACEPOINT("cpuhp_exit")
int on_hotplug_step(__u64 *arguments)
{
    struct cpu_record *cpu = element(&cpus, arguments[0]);

    if (cpu)
        cpu->hotplug_steps++;
    return 0;
}

// Enrolls the tasks that have not switched since the hooks were attached.
// Without iterators, user space passes each one's directory in /proc.
TASK_VISITOR
int enumerate_tasks(void *context)
{
    struct task_struct *task =
        IS_RAW ? task_of_directory(*(__u64 *)context) : ((struct bpf_iter__task *)context)->task;

    if (!task || state_of(task) & TASK_DEAD || slot_of(task) != NO_SLOT)
        return 0;

    __u32 waiting = state_of(task) & ~(TASK_WAKING | TASK_NEW) ? PHASE_BLOCKED : PHASE_QUEUED;
    __u32 phase = task_is_on_cpu(task) ? PHASE_RUNNING : waiting;
    __u64 now = bpf_ktime_get_ns();
    __u32 slot = enroll(task, now, phase, 0);
    struct thread_record *record = element(&threads, slot);
    struct cpu_record *cpu = this_cpu();

    count_if_unenrolled(slot);
    // It may have made its last switch between the first look and the enrolment.
    if (record && cpu && state_of(task) & TASK_DEAD && !task_is_on_cpu(task))
        mark_dead(cpu, record, now);
    return 0;
}

// Takes the stacks that user space asked for. Returning 1 pauses the pass at this task.
// User space makes it sleepable where the kernel allows.
// Without iterators, user space passes a slot. The task outlives its last switch by a grace period.
TASK_VISITOR
int fetch_open_waits(void *context)
{
    const struct thread_record *given = IS_RAW ? element(&threads, *(__u64 *)context) : NULL;
    struct task_struct *task = !IS_RAW ? ((struct bpf_iter__task *)context)->task
                               : given ? (void *)given->task
                                       : NULL;

    if (!task)
        return 0;

    __u32 slot = slot_of(task);
    struct thread_record *record = element(&threads, slot);
    if (!record || !record->fetch)
        return 0;
    if (fetch_allowance <= 0 ||
        bpf_ringbuf_query(&stack_ring, BPF_RB_AVAIL_DATA) > stack_ring_bytes / 4)
        return 1;
    fetch_allowance--;
    capture_open_wait(task, record, slot);
    return 0;
}

// User space runs it once, where the kernel has the helper.
SEC("syscall")
int learn_interrupt_entries(void *context)
{
    char start_name[] = "__irqentry_text_start";
    char end_name[] = "__irqentry_text_end";
    __u64 start = 0, end = 0;

    (void)context;
    if (!bpf_kallsyms_lookup_name(start_name, sizeof(start_name), 0, &start) &&
        !bpf_kallsyms_lookup_name(end_name, sizeof(end_name), 0, &end))
        interrupt_entries = (struct address_range){start, end};
    return 0;
}

// The rest are run by user space, as functions that cannot be preempted.

// As under PREEMPT_RT before Linux 6.12. The hooks write to rings where nothing may sleep.
SEC("raw_tp")
int ring_lock_sleeps(void *context)
{
    (void)context;
    return bpf_core_field_exists(struct bpf_ringbuf___sleeping, spinlock.lock);
}

SEC("raw_tp")
int make_cut(void *context)
{
    (void)context;
    control.cut_ns = bpf_ktime_get_ns();
    publish(&control.stamp.cuts, control.stamp.cuts + 1);
    return 0;
}

// The registers lie at the top of the kernel's stack, whose size BTF does not give. Those of this
// very call are easy to tell.
static __always_inline bool find_user_registers(struct task_struct *task)
{
    for (__u32 i = 0; i < 2 * STACK_SIZES; i++) {
        __u64 registers[USER_REGISTER_COUNT];
        __u64 arguments[4];

        control.pt_regs_offset = (SMALLEST_STACK_BYTES << i / 2) - i % 2 * STACK_PADDING_BYTES -
                                 bpf_core_type_size(struct pt_regs___place);

        void *pt_regs = user_registers_of(task);
        bpf_probe_read_kernel(registers, sizeof(registers), pt_regs);
        if (system_call_of(pt_regs, registers, arguments) == __NR_bpf &&
            arguments[0] == BPF_PROG_TEST_RUN)
            return true;
    }
    return false;
}

// Whether the types put what the helpers tell of the caller where it is. For raw hooks.
// arguments[0] is the caller's descriptor for its directory in /proc.
SEC("raw_tp")
int types_fit(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = current_task();
    __u64 ids = bpf_get_current_pid_tgid();
    __u64 told[2] = {0}, found[2] = {0};

    bpf_get_current_comm(told, sizeof(told));
    bpf_core_read_str(found, sizeof(found), &task->comm);
    return FIELD(task, pid) == (int)ids && FIELD(task, group_leader, pid) == (int)(ids >> 32) &&
           upid_at(FIELD(task, thread_pid), 0).nr == (int)ids && told[0] == found[0] &&
           FIELD(task, cgroups, dfl_cgrp, kn, id) == bpf_get_current_cgroup_id() &&
           FIELD(task, real_cred) && FIELD(task, real_cred) == FIELD(task, cred) &&
           FIELD(task, real_cred, uid.val) == (__u32)bpf_get_current_uid_gid() &&
           address_of(task_of_directory(context->args[0])) == address_of(task) &&
           find_user_registers(task);
}

SEC("raw_tp")
int learn_namespaces(void *context)
{
    struct task_struct *task = current_task();
    struct pid *pid = BPF_CORE_READ(task, thread_pid);

    (void)context;
    control.cut_ns = bpf_ktime_get_ns();
    control.pid_level = BPF_CORE_READ(pid, level);
    control.pid_namespace = (__u64)upid_at(pid, control.pid_level).ns;

    // The host's pids come with the host's paths.
    struct cgroup *root = FIELD(task, nsproxy, cgroup_ns, root_cset, dfl_cgrp);
    __u64 address = address_of(root);

    if (!control.pid_level)
        address = address_of(FIELD(root, root)) + bpf_core_field_offset(struct cgroup_root, cgrp);
    control.root_cgroup_id = BPF_CORE_READ((struct cgroup *)address, kn, id);
    cgroup_announce(address);
    return 0;
}

// arguments[0] is the caller's descriptor for a software event, and arguments[1] that event's index
// in perf_events. That map keeps the event, and so its address, alive.
SEC("raw_tp")
int learn_event_address(struct bpf_raw_tracepoint_args *context)
{
    if (!event_count)
        return 0;

    struct file *file = file_of(current_task(), context->args[0]);
    struct cpu_record *cpu = element(&cpus, context->args[1] / event_count);
    __u64 event = context->args[1] % event_count;

    if (cpu && event < BPERF_MAX_EVENTS)
        cpu->event_addresses[event] = event_words_of(BPF_CORE_READ(file, private_data));
    return 0;
}

// Frees the first arguments[0] of slots_to_release: a system call for each would cost more than
// reading its record.
SEC("raw_tp")
int release_slots(struct bpf_raw_tracepoint_args *context)
{
    __u64 count = context->args[0];

    for (__u32 i = 0; i < SLOTS_PER_RELEASE && i < count; i++)
        free_slot(&slots_to_release[i]);
    if (control.table_full)
        control.table_full = false;
    return 0;
}

// SPDX-License-Identifier: GPL-2.0-or-later
// Finds and makes thread records, and brings one up to date after a cut or a move.
//
// Every task has a record with its run, queued and blocked time. Only those that the filter selects
// also get counters, histograms and stacks, which cost more.
#pragma once

#include "bpf/base/cgroups.h"

#define NO_SLOT 0xffffffffU

static __always_inline __u32 slot_of(struct task_struct *task)
{
    __u64 key = (__u64)task;
    __u32 *hint = &slot_hints[(__u16)FIELD(task, pid)];
    __u32 hinted = *hint;
    const struct thread_record *record = element(&threads, hinted);

    if (USUALLY(record && record->task == key && record->used && record->state.phase != PHASE_DEAD))
        return hinted;

    __u32 *slot = bpf_map_lookup_elem(&slot_by_task, &key);
    if (!slot)
        return NO_SLOT;
    *hint = *slot;
    return *slot;
}

static __always_inline struct upid upid_at(struct pid *pid, __u32 level)
{
    struct upid *number = (void *)pid + bpf_core_field_offset(pid->numbers) +
                          (__u64)level * bpf_core_type_size(struct upid);

    return (struct upid){BPF_CORE_READ(number, nr), BPF_CORE_READ(number, ns)};
}

static __always_inline int visible_number(struct pid *pid)
{
    if (!pid || BPF_CORE_READ(pid, level) < control.pid_level)
        return 0;

    struct upid number = upid_at(pid, control.pid_level);
    return (__u64)number.ns == control.pid_namespace ? number.nr : 0;
}

static __always_inline int visible_tid(struct task_struct *task)
{
    return visible_number(BPF_CORE_READ(task, thread_pid));
}

static __always_inline void take_tids(struct thread_identity *identity, struct task_struct *task)
{
    struct pid *pid = BPF_CORE_READ(task, thread_pid);

    identity->tid = visible_number(pid);
    identity->own_tid = upid_at(pid, BPF_CORE_READ(pid, level)).nr;
}

static __always_inline char state_letter(__u32 state)
{
    if (state & (TASK_UNINTERRUPTIBLE | TASK_RTLOCK_WAIT))
        return state & TASK_NOLOAD ? 'I' : 'D';
    if (state & TASK_STOPPED)
        return 'T';
    if (state & TASK_TRACED)
        return 't';
    return state & TASK_PARKED ? 'P' : 'S';
}

static __always_inline bool is_selected(const struct thread_record *record,
                                        struct task_struct *task)
{
    return record->identity.tid &&
           (record->marks & control.required_marks) == control.required_marks &&
           (!control.by_uid || FIELD(task, real_cred, euid.val) == control.uid) &&
           (!control.by_cgroup || cgroup_is_chosen(address_of(FIELD(task, cgroups, dfl_cgrp))));
}

static __always_inline void apply_filter(struct thread_record *record, struct task_struct *task)
{
    record->identity.uid = FIELD(task, real_cred, euid.val);
    record->watched = is_selected(record, task);

    __u8 *hint = &watched_pid_hints[(__u16)record->identity.pid];
    if (*hint != record->watched && (record->watched || FIELD(task, pid) == FIELD(task, tgid)))
        *hint = record->watched;
}

// Rereads what changes without an event of its own.
static __always_inline void reconsider(struct thread_record *record, struct task_struct *task)
{
    struct cgroup *cgroup = FIELD(task, cgroups, dfl_cgrp);
    __u64 cgroup_id = FIELD(cgroup, kn, id);
    int ppid = visible_tid(FIELD(task, real_parent, group_leader));

    if (cgroup_id && cgroup_id != record->state.cgroup_id) {
        record->state.cgroup_id = cgroup_id;
        cgroup_announce(address_of(cgroup));
    }
    if (ppid)
        record->identity.ppid = ppid;
    apply_filter(record, task);
}

static __always_inline void identify(struct thread_identity *identity, struct task_struct *task)
{
    identity->process_key = process_key_of(task);
    identity->parent_key = process_key_of(FIELD(task, real_parent));
    identity->process_start_boot_ns = FIELD(task, group_leader, start_boottime);
    identity->pid = visible_tid(FIELD(task, group_leader));
    take_tids(identity, task);
    identity->ppid = 0;
    identity->kernel = !!(FIELD(task, flags) & PF_KTHREAD);
    bpf_core_read(identity->comm, sizeof(identity->comm), &task->comm);
}

static __always_inline void free_slot(const __u32 *slot)
{
    if (bpf_map_push_elem(&free_slots, slot, 0))
        COUNT_LOSS(lost_events);
}

// Gives a task a record. The first pass over all tasks and a switch may both try; the first to
// publish it wins.
static __noinline __u32 enroll(struct task_struct *task, __u64 now, __u32 phase, __u32 marks)
{
    __u64 key = (__u64)task;
    __u32 slot;

    if (control.table_full)
        return NO_SLOT;

    int status = (int)bpf_map_pop_elem(&free_slots, &slot);
    if (status) {
        // Any other failure is of the map's lock, and the task's next event tries again.
        if (status == -ENOENT)
            control.table_full = true;
        else
            COUNT_LOSS(lost_events);
        return NO_SLOT;
    }

    struct thread_record *record = element(&threads, slot);
    if (!record)
        return NO_SLOT;
    record->task = key;
    record->marks = marks;
    record->stamp.both = READ_ONCE(control.stamp.both);
    record->state.phase = phase;
    record->state.is_newborn = phase == PHASE_QUEUED && state_of(task) & TASK_NEW;
    record->state.letter = state_letter(state_of(task));
    record->state.since_ns = now;
    record->identity.enrolled_ns = now;
    identify(&record->identity, task);
    reconsider(record, task);
    status = (int)bpf_map_update_elem(&slot_by_task, &key, &slot, BPF_NOEXIST);
    if (status) {
        if (status != -EEXIST)
            COUNT_LOSS(lost_events);
        free_slot(&slot);
        return slot_of(task);
    }
    WRITE_ONCE(record->used, true);
    return slot;
}

static __always_inline __u32 origin_of_wait(const struct thread_state *state)
{
    if (state->phase == PHASE_BLOCKED)
        return BOOKED_AFTER_SLEEP;
    return state->is_newborn && !state->switches ? BOOKED_AFTER_BIRTH : 0;
}

static __always_inline __u64 woken_ns_of(const struct thread_record *record)
{
    __u64 waking_ns = READ_ONCE(record->waking_ns);

    return waking_ns == record->stale_waking_ns ? 0 : waking_ns;
}

static __always_inline void send_checkpoint(struct thread_record *record, __u32 slot,
                                            struct task_struct *task, __u64 now)
{
    struct bperf_counter *counter = element(&counters, slot);
    struct notice *notice = counter ? notice_begin(NOTICE_CHECKPOINT, now) : NULL;

    if (!notice)
        return;
    notice->slot = slot;
    notice->generation = record->generation;
    notice->cgroup_id = FIELD(task, cgroups, dfl_cgrp, kn, id);
    notice->checkpoint.state = record->state;
    notice->checkpoint.state.woken_ns = woken_ns_of(record);
    for (__u32 i = 0; i < event_count; i++)
        notice->checkpoint.counts[i] = counter[i].now;
    notice_end(notice);
}

static __always_inline void save_for_cut(struct thread_record *record, __u32 slot)
{
    struct bperf_counter *counter = element(&counters, slot);

    record->saved = record->state;
    record->saved.woken_ns = woken_ns_of(record);
    record->state.samples = 0;
    record->state.longest_blocked_ns = 0;
    record->state.longest_queued_ns = 0;
    if (!counter)
        return;
    for (__u32 i = 0; i < event_count; i++)
        counter[i].saved = counter[i].now;
}

// The slow path, before a record's first event after a cut or a move: it keeps the state as it was,
// from which user space can tell the totals at any moment up to this event.
static __noinline void catch_up(struct thread_record *record, __u32 slot, struct task_struct *task,
                                __u64 stamp_bits, __u64 now)
{
    union stamp stamp = {.both = stamp_bits};
    __u32 last_move = move_stamps[(__u32)FIELD(task, tgid) % MOVE_STAMPS];

    if (record->stamp.cuts != stamp.cuts)
        save_for_cut(record, slot);
    if ((__s32)(last_move - record->stamp.moves) > 0 ||
        FIELD(task, cgroups, dfl_cgrp, kn, id) != record->state.cgroup_id)
        send_checkpoint(record, slot, task, now);
    record->stamp = stamp;
    reconsider(record, task);
}

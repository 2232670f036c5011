// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/live/fake_records.h"

#include "tests/unit/unit.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"

static struct fake_records *fake_of(struct record_source *source)
{
    return (struct fake_records *)source;
}

static int cut(struct record_source *source, uint64_t *cut_ns, struct error *error)
{
    struct fake_records *fake = fake_of(source);

    (void)error;
    FOR_EACH (record, fake->slots, fake->slot_count) {
        record->at_cut = record->state;
        record->sequence_at_cut = record->summary.version.sequence;
        memset(record->true_ns, 0, sizeof(record->true_ns));
    }
    *cut_ns = fake->cut_ns = fake->now_ns;
    return 0;
}

static void read_summaries(struct record_source *source, uint32_t first_slot, uint32_t count,
                           struct record_summary *out)
{
    assert_true(first_slot + count <= source->capacity);
    for (uint32_t i = 0; i < count; i++)
        out[i] = fake_of(source)->slots[first_slot + i].summary;
}

static bool read_thread(struct record_source *source, uint32_t slot, bool at_cut,
                        struct thread_reading *out)
{
    const struct fake_record *record = &fake_of(source)->slots[slot];
    bool is_latest = !at_cut || record->sequence_at_cut == record->summary.version.sequence;

    *out = (struct thread_reading){is_latest ? record->state : record->at_cut, record->identity,
                                   .is_latest = is_latest};
    return record->summary.is_used && out->state.since_ns;
}

static void read_lengths(struct record_source *source, uint32_t slot, struct record_lengths *queued,
                         struct record_lengths *blocked)
{
    *queued = fake_of(source)->slots[slot].queued;
    *blocked = fake_of(source)->slots[slot].blocked;
}

static void read_routines(struct record_source *source, uint32_t slot, struct routine_table *out)
{
    *out = fake_of(source)->slots[slot].routines;
}

static void set_routine(struct record_source *source, uint32_t slot, uint32_t index,
                        const struct routine_setting *setting, bool has_slight_delays)
{
    fake_of(source)->slots[slot].routines.routines[index].setting = *setting;
    fake_of(source)->slots[slot].has_slight_delays = has_slight_delays;
}

static void drain_notices(struct record_source *source, notice_handler *take, void *context)
{
    VECTOR_FOR_EACH (notice, &fake_of(source)->notices)
        take(context, notice);
    fake_of(source)->notices.count = 0;
}

static void free_slot(struct record_source *source, uint32_t slot)
{
    struct fake_record *record = &fake_of(source)->slots[slot];

    assert_true(record->summary.is_dead);
    *record = (struct fake_record){.summary.generation = record->summary.generation + 1};
}

// free_slot() has already made them available.
static int release_slots(struct record_source *source)
{
    (void)source;
    return 0;
}

static void set_marks(struct record_source *source, uint32_t slot, uint8_t marks)
{
    fake_of(source)->slots[slot].summary.marks = marks;
}

static int set_filter(struct record_source *source, const struct record_filter *filter,
                      struct error *error)
{
    (void)error;
    fake_of(source)->marks_for_children = filter->marks_for_children;
    return 0;
}

void fake_records_init(struct fake_records *fake)
{
    // It has no CPUs, loses nothing, and never removes a cgroup.
    static const struct record_source_ops ops = {
        .cut = cut,
        .read_summaries = read_summaries,
        .read_thread = read_thread,
        .read_lengths = read_lengths,
        .read_routines = read_routines,
        .set_routine = set_routine,
        .drain_notices = drain_notices,
        .free_slot = free_slot,
        .release_slots = release_slots,
        .set_marks = set_marks,
        .set_filter = set_filter,
    };

    memset(fake, 0, sizeof(*fake));
    fake->source = (struct record_source){&ops, FAKE_SLOTS, FAKE_ROOT, .notice_fd = -1};
    fake->now_ns = NS_PER_S;
    for (uint64_t id = FAKE_ROOT; id < FAKE_CGROUPS; id++) {
        struct notice notice = {NOTICE_CGROUP, .cgroup_id = id,
                                .cgroup.parent_id = id == FAKE_ROOT ? 0 : FAKE_ROOT};

        snprintf(notice.cgroup.name, sizeof(notice.cgroup.name), "group%d", (int)id);
        VECTOR_PUSH(&fake->notices, notice);
    }
}

void fake_records_deinit(struct fake_records *fake)
{
    VECTOR_FREE(&fake->notices);
}

void fake_records_pass(struct fake_records *fake, uint64_t ns)
{
    FOR_EACH (record, fake->slots, fake->slot_count) {
        const struct thread_state *state = &record->state;
        enum time_kind kind = state->phase == PHASE_RUNNING                       ? KIND_RUN
                              : state->phase == PHASE_BLOCKED && !state->woken_ns ? KIND_BLOCKED
                                                                                  : KIND_QUEUED;

        if (record->summary.is_used && !record->summary.is_dead)
            record->true_ns[record->cgroup_id][kind] += ns;
    }
    fake->now_ns += ns;
}

uint32_t fake_records_fork_late(struct fake_records *fake, uint32_t parent, pid_t pid, pid_t tid)
{
    const struct fake_record *from = parent == FAKE_NO_PARENT ? NULL : &fake->slots[parent];
    uint32_t slot = 0;

    while (fake->slots[slot].summary.is_used)
        assert_true(++slot < FAKE_SLOTS);
    fake->slot_count = MAX(fake->slot_count, slot + 1);

    struct fake_record *record = &fake->slots[slot];
    if (from && tid != pid)
        record->identity = from->identity;
    else
        record->identity =
            (struct thread_identity){.process_key = fake->now_ns * FAKE_SLOTS + slot,
                                     .parent_key = from ? from->identity.process_key : 0,
                                     .process_start_boot_ns = fake->now_ns,
                                     .pid = pid,
                                     .comm = "new"};
    record->identity.tid = record->identity.own_tid = tid;
    record->identity.enrolled_ns = fake->now_ns;
    record->cgroup_id = from ? from->cgroup_id : FAKE_ROOT;
    record->state = (struct thread_state){PHASE_QUEUED, .since_ns = fake->now_ns,
                                          .cgroup_id = record->cgroup_id};
    record->summary.is_used = true;
    record->summary.version.sequence = 2;
    return slot;
}

uint32_t fake_records_fork(struct fake_records *fake, uint32_t parent, pid_t pid, pid_t tid)
{
    uint32_t slot = fake_records_fork_late(fake, parent, pid, tid);

    fake->slots[slot].state.is_newborn = true;
    if (parent != FAKE_NO_PARENT)
        fake->slots[slot].summary.marks =
            fake->slots[parent].summary.marks &
            (tid == pid ? fake->marks_for_children : MARK_PID | MARK_COMMAND);
    return slot;
}

static struct notice notice_of(const struct fake_records *fake, uint32_t slot,
                               enum notice_type type)
{
    return (struct notice){type, slot, fake->slots[slot].summary.generation,
                           .time_ns = fake->now_ns, .cgroup_id = fake->slots[slot].cgroup_id};
}

// Every length goes into the first bucket.
static void count_length(struct record_lengths *lengths, __u64 *longest_ns, uint64_t ns)
{
    lengths->buckets[0] += ns > 0;
    lengths->longest_ns = *longest_ns = MAX(*longest_ns, ns);
}

static void end_wait(const struct fake_records *fake, struct fake_record *record)
{
    struct thread_state *state = &record->state;
    struct wait_span span = {state->since_ns, state->woken_ns ?: state->since_ns, fake->now_ns};

    assert_true(state->phase == PHASE_QUEUED || state->woken_ns);
    state->blocked_ns += span.woken_ns - span.start_ns;
    state->queued_ns += span.end_ns - span.woken_ns;
    count_length(&record->blocked, &state->longest_blocked_ns, span.woken_ns - span.start_ns);
    count_length(&record->queued, &state->longest_queued_ns, span.end_ns - span.woken_ns);
    if (span.start_ns <= fake->cut_ns)
        state->crossing = span;
}

void fake_records_switch(struct fake_records *fake, uint32_t slot, enum phase phase)
{
    struct fake_record *record = &fake->slots[slot];
    struct thread_state *state = &record->state;

    if (record->sequence_at_cut == record->summary.version.sequence) {
        record->at_cut = *state;
        state->longest_blocked_ns = state->longest_queued_ns = 0;
    }
    if (record->has_moved) {
        struct notice notice = notice_of(fake, slot, NOTICE_CHECKPOINT);

        notice.checkpoint.state = *state;
        VECTOR_PUSH(&fake->notices, notice);
    }
    if (phase == PHASE_RUNNING) {
        end_wait(fake, record);
    } else {
        assert_int_equal(state->phase, PHASE_RUNNING);
        state->run_ns += fake->now_ns - state->since_ns;
        state->switches++;
    }
    state->phase = phase;
    state->letter = 'S';
    state->since_ns = fake->now_ns;
    state->woken_ns = 0;
    state->cgroup_id = record->cgroup_id;
    record->has_moved = false;
    record->summary.is_dead = phase == PHASE_DEAD;
    record->summary.version.sequence += 2;
}

void fake_records_wake(struct fake_records *fake, uint32_t slot)
{
    fake->slots[slot].state.woken_ns = fake->slots[slot].summary.version.waking_ns = fake->now_ns;
}

void fake_records_rename(struct fake_records *fake, uint32_t slot, const char *comm)
{
    snprintf(fake->slots[slot].identity.comm, COMM_BYTES, "%s", comm);
    fake->slots[slot].summary.version.renames++;
}

void fake_records_move(struct fake_records *fake, uint32_t slot, uint64_t cgroup_id)
{
    fake->slots[slot].cgroup_id = cgroup_id;
    fake->slots[slot].has_moved = true;
    VECTOR_PUSH(&fake->notices, notice_of(fake, slot, NOTICE_MOVE));
}

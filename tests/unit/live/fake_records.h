// SPDX-License-Identifier: GPL-2.0-or-later
// A record source that a test scripts: it keeps records as the BPF programs do, on a clock of its
// own, and beside them the true time of each thread.
#pragma once

#include "collect/record_source.h"
#include "model/interval.h"

#define FAKE_SLOTS 2048
#define FAKE_CGROUPS 4 // ids 1 to 3, of which 1 is the root
#define FAKE_ROOT 1
#define FAKE_NO_PARENT UINT32_MAX

struct fake_record {
    struct record_summary summary;
    struct thread_identity identity;
    struct thread_state state;
    struct thread_state at_cut; // zeros if it had no record then
    uint32_t sequence_at_cut;
    struct record_lengths queued;
    struct record_lengths blocked;
    struct routine_table routines;
    bool has_slight_delays;
    uint64_t cgroup_id; // which the state learns only at the thread's next switch
    bool has_moved;
    uint64_t true_ns[FAKE_CGROUPS][KIND_COUNT]; // since the last cut
};

struct fake_records {
    struct record_source source;
    uint64_t now_ns;
    uint64_t cut_ns;
    uint8_t marks_for_children;
    uint32_t slot_count; // that have ever been used
    struct fake_record slots[FAKE_SLOTS];
    VECTOR(struct notice) notices;
};

void fake_records_init(struct fake_records *fake);
void fake_records_deinit(struct fake_records *fake);
void fake_records_pass(struct fake_records *fake, uint64_t ns);

// A queued thread in the lowest free slot, which it returns. It begins a process if tid is pid.
uint32_t fake_records_fork(struct fake_records *fake, uint32_t parent, pid_t pid, pid_t tid);
// The same for one that found the table full at its fork, and so inherits no marks.
uint32_t fake_records_fork_late(struct fake_records *fake, uint32_t parent, pid_t pid, pid_t tid);
// PHASE_RUNNING is a switch-in. The others are switch-outs: preempted, asleep, or for the last
// time.
void fake_records_switch(struct fake_records *fake, uint32_t slot, enum phase phase);
void fake_records_wake(struct fake_records *fake, uint32_t slot);
void fake_records_rename(struct fake_records *fake, uint32_t slot, const char *comm);
void fake_records_move(struct fake_records *fake, uint32_t slot, uint64_t cgroup_id);

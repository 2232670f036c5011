// SPDX-License-Identifier: GPL-2.0-or-later
// Every thread and process of the machine, kept in step with the kernel's records.
//
// An update costs one look at each record, and real work only for those that changed. Only the
// totals thread uses it.
#pragma once

#include "live/threads/tracked.h"

struct thread_table {
    struct record_source *records;
    struct tracked_scope scope;
    size_t counted_events; // the events that the kernel counts
    struct text_pool names;

    VECTOR(struct tracked_process *) processes; // by rising serial
    VECTOR(struct tracked_thread *) active;
    VECTOR(struct tracked_thread *) by_slot; // living threads; may hold NULL
    struct table processes_by_key;
    struct table exited_threads; // by slot and generation, until the interval ends
    VECTOR(struct notice) notices;
    VECTOR(uint64_t) new_cgroups;
    size_t thread_count;
    size_t watched_exits; // those of exited_threads that the interval has to report
    uint64_t last_serial;
    uint64_t excluded_cpu_ns; // the part of all updates that went to unwatched threads
};

void thread_table_init(struct thread_table *thread_table, struct record_source *records,
                       const struct event_list *events);
void thread_table_deinit(struct thread_table *thread_table);

// Brings every thread up to the last cut, which was at cut_ns.
void thread_table_update(struct thread_table *thread_table, uint64_t cut_ns);
// Between cuts: finds new threads, and frees the records of those that died before now_ns.
void thread_table_reap(struct thread_table *thread_table, uint64_t now_ns);
// NULL if it is gone, or has yet to be met.
struct tracked_thread *thread_table_find_thread(const struct thread_table *thread_table,
                                                uint32_t slot, uint32_t generation);
// After thread_table_update(). Takes the resolved wait over.
void thread_table_add_resolved(struct thread_table *thread_table, struct tracked_thread *thread,
                               struct resolved_wait *resolved, uint64_t cut_ns);
// After thread_table_update(): makes the thread active, so that what was added to its attribution
// is reported even if it slept throughout.
void thread_table_touch(struct thread_table *thread_table, struct tracked_thread *thread,
                        uint64_t cut_ns);
// Forgets the exited threads, and all else that belonged to the interval that ended at cut_ns.
void thread_table_end_interval(struct thread_table *thread_table, uint64_t cut_ns);
// Keeps those of the record's marks that are in `kept`, and adds others. True if that changed them.
bool thread_table_mark(struct thread_table *thread_table, const struct tracked_thread *thread,
                       uint8_t kept, uint8_t added);
// After a change to the filter or to the marks.
void thread_table_rewatch(struct thread_table *thread_table);

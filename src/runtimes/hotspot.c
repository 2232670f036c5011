// SPDX-License-Identifier: GPL-2.0-or-later
// HotSpot's monitors, pauses and own threads, by the names in libjvm.
#include "base/mem.h"
#include "runtimes/runtime.h"

static const struct wait_rule rules[] = {
    // A thread that has got its monitor, or been notified, may still have to wait out a pause.
    {STALL(GC), .targets = ANY_FUTEX,
     .user =
         "SafepointSynchronize::block|VMThread::wait_until_executed|VMThread::execute|GCLocker::"
         "stall_until_clear|VM_GC_Sync_Operation::doit_prologue|ZPageAllocator::alloc_page_stall"},
    {STALL_ON(LOCK, "Java monitor"), .targets = ANY_FUTEX,
     .user = "ObjectMonitor::enter*|ObjectMonitor::EnterI|ObjectMonitor::ReenterI"},
    {IDLE(CONDITION), .targets = ANY_FUTEX,
     .user = "GangWorker::loop|WorkerThread::run|CompileQueue::get|VMThread::wait_for_operation|"
             "WatcherThread::sleep|ServiceThread::service_thread_entry|NotificationThread::"
             "notification_thread_entry|MonitorDeflationThread::*|NMethodSweeper::sweeper_loop|"
             "ConcurrentGCThread::run|JVM_WaitForReferencePendingList|signal_thread_entry"},
};

const struct runtime runtime_hotspot = {rules, ARRAY_LEN(rules)};

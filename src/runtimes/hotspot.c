// SPDX-License-Identifier: GPL-2.0-or-later
// HotSpot's monitors, pauses and own threads, by the names in libjvm; and Java's locks and pools.
#include "base/mem.h"
#include "runtimes/readers/reader.h"
#include "runtimes/runtime.h"

#define CONCURRENT "java.util.concurrent."

static const struct wait_rule rules[] = {
    // A thread that has got its monitor, or been notified, may still have to wait out a pause.
    {STALL(GC), .targets = ANY_FUTEX | ONE(TARGET_RUNTIME_LOCK),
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
    {IDLE(CONDITION), .targets = ANY_FUTEX, .library = "Monitor::wait", .caller = "VMThread::loop"},

    // For a lock that could not be read.
    {STALL_ON(LOCK, "ReentrantLock"), .targets = ANY_FUTEX,
     .user = CONCURRENT "locks.ReentrantLock.lock*|" CONCURRENT "locks.ReentrantLock.tryLock"},
    {STALL_ON(LOCK, "ReentrantReadWriteLock"), .targets = ANY_FUTEX,
     .user = CONCURRENT "locks.ReentrantReadWriteLock$ReadLock.*|" CONCURRENT
                        "locks.ReentrantReadWriteLock$WriteLock.*"},
    {OUTCOME(CONDITION, STALLED, .detail = DETAIL_EXHAUSTED_POOL), .targets = ANY_FUTEX,
     .top = "jdk.internal.misc.Unsafe.park|java.lang.Object.wait*",
     .user = "com.zaxxer.hikari.util.ConcurrentBag.borrow|*.impl.GenericObjectPool.borrowObject|"
             "*.impl.GenericKeyedObjectPool.borrowObject|"
             "org.apache.tomcat.jdbc.pool.ConnectionPool.borrowConnection|"
             "com.mchange.v2.resourcepool.BasicResourcePool.awaitAvailable|"
             "com.alibaba.druid.pool.DruidDataSource.getConnectionInternal|"
             "org.apache.http.pool.AbstractConnPool.getPoolEntryBlocking"},
    {OUTCOME(SOCKET, STALLED, .detail = DETAIL_REPLY), .targets = ANY_FUTEX,
     .top = "jdk.internal.misc.Unsafe.park", .user = "jdk.internal.net.http.HttpClientImpl.send"},
    {IDLE(CONDITION), .targets = ANY_FUTEX,
     .user = "*.ThreadPoolExecutor.getTask|" CONCURRENT "ForkJoinPool.awaitWork|"
             "java.lang.ref.ReferenceQueue.remove*|*.QueuedThreadPool$Runner.idleJobPoll"},
    {IDLE(CONDITION), .targets = ANY_FUTEX,
     .top =
         "java.lang.Object.wait*|jdk.internal.misc.Unsafe.park|" CONCURRENT "locks.LockSupport.*",
     .top_caller = "java.util.TimerThread.mainLoop|" CONCURRENT "ForkJoinPool.runWorker"},
    {UNSURE(SLEEP), .targets = ANY_FUTEX, .top = "java.lang.Thread.sleep*"},
    {UNSURE(CHILD), .targets = ANY_FUTEX, .top = "java.lang.Object.wait*",
     .top_caller = "java.lang.Thread.join"},
    // The launcher's first thread waits for the whole program, and then its main thread does.
    {IDLE(CHILD), .targets = ANY_FUTEX | ONE(TARGET_THREAD), .user = "JLI_Launch|*DestroyJavaVM*"},
};

const struct runtime runtime_hotspot = {RULES(rules), .reader = &reader_hotspot};

// SPDX-License-Identifier: GPL-2.0-or-later
#include "verdicts/classify.h"

#include "base/mem.h"
#include "runtimes/runtime.h"

// The first rule that holds decides. These come before any runtime's: whatever a program meant to
// do, the kernel is holding it up. Outer causes come before the leaves that they share.
static const struct wait_rule kernel_rules[] = {
    {STALL(STOPPED), .states = "Tt"},
    {STALL_ON(STOPPED, "frozen"), .kernel = "do_freezer_trap|__refrigerator"},
    {STALL_ON(STOPPED, "frozen"), .states = "F"},
    {STALL(PAGE_FAULT), .kernel = "handle_mm_fault"},

    // FUSE and NFS also wait interruptibly. A file lock on them is still a file lock.
    {STALL_ON_TARGET(FILE_LOCK), .kernel = "fuse_setlk|fuse_file_lock|fuse_file_flock"},
    {STALL_ON_TARGET(DISK), .states = "SD",
     .kernel = "request_wait_answer|*fuse_simple_request|fuse_get_req|rpc_wait_bit_killable"},
    {STALL_ON_TARGET(DISK), .states = "D", .calls = ONE(CALL_SYNC)},
    {STALL_ON_TARGET(DISK), .states = "D", .in_iowait = true},
    {STALL_ON_TARGET(DISK), .states = "D",
     .kernel = "jbd2_log_wait_commit|wait_transaction_locked|do_get_write_access|"
               "balance_dirty_pages|submit_bio_wait|wb_wait_for_completion|xlog_wait*|"
               "xlog_cil_force*|xfs_buf_iowait|xfs_buf_lock|wait_for_commit|wait_current_trans|"
               "btrfs_start_ordered_extent|"
               "folio_wait_*|wait_on_page_*"},
    {STALL_ON_TARGET(KERNEL_LOCK), .states = "D",
     .scheduler = "*mutex_lock*|rwsem_down_*|down_read*|down_write*|__down*|rt_mutex_slowlock*|"
                  "*percpu_down_*|rwbase_*"},
    {STALL_ON_TARGET(KERNEL_LOCK), .states = "D", .kernel = "percpu_rwsem_wait|__lock_sock"},
    {STALL(PAGE_FAULT), .states = "D", .kernel = "do_user_addr_fault|do_page_fault"},
    {IDLE(IDLE), .states = "ISP", .kernel_thread = true},
    // State D is never idle, and the number of the last call may be stale in it.
    {STALL_ON(CHILD, "vfork"), .states = "D", .calls = ONE(CALL_FORK)},
    {STALL_ON_TARGET(OTHER), .states = "D"},

    {STALL_ON_TARGET(FILE_LOCK), .states = "S", .calls = ONE(CALL_FILE_LOCK)},
    {STALL_ON_TARGET(FILE_LOCK), .kernel = "locks_lock_inode_wait|fcntl_setlk|__break_lease"},
};

// For a wait that no runtime knows better. The last one holds always.
static const struct wait_rule system_call_rules[] = {
    {STALL_ON_TARGET(LOCK), .targets = ONE(TARGET_MUTEX) | ONE(TARGET_RUNTIME_LOCK)},
    {STALL_ON_TARGET(LOCK), .targets = ANY_FUTEX,
     .library = "*pthread_mutex_*|*pthread_rwlock_*|*lock_contended*|*read_contended*|"
                "*write_contended*|*lock_slow*|*Mutex::LockSlow*|runtime.lock2"},
    {UNSURE_ON_TARGET(CHILD), .targets = ONE(TARGET_THREAD)},
    {UNSURE(CHILD), .targets = ANY_FUTEX, .library = "*pthread_join|*pthread_clockjoin*"},
    // A producer waits for room in the way that a worker waits for a job. Only names differ.
    {UNSURE_ON_TARGET(CONDITION), .targets = ANY_FUTEX,
     .library = "*pthread_cond_*|*sem_wait*|sem_timedwait|sem_clockwait|"
                "std::condition_variable::wait*",
     .caller = "*push*|*enqueue*|*produce*|*submit*|*_put|*::put|*_send|*::send"},
    // A thread that waits at the top of its own loop has no work in hand. Any deeper, it may.
    {IDLE_ON_TARGET(CONDITION), .targets = ANY_FUTEX, .not_main_thread = true, .max_callers = 4,
     .library = "*pthread_cond_*|*sem_wait*|sem_timedwait|sem_clockwait"},
    {IDLE_ON_TARGET(CONDITION), .targets = ANY_FUTEX, .not_main_thread = true, .max_callers = 5,
     .library = "std::condition_variable::wait*"},
    {UNSURE_ON_TARGET(CONDITION), .states = "S", .calls = ONE(CALL_FUTEX) | ONE(CALL_SEMAPHORE)},
    {UNSURE_ON_TARGET(CONDITION), .states = "S", .kernel = "*futex_wait*"},

    {STALL_ON_TARGET(SOCKET), .calls = ONE(CALL_WRITE) | ONE(CALL_CONNECT), .targets = ANY_SOCKET},
    {IDLE_ON_TARGET(SOCKET), .calls = ONE(CALL_ACCEPT), .targets = ANY_SOCKET},
    {UNSURE_ON_TARGET(SOCKET), .calls = ONE(CALL_READ), .targets = ANY_SOCKET},
    {STALL(SOCKET), .kernel = "sk_stream_wait_*|sock_alloc_send_pskb|__inet_stream_connect"},
    {IDLE(SOCKET), .kernel = "inet_csk_accept"},
    {UNSURE(SOCKET), .kernel = "sk_wait_data|__skb_wait_for_more_packets|unix_stream_read_generic"},
    {STALL_ON_TARGET(PIPE), .calls = ONE(CALL_WRITE), .targets = ONE(TARGET_PIPE)},
    // Work comes on standard input. Any other pipe may be bringing a child's late result.
    {IDLE_ON_TARGET(PIPE), .calls = ONE(CALL_READ), .targets = ONE(TARGET_STANDARD_INPUT)},
    {UNSURE_ON_TARGET(PIPE), .calls = ONE(CALL_READ), .targets = ONE(TARGET_PIPE)},
    {STALL_ON_TARGET(PIPE), .kernel = "*pipe_write|pipe_wait_writable|eventfd_write"},
    {UNSURE_ON_TARGET(PIPE), .kernel = "*pipe_read|pipe_wait_readable|fifo_open|eventfd_read"},
    {STALL_ON_TARGET(TERMINAL), .kernel = "n_tty_write|*tty_write*|tty_wait_until_sent"},
    {IDLE_ON_TARGET(TERMINAL), .kernel = "n_tty_read"},
    {UNSURE_ON_TARGET(POLL), .calls = ONE(CALL_POLL)},
    // Near the top of a program a sleep is its pace. Deep in a call, it may be retrying a busy
    // lock.
    {IDLE(SLEEP), .calls = ONE(CALL_SLEEP), .max_callers = 7,
     .library = "*nanosleep*|usleep|sleep|*select|*poll"},
    // Before poll's frames, which a poll on nothing has too. That is arm64's pause().
    {UNSURE(SLEEP), .calls = ONE(CALL_SLEEP)},
    // Shells and timeout(1) wait in this way for a child, which may hang.
    {UNSURE(SIGNAL), .kernel = "*sigsuspend"},
    {UNSURE(SIGNAL), .calls = ONE(CALL_SIGNAL), .library = "*sigsuspend"},
    {IDLE(SIGNAL), .calls = ONE(CALL_SIGNAL)},
    {IDLE(POLL), .kernel = "inotify_read"},
    {UNSURE(POLL), .kernel = "do_epoll_wait|do_sys_poll|do_select|io_cqring_wait"},
    {IDLE(SLEEP), .kernel = "timerfd_read*"},
    {UNSURE(SLEEP), .kernel = "hrtimer_nanosleep*|*sys_restart_syscall"},
    {UNSURE_ON_TARGET(CHILD), .calls = ONE(CALL_WAIT)},
    {UNSURE(CHILD), .kernel = "do_wait"},
    {IDLE(SIGNAL), .kernel = "do_sigtimedwait|signalfd_*"},
    {UNSURE_ON_TARGET(OTHER), .states = NULL},
};

const struct rule_outcome *classify_blocked(const struct clues *clues)
{
    const struct rule_outcome *outcome =
        wait_rules_apply(kernel_rules, ARRAY_LEN(kernel_rules), clues);

    for (const struct runtime *const *runtime = runtimes; *runtime && !outcome; runtime++)
        outcome = wait_rules_apply((*runtime)->rules, (*runtime)->rule_count, clues);
    return outcome ?: wait_rules_apply(system_call_rules, ARRAY_LEN(system_call_rules), clues);
}

bool classify_is_in_callback(const struct stack *stack)
{
    for (const struct runtime *const *runtime = runtimes; *runtime; runtime++)
        if ((*runtime)->is_in_callback && (*runtime)->is_in_callback(stack))
            return true;
    return false;
}

void classify_callback(struct judgement *judgement)
{
    // A program that asks its user has nothing else to do.
    if (judgement->reason == REASON_TERMINAL && judgement->verdict == VERDICT_IDLE)
        return;
    judgement->verdict = VERDICT_STALLED;
    if (!judgement->detail && judgement->reason != REASON_STOPPED)
        judgement->detail = DETAIL_EVENT_LOOP;
}

void classify_by_user_rules(const struct user_rules *rules, const struct stack *stack,
                            struct judgement *judgement)
{
    for (size_t i = rules->stall || rules->idle ? stack_depth(stack) : 0; i--;) {
        bool is_stall = frames_find(stack->frames + i, 1, text_chars(rules->stall)) >= 0;

        if (is_stall || frames_find(stack->frames + i, 1, text_chars(rules->idle)) >= 0) {
            enum verdict verdict = is_stall ? VERDICT_STALLED : VERDICT_IDLE;

            // A rule that only agrees with the evidence must not hide it.
            if (verdict != judgement->verdict || !judgement->detail)
                judgement->detail = DETAIL_SETTINGS;
            judgement->verdict = verdict;
            return;
        }
    }
}

const char *classify_interrupt(const struct frame *const *frames, size_t count, size_t *first)
{
    static const struct {
        const char *pattern;
        const char *name;
    } kinds[] = {
        {"hrtimer_wakeup|call_timer_fn|__hrtimer_run_queues|process_timeout", "timer interrupt"},
        {"blk_*|bio_endio", "disk interrupt"},
        {"net_rx_action|net_tx_action", "network interrupt"},
    };
    int entry = frames_find(frames, count,
                            "asm_sysvec_*|asm_common_interrupt|fred_extint|el1h_64_irq*|"
                            "el0t_64_irq*|gic_handle_irq|run_ksoftirqd");

    // Loopback delivers a packet in the sender's own call, so there the thread is the true waker.
    if (entry < 0 && !(frames_find(frames, count, "__dev_queue_xmit") >= 0 &&
                       frames_find(frames, count, "net_rx_action") >= 0))
        entry = frames_find(frames, count, "__do_softirq|handle_softirqs");
    if (entry < 0)
        return NULL;
    *first = (size_t)entry;
    FOR_EACH (kind, kinds, ARRAY_LEN(kinds))
        if (frames_find(frames + entry, count - *first, kind->pattern) >= 0)
            return kind->name;
    return "interrupt";
}

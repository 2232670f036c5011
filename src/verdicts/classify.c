// SPDX-License-Identifier: GPL-2.0-or-later
#include "verdicts/classify.h"

#include <string.h>

#include "base/mem.h"

// How far above the system call a C library's own function can be.
#define LIBRARY_DEPTH 6
// How many unnamed frames may lie between that function and its caller.
#define CALLER_DEPTH 2

#define ONE(value) (1U << (value))

// All that is set must hold. A pattern is names between '|', each with '*' at either end or none.
struct rule {
    struct verdict verdict;
    const char *states;
    unsigned calls;   // ONE(enum call_kind)
    unsigned targets; // ONE(enum target_kind)
    bool in_iowait;
    bool kernel_thread;
    const char *kernel;    // any kernel frame
    const char *scheduler; // any of the scheduler's frames
    const char *library;   // one of the innermost user frames
    const char *caller;    // just outside the library's frame
    const char *user;      // any user frame
};

#define STALL(reason)                                                                              \
    {                                                                                              \
        REASON_##reason, false, false, NULL                                                        \
    }
#define IDLE(reason)                                                                               \
    {                                                                                              \
        REASON_##reason, true, false, NULL                                                         \
    }
#define STALL_ON_TARGET(reason)                                                                    \
    {                                                                                              \
        REASON_##reason, false, true, NULL                                                         \
    }
#define IDLE_ON_TARGET(reason)                                                                     \
    {                                                                                              \
        REASON_##reason, true, true, NULL                                                          \
    }
#define STALL_ON(reason, object)                                                                   \
    {                                                                                              \
        REASON_##reason, false, false, object                                                      \
    }

#define ANY_FUTEX (ONE(TARGET_FUTEX) | ONE(TARGET_MUTEX) | ONE(TARGET_PYTHON_RUNTIME))
#define ANY_SOCKET (ONE(TARGET_SOCKET) | ONE(TARGET_CLIENT_SOCKET))

// The first that holds decides, so outer causes come before the leaves that they share.
static const struct rule rules[] = {
    {STALL(STOPPED), .states = "Tt"},
    {STALL_ON(STOPPED, "frozen"), .kernel = "do_freezer_trap|__refrigerator"},
    {STALL(PAGE_FAULT), .kernel = "handle_mm_fault"},

    {STALL_ON_TARGET(DISK), .states = "D", .calls = ONE(CALL_SYNC)},
    {STALL_ON_TARGET(DISK), .states = "D", .in_iowait = true},
    {STALL_ON_TARGET(DISK), .states = "D",
     .kernel = "jbd2_log_wait_commit|wait_transaction_locked|do_get_write_access|"
               "balance_dirty_pages|submit_bio_wait|wb_wait_for_completion|xlog_wait*|"
               "xlog_cil_force*|xfs_buf_iowait|xfs_buf_lock|wait_for_commit|wait_current_trans|"
               "btrfs_start_ordered_extent|rpc_wait_bit_killable|request_wait_answer|"
               "folio_wait_*|wait_on_page_*"},
    {STALL_ON_TARGET(KERNEL_LOCK), .states = "D",
     .scheduler = "*mutex_lock*|rwsem_down_*|down_read*|down_write*|__down*|rt_mutex_slowlock*|"
                  "*percpu_down_*|rwbase_*"},
    {STALL_ON_TARGET(KERNEL_LOCK), .states = "D", .kernel = "percpu_rwsem_wait|__lock_sock"},
    {STALL(PAGE_FAULT), .states = "D", .kernel = "do_user_addr_fault|do_page_fault"},
    {IDLE(IDLE), .states = "ISP", .kernel_thread = true},

    {STALL_ON_TARGET(FILE_LOCK), .states = "S", .calls = ONE(CALL_FILE_LOCK)},
    {STALL_ON_TARGET(FILE_LOCK), .kernel = "locks_lock_inode_wait|fcntl_setlk|__break_lease"},

    // PostgreSQL waits for a lock as it waits for a client: in epoll.
    {STALL_ON(LOCK, "PostgreSQL row lock"), .library = "ProcSleep|WaitLatch",
     .user = "XactLockTableWait|LockTuple|MultiXactIdWait|SpeculativeInsertionWait"},
    {STALL_ON(LOCK, "PostgreSQL table lock"), .library = "ProcSleep", .user = "LockRelation*"},
    {STALL_ON(LOCK, "PostgreSQL advisory lock"), .library = "ProcSleep", .user = "pg_advisory_*"},
    {STALL_ON(LOCK, "PostgreSQL lock"), .library = "ProcSleep"},
    {STALL_ON(LOCK, "PostgreSQL lightweight lock"), .library = "LWLockAcquire*|LWLockWaitForVar"},

    // take_gil is static, and so has no name in a stripped interpreter.
    {STALL_ON(LOCK, "Python GIL"), .library = "take_gil|drop_gil"},
    {STALL_ON(LOCK, "Python GIL"), .targets = ANY_FUTEX, .library = "pthread_cond_*",
     .caller = "PyEval_RestoreThread|PyEval_SaveThread|PyEval_AcquireThread|PyGILState_Ensure|"
               "_PyEval_EvalFrameDefault|_Py_HandlePending|_PyThreadState_Attach"},
    {STALL_ON(LOCK, "Python GIL"), .targets = ONE(TARGET_PYTHON_RUNTIME),
     .library = "*pthread_cond_*|*pthread_mutex_*"},

    // The kernel refuses such a wait, and glibc then parks the thread on a word of its own stack.
    {STALL_ON(LOCK, "deadlocked or orphaned PI mutex"), .targets = ONE(TARGET_FUTEX),
     .library = "__futex_abstimed_wait*", .caller = "__pthread_mutex_lock_full"},
    // A barrier waits on a count of arrivals, which can look like a contended lock.
    {IDLE_ON_TARGET(CONDITION), .targets = ANY_FUTEX, .library = "*pthread_barrier_wait"},
    {STALL_ON_TARGET(LOCK), .targets = ONE(TARGET_MUTEX)},
    {STALL_ON_TARGET(LOCK), .targets = ANY_FUTEX,
     .library = "*pthread_mutex_*|*pthread_rwlock_*|*lock_contended*|*read_contended*|"
                "*write_contended*|*lock_slow*|*Mutex::LockSlow*|runtime.lock2"},
    {IDLE_ON_TARGET(CHILD), .targets = ONE(TARGET_THREAD)},
    {IDLE(CHILD), .targets = ANY_FUTEX, .library = "*pthread_join|*pthread_clockjoin*"},
    {IDLE_ON_TARGET(CONDITION), .states = "S", .calls = ONE(CALL_FUTEX) | ONE(CALL_SEMAPHORE)},
    {IDLE_ON_TARGET(CONDITION), .states = "S", .kernel = "*futex_wait*"},

    {STALL_ON_TARGET(SOCKET), .calls = ONE(CALL_WRITE) | ONE(CALL_CONNECT), .targets = ANY_SOCKET},
    {STALL_ON_TARGET(SOCKET), .calls = ONE(CALL_READ), .targets = ONE(TARGET_CLIENT_SOCKET)},
    {IDLE_ON_TARGET(SOCKET), .calls = ONE(CALL_READ) | ONE(CALL_ACCEPT), .targets = ANY_SOCKET},
    {STALL(SOCKET), .kernel = "sk_stream_wait_*|sock_alloc_send_pskb|__inet_stream_connect"},
    {IDLE(SOCKET), .kernel = "sk_wait_data|inet_csk_accept|__skb_wait_for_more_packets|"
                             "unix_stream_read_generic"},

    {STALL_ON_TARGET(PIPE), .calls = ONE(CALL_WRITE), .targets = ONE(TARGET_PIPE)},
    {IDLE_ON_TARGET(PIPE), .calls = ONE(CALL_READ), .targets = ONE(TARGET_PIPE)},
    {STALL_ON_TARGET(PIPE), .kernel = "*pipe_write|pipe_wait_writable|eventfd_write"},
    {IDLE_ON_TARGET(PIPE), .kernel = "*pipe_read|pipe_wait_readable|fifo_open|eventfd_read"},
    {STALL_ON_TARGET(TERMINAL), .kernel = "n_tty_write|*tty_write*|tty_wait_until_sent"},
    {IDLE_ON_TARGET(TERMINAL), .kernel = "n_tty_read"},

    {STALL_ON_TARGET(POLL), .calls = ONE(CALL_POLL), .targets = ONE(TARGET_CLIENT_SOCKET)},
    {IDLE_ON_TARGET(POLL), .calls = ONE(CALL_POLL)},
    // Before poll's frames, which a poll on nothing has too. That is arm64's pause().
    {IDLE(SLEEP), .calls = ONE(CALL_SLEEP)},
    {IDLE(SIGNAL), .calls = ONE(CALL_SIGNAL)},
    {IDLE(POLL), .kernel = "do_epoll_wait|do_sys_poll|do_select|inotify_read|io_cqring_wait"},
    {IDLE(SLEEP), .kernel = "hrtimer_nanosleep*|*sys_restart_syscall|timerfd_read*"},
    {IDLE_ON_TARGET(CHILD), .calls = ONE(CALL_WAIT)},
    {IDLE(CHILD), .kernel = "do_wait"},
    {STALL_ON(CHILD, "vfork"), .states = "D", .calls = ONE(CALL_FORK)},
    {IDLE(SIGNAL), .kernel = "do_sigtimedwait|sigsuspend|signalfd_*"},

    {STALL_ON_TARGET(OTHER), .states = "D"},
    {IDLE_ON_TARGET(OTHER), .states = NULL},
};

static bool name_matches(const struct text *name, const char *word, size_t length)
{
    bool open_start = word[0] == '*';
    bool open_end = word[length - 1] == '*';

    word += open_start;
    length -= (size_t)open_start + open_end;
    if (name->length < length || (!open_start && !open_end && name->length != length))
        return false;
    if (open_start && open_end)
        return memmem(name->chars, name->length, word, length) != NULL;
    return !memcmp(name->chars + (open_start ? name->length - length : 0), word, length);
}

// The outermost frame that matches, or -1.
static int find_frame(const struct frame *const *frames, size_t count, const char *pattern)
{
    for (size_t i = 0; i < count; i++) {
        for (const char *word = pattern; *word; word += *word == '|') {
            size_t length = strcspn(word, "|");

            if (name_matches(frames[i]->name, word, length))
                return (int)i;
            word += length;
        }
    }
    return -1;
}

static bool has_frame(const struct frame *const *frames, size_t count, const char *pattern)
{
    return !pattern || find_frame(frames, count, pattern) >= 0;
}

static bool user_frames_hold(const struct rule *rule, const struct stack *stack)
{
    size_t first = stack->user_count - MIN(stack->user_count, LIBRARY_DEPTH);

    if (!rule->library)
        return true;

    int found = find_frame(stack->frames + first, stack->user_count - first, rule->library);
    if (found < 0)
        return false;

    size_t library = first + (size_t)found;
    size_t callers = MIN(library, CALLER_DEPTH);
    return has_frame(stack->frames + library - callers, callers, rule->caller) &&
           has_frame(stack->frames, stack->user_count, rule->user);
}

static bool holds(const struct rule *rule, const struct clues *clues)
{
    const struct stack *stack = clues->stack;

    return (!rule->states || strchr(rule->states, clues->state)) &&
           (!rule->calls || rule->calls & ONE(clues->call)) &&
           (!rule->targets || rule->targets & ONE(clues->target)) &&
           (!rule->in_iowait || clues->in_iowait) &&
           (!rule->kernel_thread || clues->kernel_thread) &&
           has_frame(stack->frames + stack->user_count, stack->kernel_count, rule->kernel) &&
           has_frame(clues->scheduler_frames, clues->scheduler_count, rule->scheduler) &&
           user_frames_hold(rule, stack);
}

const struct verdict *classify_blocked(const struct clues *clues)
{
    size_t index = 0;

    while (index < ARRAY_LEN(rules) - 1 && !holds(&rules[index], clues))
        index++;
    return &rules[index].verdict;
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
    int entry = find_frame(frames, count,
                           "asm_sysvec_*|asm_common_interrupt|fred_extint|el1h_64_irq*|"
                           "el0t_64_irq*|gic_handle_irq|run_ksoftirqd");

    // Loopback delivers a packet in the sender's own call, so there the thread is the true waker.
    if (entry < 0 && !(has_frame(frames, count, "__dev_queue_xmit") &&
                       has_frame(frames, count, "net_rx_action")))
        entry = find_frame(frames, count, "__do_softirq|handle_softirqs");
    if (entry < 0)
        return NULL;
    *first = (size_t)entry;
    FOR_EACH (kind, kinds, ARRAY_LEN(kinds))
        if (has_frame(frames + entry, count - *first, kind->pattern))
            return kind->name;
    return "interrupt";
}

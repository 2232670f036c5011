// SPDX-License-Identifier: GPL-2.0-or-later
// The rules, on waits that no workload can stage, and on stacks from other kernels.
#include <string.h>

#include "base/mem.h"
#include "tests/unit/unit.h"
#include "verdicts/classify.h"

#define MAX_FRAMES 16

struct frames {
    const struct frame *names[MAX_FRAMES];
    size_t count;
};

// Frames are outermost first, between spaces.
struct example {
    const char *verdict;
    char state;
    enum call_kind call;
    enum target_kind target;
    const char *user;
    const char *kernel;
    const char *scheduler;
    bool in_iowait;
    bool kernel_thread;
    bool main_thread;
};

static struct frames split(struct text_pool *pool, const char *words)
{
    struct frames frames = {0};

    for (const char *word = words; word && *word; word += *word == ' ') {
        size_t length = strcspn(word, " ");

        frames.names[frames.count++] = frame_named(text_intern(pool, word, length)->chars);
        word += length;
    }
    return frames;
}

static void check(const struct example *example)
{
    struct text_pool pool = {0};
    struct frames user = split(&pool, example->user);
    struct frames kernel = split(&pool, example->kernel);
    struct frames scheduler = split(&pool, example->scheduler);
    const struct stack *stack = stack_create(
        &(struct stack_parts){user.names, user.count, kernel.names, kernel.count, false});
    const struct rule_outcome *verdict = classify_blocked(&(struct clues){
        stack, scheduler.names, scheduler.count, example->call, example->target, example->state,
        example->in_iowait, example->kernel_thread, example->main_thread});
    const struct text *words =
        text_printf("%s %s%s%s", verdict_name(verdict->verdict), reason_name(verdict->reason),
                    verdict->object ? " " : "", verdict->object ? verdict->object : "");

    assert_string_equal(words->chars, example->verdict);
    text_unref(words);
    stack_unref(stack);
    text_pool_deinit(&pool);
}

#define CHECK(verdict, ...) check(&(struct example){verdict, .state = __VA_ARGS__})

static void outer_causes_come_before_the_leaves_that_they_share(void **state)
{
    (void)state;
    CHECK("stalled disk", 'D', CALL_READ, TARGET_FILE, .kernel = "filemap_read folio_wait_bit");
    CHECK("stalled page-fault", 'D', CALL_READ, TARGET_PIPE, .in_iowait = true,
          .kernel = "pipe_read handle_mm_fault filemap_fault folio_wait_bit");
    CHECK("stalled disk", 'D', CALL_SYNC, .scheduler = "__mutex_lock");
    CHECK("stalled kernel-lock", 'D', .kernel = "do_user_addr_fault",
          .scheduler = "down_read rwsem_down_read_slowpath");
    CHECK("stalled stopped", 't', CALL_FUTEX, TARGET_MUTEX);
    CHECK("stalled stopped frozen", 'S', CALL_SLEEP, .kernel = "get_signal do_freezer_trap");
}

static void state_d_alone_is_no_disk(void **state)
{
    (void)state;
    CHECK("stalled other", 'D', .kernel = "synchronize_rcu");
    CHECK("stalled child vfork", 'D', CALL_FORK, .kernel = "kernel_clone");
    CHECK("stalled disk", 'D', .kernel = "ext4_create jbd2_log_wait_commit");
}

static void kernel_threads_are_idle_unless_held_up(void **state)
{
    (void)state;
    CHECK("idle idle", 'I', .kernel = "kthread worker_thread", .kernel_thread = true);
    CHECK("idle idle", 'S', .kernel = "kthread smpboot_thread_fn", .kernel_thread = true);
    CHECK("stalled disk", 'D', .kernel = "kjournald2", .in_iowait = true, .kernel_thread = true);
}

static void kernel_frames_stand_in_for_an_unknown_call(void **state)
{
    (void)state;
    CHECK("unsure pipe", 'S', .kernel = "vfs_read pipe_read");
    CHECK("stalled pipe", 'S', .kernel = "vfs_write anon_pipe_write");
    CHECK("unsure socket", 'S', .kernel = "tcp_recvmsg sk_wait_data wait_woken");
    CHECK("idle terminal", 'S', .kernel = "tty_read n_tty_read wait_woken");
    CHECK("unsure poll", 'S', .kernel = "__x64_sys_restart_syscall do_restart_poll do_sys_poll");
    CHECK("unsure sleep", 'S', .kernel = "__x64_sys_restart_syscall");
    CHECK("unsure other", 'S', .kernel = "do_wait_for_something pipe_reader");
}

static void calls_stand_in_for_hidden_kernel_frames(void **state)
{
    (void)state;
    CHECK("unsure poll", 'S', CALL_POLL, .kernel = "[kernel]");
    CHECK("stalled socket", 'S', CALL_CONNECT, TARGET_SOCKET, .kernel = "[kernel]");
    CHECK("unsure socket", 'S', CALL_READ, TARGET_SOCKET, .kernel = "[kernel]");
    CHECK("stalled lock", 'S', CALL_FUTEX, TARGET_MUTEX, .kernel = "[kernel]");
}

#define CHECK_FUTEX(verdict, target, user) CHECK(verdict, 'S', CALL_FUTEX, target, user)

static void user_frames_tell_futexes_apart(void **state)
{
    (void)state;
    CHECK_FUTEX("unsure condition", TARGET_FUTEX, "_start a b c main pthread_cond_wait");
    CHECK_FUTEX("stalled lock", TARGET_MUTEX, "main pthread_cond_wait __lll_lock_wait");
    CHECK_FUTEX("unsure condition", TARGET_MUTEX, "main pthread_barrier_wait");
    CHECK_FUTEX("unsure child", TARGET_FUTEX, "main __pthread_clockjoin_ex");
    CHECK_FUTEX("stalled lock", TARGET_FUTEX, "std::sys::Mutex::lock_contended syscall");
    CHECK_FUTEX("stalled lock deadlocked or orphaned PI mutex", TARGET_FUTEX,
                "main __pthread_mutex_lock_full __futex_abstimed_wait_common");
    // A name far from the call says nothing about it.
    CHECK_FUTEX("unsure condition", TARGET_FUTEX, "run_lock_slow a b c d e sem_wait");
}

static void idle_needs_evidence(void **state)
{
    (void)state;
    CHECK_FUTEX("idle condition", TARGET_FUTEX, "clone3 start_thread worker pthread_cond_wait");
    CHECK_FUTEX("unsure condition", TARGET_FUTEX,
                "clone3 start_thread worker serve borrow pthread_cond_wait");
    CHECK("unsure condition", 'S', CALL_FUTEX, TARGET_FUTEX, "main pthread_cond_wait",
          .main_thread = true);
    CHECK("idle sleep", 'S', CALL_SLEEP, .user = "_start a b main sleep clock_nanosleep");
    CHECK("unsure sleep", 'S', CALL_SLEEP, .user = "_start a b main query step begin retry usleep");
    CHECK("idle pipe", 'S', CALL_READ, TARGET_STANDARD_INPUT);
    CHECK("unsure pipe", 'S', CALL_READ, TARGET_PIPE);
    CHECK("idle socket", 'S', CALL_ACCEPT, TARGET_SOCKET);
    // The call is the last one that it made, and has long returned.
    CHECK("stalled other", 'D', CALL_SLEEP, .kernel = "exit_to_user_mode_loop task_work_run");
}

static void a_producer_that_waits_for_room_is_not_idle(void **state)
{
    (void)state;
    CHECK_FUTEX("unsure condition", TARGET_FUTEX,
                "clone3 start_thread reader queue_push pthread_cond_wait");
    CHECK_FUTEX("unsure condition", TARGET_FUTEX, "clone3 start_thread producer sem_wait");
    CHECK_FUTEX("unsure condition", TARGET_FUTEX,
                "clone3 start_thread run Queue::put std::condition_variable::wait");
    CHECK_FUTEX("idle condition", TARGET_FUTEX,
                "clone3 start_thread worker wait_for_input pthread_cond_wait");
}

static void sigsuspend_may_be_a_wait_for_a_child(void **state)
{
    (void)state;
    CHECK("unsure signal", 'S', CALL_SIGNAL, .kernel = "__x64_sys_rt_sigsuspend");
    CHECK("unsure signal", 'S', CALL_SIGNAL, .user = "main sigsuspend", .kernel = "[kernel]");
    CHECK("idle signal", 'S', CALL_SIGNAL, .user = "main ngx_master_process_cycle sigsuspend",
          .kernel = "__x64_sys_rt_sigsuspend sigsuspend");
    CHECK("idle signal", 'S', CALL_SIGNAL, .user = "main sigwait", .kernel = "do_sigtimedwait");
}

static void a_users_rule_that_agrees_keeps_the_detail(void **state)
{
    const struct frame *frame = frame_named("fetch");
    const struct stack *stack = stack_create(&(struct stack_parts){&frame, 1, &frame, 0, false});
    const struct text *pattern = text_from("fetch");
    struct judgement judgement = {REASON_SOCKET, VERDICT_STALLED, .detail = DETAIL_REPLY};

    (void)state;
    classify_by_user_rules(&(struct user_rules){.stall = pattern}, stack, &judgement);
    assert_int_equal(judgement.detail, DETAIL_REPLY);
    classify_by_user_rules(&(struct user_rules){.idle = pattern}, stack, &judgement);
    assert_int_equal(judgement.verdict, VERDICT_IDLE);
    assert_int_equal(judgement.detail, DETAIL_SETTINGS);
    text_unref(pattern);
    stack_unref(stack);
}

static void runtimes_have_locks_of_their_own(void **state)
{
    (void)state;
    CHECK_FUTEX("stalled lock Python GIL", TARGET_FUTEX, "take_gil pthread_cond_timedwait");
    CHECK_FUTEX("stalled lock Python GIL", TARGET_FUTEX,
                "PyEval_RestoreThread python3+0x1f pthread_cond_timedwait libc.so.6+0x85");
    CHECK_FUTEX("unsure condition", TARGET_FUTEX,
                "a b c _PyEval_EvalFrameDefault PyThread_acquire_lock_timed sem_wait");
    CHECK_FUTEX("unsure condition", TARGET_FUTEX,
                "a b c _PyEval_EvalFrameDefault cfunction_call pool_take pthread_cond_wait");
    CHECK("stalled lock PostgreSQL table lock", 'S', CALL_POLL,
          .user = "LockRelationOid LockAcquireExtended ProcSleep WaitLatch epoll_wait");
    CHECK("unsure sleep", 'S', CALL_POLL, .user = "pg_sleep WaitLatch WaitEventSetWait epoll_wait");
    CHECK("stalled condition synchronous standby", 'S', CALL_POLL,
          .user = "SyncRepWaitForLSN WaitLatch WaitEventSetWait epoll_wait");
}

static void check_waker(const char *stack, const char *name, size_t expected_first)
{
    struct text_pool pool = {0};
    struct frames frames = split(&pool, stack);
    size_t first = 0;
    const char *found = classify_interrupt(frames.names, frames.count, &first);

    assert_string_equal(found ? found : "thread", name);
    assert_int_equal(first, expected_first);
    text_pool_deinit(&pool);
}

static void interrupts_are_named_by_their_own_frames(void **state)
{
    (void)state;
    check_waker("vfs_write pipe_write try_to_wake_up", "thread", 0);
    check_waker("blk_mq_submit_bio asm_sysvec_apic_timer_interrupt hrtimer_wakeup",
                "timer interrupt", 1);
    check_waker("el1h_64_irq handle_softirqs blk_done_softirq", "disk interrupt", 0);
    check_waker("net_rx_action asm_sysvec_call_function_single complete", "interrupt", 1);
    check_waker("kthread run_ksoftirqd __do_softirq net_rx_action", "network interrupt", 1);
    check_waker("tcp_sendmsg __dev_queue_xmit __do_softirq net_rx_action", "thread", 0);
    // Other work that was pending rides on the sender's call, and is not its doing.
    check_waker("tcp_sendmsg __dev_queue_xmit __do_softirq call_timer_fn", "timer interrupt", 2);
    check_waker("tcp_sendmsg __dev_queue_xmit __do_softirq blk_done_softirq", "disk interrupt", 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(outer_causes_come_before_the_leaves_that_they_share),
        cmocka_unit_test(state_d_alone_is_no_disk),
        cmocka_unit_test(kernel_threads_are_idle_unless_held_up),
        cmocka_unit_test(kernel_frames_stand_in_for_an_unknown_call),
        cmocka_unit_test(calls_stand_in_for_hidden_kernel_frames),
        cmocka_unit_test(user_frames_tell_futexes_apart),
        cmocka_unit_test(idle_needs_evidence),
        cmocka_unit_test(a_producer_that_waits_for_room_is_not_idle),
        cmocka_unit_test(sigsuspend_may_be_a_wait_for_a_child),
        cmocka_unit_test(a_users_rule_that_agrees_keeps_the_detail),
        cmocka_unit_test(runtimes_have_locks_of_their_own),
        cmocka_unit_test(interrupts_are_named_by_their_own_frames),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

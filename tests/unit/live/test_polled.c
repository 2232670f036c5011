// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/mem.h"
#include "live/polled/polled_time.h"

static void a_name_cannot_forge_a_field(void **unused)
{
    static const char *const names[] = {"a\nPPid:\t7", "x) R 1 2 3", "\\n\\", "\nState:\tZ", " "};
    int proc = open("/proc", O_PATH | O_CLOEXEC);
    struct task_origin before;

    (void)unused;
    assert_true(task_read_origin(proc, getpid(), &before));
    FOR_EACH (name, names, ARRAY_LEN(names)) {
        struct task_status status;
        struct task_origin origin;

        assert_int_equal(prctl(PR_SET_NAME, *name), 0);
        assert_true(task_read_status(proc, getpid(), &status));
        assert_string_equal(status.comm, *name);
        assert_int_equal(status.ppid, getppid());
        assert_int_equal(status.uid, geteuid());
        assert_int_equal(status.letter, 'R');
        assert_true(task_read_origin(proc, getpid(), &origin));
        assert_int_equal(origin.start_boot_ns, before.start_boot_ns);
        assert_int_equal(origin.arguments.address, (uintptr_t)program_invocation_name);
    }
    close(proc);
}

static void a_cut_file_is_refused(void **unused)
{
    static const char whole[] = "Name:\ta\\\\\nState:\tS (sleeping)\nPPid:\t1\nUid:\t1\t2\t3\t4\n"
                                "NSpid:\t90\t5\nvoluntary_ctxt_switches:\t8\n"
                                "nonvoluntary_ctxt_switches:\t9";
    struct task_status status;
    struct task_origin origin;

    (void)unused;
    for (int length = 0; length < (int)sizeof(whole) - 1; length++) {
        char *text = mem_printf("%.*s", length, whole);

        assert_false(task_parse_status(text, &status));
        assert_false(task_parse_origin(text, &origin));
        free(text);
    }
    assert_true(task_parse_status(whole, &status));
    assert_int_equal(status.uid, 2);
    assert_int_equal(status.own_tid, 5);
    assert_int_equal(status.sleeps, 8);
    assert_int_equal(status.preemptions, 9);
}

// The kernel adds a queued wait up only when it ends, here after three readings.
static void a_starved_thread_is_queued_and_never_twice(void **unused)
{
    struct task_status status = {.letter = 'R'};
    struct polled_time time = {.status = status};
    struct thread_state state = {0};

    (void)unused;
    for (int i = 0; i < 3; i++)
        assert_int_equal(polled_time_advance(&time, &(struct task_times){0}, &status, 100, &state),
                         0);
    status = (struct task_status){.letter = 'S', .sleeps = 1};
    polled_time_advance(&time, &(struct task_times){20, 310, 1}, &status, 100, &state);
    assert_int_equal(state.run_ns, 20);
    assert_int_equal(state.queued_ns, 310);
    assert_int_equal(state.blocked_ns, 70);
}

static void the_parts_add_up_whatever_is_read(void **unused)
{
    struct polled_time time = {0};
    struct thread_state state = {0};
    unsigned seed = 1;
    uint64_t life_ns = 0;

    (void)unused;
    for (int i = 0; i < 100000; i++) {
        struct task_times times = time.times;
        struct task_status status = time.status;
        struct thread_state before = state;
        uint64_t elapsed_ns = rand_r(&seed) % 1000;

        times.run_ns += rand_r(&seed) % 1100;
        times.queued_ns += rand_r(&seed) % 2 ? rand_r(&seed) % 3000 : 0;
        times.timeslices += rand_r(&seed) % 2;
        status.sleeps += rand_r(&seed) % 2;
        status.letter = "RRSD"[rand_r(&seed) % 4];
        polled_time_advance(&time, &times, &status, elapsed_ns, &state);
        life_ns += elapsed_ns;
        assert_int_equal(state.run_ns + state.queued_ns + state.blocked_ns, life_ns);
        assert_true(state.run_ns >= before.run_ns && state.queued_ns >= before.queued_ns &&
                    state.blocked_ns >= before.blocked_ns);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_cannot_forge_a_field),
        cmocka_unit_test(a_cut_file_is_refused),
        cmocka_unit_test(a_starved_thread_is_queued_and_never_twice),
        cmocka_unit_test(the_parts_add_up_whatever_is_read),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: GPL-2.0-or-later
// Follows real children through the kernel's records, and names an address in each.
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/mem.h"
#include "live/maps/mappings.h"
#include "tests/unit/perf/privilege.h"

#ifdef __x86_64__
#define IP_REGISTER 16
#else
#define IP_REGISTER 32
#endif
#define STORM_MAPPINGS 20000
#define TIMEOUT_MS 10000

enum verdict {
    NO_SPACE,
    NAMED,
    NOT_NAMED,
};

// A moment in a child's life, by its own account.
struct event_time {
    pid_t tid;
    uint64_t time_ns;
};

struct fixture {
    struct symbols *symbols;
    struct mappings *mappings;
    pid_t child;
    int from_child[2];
    int to_child[2];
};

__attribute__((noinline)) static void landmark(void)
{
    __asm__ volatile("nop; nop; nop; nop; nop; nop; nop; nop");
}

static bool is_watched(void *context, pid_t pid)
{
    return pid == ((struct fixture *)context)->child;
}

static int set_up(void **state)
{
    struct fixture *fixture = NEW(struct fixture);

    fixture->symbols = symbols_create(&(struct symbols_options){.workers = 1});
    *state = fixture;
    return pipe(fixture->from_child) || pipe(fixture->to_child);
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;

    if (fixture->child > 0 && waitpid(fixture->child, NULL, WNOHANG) == 0) {
        kill(fixture->child, SIGKILL);
        waitpid(fixture->child, NULL, 0);
    }
    for (int i = 0; i < 2; i++) {
        close(fixture->from_child[i]);
        close(fixture->to_child[i]);
    }
    mappings_destroy(fixture->mappings);
    symbols_destroy(fixture->symbols);
    free(fixture);
    return 0;
}

static void follow(struct fixture *fixture)
{
    struct mappings_options options = {fixture->symbols, is_watched, .context = fixture};
    struct error error;

    skip_unless_root();
    if (mappings_create(&options, &fixture->mappings, &error) < 0)
        fail_msg("%s", error.message);
}

static void start(struct fixture *fixture, void *(*child)(void *fixture))
{
    fixture->child = fork();
    assert_true(fixture->child >= 0);
    if (fixture->child)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    child(fixture);
    _exit(0);
}

// In the child: reports the moment, and waits to be told to go on.
static void *check_in(void *context)
{
    struct fixture *fixture = context;
    struct event_time moment = {gettid(), clock_now_ns()};
    char go;

    if (write(fixture->from_child[1], &moment, sizeof(moment)) < 0 ||
        read(fixture->to_child[0], &go, 1) != 1)
        _exit(1);
    return NULL;
}

static void await(int fd)
{
    assert_int_equal(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, TIMEOUT_MS), 1);
}

static struct event_time meet(struct fixture *fixture)
{
    struct event_time moment;

    await(fixture->from_child[0]);
    assert_int_equal(read(fixture->from_child[0], &moment, sizeof(moment)), sizeof(moment));
    return moment;
}

static void release(struct fixture *fixture)
{
    assert_int_equal(write(fixture->to_child[1], "", 1), 1);
}

static void finish(struct fixture *fixture)
{
    int status;

    release(fixture);
    assert_int_equal(waitpid(fixture->child, &status, 0), fixture->child);
    assert_int_equal(status, 0);
}

static struct event_time now(const struct fixture *fixture)
{
    return (struct event_time){fixture->child, clock_now_ns()};
}

static enum verdict judge(struct fixture *fixture, struct event_time moment, uintptr_t ip,
                          const char *name)
{
    uint64_t registers[USER_REGISTER_WORDS] = {[IP_REGISTER] = ip + 4};
    struct user_stack stack = {.registers = registers, .bytes = (const uint8_t *)""};
    struct space *space =
        mappings_space_at(fixture->mappings, fixture->child, moment.tid, moment.time_ns, true);
    struct trace_names names;
    struct trace *trace;
    bool named;

    if (!space)
        return NO_SPACE;
    trace = space_unwind(fixture->symbols, space, &stack);
    assert_true(trace_names(trace, NAMING_WAIT, &names));
    named = names.count && strcmp(names.frames[names.count - 1]->name->chars, name) == 0;
    trace_unref(trace);
    return named ? NAMED : NOT_NAMED;
}

static enum verdict landmark_at(struct fixture *fixture, struct event_time moment)
{
    return judge(fixture, moment, (uintptr_t)landmark, "landmark");
}

static void test_a_child_is_named_after_it_is_gone(void **state)
{
    struct fixture *fixture = *state;
    struct event_time alive;

    follow(fixture);
    start(fixture, check_in);
    alive = meet(fixture);
    finish(fixture);
    await(mappings_fd(fixture->mappings));
    assert_int_equal(landmark_at(fixture, alive), NAMED);
    assert_int_equal(landmark_at(fixture, now(fixture)), NAMED);
}

static void *exec_true(void *fixture)
{
    check_in(fixture);
    execl("/bin/true", "true", NULL);
    _exit(1);
}

static void *exec_on_a_thread(void *fixture)
{
    pthread_t thread;

    pthread_create(&thread, NULL, exec_true, fixture);
    pthread_join(thread, NULL);
    return NULL;
}

static void test_exec_by_any_thread_replaces_the_space(void **state)
{
    struct fixture *fixture = *state;
    void *(*const children[])(void *) = {exec_true, exec_on_a_thread};

    follow(fixture);
    FOR_EACH (child, children, ARRAY_LEN(children)) {
        struct event_time before;

        start(fixture, *child);
        before = meet(fixture);
        finish(fixture);
        assert_int_equal(landmark_at(fixture, before), NAMED);
        assert_int_equal(landmark_at(fixture, now(fixture)), NOT_NAMED);
    }
}

static void *exec_cat(void *context)
{
    struct fixture *fixture = context;

    check_in(fixture);
    dup2(fixture->to_child[0], STDIN_FILENO);
    dup2(fixture->from_child[1], STDOUT_FILENO);
    execl("/bin/cat", "cat", NULL);
    _exit(1);
}

static void test_an_older_process_is_not_read_across_its_exec(void **state)
{
    struct fixture *fixture = *state;
    struct event_time before;

    skip_unless_root();
    start(fixture, exec_cat);
    meet(fixture);
    follow(fixture);
    before = now(fixture);
    release(fixture);
    release(fixture);
    await(fixture->from_child[0]);
    assert_int_equal(landmark_at(fixture, before), NO_SPACE);
    assert_int_equal(landmark_at(fixture, now(fixture)), NOT_NAMED);
}

static void *check_in_once_alone(void *fixture)
{
    char target;

    while (readlink("/proc/self/exe", &target, 1) >= 0)
        sched_yield();
    return check_in(fixture);
}

static void *leave_a_thread_behind(void *fixture)
{
    pthread_t thread;

    pthread_create(&thread, NULL, check_in_once_alone, fixture);
    syscall(SYS_exit, 0);
    return NULL;
}

static void test_an_older_process_without_its_main_thread(void **state)
{
    struct fixture *fixture = *state;
    struct event_time moment;

    skip_unless_root();
    start(fixture, leave_a_thread_behind);
    moment = meet(fixture);
    follow(fixture);
    moment.time_ns = clock_now_ns();
    assert_int_equal(landmark_at(fixture, moment), NAMED);
}

static void *overfill_one_ring(void *fixture)
{
    cpu_set_t only = {0};

    CPU_SET(sched_getcpu(), &only);
    sched_setaffinity(0, sizeof(only), &only);
    check_in(fixture);
    for (int i = 0; i < STORM_MAPPINGS; i++)
        munmap(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
    return check_in(fixture);
}

static void test_a_full_ring_is_noticed_before_it_is_reported(void **state)
{
    struct fixture *fixture = *state;
    struct event_time before;
    struct event_time during;

    follow(fixture);
    start(fixture, overfill_one_ring);
    before = meet(fixture);
    assert_int_equal(landmark_at(fixture, before), NAMED);
    assert_int_equal(mappings_lost(fixture->mappings), 0);
    release(fixture);
    during = meet(fixture);
    mappings_advance(fixture->mappings, before.time_ns);
    assert_true(mappings_lost(fixture->mappings) > 0);
    assert_int_equal(landmark_at(fixture, before), NAMED);
    assert_int_equal(landmark_at(fixture, during), NO_SPACE);
    assert_int_equal(landmark_at(fixture, now(fixture)), NAMED);
}

static void test_following_goes_on_after_a_reopen(void **state)
{
    struct fixture *fixture = *state;
    struct event_time alive;
    int fd;

    follow(fixture);
    fd = mappings_fd(fixture->mappings);
    mappings_reopen(fixture->mappings);
    start(fixture, check_in);
    alive = meet(fixture);
    finish(fixture);
    await(fd);
    assert_int_equal(landmark_at(fixture, alive), NAMED);
}

#define LIVE_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        LIVE_TEST(test_a_child_is_named_after_it_is_gone),
        LIVE_TEST(test_exec_by_any_thread_replaces_the_space),
        LIVE_TEST(test_an_older_process_is_not_read_across_its_exec),
        LIVE_TEST(test_an_older_process_without_its_main_thread),
        LIVE_TEST(test_a_full_ring_is_noticed_before_it_is_reported),
        LIVE_TEST(test_following_goes_on_after_a_reopen),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

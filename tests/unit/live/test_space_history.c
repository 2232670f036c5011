// SPDX-License-Identifier: GPL-2.0-or-later
// The replay of changes, over a stand-in for symbols/ that defines the space_ functions itself.
#include <errno.h>
#include <unistd.h>

#include "live/maps/space_history.h"
#include "tests/unit/unit.h"

#define SLOTS 4
// Above any pid_max, so these processes are always found to be gone.
#define PARENT 5000000
#define CHILD 5000010
#define UNKNOWN (-1)

// A space is a few slots of addresses, each with the inode that is mapped there.
struct space {
    struct symbols *machine;
    pid_t pid;
    uint64_t inodes[SLOTS];
};

struct symbols {
    struct space_history history;
    uint64_t in_proc[SLOTS];
    int proc_result;
    struct map_change during_read;
    bool watched;
    int reads;
    int files_opened;
    int spaces;
};

struct space *space_create(struct symbols *symbols, pid_t pid)
{
    return space_fork(&(struct space){.machine = symbols}, pid);
}

struct space *space_fork(const struct space *parent, pid_t pid)
{
    struct space *space = NEW(struct space);

    *space = *parent;
    space->pid = pid;
    space->machine->spaces++;
    return space;
}

void space_destroy(struct space *space)
{
    space->machine->spaces--;
    free(space);
}

void space_map(struct space *space, const struct mapping *mapping)
{
    space->machine->files_opened++;
    space->inodes[mapping->start] = mapping->inode;
}

void space_unmap(struct space *space, uint64_t start, uint64_t end)
{
    while (start < end)
        space->inodes[start++] = 0;
}

int space_read_proc(struct space *space)
{
    space->machine->reads++;
    for (int i = 0; i < SLOTS; i++)
        space->inodes[i] = space->machine->in_proc[i];
    return space->machine->proc_result;
}

static bool is_watched(void *context, pid_t pid)
{
    (void)pid;
    return ((struct symbols *)context)->watched;
}

static void catch_up(void *context)
{
    struct symbols *machine = context;

    if (machine->during_read.pid)
        map_changes_add(&machine->history.changes, &machine->during_read);
    machine->during_read.pid = 0;
}

static int set_up(void **state)
{
    struct symbols *machine = NEW(struct symbols);

    *machine = (struct symbols){
        .history = {machine, is_watched, machine, catch_up, .context = machine},
        .in_proc = {100, 101},
        .watched = true,
    };
    *state = machine;
    return 0;
}

static int tear_down(void **state)
{
    struct symbols *machine = *state;
    int leaked;

    space_history_deinit(&machine->history);
    leaked = machine->spaces;
    free(machine);
    return leaked;
}

static void add(struct symbols *machine, uint64_t time_ns, enum map_change_kind kind, pid_t pid,
                pid_t tid)
{
    struct map_change change = {kind, pid, tid, time_ns, .parent = {PARENT, PARENT}};

    map_changes_add(&machine->history.changes, &change);
}

static void map(struct symbols *machine, uint64_t time_ns, pid_t pid, int slot, uint64_t inode)
{
    struct map_change change = {MAP_CHANGE_MAP, pid, pid + 1, time_ns,
                                .mapping = {slot, slot + 1, .inode = inode, .path = "/a"}};

    map_changes_add(&machine->history.changes, &change);
}

static int64_t inode_at(struct symbols *machine, uint64_t time_ns, pid_t pid, int slot)
{
    struct space *space = space_history_at(&machine->history, pid, pid, time_ns, true);

    return space ? (int64_t)space->inodes[slot] : UNKNOWN;
}

static void test_changes_apply_in_time_order_and_no_further(void **state)
{
    struct symbols *machine = *state;

    map(machine, 50, CHILD, 0, 2);
    add(machine, 30, MAP_CHANGE_EXEC, CHILD, CHILD);
    map(machine, 30, CHILD, 0, 1);
    add(machine, 10, MAP_CHANGE_FORK, CHILD, CHILD);
    assert_int_equal(inode_at(machine, 20, CHILD, 0), 100);
    assert_int_equal(inode_at(machine, 40, CHILD, 0), 1);
    assert_int_equal(inode_at(machine, 40, CHILD, 1), 0);
    assert_int_equal(inode_at(machine, 29, CHILD, 0), UNKNOWN);
    assert_int_equal(inode_at(machine, 50, CHILD, 0), 2);
    assert_int_equal(inode_at(machine, 50, PARENT, 0), 100);
    assert_int_equal(machine->reads, 1);
}

static void test_proc_is_read_once_and_only_when_allowed(void **state)
{
    struct symbols *machine = *state;

    map(machine, 5, PARENT, 0, 100);
    assert_null(space_history_at(&machine->history, PARENT, PARENT, 10, false));
    assert_int_equal(inode_at(machine, 10, 0, 0), UNKNOWN);
    assert_int_equal(machine->reads, 0);
    assert_int_equal(inode_at(machine, 10, PARENT, 1), 101);
    assert_non_null(space_history_at(&machine->history, PARENT, PARENT, 20, false));
    assert_int_equal(machine->reads, 1);
}

static void test_a_failed_read_is_retried_later(void **state)
{
    struct symbols *machine = *state;

    machine->proc_result = -EMFILE;
    assert_int_equal(inode_at(machine, 10, PARENT, 0), UNKNOWN);
    machine->proc_result = 0;
    assert_int_equal(inode_at(machine, 20, PARENT, 0), UNKNOWN);
    assert_int_equal(inode_at(machine, NS_PER_S, PARENT, 0), 100);
}

static void test_a_later_mapping_is_not_seen_early(void **state)
{
    struct symbols *machine = *state;

    map(machine, 20, PARENT, 1, 101);
    assert_int_equal(inode_at(machine, 10, PARENT, 0), 100);
    assert_int_equal(inode_at(machine, 10, PARENT, 1), 0);
    assert_int_equal(inode_at(machine, 20, PARENT, 1), 101);
}

static void test_an_exec_during_the_read_spoils_it(void **state)
{
    struct symbols *machine = *state;

    machine->during_read = (struct map_change){MAP_CHANGE_EXEC, PARENT, PARENT, .time_ns = 20};
    map(machine, 30, PARENT, 0, 7);
    assert_int_equal(inode_at(machine, 10, PARENT, 1), UNKNOWN);
    assert_int_equal(inode_at(machine, 30, PARENT, 0), 7);
}

static void test_a_reused_pid_is_another_process(void **state)
{
    struct symbols *machine = *state;

    add(machine, 20, MAP_CHANGE_FORK, PARENT, CHILD);
    assert_int_equal(inode_at(machine, 10, CHILD, 0), UNKNOWN);
    add(machine, 30, MAP_CHANGE_EXEC, CHILD, CHILD);
    map(machine, 31, CHILD, 0, 7);
    add(machine, 40, MAP_CHANGE_EXIT, CHILD, CHILD);
    add(machine, 50, MAP_CHANGE_FORK, CHILD, CHILD);
    assert_int_equal(inode_at(machine, 45, CHILD, 0), 7);
    assert_int_equal(inode_at(machine, 55, CHILD, 0), 100);
}

static void test_nothing_is_trusted_across_a_gap(void **state)
{
    struct symbols *machine = *state;

    assert_int_equal(inode_at(machine, 5, PARENT, 0), 100);
    machine->in_proc[0] = 200;
    map_changes_add_gap(&machine->history.changes, 20, 40);
    add(machine, 30, MAP_CHANGE_EXEC, CHILD, CHILD);
    assert_int_equal(inode_at(machine, 10, PARENT, 0), 100);
    assert_int_equal(inode_at(machine, 10, CHILD + 1, 0), UNKNOWN);
    assert_int_equal(inode_at(machine, 35, PARENT, 0), UNKNOWN);
    assert_int_equal(inode_at(machine, 45, PARENT, 0), 200);
    assert_int_equal(inode_at(machine, 45, CHILD, 0), 200);
}

static void test_an_overfull_queue_becomes_a_gap(void **state)
{
    struct symbols *machine = *state;

    assert_int_equal(inode_at(machine, 5, PARENT, 0), 100);
    for (int i = 0; i <= MAP_CHANGES_MAX; i++)
        map(machine, 10 + i, PARENT, 0, 7);
    assert_int_equal(machine->history.changes.dropped, MAP_CHANGES_MAX);
    assert_int_equal(inode_at(machine, 20, PARENT, 0), UNKNOWN);
}

static void test_unwatched_processes_open_nothing(void **state)
{
    struct symbols *machine = *state;

    machine->watched = false;
    add(machine, 10, MAP_CHANGE_FORK, CHILD, CHILD);
    add(machine, 20, MAP_CHANGE_EXEC, CHILD, CHILD);
    map(machine, 30, CHILD, 0, 7);
    space_history_advance(&machine->history, 30);
    assert_int_equal(machine->files_opened + machine->reads + machine->spaces, 0);
    machine->watched = true;
    map(machine, 40, CHILD, 1, 8);
    space_history_advance(&machine->history, 40);
    assert_int_equal(machine->files_opened, 2);
    assert_int_equal(inode_at(machine, 50, CHILD, 0), 7);
}

static void test_a_process_outlives_its_main_thread(void **state)
{
    struct symbols *machine = *state;
    uint64_t later_ns = clock_now_ns() + 100 * NS_PER_S;
    pid_t pid = getpid();

    add(machine, 10, MAP_CHANGE_EXEC, pid, pid);
    add(machine, 20, MAP_CHANGE_EXIT, pid, pid);
    map(machine, 30, pid, 0, 7);
    space_history_advance(&machine->history, later_ns);
    assert_int_equal(inode_at(machine, 2 * later_ns, pid, 0), 7);
    assert_int_equal(space_history_at(&machine->history, pid, 0, 2 * later_ns, true)->pid, pid + 1);
}

static void test_exited_processes_go_after_a_grace(void **state)
{
    struct symbols *machine = *state;
    uint64_t now_ns = clock_now_ns();

    for (pid_t pid = CHILD; pid < CHILD + 1000; pid++) {
        add(machine, 10, MAP_CHANGE_EXEC, pid, pid);
        map(machine, 20, pid, 0, 7);
        add(machine, now_ns, MAP_CHANGE_EXIT, pid, pid);
    }
    assert_int_equal(inode_at(machine, now_ns + NS_PER_MS, CHILD, 0), 7);
    assert_int_equal(machine->spaces, 1000);
    space_history_advance(&machine->history, clock_now_ns() + 2 * SPACE_HISTORY_GRACE_NS);
    assert_int_equal(machine->spaces, 0);
    assert_int_equal(machine->history.processes.count, 0);
}

#define REPLAY_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        REPLAY_TEST(test_changes_apply_in_time_order_and_no_further),
        REPLAY_TEST(test_proc_is_read_once_and_only_when_allowed),
        REPLAY_TEST(test_a_failed_read_is_retried_later),
        REPLAY_TEST(test_a_later_mapping_is_not_seen_early),
        REPLAY_TEST(test_an_exec_during_the_read_spoils_it),
        REPLAY_TEST(test_a_reused_pid_is_another_process),
        REPLAY_TEST(test_nothing_is_trusted_across_a_gap),
        REPLAY_TEST(test_an_overfull_queue_becomes_a_gap),
        REPLAY_TEST(test_unwatched_processes_open_nothing),
        REPLAY_TEST(test_a_process_outlives_its_main_thread),
        REPLAY_TEST(test_exited_processes_go_after_a_grace),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "analysis/cgroup_spec.h"
#include "analysis/selection.h"
#include "tests/unit/fake.h"
#include "tests/unit/unit.h"

#define HEX "0123456789abcdef0123456789abcdef"

static void cgroups_are_found_in_every_form(void **state)
{
    static const char *const paths[] = {
        "/",
        "/p",
        "/p2",
        "/p",
        "/system.slice/nginx.service",
        "/system.slice/docker-ab" HEX ".scope",
        "/kubepods/ac" HEX,
        "/machine.slice/libpod-conmon-ab" HEX ".scope",
        "/system.slice/p2.service",
    };
    static const struct {
        const char *spec;
        int result; // or a bit for each path
    } cases[] = {
        {"/", 1},
        {"/sys/fs/cgroup", 1},
        {"/sys/fs/cgroup/unified/", 1},
        {"/p", 2 | 8},
        {"//p//", 2 | 8},
        {"p/", 2 | 8},
        {"/sys/fs/cgroup/p", 2 | 8},
        {"/sys/fs/cgroup/unified/p2", 4},
        {"id:103", 8},
        {"103", 8},
        {"unit:nginx", 16},
        {"unit:nginx.service", 16},
        {"nginx", 16},
        {"system.slice/nginx.service", 16},
        {"container:ab", 32},
        {"ac01", 64},
        {"container:a", -EINVAL},
        {"p2", -EINVAL},
        {"", -EINVAL},
        {"unit:", -EINVAL},
        {"/sys/fs/cgroup/cpu/p", -ENOENT},
        {"/sys/fs/cgroupp", -ENOENT},
        {"id:10", -ENOENT},
        {"unit:ngin", -ENOENT},
        {"/nginx", -ENOENT},
    };

    (void)state;
    FOR_EACH (example, cases, ARRAY_LEN(cases)) {
        struct cgroup_candidate candidates[ARRAY_LEN(paths)];

        for (size_t i = 0; i < ARRAY_LEN(paths); i++)
            candidates[i] = (struct cgroup_candidate){100 + i, paths[i], false};

        int result = cgroup_spec_match(example->spec, candidates, ARRAY_LEN(paths), NULL);
        for (size_t i = 0; i < ARRAY_LEN(paths); i++)
            result += candidates[i].matched << i;
        if (result != example->result)
            fail_msg("'%s' gives %d", example->spec, result);
    }
}

static int set_up(void **state)
{
    struct fake *fake = fake_create("");
    struct process *process;

    fake_begin(fake, 100);
    fake_cgroup(fake, 2, 1, "/p");
    fake_cgroup(fake, 3, 2, "/p/a");
    fake_cgroup(fake, 4, 1, "/p2");
    fake_process(fake, 10, "parent")->cgroup_id = 3;
    fake_thread(fake, 10, "main");
    fake_thread(fake, 11, "worker");
    process = fake_process(fake, 20, "grandchild");
    process->parent_serial = 30;
    process->cgroup_id = 4;
    fake_thread(fake, 20, "moved");
    fake_wait(fake, REASON_SLEEP, NULL, 30);
    fake_move(fake, 2);
    fake_open_wait(fake, REASON_SLEEP, NULL, 60);
    fake_wait(fake, REASON_WAKEUP, NULL, 10)->cause.cgroup_id = 4;
    process = fake_process(fake, 30, "child");
    process->parent_serial = 10;
    process->uid = 0;
    process->user = fake_text(fake, "root");
    fake_thread(fake, 30, "child");
    *state = (void *)fake_end(fake);
    fake_destroy(fake);
    return 0;
}

static int tear_down(void **state)
{
    interval_unref(*state);
    return 0;
}

struct example {
    pid_t pid;
    pid_t tid;
    bool children;
    const char *cgroup;
    const char *user;
    const char *tids; // NULL for an error
    size_t notes;
};

static const struct interval *apply(const struct example *example, const struct interval *whole)
{
    struct filter filter = {.children = example->children};
    struct selection *selection = NULL;
    const struct interval *part = NULL;

    if (example->pid)
        VECTOR_PUSH(&filter.pids, example->pid);
    if (example->tid)
        VECTOR_PUSH(&filter.tids, example->tid);
    if (example->cgroup)
        VECTOR_PUSH(&filter.cgroups, mem_strdup(example->cgroup));
    filter.user = example->user ? mem_strdup(example->user) : NULL;
    if (!selection_create(&filter, whole, &selection, NULL))
        part = selection_apply(selection, whole);
    selection_destroy(selection);
    filter_deinit(&filter);
    return part;
}

static void filters_pick_their_threads(void **state)
{
    static const struct example examples[] = {
        {.tids = " 10 11 20 30"},
        {.pid = 10, .tids = " 10 11"},
        {.pid = 11, .tids = " 10 11", .notes = 1},
        {.pid = 10, .children = true, .tids = " 10 11 20 30"},
        {.pid = 30, .children = true, .tids = " 20 30"},
        {.tid = 11, .tids = " 11"},
        {.user = "root", .tids = " 30"},
        {.user = "1000", .tids = " 10 11 20"},
        {.cgroup = "/p", .tids = " 10 11 20", .notes = 1},
        {.cgroup = "/p", .pid = 10, .tids = " 10 11"},
        {.pid = 12},
        {.tid = 12},
        {.user = "nobody"},
        {.cgroup = "/q"},
        {.cgroup = "/p2", .pid = 10},
    };

    FOR_EACH (example, examples, ARRAY_LEN(examples)) {
        const struct interval *part = apply(example, *state);
        char tids[64] = "";

        assert_int_equal(!part, !example->tids);
        if (!part)
            continue;
        FOR_EACH (process, part->processes, part->process_count)
            FOR_EACH (thread, process->threads, process->thread_count)
                snprintf(tids + strlen(tids), sizeof(tids) - strlen(tids), " %d", thread->tid);
        assert_string_equal(tids, example->tids);
        assert_int_equal(part->note_count, example->notes);
        interval_unref(part);
    }
}

static void a_moved_thread_keeps_only_its_time_inside(void **state)
{
    const struct interval *part = apply(&(struct example){.cgroup = "/p", .pid = 20}, *state);
    const struct thread *thread = part->processes->threads;

    assert_string_equal(part->filter->chars, "pid 20, cgroup /p");
    assert_null(part->cpus->usage);
    assert_null(interval_find_cgroup(part, 3));
    assert_int_equal(thread->usage->blocked_ns, 60);
    assert_int_equal(thread->usage->queued_ns, 10);
    assert_int_equal(thread->wait_count, 2);
    assert_int_equal(thread->open_wait, 1);
    assert_int_equal(thread->waits[0].ns, 60);
    assert_int_equal(thread->waits[1].ns, 10);
    assert_int_equal(thread->waits[1].cause.kind, KIND_QUEUED);
    interval_unref(part);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cgroups_are_found_in_every_form),
        cmocka_unit_test(filters_pick_their_threads),
        cmocka_unit_test(a_moved_thread_keeps_only_its_time_inside),
    };

    return cmocka_run_group_tests(tests, set_up, tear_down);
}

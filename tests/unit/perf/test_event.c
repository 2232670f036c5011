// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/mem.h"
#include "perf/event.h"
#include "tests/unit/perf/privilege.h"

#define NOBODY 65534

static struct event parse_one(const char *name)
{
    struct event_list list = {0};

    assert_int_equal(event_list_parse(&list, name, NULL), 0);
    assert_int_equal(list.count, 1);
    return list.events[0];
}

static void test_aliases_in_any_case_are_one_event(void **state)
{
    (void)state;
    struct event event = parse_one("CPU-Cycles, cycles ,none");

    assert_string_equal(event.name, "cycles");
    assert_true(event.hardware);
    assert_int_equal(event.attr.config, PERF_COUNT_HW_CPU_CYCLES);
    assert_int_equal(event.attr.read_format,
                     PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
    assert_int_equal(parse_one("cs").origin, EVENT_FROM_SWITCHES);
    assert_int_equal(parse_one("task-clock").origin, EVENT_FROM_RUN_TIME);
    assert_int_equal(parse_one("faults").origin, EVENT_FROM_PERF);
}

static void test_bad_lists_are_explained_and_add_nothing(void **state)
{
    (void)state;
    static const struct {
        const char *names;
        const char *says;
    } cases[] = {
        {"cs,cylces", "did you mean cycles?"},
        {"page_faults", "did you mean page-faults?"},
        {"misses", "did you mean cache-misses, branch-misses or"},
        {"zzzzzz", "such as cycles"},
        {"", "empty"},
        {"cs,", "empty"},
        {"cs,,faults", "empty"},
        {"cycles,instructions,cache-references,cache-misses,branches,branch-misses,bus-cycles,"
         "ref-cycles,cs,faults,migrations,cpu-clock,task-clock",
         "at most 12"},
    };
    struct event_list list = {0};
    struct error error;
    char long_name[EVENT_NAME_MAX + 1] = {0};

    FOR_EACH (bad, cases, ARRAY_LEN(cases)) {
        assert_true(event_list_parse(&list, bad->names, &error) < 0);
        if (!strstr(error.message, bad->says))
            fail_msg("'%s' gave: %s", bad->names, error.message);
        assert_int_equal(list.count, 0);
    }
    memset(long_name, 'x', EVENT_NAME_MAX);
    assert_int_equal(event_list_parse(&list, long_name, &error), -EINVAL);
    assert_non_null(strstr(error.message, "too long"));
}

static void test_an_open_event_counts(void **state)
{
    (void)state;
    const size_t pages = 500;
    struct event event = parse_one("page-faults");
    int cpu = sched_getcpu();
    uint64_t values[3];
    cpu_set_t only = {0};
    int fd;

    skip_unless_root();
    CPU_SET(cpu, &only);
    assert_int_equal(sched_setaffinity(0, sizeof(only), &only), 0);
    fd = event_open(&event, cpu, NULL);
    assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
    for (size_t i = 0; i < pages; i++) {
        char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        *(volatile char *)page = 1;
        munmap(page, 1);
    }
    assert_int_equal(read(fd, values, sizeof(values)), sizeof(values));
    assert_true(values[0] >= pages);
    assert_true(values[2] > 0 && values[2] <= values[1]);
    close(fd);
}

static void test_the_default_follows_the_pmu(void **state)
{
    (void)state;
    struct event cycles = parse_one("cycles");
    struct event_list list;
    struct error error;
    int fd;

    skip_unless_root();
    fd = event_open(&cycles, sched_getcpu(), &error);
    assert_int_equal(event_list_default(&list), fd >= 0);
    assert_string_equal(list.events[0].name, fd >= 0 ? "cycles" : "page-faults");
    if (fd >= 0) {
        close(fd);
        return;
    }
    assert_int_equal(fd, -EOPNOTSUPP);
    assert_non_null(strstr(error.message, "no PMU"));
}

static void test_running_out_of_descriptors_names_the_limit(void **state)
{
    (void)state;
    struct event event = parse_one("page-faults");
    struct rlimit limit;
    struct error error;
    int fd;

    skip_unless_root();
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max});
    fd = event_open(&event, sched_getcpu(), &error);
    setrlimit(RLIMIT_NOFILE, &limit);
    assert_int_equal(fd, -EMFILE);
    assert_non_null(strstr(error.message, "ulimit -n"));
}

static void test_a_refusal_names_the_privilege(void **state)
{
    (void)state;
    struct event event = parse_one("page-faults");
    struct error error;
    int fd;

    skip_unless_root();
    assert_int_equal(seteuid(NOBODY), 0);
    fd = event_open(&event, sched_getcpu(), &error);
    assert_int_equal(seteuid(0), 0);
    if (fd >= 0) {
        close(fd);
        print_message("skipped: kernel.perf_event_paranoid lets anyone open events\n");
        skip();
    }
    assert_non_null(strstr(error.message, "as root"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_aliases_in_any_case_are_one_event),
        cmocka_unit_test(test_bad_lists_are_explained_and_add_nothing),
        cmocka_unit_test(test_an_open_event_counts),
        cmocka_unit_test(test_the_default_follows_the_pmu),
        cmocka_unit_test(test_running_out_of_descriptors_names_the_limit),
        cmocka_unit_test(test_a_refusal_names_the_privilege),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

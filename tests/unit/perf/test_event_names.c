// SPDX-License-Identifier: GPL-2.0-or-later
// Event names against a sysfs of the test's own: a hybrid machine with an uncore PMU.
#include <errno.h>
#include <ftw.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/mem.h"
#include "perf/attr.h"
#include "perf/event.h"
#include "tests/unit/unit.h"

#define CORE 4
#define ATOM 10
#define ON(pmu, config) ((uint64_t)(pmu) << 32 | (config))

static const char *const tree[][2] = {
    {"cpu_core/type", "4"},
    {"cpu_core/cpus", "0-3"},
    {"cpu_core/format/event", "config:0-7,32-35"},
    {"cpu_core/format/umask", "config:8-15"},
    {"cpu_core/format/inv", "config:23"},
    {"cpu_core/format/ldlat", "config1:0-15"},
    {"cpu_core/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"},
    {"cpu_core/events/slots", "event=0x00,umask=0x4"},
    {"cpu_core/events/open", "event=0x1,umask=?"},
    {"cpu_atom/type", "10"},
    {"cpu_atom/cpus", "4-7"},
    {"cpu_atom/format/event", "config:0-7"},
    {"cpu_atom/events/mem-loads", "event=0xd0"},
    {"uncore_imc/type", "20"},
    {"uncore_imc/cpumask", "0"},
    {"uncore_imc/events/cas_count", "event=4"},
};

static int make_tree(void **state)
{
    char *root = mkdtemp(mem_strdup("/tmp/perftop-sysfs-XXXXXX"));

    for (size_t i = 0; i < ARRAY_LEN(tree); i++) {
        char *path = mem_printf("%s/%s", root, tree[i][0]);

        for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
            *slash = '\0';
            mkdir(path, 0700);
        }

        FILE *file = fopen(path, "w");
        assert_non_null(file);
        fprintf(file, "%s\n", tree[i][1]);
        fclose(file);
        free(path);
    }
    *state = root;
    // libpfm4 then knows one CPU's events, on whichever CPU of that architecture this runs.
#ifdef __aarch64__
    return setenv("LIBPFM_FORCE_PMU", "arm_ac57", 1);
#else
    return setenv("LIBPFM_FORCE_PMU", "skl", 1);
#endif
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static int remove_tree(void **state)
{
    int result = nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);

    free(*state);
    return result;
}

static struct event parse_one(const char *root, const char *name)
{
    struct event_list list = {.pmu_root = root};
    struct error error;

    if (event_list_parse(&list, name, &error))
        fail_msg("%s: %s", name, error.message);
    assert_int_equal(list.count, 1);
    return list.events[0];
}

// The codes are those of perf_event_open(2), and of the makers' manuals.
static void test_names_give_their_codes(void **state)
{
    static const struct {
        const char *typed;
        const char *name;
        uint32_t type;
        uint64_t config;
        uint64_t config1;
    } cases[] = {
        {"l1-DCACHE-load-misses", "L1-dcache-load-misses", PERF_TYPE_HW_CACHE, 0x10000, 0},
        {"LLC-stores", "LLC-stores", PERF_TYPE_HW_CACHE, 0x102, 0},
        {"dtlb-misses:K", "dTLB-load-misses:k", PERF_TYPE_HW_CACHE, 0x10003, 0},
        {"branch-misses", "branch-misses", PERF_TYPE_HARDWARE, 5, 0},
        {"R1A8", "r1a8", PERF_TYPE_RAW, 0x1a8, 0},
        {"CPU_core/Event=0x1a8,umask=16,inv/u", "cpu_core/event=0x1a8,umask=16,inv/u", CORE,
         0x1008010a8, 0},
        {"cpu_core/mem-loads,ldlat=30,name=Slow/", "Slow", CORE, 0x1cd, 30},
        {"cpu_core/event=3,period=1000/", "cpu_core/event=3,period=1000/", CORE, 3, 0},
        {"cpu_core/open,umask=2/", "cpu_core/open,umask=2/", CORE, 0x201, 0},
        {"cpu_atom/r1a8/", "cpu_atom/r1a8/", ATOM, 0x1a8, 0},
        {"Slots", "slots", CORE, 0x400, 0},
#ifdef __aarch64__
        {"INST_RETIRED:u", "inst_retired:u", PERF_TYPE_RAW, 0x8, 0},
#else
        {"BR_MISP_RETIRED.conditional:u", "br_misp_retired.conditional:u", PERF_TYPE_RAW, 0x1c5, 0},
#endif
    };

    FOR_EACH (each, cases, ARRAY_LEN(cases)) {
        struct event event = parse_one(*state, each->typed);

        assert_string_equal(event.name, each->name);
        assert_int_equal(event.attr.type, each->type);
        assert_int_equal(event.attr.config, each->config);
        assert_int_equal(event.attr.config1, each->config1);
    }
}

static void test_wrong_names_are_explained(void **state)
{
    static const char *const cases[][2] = {
        {"L1-dcache-lods", "did you mean L1-dcache-loads?"},
        {"slotz", "did you mean slots?"},
        {"cpu_cor/event=1/", "did you mean cpu_core?"},
        {"cpu_core/umsak=1/", "did you mean umask?"},
        {"cpu_core/umask=256/", "it has 8 bits"},
        {"cpu_core/umask=-1/", "give a number"},
        {"cpu_core/open/", "umask=N"},
        {"cpu_core/event=1,cycles", "write pmu/term=value/"},
        {"cpu_core/event=1,name=a/,cpu_core/event=2,name=a/", "two events"},
        {"mem-loads", "cpu_atom/mem-loads/ or cpu_core/mem-loads/"},
        {"uncore_imc/cas_count/", "cannot be charged to a thread"},
        {"cas_count", "cannot be charged to a thread"},
        {"r11112222333344445", "at most 16"},
        {"cs:u", "leave out ':u'"},
        {"{cycles,instructions}", "braces"},
#ifndef __aarch64__
        {"br_misp_retired.conditionl", "did you mean br_misp_retired.conditional?"},
#endif
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct event_list list = {.pmu_root = *state};
        struct error error;

        assert_int_equal(event_list_parse(&list, cases[i][0], &error), -EINVAL);
        if (!strstr(error.message, cases[i][1]))
            fail_msg("'%s' gave: %s", cases[i][0], error.message);
    }
}

static void test_any_text_is_an_event_or_one_line(void **state)
{
    static const char *const pieces[] = {"cpu_core", "/", "/", "event", "=", "0x",  "1",    ",",
                                         "u",        " ", "r", "name",  "-", "LLC", "slots"};
    unsigned seed = 1;

    for (int i = 0; i < 300; i++) {
        struct event_list list = {.pmu_root = *state};
        struct error error = {""};
        char text[128] = "cpu_core/";
        size_t used = i % 4 ? strlen(text) : 0;

        for (int count = 1 + rand_r(&seed) % 6; count; count--)
            used += snprintf(text + used, sizeof(text) - used, "%s",
                             pieces[rand_r(&seed) % ARRAY_LEN(pieces)]);
        if (event_list_parse(&list, text, &error))
            assert_true(!list.count && strchr(error.message, ';'));
        else
            assert_true(list.count && list.events[0].name[0]);
    }
}

static struct perf_event_attr fitted(const char *root, const char *name, int cpu)
{
    struct event event = parse_one(root, name);

    assert_true(event_fit_core(&event, core_pmu_of(root, cpu)));
    return event.attr;
}

static void test_each_core_gets_its_own_pmu(void **state)
{
    struct event big_only = parse_one(*state, "cpu_core/slots/");

    assert_int_equal(fitted(*state, "instructions", 3).config, ON(CORE, 1));
    assert_int_equal(fitted(*state, "instructions", 4).config, ON(ATOM, 1));
    assert_int_equal(fitted(*state, "LLC-stores", 7).config, ON(ATOM, 0x102));
    assert_int_equal(fitted(*state, "r3c", 5).type, ATOM);
    assert_int_equal(fitted(*state, "page-faults", 5).config, PERF_COUNT_SW_PAGE_FAULTS);
    assert_int_equal(fitted("/nonexistent", "instructions", 0).config, 1);
    assert_true(event_fit_core(&big_only, core_pmu_of(*state, 0)));
    assert_false(event_fit_core(&big_only, core_pmu_of(*state, 4)));
}

static void test_an_attr_prints_what_is_set(void **state)
{
    struct event event = parse_one(*state, "instructions:u");
    char text[1024] = "";
    FILE *out = fmemopen(text, sizeof(text), "w");

    event.attr.size = 0;
    event.attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_CGROUP | 1ULL << 40;
    attr_print(out, "a\033b", 2, &event.attr, true);
    fclose(out);
    assert_string_equal(text, "perf_event_attr of a?b, opened on CPU 2:\n"
                              "  type                     0 (PERF_TYPE_HARDWARE)\n"
                              "  config                   0x1\n"
                              "  sample_type              TID|CGROUP|0x10000000000\n"
                              "  read_format              TOTAL_TIME_ENABLED|TOTAL_TIME_RUNNING\n"
                              "  exclude_kernel           1\n"
                              "  exclude_hv               1\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_names_give_their_codes),
        cmocka_unit_test(test_wrong_names_are_explained),
        cmocka_unit_test(test_any_text_is_an_event_or_one_line),
        cmocka_unit_test(test_each_core_gets_its_own_pmu),
        cmocka_unit_test(test_an_attr_prints_what_is_set),
    };

    return cmocka_run_group_tests(tests, make_tree, remove_tree);
}

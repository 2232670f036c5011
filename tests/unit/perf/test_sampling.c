// SPDX-License-Identifier: GPL-2.0-or-later
// The fallbacks, against a kernel that refuses any set of features.

#include "tests/unit/unit.h"

#include <errno.h>
#include <string.h>

#include "base/mem.h"
#include "perf/sampling.h"

enum {
    CYCLES = 1 << 0,
    CLOCKID = 1 << 1,
    INDEX = 1 << 2,
    LBR = 1 << 3,
    USER_STACK = 1 << 4,
    CGROUP = 1 << 5,
    NO_SKID = 1 << 6,
    PRECISE = 1 << 7,
    ALL_SETS = 1 << 8,
};

struct kernel {
    unsigned refused;
    int code;
};

static unsigned features_of(const struct perf_event_attr *attr)
{
    return (attr->type == PERF_TYPE_HARDWARE ? CYCLES : 0) | (attr->use_clockid ? CLOCKID : 0) |
           (attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX ? INDEX : 0) |
           (attr->sample_type & PERF_SAMPLE_BRANCH_STACK ? LBR : 0) |
           (attr->sample_type & PERF_SAMPLE_STACK_USER ? USER_STACK : 0) |
           (attr->sample_type & PERF_SAMPLE_CGROUP ? CGROUP : 0) |
           (attr->precise_ip > 1 ? NO_SKID : 0) | (attr->precise_ip ? PRECISE : 0);
}

static int probe(void *context, const struct event *event, struct error *error)
{
    const struct kernel *kernel = context;
    unsigned features = features_of(&event->attr);

    if (features & kernel->refused || (features & LBR && !(features & CYCLES)))
        return error_set(error, kernel->code, "refused");
    return 0;
}

static unsigned best_without(unsigned refused, enum call_graph graph)
{
    unsigned best = (ALL_SETS - 1) & ~refused;

    if (!(best & CYCLES))
        best &= ~(LBR | PRECISE);
    if (graph != CALL_GRAPH_LBR)
        best &= ~LBR;
    if (graph == CALL_GRAPH_FP || best & LBR)
        best &= ~USER_STACK;
    return best & ~(best & LBR ? 0 : INDEX) & ~(best & PRECISE ? 0 : NO_SKID);
}

static void a_refused_feature_costs_only_itself(void **unused)
{
    (void)unused;
    for (enum call_graph graph = 0; graph < CALL_GRAPH_COUNT; graph++) {
        for (unsigned refused = 0; refused < ALL_SETS; refused++) {
            struct kernel kernel = {refused, refused % 2 ? -EINVAL : -EOPNOTSUPP};
            struct sampling_request request = {99, 0, graph, probe, .context = &kernel};
            unsigned best = best_without(refused, graph);
            enum call_graph unwound = best & USER_STACK ? CALL_GRAPH_DWARF : CALL_GRAPH_FP;
            struct sampling_event got;

            assert_int_equal(sampling_negotiate(&request, &got, NULL), 0);
            assert_int_equal(features_of(&got.event.attr), best);
            assert_int_equal(got.graph, best & LBR ? CALL_GRAPH_LBR : unwound);
            assert_int_equal(strstr(got.note, "offers no") != NULL, got.graph != graph);
            assert_non_null(strstr(got.note, best & CYCLES ? "cycles" : "cpu-clock"));
        }
    }
}

static void a_shortage_is_no_refusal(void **unused)
{
    struct kernel kernel = {CGROUP, -EMFILE};
    struct sampling_request request = {.hz = 99, .probe = probe, .context = &kernel};
    struct sampling_event got;

    (void)unused;
    assert_int_equal(sampling_negotiate(&request, &got, NULL), -EMFILE);
}

static void the_kernels_maximum_is_kept_and_told(void **unused)
{
    struct kernel kernel = {0};
    struct sampling_request request = {4000, 1500, .probe = probe, .context = &kernel};
    struct sampling_event got;

    (void)unused;
    assert_int_equal(sampling_negotiate(&request, &got, NULL), 0);
    assert_int_equal(got.event.attr.sample_freq, 1500);
    assert_non_null(strstr(got.note, "1500 Hz (all that kernel.perf_event_max_sample_rate"));
}

static void lbr_calls_follow_the_user_pc(void **unused)
{
    const uint64_t chain[] = {PERF_CONTEXT_KERNEL, 0x900, 0x910, PERF_CONTEXT_USER, 0x100, 0xbad};
    const struct perf_branch_entry calls[] = {{.from = 0x200}, {.from = 0x300}};
    const struct record_sample sample = {.callchain = {chain, ARRAY_LEN(chain)},
                                         .branches = {calls, .count = ARRAY_LEN(calls)}};
    const uint64_t wanted[] = {0x100, 0x201, 0x301};
    struct sampled_calls got;

    (void)unused;
    sampling_read_calls(&sample, CALL_GRAPH_LBR, &got);
    assert_int_equal(got.kernel.count, 2);
    assert_int_equal(got.kernel.words[0], 0x900);
    assert_int_equal(got.user_count, ARRAY_LEN(wanted));
    assert_memory_equal(got.user, wanted, sizeof(wanted));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_refused_feature_costs_only_itself),
        cmocka_unit_test(a_shortage_is_no_refusal),
        cmocka_unit_test(the_kernels_maximum_is_kept_and_told),
        cmocka_unit_test(lbr_calls_follow_the_user_pc),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

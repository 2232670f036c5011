// SPDX-License-Identifier: GPL-2.0-or-later
// The fallbacks, against a kernel that refuses any set of features.

#include "tests/unit/unit.h"

#include <errno.h>
#include <string.h>

#include "base/mem.h"
#include "perf/sample_event.h"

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

    assert_true(event->attr.exclude_callchain_user);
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
    if (best & LBR)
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
            enum call_graph unwound = graph == CALL_GRAPH_FP ? graph : CALL_GRAPH_DWARF;
            struct sampling_event got;

            // All that is left is the kernel's own walker, which is never used.
            if (!(best & (LBR | USER_STACK))) {
                assert_int_equal(sampling_negotiate(&request, &got, NULL), kernel.code);
                continue;
            }
            assert_int_equal(sampling_negotiate(&request, &got, NULL), 0);
            assert_int_equal(features_of(&got.event.attr), best);
            assert_int_equal(got.graph, best & LBR ? CALL_GRAPH_LBR : unwound);
            assert_int_equal(strstr(got.note, "offers no") != NULL, got.graph != graph);
            assert_non_null(strstr(got.note, best & CYCLES ? "cycles" : "cpu-clock"));
        }
    }
}

static void a_transient_error_is_no_refusal(void **unused)
{
    const int codes[] = {-EMFILE, -ENFILE, -ENOMEM, -EINTR, -EAGAIN};

    (void)unused;
    FOR_EACH (code, codes, ARRAY_LEN(codes)) {
        struct kernel kernel = {CGROUP, *code};
        struct sampling_request request = {.hz = 99, .probe = probe, .context = &kernel};
        struct sampling_event got;

        assert_int_equal(sampling_negotiate(&request, &got, NULL), *code);
    }
}

static void ibs_is_never_selected(void **unused)
{
    struct kernel kernel = {0};
    struct sampling_request request = {99, .probe = probe, .context = &kernel, .has_ibs = true};
    struct sampling_event got;

    (void)unused;
    assert_int_equal(sampling_negotiate(&request, &got, NULL), 0);
    assert_int_equal(features_of(&got.event.attr), CYCLES | CLOCKID | USER_STACK | CGROUP);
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

// Places among a sample's registers, which are in the order of <asm/perf_regs.h>.
#ifdef __x86_64__
enum {
    FP = 6,
    SP = 7,
    PC = 8,
    REGISTERS = 20
};
#else
enum {
    FP = 29,
    SP = 31,
    PC = 32,
    REGISTERS = 33
};
#endif

static void frame_pointers_are_followed_only_up_the_copied_stack(void **unused)
{
    const uint64_t registers[REGISTERS] = {[FP] = 0x7008, [SP] = 0x7000, [PC] = 0x100};
    const uint64_t wanted[] = {0x100, 0x200, 0x300};
    // The chain's end, a loop, a frame below, one that is half copied, and one far above.
    const uint64_t last_links[] = {0, 0x7020, 0x7008, 0x7030, UINT64_MAX};

    (void)unused;
    FOR_EACH (link, last_links, ARRAY_LEN(last_links)) {
        const uint64_t stack[] = {0xbad, 0x7020, 0x200, 0xbad, *link, 0x300, 0xbad};
        const struct record_sample sample = {
            .user_registers = {PERF_SAMPLE_REGS_ABI_64, {registers, REGISTERS}},
            .user_stack = {(const void *)stack, sizeof(stack)}};
        struct sampled_calls got;

        sampling_read_calls(&sample, CALL_GRAPH_FP, &got);
        assert_int_equal(got.user_count, ARRAY_LEN(wanted));
        assert_memory_equal(got.user, wanted, sizeof(wanted));
    }
}

static void lbr_calls_follow_the_user_pc(void **unused)
{
    const uint64_t chain[] = {PERF_CONTEXT_KERNEL, 0x900, 0x910};
    const uint64_t registers[REGISTERS] = {[PC] = 0x100};
    const struct perf_branch_entry calls[] = {{.from = 0x200}, {.from = 0x300}};
    const struct record_sample sample = {
        .callchain = {chain, ARRAY_LEN(chain)},
        .branches = {calls, .count = ARRAY_LEN(calls)},
        .user_registers = {PERF_SAMPLE_REGS_ABI_64, {registers, REGISTERS}}};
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
        cmocka_unit_test(a_transient_error_is_no_refusal),
        cmocka_unit_test(ibs_is_never_selected),
        cmocka_unit_test(the_kernels_maximum_is_kept_and_told),
        cmocka_unit_test(lbr_calls_follow_the_user_pc),
        cmocka_unit_test(frame_pointers_are_followed_only_up_the_copied_stack),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

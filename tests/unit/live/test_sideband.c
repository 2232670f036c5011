// SPDX-License-Identifier: GPL-2.0-or-later
// The side-band event's fallbacks, against an open that refuses any set of its optional features.

#include "tests/unit/perf/privilege.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>

#include "base/kernel_abi.h"
#include "live/maps/sideband.h"
#include "perf/event.h"

enum {
    LOST_COUNT = 1 << 0,
    KSYMBOL = 1 << 1,
    BPF_EVENT = 1 << 2,
    TEXT_POKE = 1 << 3,
    OPTIONAL = (1 << 4) - 1,
    MMAP2 = 1 << 4,
};

static struct {
    unsigned refused;
    unsigned opened;
} kernel;

// The linker sends the library's calls of event_open() here.
int refusing_open(const struct event *event, int cpu,
                  struct error *error) __asm__("__wrap_event_open");
int real_open(const struct event *event, int cpu, struct error *error) __asm__("__real_event_open");

int refusing_open(const struct event *event, int cpu, struct error *error)
{
    const struct perf_event_attr *attr = &event->attr;
    unsigned features = (attr->read_format & PERF_FORMAT_LOST ? LOST_COUNT : 0) |
                        (attr->ksymbol ? KSYMBOL : 0) | (attr->bpf_event ? BPF_EVENT : 0) |
                        (attr->text_poke ? TEXT_POKE : 0) | (attr->mmap2 ? MMAP2 : 0);

    if (features & kernel.refused)
        return error_set(error, -EOPNOTSUPP, "refused");
    kernel.opened = features;
    return real_open(event, cpu, error);
}

static void assert_refusals_are_told(const struct sideband *sideband)
{
    const char *const lines[] = {"without PERF_FORMAT_LOST", "without ksymbol", "without bpf_event",
                                 "without text_poke"};
    char *told;
    size_t size;
    FILE *out = open_memstream(&told, &size);

    sideband_describe(sideband, out);
    fclose(out);
    for (size_t i = 0; i < ARRAY_LEN(lines); i++)
        assert_int_equal(strstr(told, lines[i]) != NULL, kernel.refused >> i & 1);
    free(told);
}

static void assert_a_fork_is_heard(struct sideband *sideband, const struct map_changes *changes)
{
    pid_t child = fork();
    size_t count, heard = 0;

    if (!child)
        _exit(0);
    assert_int_equal(waitpid(child, NULL, 0), child);
    sideband_drain(sideband);

    const struct map_change *waiting = map_changes_waiting(changes, &count);
    FOR_EACH (change, waiting, count)
        heard += change->kind == MAP_CHANGE_FORK && change->tid == child;
    assert_int_equal(heard, 1);
}

static void a_refused_feature_costs_only_itself(void **unused)
{
    (void)unused;
    skip_unless_root();
    for (kernel.refused = 0; kernel.refused <= OPTIONAL; kernel.refused++) {
        struct kernel_symbols *symbols = kernel_symbols_create("/dev/null");
        struct map_changes changes = {0};
        struct sideband *sideband;

        assert_int_equal(sideband_create(&changes, symbols, &sideband, NULL), 0);
        assert_int_equal(kernel.opened, (OPTIONAL | MMAP2) & ~kernel.refused);
        assert_refusals_are_told(sideband);
        assert_a_fork_is_heard(sideband, &changes);
        if (kernel.refused & TEXT_POKE)
            assert_false(kernel_symbols_text(symbols)->is_followed);
        sideband_destroy(sideband);
        map_changes_deinit(&changes);
        kernel_symbols_destroy(symbols);
    }
}

static void a_refused_event_is_an_error(void **unused)
{
    struct map_changes changes = {0};
    struct sideband *sideband;
    struct error error;

    (void)unused;
    kernel.refused = MMAP2;
    assert_int_equal(sideband_create(&changes, NULL, &sideband, &error), -EOPNOTSUPP);
    assert_string_equal(error.message, "refused");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_refused_feature_costs_only_itself),
        cmocka_unit_test(a_refused_event_is_an_error),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

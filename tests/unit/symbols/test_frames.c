// SPDX-License-Identifier: GPL-2.0-or-later
// A frame's module, offset and build id must lead binutils to the same function and file.
#include <string.h>

#include "base/mem.h"
#include "symbols/code_site.h"
#include "tests/unit/symbols/subject.h"

// The functions of the subject's own two files on its stack, outermost first.
static const struct {
    const char *file, *function;
} expected[] = {
    {"program", "_start"}, {"program", "main"},  {"lib.so", "middle"},
    {"lib.so", "hidden"},  {"program", "inner"},
};

// FILE.full keeps the symbols, whether or not FILE is stripped.
static void build(const char *flags, bool stripped)
{
    shell("rm -f lib.so program && cc -O2 -Wl,--build-id -shared -fPIC -o lib.so " LIBRARY
          " && cc -O2 -Wl,--build-id %s -pthread -o program " PROGRAM " ./lib.so"
          " && cp lib.so lib.so.full && cp program program.full",
          flags);
    if (stripped)
        shell("strip lib.so program");
}

static void check_frame(const struct frame *frame, const char *file, const char *function)
{
    assert_non_null(frame->build_id);
    shell("test '%s' -ef %s", frame->module->chars, file);
    shell("readelf -n %s | grep -qx ' *Build ID: %s'", file, frame->build_id->chars);
    shell("addr2line -f -e %s.full %#llx | head -n 1 | grep -qx %s", file,
          (unsigned long long)frame->offset, function);
}

static void check_build(struct subject *subject, const char *flags, bool stripped)
{
    struct trace_names names;
    size_t found = 0;

    build(flags, stripped);
    subject_run(subject, "");

    struct trace *trace = space_unwind(subject->symbols, subject->space, &subject->stack);
    assert_true(trace_names(trace, NAMING_WAIT, &names));
    for (size_t i = 0; i < names.count; i++) {
        const struct frame *frame = names.frames[i];

        assert_non_null(frame->module);
        if (!strstr(frame->module->chars, strrchr(subject->directory, '/')))
            continue;
        assert_true(found < ARRAY_LEN(expected));
        check_frame(frame, expected[found].file, expected[found].function);
        if (!stripped)
            assert_string_equal(frame->name->chars, expected[found].function);
        found++;
    }
    assert_int_equal(found, ARRAY_LEN(expected));
    trace_unref(trace);
    subject_kill(subject);
}

static void frames_of_a_pie_agree_with_binutils(void **state)
{
    check_build(*state, "-fpie -pie", false);
    check_build(*state, "-fpie -pie", true);
}

// Here an ELF address differs from the file offset.
static void frames_at_fixed_addresses_agree_with_binutils(void **state)
{
    check_build(*state, "-fno-pie -no-pie", false);
    check_build(*state, "-fno-pie -no-pie", true);
}

// Annotate finds a function this way when it has no samples.
static void a_frame_is_found_again_by_its_name(void **state)
{
    struct subject *subject = *state;

    build("", false);
    subject_run(subject, "");
    assert_stack(subject, "*;hidden;*");

    struct code_site site = code_site_named(subject->symbols, "hidden", subject->pid);
    assert_non_null(site.module);
    shell("addr2line -f -e lib.so %#llx | grep -qx hidden",
          (unsigned long long)code_site_address(site));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SUBJECT_TEST(frames_of_a_pie_agree_with_binutils),
        SUBJECT_TEST(frames_at_fixed_addresses_agree_with_binutils),
        SUBJECT_TEST(a_frame_is_found_again_by_its_name),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

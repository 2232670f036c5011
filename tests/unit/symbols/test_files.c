// SPDX-License-Identifier: GPL-2.0-or-later
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/mem.h"
#include "symbols/internal.h"
#include "tests/unit/symbols/subject.h"

#define NAMED "_start;*;main;middle;hidden;inner;getppid"
#define UNNAMED "_start;*;main;middle;lib.so+0x+([0-9a-f]);inner;getppid"
#define BUILD_LIBRARY "cc -O2 -fno-toplevel-reorder -shared -fPIC " LIBRARY

static void build(const char *library_flags)
{
    shell(BUILD_LIBRARY " -o lib.so %s && cc -O2 -pthread -o program " PROGRAM " ./lib.so",
          library_flags);
}

static void start_cold(struct subject *subject)
{
    space_destroy(subject->space);
    subject->space = NULL;
    symbols_destroy(subject->symbols);
    subject->symbols = symbols_create(&(struct symbols_options){.workers = 1});
}

static struct mapping library_mapping(const struct subject *subject)
{
    AREAS_FOR_EACH_BELOW(area, &subject->space->areas, UINT64_MAX)
    {
        if (area->module && strstr(area->module->mapping.path, "/lib.so")) {
            struct mapping mapping = area->module->mapping;

            mapping.path = "lib.so";
            return mapping;
        }
    }
    abort();
}

static void a_static_function_never_gets_its_neighbours_name(void **state)
{
    build("-s");
    subject_run(*state, "");
    assert_stack(*state, UNNAMED);
}

static void a_debug_file_counts_only_if_of_the_same_build(void **state)
{
    static const char *const builds[] = {"-Wl,--build-id", "-Wl,--build-id=none"};

    FOR_EACH (flags, builds, ARRAY_LEN(builds)) {
        build(*flags);
        shell("objcopy --only-keep-debug lib.so lib.debug && "
              "objcopy -S --add-gnu-debuglink=lib.debug lib.so");
        subject_run(*state, "");
        assert_stack(*state, NAMED);
        shell(BUILD_LIBRARY " %s -Dneighbour=impostor -o lib.debug", *flags);
        start_cold(*state);
        subject_run(*state, "");
        assert_stack(*state, UNNAMED);
        shell("rm lib.debug; mkfifo lib.debug");
        start_cold(*state);
        subject_run(*state, "");
        assert_stack(*state, UNNAMED);
        subject_kill(*state);
        shell("rm lib.debug");
    }
}

static void packed_symbols_are_read(void **state)
{
    build("");
    shell("objcopy --only-keep-debug lib.so mini && xz mini && "
          "objcopy -S --add-section .gnu_debugdata=mini.xz lib.so");
    subject_run(*state, "");
    assert_stack(*state, NAMED);
}

static void names_outlive_the_process_and_its_files(void **state)
{
    build("");
    subject_run(*state, "");
    subject_kill(*state);
    shell("rm program lib.so && " BUILD_LIBRARY " -Dhidden=impostor -o lib.so");
    assert_stack(*state, NAMED);
}

static void a_file_is_found_after_the_exit_unless_it_is_newer(void **state)
{
    struct subject *subject = *state;

    build("");
    subject_run(subject, "");
    struct mapping mapping = library_mapping(subject);

    subject_kill(subject);
    shell("touch lib.so");
    mapping.time_ns = clock_now_ns() - NS_PER_S;
    space_map(subject->space, &mapping);
    assert_stack(subject, "...;lib.so+0x*;inner;getppid");
    mapping.time_ns = clock_now_ns();
    space_map(subject->space, &mapping);
    assert_stack(subject, NAMED);
    shell("mv lib.so old.so; mkfifo lib.so");
    space_map(subject->space, &mapping);
    assert_stack(subject, "...;lib.so+0x*;inner;getppid");
}

static void a_file_rewritten_in_place_gets_its_new_names(void **state)
{
    build("");
    subject_run(*state, "");
    assert_stack(*state, NAMED);
    subject_kill(*state);
    shell(BUILD_LIBRARY
          " -Dhidden=second -o new.so && touch -r lib.so new.so && cp -p new.so lib.so");
    subject_run(*state, "");
    assert_stack(*state, "*;middle;second;inner;getppid");
}

static void a_file_truncated_in_use_costs_only_its_own_names(void **state)
{
    build("");
    subject_run(*state, "");
    shell(": >lib.so");
    assert_stack(*state, "...;lib.so+0x*;inner;getppid");
}

static void a_damaged_file_costs_only_its_own_names(void **state)
{
    struct subject *subject = *state;
    uint64_t seed = 1;

    build("-Wl,-z,noseparate-code");
    subject_run(subject, "");
    subject_kill(subject);
    struct mapping mapping = library_mapping(subject);
    struct file *original = file_adopt(open("lib.so", O_RDONLY | O_CLOEXEC));
    size_t size = original->status.st_size;

    mapping.path = "damaged.so";
    for (int round = 0; round < 300; round++) {
        uint8_t *bytes = file_read_copy(original, 0, size);
        size_t kept = round % 10 ? size : random_below(&seed, size);
        struct stat status;

        for (int i = 0; i < 60; i++)
            bytes[random_below(&seed, size)] = random_next(&seed);
        unlink(mapping.path);
        int fd = open(mapping.path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

        assert_int_equal(write(fd, bytes, kept), kept);
        assert_int_equal(fstat(fd, &status), 0);
        close(fd);
        free(bytes);
        mapping.inode = status.st_ino;
        space_map(subject->space, &mapping);
        assert_stack(subject, "*;inner;getppid");
    }
    file_unref(original);
}

static void files_closed_by_the_bound_are_opened_again(void **state)
{
    struct subject *subject = *state;

    build("");
    subject->symbols->modules.context.max_open_files = 1;
    subject_run(subject, "");
    assert_stack(subject, NAMED);
    assert_int_equal(subject->symbols->modules.context.open.count, 1);
}

static void mappings_are_read_after_the_main_thread_has_exited(void **state)
{
    struct subject *subject = *state;

    build("");
    subject_start(subject, "thread");
    subject_run_to(subject, SYS_exit, SYS_exit);
    ptrace(PTRACE_DETACH, subject->pid, NULL, NULL);
    shell("timeout 30 sh -c 'until grep -q zombie /proc/%d/status; do sleep 0.01; done'",
          subject->pid);
    start_cold(subject);
    subject_read_mappings(subject);
    assert_stack(subject, "_start;*");
}

static void running_out_of_descriptors_costs_names_only_meanwhile(void **state)
{
    struct subject *subject = *state;
    struct rlimit limit;

    build("");
    subject_run(subject, "");
    struct mapping mapping = library_mapping(subject);

    shell("cp lib.so copy.so");
    struct file *copy = file_adopt(open("copy.so", O_RDONLY | O_CLOEXEC));

    mapping.path = "copy.so";
    mapping.inode = copy->status.st_ino;
    file_unref(copy);
    assert_stack(subject, NAMED);
    getrlimit(RLIMIT_NOFILE, &limit);
    // poll() needs a limit of one.
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){1, limit.rlim_max});
    space_map(subject->space, &mapping);
    int result = space_read_proc(subject->space);
    const char *names = subject_names(subject);

    setrlimit(RLIMIT_NOFILE, &limit);
    assert_int_equal(result, -EMFILE);
    assert_non_null(strstr(names, "...;copy.so+0x"));
    assert_int_equal(symbols_lost(subject->symbols), 2);
    for (int i = 0; i < 3000 && strstr(subject_names(subject), "copy.so"); i++) {
        usleep(10000);
        symbols_poll(subject->symbols);
    }
    assert_stack(subject, NAMED);
}

static void the_helper_has_a_cpu_clock(void **state)
{
    struct subject *subject = *state;
    struct rusage before, after;

    subject->space = space_create(subject->symbols, getpid());
    for (int i = 0; i < 500; i++)
        assert_int_equal(space_read_proc(subject->space), 0);
    uint64_t cpu_us = symbols_helper_cpu_ns(subject->symbols) / NS_PER_US;

    getrusage(RUSAGE_CHILDREN, &before);
    start_cold(subject);
    getrusage(RUSAGE_CHILDREN, &after);
    timeradd(&before.ru_utime, &before.ru_stime, &before.ru_utime);
    timeradd(&after.ru_utime, &after.ru_stime, &after.ru_utime);
    timersub(&after.ru_utime, &before.ru_utime, &after.ru_utime);
    uint64_t reaped_us = after.ru_utime.tv_sec * 1000000 + after.ru_utime.tv_usec;

    // The kernel's figure includes its exit.
    assert_in_range(cpu_us, reaped_us / 2, reaped_us + 10);
}

#define PAGES 64

// Each set is compared with a plain array of the file offset at each page, where 0 is a hole.
static void copies_of_areas_change_independently(void **state)
{
    struct areas sets[4] = {0};
    uint64_t truth[ARRAY_LEN(sets)][PAGES] = {0};
    uint64_t seed = 1;

    (void)state;
    for (uint64_t round = 1; round < 5000; round++) {
        size_t to = random_below(&seed, ARRAY_LEN(sets)), from = (to + 1) % ARRAY_LEN(sets);
        uint64_t start = random_below(&seed, PAGES - 8), end = start + 1 + random_below(&seed, 8);

        for (uint64_t page = start; page < end; page++)
            truth[to][page] = round % 3 ? round * PAGES + page : 0;
        if (round % 3)
            areas_add(&sets[to], (struct area){start, end, round * PAGES + start, NULL});
        else
            areas_remove(&sets[to], start, end);
        if (round % 7 == 0) {
            areas_deinit(&sets[to]);
            sets[to] = areas_copy(&sets[from]);
            memcpy(truth[to], truth[from], sizeof(truth[to]));
        }
        for (size_t i = 0; i < ARRAY_LEN(sets) * PAGES; i++) {
            uint64_t page = i % PAGES;
            const struct area *area = areas_floor(&sets[i / PAGES], page);

            assert_int_equal(area && page < area->end ? area->file_offset + page - area->start : 0,
                             truth[i / PAGES][page]);
        }
    }
    FOR_EACH (set, sets, ARRAY_LEN(sets))
        areas_deinit(set);
}

static void assert_variable(struct space *space, const void *address, const char *expected)
{
    struct variable variable = space_find_variable(space, (uintptr_t)address);
    const struct text *name;

    assert_true(variable_name(variable, NAMING_WAIT, &name));
    variable_release(variable);
    assert_string_equal(text_chars(name), expected);
    text_unref(name);
}

static long initialised[4] = {1};
static char zeroed[1 << 20];

static void variables_are_named(void **state)
{
    struct subject *subject = *state;

    subject->space = space_create(subject->symbols, getpid());
    assert_int_equal(space_read_proc(subject->space), 0);
    assert_variable(subject->space, initialised, "initialised");
    assert_variable(subject->space, &zeroed[0xf0000], "zeroed+0xf0000");
    assert_variable(subject->space, subject, "");
}

// V8 maps some of its code once more, next to the code that it generates.
static void a_further_copy_of_code_has_no_variables(void **state)
{
    struct subject *subject = *state;
    uintptr_t page_size = (uintptr_t)getpagesize();
    uintptr_t page = (uintptr_t)space_create & -page_size;
    size_t distance = (uintptr_t)initialised - page;
    char *copy = mmap(NULL, distance + page_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    Dl_info program;

    assert_true(dladdr(initialised, &program));
    assert_ptr_equal(mmap(copy, page_size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd,
                          (off_t)(page - (uintptr_t)program.dli_fbase)),
                     copy);
    subject->space = space_create(subject->symbols, getpid());
    assert_int_equal(space_read_proc(subject->space), 0);
    assert_variable(subject->space, copy + distance, "");
    munmap(copy, distance + page_size);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SUBJECT_TEST(a_static_function_never_gets_its_neighbours_name),
        SUBJECT_TEST(a_debug_file_counts_only_if_of_the_same_build),
        SUBJECT_TEST(packed_symbols_are_read),
        SUBJECT_TEST(names_outlive_the_process_and_its_files),
        SUBJECT_TEST(a_file_is_found_after_the_exit_unless_it_is_newer),
        SUBJECT_TEST(a_file_rewritten_in_place_gets_its_new_names),
        SUBJECT_TEST(a_file_truncated_in_use_costs_only_its_own_names),
        SUBJECT_TEST(a_damaged_file_costs_only_its_own_names),
        SUBJECT_TEST(files_closed_by_the_bound_are_opened_again),
        SUBJECT_TEST(mappings_are_read_after_the_main_thread_has_exited),
        SUBJECT_TEST(running_out_of_descriptors_costs_names_only_meanwhile),
        SUBJECT_TEST(the_helper_has_a_cpu_clock),
        cmocka_unit_test(copies_of_areas_change_independently),
        SUBJECT_TEST(variables_are_named),
        SUBJECT_TEST(a_further_copy_of_code_has_no_variables),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/mem.h"
#include "symbols/elf/arch.h"
#include "tests/unit/symbols/subject.h"

#define PLAIN_STACK "_start;*;main;middle;hidden;inner;getppid"
#ifndef SYS_vfork
#define SYS_vfork SYS_clone
#endif

static void build(const char *flags)
{
    shell("cc -O2 %s -pthread -o program " PROGRAM " " LIBRARY, flags);
}

static void every_way_of_building_gives_the_same_names(void **state)
{
    static const char *const builds[] = {
        "",
        "-O0",
        "-fno-omit-frame-pointer",
        "-fno-pie -no-pie",
        "-static",
        "-static-pie",
        "-fuse-ld=gold",
        "-fuse-ld=lld",
        "-fuse-ld=mold",
        "-fno-omit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables",
    };

    require_program("ld.lld");
    require_program("mold");
    FOR_EACH (flags, builds, ARRAY_LEN(builds)) {
        subject_kill(*state);
        build(*flags);
        subject_run(*state, "");
        assert_stack(*state, PLAIN_STACK);
    }
}

static void unusual_frames_keep_their_callers(void **state)
{
    build("");
    subject_run(*state, "signal");
    assert_stack(*state, "_start;*;main;kill;+([!;]);handler;inner;getppid");
    subject_run(*state, "realigned");
    assert_stack(*state, "_start;*;main;realigned;inner;getppid");
    subject_start(*state, "vfork");
    subject_run_to(*state, SYS_vfork, SYS_vfork);
    assert_stack(*state, "_start;*;main;vfork");
}

// Prologues, epilogues, the PLT, the dynamic linker's resolver and the vdso.
static void every_instruction_unwinds(void **state)
{
    struct subject *subject = *state;
    bool was_in_vdso = false;

    build("-fno-omit-frame-pointer");
    subject_run(subject, "clock");
    do {
        subject_step(subject);
        assert_stack(subject,
                     ARCH_CALL_PUSHES ? "_start;*;main*" : "@(_start;*;main*|...;program+*)");
        was_in_vdso |= strstr(subject->names, ";clock_gettime;") != NULL;
    } while (!was_in_vdso || !strstr(subject->names, "getppid"));
}

static void both_sides_of_clone_are_whole(void **state)
{
    struct subject *subject = *state;
    unsigned long thread;

    build("-static");
    subject_start(subject, "thread");
    subject_run_to(subject, SYS_clone3, SYS_clone);
    assert_stack(subject, "_start;*;main;pthread_create;*clone?(3)");
    ptrace(PTRACE_SETOPTIONS, subject->pid, NULL, PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL);
    ptrace(PTRACE_CONT, subject->pid, NULL, NULL);
    assert_int_equal(waitpid(subject->pid, NULL, 0), subject->pid);
    assert_int_equal(ptrace(PTRACE_GETEVENTMSG, subject->pid, NULL, &thread), 0);
    assert_int_equal(waitpid((pid_t)thread, NULL, __WALL), thread);
    subject_copy_stack(subject, (pid_t)thread);
    assert_stack(subject, "*(_)clone?(3)");
}

static void a_short_copy_gives_the_inner_frames_as_cut(void **state)
{
    struct subject *subject = *state;

    build("");
    subject_run(subject, "deep");
    assert_stack(subject, "...;recurse;*;recurse;inner;getppid");
    subject_run(subject, "");
    char *whole = mem_strdup(subject_names(subject));

    for (subject->stack.size = 0; strcmp(subject_names(subject), whole) != 0;
         subject->stack.size++) {
        const char *inner = subject->names + strlen("...;");

        assert_memory_equal(subject->names, "...;", 4);
        assert_string_equal(whole + strlen(whole) - strlen(inner), inner);
    }
    assert_true(subject->stack.size > 32);
    free(whole);
}

static void unknown_code_gives_no_frame(void **state)
{
    struct subject *subject = *state;

    build("");
    subject_run(subject, "");
    space_unmap(subject->space, 0, UINT64_MAX);
    assert_stack(subject, "...;");
    space_destroy(subject->space);
    subject->space = NULL;
    assert_stack(subject, "...;");
}

static void processes_share_a_trace(void **state)
{
    struct subject *subject = *state;

    build("");
    subject_run(subject, "");
    struct trace *first = space_unwind(subject->symbols, subject->space, &subject->stack);

    subject_run(subject, "");
    symbols_trim(subject->symbols);
    struct space *child = space_fork(subject->space, subject->pid);
    struct trace *second = space_unwind(subject->symbols, child, &subject->stack);

    assert_ptr_equal(first, second);
    trace_unref(first);
    trace_unref(second);
    space_destroy(child);
}

static void generated_code_is_named_by_a_growing_map(void **state)
{
    struct subject *subject = *state;
    char map[32];

    build("-fno-omit-frame-pointer");
    subject_run(subject, "generated");
    snprintf(map, sizeof(map), "/tmp/perf-%d.map", subject->pid);
    shell("echo '10000000 20 forged' >other; ln -s $PWD/other %s", map);
    assert_stack(subject, "_start;*;main;generated;\\[anon]+0x?;inner;getppid");
    shell("rm %s; mkfifo %s", map, map);
    assert_stack(subject, "*;\\[anon]+0x?;*");
    shell("rm %s; cp other %s; touch -d yesterday %s", map, map, map);
    assert_stack(subject, "*;\\[anon]+0x?;*");
    shell("printf 'junk\\n10000000 20 JS:first a.js\\n10000000 20 sec' >%s", map);
    assert_stack(subject, "*;generated;JS:first a.js;inner;*");
    shell("printf 'ond\\n10000000 2 before\\n' >>%s; rm %s", map, map);
    assert_stack(subject, "*;generated;second;inner;*");
}

static void stripped_go_has_names_and_callers(void **state)
{
    require_program("go");
    shell("GOCACHE=$PWD/cache GOPATH=$PWD/go go build -ldflags=-s -o program " SUBJECTS_DIR
          "/program.go");
    subject_run(*state, "");
    assert_stack(*state, "runtime.goexit;runtime.main;main.main;main.inner;*yscall*");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SUBJECT_TEST(every_way_of_building_gives_the_same_names),
        SUBJECT_TEST(unusual_frames_keep_their_callers),
        SUBJECT_TEST(every_instruction_unwinds),
        SUBJECT_TEST(both_sides_of_clone_are_whole),
        SUBJECT_TEST(a_short_copy_gives_the_inner_frames_as_cut),
        SUBJECT_TEST(unknown_code_gives_no_frame),
        SUBJECT_TEST(processes_share_a_trace),
        SUBJECT_TEST(generated_code_is_named_by_a_growing_map),
        SUBJECT_TEST(stripped_go_has_names_and_callers),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

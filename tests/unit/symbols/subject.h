// SPDX-License-Identifier: GPL-2.0-or-later
// Builds the programs in subjects/, runs them as traced children, and copies their stacks.
// Each test has a scratch directory as its working directory.
#pragma once

#include "symbols/symbols.h"
#include "tests/unit/unit.h"

#define PROGRAM SUBJECTS_DIR "/program.c"
#define LIBRARY SUBJECTS_DIR "/library.c"
#define SUBJECT_TEST(test) cmocka_unit_test_setup_teardown(test, subject_setup, subject_teardown)

struct subject {
    char directory[64];
    struct symbols *symbols;
    struct space *space;
    pid_t pid;
    uint64_t registers[USER_REGISTER_WORDS];
    uint8_t bytes[64 << 10];
    struct user_stack stack;
    char names[16 << 10];
};

int subject_setup(void **state);
int subject_teardown(void **state);

// Fails the test unless the command succeeds.
void shell(const char *format, ...) __attribute__((format(printf, 1, 2)));
// Skips the test if the program is not installed, except in CI.
void require_program(const char *name);

// Starts ./program, in place of any earlier one.
void subject_start(struct subject *subject, const char *mode);
// Lets it run until it enters one of two system calls, and copies its stack and mappings.
void subject_run_to(struct subject *subject, long call, long other_call);
// Both of those, up to getppid().
void subject_run(struct subject *subject, const char *mode);
void subject_step(struct subject *subject);
void subject_copy_stack(struct subject *subject, pid_t tid);
void subject_read_mappings(struct subject *subject);
void subject_kill(struct subject *subject);

// The copied stack as "outer;inner", with "...;" in front if it is cut.
const char *subject_names(struct subject *subject);
// `pattern` is for fnmatch(), with extended patterns.
void assert_stack(struct subject *subject, const char *pattern);

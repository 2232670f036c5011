// SPDX-License-Identifier: GPL-2.0-or-later
// What the workloads share. A workload is a program whose behaviour is known, and which measures
// itself, so that tests have a truth that perftop did not produce.
//
// It prints one JSON object a line, the first when it is ready, and takes each further step when a
// line arrives on standard input. It exits when that input ends, and on any failure.
#pragma once

#include <inttypes.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <time.h>

#define US UINT64_C(1000)
#define MS UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

// For a function that tests look for in stacks. Workloads are built without tail calls.
#define FRAME __attribute__((noinline))

enum priority {
    ORDINARY,
    HOGGING, // keeps every ordinary thread off its CPU
    PROMPT,  // runs as soon as it wakes, so that its clock readings are those of the event
};

void require(bool ok, const char *what);
long number_argument(int argc, char **argv, int index);

// Prints a JSON object with these members.
void report(const char *format, ...) __attribute__((format(printf, 1, 2)));
// A thread's last act: prints its tid, life_ns, cpu_ns, switches and faults.
void report_life(uint64_t born_ns);
void await_line(void);
// Prints the first line, with the pid, and waits for the word to start.
void report_ready_and_wait(void);

// These act on the calling thread.
void set_name(const char *name);
void pin_to(int cpu);
// New threads and children start as ORDINARY again. The kernel ends a process whose real-time
// thread runs for seconds without a pause, so a test that goes wrong cannot hang the machine.
void set_priority(enum priority priority);

pthread_t start_thread(void *(*function)(void *), void *argument);
void join_thread(pthread_t thread);

uint64_t now_ns(void);
uint64_t thread_cpu_ns(void);
// On the clock of perftop's "time".
uint64_t realtime_ns(void);

// Until the thread has had this much more CPU time.
void spin_for(uint64_t ns);
// Returns how long it took, which includes the wait for a CPU afterwards.
uint64_t sleep_for(uint64_t ns);
// Causes one page fault for each.
void touch_fresh_pages(size_t count);

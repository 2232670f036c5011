// SPDX-License-Identifier: GPL-2.0-or-later
#include "workload.h"

#include <err.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define REALTIME_LIMIT_US 5000000

void require(bool ok, const char *what)
{
    if (!ok)
        err(1, "%s", what);
}

long number_argument(int argc, char **argv, int index)
{
    if (index >= argc)
        errx(2, "argument %d is missing", index);
    char *end;
    long number = strtol(argv[index], &end, 10);
    if (end == argv[index] || *end)
        errx(2, "%s is not a number", argv[index]);
    return number;
}

void report(const char *format, ...)
{
    char members[1024];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(members, sizeof(members), format, arguments);
    va_end(arguments);
    require(length >= 0 && (size_t)length < sizeof(members), "format a report");
    require(dprintf(STDOUT_FILENO, "{%s}\n", members) > 0, "write a report");
}

void report_life(uint64_t born_ns)
{
    // Or it could wait for a CPU between the last reading and its exit.
    set_priority(PROMPT);
    struct rusage usage;
    require(getrusage(RUSAGE_THREAD, &usage) == 0, "getrusage");
    report("\"tid\": %d, \"life_ns\": %" PRIu64 ", \"cpu_ns\": %" PRIu64
           ", \"switches\": %ld, \"faults\": %ld",
           gettid(), now_ns() - born_ns, thread_cpu_ns(), usage.ru_nvcsw + usage.ru_nivcsw,
           usage.ru_minflt + usage.ru_majflt);
}

void await_line(void)
{
    // Unbuffered, so that threads, children and later programs each get their own line.
    char byte;
    do {
        if (read(STDIN_FILENO, &byte, 1) != 1)
            _exit(0);
    } while (byte != '\n');
}

void report_ready_and_wait(void)
{
    report("\"pid\": %d", getpid());
    await_line();
}

void set_name(const char *name)
{
    require(prctl(PR_SET_NAME, name) == 0, "set the thread's name");
}

void pin_to(int cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    require(sched_setaffinity(0, sizeof(set), &set) == 0, "pin to a CPU");
}

void set_priority(enum priority priority)
{
    struct rlimit limit = {REALTIME_LIMIT_US, REALTIME_LIMIT_US};
    require(setrlimit(RLIMIT_RTTIME, &limit) == 0, "limit real-time running");
    struct sched_param parameters = {.sched_priority = (int)priority};
    int policy = priority == ORDINARY ? SCHED_OTHER : SCHED_FIFO;
    require(sched_setscheduler(0, policy | SCHED_RESET_ON_FORK, &parameters) == 0,
            "set the priority");
}

pthread_t start_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    require(pthread_create(&thread, NULL, function, argument) == 0, "start a thread");
    return thread;
}

void join_thread(pthread_t thread)
{
    require(pthread_join(thread, NULL) == 0, "join a thread");
}

static uint64_t read_clock(clockid_t clock)
{
    struct timespec time;
    require(clock_gettime(clock, &time) == 0, "read a clock");
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

uint64_t now_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t thread_cpu_ns(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

uint64_t realtime_ns(void)
{
    return read_clock(CLOCK_REALTIME);
}

void spin_for(uint64_t ns)
{
    uint64_t end = thread_cpu_ns() + ns;
    while (thread_cpu_ns() < end)
        continue;
}

uint64_t sleep_for(uint64_t ns)
{
    uint64_t start = now_ns();
    struct timespec left = {(time_t)(ns / SECOND), (long)(ns % SECOND)};
    while (nanosleep(&left, &left) != 0)
        continue;
    return now_ns() - start;
}

void touch_fresh_pages(size_t count)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *memory =
        mmap(NULL, count * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(memory != MAP_FAILED, "map pages");
    // It fails only on a kernel without huge pages.
    (void)madvise(memory, count * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < count; i++)
        ((volatile char *)memory)[i * page] = 1;
    require(munmap(memory, count * page) == 0, "unmap pages");
}

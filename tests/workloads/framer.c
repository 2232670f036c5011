// SPDX-License-Identifier: GPL-2.0-or-later
// framer SITUATION [ARGUMENT...]: waits or runs where a stack is hard to unwind or to name.
#include <dlfcn.h>
#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define PAGE_BYTES 4096

static FRAME void wait_here(void)
{
    report("\"tid\": %d", gettid());
    await_line();
}

static FRAME void handle_signal(int number)
{
    (void)number;
    wait_here();
}

static FRAME void take_signal(char **arguments)
{
    (void)arguments;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle_signal}, NULL);
    kill(getpid(), SIGUSR1);
}

static FRAME void descend(long depth, size_t frame_bytes) // NOLINT(misc-no-recursion)
{
    char *filling = __builtin_alloca(frame_bytes);

    if (depth > 1)
        descend(depth - 1, frame_bytes);
    else
        wait_here();
    __asm__ volatile("" : : "r"(filling) : "memory");
}

// DEPTH FRAME_BYTES
static FRAME void recurse(char **arguments)
{
    descend(strtol(arguments[0], NULL, 10), strtoul(arguments[1], NULL, 10));
}

static FRAME void *read_clock(void *end_ns)
{
    while (now_ns() < *(uint64_t *)end_ns)
        continue;
    return NULL;
}

// Two threads on one CPU preempt each other, mostly inside the vdso.
static FRAME void compete(char **arguments)
{
    uint64_t end_ns = now_ns() + 500 * MS;

    pin_to((int)strtol(arguments[0], NULL, 10));
    pthread_t rival = start_thread(read_clock, &end_ns);
    read_clock(&end_ns);
    join_thread(rival);
}

// Reports where each new function is, and calls it after a line of input.
static FRAME void *generate_code(void *unused)
{
#ifdef __x86_64__
    // push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret
    static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#else
    // stp x29, x30, [sp, -16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 16; ret
    static const uint32_t code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif
    char *page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    require(page != MAP_FAILED, "map a page for code");
    for (char *at = page; at + sizeof(code) <= page + PAGE_BYTES; at += sizeof(code)) {
        memcpy(at, code, sizeof(code));
        __builtin___clear_cache(at, at + sizeof(code));
        report("\"start\": %" PRIuPTR ", \"size\": %zu", (uintptr_t)at, sizeof(code));
        await_line();
        ((void (*)(void (*)(void)))at)(wait_here);
    }
    return unused;
}

static FRAME void compile(char **arguments)
{
    join_thread(start_thread(generate_code, arguments));
}

// LIBRARY...: after a line of input, loads each in turn, calls its g(30), and unloads it.
static FRAME void load_libraries(char **arguments)
{
    report_ready_and_wait();
    for (; *arguments; arguments++) {
        void *library = dlopen(*arguments, RTLD_NOW);

        if (!library)
            errx(1, "%s", dlerror());
        void (*function)(long) = (void (*)(long))dlsym(library, "g");

        function(30);
        report("\"address\": %" PRIuPTR, (uintptr_t)function);
        dlclose(library);
    }
    wait_here();
}

// After a line of input, a child sleeps and exits.
static FRAME void fork_child(char **arguments)
{
    (void)arguments;
    report_ready_and_wait();
    pid_t child = fork();

    require(child >= 0, "fork");
    if (!child) {
        sleep_for(30 * MS);
        _exit(0);
    }
    waitpid(child, NULL, 0);
    report("\"pid\": %d", child);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int least_arguments;
        void (*enter)(char **arguments);
    } situations[] = {
        {"signal", 0, take_signal}, {"recurse", 2, recurse},     {"vdso", 1, compete},
        {"jit", 0, compile},        {"load", 1, load_libraries}, {"fork", 0, fork_child},
    };

    for (size_t i = 0; i < sizeof(situations) / sizeof(*situations); i++) {
        if (argc >= 2 + situations[i].least_arguments && !strcmp(argv[1], situations[i].name)) {
            situations[i].enter(argv + 2);
            return 0;
        }
    }
    errx(2, "usage: framer signal | recurse DEPTH BYTES | vdso CPU | jit | load LIBRARY... | fork");
}

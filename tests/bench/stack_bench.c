// SPDX-License-Identifier: GPL-2.0-or-later
// stack_bench spin MS              runs for so much CPU time in a stack of 13 frames
// stack_bench unwind               prints the nanoseconds to unwind and name that stack, warm
// stack_bench load WORKERS FILE... prints the nanoseconds to load these files' symbols
// stack_bench lines FILE ID OFFSET... prints how many of these frames have a source line
#include <elf.h>
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "debuginfo/debuginfo.h"
#include "debuginfo/reader_process.h"
#include "symbols/elf/arch.h"
#include "symbols/internal.h"
#include "symbols/symbols.h"

#define FRAMES 13
#define COPIES 64
#define COPY_BYTES 8192
#define UNWINDS 200000
#define LOADS 9

static __attribute__((noinline)) void spin(uint64_t ns)
{
    while (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) < ns)
        for (volatile int i = 0; i < 1000000; i++)
            continue;
}

// With spin, main and the three frames that start a program, these make 13.
#define CALLER(name, callee)                                                                       \
    static __attribute__((noinline)) void name(uint64_t ns)                                        \
    {                                                                                              \
        callee(ns);                                                                                \
        __asm__ volatile("");                                                                      \
    }
CALLER(level8, spin)
CALLER(level7, level8)
CALLER(level6, level7)
CALLER(level5, level6)
CALLER(level4, level5)
CALLER(level3, level4)
CALLER(level2, level3)
CALLER(level1, level2)

struct copy {
    uint64_t registers[USER_REGISTER_WORDS];
    uint8_t bytes[COPY_BYTES];
    struct user_stack stack;
};

// Lets the traced child run a little, and copies its stack wherever it then is.
static void take_copy(pid_t child, struct copy *copy)
{
    struct iovec local = {copy->registers, sizeof(copy->registers)};
    struct registers registers = {0};

    ptrace(PTRACE_CONT, child, NULL, NULL);
    usleep(1000);
    ptrace(PTRACE_INTERRUPT, child, NULL, NULL);
    if (waitpid(child, NULL, 0) < 0 || ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS, &local) < 0)
        err(1, "stop the child");
    arch_load_registers(copy->registers, &registers);
    local = (struct iovec){copy->bytes, sizeof(copy->bytes)};
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    struct iovec remote = {(void *)registers.values[ARCH_SP], sizeof(copy->bytes)};
    ssize_t size = process_vm_readv(child, &local, 1, &remote, 1, 0);

    if (size < 0)
        err(1, "copy the child's stack");
    copy->stack = (struct user_stack){copy->registers, copy->bytes, .size = size};
}

static bool resolves_whole(struct space *space, const struct copy *copy)
{
    struct trace *trace = space_unwind(space->symbols, space, &copy->stack);
    struct trace_names names;
    bool whole = trace_names(trace, NAMING_WAIT, &names) && !names.cut && names.count == FRAMES &&
                 !strncmp(names.frames[FRAMES - 1]->name->chars, "spin", 4);

    trace_unref(trace);
    return whole;
}

static uint64_t time_unwinding(pid_t child)
{
    struct symbols *symbols = symbols_create(NULL);
    struct space *space = space_create(symbols, child);
    struct copy *copies = mem_alloc(COPIES, sizeof(*copies));

    if (child < 0 || ptrace(PTRACE_SEIZE, child, NULL, PTRACE_O_EXITKILL) < 0 ||
        space_read_proc(space) < 0)
        err(1, "trace a child");
    for (size_t i = 0, tries = 0; i < COPIES; i += resolves_whole(space, &copies[i])) {
        if (++tries > 1000)
            errx(1, "the child's stack is not the one of %d frames", FRAMES);
        take_copy(child, &copies[i]);
    }
    uint64_t start_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);

    for (size_t i = 0; i < UNWINDS; i++)
        if (!resolves_whole(space, &copies[i % COPIES]))
            errx(1, "a stack changed");
    uint64_t spent_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns;

    free(copies);
    space_destroy(space);
    symbols_destroy(symbols);
    return spent_ns / UNWINDS;
}

static uint64_t time_loading(unsigned workers, char **paths, size_t count)
{
    struct symbols *symbols = symbols_create(&(struct symbols_options){.workers = workers});
    VECTOR(struct module *) modules = {0};
    struct stat status;

    FOR_EACH (path, paths, count) {
        if (stat(*path, &status) < 0)
            err(1, "%s", *path);
        struct mapping mapping = {.device = status.st_dev, .inode = status.st_ino, .path = *path};

        VECTOR_PUSH(&modules, module_cache_get(&symbols->modules, getpid(), &mapping));
    }
    uint64_t start_ns = clock_now_ns();

    VECTOR_FOR_EACH (module, &modules)
        module_load_symbols(*module, false);
    VECTOR_FOR_EACH (module, &modules)
        module_load_symbols(*module, true);
    uint64_t spent_ns = clock_now_ns() - start_ns;

    VECTOR_FOR_EACH (module, &modules)
        if (!module_bytes(*module))
            errx(1, "%s gave no symbols", (*module)->mapping.path);
    VECTOR_FREE(&modules);
    symbols_destroy(symbols);
    return spent_ns;
}

static size_t count_with_lines(struct debuginfo *debuginfo, struct frame fields, char **offsets)
{
    size_t count = 0;

    for (; *offsets; offsets++) {
        fields.offset = strtoull(*offsets, NULL, 16);

        const struct frame *bare = frame_create(fields);
        const struct frame *frame = debuginfo_frame(debuginfo, bare, (struct code_owner){0});

        count += frame->line > 0;
        frame_unref(frame);
        frame_unref(bare);
    }
    return count;
}

static size_t find_lines(char **arguments)
{
    struct debuginfo *debuginfo = debuginfo_create(&(struct reader_settings){.wants_lines = true});
    const struct frame fields = {.name = text_from("f"),
                                 .module = text_from(arguments[0]),
                                 .build_id = text_from(arguments[1])};

    count_with_lines(debuginfo, fields, arguments + 2);
    debuginfo_wait(debuginfo, UINT64_MAX, false);
    return count_with_lines(debuginfo, fields, arguments + 2);
}

int main(int argc, char **argv)
{
    if (!strcmp(argv[0], READER_NAME))
        reader_process_run(argv + 1);
    if (argc == 3 && !strcmp(argv[1], "spin")) {
        level1(strtoull(argv[2], NULL, 10) * NS_PER_MS);
    } else if (argc == 2 && !strcmp(argv[1], "unwind")) {
        pid_t child = fork();

        if (child)
            printf("%llu\n", (unsigned long long)time_unwinding(child));
        else
            level1(10 * NS_PER_S);
    } else if (argc > 3 && !strcmp(argv[1], "load")) {
        for (int i = 0; i < LOADS; i++)
            printf("%llu\n", (unsigned long long)time_loading(strtoul(argv[2], NULL, 10), argv + 3,
                                                              argc - 3));
    } else if (argc > 4 && !strcmp(argv[1], "lines")) {
        printf("%zu\n", find_lines(argv + 2));
    } else {
        errx(
            2,
            "usage: stack_bench spin MS | unwind | load WORKERS FILE... | lines FILE ID OFFSET...");
    }
    return 0;
}

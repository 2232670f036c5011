// SPDX-License-Identifier: GPL-2.0-or-later
// Gets into the situation that its argument names, and there calls getppid(), at which the tests
// stop it.
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

// The asm keeps the call from becoming a jump.
#define FRAME __attribute__((noinline))
#define THEN_RETURN __asm__ volatile("")

void middle(void (*next)(void));

static FRAME void inner(void)
{
    getppid();
    THEN_RETURN;
}

static FRAME void handler(int number)
{
    (void)number;
    inner();
    THEN_RETURN;
}

static FRAME void recurse(int depth) // NOLINT(misc-no-recursion)
{
    if (depth)
        recurse(depth - 1);
    else
        inner();
    THEN_RETURN;
}

// Its frame can only be described by a DWARF expression.
static FRAME void realigned(size_t size)
{
    char aligned[64] __attribute__((aligned(64)));
    char *variable = __builtin_alloca(size);

    inner();
    __asm__ volatile("" : : "r"(aligned), "r"(variable) : "memory");
}

static FRAME void generated(void)
{
#ifdef __x86_64__
    // push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret
    static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#else
    // stp x29, x30, [sp, -16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 16; ret
    static const uint32_t code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif
    char *page = mmap((void *)0x10000000, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);

    memcpy(page, code, sizeof(code));
    __builtin___clear_cache(page, page + sizeof(code));
    ((void (*)(void (*)(void)))page)(inner);
    THEN_RETURN;
}

static void *worker(void *argument)
{
    pause();
    return argument;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    struct timespec now;
    pthread_t thread;

    if (!strcmp(mode, "signal")) {
        signal(SIGUSR1, handler);
        kill(getpid(), SIGUSR1);
    } else if (!strcmp(mode, "deep")) {
        recurse(600);
    } else if (!strcmp(mode, "realigned")) {
        realigned(strlen(argv[0]));
    } else if (!strcmp(mode, "generated")) {
        generated();
    } else if (!strcmp(mode, "clock")) {
        inner();
        clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
        inner();
    } else if (!strcmp(mode, "thread")) {
        pthread_create(&thread, NULL, worker, NULL);
        pthread_exit(NULL);
    } else if (!strcmp(mode, "vfork")) {
        if (!vfork()) // NOLINT(clang-analyzer-security.insecureAPI.vfork)
            _exit(0);
    } else {
        middle(inner);
    }
    return 0;
}

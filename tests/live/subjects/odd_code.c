// SPDX-License-Identifier: GPL-2.0-or-later
// odd_code CASE [paused]: for x86-64. Runs or waits below serve(), in code that is hard to unwind
// or to name. If paused, it first waits for a line.
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, used))
#define MOVED __attribute__((noinline, used, section("moved_text")))
#define PAGE 4096
#define FUNCTION(name, body)                                                                       \
    __asm__(".pushsection .text\n.type " #name ",@function\n" #name ":\n" body "\n.size " #name    \
            ",.-" #name "\n.popsection");                                                          \
    void name(void)
#define SPIN "mov $1000000,%ecx\n1: dec %ecx\njnz 1b\n"

FUNCTION(frameless, SPIN "ret");
FUNCTION(saves_registers, "push %rbp\npush %rbx\nsub $40,%rsp\nxor %ebp,%ebp\n" SPIN
                          "add $40,%rsp\npop %rbx\npop %rbp\nret");
// It returns in a way that no reading of its code can follow, and is entered likewise.
FUNCTION(inscrutable, "lea 2f(%rip),%rax\njmp *%rax\n2:" SPIN "pop %rax\njmp *%rax");
// Its caller's frame pointer is below the stack pointer, as its rules say.
FUNCTION(uses_red_zone,
         ".cfi_startproc\nmov %rbp,-8(%rsp)\n.cfi_offset %rbp,-16\nxor %ebp,%ebp\n" SPIN
         "mov -8(%rsp),%rbp\n.cfi_restore %rbp\nret\n.cfi_endproc");
__asm__(".pushsection moved_text,\"ax\"\n.balign 4096\n.popsection");
extern char __start_moved_text[], __stop_moved_text[]; // NOLINT(bugprone-reserved-identifier)

static KEPT void doze(void)
{
    nanosleep(&(struct timespec){0, 100000000}, NULL);
}

static KEPT void large_frame(void)
{
    char buffer[200000];

    __asm__ volatile("" : : "r"(buffer) : "memory");
    doze();
}

static KEPT void *call_large_frame(void *unused)
{
    large_frame();
    return unused;
}

static KEPT void large_frame_in_thread(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, call_large_frame, NULL);
    pthread_join(thread, NULL);
}

static KEPT void spin_in_large_frame(void)
{
    char buffer[200000];

    __asm__ volatile("" : : "r"(buffer) : "memory");
    frameless();
}

static KEPT void call_stubs(void)
{
    for (int i = 0; i < 100000; i++)
        __asm__ volatile("" : : "r"(labs(i)));
}

static KEPT void send(void)
{
    usleep(100000);
}

static MOVED void moved(void)
{
    doze();
}

// As servers do to get huge pages.
static void move_text(void)
{
    size_t size = (__stop_moved_text - __start_moved_text + PAGE - 1) / PAGE * PAGE;
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    memcpy(copy, __start_moved_text, size);
    memcpy(mmap(__start_moved_text, size, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
           copy, size);
    mprotect(__start_moved_text, size, PROT_READ | PROT_EXEC);
}

static void (*generated)(void (*)(void));

static KEPT void call_generated(void)
{
    generated(doze);
}

// push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret
static void generate_in_deleted_file(void)
{
    static const char code[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
    int fd = open("code-cache", O_RDWR | O_CREAT, 0600);
    char path[32];

    if (write(fd, code, sizeof(code)) < 0 || unlink("code-cache"))
        exit(1);
    generated = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

    FILE *map = fopen(path, "w");
    fprintf(map, "%lx %zx compiled_query\n", (unsigned long)generated, sizeof(code));
    fclose(map);
}

static KEPT void serve(void (*work)(void))
{
    // Its rules need its frame pointer, whatever the compiler's flags.
    __asm__ volatile("" : : "r"(__builtin_alloca((size_t)work % 16 + 1)) : "memory");
    work();
}

int main(int argc, char **argv)
{
#define CASE(name)                                                                                 \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*work)(void);
    } cases[] = {CASE(frameless),
                 CASE(saves_registers),
                 CASE(inscrutable),
                 CASE(uses_red_zone),
                 CASE(large_frame),
                 CASE(large_frame_in_thread),
                 CASE(spin_in_large_frame),
                 CASE(call_stubs),
                 CASE(send),
                 CASE(moved),
                 CASE(call_generated)};

    for (size_t i = 0; argc > 1 && i < sizeof(cases) / sizeof(*cases); i++) {
        if (strcmp(argv[1], cases[i].name) != 0)
            continue;
        if (argc > 2 && (puts("{}") < 0 || fflush(stdout) || getchar() < 0))
            return 1;
        if (cases[i].work == moved)
            move_text();
        if (cases[i].work == call_generated)
            generate_in_deleted_file();
        puts("{}");
        fflush(stdout);
        for (;;)
            serve(cases[i].work);
    }
    return 2;
}

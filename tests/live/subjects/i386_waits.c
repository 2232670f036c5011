// SPDX-License-Identifier: GPL-2.0-or-later
// A 32-bit program that needs no 32-bit C library. It makes the one wait that WAIT names, with the
// calls and the mutex of i386's glibc.
#if defined(__i386__) && defined(WAIT)
// The note by which glibc marks its programs.
__asm__(".pushsection .note.ABI-tag, \"a\", @note\n"
        ".balign 4\n.long 4, 16, 1\n.asciz \"GNU\"\n.long 0, 3, 2, 0\n.popsection");

enum {
    READ = 3,
    WRITE = 4,
    GETPID = 20,
    PIPE = 42,
    SOCKETCALL = 102,
    NANOSLEEP = 162,
    POLL = 168,
    FUTEX = 240
};
enum {
    SOCKET = 1,
    BIND = 2,
    CONNECT = 3,
    LISTEN = 4,
    ACCEPT = 5,
    RECV = 10
};

static long call(long number, long first, long second, long third, long fourth)
{
    __asm__ volatile("int $0x80"
                     : "+a"(number)
                     : "b"(first), "c"(second), "d"(third), "S"(fourth)
                     : "memory");
    return number;
}

static long on_socket(long number, long first, long second, long third)
{
    return call(SOCKETCALL, number, (long)(long[]){first, second, third, 0}, 0, 0);
}

static char bytes[1 << 17];
static int ends[2];
static const long long_time[] = {600, 0};
// An abstract unix socket, which its pid makes unique.
static struct {
    short family;
    char name[2];
    long pid;
} address = {1, {0, 'w'}, 0};

static long listener(void)
{
    long fd = on_socket(SOCKET, 1, 1, 0);

    address.pid = call(GETPID, 0, 0, 0, 0);
    on_socket(BIND, fd, (long)&address, sizeof(address));
    on_socket(LISTEN, fd, 1, 0);
    return fd;
}

static long client(void)
{
    long fd = on_socket(SOCKET, 1, 1, 0);

    listener();
    on_socket(CONNECT, fd, (long)&address, sizeof(address));
    call(WRITE, fd, (long)"?", 1, 0);
    return fd;
}

// Held by this thread itself: the lock, a count, the owner, the kind and the number of users.
static long held_mutex(void)
{
    static long mutex[] = {2, 0, 0, 0, 1};

    mutex[2] = call(GETPID, 0, 0, 0, 0);
    return (long)mutex;
}

#define mutex() call(FUTEX, held_mutex(), 128, 2, (long)long_time)
#define sleep() call(NANOSLEEP, (long)long_time, 0, 0, 0)
#define empty_pipe() call(READ, ends[0], (long)bytes, 1, 0)
#define full_pipe() while (call(WRITE, ends[1], (long)bytes, sizeof(bytes), 0) > 0)
#define accept() on_socket(ACCEPT, listener(), 0, 0)
#define reply() on_socket(RECV, client(), (long)bytes, 1)
#define polled_reply() call(POLL, (long)(long[]){client(), 1}, 1, 600000, 0)

void _start(void)
{
    call(PIPE, (long)ends, 0, 0, 0);
    call(WRITE, 1, (long)"{}\n", 3, 0);
    WAIT();
    __builtin_trap();
}
#endif

// SPDX-License-Identifier: GPL-2.0-or-later
#include <arpa/inet.h>
#include <linux/futex.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/mem.h"
#include "runtimes/futex.h"
#include "tests/unit/unit.h"
#include "verdicts/syscalls.h"

// A literal with NULs in it, as a pointer and a length.
#define BYTES(literal) literal, sizeof(literal) - 1

static struct call file_call(unsigned mode, bool whole, const char *path, size_t length)
{
    struct call call = {.number = SYS_read, .has_file = true, .file_inode = 77};

    call.file_mode = (__u16)mode;
    call.path = (struct reversed_path){.length = (__u16)length, .whole = whole};
    memcpy(call.path.bytes, path, length);
    return call;
}

static void check_target(struct call call, enum target_kind kind, const char *expected)
{
    char name[TARGET_NAME_BYTES];

    assert_int_equal(call_target_kind(&call), kind);
    assert_true(call_name_target(&call, name));
    assert_string_equal(name, expected);
}

static void calls_have_kinds(void **state)
{
    (void)state;
    assert_int_equal(call_kind_of(&(struct call){.number = SYS_fdatasync}), CALL_SYNC);
    assert_int_equal(call_kind_of(&(struct call){.number = SYS_getpid}), CALL_OTHER);
    assert_int_equal(call_kind_of(&(struct call){.number = -1}), CALL_OTHER);
    assert_int_equal(call_kind_of(&(struct call){.number = SYSTEM_CALLS}), CALL_OTHER);
}

static void a_poll_on_nothing_is_a_sleep(void **state)
{
    (void)state;
    assert_int_equal(call_kind_of(&(struct call){SYS_ppoll, .arguments = {8, 1, 0}}), CALL_POLL);
    assert_int_equal(call_kind_of(&(struct call){SYS_ppoll, .arguments = {0, 0, 8}}), CALL_SLEEP);
    assert_int_equal(call_kind_of(&(struct call){SYS_ppoll, .arguments = {0}}), CALL_SIGNAL);
    assert_int_equal(call_kind_of(&(struct call){SYS_pselect6, .arguments = {0}}), CALL_SLEEP);
    assert_int_equal(call_kind_of(&(struct call){SYS_pselect6, .arguments = {4, 8}}), CALL_POLL);
    assert_int_equal(call_kind_of(&(struct call){SYS_epoll_pwait, .arguments = {0, 8, 1}}),
                     CALL_POLL);
}

static void files_are_named_by_path(void **state)
{
    (void)state;
    check_target(file_call(S_IFREG, true, BYTES("c\0b\0a\0")), TARGET_FILE, "/a/b/c");
    check_target(file_call(S_IFREG, false, BYTES("c\0b\0")), TARGET_FILE, ".../b/c");
    check_target(file_call(S_IFDIR, true, BYTES("")), TARGET_FILE, "/");
    check_target(file_call(S_IFIFO, false, BYTES("\0")), TARGET_PIPE, "pipe:[77]");
    check_target(file_call(S_IFIFO, true, BYTES("fifo\0run\0")), TARGET_PIPE, "/run/fifo");
    check_target(file_call(0, false, BYTES("[eventfd]\0")), TARGET_DEVICE, "[eventfd]");
}

static void a_name_that_was_cut_says_so(void **state)
{
    (void)state;
    struct reversed_path path = {.length = PATH_COMPONENT_BYTES};
    char name[TARGET_NAME_BYTES];

    memset(path.bytes, 'x', PATH_COMPONENT_BYTES - 1);
    path_unreverse(&path, name);
    assert_memory_equal(name, ".../xx", 6);
    assert_string_equal(name + strlen(name) - 4, "x...");
}

static void any_path_fits_its_room(void **state)
{
    (void)state;
    uint64_t seed = 1;

    for (int round = 0; round < 2000; round++) {
        struct reversed_path path = {.length = (__u16)random_below(&seed, 300), .whole = round % 2};
        uint64_t nul_rarity = 1 + random_below(&seed, 200);
        char name[TARGET_NAME_BYTES];

        FOR_EACH (byte, path.bytes, sizeof(path.bytes))
            *byte = random_below(&seed, nul_rarity) ? 'x' : '\0';
        path_unreverse(&path, name);
        // Each NUL has become a slash.
        assert_int_equal(strlen(name),
                         MAX(MIN(path.length, sizeof(path.bytes)) + (path.whole ? 0 : 3), 1));
    }
}

static struct call socket_call(int family, __u16 local_port, const char *peer, __u16 peer_port)
{
    struct call call = file_call(S_IFSOCK, false, BYTES(""));

    call.socket = (struct socket_ends){(__u16)family, local_port, peer_port, {0}};
    inet_pton(family, peer, call.socket.peer_address);
    return call;
}

static void sockets_are_named_by_peer(void **state)
{
    (void)state;
    struct call abstract = file_call(S_IFSOCK, false, BYTES("\0bus"));

    check_target(socket_call(AF_INET, 40000, "192.0.2.1", 5432), TARGET_CLIENT_SOCKET,
                 "192.0.2.1:5432");
    check_target(socket_call(AF_INET6, 443, "2001:db8::1", 40000), TARGET_SOCKET,
                 "[2001:db8::1]:40000");
    check_target(socket_call(AF_INET, 80, "0.0.0.0", 0), TARGET_SOCKET, "*:80");
    check_target(socket_call(AF_UNIX, 0, "", 1), TARGET_SOCKET, "socket:[77]");
    abstract.socket = (struct socket_ends){.family = AF_UNIX, .peer_port = 1};
    check_target(abstract, TARGET_CLIENT_SOCKET, "@bus");
}

static enum target_kind futex_kind(unsigned operation, unsigned value)
{
    return call_target_kind(&(struct call){SYS_futex, .arguments = {8, operation, value}});
}

static void futexes_are_told_apart_by_operation_and_value(void **state)
{
    (void)state;
    unsigned shared_wait = FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME;

    assert_int_equal(futex_kind(FUTEX_WAIT_PRIVATE, 2), TARGET_MUTEX);
    assert_int_equal(futex_kind(FUTEX_WAIT_PRIVATE, 0), TARGET_FUTEX);
    assert_int_equal(futex_kind(FUTEX_WAIT_PRIVATE, UINT32_MAX), TARGET_FUTEX);
    assert_int_equal(futex_kind(FUTEX_LOCK_PI_PRIVATE, 0), TARGET_MUTEX);
    assert_int_equal(futex_kind(shared_wait, FUTEX_WAITERS | 4711), TARGET_MUTEX);
    assert_int_equal(futex_kind(shared_wait, 4711), TARGET_THREAD);
    assert_int_equal(futex_kind(shared_wait, 3), TARGET_FUTEX);

    struct call timed = {SYS_futex, .arguments = {8, FUTEX_WAIT_BITSET_PRIVATE, 2, 4096},
                         .has_futex_words = true, .futex_words = {2, 0, 4711, 1}};
    assert_int_equal(call_target_kind(&timed), TARGET_MUTEX);
    memset(timed.futex_words, 0, sizeof(timed.futex_words));
    assert_int_equal(call_target_kind(&timed), TARGET_MUTEX);
    timed.futex_words[0] = 2;
    assert_int_equal(call_target_kind(&timed), TARGET_FUTEX);
}

static int32_t owner_in(const void *lock)
{
    struct call call = {SYS_futex, .has_futex_words = true, .arguments = {8, FUTEX_WAIT, 2}};

    memcpy(call.futex_words, lock, sizeof(call.futex_words));
    return glibc_mutex_owner(&call);
}

static void the_owner_is_read_from_a_real_mutex(void **state)
{
    (void)state;
    pthread_mutex_t mutexes[] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
                                 PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP};

    FOR_EACH (mutex, mutexes, ARRAY_LEN(mutexes)) {
        pthread_mutex_lock(mutex);
        assert_int_equal(owner_in(mutex), gettid());
        pthread_mutex_unlock(mutex);
        assert_int_equal(owner_in(mutex), 0);
    }
    assert_int_equal(owner_in((uint32_t[]){2, 0, 4711, 0, 0}), 0);
    assert_int_equal(owner_in((uint32_t[]){2, 0, 4711, 1, 0x7f00}), 0);
}

static const char *line_of(const char *memory, size_t copied, uint32_t argument_bytes,
                           char out[COMMAND_LINE_BYTES + 1])
{
    struct capture *capture = NEW(struct capture);

    memcpy(capture->command, memory, copied);
    capture->command_bytes = (__u16)copied;
    capture->argument_bytes = argument_bytes;
    out[command_line_of(capture, out)] = '\0';
    free(capture);
    return out;
}

static void command_lines_leave_out_the_environment(void **state)
{
    (void)state;
    char out[COMMAND_LINE_BYTES + 1];

    assert_string_equal(line_of(BYTES("ls\0-l\0KEY=1\0"), 6, out), "ls -l");
    assert_string_equal(line_of(BYTES("db\0\0\0\0KEY=1\0"), 6, out), "db");
    assert_string_equal(line_of(BYTES("db: a long title\0KEY=1\0"), 6, out), "db: a long title");
    assert_string_equal(line_of(BYTES("KEY=1\0"), 0, out), "");
    assert_string_equal(line_of(BYTES(""), 6, out), "");
}

static void a_command_line_that_was_cut_says_so(void **state)
{
    (void)state;
    char memory[COMMAND_LINE_BYTES] = "title";
    char out[COMMAND_LINE_BYTES + 1];

    assert_string_equal(line_of(memory, sizeof(memory), 1000, out), "title");
    memset(memory, 'x', sizeof(memory));
    assert_string_equal(line_of(memory, sizeof(memory), 1000, out) + sizeof(memory) - 4, "x...");
    memory[sizeof(memory) - 1] = '\0';
    assert_null(strchr(line_of(memory, sizeof(memory), sizeof(memory), out), '.'));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_have_kinds),
        cmocka_unit_test(a_poll_on_nothing_is_a_sleep),
        cmocka_unit_test(files_are_named_by_path),
        cmocka_unit_test(a_name_that_was_cut_says_so),
        cmocka_unit_test(any_path_fits_its_room),
        cmocka_unit_test(sockets_are_named_by_peer),
        cmocka_unit_test(futexes_are_told_apart_by_operation_and_value),
        cmocka_unit_test(the_owner_is_read_from_a_real_mutex),
        cmocka_unit_test(command_lines_leave_out_the_environment),
        cmocka_unit_test(a_command_line_that_was_cut_says_so),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

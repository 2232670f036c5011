// SPDX-License-Identifier: GPL-2.0-or-later
#include "process/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/kernel_abi.h"
#include "base/mem.h"
#include "process/message.h"
#include "process/privilege.h"

#define CHUNK_BYTES 65536

// Returns how many bytes were not written.
static size_t write_all(int fd, const char *bytes, size_t size)
{
    for (ssize_t written; size && (written = write(fd, bytes, size)) > 0; size -= written)
        bytes += written;
    return size;
}

// Returns the bytes read, 0 at the end. It reads on when writing fails, and counts that in *lost.
static size_t copy_chunk(int from, int to, uint64_t *lost)
{
    char chunk[CHUNK_BYTES];
    ssize_t size = read(from, chunk, sizeof(chunk));

    if (size <= 0)
        return 0;
    *lost += write_all(to, chunk, size);
    return size;
}

static int open_spool(void)
{
    const char *directory = getenv("TMPDIR");
    int fd = open(directory ? directory : "/var/tmp", O_TMPFILE | O_EXCL | O_RDWR, 0600);

    return fd >= 0 ? fd : memfd_create("perftop-output", 0);
}

static _Noreturn void run_relay(int output, int control)
{
    // It ends when the command's output does, whatever the terminal sends.
    static const int ignored[] = {SIGINT,  SIGQUIT, SIGTERM, SIGHUP,
                                  SIGPIPE, SIGTSTP, SIGTTOU, SIGXFSZ};
    struct pollfd watched[] = {{.fd = output, .events = POLLIN}, {.fd = control, .events = POLLIN}};
    int spool = open_spool();
    uint64_t lost = 0;
    uint64_t unseen = 0;
    int pending = 0;

    FOR_EACH (number, ignored, ARRAY_LEN(ignored))
        signal(*number, SIG_IGN);
    while (poll(watched, ARRAY_LEN(watched), -1) < 0 || !watched[1].revents)
        if (watched[0].revents && !copy_chunk(output, spool, &lost))
            watched[0].fd = -1;

    lseek(spool, 0, SEEK_SET);
    while (copy_chunk(spool, STDOUT_FILENO, &unseen)) {
    }
    close(spool);
    if (lost)
        message_print("%" PRIu64 " bytes of the command's output were lost, since the disk was "
                      "full; set TMPDIR to a larger one",
                      lost);
    ioctl(output, FIONREAD, &pending);
    for (size_t size = 1; pending > 0 && size; pending -= (int)size)
        size = copy_chunk(output, STDOUT_FILENO, &unseen);
    close(control);
    while (copy_chunk(output, STDOUT_FILENO, &unseen)) {
    }
    _exit(0);
}

int relay_start(struct relay *relay)
{
    int data[2] = {-1, -1};
    int control[2] = {-1, -1};
    pid_t pid = -1;

    if (!pipe2(data, O_CLOEXEC) && !socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, control))
        pid = fork();
    if (pid == 0) {
        // Holding perftop's files would keep their locks after it was killed.
        syscall(SYS_close_range, STDERR_FILENO + 1, MIN(data[0], control[1]) - 1, 0);
        syscall(SYS_close_range, MIN(data[0], control[1]) + 1, MAX(data[0], control[1]) - 1, 0);
        syscall(SYS_close_range, MAX(data[0], control[1]) + 1, ~0U, 0);
        // It lives as long as the command, which may be longer than perftop.
        privilege_return_to_user();
        run_relay(data[0], control[1]);
    }

    int result = pid < 0 ? -errno : 0;

    close(data[0]);
    close(control[1]);
    if (result) {
        close(data[1]);
        close(control[0]);
        return result;
    }
    *relay = (struct relay){.input = data[1], .control = control[0]};
    return 0;
}

void relay_end(struct relay *relay)
{
    char unused;

    if (relay->control < 0)
        return;
    shutdown(relay->control, SHUT_WR);
    (void)!TEMP_FAILURE_RETRY(read(relay->control, &unused, 1));
    close(relay->control);
    relay->control = -1;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/term/restore.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "base/mem.h"

// A terminal that takes no output, as over a dead link, must not keep the process alive.
#define PATIENCE_MS 200
#define HANDLER_STACK_BYTES 65536

// All others end the process.
static const int harmless_signals[] = {SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN,
                                       SIGTTOU, SIGURG,  SIGWINCH};

// A signal handler can reach nothing but a global.
static struct {
    atomic_bool armed; // a handler may run on another thread than the screen
    int fd;
    int discard_fd; // /dev/null; 0 until the first time
    bool has_modes;
    struct termios modes;
    char sequences[256];
    size_t length;
    char stack[HANDLER_STACK_BYTES];
} saved; // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

bool restore_in_background(void)
{
    pid_t foreground = tcgetpgrp(saved.fd);

    return foreground > 0 && foreground != getpgrp();
}

void restore_resume_output(void)
{
    // Linux lets TCOON undo only a TCOOFF, but that then covers Ctrl-S too.
    if (saved.armed && !restore_in_background() && !tcflow(saved.fd, TCOOFF))
        tcflow(saved.fd, TCOON);
}

void restore_now(void)
{
    if (!saved.armed || restore_in_background())
        return;
    restore_resume_output();

    // The thread that draws goes on until the process ends, and must not write after this.
    int terminal = dup(STDOUT_FILENO);
    if (terminal < 0 || dup2(saved.discard_fd, STDOUT_FILENO) < 0)
        terminal = STDOUT_FILENO;
    saved.armed = false;
    if (saved.has_modes)
        tcsetattr(saved.fd, TCSANOW, &saved.modes);
    if (poll(&(struct pollfd){.fd = terminal, .events = POLLOUT}, 1, PATIENCE_MS) > 0)
        (void)!write(terminal, saved.sequences, saved.length);
}

static void restore_and_die(int number)
{
    restore_now();
    raise(number);
}

static bool is_fatal(int number)
{
    FOR_EACH (harmless, harmless_signals, ARRAY_LEN(harmless_signals))
        if (*harmless == number)
            return false;
    return true;
}

static void replace_handlers(void (*from)(int), void (*to)(int))
{
    for (int number = 1; number <= SIGRTMAX; number++) {
        struct sigaction action = {.sa_handler = to, .sa_flags = (int)SA_RESETHAND | SA_ONSTACK};
        struct sigaction old;

        if (is_fatal(number) && !sigaction(number, NULL, &old) && old.sa_handler == from)
            sigaction(number, &action, NULL);
    }
}

// After a stack overflow, the handler has no other.
static void provide_stack(void)
{
    stack_t old;

    if (!sigaltstack(NULL, &old) && old.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = saved.stack, .ss_size = sizeof(saved.stack)}, NULL);
}

void restore_arm(int fd)
{
    saved.fd = fd;
    saved.has_modes = !tcgetattr(fd, &saved.modes);
    saved.length = 0;
    saved.armed = true;
    if (!saved.discard_fd) {
        saved.discard_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
        // curses exits by itself when it runs out of memory.
        atexit(restore_now);
    }
    provide_stack();
    replace_handlers(SIG_DFL, restore_and_die);
}

void restore_add(const char *sequence)
{
    // terminfo asks for a delay with "$<...>", which is not for the terminal to see.
    const char *delay = sequence ? strstr(sequence, "$<") : NULL;
    size_t length = delay ? (size_t)(delay - sequence) : sequence ? strlen(sequence) : 0;

    if (length && length <= sizeof(saved.sequences) - saved.length) {
        memcpy(saved.sequences + saved.length, sequence, length);
        saved.length += length;
    }
}

void restore_disarm(void)
{
    saved.armed = false;
    replace_handlers(restore_and_die, SIG_DFL);
}

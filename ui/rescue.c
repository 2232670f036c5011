// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/rescue.h"

#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "base/mem.h"

static const int fatal_signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGILL,    SIGTRAP, SIGABRT, SIGBUS,
                                    SIGFPE,  SIGUSR1, SIGSEGV, SIGUSR2,   SIGPIPE, SIGALRM, SIGTERM,
                                    SIGXCPU, SIGXFSZ, SIGPROF, SIGVTALRM, SIGIO,   SIGPWR,  SIGSYS};

// A signal handler can reach nothing but a global.
static struct {
    int fd;
    bool has_modes;
    struct termios modes;
    char sequences[256];
    size_t length;
} saved; // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

static void restore_and_die(int number)
{
    if (saved.has_modes)
        tcsetattr(saved.fd, TCSANOW, &saved.modes);

    ssize_t written = write(STDOUT_FILENO, saved.sequences, saved.length);
    (void)written;
    raise(number);
}

static void replace_handlers(void (*from)(int), void (*to)(int))
{
    FOR_EACH (number, fatal_signals, ARRAY_LEN(fatal_signals)) {
        struct sigaction action = {.sa_handler = to, .sa_flags = (int)SA_RESETHAND};
        struct sigaction old;

        if (!sigaction(*number, NULL, &old) && old.sa_handler == from)
            sigaction(*number, &action, NULL);
    }
}

void rescue_arm(int fd)
{
    saved.fd = fd;
    saved.has_modes = !tcgetattr(fd, &saved.modes);
    saved.length = 0;
    replace_handlers(SIG_DFL, restore_and_die);
}

void rescue_add(const char *sequence)
{
    // terminfo asks for a delay with "$<...>", which is not for the terminal to see.
    const char *delay = sequence ? strstr(sequence, "$<") : NULL;
    size_t length = delay ? (size_t)(delay - sequence) : sequence ? strlen(sequence) : 0;

    if (length && length <= sizeof(saved.sequences) - saved.length) {
        memcpy(saved.sequences + saved.length, sequence, length);
        saved.length += length;
    }
}

void rescue_disarm(void)
{
    replace_handlers(restore_and_die, SIG_DFL);
}

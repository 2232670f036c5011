// SPDX-License-Identifier: GPL-2.0-or-later
#include "cmd/message.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/printable.h"

#define LINE_BYTES 1024

void message_print(const char *format, ...)
{
    char raw[LINE_BYTES];
    char safe[LINE_BYTES];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(raw, sizeof(raw), format, arguments);
    va_end(arguments);
    printable_copy(safe, sizeof(safe), raw, INT_MAX);
    fprintf(stderr, "perftop: %s\n", safe);
}

int message_fail(const struct error *error, int status)
{
    message_print("%s", error->message);
    return status;
}

// Never closed, since a thread that a target holds up may outlive the run.
static FILE *held;
static char *held_text;
static size_t held_size;

FILE *message_diagnostics(bool under_screen)
{
    if (!held && under_screen && isatty(STDERR_FILENO))
        held = open_memstream(&held_text, &held_size);
    return held ? held : stderr;
}

void message_release_diagnostics(void)
{
    if (!held)
        return;
    flockfile(held);
    fflush(held);
    fwrite(held_text, 1, held_size, stderr);
    funlockfile(held);
}

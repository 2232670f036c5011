// SPDX-License-Identifier: GPL-2.0-or-later
// How wide a line of text may be where perftop is free to shorten it.
#pragma once

#include <stdio.h>
#include <sys/ioctl.h>

#define USUAL_LINE_WIDTH 130 // unless a terminal says otherwise

static inline int line_width(FILE *out)
{
    struct winsize size;

    return ioctl(fileno(out), TIOCGWINSZ, &size) || !size.ws_col ? USUAL_LINE_WIDTH : size.ws_col;
}

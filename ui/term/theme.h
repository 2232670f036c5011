// SPDX-License-Identifier: GPL-2.0-or-later
// The colours of the styles. Green runs, amber is queued, red is stalled, blue only waits, and
// magenta is the kernel's.
#pragma once

#include "ui/term/grid.h"

enum theme {
    THEME_AUTO,  // middle tones, which read on any background
    THEME_DARK,  // the terminal's own eight colours
    THEME_LIGHT, // darker tones
    THEME_MONO,
    THEME_COUNT,
};

enum emphasis {
    EMPHASIS_BOLD = 1 << 0,
    EMPHASIS_DIM = 1 << 1,
    EMPHASIS_UNDERLINE = 1 << 2,
    EMPHASIS_REVERSE = 1 << 3,
};

// A colour is a terminal's number for it, or -1 for the terminal's own.
struct look {
    short foreground;
    short background;
    unsigned emphasis;
};

const char *theme_name(enum theme theme);
// THEME_AUTO and THEME_LIGHT need 256 colours.
struct look theme_look(enum theme theme, enum style style);

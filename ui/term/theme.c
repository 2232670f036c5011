// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/term/theme.h"

enum tint {
    OWN,
    BLACK,
    WHITE,
    GREY,
    RED,
    GREEN,
    AMBER,
    BLUE,
    MAGENTA,
    CYAN,
    // Backgrounds for black text, each with a second shade.
    PALE_GREY,
    PALE_CYAN,
    PALE_RED,
    PALE_GREEN = PALE_RED + 2,
    PALE_AMBER = PALE_GREEN + 2,
    PALE_BLUE = PALE_AMBER + 2,
    PALE_MAGENTA = PALE_BLUE + 2,
    TINT_COUNT = PALE_MAGENTA + 2,
};

// clang-format off
static const short palettes[THEME_MONO][TINT_COUNT] = {
    [THEME_AUTO] =  {-1, 16, 231, 244, 167, 34, 172, 68, 134, 31,
                     252, 116, 210, 217, 114, 151, 221, 223, 111, 153, 176, 183},
    [THEME_DARK] =  {-1, 0, 7, -1, 1, 2, 3, 4, 5, 6,
                     7, 6, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5},
    [THEME_LIGHT] = {-1, 16, 231, 242, 160, 28, 130, 25, 90, 24,
                     252, 116, 210, 217, 114, 151, 221, 223, 111, 153, 176, 183},
};

#define BOLD EMPHASIS_BOLD
#define DIM EMPHASIS_DIM
#define LINE EMPHASIS_UNDERLINE
#define REVERSE EMPHASIS_REVERSE
#define FRAME(style, tint) [style] = {BLACK, tint, 0, LINE}, [(style) + 1] = {BLACK, (tint) + 1, 0, LINE}

static const struct {
    enum tint foreground;
    enum tint background;
    unsigned with_colour;
    unsigned without;
} looks[STYLE_COUNT] = {
    [STYLE_PLAIN] = {OWN, OWN, 0, 0},
    [STYLE_DIM] = {GREY, OWN, 0, DIM},
    [STYLE_STRONG] = {OWN, OWN, BOLD, BOLD},
    [STYLE_ACCENT] = {CYAN, OWN, BOLD, BOLD},
    [STYLE_WARNING] = {OWN, OWN, BOLD, BOLD},
    [STYLE_ALARM] = {RED, OWN, BOLD, BOLD},
    [STYLE_RUN] = {GREEN, OWN, 0, 0},
    [STYLE_QUEUED] = {AMBER, OWN, 0, 0},
    [STYLE_BLOCKED] = {BLUE, OWN, 0, 0},
    [STYLE_STALLED] = {RED, OWN, 0, BOLD},
    [STYLE_OTHER] = {GREY, OWN, 0, DIM},
    [STYLE_KERNEL] = {MAGENTA, OWN, 0, 0},
    [STYLE_HEADING] = {BLACK, PALE_GREY, 0, LINE},
    [STYLE_SORTED] = {BLACK, PALE_CYAN, 0, REVERSE | BOLD},
    [STYLE_SELECTED] = {BLACK, PALE_CYAN, 0, REVERSE},
    [STYLE_BADGE] = {OWN, OWN, REVERSE | BOLD, REVERSE},
    FRAME(STYLE_FRAME_BLOCKED, PALE_BLUE),
    FRAME(STYLE_FRAME_STALLED, PALE_RED),
    FRAME(STYLE_FRAME_QUEUED, PALE_AMBER),
    FRAME(STYLE_FRAME_RUN, PALE_GREEN),
    FRAME(STYLE_FRAME_KERNEL, PALE_MAGENTA),
    [STYLE_FRAME_IDLE] = {GREY, OWN, LINE, DIM | LINE},
    [STYLE_FRAME_IDLE_KERNEL] = {MAGENTA, OWN, LINE, DIM | LINE},
    [STYLE_FRAME_MATCH] = {OWN, OWN, REVERSE | BOLD, BOLD | LINE},
};
// clang-format on

const char *theme_name(enum theme theme)
{
    static const char *const names[THEME_COUNT] = {"auto", "dark", "light", "mono"};

    return names[theme];
}

struct look theme_look(enum theme theme, enum style style)
{
    enum tint foreground = looks[style].foreground, background = looks[style].background;

    if (theme == THEME_MONO)
        return (struct look){-1, -1, looks[style].without};

    struct look look = {palettes[theme][foreground], palettes[theme][background],
                        looks[style].with_colour};
    if (theme != THEME_DARK)
        return look;
    // Among eight colours there is no grey, and red, blue and magenta are dark.
    if (foreground == GREY)
        look.emphasis |= DIM;
    if (look.background == palettes[theme][RED] || look.background == palettes[theme][BLUE] ||
        look.background == palettes[theme][MAGENTA])
        look.foreground = palettes[theme][WHITE];
    if (foreground == BLUE || look.foreground == palettes[theme][WHITE])
        look.emphasis |= BOLD;
    return look;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/term/terminal.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <signal.h>
#include <string.h>
#include <term.h>
#include <unistd.h>

#include "base/mem.h"
#include "ui/term/job_control.h"
#include "ui/term/restore.h"

#define FALLBACK_TYPE "vt100" // which every terminal of today understands
#define ESCAPE_DELAY_MS 25
#define MAX_SIDE 2048

struct terminal {
    FILE *input;
    SCREEN *screen;
    bool has_colour;
    enum theme theme; // that is in force
    attr_t attributes[STYLE_COUNT];
    struct grid grid;
    struct grid shown;
};

// With each key, what terminals send for it when their description is wrong or is the fallback.
static const struct {
    int code;
    int key;
    const char *sequences[4];
} keys[] = {
    {KEY_UP, INPUT_UP, {"\033[A", "\033OA"}},
    {KEY_DOWN, INPUT_DOWN, {"\033[B", "\033OB"}},
    {KEY_RIGHT, INPUT_RIGHT, {"\033[C", "\033OC"}},
    {KEY_LEFT, INPUT_LEFT, {"\033[D", "\033OD"}},
    {KEY_PPAGE, INPUT_PAGE_UP, {"\033[5~"}},
    {KEY_NPAGE, INPUT_PAGE_DOWN, {"\033[6~"}},
    {KEY_HOME, INPUT_HOME, {"\033[H", "\033OH", "\033[1~", "\033[7~"}},
    {KEY_END, INPUT_END, {"\033[F", "\033OF", "\033[4~", "\033[8~"}},
    {KEY_BTAB, INPUT_BACK_TAB, {"\033[Z"}},
    {KEY_F(1), INPUT_F1, {"\033OP", "\033[11~"}},
    {KEY_F(2), INPUT_F2, {"\033OQ", "\033[12~"}},
    {KEY_F(3), INPUT_F3, {"\033OR", "\033[13~"}},
    {KEY_F(4), INPUT_F4, {"\033OS", "\033[14~"}},
    {KEY_F(5), INPUT_F5, {"\033[15~"}},
    {KEY_F(6), INPUT_F6, {"\033[17~"}},
    {KEY_F(7), INPUT_F7, {"\033[18~"}},
    {KEY_F(8), INPUT_F8, {"\033[19~"}},
    {KEY_F(9), INPUT_F9, {"\033[20~"}},
    {KEY_F(10), INPUT_F10, {"\033[21~"}},
    {KEY_BACKSPACE, INPUT_BACKSPACE, {NULL}},
    {0x7f, INPUT_BACKSPACE, {NULL}},
    {'\b', INPUT_BACKSPACE, {NULL}},
    {KEY_ENTER, INPUT_ENTER, {NULL}},
    {'\r', INPUT_ENTER, {NULL}},
    {KEY_RESIZE, INPUT_RESIZE, {NULL}},
};

// NULL if the terminal lacks it.
static const char *capability(const char *name)
{
    const char *value = tigetstr(name);

    return (intptr_t)value == -1 ? NULL : value;
}

// -ENOENT if terminfo does not know the type, and -ENOTTY if it cannot place its cursor.
static int probe_type(const char *type)
{
    int status;

    if (!type || !*type)
        return -ENOENT;
    if (setupterm(type, STDOUT_FILENO, &status) == ERR)
        return status == 1 ? -ENOTTY : -ENOENT;

    bool usable = capability("cup");
    del_curterm(cur_term);
    return usable ? 0 : -ENOTTY;
}

static int choose_type(const char **type, struct error *error)
{
    const char *named = getenv("TERM");
    int result = probe_type(named);

    *type = named;
    if (result == -ENOTTY)
        return error_set(
            error, result,
            "a terminal of type '%s' cannot show the screen; set TERM=xterm, or use -b", named);
    if (result < 0 && probe_type(*type = FALLBACK_TYPE) < 0)
        return error_set(error, result,
                         "terminfo knows neither TERM='%s' nor " FALLBACK_TYPE
                         "; install ncurses-base, or use -b",
                         named ? named : "");
    return 0;
}

int terminal_check(struct error *error)
{
    const char *type;

    return choose_type(&type, error);
}

// Standard input may be a command's data, so keys then come from the terminal itself.
static FILE *open_input(void)
{
    int source = isatty(STDIN_FILENO) ? STDIN_FILENO : STDOUT_FILENO;
    int fd = (fcntl(source, F_GETFL) & O_ACCMODE) == O_WRONLY
                 ? open("/dev/tty", O_RDONLY | O_CLOEXEC)
                 : fcntl(source, F_DUPFD_CLOEXEC, 0);
    FILE *input = fd < 0 ? NULL : fdopen(fd, "r");

    if (!input && fd >= 0)
        close(fd);
    return input;
}

static void apply_theme(struct terminal *terminal, enum theme theme)
{
    terminal->theme = theme;
    for (short style = 0; style < (short)STYLE_COUNT; style++) {
        struct look look = theme_look(theme, style);

        terminal->attributes[style] = (look.emphasis & EMPHASIS_BOLD ? A_BOLD : 0) |
                                      (look.emphasis & EMPHASIS_DIM ? A_DIM : 0) |
                                      (look.emphasis & EMPHASIS_UNDERLINE ? A_UNDERLINE : 0) |
                                      (look.emphasis & EMPHASIS_REVERSE ? A_REVERSE : 0);
        if (style && terminal->has_colour)
            init_pair(style, look.foreground, look.background);
    }
}

void terminal_set_theme(struct terminal *terminal, enum theme theme)
{
    if (!terminal->has_colour)
        theme = THEME_MONO;
    else if (theme != THEME_MONO && COLORS < 256)
        theme = THEME_DARK;
    if (theme == terminal->theme)
        return;
    apply_theme(terminal, theme);
    terminal_invalidate(terminal);
}

static void set_up_colour(struct terminal *terminal)
{
    const char *refusal = getenv("NO_COLOR");

    terminal->has_colour = !(refusal && *refusal) && has_colors() && start_color() == OK &&
                           use_default_colors() == OK && COLOR_PAIRS > STYLE_COUNT;
    apply_theme(terminal, !terminal->has_colour ? THEME_MONO
                          : COLORS < 256        ? THEME_DARK
                                                : THEME_AUTO);
}

static void set_up_input(void)
{
    cbreak();
    noecho();
    nodelay(stdscr, true);
    keypad(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    typeahead(-1);
    FOR_EACH (key, keys, ARRAY_LEN(keys))
        for (size_t i = 0; i < ARRAY_LEN(key->sequences) && key->sequences[i]; i++)
            if (!key_defined(key->sequences[i]))
                define_key(key->sequences[i], key->code);
    mouseinterval(0);
    if (mousemask(BUTTON1_PRESSED | BUTTON4_PRESSED | BUTTON5_PRESSED, NULL))
        restore_add("\033[?1006;1000l");
}

int terminal_open(struct terminal **out, struct error *error)
{
    static const char *const resets[] = {"sgr0", "cnorm", "rmkx", "rmcup"};
    const char *type;
    int result = choose_type(&type, error);

    if (result < 0)
        return result;

    FILE *input = open_input();
    if (!input)
        return error_set(error, -errno, "cannot read keys from the terminal: %m; use -b");
    restore_arm(fileno(input));
    job_control_start();

    SCREEN *screen = newterm(type, stdout, input);
    if (!screen) {
        job_control_end();
        restore_disarm();
        fclose(input);
        return error_set(error, -ENOTTY, "cannot set up a terminal of type '%s'; use -b", type);
    }
    FOR_EACH (name, resets, ARRAY_LEN(resets))
        restore_add(capability(*name));
    *out = NEW(struct terminal);
    (*out)->input = input;
    (*out)->screen = screen;
    (*out)->grid.unicode = !strcmp(nl_langinfo(CODESET), "UTF-8") && strncmp(type, "vt", 2) != 0;
    set_up_colour(*out);
    set_up_input();
    // Until a screen has been left and entered again, ncurses makes a write for each cursor move.
    endwin();
    refresh();
    return 0;
}

// A parent such as a script stops at once, so the shell may have taken the terminal already.
static void leave_screen(void)
{
    sigset_t stop;
    sigset_t usual;

    sigemptyset(&stop);
    sigaddset(&stop, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &stop, &usual);
    if (!isendwin())
        endwin();
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
}

bool terminal_obey_stops(struct terminal *terminal, int end_fd)
{
    if (!job_control_was_stopped())
        return true;
    leave_screen();
    if (!job_control_wait_for_terminal(end_fd))
        return false;
    // This takes the terminal back, and finds out whether its size has changed.
    refresh();
    terminal_invalidate(terminal);
    return true;
}

void terminal_close(struct terminal *terminal)
{
    leave_screen();
    job_control_end();
    restore_disarm();
    delscreen(terminal->screen);
    fclose(terminal->input);
    grid_deinit(&terminal->grid);
    grid_deinit(&terminal->shown);
    free(terminal);
}

int terminal_fd(const struct terminal *terminal)
{
    return fileno(terminal->input);
}

static struct input read_mouse(void)
{
    MEVENT event;

    if (getmouse(&event) != OK)
        return (struct input){0};
    if (event.bstate & (BUTTON4_PRESSED | BUTTON5_PRESSED))
        return (struct input){.key = event.bstate & BUTTON4_PRESSED ? INPUT_WHEEL_UP
                                                                    : INPUT_WHEEL_DOWN};
    return (struct input){event.bstate & BUTTON1_PRESSED ? INPUT_CLICK : 0, event.x, event.y};
}

// The letters of a sequence that curses does not know must not act as keys.
static bool skip_unknown_sequence(void)
{
    int code = getch();

    if (code != '[') {
        if (code != ERR)
            ungetch(code);
        return false;
    }
    do
        code = getch();
    while (code >= ' ' && code < '@');
    return true;
}

static struct input translate(int code)
{
    if (code == KEY_MOUSE)
        return read_mouse();
    if (code == INPUT_ESCAPE && skip_unknown_sequence())
        return (struct input){0};
    FOR_EACH (key, keys, ARRAY_LEN(keys))
        if (key->code == code)
            return (struct input){.key = key->key};
    return (struct input){.key = code <= 0xff ? code : INPUT_NONE};
}

struct input terminal_read(struct terminal *terminal)
{
    struct input input = {0};

    for (int code; !input.key && (code = getch()) != ERR;)
        input = translate(code);
    if (input.key == INPUT_RESIZE)
        terminal_invalidate(terminal);
    return input;
}

struct grid *terminal_begin(struct terminal *terminal)
{
    grid_reset(&terminal->grid, MAX(0, MIN(COLS, MAX_SIDE)), MAX(0, MIN(LINES, MAX_SIDE)));
    return &terminal->grid;
}

void terminal_invalidate(struct terminal *terminal)
{
    grid_deinit(&terminal->shown);
    clearok(curscr, true);
}

static bool is_same_cell(const struct cell *a, const struct cell *b)
{
    return !memcmp(a, b, sizeof(*a));
}

// Curses spends more on each cell than all that is done to fill it.
static void write_cells(const struct terminal *terminal, int y, int first, int end)
{
    const struct cell *cells = grid_line(&terminal->grid, y);
    cchar_t line[MAX_SIDE];
    int count = 0;

    FOR_EACH (cell, cells + first, end - first) {
        const wchar_t characters[] = {(wchar_t)cell->code, (wchar_t)cell->mark, 0};
        short style = (short)cell->style;

        if (!cell->code)
            continue;
        if (count && is_same_cell(cell, cell - 1))
            line[count] = line[count - 1];
        else
            setcchar(&line[count], characters, terminal->attributes[style],
                     (short)(terminal->theme == THEME_MONO ? 0 : style), NULL);
        count++;
    }
    mvadd_wchnstr(y, first, line, count);
}

// A cell without a code is the second half of a wide character.
static void write_changes(const struct terminal *terminal, int y)
{
    const struct cell *new = grid_line(&terminal->grid, y), *old = grid_line(&terminal->shown, y);
    int first = 0, end = terminal->grid.width;

    while (first < end && is_same_cell(&new[first], &old[first]))
        first++;
    while (first < end && is_same_cell(&new[end - 1], &old[end - 1]))
        end--;
    if (first == end)
        return;
    while (first && (!new[first].code || !old[first].code))
        first--;
    while (end < terminal->grid.width && (!new[end].code || !old[end].code))
        end++;
    write_cells(terminal, y, first, end);
}

void terminal_flush(struct terminal *terminal)
{
    const struct grid *grid = &terminal->grid;
    struct grid *shown = &terminal->shown;
    size_t line_bytes = grid->width * sizeof(struct cell);
    bool all = !shown->cells || shown->width != grid->width || shown->height != grid->height;

    if (all) {
        grid_reset(shown, grid->width, grid->height);
        erase();
    }
    for (int y = 0; y < grid->height; y++) {
        if (all)
            write_cells(terminal, y, 0, grid->width);
        else if (memcmp(grid_line(grid, y), grid_line(shown, y), line_bytes) != 0)
            write_changes(terminal, y);
        memcpy(grid_line(shown, y), grid_line(grid, y), line_bytes);
    }
    curs_set(grid->cursor_shown);
    move(grid->cursor_shown ? grid->cursor_y : grid->height - 1,
         grid->cursor_shown ? grid->cursor_x : 0);
    refresh();
}

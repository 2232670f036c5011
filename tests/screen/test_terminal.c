// SPDX-License-Identifier: GPL-2.0-or-later
// The terminal's modes and keys, on a pseudo-terminal of the test's own.
#include <errno.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/mem.h"
#include "tests/unit/unit.h"
#include "ui/term/terminal.h"

#define TIMEOUT_MS 30000
#define LEAVE_SCREEN "\033[?1049l"

struct child {
    pid_t pid;
    int master;
    int slave;
    char output[16384];
    size_t length;
};

// Shows each key's number until it reads 'q'.
static _Noreturn void show_keys(void)
{
    struct terminal *terminal;
    int key = 0;
    sigset_t stop;
    sigset_t usual;

    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    sigprocmask(SIG_BLOCK, &stop, &usual);
    if (terminal_open(&terminal, NULL) < 0)
        _exit(1);
    for (int line = 0; key != 'q'; line++) {
        struct grid *grid = terminal_begin(terminal);
        struct pen pen = band_pen((struct band){grid, 0, grid->height}, line);

        pen_printf(&pen, STYLE_ALARM, "key=%d.", key);
        terminal_invalidate(terminal);
        terminal_flush(terminal);
        while (!(key = terminal_read(terminal).key)) {
            struct pollfd input = {.fd = terminal_fd(terminal), .events = POLLIN};

            if (ppoll(&input, 1, NULL, &usual) > 0 && input.revents & POLLHUP)
                _exit(1);
            terminal_obey_stops(terminal, -1);
        }
    }
    terminal_close(terminal);
    _exit(0);
}

static void wait_for(struct child *child, const char *text)
{
    child->length = 0;
    child->output[0] = '\0';
    while (!strstr(child->output, text)) {
        assert_int_equal(poll(&(struct pollfd){child->master, POLLIN, 0}, 1, TIMEOUT_MS), 1);
        assert_true(child->length + 1 < sizeof(child->output));
        assert_int_equal(read(child->master, &child->output[child->length], 1), 1);
        child->length += child->output[child->length] != '\0';
        child->output[child->length] = '\0';
    }
}

static bool echoes(const struct child *child)
{
    struct termios modes;

    assert_int_equal(tcgetattr(child->slave, &modes), 0);
    return (modes.c_lflag & (ECHO | ICANON)) == (ECHO | ICANON);
}

static void start(struct child *child, const char *type, const char *no_colour)
{
    struct winsize size = {.ws_row = 24, .ws_col = 80};

    assert_int_equal(openpty(&child->master, &child->slave, NULL, NULL, &size), 0);
    assert_int_equal(fflush(stdout), 0);
    child->pid = fork();
    assert_true(child->pid >= 0);
    if (!child->pid) {
        // A group of its own is not orphaned, so it can be stopped.
        setpgid(0, 0);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        for (int number = 1; number < SIGSYS; number++)
            signal(number, SIG_DFL);
        close(child->master);
        dup2(child->slave, STDIN_FILENO);
        dup2(child->slave, STDOUT_FILENO);
        setenv("TERM", type, true);
        setenv("NO_COLOR", no_colour, true);
        show_keys();
    }
    wait_for(child, "key=0.");
    assert_false(echoes(child));
}

static void send_keys(const struct child *child, const char *keys)
{
    assert_int_equal(write(child->master, keys, strlen(keys)), strlen(keys));
}

static int finish(struct child *child)
{
    int status;

    assert_int_equal(waitpid(child->pid, &status, 0), child->pid);
    assert_true(echoes(child));
    close(child->master);
    close(child->slave);
    return status;
}

static void a_fatal_signal_restores_the_terminal_and_still_kills(void **state)
{
    static const int numbers[] = {SIGSEGV, SIGABRT, SIGQUIT, SIGTERM, SIGUSR1};
    struct child child;

    (void)state;
    FOR_EACH (number, numbers, ARRAY_LEN(numbers)) {
        start(&child, "xterm", "");
        kill(child.pid, *number);
        wait_for(&child, LEAVE_SCREEN);

        int status = finish(&child);
        assert_int_equal(WTERMSIG(status), *number);
    }
}

static void a_stop_restores_the_terminal_and_going_on_redraws(void **state)
{
    struct child child;
    int status;

    (void)state;
    start(&child, "xterm", "");
    assert_non_null(strstr(child.output, "\033[31m"));
    kill(child.pid, SIGTSTP);
    wait_for(&child, LEAVE_SCREEN);
    assert_int_equal(waitpid(child.pid, &status, WUNTRACED), child.pid);
    assert_true(echoes(&child));
    kill(child.pid, SIGCONT);
    wait_for(&child, "key=0.");
    assert_false(echoes(&child));
    send_keys(&child, "q");
    assert_int_equal(finish(&child), 0);
}

static void keys_work_without_colour_on_any_type(void **state)
{
    static const char *const types[] = {"xterm", "vt100", "no-such-terminal", ""};
    struct child child;
    char expected[16];

    (void)state;
    snprintf(expected, sizeof(expected), "key=%d.", INPUT_PAGE_DOWN);
    FOR_EACH (type, types, ARRAY_LEN(types)) {
        start(&child, *type, "1");
        assert_null(strstr(child.output, "\033[31m"));
        // The first sequence is no key, though it ends in the letter that quits.
        send_keys(&child, "\033[99;9q\033[6~");
        wait_for(&child, expected);
        send_keys(&child, "q");
        assert_int_equal(finish(&child), 0);
    }
}

static void a_dumb_terminal_gets_a_remedy(void **state)
{
    struct error error;

    (void)state;
    setenv("TERM", "dumb", true);
    assert_int_equal(terminal_check(&error), -ENOTTY);
    assert_non_null(strstr(error.message, "use -b"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fatal_signal_restores_the_terminal_and_still_kills),
        cmocka_unit_test(a_stop_restores_the_terminal_and_going_on_redraws),
        cmocka_unit_test(keys_work_without_colour_on_any_type),
        cmocka_unit_test(a_dumb_terminal_gets_a_remedy),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

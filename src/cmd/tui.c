// SPDX-License-Identifier: GPL-2.0-or-later
#include "cmd/tui.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "cmd/command.h"
#include "cmd/excerpt.h"
#include "cmd/outputs.h"
#include "cmd/signals.h"
#include "cmd/tui_state.h"
#include "model/total.h"
#include "report/text.h"
#include "snapshot/history.h"

// A terminal that keeps claiming to have input, and gives none, cannot be read any more.
#define MAX_EMPTY_READS 1000
// An error that was on the screen for less than this is repeated after it.
#define READING_TIME_NS NS_PER_S
#define LOOK_FOR_MORE_NS (500 * NS_PER_MS)
#define ANNOTATION_PATIENCE_NS (200 * NS_PER_MS)

enum watched {
    WATCH_KEYS,
    WATCH_SCREEN,
    WATCH_SIGNALS,
    WATCH_COMMAND,
    WATCH_LIVE,
    WATCH_COUNT,
};

// The first failure of a run. An output's does not end the run, but is reported at its end.
struct failure {
    int code;
    struct error *error;
};

static void fail(struct failure *failure, int code, const struct error *error)
{
    if (code < 0 && !failure->code) {
        failure->code = code;
        *failure->error = *error;
    }
}

int tui_check_terminal(struct error *error)
{
    return terminal_check(error);
}

static void keep_interval(struct tui *tui, const struct interval *interval, struct failure *failure)
{
    struct outputs *outputs = tui->options->outputs;
    struct error error;
    int result = outputs ? outputs_take(outputs, interval, &error) : 0;

    fail(failure, result, &error);
    if (result < 0)
        ui_say(tui->ui, STYLE_ALARM, "%s", error.message);
    if (tui->command_total)
        total_add(tui->command_total, interval);
    if (history_append(tui->history, interval, &error) < 0)
        ui_say(tui->ui, STYLE_ALARM, "%s", error.message);
    else
        viewpoint_arrived(&tui->viewpoint, interval);
}

static void take_interval(struct tui *tui, struct failure *failure)
{
    const struct interval *interval;
    struct error error;
    int event = live_next(tui->live, &interval, &error);

    fail(failure, event, &error);
    if (event > LIVE_NOTHING) {
        keep_interval(tui, interval, failure);
        interval_unref(interval);
    }
    if (event == LIVE_COMPLETED)
        tui_save(tui);
    tui->ended = event < 0 || event == LIVE_LAST;
}

static void update_ui(struct tui *tui)
{
    ui_show(tui->ui, tui->viewpoint.shown, &tui->viewpoint.position);
}

// False if there were none.
static bool take_keys(struct tui *tui)
{
    bool any = false;

    for (struct input input; !tui->quitting && (input = terminal_read(tui->terminal)).key;) {
        tui_carry_out(tui, ui_handle(tui->ui, input));
        update_ui(tui);
        any = true;
    }
    return any;
}

static void update_annotation(struct tui *tui)
{
    pid_t pid;
    const char *function = ui_annotated(tui->ui, &pid);
    const struct annotation *annotation =
        annotator_ask(live_annotator(tui->live), function, pid, ANNOTATION_PATIENCE_NS);

    ui_show_annotation(tui->ui, annotation);
    annotation_unref(annotation);
}

static void draw(struct tui *tui)
{
    update_ui(tui);
    if (tui->live)
        update_annotation(tui);
    ui_draw(tui->ui, terminal_begin(tui->terminal));
    terminal_flush(tui->terminal);
    if (tui->live)
        live_set_focus(tui->live, ui_focus(tui->ui));
}

static bool is_playing(const struct tui *tui)
{
    return !tui->live && !tui->viewpoint.position.paused;
}

static void play(struct tui *tui)
{
    struct error error;

    if (!is_playing(tui) || clock_now_ns() < tui->next_step_ns)
        return;
    tui->next_step_ns = clock_now_ns() + tui->viewpoint.position.delay_ns;
    if (viewpoint_advance(&tui->viewpoint, &error) < 0)
        ui_say(tui->ui, STYLE_ALARM, "%s", error.message);
}

static bool is_growing(const struct tui *tui)
{
    return tui->viewpoint.position.timeline.growing;
}

static void look_for_more(struct tui *tui)
{
    struct excerpt *excerpt = tui->excerpt;
    struct error error;

    if (!is_growing(tui) || clock_now_ns() < tui->next_look_ns)
        return;
    if (excerpt_refresh(excerpt, &error) < 0)
        ui_say(tui->ui, STYLE_ALARM, "%s", error.message);
    if (viewpoint_grown(&tui->viewpoint, excerpt->range, excerpt_may_grow(excerpt), &error) < 0)
        ui_say(tui->ui, STYLE_ALARM, "%s", error.message);
    else if (reader_was_rotated(excerpt->reader))
        ui_say(tui->ui, STYLE_WARNING, "The file was rotated. Open it again to follow the rest.");
    tui->next_look_ns = clock_now_ns() + LOOK_FOR_MORE_NS;
}

// Only a snapshot that plays or grows needs a timer: otherwise nothing wakes the screen between
// intervals.
static int wait_for_news(const struct tui *tui, struct pollfd *watched, const sigset_t *mask,
                         struct error *error)
{
    uint64_t now_ns = clock_now_ns();
    uint64_t due_ns = MIN(is_playing(tui) ? tui->next_step_ns : UINT64_MAX,
                          is_growing(tui) ? tui->next_look_ns : UINT64_MAX);
    struct timespec timeout = clock_timespec(MAX(due_ns, now_ns) - now_ns);

    FOR_EACH (one, watched, WATCH_COUNT)
        one->revents = 0;
    if (ppoll(watched, WATCH_COUNT, due_ns != UINT64_MAX ? &timeout : NULL, mask) < 0 &&
        errno != EINTR)
        return error_set(error, -errno, "cannot wait for keys: %m; try again");
    return 0;
}

static void run_loop(struct tui *tui, int signal_fd, const sigset_t *mask, struct failure *failure)
{
    struct command *command = tui->options->command;
    struct pollfd watched[WATCH_COUNT] = {
        [WATCH_KEYS] = {.fd = terminal_fd(tui->terminal), .events = POLLIN},
        [WATCH_SCREEN] = {.fd = STDOUT_FILENO},
        [WATCH_SIGNALS] = {.fd = signal_fd, .events = POLLIN},
        [WATCH_COMMAND] = {.fd = command ? command_fd(command) : -1, .events = POLLIN},
        [WATCH_LIVE] = {.fd = tui->live ? live_fd(tui->live) : -1, .events = POLLIN},
    };
    unsigned empty_reads = 0;
    struct error error;

    while (!tui->quitting && !tui->ended && !watched[WATCH_COMMAND].revents) {
        draw(tui);

        int result = wait_for_news(tui, watched, mask, &error);
        fail(failure, result, &error);
        tui->quitting = result < 0 || watched[WATCH_SIGNALS].revents ||
                        watched[WATCH_SCREEN].revents || watched[WATCH_KEYS].revents & ~POLLIN;
        tui->quitting = tui->quitting || !terminal_obey_stops(tui->terminal, signal_fd);
        // Keys first: they were meant for the rows that are on the screen.
        empty_reads = take_keys(tui) || !watched[WATCH_KEYS].revents ? 0 : empty_reads + 1;
        tui->quitting |= empty_reads > MAX_EMPTY_READS;
        if (watched[WATCH_LIVE].revents)
            take_interval(tui, failure);
        play(tui);
        look_for_more(tui);
    }
}

static void run_screen(struct tui *tui, struct failure *failure)
{
    struct error error;
    int signal_fd = signals_watch(&error);
    int result = signal_fd < 0 ? signal_fd : terminal_open(&tui->terminal, &error);
    sigset_t deferred;
    sigset_t usual;

    fail(failure, result, &error);
    if (result < 0)
        return;
    // These may come only while waiting, or the wait that follows one would hide it.
    sigemptyset(&deferred);
    sigaddset(&deferred, SIGWINCH);
    sigaddset(&deferred, SIGTSTP);
    sigaddset(&deferred, SIGCONT);
    pthread_sigmask(SIG_BLOCK, &deferred, &usual);
    run_loop(tui, signal_fd, &usual, failure);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    terminal_close(tui->terminal);
    tui->terminal = NULL;
}

static void finish_live(struct tui *tui, struct failure *failure)
{
    if (!tui->ended)
        live_finish(tui->live);
    while (!tui->ended) {
        poll(&(struct pollfd){.fd = live_fd(tui->live), .events = POLLIN}, 1, -1);
        take_interval(tui, failure);
    }
    tui_save(tui);
}

// A run that ends by itself takes its screen away, so its total is left in the terminal.
static void print_total(struct tui *tui, struct failure *failure)
{
    struct source *source = history_source(tui->history);
    struct source_range range = source->ops->range(source);
    const struct interval *total = tui->command_total ? total_interval(tui->command_total) : NULL;
    struct error error;

    if (!total && range.count)
        fail(failure, source->ops->total(source, range, &total, &error), &error);
    if (total)
        fail(failure, text_write_total(stdout, total, &tui->options->table, &error), &error);
    fflush(stdout);
    interval_unref(total);
}

static int close_tui(struct tui *tui, uint64_t screen_end_ns, struct failure *failure)
{
    if (tui->save_failed_ns && tui->save_failed_ns + READING_TIME_NS > screen_end_ns)
        fail(failure, -EIO, &tui->save_error);
    if (tui->ui)
        ui_destroy(tui->ui);
    viewpoint_deinit(&tui->viewpoint);
    filter_deinit(&tui->filter);
    total_destroy(tui->command_total);
    history_destroy(tui->history);
    return failure->code;
}

int tui_run_live(struct live *live, const struct tui_options *options, struct error *error)
{
    struct failure failure = {.error = error};
    struct tui tui = {
        .options = options,
        .ui = ui_create(live_session(live), &options->table),
        .live = live,
        .history = history_create(live_session(live), HISTORY_DEFAULT_BYTES),
        .command_total = options->command ? total_create() : NULL,
    };

    filter_copy(&tui.filter, options->filter);
    viewpoint_init_live(&tui.viewpoint, history_source(tui.history), options->delay_ns);
    run_screen(&tui, &failure);

    uint64_t screen_end_ns = clock_now_ns();
    finish_live(&tui, &failure);
    // Before the total, which long output would scroll away.
    if (options->command)
        command_show_output(options->command);
    if (!tui.quitting && !failure.code)
        print_total(&tui, &failure);
    return close_tui(&tui, screen_end_ns, &failure);
}

int tui_run_file(struct excerpt *excerpt, const struct tui_options *options, struct error *error)
{
    struct failure failure = {.error = error};
    struct tui tui = {.options = options, .excerpt = excerpt};

    filter_copy(&tui.filter, options->filter);
    viewpoint_init_file(&tui.viewpoint, &excerpt->source, excerpt->range, options->file_name,
                        options->delay_ns);
    tui.viewpoint.position.timeline.growing = excerpt_may_grow(excerpt);
    failure.code = viewpoint_set_filter(&tui.viewpoint, options->filter, error);
    if (!failure.code) {
        tui.ui = ui_create(tui.viewpoint.shown->session, &options->table);
        run_screen(&tui, &failure);
    }
    return close_tui(&tui, clock_now_ns(), &failure);
}

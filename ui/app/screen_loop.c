// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/app/screen_loop.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "live/stacks/budget.h"
#include "process/command.h"
#include "process/message.h"
#include "process/signals.h"
#include "report/text.h"
#include "run/loop.h"
#include "run/snapshot_range.h"
#include "snapshot/history.h"
#include "ui/app/screen_state.h"

// A terminal that keeps claiming to have input, and gives none, cannot be read any more.
#define MAX_EMPTY_READS 1000
// An error that was on the screen for less than this is repeated after it.
#define READING_TIME_NS NS_PER_S
#define LOOK_FOR_MORE_NS (500 * NS_PER_MS)
#define ANNOTATION_PATIENCE_NS (200 * NS_PER_MS)
// Of perftop's CPU budget, the part that showing a growing total anew may take.
#define RENEWAL_SHARE 0.25

// These may come only while the screen waits, or the wait that follows one would hide it.
static const int deferred_signals[] = {SIGWINCH, SIGTSTP, SIGCONT};

enum watched {
    WATCH_KEYS,
    WATCH_SCREEN,
    WATCH_SIGNALS,
    WATCH_RUN,
    WATCH_SAVES,
    WATCH_COUNT = WATCH_SAVES + TUI_MAX_SAVES,
};

// The screen's first failure.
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

static void take_item(struct tui *tui, struct output_item item)
{
    struct error error;

    if (item.event == OUTPUT_FAILURE) {
        tui->run_failed = true;
        ui_say(tui->ui, STYLE_ALARM, "%s", item.failure->message);
    } else if (item.event == OUTPUT_END) {
        tui->ended = true;
        tui->total = interval_ref(item.interval);
    } else if (history_append(tui->history, item.interval, &error) < 0) {
        ui_say(tui->ui, STYLE_ALARM, "%s", error.message);
    } else {
        playhead_arrived(&tui->playhead, item.interval);
    }
    if (item.event == OUTPUT_COMPLETED || item.event == OUTPUT_END)
        tui_start_saves(tui);
    interval_unref(item.interval);
}

// No more than are queued now, or a fast producer could keep the screen from being drawn.
static void take_items(struct tui *tui)
{
    struct output_item item;

    for (size_t left = channel_count(tui->output.queue);
         left && output_receive(&tui->output, &item, 0); left--)
        take_item(tui, item);
}

static void update_ui(struct tui *tui)
{
    ui_show(tui->ui, tui->playhead.shown, &tui->playhead.position);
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
    const struct annotation *annotation = NULL;
    struct producer_request request = {
        PRODUCER_ANNOTATE, .annotate = {.patience_ns = ANNOTATION_PATIENCE_NS, .out = &annotation}};

    request.annotate.function = ui_annotated(tui->ui, &request.annotate.pid);
    if (request.annotate.function || tui->annotating)
        output_ask(&tui->output, request, NULL);
    tui->annotating = request.annotate.function;
    ui_show_annotation(tui->ui, annotation);
    annotation_unref(annotation);
}

static void update_focus(struct tui *tui)
{
    const struct producer_request request = {PRODUCER_SET_FOCUS, .focus_serial = ui_focus(tui->ui)};

    if (request.focus_serial != tui->focus_serial)
        output_ask(&tui->output, request, NULL);
    tui->focus_serial = request.focus_serial;
}

// Summing a large total and making its rows or its flame graph can take far more than the budget
// allows at each interval. So the time that it took decides when it is done next.
static void draw(struct tui *tui, bool after_keys)
{
    double share = RENEWAL_SHARE * (tui->options.cpu_share ?: BUDGET_DEFAULT_SHARE);
    uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    bool renewed = !after_keys && clock_now_ns() >= tui->next_renewal_ns &&
                   playhead_renew_total(&tui->playhead);

    update_ui(tui);
    if (tui->history)
        update_annotation(tui);
    ui_draw(tui->ui, terminal_begin(tui->terminal));
    if (renewed) {
        uint64_t spent_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;

        tui->playhead.position.renewal_ns = (uint64_t)((double)spent_ns / share);
        tui->next_renewal_ns = clock_now_ns() + tui->playhead.position.renewal_ns;
    }
    terminal_flush(tui->terminal);
    if (tui->history)
        update_focus(tui);
}

static bool is_playing(const struct tui *tui)
{
    return tui->snapshot_range && !tui->playhead.position.paused;
}

static void play(struct tui *tui)
{
    struct error error;

    if (!is_playing(tui) || clock_now_ns() < tui->next_step_ns)
        return;
    tui->next_step_ns = clock_now_ns() + tui->playhead.position.delay_ns;
    if (playhead_advance(&tui->playhead, &error) < 0)
        ui_say(tui->ui, STYLE_ALARM, "%s", error.message);
}

static bool is_growing(const struct tui *tui)
{
    return tui->playhead.position.timeline.growing;
}

static void look_for_more(struct tui *tui)
{
    struct snapshot_range *snapshot_range = tui->snapshot_range;
    struct error error;

    if (!is_growing(tui) || clock_now_ns() < tui->next_look_ns)
        return;
    if (snapshot_range_refresh(snapshot_range, &error) < 0)
        ui_say(tui->ui, STYLE_ALARM, "%s", error.message);
    if (playhead_grown(&tui->playhead, snapshot_range->range,
                       snapshot_range_may_grow(snapshot_range), &error) < 0)
        ui_say(tui->ui, STYLE_ALARM, "%s", error.message);
    else if (reader_was_rotated(snapshot_range->reader))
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

static void interact(struct tui *tui, struct failure *failure)
{
    struct pollfd watched[WATCH_COUNT] = {
        [WATCH_KEYS] = {.fd = terminal_fd(tui->terminal), .events = POLLIN},
        [WATCH_SCREEN] = {.fd = STDOUT_FILENO},
        [WATCH_SIGNALS] = {.fd = tui->signal_fd, .events = POLLIN},
        [WATCH_RUN] = {.fd = tui->history ? output_fd(&tui->output) : -1, .events = POLLIN},
    };
    struct pollfd *saves = &watched[WATCH_SAVES];
    unsigned empty_reads = 0;
    struct error error;
    sigset_t mask;

    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    FOR_EACH (number, deferred_signals, ARRAY_LEN(deferred_signals))
        if (!sigismember(&tui->usual_signals, *number))
            sigdelset(&mask, *number);
    while (!tui->quitting && !tui->ended) {
        draw(tui, watched[WATCH_KEYS].revents);
        for (size_t i = 0; i < TUI_MAX_SAVES; i++)
            saves[i] = (struct pollfd){.fd = task_fd(&tui->saves[i].task), .events = POLLIN};

        int result = wait_for_news(tui, watched, &mask, &error);
        fail(failure, result, &error);
        tui->quitting = result < 0 || watched[WATCH_SIGNALS].revents ||
                        watched[WATCH_SCREEN].revents || watched[WATCH_KEYS].revents & ~POLLIN;
        tui->quitting = tui->quitting || !terminal_obey_stops(tui->terminal, tui->signal_fd);
        // Keys first: they were meant for the rows that are on the screen.
        empty_reads = take_keys(tui) || !watched[WATCH_KEYS].revents ? 0 : empty_reads + 1;
        tui->quitting |= empty_reads > MAX_EMPTY_READS;
        if (watched[WATCH_RUN].revents)
            take_items(tui);
        for (size_t i = 0; i < TUI_MAX_SAVES && !tui->quitting && !tui->ended; i++)
            if (saves[i].revents)
                tui_finish_save(tui, &tui->saves[i]);
        play(tui);
        look_for_more(tui);
    }
}

// Returns when the screen ended.
static uint64_t run_screen(struct tui *tui, struct failure *failure)
{
    struct error error;
    int result = terminal_open(&tui->terminal, &error);

    fail(failure, result, &error);
    if (result >= 0) {
        interact(tui, failure);
        terminal_close(tui->terminal);
        tui->terminal = NULL;
    }
    return clock_now_ns();
}

// A run that ends by itself takes its screen away, so its total is left in the terminal.
static void print_total(struct tui *tui, struct failure *failure)
{
    struct source *source = history_source(tui->history);
    struct source_range range = source->ops->range(source);
    const struct interval *total = interval_ref(tui->total);
    struct error error;

    if (!total && range.count)
        fail(failure, source->ops->total(source, range, &total, &error), &error);
    if (total)
        fail(failure, text_write_total(stdout, total, &tui->options.table, &error), &error);
    fflush(stdout);
    interval_unref(total);
}

static void repeat_save_error(const struct tui *tui, uint64_t screen_end_ns,
                              struct failure *failure)
{
    if (tui->save_failed_ns && tui->save_failed_ns + READING_TIME_NS > screen_end_ns)
        fail(failure, -EIO, &tui->save_error);
}

static int show_run(void *argument, struct error *error)
{
    struct tui *tui = argument;
    struct failure failure = {.error = error};
    uint64_t screen_end_ns = run_screen(tui, &failure);
    struct output_item item;

    if (!tui->ended)
        output_ask(&tui->output, (struct producer_request){.action = PRODUCER_FINISH}, NULL);
    while (!tui->ended && output_receive(&tui->output, &item, CHANNEL_NO_DEADLINE))
        take_item(tui, item);
    FOR_EACH (save, tui->saves, TUI_MAX_SAVES)
        if (save->path)
            tui_finish_save(tui, save);
    // Before the total, which long output would scroll away.
    if (tui->options.command)
        command_show_output(tui->options.command);
    if (!tui->quitting && !signals_came() && !tui->run_failed && !failure.code)
        print_total(tui, &failure);
    repeat_save_error(tui, screen_end_ns, &failure);
    return failure.code;
}

// On the main thread, which must leave the deferred signals to the screen.
static struct tui *create(const struct tui_options *options, int signal_fd)
{
    struct tui *tui = NEW(struct tui);
    sigset_t deferred;

    tui->options = *options;
    tui->signal_fd = signal_fd;
    filter_copy(&tui->filter, options->filter);
    sigemptyset(&deferred);
    FOR_EACH (number, deferred_signals, ARRAY_LEN(deferred_signals))
        sigaddset(&deferred, *number);
    pthread_sigmask(SIG_BLOCK, &deferred, &tui->usual_signals);
    return tui;
}

static void give_terminal_back(struct output *output)
{
    pthread_sigmask(SIG_SETMASK, &((struct tui *)output)->usual_signals, NULL);
    message_release();
}

struct tui *tui_create(const struct session *session, const struct tui_options *options,
                       struct loop *loop)
{
    struct tui *tui = create(options, loop->signal_fd);

    tui->output = (struct output){
        .name = "the screen",
        .task = {.run = show_run, .argument = tui, .target_fd = STDOUT_FILENO},
        .wants_intervals = true,
        .wants_total = options->command,
        .is_screen = true,
        .joined = give_terminal_back,
    };
    // The history's reference keeps the session for the ui, once the producer is gone.
    tui->history = history_create(session, HISTORY_DEFAULT_BYTES);
    tui->ui = ui_create(session, &options->table);
    playhead_init_live(&tui->playhead, history_source(tui->history), options->delay_ns);
    VECTOR_PUSH(&loop->outputs, &tui->output);
    return tui;
}

void tui_destroy(struct tui *tui)
{
    if (!tui)
        return;
    pthread_sigmask(SIG_SETMASK, &tui->usual_signals, NULL);
    if (tui->ui)
        ui_destroy(tui->ui);
    playhead_deinit(&tui->playhead);
    filter_deinit(&tui->filter);
    interval_unref(tui->total);
    history_destroy(tui->history);
    free(tui);
}

int tui_run_file(struct snapshot_range *snapshot_range, const struct tui_options *options,
                 struct error *error)
{
    struct failure failure = {.error = error};
    struct tui *tui = create(options, -1);

    tui->snapshot_range = snapshot_range;
    playhead_init_file(&tui->playhead, &snapshot_range->source, snapshot_range->range,
                       options->file_name, options->delay_ns);
    tui->playhead.position.timeline.growing = snapshot_range_may_grow(snapshot_range);
    failure.code = playhead_set_filter(&tui->playhead, options->filter, error);
    if (!failure.code) {
        tui->signal_fd = signals_watch(error);
        failure.code = MIN(tui->signal_fd, 0);
    }
    if (!failure.code) {
        tui->ui = ui_create(tui->playhead.shown->session, &options->table);
        repeat_save_error(tui, run_screen(tui, &failure), &failure);
    }
    tui_destroy(tui);
    return failure.code;
}

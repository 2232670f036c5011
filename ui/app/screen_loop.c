// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/app/screen_loop.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "process/command.h"
#include "process/message.h"
#include "process/signals.h"
#include "report/text.h"
#include "run/snapshot_range.h"
#include "snapshot/history.h"
#include "ui/views/annotate.h"

// A terminal that keeps claiming to have input, and gives none, cannot be read any more.
#define MAX_EMPTY_READS 1000
// An error that was on the screen for less than this is printed again when the screen closes.
#define READING_TIME_NS NS_PER_S
// A save that keeps perftop from exiting for this long is mentioned.
#define SLOW_SAVE_MS 1000
#define FILE_REFRESH_NS (500 * NS_PER_MS)
#define ANNOTATION_PATIENCE_NS (200 * NS_PER_MS)
// Of perftop's CPU budget, the part that showing a growing total anew may take.
#define RENEWAL_SHARE 0.25

// Blocked except within ppoll(), since one that came just before it would not wake the loop.
static const int deferred_signals[] = {SIGWINCH, SIGTSTP, SIGCONT};

enum screen_fd {
    FD_KEYS,
    FD_SCREEN,
    FD_SIGNALS,
    FD_RUN,
    FD_SOURCES,
    FD_NAMES,
    FD_SAVES,
    FD_COUNT = FD_SAVES + MAX_SAVES,
};

// Keeps the first.
static void fail(struct controller *controller, int code, const struct error *error)
{
    if (code < 0 && !controller->failure) {
        controller->failure = code;
        controller->error = *error;
    }
}

static void take_item(struct controller *controller, struct output_item item)
{
    struct error error;

    if (item.event == OUTPUT_FAILURE) {
        controller->run_failed = true;
        ui_say(controller->ui, STYLE_ALARM, "%s", item.failure->message);
    } else if (item.event == OUTPUT_END) {
        controller->ended = true;
        controller->total = interval_ref(item.interval);
    } else if (history_append(controller->history, item.interval, &error) < 0) {
        ui_say(controller->ui, STYLE_ALARM, "%s", error.message);
    } else {
        ui_note_interval(controller->ui, item.interval);
        playhead_arrived(&controller->playhead, item.interval);
    }
    if (item.event == OUTPUT_COMPLETED || item.event == OUTPUT_END)
        controller_start_saves(controller);
    interval_unref(item.interval);
}

// No more than are queued now, or a fast producer could keep the screen from being drawn.
static void take_items(struct controller *controller)
{
    struct output_item item;

    for (size_t left = channel_count(controller->output.queue);
         left && output_receive(&controller->output, &item, 0); left--)
        take_item(controller, item);
}

static void update_ui(struct controller *controller)
{
    ui_show(controller->ui, late_frames_name(&controller->late_frames, controller->playhead.shown),
            &controller->playhead.position);
}

// False if there were none.
static bool take_keys(struct controller *controller)
{
    bool any = false;

    for (struct input input;
         !controller->quitting && (input = terminal_read(controller->terminal)).key;) {
        controller_carry_out(controller, ui_handle(controller->ui, input));
        update_ui(controller);
        any = true;
    }
    return any;
}

static void update_annotation(struct controller *controller)
{
    struct view *view = controller->ui->tabs[controller->ui->tab].view;
    const struct annotation *annotation = NULL;
    struct producer_request request = {
        PRODUCER_ANNOTATE, .annotate = {.patience_ns = ANNOTATION_PATIENCE_NS, .out = &annotation}};

    request.annotate.function = annotate_function(view, &request.annotate.pid);
    if (request.annotate.function || controller->annotating)
        output_ask(&controller->output, request, NULL);
    controller->annotating = request.annotate.function;

    const struct annotation *resolved =
        resolve_annotation(controller->late_frames.sources, annotation);
    annotate_show(view, resolved, controller->ui->scene.position.paused);
    annotation_unref(resolved);
    annotation_unref(annotation);
}

static void update_focus(struct controller *controller)
{
    const struct ui *ui = controller->ui;
    const struct producer_request request = {PRODUCER_SET_FOCUS, .focus_serial = ui_focus(ui),
                                             .shows_groups =
                                                 ui->tabs[ui->tab].type == &view_cgroups};

    if (request.focus_serial != controller->focus_serial ||
        request.shows_groups != controller->shows_groups)
        output_ask(&controller->output, request, NULL);
    controller->focus_serial = request.focus_serial;
    controller->shows_groups = request.shows_groups;
}

// Summing a large total and making its rows or its flame graph can take far more than the budget
// allows at each interval. So the time that it took decides when it is done next.
static void draw(struct controller *controller, bool after_keys)
{
    double share = RENEWAL_SHARE * controller->options->cpu_share;
    uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    bool renewed = !after_keys && clock_now_ns() >= controller->next_renewal_ns &&
                   playhead_renew_total(&controller->playhead);

    if (late_frames_advance(&controller->late_frames))
        view_invalidate(controller->ui->tabs[controller->ui->tab].view);
    update_ui(controller);
    if (controller->history)
        update_annotation(controller);
    terminal_set_theme(controller->terminal, controller->ui->scene.choices.theme);
    ui_draw(controller->ui, terminal_begin(controller->terminal));
    if (renewed) {
        uint64_t spent_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;

        controller->playhead.position.renewal_ns = (uint64_t)((double)spent_ns / share);
        controller->next_renewal_ns = clock_now_ns() + controller->playhead.position.renewal_ns;
    }
    terminal_flush(controller->terminal);
    if (controller->history)
        update_focus(controller);
}

static bool is_playing(const struct controller *controller)
{
    return controller->snapshot && !controller->playhead.position.paused;
}

static void play(struct controller *controller)
{
    struct error error;

    if (!is_playing(controller) || clock_now_ns() < controller->next_step_ns)
        return;
    controller->next_step_ns = clock_now_ns() + controller->playhead.position.delay_ns;
    if (playhead_advance(&controller->playhead, &error) < 0)
        ui_say(controller->ui, STYLE_ALARM, "%s", error.message);
}

static bool is_growing(const struct controller *controller)
{
    return controller->playhead.position.timeline.growing;
}

static void refresh_file(struct controller *controller)
{
    struct snapshot_range *snapshot = controller->snapshot;
    struct error error;

    if (!is_growing(controller) || clock_now_ns() < controller->next_look_ns)
        return;
    if (snapshot_range_refresh(snapshot, &error) < 0)
        ui_say(controller->ui, STYLE_ALARM, "%s", error.message);
    if (playhead_grown(&controller->playhead, snapshot->range, snapshot_range_may_grow(snapshot),
                       &error) < 0)
        ui_say(controller->ui, STYLE_ALARM, "%s", error.message);
    else if (reader_was_rotated(snapshot->reader))
        ui_say(controller->ui, STYLE_WARNING,
               "The file was rotated. Open it again to follow the rest.");
    controller->next_look_ns = clock_now_ns() + FILE_REFRESH_NS;
}

// Only a snapshot that plays or grows, and debug files that are being read, need a timer: otherwise
// nothing wakes the screen between intervals.
static int wait_for_events(struct controller *controller, struct pollfd *watched,
                           const sigset_t *mask, struct error *error)
{
    uint64_t now_ns = clock_now_ns();
    uint64_t due_ns = MIN(is_playing(controller) ? controller->next_step_ns : UINT64_MAX,
                          is_growing(controller) ? controller->next_look_ns : UINT64_MAX);
    struct late_frames *late = &controller->late_frames;

    if (late_frames_is_busy(late))
        due_ns = MIN(due_ns, now_ns + DEBUGINFO_POLL_MS * NS_PER_MS);
    watched[FD_SOURCES] = (struct pollfd){debuginfo_fd(late->sources), .events = POLLIN};
    watched[FD_NAMES] =
        (struct pollfd){late->names ? debuginfo_fd(late->names) : -1, .events = POLLIN};

    struct timespec timeout = clock_timespec(MAX(due_ns, now_ns) - now_ns);
    FOR_EACH (one, watched, FD_COUNT)
        one->revents = 0;
    if (ppoll(watched, FD_COUNT, due_ns != UINT64_MAX ? &timeout : NULL, mask) < 0 &&
        errno != EINTR)
        return error_set(error, -errno, "cannot wait for keys: %m; try again");
    return 0;
}

static void interact(struct controller *controller)
{
    struct pollfd watched[FD_COUNT] = {
        [FD_KEYS] = {.fd = terminal_fd(controller->terminal), .events = POLLIN},
        [FD_SCREEN] = {.fd = STDOUT_FILENO},
        [FD_SIGNALS] = {.fd = controller->signal_fd, .events = POLLIN},
        [FD_RUN] = {.fd = controller->history ? channel_fd(controller->output.queue) : -1,
                    .events = POLLIN},
    };
    struct pollfd *saves = &watched[FD_SAVES];
    unsigned empty_reads = 0;
    struct error error;
    sigset_t mask;

    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    FOR_EACH (number, deferred_signals, ARRAY_LEN(deferred_signals))
        if (!sigismember(&controller->usual_signals, *number))
            sigdelset(&mask, *number);
    while (!controller->quitting && !controller->ended) {
        draw(controller, watched[FD_KEYS].revents);
        for (size_t i = 0; i < MAX_SAVES; i++)
            saves[i] =
                (struct pollfd){.fd = job_thread_fd(&controller->saves[i].job), .events = POLLIN};

        int result = wait_for_events(controller, watched, &mask, &error);
        fail(controller, result, &error);
        controller->quitting = result < 0 || watched[FD_SIGNALS].revents ||
                               watched[FD_SCREEN].revents || watched[FD_KEYS].revents & ~POLLIN;
        controller->quitting = controller->quitting ||
                               !terminal_obey_stops(controller->terminal, controller->signal_fd);
        // Keys first: they were meant for the rows that are on the screen.
        empty_reads = take_keys(controller) || !watched[FD_KEYS].revents ? 0 : empty_reads + 1;
        controller->quitting |= empty_reads > MAX_EMPTY_READS;
        if (watched[FD_RUN].revents)
            take_items(controller);
        for (size_t i = 0; i < MAX_SAVES && !controller->quitting && !controller->ended; i++)
            if (saves[i].revents)
                controller_finish_save(controller, &controller->saves[i]);
        play(controller);
        refresh_file(controller);
    }
}

// Returns when the screen ended.
static uint64_t run_screen(struct controller *controller)
{
    struct error error;
    int result = terminal_open(&controller->terminal, &error);

    fail(controller, result, &error);
    if (result >= 0) {
        late_frames_init(&controller->late_frames, controller->options, !controller->snapshot);
        controller->ui->scene.sources = controller->late_frames.sources;
        interact(controller);
        controller->ui->scene.sources = NULL;
        late_frames_deinit(&controller->late_frames);
        terminal_close(controller->terminal);
        controller->terminal = NULL;
        remembered_save(&controller->remembered, &controller->ui->scene.choices);
    }
    return clock_now_ns();
}

// A run that ends by itself closes the screen, so its total is printed for the user to read.
static void print_total(struct controller *controller)
{
    struct source *source = history_source(controller->history);
    struct source_range range = source->ops->range(source);
    const struct interval *total = interval_ref(controller->total);
    const struct table_options table = options_table(controller->options);
    struct error error;

    if (!total && range.count)
        fail(controller, source->ops->total(source, range, &total, &error), &error);
    if (total)
        fail(controller, text_write_total(stdout, total, &table, &error), &error);
    fflush(stdout);
    interval_unref(total);
}

// Returns the screen's failure, which may be that of a save whose error the user had no time to
// read.
static int finish(struct controller *controller, uint64_t screen_end_ns, struct error *error)
{
    if (controller->save_failed_ns && controller->save_failed_ns + READING_TIME_NS > screen_end_ns)
        fail(controller, -EIO, &controller->save_error);
    *error = controller->error;
    return controller->failure;
}

static int show_run(void *argument, struct error *error)
{
    struct controller *controller = argument;
    uint64_t screen_end_ns = run_screen(controller);
    struct output_item item;

    if (!controller->ended)
        output_ask(&controller->output, (struct producer_request){.action = PRODUCER_FINISH}, NULL);
    while (!controller->ended && output_receive(&controller->output, &item, CHANNEL_NO_DEADLINE))
        take_item(controller, item);
    FOR_EACH (save, controller->saves, MAX_SAVES) {
        struct pollfd done = {.fd = job_thread_fd(&save->job), .events = POLLIN};

        if (save->path && !signals_came() && !poll(&done, 1, SLOW_SAVE_MS))
            message_print("still writing %.300s; Ctrl-C gives it up", save->path);
        if (save->path)
            controller_finish_save(controller, save);
    }
    // Before the total, which long output would scroll away.
    if (controller->command)
        command_show_output(controller->command);
    if (!controller->quitting && !signals_came() && !controller->run_failed && !controller->failure)
        print_total(controller);
    return finish(controller, screen_end_ns, error);
}

// On the main thread, which must leave the deferred signals to the screen.
static struct controller *create(const struct options *options, int signal_fd)
{
    struct controller *controller = NEW(struct controller);
    sigset_t deferred;

    controller->options = options;
    controller->signal_fd = signal_fd;
    filter_copy(&controller->filter, &options->filter);
    sigemptyset(&deferred);
    FOR_EACH (number, deferred_signals, ARRAY_LEN(deferred_signals))
        sigaddset(&deferred, *number);
    pthread_sigmask(SIG_BLOCK, &deferred, &controller->usual_signals);
    return controller;
}

static void give_terminal_back(struct output *output)
{
    pthread_sigmask(SIG_SETMASK, &((struct controller *)output)->usual_signals, NULL);
    message_release();
}

struct controller *screen_loop_attach(struct loop *loop, const struct producer *producer,
                                      const struct options *options,
                                      const struct settings *settings, const struct file_set *files,
                                      struct command *command)
{
    const struct session *session = producer->session;
    const struct table_options table = options_table(options);
    struct controller *controller = create(options, loop->signal_fd);
    const char *note;

    controller->files = files;
    controller->command = command;
    controller->output = (struct output){
        .name = "the screen",
        .job = {.run = show_run, .argument = controller, .target_fd = STDOUT_FILENO},
        .wants_intervals = true,
        .wants_total = command,
        .is_screen = true,
        .joined = give_terminal_back,
    };
    // The history's reference keeps the session for the ui, once the producer is gone.
    controller->history = history_create(session, HISTORY_DEFAULT_BYTES);
    controller->ui = ui_create(session, &table);
    for (size_t i = 0; (note = producer->ops->note(producer, i)); i++)
        ui_add_standing_note(controller->ui, note);
    remembered_load(&controller->remembered, settings, controller->ui);
    playhead_init_live(&controller->playhead, history_source(controller->history),
                       options->delay_ns);
    VECTOR_PUSH(&loop->outputs, &controller->output);
    return controller;
}

// The rules in the settings are not for a snapshot, so a mistake among them does not stop it.
static void set_up_for_file(struct controller *controller)
{
    struct settings settings;
    struct error error;

    ui_add_standing_note(controller->ui, EVENT_NO_PMU_NOTE);
    if (settings_load(&settings, &error))
        ui_say(controller->ui, STYLE_WARNING, "%s", error.message);
    remembered_load(&controller->remembered, &settings, controller->ui);
    settings_deinit(&settings);
}

int screen_loop_run_file(struct snapshot_range *snapshot, const struct options *options,
                         struct error *error)
{
    const struct table_options table = options_table(options);
    struct controller *controller = create(options, -1);

    controller->snapshot = snapshot;
    playhead_init_file(&controller->playhead, &snapshot->source, snapshot->range,
                       reader_name(snapshot->reader), 0);
    controller->playhead.position.timeline.growing = snapshot_range_may_grow(snapshot);

    int result = playhead_set_filter(&controller->playhead, &options->filter, error);
    if (!result) {
        controller->signal_fd = signals_watch(error);
        result = MIN(controller->signal_fd, 0);
    }
    if (!result) {
        controller->ui = ui_create(controller->playhead.shown->session, &table);
        set_up_for_file(controller);
        result = finish(controller, run_screen(controller), error);
    }
    controller_destroy(controller);
    return result;
}

// SPDX-License-Identifier: GPL-2.0-or-later
// The default subcommand: watches the live machine, on the screen or in batch.
#include "cmd/watch.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "cmd/command.h"
#include "cmd/inheritance.h"
#include "cmd/message.h"
#include "cmd/outputs.h"
#include "cmd/privilege.h"
#include "cmd/signals.h"
#include "cmd/subcommand.h"
#include "cmd/tui.h"
#include "collect/support.h"
#include "model/total.h"
#include "report/annotation.h"
#include "report/format.h"

// A command that got the same Ctrl-C has this long to end, so that its status can be passed on.
#define COMMAND_GRACE_MS 1000
// Soon enough to feel immediate, long enough for the first figures to mean something.
#define FIRST_SCREEN_NS (100 * NS_PER_MS)
#define ANNOTATION_PATIENCE_NS (30 * NS_PER_S)

struct watch {
    const struct options *options;
    bool screen;
    int signal_fd;
    struct outputs *outputs;
    struct command *command;
    struct live *live;
    size_t notes_printed;

    // Only for watch_measure().
    struct measurement *measurement;
    struct total *total;
    uint64_t released_ns;
};

static bool becomes_readable(int fd, int timeout_ms)
{
    return TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms)) >
           0;
}

// Finds a mistyped column before anything needs privilege, by assuming that every event opens.
static int check_columns_early(const struct options *options, struct error *error)
{
    struct event_list events = options->events;
    struct session *session = session_create();

    if (!options->events_given)
        event_list_parse(&events, "cycles,instructions,page-faults", NULL);
    FOR_EACH (event, events.events, MIN(events.count, MAX_EVENTS))
        session->events[session->event_count++].name = text_from(event->name);

    int result = options_check_table(options, session, error);

    session_unref(session);
    return result;
}

static int create_live(struct watch *watch, struct error *error)
{
    const struct options *options = watch->options;
    const char *no_trigger = getenv("PERFTOP_TEST_NO_READ_TRIGGER");
    // -n counts whole intervals.
    bool quick_start = watch->screen && !options->iterations;
    FILE *diagnostics = options->verbose ? message_diagnostics(watch->screen) : NULL;
    const struct live_options live_options = {
        .events = options->events_given ? &options->events : NULL,
        .filter = &options->filter,
        .regions = options->regions.items,
        .region_count = options->regions.count,
        .command_pid = watch->command ? command_pid(watch->command) : 0,
        .delay_ns = options->delay_ns,
        .first_delay_ns = quick_start ? MIN(options->delay_ns, FIRST_SCREEN_NS) : 0,
        .iterations = options->iterations,
        .duration_ns = options->duration_ns,
        .interactive = watch->screen,
        .cpu_share = options->cpu_share,
        .interrupt_isolated = options->interrupt_isolated,
        .max_threads = options->max_threads,
        .sampling = {options->sample_hz, options->call_graph, .diagnostics = diagnostics},
        .diagnostics = diagnostics,
        .disable_read_trigger = no_trigger && !strcmp(no_trigger, "1"),
    };

    int result = live_create(&live_options, &watch->live, error);

    // No other remedy would help without this one.
    if (result)
        support_check_privileges(error);
    return result ? result : support_check_spare_descriptors(error);
}

static bool annotates_in_json(const struct options *options)
{
    return options->annotate && options->format && !options->format->for_people;
}

static int create_command(struct watch *watch, struct error *error)
{
    enum command_streams streams = COMMAND_INHERITS;

    if (watch->screen)
        streams = COMMAND_CAPTURED;
    else if (watch->measurement
                 ? watch->measurement->reserves_stdout
                 : outputs_reserve_stdout(watch->outputs) || annotates_in_json(watch->options))
        streams = COMMAND_STDOUT_TO_STDERR;
    return command_create(watch->options->command, streams, &watch->command, error);
}

static int start_live(struct watch *watch, struct error *error)
{
    int result = create_live(watch, error);

    if (result)
        return result;
    // Released now, the command would be left running with nobody watching.
    if (watch->command && becomes_readable(watch->signal_fd, 0))
        return error_set(error, -EINTR, "interrupted while starting; the command was not run");
    return live_start(watch->live, error);
}

static int prepare(struct watch *watch, struct error *error)
{
    int result = watch->screen ? tui_check_terminal(error) : 0;

    inheritance_raise_limits();
    // Outputs come first: opening a FIFO waits for its reader, and Ctrl-C must end that.
    if (!result)
        result = outputs_create(watch->options, !watch->screen && !watch->measurement,
                                &watch->outputs, error);
    if (!result && watch->options->command)
        result = create_command(watch, error);
    if (result)
        return result;
    watch->signal_fd = signals_watch(error);
    if (watch->signal_fd < 0)
        return watch->signal_fd;
    privilege_raise();
    result = start_live(watch, error);
    privilege_lower();
    return result;
}

static void print_new_notes(struct watch *watch)
{
    for (const char *note; (note = live_note(watch->live, watch->notes_printed));
         watch->notes_printed++)
        if (!watch->measurement || !watch->measurement->is_repeat)
            message_print("%s", note);
}

// Writes the intervals that are ready. Returns LIVE_LAST, LIVE_NOTHING or a negative errno.
static int write_ready(struct watch *watch, struct error *error)
{
    const struct interval *interval;
    int event = live_next(watch->live, &interval, error);

    if (event <= LIVE_NOTHING)
        return event;
    print_new_notes(watch);
    if (watch->total)
        total_add(watch->total, interval);

    int result = outputs_take(watch->outputs, interval, error);

    interval_unref(interval);
    if (result)
        return result;

    bool has_reader =
        watch->total || watch->options->annotate || !outputs_are_closed(watch->outputs);
    return event == LIVE_LAST || !has_reader ? LIVE_LAST : LIVE_NOTHING;
}

static int print_annotation(struct watch *watch, struct error *error)
{
    const char *function = watch->options->annotate;
    const struct annotation *annotation =
        annotator_ask(live_annotator(watch->live), function, 0, ANNOTATION_PATIENCE_NS);
    int result = 0;

    if (!annotation || annotation->problem)
        result = error_set(error, -ENODATA, "cannot annotate %.200s: %s", function,
                           annotation ? annotation->problem->chars
                                      : "reading its file takes too long; try again");
    else if (annotates_in_json(watch->options))
        annotation_write_json(stdout, annotation);
    else
        annotation_write_text(stdout, annotation);
    annotation_unref(annotation);
    if (!result && fflush(stdout) && errno != EPIPE)
        return error_set(error, -errno, "cannot write the annotation: %m; redirect it elsewhere");
    return result;
}

static int run_batch(struct watch *watch, struct error *error)
{
    struct pollfd watched[] = {
        {.fd = live_fd(watch->live), .events = POLLIN},
        {.fd = watch->signal_fd, .events = POLLIN},
        {.fd = watch->command ? command_fd(watch->command) : -1, .events = POLLIN},
    };
    size_t count = ARRAY_LEN(watched);
    int result;

    do {
        if (TEMP_FAILURE_RETRY(poll(watched, count, -1)) < 0)
            return error_set(error, -errno, "cannot wait for an interval: %s; try again",
                             strerror(errno));
        if (count > 1 && (watched[1].revents || watched[2].revents)) {
            if (watch->measurement && watched[2].revents)
                watch->measurement->elapsed_ns = clock_now_ns() - watch->released_ns;
            live_finish(watch->live);
            count = 1;
        }
        result = write_ready(watch, error);
    } while (result == LIVE_NOTHING);
    if (result > 0 && watch->options->annotate)
        return print_annotation(watch, error);
    return MIN(result, 0);
}

static int run_screen(struct watch *watch, struct error *error)
{
    const struct tui_options tui = {
        .table = options_table(watch->options),
        .filter = &watch->options->filter,
        .stacks = watch->options->stacks,
        .delay_ns = watch->options->delay_ns,
        .sample_hz = watch->options->sample_hz,
        .call_graph = watch->options->call_graph,
        .verbose = watch->options->verbose,
        .outputs = watch->outputs,
        .command = watch->command,
    };

    return tui_run_live(watch->live, &tui, error);
}

static int failure_status(const struct watch *watch)
{
    return watch->options->command && !watch->screen ? STATUS_FAILED_BESIDE_COMMAND : STATUS_FAILED;
}

// Returns the command's status, or 0 if it still runs.
static int part_from_command(struct watch *watch)
{
    pid_t pid = command_pid(watch->command);

    if (becomes_readable(watch->signal_fd, 0))
        becomes_readable(command_fd(watch->command), COMMAND_GRACE_MS);

    int status = command_status(watch->command);

    command_destroy(watch->command);
    watch->command = NULL;
    if (status < 0)
        message_print("%.200s is still running; to end it: kill %d", watch->options->command[0],
                      pid);
    // After the screen, perftop's exit status is its own, and would hide the failure.
    else if (status && watch->screen)
        message_print("%.200s ended with status %d", watch->options->command[0], status);
    return MAX(status, 0);
}

static int run(struct watch *watch)
{
    struct error error;
    struct error finish_error;

    if (prepare(watch, &error))
        return message_fail(&error, failure_status(watch));
    if (options_check_table(watch->options, live_session(watch->live), &error))
        return message_fail(&error, STATUS_USAGE);
    if (!watch->screen)
        print_new_notes(watch);
    watch->released_ns = clock_now_ns();
    if (watch->command && command_release(watch->command, &error))
        return message_fail(&error, command_status(watch->command));

    int result = watch->screen ? run_screen(watch, &error) : run_batch(watch, &error);
    // After a failure too: what was measured until then is kept.
    int finish_result = outputs_finish(watch->outputs, &finish_error);
    int status = watch->command ? part_from_command(watch) : STATUS_OK;

    if (result)
        message_print("%s", error.message);
    if (finish_result)
        message_print("%s", finish_error.message);
    if (result || finish_result)
        return failure_status(watch);
    return watch->screen ? STATUS_OK : status;
}

static void watch_deinit(struct watch *watch)
{
    live_destroy(watch->live);
    message_release_diagnostics();
    command_destroy(watch->command);
    outputs_destroy(watch->outputs);
}

static int watch_main(const struct options *options)
{
    struct watch watch = {.options = options, .screen = options_want_screen(options)};
    struct error error;

    if (check_columns_early(options, &error))
        return message_fail(&error, STATUS_USAGE);

    int status = run(&watch);

    watch_deinit(&watch);
    return status;
}

int watch_measure(const struct options *options, struct measurement *measurement)
{
    struct watch watch = {.options = options, .measurement = measurement, .total = total_create()};
    int status = run(&watch);

    measurement->total = total_interval(watch.total);
    if (measurement->total) {
        measurement->cut_short =
            becomes_readable(watch.signal_fd, 0) || (options->command && !measurement->elapsed_ns);
        if (!measurement->elapsed_ns)
            measurement->elapsed_ns = measurement->total->elapsed_ns;
    }
    total_destroy(watch.total);
    watch_deinit(&watch);
    return status;
}

const struct subcommand subcommand_watch = {
    .scope = FOR_WATCH,
    .usage = "[OPTIONS] [-- COMMAND...]",
    .summary = "Shows how long each thread runs, is queued for a CPU and is blocked, and where\n"
               "it waits. On a terminal it is interactive: press ? for the keys. With a COMMAND,\n"
               "it watches that and its descendants until the command exits. Needs root, or\n"
               "CAP_BPF and CAP_PERFMON.",
    .examples = "  sudo perftop                          the whole machine\n"
                "  sudo perftop -p \"$(pgrep nginx)\" -H   some processes, thread by thread\n"
                "  sudo perftop -G /system.slice         a cgroup and all below it\n"
                "  sudo perftop --total -- make -j8      where a build's time went\n"
                "  sudo perftop --format json -n 10      ten intervals, for a script\n"
                "  sudo perftop -b -o now.ptop           record until Ctrl-C\n"
                "  perftop report now.ptop               look at it later, without root\n",
    .watches = true,
    .run = watch_main,
};

// SPDX-License-Identifier: GPL-2.0-or-later
// The default subcommand: watches the live machine, on the screen or in batch.
#include "cmd/watch.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "cmd/live_producer.h"
#include "cmd/subcommand.h"
#include "debuginfo/resolve.h"
#include "process/command.h"
#include "process/inheritance.h"
#include "process/message.h"
#include "process/signals.h"
#include "report/annotation.h"
#include "report/format.h"
#include "run/file_set.h"
#include "run/loop.h"
#include "run/recorder.h"
#include "ui/app/screen_loop.h"

// A command that got the same Ctrl-C has this long to end, so that its status can be passed on.
#define COMMAND_GRACE_MS 1000
#define ANNOTATION_PATIENCE_NS (30 * NS_PER_S)

struct watch_run {
    const struct options *options;
    bool screen;
    struct measurement *measurement; // NULL unless it is for watch_measure()
    struct file_set *files;
    struct settings settings;
    struct recorder *recorder; // may be NULL
    struct command *command;
    struct producer *producer;
    struct controller *controller;
    struct loop loop;
    uint64_t released_ns;
    const struct annotation *annotation;
    struct job_thread annotation_writer;
};

// Finds a mistyped column before anything needs privilege, by assuming that every event opens.
static int check_columns_early(const struct options *options, struct error *error)
{
    struct event_list events = options->events;
    struct session *session = session_create();

    if (!options->events_given)
        event_list_parse(&events, "cycles,instructions,page-faults", NULL);
    event_list_parse(&events, EVENTS_OF_IO, NULL);
    FOR_EACH (event, events.events, MIN(events.count, MAX_EVENTS))
        session->events[session->event_count++].name = text_from(event->name);

    int result = options_check_table(options, session, error);

    session_unref(session);
    return result;
}

static bool annotates_in_json(const struct options *options)
{
    return options->annotate && options->format && !options->format->for_people;
}

static int create_command(struct watch_run *watch, struct error *error)
{
    enum command_streams streams = COMMAND_INHERITS;

    if (watch->screen)
        streams = COMMAND_CAPTURED;
    else if (watch->measurement
                 ? watch->measurement->reserves_stdout
                 : file_set_reserves_stdout(watch->files) || annotates_in_json(watch->options))
        streams = COMMAND_STDOUT_TO_STDERR;
    return command_create(watch->options->command, streams, &watch->command, error);
}

static int prepare(struct watch_run *watch, struct error *error)
{
    int result = watch->screen ? terminal_check(error) : 0;

    inheritance_raise_limits();
    // Outputs come first: opening a FIFO waits for its reader, and Ctrl-C must end that.
    if (!result)
        result = file_set_create(watch->options, true, !watch->screen && !watch->measurement,
                                 &watch->files, error);
    if (!result && watch->options->when_stalled_ns)
        result = recorder_create(watch->options, &watch->recorder, error);
    if (!result && watch->options->command)
        result = create_command(watch, error);
    if (result)
        return result;
    if (watch->recorder)
        signals_count_usr1();
    watch->loop.signal_fd = signals_watch(error);
    if (watch->loop.signal_fd < 0)
        return watch->loop.signal_fd;
    // Threads exist from here on, so nothing is forked any more.
    result = message_start_queue(watch->screen && isatty(STDERR_FILENO), error);
    if (!result)
        result = settings_load(&watch->settings, error);
    if (!result)
        result = live_producer_create(watch->options, watch->screen,
                                      watch->command && !options_command_is_timer(watch->options)
                                          ? command_pid(watch->command)
                                          : 0,
                                      &watch->settings, &watch->producer, error);
    // Released now, the command would be left running with nobody watching.
    if (!result && watch->command && signals_came())
        return error_set(error, -EINTR, "interrupted while starting; the command was not run");
    return result;
}

static void set_up_loop(struct watch_run *watch)
{
    const struct options *options = watch->options;
    struct loop *loop = &watch->loop;

    loop->command_fd = watch->command ? command_fd(watch->command) : -1;
    loop->prints_notes = !watch->screen && !(watch->measurement && watch->measurement->is_repeat);
    loop->wants_total = watch->measurement;
    loop->outlasts_outputs = watch->measurement || options->annotate;
    file_set_attach(watch->files, loop);
    if (watch->recorder)
        recorder_attach(watch->recorder, loop);
    if (watch->screen)
        watch->controller = screen_loop_attach(loop, watch->producer, options, &watch->settings,
                                               watch->files, watch->command);
}

static void add_sources(struct watch_run *watch)
{
    const struct reader_settings settings = options_reader_settings(watch->options, true);
    struct debuginfo *debuginfo = debuginfo_create(&settings);
    const struct annotation *bare = watch->annotation;

    annotation_unref(resolve_annotation(debuginfo, bare));
    debuginfo_wait(debuginfo, UINT64_MAX, true);
    watch->annotation = resolve_annotation(debuginfo, bare);
    annotation_unref(bare);
    debuginfo_destroy(debuginfo);
}

static int write_annotation(void *argument, struct error *error)
{
    struct watch_run *watch = argument;

    if (watch->options->lines)
        add_sources(watch);

    const struct annotation *annotation = watch->annotation;
    if (!annotation || annotation->problem)
        return error_set(error, -ENODATA, "cannot annotate %.200s: %s", watch->options->annotate,
                         annotation ? annotation->problem->chars
                                    : "reading its file takes too long; try again");
    if (annotates_in_json(watch->options))
        annotation_write_json(stdout, annotation);
    else
        annotation_write_text(stdout, annotation);
    if (fflush(stdout) && errno != EPIPE)
        return error_set(error, -errno, "cannot write the annotation: %m; redirect it elsewhere");
    return 0;
}

static void stop_producer(struct watch_run *watch)
{
    if (watch->producer)
        watch->producer->ops->destroy(watch->producer);
    watch->producer = NULL;
}

// Returns the first failure, or NULL.
static const struct error *produce_and_write(struct watch_run *watch)
{
    struct job_thread *writer = &watch->annotation_writer;
    const struct producer_request annotate = {
        PRODUCER_ANNOTATE,
        .annotate = {watch->options->annotate, 0, ANNOTATION_PATIENCE_NS, &watch->annotation}};

    loop_run(&watch->loop, watch->producer);
    if (watch->options->annotate && !watch->loop.failure)
        watch->producer->ops->request(watch->producer, &annotate, NULL);
    // First, so that nothing stays in the kernel while a pager keeps perftop waiting.
    stop_producer(watch);

    bool annotates = watch->options->annotate && !watch->loop.failure;
    *writer =
        (struct job_thread){.run = write_annotation, .argument = watch, .target_fd = STDOUT_FILENO};
    bool failed = annotates && job_thread_start(writer, "perftop-output", &writer->error);

    loop_wait(&watch->loop);
    if (annotates && !failed)
        failed = job_thread_wait(writer, watch->loop.signal_fd) && writer->result;
    return failed ? &writer->error : watch->loop.error;
}

static enum exit_status failure_status(const struct watch_run *watch)
{
    return watch->options->command && !watch->screen ? STATUS_FAILED_BESIDE_COMMAND : STATUS_FAILED;
}

// Returns the command's status, or 0 if it still runs.
static int finish_command(struct watch_run *watch)
{
    struct pollfd exit = {.fd = command_fd(watch->command), .events = POLLIN};
    pid_t pid = command_pid(watch->command);

    if (signals_came())
        TEMP_FAILURE_RETRY(poll(&exit, 1, COMMAND_GRACE_MS));

    int status = command_status(watch->command);

    if (status < 0)
        message_print("%.200s is still running; to end it: kill %d", watch->options->command[0],
                      pid);
    // After the screen, perftop's exit status is its own, and would hide the failure.
    else if (status && watch->screen)
        message_print("%.200s ended with status %d", watch->options->command[0], status);
    return MAX(status, 0);
}

static int run(struct watch_run *watch)
{
    struct error error;

    message_on_exhaustion(failure_status(watch));
    file_set_warn_of_names(watch->options);
    if (prepare(watch, &error))
        return message_fail(&error, failure_status(watch));
    if (options_check_table(watch->options, watch->producer->session, &error))
        return message_fail(&error, STATUS_USAGE);
    set_up_loop(watch);
    loop_print_notes(&watch->loop, watch->producer);
    message_flush();
    watch->released_ns = clock_now_ns();
    if (watch->command && command_release(watch->command, &error))
        return message_fail(&error, command_status(watch->command));

    const struct error *failure = produce_and_write(watch);
    int status = watch->command ? finish_command(watch) : STATUS_OK;

    if (failure)
        return message_fail(failure, failure_status(watch));
    return watch->screen ? STATUS_OK : status;
}

// It does not return if a signal has left an output incomplete.
static void watch_deinit(struct watch_run *watch)
{
    stop_producer(watch);
    message_end_queue(watch->loop.signal_fd);
    if (job_thread_any_abandoned())
        signals_die();
    controller_destroy(watch->controller);
    command_destroy(watch->command);
    file_set_destroy(watch->files);
    recorder_destroy(watch->recorder);
    settings_deinit(&watch->settings);
    annotation_unref(watch->annotation);
    interval_unref(watch->loop.total);
    VECTOR_FREE(&watch->loop.outputs);
}

static int watch_main(const struct options *options)
{
    struct watch_run watch = {.options = options, .screen = options_want_screen(options)};
    struct error error;

    if (check_columns_early(options, &error))
        return message_fail(&error, STATUS_USAGE);

    int status = run(&watch);

    watch_deinit(&watch);
    return status;
}

int watch_measure(const struct options *options, struct measurement *measurement)
{
    struct watch_run watch = {.options = options, .measurement = measurement};
    int status = run(&watch);
    uint64_t ended_ns = watch.loop.command_ended_ns;

    measurement->total = interval_ref(watch.loop.total);
    if (measurement->total) {
        measurement->cut_short = signals_came() || (options->command && !ended_ns);
        measurement->elapsed_ns =
            ended_ns ? ended_ns - watch.released_ns : measurement->total->elapsed_ns;
    }
    watch_deinit(&watch);
    return status;
}

const struct subcommand subcommand_watch = {
    .scope = FOR_WATCH,
    .usage = "[OPTIONS] [-- COMMAND...]",
    .summary = "Shows how long each thread runs, is queued for a CPU and is blocked, and where\n"
               "it waits. On a terminal it is interactive: press ? for the keys. With a COMMAND,\n"
               "it watches that and its descendants until the command exits. Needs root, or\n"
               "CAP_BPF and CAP_PERFMON; without them the screen shows what /proc tells.",
    .examples = "  sudo perftop                          the whole machine\n"
                "  sudo perftop -p \"$(pgrep nginx)\" -H   some processes, thread by thread\n"
                "  sudo perftop -G /system.slice         a cgroup and all below it\n"
                "  sudo perftop --total -- make -j8      where a build's time went\n"
                "  sudo perftop --format json -n 10      ten intervals, for a script\n"
                "  sudo perftop -b -o now.ptop           record until Ctrl-C\n"
                "  sudo perftop --when-stalled 200ms -o s.ptop   record only around stalls\n"
                "  perftop report now.ptop               look at it later, without root\n",
    .watches = true,
    .run = watch_main,
};

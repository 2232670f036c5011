// SPDX-License-Identifier: GPL-2.0-or-later
// perftop stat: counters and the time split of whole runs, in perf stat's layout.
#include "report/stat/runs.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/job_thread.h"
#include "cmd/subcommand.h"
#include "cmd/watch.h"
#include "live/machine/cgroup_mount.h"
#include "live/threads/region_passes.h"
#include "process/message.h"
#include "process/privilege.h"
#include "process/signals.h"
#include "report/format.h"
#include "run/new_file.h"

#define SOFTWARE_DEFAULTS "task-clock,context-switches,cpu-migrations,page-faults"
#define SUBJECT_MAX 512

static bool wants_format(const struct options *options, const char *name)
{
    return options->format && !strcmp(options->format->name, name);
}

static int check_usage(const struct options *options, struct error *error)
{
    if (options->format && !wants_format(options, "text") && !wants_format(options, "json"))
        return error_set(error, -EINVAL, "stat has no format '%s'; use text or json, or -x SEP",
                         options->format->name);
    if (options->separator && wants_format(options, "json"))
        return error_set(error, -EINVAL, "-x and --format json are two layouts; give one");
    if (options->repeat > 1 && !options->command && !options->duration_ns)
        return error_set(error, -EINVAL,
                         "-r has nothing to repeat; add -- COMMAND, or a --duration");
    return 0;
}

// Returns whether there is a PMU.
static bool choose_default_events(struct options *options)
{
    struct event_list probed;

    privilege_raise();
    bool has_pmu = event_list_default(&probed);
    privilege_lower();

    event_list_parse(&options->events, SOFTWARE_DEFAULTS, NULL);
    if (has_pmu)
        event_list_parse(&options->events, "cycles,instructions", NULL);
    options->events_given = true;
    return has_pmu;
}

static int add_cgroups(struct stat_summary *summary, const struct filter *filter,
                       struct error *error)
{
    struct cgroup_mount mount = {0};
    int result = 0;

    privilege_raise();
    for (size_t i = 0; i < filter->cgroups.count && !result; i++) {
        const char *name = filter->cgroups.items[i];
        uint64_t id = 0;

        result = cgroup_mount_find(&mount, name, &id, error);
        if (!result)
            stat_add_cgroup(summary, name, id, cgroup_mount_path(&mount, id));
    }
    privilege_lower();
    cgroup_mount_deinit(&mount);
    return result;
}

// As in perf, runs go on after one that fails. Returns the status of the last that did.
static int measure_runs(const struct options *options, struct stat_summary *summary)
{
    int status = STATUS_OK;

    for (uint64_t run = 0; run < MAX(options->repeat, 1); run++) {
        struct measurement measurement = {.is_repeat = run > 0,
                                          .reserves_stdout = wants_format(options, "json")};
        int run_status = watch_measure(options, &measurement);

        // A part of a run would spoil the mean of the whole ones.
        if (measurement.total && (!run || !measurement.cut_short))
            stat_add_run(summary, measurement.total, measurement.elapsed_ns);
        status = run_status ? run_status : status;
        interval_unref(measurement.total);
        if (!measurement.total || measurement.cut_short)
            break;
    }
    return status;
}

static void describe_subject(const struct options *options, char out[SUBJECT_MAX])
{
    const struct text *filter = filter_describe(&options->filter);
    size_t used = 0;

    snprintf(out, SUBJECT_MAX, "%s", filter ? filter->chars : "system wide");
    text_unref(filter);
    for (char *const *word = options_command_is_timer(options) ? NULL : options->command;
         word && *word && used < SUBJECT_MAX; word++)
        used += snprintf(out + used, SUBJECT_MAX - used, "%s%s", used ? " " : "", *word);
}

// The other notes were printed at the start, or are about what stat does not show.
static void print_region_notes(const struct interval *total)
{
    FOR_EACH (note, total->notes, total->note_count)
        if (!strncmp((*note)->chars, REGION_NOTE_START, strlen(REGION_NOTE_START)))
            message_print("%s", (*note)->chars);
}

struct printout {
    const struct options *options;
    const struct stat_summary *summary;
    bool lacks_pmu;
    struct new_file *file; // of -o; may be NULL
};

static int write_summary(void *argument, struct error *error)
{
    const struct printout *printout = argument;
    const struct options *options = printout->options;
    const struct stat_summary *summary = printout->summary;
    FILE *out = printout->file    ? new_file_stream(printout->file)
                : options->format ? stdout
                                  : stderr;
    char subject[SUBJECT_MAX];

    if (printout->lacks_pmu && !options->separator)
        message_print("%s", EVENT_NO_PMU_NOTE);
    describe_subject(options, subject);
    if (wants_format(options, "json"))
        stat_write_json(out, summary);
    else if (options->separator)
        stat_write_separated(out, summary, options->separator);
    else
        stat_write_text(out, summary, subject);
    print_region_notes(summary->last);
    if (summary->lost.threads || summary->lost.events)
        message_print("%" PRIu64 " threads and %" PRIu64 " events were missed; the figures may be "
                      "too low",
                      summary->lost.threads, summary->lost.events);
    if (printout->file)
        return new_file_publish(printout->file, error);
    if ((!fflush(out) && !ferror(out)) || errno == EPIPE)
        return 0;
    return error_set(error, -EIO, "cannot write the statistics: %m; redirect them elsewhere");
}

// On a thread, so that a signal ends perftop even if nobody reads.
static int print_summary(struct printout *printout, struct error *error)
{
    struct job_thread job = {.run = write_summary,
                             .argument = printout,
                             .target_fd =
                                 printout->options->format ? STDOUT_FILENO : STDERR_FILENO};

    if (job_thread_start(&job, "perftop-output", NULL))
        return write_summary(printout, error);
    if (!job_thread_wait(&job, signals_watch(NULL)))
        signals_die();
    *error = job.error;
    return job.result;
}

static int stat_main(const struct options *given)
{
    // A shallow copy, which borrows the filter.
    struct options options = *given;
    int failure = options.command ? STATUS_FAILED_BESIDE_COMMAND : STATUS_FAILED;
    bool lacks_pmu = !options.events_given && !choose_default_events(&options);
    struct stat_summary summary = {0};
    struct new_file *file = NULL;
    struct error error;

    if (check_usage(&options, &error))
        return message_fail(&error, STATUS_USAGE);
    if (options.stat_path && new_file_create(options.stat_path, true, &file, &error))
        return message_fail(&error, failure);

    int status = add_cgroups(&summary, &options.filter, &error) ? message_fail(&error, failure)
                                                                : measure_runs(&options, &summary);
    if (summary.last &&
        print_summary(&(struct printout){&options, &summary, lacks_pmu, file}, &error))
        status = message_fail(&error, failure);
    stat_deinit(&summary);
    new_file_destroy(file);
    return status;
}

const struct subcommand subcommand_stat = {
    .name = "stat",
    .scope = FOR_STAT,
    .usage = "[OPTIONS] [[--] COMMAND...]",
    .summary = "Prints counters as perf stat does, with the time spent running, queued and\n"
               "blocked, and the top reasons for waiting. Without a COMMAND it counts until\n"
               "Ctrl-C. It writes to standard error, or with --format to standard output.\n"
               "Needs root, or CAP_BPF and CAP_PERFMON.",
    .examples = "  sudo perftop stat -- make -j8                 what a build cost\n"
                "  sudo perftop stat -r 5 -e cycles:u -- ./job   mean and spread of five runs\n"
                "  sudo perftop stat -G /a -G /b --duration 10   two cgroups, side by side\n"
                "  sudo perftop stat -x, -p 4121                 for a script, until Ctrl-C\n",
    .watches = true,
    .run = stat_main,
};

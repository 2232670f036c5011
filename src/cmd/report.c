// SPDX-License-Identifier: GPL-2.0-or-later
// perftop report: a snapshot on the screen, or its total in batch.
#include "cmd/subcommand.h"
#include "process/message.h"
#include "process/signals.h"
#include "run/file_set.h"
#include "run/snapshot_range.h"
#include "ui/app/screen_loop.h"

static int check_options(const struct options *options, const struct snapshot_range *snapshot,
                         struct error *error)
{
    VECTOR_FOR_EACH (output, &options->outputs) {
        int result = snapshot_range_check_output(snapshot, *output, error);

        if (result)
            return result;
    }
    return options_check_table(options, reader_session(snapshot->reader), error);
}

static int write_outputs(const struct options *options, bool batch, struct snapshot_range *snapshot,
                         struct error *error)
{
    struct snapshot_range copy = snapshot_range_for_copy(*snapshot);
    struct source *source = &copy.source;
    const struct interval *total = NULL;
    struct selection *selection = NULL;
    struct file_set *files = NULL;
    int result = file_set_create(options, false, batch, &files, error);

    if (!result)
        result = source->ops->total(source, source->ops->range(source), &total, error);
    if (!result && !filter_is_empty(&options->filter))
        result = selection_create(&options->filter, total, &selection, error);
    if (!result)
        result = file_set_export(files, source, total, selection, error);
    selection_destroy(selection);
    interval_unref(total);
    file_set_destroy(files);
    return result;
}

static int show(const struct options *options, struct snapshot_range *snapshot, struct error *error)
{
    bool screen = options_want_screen(options);
    int result = screen ? terminal_check(error) : 0;

    if (!result && (!screen || options->outputs.count))
        result = write_outputs(options, !screen, snapshot, error);
    if (!result && screen)
        result = screen_loop_run_file(snapshot, options, error);
    return result;
}

static int report_main(const struct options *options)
{
    const char *path = options->operands.items[0];
    struct snapshot_range snapshot;
    struct error error;
    int status = STATUS_OK;

    signals_ignore_write_errors();
    file_set_warn_of_names(options);
    if (snapshot_range_open(&snapshot, path, &options->from, &options->to, &error))
        return message_fail(&error, STATUS_FAILED);
    if (check_options(options, &snapshot, &error))
        status = message_fail(&error, STATUS_USAGE);
    else if (show(options, &snapshot, &error))
        status = message_fail(&error, STATUS_FAILED);
    else
        snapshot_range_warn(&snapshot);
    snapshot_range_close(&snapshot);
    return status;
}

const struct subcommand subcommand_report = {
    .name = "report",
    .scope = FOR_REPORT,
    .usage = "FILE [OPTIONS]",
    .summary = "Opens a snapshot that -o or the w key wrote: interactively on a terminal,\n"
               "otherwise as its total. FILE may be - for standard input. Needs no privilege.",
    .examples = "  perftop report now.ptop                   browse it\n"
                "  perftop report now.ptop -b -H -p 4121     one process's threads, as text\n"
                "  perftop report now.ptop --format json     the total, for a script\n"
                "  perftop report now.ptop --from -5m        its last five minutes\n"
                "  perftop report now.ptop -u me -o me.ptop  a smaller snapshot to pass on\n"
                "  cat day.ptop* | perftop report -          all pieces of a rotated one\n",
    .operand_count = 1,
    .run = report_main,
};

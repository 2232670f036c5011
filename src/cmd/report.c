// SPDX-License-Identifier: GPL-2.0-or-later
// perftop report: a snapshot on the screen, or its total in batch.
#include "cmd/subcommand.h"
#include "process/message.h"
#include "process/signals.h"
#include "run/file_outputs.h"
#include "run/snapshot_range.h"
#include "ui/app/screen_loop.h"

static int check_options(const struct options *options, const struct snapshot_range *snapshot_range,
                         struct error *error)
{
    VECTOR_FOR_EACH (output, &options->outputs) {
        int result = snapshot_range_check_output(snapshot_range, *output, error);

        if (result)
            return result;
    }
    return options_check_table(options, reader_session(snapshot_range->reader), error);
}

static int write_outputs(const struct options *options, bool batch,
                         struct snapshot_range *snapshot_range, struct error *error)
{
    struct source *source = &snapshot_range->source;
    const struct interval *total = NULL;
    struct selection *selection = NULL;
    struct outputs *outputs = NULL;
    int result = outputs_create(options, batch, &outputs, error);

    if (!result)
        result = source->ops->total(source, source->ops->range(source), &total, error);
    if (!result && !filter_is_empty(&options->filter))
        result = selection_create(&options->filter, total, &selection, error);
    snapshot_range->copying = true;
    if (!result)
        result = outputs_export(outputs, source, total, selection, error);
    snapshot_range->copying = false;
    selection_destroy(selection);
    interval_unref(total);
    outputs_destroy(outputs);
    return result;
}

static int show(const struct options *options, struct snapshot_range *snapshot_range,
                struct error *error)
{
    const struct tui_options tui = {
        .table = options_table(options),
        .filter = &options->filter,
        .stacks = options->stacks,
        .file_name = reader_name(snapshot_range->reader),
    };
    bool screen = options_want_screen(options);
    int result = screen ? tui_check_terminal(error) : 0;

    if (!result && (!screen || options->outputs.count))
        result = write_outputs(options, !screen, snapshot_range, error);
    if (!result && screen)
        result = tui_run_file(snapshot_range, &tui, error);
    return result;
}

static int report_main(const struct options *options)
{
    const char *path = options->operands.items[0];
    struct snapshot_range snapshot_range;
    struct error error;
    int status = STATUS_OK;

    signals_ignore_write_errors();
    if (snapshot_range_open(&snapshot_range, path, &options->from, &options->to, &error))
        return message_fail(&error, STATUS_FAILED);
    if (check_options(options, &snapshot_range, &error))
        status = message_fail(&error, STATUS_USAGE);
    else if (show(options, &snapshot_range, &error))
        status = message_fail(&error, STATUS_FAILED);
    else
        snapshot_range_warn(&snapshot_range);
    snapshot_range_close(&snapshot_range);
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

// SPDX-License-Identifier: GPL-2.0-or-later
// perftop diff: what changed between two snapshots.
#include <errno.h>
#include <string.h>

#include "analysis/selection.h"
#include "cmd/subcommand.h"
#include "debuginfo/resolve.h"
#include "model/copy.h"
#include "process/message.h"
#include "process/signals.h"
#include "report/diff.h"
#include "report/format.h"
#include "run/new_file.h"
#include "run/snapshot_range.h"

static int load_total(const struct options *options, const char *path, const struct interval **out,
                      struct error *error)
{
    struct snapshot_range snapshot;
    int result = snapshot_range_open(&snapshot, path, &options->from, &options->to, error);

    if (result)
        return result;
    result = snapshot.source.ops->total(&snapshot.source, snapshot.range, out, error);
    if (!result) {
        const struct reader_settings settings = options_reader_settings(options, false);
        struct debuginfo *debuginfo = debuginfo_create(&settings);
        const struct interval *bare = *out;

        *out = resolve_interval_fully(debuginfo, bare, false);
        interval_unref(bare);
        debuginfo_destroy(debuginfo);
        snapshot_range_warn(&snapshot);
    }
    snapshot_range_close(&snapshot);
    return result;
}

static bool means_absent(int code)
{
    return code == -ENOENT || code == -ESRCH;
}

// Whether a filter of one value finds anything in a side. The value must be in one of the two.
static int probe(const struct filter *one, const struct interval *const *totals,
                 enum diff_side side, struct error *error)
{
    struct selection *selection = NULL;
    int result = selection_create(one, totals[side], &selection, error);
    bool found = !result;

    if (means_absent(result))
        result = selection_create(one, totals[!side], &selection, error);
    selection_destroy(selection);
    return result ? result : found;
}

// Leaves in `own` the values of one kind that this side has.
#define KEEP_FOUND(kind)                                                                           \
    for (size_t i = 0; i < filter->kind.count && result >= 0; i++) {                               \
        result =                                                                                   \
            probe(&(struct filter){.kind = {&filter->kind.items[i], 1, 1}}, totals, side, error);  \
        if (result > 0)                                                                            \
            VECTOR_PUSH(&own.kind, filter->kind.items[i]);                                         \
    }

// Pids differ between runs, so `-p 12,34` may name one process of each file. *out stays NULL if
// nothing in this side passes.
static int select_side(const struct filter *filter, const struct interval *const *totals,
                       enum diff_side side, struct selection **out, struct error *error)
{
    struct filter own = {.children = filter->children, .user = filter->user};
    int result = 0;

    KEEP_FOUND(pids)
    KEEP_FOUND(names)
    KEEP_FOUND(tids)
    KEEP_FOUND(cgroups)
    if (result >= 0 && filter_has_processes(&own) == filter_has_processes(filter) &&
        !own.tids.count == !filter->tids.count && !own.cgroups.count == !filter->cgroups.count) {
        result = selection_create(&own, totals[side], out, error);
        result = means_absent(result) ? 0 : result;
    }
    VECTOR_FREE(&own.pids);
    VECTOR_FREE(&own.names);
    VECTOR_FREE(&own.tids);
    VECTOR_FREE(&own.cgroups);
    return MIN(result, 0);
}

static const struct interval *nothing_of(const struct interval *total)
{
    struct interval *empty = interval_create_like(total);

    empty->notes = arena_copy(&empty->arena, total->notes, total->note_count, sizeof(void *));
    empty->note_count = total->note_count;
    interval_add_note(interval_seal(empty), "nothing in it passes the filter");
    return empty;
}

static int apply_filter(const struct filter *filter, const struct interval **totals,
                        struct error *error)
{
    struct selection *selections[DIFF_SIDES] = {0};
    int result = 0;

    for (enum diff_side side = 0; side < DIFF_SIDES && !result; side++)
        result = select_side(filter, totals, side, &selections[side], error);
    // For its message: the whole filter cannot pass where a part of it did not.
    if (!result && !selections[DIFF_OLD] && !selections[DIFF_NEW])
        result = selection_create(filter, totals[DIFF_NEW], &selections[DIFF_NEW], error);
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        const struct interval *whole = totals[side];

        totals[side] =
            selections[side] ? selection_apply(selections[side], whole) : nothing_of(whole);
        interval_unref(whole);
        selection_destroy(selections[side]);
    }
    return result;
}

static int print_diff(diff_writer *write, const struct interval *const *totals,
                      const char *const *names, struct error *error)
{
    struct new_file *output;
    struct diff diff;
    int result = new_file_create("-", true, &output, error);

    if (result)
        return result;
    diff_init(&diff, totals[DIFF_OLD], totals[DIFF_NEW]);
    write(new_file_stream(output), &diff, names);
    result = new_file_publish(output, error);
    diff_deinit(&diff);
    new_file_destroy(output);
    return result == -EPIPE ? 0 : result;
}

static int diff_main(const struct options *options)
{
    const char *format = options->format ? options->format->name : "text";
    const struct interval *totals[DIFF_SIDES] = {0};
    bool json = !strcmp(format, "json");
    struct error error;
    int result = 0;

    if (!json && strcmp(format, "text") != 0) {
        message_print("a diff cannot be written as %s; use text or json", format);
        return STATUS_USAGE;
    }
    if (!strcmp(options->operands.items[DIFF_OLD], "-") &&
        !strcmp(options->operands.items[DIFF_NEW], "-")) {
        message_print("standard input can be only one of the two snapshots; name the other's file");
        return STATUS_USAGE;
    }
    signals_ignore_write_errors();
    for (enum diff_side side = 0; side < DIFF_SIDES && !result; side++)
        result = load_total(options, options->operands.items[side], &totals[side], &error);
    if (!result && !filter_is_empty(&options->filter))
        result = apply_filter(&options->filter, totals, &error);
    if (!result)
        result = print_diff(json ? diff_write_json : diff_write_text, totals,
                            options->operands.items, &error);
    interval_unref(totals[DIFF_OLD]);
    interval_unref(totals[DIFF_NEW]);
    return result ? message_fail(&error, STATUS_FAILED) : STATUS_OK;
}

const struct subcommand subcommand_diff = {
    .name = "diff",
    .scope = FOR_DIFF,
    .usage = "OLD NEW [OPTIONS]",
    .summary = "Ranks the processes, reasons and stacks of two snapshots by how much their rates\n"
               "changed. Processes are matched by name. Needs no privilege.",
    .examples = "  perftop diff good.ptop bad.ptop                what changed most\n"
                "  perftop diff good.ptop bad.ptop -G /shop       within one cgroup\n"
                "  perftop diff good.ptop bad.ptop --format json  all of it, for a script\n",
    .operand_count = DIFF_SIDES,
    .run = diff_main,
};

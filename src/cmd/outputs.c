// SPDX-License-Identifier: GPL-2.0-or-later
#include "cmd/outputs.h"

#include <errno.h>
#include <unistd.h>

#include "cmd/new_file.h"
#include "model/total.h"
#include "report/format.h"
#include "snapshot/writer.h"

#define STANDARD_OUTPUT "-"

struct output {
    const char *path;
    const struct format *format; // NULL for a snapshot
    struct new_file *file;       // NULL once it is closed
    struct writer *writer;       // a snapshot's, from its first interval on
    struct formatter formatter;
    bool took_intervals; // and so takes no total
};

struct outputs {
    VECTOR(struct output) list;
    struct table_options table;
    enum flame_kind stacks;
    uint64_t max_bytes; // of a snapshot; 0: no limit
    unsigned pieces;
    bool formats_take_total; // and not each interval
    struct total *total;     // NULL until one is needed
};

// The first error of several steps, all of which are tried.
struct outcome {
    int code;
    struct error *error;
};

static bool is_stdout(const struct output *output)
{
    return new_file_descriptor_named(output->path) == STDOUT_FILENO;
}

static int check_last_added(const struct outputs *outputs, struct error *error)
{
    const struct output *last = &outputs->list.items[outputs->list.count - 1];

    if (!last->format && isatty(new_file_fd(last->file)))
        return error_set(error, -EINVAL,
                         "a snapshot is binary, and %.300s is a terminal; name a file, or use "
                         "--format instead",
                         last->path);
    if (last->format && last->format->binary && isatty(new_file_fd(last->file)))
        return error_set(error, -EINVAL, "%s is binary, and this is a terminal; use -o FILE%s",
                         last->format->name, last->format->ending);
    if (!last->format && outputs->max_bytes && new_file_is_in_place(last->file))
        return error_set(error, -EINVAL,
                         "--max-size cannot rotate %.300s, which is not a plain file; name one",
                         last->path);
    FOR_EACH (other, outputs->list.items, outputs->list.count - 1) {
        if (is_stdout(other) && is_stdout(last))
            return error_set(error, -EINVAL,
                             "standard output would be written twice; leave out -o %s",
                             other->path);
        if (new_file_same_target(other->file, last->file))
            return error_set(error, -EINVAL, "%.300s would be written twice; name it once",
                             last->path);
    }
    return 0;
}

// Without a format, the path's ending decides.
static int add_output(struct outputs *outputs, const char *path, const struct format *format,
                      bool may_wait, struct error *error)
{
    struct output output = {.path = path,
                            .format = format ? format : format_for_path(path),
                            .formatter = {.table = outputs->table, .stacks = outputs->stacks}};
    int result = new_file_create(path, may_wait, &output.file, error);

    if (result)
        return result;
    if (output.format && output.format->for_collector)
        new_file_share(output.file);
    VECTOR_PUSH(&outputs->list, output);
    return check_last_added(outputs, error);
}

static struct outputs *create_empty(const struct options *options)
{
    struct outputs *outputs = NEW(struct outputs);

    outputs->table = options_table(options);
    outputs->stacks = options->stacks;
    outputs->max_bytes = options->max_bytes;
    outputs->pieces = options->pieces ? options->pieces : DEFAULT_PIECES;
    outputs->formats_take_total = options->total;
    return outputs;
}

int outputs_create(const struct options *options, bool batch, struct outputs **out,
                   struct error *error)
{
    struct outputs *outputs = create_empty(options);
    int result = 0;

    for (size_t i = 0; i < options->outputs.count && !result; i++)
        result = add_output(outputs, options->outputs.items[i], NULL, true, error);
    // An annotation has standard output to itself.
    if (!result && batch && !options->annotate && (options->format || !options->outputs.count))
        result = add_output(outputs, STANDARD_OUTPUT,
                            options->format ? options->format : format_default(), true, error);
    if (result)
        outputs_destroy(outputs);
    else
        *out = outputs;
    return result;
}

static void close_output(struct output *output)
{
    writer_destroy(output->writer);
    new_file_destroy(output->file);
    formatter_deinit(&output->formatter);
    output->writer = NULL;
    output->file = NULL;
}

static void drop_if_failed(struct output *output, int code, const struct error *cause,
                           struct outcome *outcome)
{
    if (!code)
        return;
    close_output(output);
    if (code != -EPIPE && !outcome->code)
        outcome->code = error_set(outcome->error, code, "%s", cause->message);
}

static int append_to_piece(const struct outputs *outputs, struct output *output,
                           const struct interval *interval, struct error *error)
{
    const char *name = is_stdout(output) ? "standard output" : output->path;
    int result = 0;

    if (!output->writer)
        result = writer_create(new_file_fd(output->file), name, interval->session, &output->writer,
                               error);
    if (result)
        return result;
    writer_set_limit(output->writer, outputs->max_bytes);
    return writer_append(output->writer, interval, error);
}

// No older piece is given up until the new one holds its first interval.
static int start_next_piece(const struct outputs *outputs, struct output *output,
                            const struct interval *interval, struct error *error)
{
    int result = writer_finish(output->writer, error);

    writer_destroy(output->writer);
    output->writer = NULL;
    if (!result)
        result = new_file_renew(output->file, error);
    if (!result)
        result = append_to_piece(outputs, output, interval, error);
    return result ? result : new_file_keep_older(output->file, outputs->pieces, error);
}

static int append_to_snapshot(const struct outputs *outputs, struct output *output,
                              const struct interval *interval, struct error *error)
{
    int result = append_to_piece(outputs, output, interval, error);

    return result == WRITER_FULL ? start_next_piece(outputs, output, interval, error) : result;
}

enum piece {
    PIECE_INTERVAL, // published at once, so that a recording outlives a crash
    PIECE_COPIED,   // of a copy, which replaces an existing file only once it is whole
    PIECE_TOTAL,
};

static void write_to(const struct outputs *outputs, struct output *output,
                     const struct interval *interval, enum piece piece, struct outcome *outcome)
{
    const struct format *format = output->format;
    struct error cause;
    int result;

    if (!output->file)
        return;
    output->took_intervals |= piece == PIECE_INTERVAL;
    if (format) {
        format_writer *writer = piece == PIECE_TOTAL ? format->write_total : format->write;

        result = format->for_collector ? new_file_renew(output->file, &cause) : 0;
        if (!result)
            result = writer(new_file_stream(output->file), interval, &output->formatter, &cause);
    } else {
        result = append_to_snapshot(outputs, output, interval, &cause);
    }
    if (!result && piece != PIECE_COPIED)
        result = new_file_publish(output->file, &cause);
    drop_if_failed(output, result, &cause, outcome);
}

static bool takes_intervals(const struct outputs *outputs, const struct output *output)
{
    return !output->format || (output->format->write && !outputs->formats_take_total);
}

int outputs_take(struct outputs *outputs, const struct interval *interval, struct error *error)
{
    struct outcome outcome = {.error = error};

    VECTOR_FOR_EACH (output, &outputs->list) {
        if (takes_intervals(outputs, output))
            write_to(outputs, output, interval, PIECE_INTERVAL, &outcome);
        else if (!outputs->total)
            outputs->total = total_create();
    }
    if (outputs->total)
        total_add(outputs->total, interval);
    return outcome.code;
}

// total is NULL if the formats have had all that they get.
static void complete(struct outputs *outputs, const struct interval *total, struct outcome *outcome)
{
    VECTOR_FOR_EACH (output, &outputs->list) {
        struct error cause;

        if (output->format && total && !output->took_intervals) {
            write_to(outputs, output, total, PIECE_TOTAL, outcome);
        } else if (output->writer) {
            int result = writer_finish(output->writer, &cause);

            drop_if_failed(output, result ? result : new_file_publish(output->file, &cause), &cause,
                           outcome);
        }
        close_output(output);
    }
}

int outputs_finish(struct outputs *outputs, struct error *error)
{
    const struct interval *total = outputs->total ? total_interval(outputs->total) : NULL;
    struct outcome outcome = {.error = error};

    complete(outputs, total, &outcome);
    interval_unref(total);
    return outcome.code;
}

static bool has_open_snapshot(const struct outputs *outputs)
{
    VECTOR_FOR_EACH (output, &outputs->list)
        if (output->file && !output->format)
            return true;
    return false;
}

// Takes over the reference.
static const struct interval *narrow(const struct selection *selection,
                                     const struct interval *interval)
{
    if (!selection)
        return interval;

    const struct interval *part = selection_apply(selection, interval);

    interval_unref(interval);
    return part;
}

int outputs_export(struct outputs *outputs, struct source *source, const struct interval *total,
                   const struct selection *selection, struct error *error)
{
    struct source_range range = source->ops->range(source);
    struct outcome outcome = {.error = error};

    for (uint64_t i = 0; i < range.count && has_open_snapshot(outputs); i++) {
        const struct interval *interval;
        int result = source->ops->load(source, range.first + i, &interval, error);

        if (result)
            return result;
        interval = narrow(selection, interval);
        VECTOR_FOR_EACH (output, &outputs->list)
            if (!output->format)
                write_to(outputs, output, interval, PIECE_COPIED, &outcome);
        interval_unref(interval);
    }
    total = narrow(selection, interval_ref(total));
    complete(outputs, total, &outcome);
    interval_unref(total);
    return outcome.code;
}

int outputs_save(const struct options *options, const char *path, struct source *source,
                 struct error *error)
{
    struct source_range range = source->ops->range(source);
    const struct interval *total = NULL;

    if (!range.count)
        return error_set(error, -ENODATA, "there is nothing to save yet; wait for an interval");

    struct outputs *outputs = create_empty(options);
    int result = add_output(outputs, path, NULL, false, error);

    if (!result && !has_open_snapshot(outputs))
        result = source->ops->total(source, range, &total, error);
    if (!result)
        result = outputs_export(outputs, source, total, NULL, error);
    interval_unref(total);
    outputs_destroy(outputs);
    return result;
}

void outputs_destroy(struct outputs *outputs)
{
    if (!outputs)
        return;
    VECTOR_FOR_EACH (output, &outputs->list)
        close_output(output);
    VECTOR_FREE(&outputs->list);
    total_destroy(outputs->total);
    free(outputs);
}

int outputs_check_other(const struct outputs *outputs, const char *path, struct error *error)
{
    if (!outputs)
        return 0;
    VECTOR_FOR_EACH (output, &outputs->list)
        if (output->file && new_file_is_at(output->file, path))
            return error_set(error, -EBUSY, "-o is writing %.300s; choose another name", path);
    return 0;
}

bool outputs_are_closed(const struct outputs *outputs)
{
    VECTOR_FOR_EACH (output, &outputs->list)
        if (output->file)
            return false;
    return true;
}

bool outputs_reserve_stdout(const struct outputs *outputs)
{
    VECTOR_FOR_EACH (output, &outputs->list)
        if (is_stdout(output) && !(output->format && output->format->for_people))
            return true;
    return false;
}

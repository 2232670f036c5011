// SPDX-License-Identifier: GPL-2.0-or-later
#include "run/file_outputs.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "report/format.h"
#include "run/loop.h"
#include "run/new_file.h"
#include "snapshot/writer.h"

#define STANDARD_OUTPUT "-"

// During a run, only its output's thread changes it.
struct target {
    struct output output;
    const struct outputs *owner;
    const char *path;
    const struct format *format; // NULL for a snapshot
    struct new_file *file;
    bool in_place;
    bool closed;
    struct writer *writer; // a snapshot's, from its first interval on
    struct formatter formatter;
};

struct outputs {
    VECTOR(struct target) list;
    struct table_options table;
    enum flame_kind stacks;
    uint64_t max_bytes; // of a snapshot; 0: no limit
    unsigned pieces;
    bool formats_take_total; // and not each interval
};

// The first error of several steps, all of which are tried.
struct outcome {
    int code;
    struct error *error;
};

static bool is_stdout(const struct target *target)
{
    return new_file_descriptor_named(target->path) == STDOUT_FILENO;
}

static int check_last_added(const struct outputs *outputs, struct error *error)
{
    const struct target *last = &outputs->list.items[outputs->list.count - 1];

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
    if (!last->format && outputs->max_bytes &&
        new_file_reserve_older(last->file, outputs->pieces, error))
        return -EBUSY;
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
    struct target target = {.path = path,
                            .format = format ? format : format_for_path(path),
                            .formatter = {.table = outputs->table, .stacks = outputs->stacks}};
    int result = new_file_create(path, may_wait, &target.file, error);

    if (result)
        return result;
    target.in_place = new_file_is_in_place(target.file);
    if (target.format && target.format->for_collector)
        new_file_share(target.file);
    VECTOR_PUSH(&outputs->list, target);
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

// A pipe's reader gets its end of file now. Any other file stays, for outputs_check_other().
static void close_output(struct target *target)
{
    if (target->closed)
        return;
    writer_destroy(target->writer);
    formatter_deinit(&target->formatter);
    target->writer = NULL;
    target->closed = true;
    if (target->in_place)
        new_file_destroy(target->file);
}

static const char *name_of(const struct target *target)
{
    return is_stdout(target) ? "standard output" : target->path;
}

static void drop_if_failed(struct target *target, int code, const struct error *cause,
                           struct outcome *outcome)
{
    if (!code)
        return;
    close_output(target);
    if (code != -EPIPE && !outcome->code)
        outcome->code = error_set(outcome->error, code, "%s", cause->message);
}

static int append_to_piece(const struct outputs *outputs, struct target *target,
                           const struct interval *interval, struct error *error)
{
    int result = 0;

    if (!target->writer)
        result = writer_create(new_file_fd(target->file), name_of(target), interval->session,
                               &target->writer, error);
    if (result)
        return result;
    writer_set_limit(target->writer, outputs->max_bytes);
    return writer_append(target->writer, interval, error);
}

// No older piece is given up until the new one holds its first interval.
static int start_next_piece(const struct outputs *outputs, struct target *target,
                            const struct interval *interval, struct error *error)
{
    int result = writer_finish(target->writer, error);

    writer_destroy(target->writer);
    target->writer = NULL;
    if (!result)
        result = new_file_renew(target->file, error);
    if (!result)
        result = append_to_piece(outputs, target, interval, error);
    return result ? result : new_file_keep_older(target->file, outputs->pieces, error);
}

static int append_to_snapshot(const struct outputs *outputs, struct target *target,
                              const struct interval *interval, struct error *error)
{
    int result = append_to_piece(outputs, target, interval, error);

    return result == WRITER_FULL ? start_next_piece(outputs, target, interval, error) : result;
}

enum piece {
    PIECE_INTERVAL, // published at once, so that a recording outlives a crash
    PIECE_COPIED,   // of a copy, which replaces an existing file only once it is whole
    PIECE_TOTAL,
};

static void write_to(const struct outputs *outputs, struct target *target,
                     const struct interval *interval, enum piece piece, struct outcome *outcome)
{
    const struct format *format = target->format;
    struct error cause;
    int result;

    if (target->closed)
        return;
    if (format) {
        format_writer *writer = piece == PIECE_TOTAL ? format->write_total : format->write;

        result = format->for_collector ? new_file_renew(target->file, &cause) : 0;
        if (!result)
            result = writer(new_file_stream(target->file), interval, &target->formatter, &cause);
    } else {
        result = append_to_snapshot(outputs, target, interval, &cause);
    }
    if (!result && piece != PIECE_COPIED)
        result = new_file_publish(target->file, &cause);
    drop_if_failed(target, result, &cause, outcome);
}

// total is NULL if a format has had all that it gets.
static void complete(const struct outputs *outputs, struct target *target,
                     const struct interval *total, struct outcome *outcome)
{
    struct error cause;

    if (target->format && total) {
        write_to(outputs, target, total, PIECE_TOTAL, outcome);
    } else if (target->writer) {
        int result = writer_finish(target->writer, &cause);

        drop_if_failed(target, result ? result : new_file_publish(target->file, &cause), &cause,
                       outcome);
    }
    close_output(target);
}

static int write_run(void *argument, struct error *error)
{
    struct target *target = argument;
    struct outcome outcome = {.error = error};
    struct output_item item;

    while (!target->closed && output_receive(&target->output, &item, CHANNEL_NO_DEADLINE)) {
        if (item.event == OUTPUT_END)
            complete(target->owner, target, item.interval, &outcome);
        else
            write_to(target->owner, target, item.interval, PIECE_INTERVAL, &outcome);
        interval_unref(item.interval);
    }
    return outcome.code;
}

void outputs_attach(struct outputs *outputs, struct loop *loop)
{
    VECTOR_FOR_EACH (target, &outputs->list) {
        bool takes_total =
            target->format && (!target->format->write || outputs->formats_take_total);
        int fd = is_stdout(target) ? STDOUT_FILENO : new_file_fd(target->file);

        target->owner = outputs;
        target->output = (struct output){
            .name = name_of(target),
            .task = {.run = write_run, .argument = target, .target_fd = target->in_place ? fd : -1},
            .wants_intervals = !takes_total,
            .wants_total = takes_total,
        };
        VECTOR_PUSH(&loop->outputs, &target->output);
    }
}

static bool has_open_snapshot(const struct outputs *outputs)
{
    VECTOR_FOR_EACH (target, &outputs->list)
        if (!target->closed && !target->format)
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
        VECTOR_FOR_EACH (target, &outputs->list)
            if (!target->format)
                write_to(outputs, target, interval, PIECE_COPIED, &outcome);
        interval_unref(interval);
    }
    total = narrow(selection, interval_ref(total));
    VECTOR_FOR_EACH (target, &outputs->list)
        complete(outputs, target, total, &outcome);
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
    VECTOR_FOR_EACH (target, &outputs->list) {
        close_output(target);
        if (!target->in_place)
            new_file_destroy(target->file);
    }
    VECTOR_FREE(&outputs->list);
    free(outputs);
}

int outputs_check_other(const struct outputs *outputs, const char *path, struct error *error)
{
    if (!outputs)
        return 0;
    VECTOR_FOR_EACH (target, &outputs->list)
        if (target->in_place ? !strcmp(target->path, path) : new_file_is_at(target->file, path))
            return error_set(error, -EBUSY, "-o is writing %.300s; choose another name", path);
    return 0;
}

bool outputs_reserve_stdout(const struct outputs *outputs)
{
    VECTOR_FOR_EACH (target, &outputs->list)
        if (is_stdout(target) && !(target->format && target->format->for_people))
            return true;
    return false;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "run/file_set.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "debuginfo/resolve.h"
#include "process/message.h"
#include "report/format.h"
#include "run/loop.h"
#include "run/new_file.h"
#include "snapshot/writer.h"

#define STANDARD_OUTPUT "-"
// How long an interval waits for debug files, unless it is the last.
#define LINES_PATIENCE_NS (2 * NS_PER_S)

// One file, or standard output. During a run, only its output's thread changes it.
struct target {
    struct output output;
    const char *path;
    const struct format *format; // NULL for a snapshot
    struct new_file *file;
    bool in_place;
    bool closed;
    uint64_t max_bytes; // of one piece of a snapshot; 0: no limit
    unsigned pieces;
    struct writer *writer; // a snapshot's, from its first interval on
    struct formatter formatter;
    struct debuginfo *debuginfo; // NULL if frames are written as they come
    bool is_live;
};

struct file_set {
    VECTOR(struct target) list;
    const struct options *options;
    bool is_live;
};

static bool is_stdout(const struct target *target)
{
    return new_file_descriptor_named(target->path) == STDOUT_FILENO;
}

static int check_last_added(const struct file_set *files, struct error *error)
{
    const struct target *last = &files->list.items[files->list.count - 1];

    if (!last->format && isatty(new_file_fd(last->file)))
        return error_set(error, -EINVAL,
                         "a snapshot is binary, and %.300s is a terminal; name a file, or use "
                         "--format instead",
                         last->path);
    if (last->format && last->format->binary && isatty(new_file_fd(last->file)))
        return error_set(error, -EINVAL, "%s is binary, and this is a terminal; use -o FILE%s",
                         last->format->name, last->format->ending);
    if (!last->format && last->max_bytes && new_file_is_in_place(last->file))
        return error_set(error, -EINVAL,
                         "--max-size cannot rotate %.300s, which is not a plain file; name one",
                         last->path);
    if (!last->format && last->max_bytes && new_file_reserve_older(last->file, last->pieces, error))
        return -EBUSY;
    FOR_EACH (other, files->list.items, files->list.count - 1) {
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
static int add_output(struct file_set *files, const char *path, const struct format *format,
                      bool may_wait, struct error *error)
{
    const struct options *options = files->options;
    struct target target = {.path = path,
                            .max_bytes = options->max_bytes,
                            .pieces = options->pieces ?: DEFAULT_PIECES,
                            .format = format ? format : format_for_path(path),
                            .formatter = {.table = options_table(options),
                                          .stacks = options->stacks,
                                          .has_region_rows = options->region_rows},
                            .is_live = files->is_live};
    int result = new_file_create(path, may_wait, &target.file, error);

    if (result)
        return result;
    target.in_place = new_file_is_in_place(target.file);
    if (target.format && target.format->for_collector)
        new_file_share(target.file);
    if (target.format && target.format->has_stacks &&
        options_need_debuginfo(options, files->is_live)) {
        const struct reader_settings settings = options_reader_settings(options, options->lines);

        target.debuginfo = debuginfo_create(&settings);
    }
    VECTOR_PUSH(&files->list, target);
    return check_last_added(files, error);
}

int file_set_create(const struct options *options, bool is_live, bool batch, struct file_set **out,
                    struct error *error)
{
    struct file_set *files = NEW(struct file_set);
    int result = 0;

    files->options = options;
    files->is_live = is_live;
    for (size_t i = 0; i < options->outputs.count && !result; i++)
        if (options->outputs.items[i] != options_recorder_path(options))
            result = add_output(files, options->outputs.items[i], NULL, true, error);
    // An annotation has standard output to itself.
    if (!result && batch && !options->annotate && (options->format || !options->outputs.count))
        result = add_output(files, STANDARD_OUTPUT,
                            options->format ? options->format : format_default(), true, error);
    if (result)
        file_set_destroy(files);
    else
        *out = files;
    return result;
}

// A pipe's reader gets its end of file now. Any other file stays, for file_set_check_other().
static void close_output(struct target *target)
{
    if (target->closed)
        return;
    writer_destroy(target->writer);
    formatter_deinit(&target->formatter);
    debuginfo_destroy(target->debuginfo);
    target->writer = NULL;
    target->closed = true;
    if (target->in_place)
        new_file_destroy(target->file);
}

static const char *name_of(const struct target *target)
{
    return is_stdout(target) ? "standard output" : target->path;
}

// A reader that has left is not a failure.
static int close_if_failed(struct target *target, int result)
{
    if (result)
        close_output(target);
    return result == -EPIPE ? 0 : result;
}

static int append_to_piece(struct target *target, const struct interval *interval,
                           struct error *error)
{
    int result = 0;

    if (!target->writer)
        result = writer_create(new_file_fd(target->file), name_of(target), interval->session,
                               &target->writer, error);
    if (result)
        return result;
    writer_set_limit(target->writer, target->max_bytes);
    return writer_append(target->writer, interval, error);
}

// No older piece is given up until the new one holds its first interval.
static int start_next_piece(struct target *target, const struct interval *interval,
                            struct error *error)
{
    int result = writer_finish(target->writer, error);

    writer_destroy(target->writer);
    target->writer = NULL;
    if (!result)
        result = new_file_renew(target->file, error);
    if (!result)
        result = append_to_piece(target, interval, error);
    return result ? result : new_file_keep_older(target->file, target->pieces, error);
}

// With `publish`, the file has its name and the interval at once, and so outlives a crash. A copy
// is published only at its end, so that it replaces an existing file only when it is whole.
static int write_snapshot(struct target *target, const struct interval *interval, bool publish,
                          struct error *error)
{
    int result = append_to_piece(target, interval, error);

    if (result == WRITER_FULL)
        result = start_next_piece(target, interval, error);
    if (!result && publish)
        result = new_file_publish(target->file, error);
    return close_if_failed(target, result);
}

// Returns a reference. Only the last waits for downloads.
static const struct interval *resolve(struct target *target, const struct interval *interval,
                                      bool is_last)
{
    if (!target->debuginfo)
        return interval_ref(interval);
    if (is_last)
        return resolve_interval_fully(target->debuginfo, interval, target->is_live);
    resolve_ask(target->debuginfo, interval, target->is_live);
    if (!channel_count(target->output.queue))
        debuginfo_wait(target->debuginfo,
                       clock_now_ns() + MIN(interval->elapsed_ns, LINES_PATIENCE_NS), false);
    return resolve_interval(target->debuginfo, interval, target->is_live);
}

static int write_format(struct target *target, format_writer *write,
                        const struct interval *interval, bool is_last, struct error *error)
{
    int result = target->format->for_collector ? new_file_renew(target->file, error) : 0;

    interval = resolve(target, interval, is_last);
    if (!result)
        result = write(new_file_stream(target->file), interval, &target->formatter, error);
    interval_unref(interval);
    return close_if_failed(target, result ?: new_file_publish(target->file, error));
}

// total is NULL if a format has had all that it gets.
static int complete(struct target *target, const struct interval *total, struct error *error)
{
    int result = 0;

    if (target->format && target->format->finish && !target->closed) {
        target->format->finish(new_file_stream(target->file), &target->formatter);
        result = new_file_publish(target->file, error);
    } else if (target->format && total && !target->closed)
        result = write_format(target, target->format->write_total, total, true, error);
    else if (target->writer)
        result = writer_finish(target->writer, error) ?: new_file_publish(target->file, error);
    close_output(target);
    return close_if_failed(target, result);
}

// A container's files can be found only while it runs.
static void ask_early(struct target *target, const struct interval *interval)
{
    resolve_ask(target->debuginfo, interval, true);
    if (!channel_count(target->output.queue))
        debuginfo_wait(target->debuginfo, clock_now_ns() + interval->elapsed_ns / 2, false);
}

static int write_run(void *argument, struct error *error)
{
    struct target *target = argument;
    struct output_item item;
    int result = 0;

    while (!target->closed && output_receive(&target->output, &item, CHANNEL_NO_DEADLINE)) {
        if (item.event == OUTPUT_END)
            result = complete(target, item.interval, error);
        else if (target->output.wants_total)
            ask_early(target, item.interval);
        else if (target->format)
            result =
                write_format(target, target->format->write, item.interval, item.is_last, error);
        else
            result = write_snapshot(target, item.interval, true, error);
        interval_unref(item.interval);
    }
    return result;
}

static bool takes_each(const struct target *target)
{
    return !target->format || !target->format->write_total;
}

void file_set_attach(struct file_set *files, struct loop *loop)
{
    VECTOR_FOR_EACH (target, &files->list) {
        bool takes_total = !takes_each(target) && (!target->format->write || files->options->total);
        int fd = is_stdout(target) ? STDOUT_FILENO : new_file_fd(target->file);

        target->output = (struct output){
            .name = name_of(target),
            .job = {.run = write_run, .argument = target, .target_fd = target->in_place ? fd : -1},
            .wants_intervals = !takes_total || target->debuginfo,
            .wants_total = takes_total,
        };
        VECTOR_PUSH(&loop->outputs, &target->output);
    }
}

static bool needs_each_interval(const struct file_set *files)
{
    VECTOR_FOR_EACH (target, &files->list)
        if (!target->closed && takes_each(target))
            return true;
    return false;
}

int file_set_export(struct file_set *files, struct source *source, const struct interval *total,
                    const struct selection *selection, struct error *error)
{
    struct source_range range = source->ops->range(source);
    struct error later; // every file is tried, and the first failure is reported
    int failure = 0;

    for (uint64_t i = 0; i < range.count && needs_each_interval(files); i++) {
        const struct interval *interval;
        int result = source->ops->load(source, range.first + i, &interval, error);

        if (result)
            return result;
        interval = selection_narrow(selection, interval);
        VECTOR_FOR_EACH (target, &files->list) {
            struct error *words = failure ? &later : error;

            if (!takes_each(target) || target->closed)
                continue;
            result = target->format
                         ? write_format(target, target->format->write, interval, true, words)
                         : write_snapshot(target, interval, false, words);
            failure = failure ?: result;
        }
        interval_unref(interval);
    }
    total = selection_narrow(selection, interval_ref(total));
    VECTOR_FOR_EACH (target, &files->list) {
        int result = complete(target, total, failure ? &later : error);

        failure = failure ?: result;
    }
    interval_unref(total);
    return failure;
}

int file_set_save(const struct options *options, bool is_live, const char *path,
                  struct source *source, struct error *error)
{
    struct source_range range = source->ops->range(source);
    const struct interval *total = NULL;

    if (!range.count)
        return error_set(error, -ENODATA, "there is nothing to save yet; wait for an interval");

    struct options unrotated = *options;
    struct file_set *files = NEW(struct file_set);

    unrotated.max_bytes = 0;
    files->options = &unrotated;
    files->is_live = is_live;

    int result = add_output(files, path, NULL, false, error);

    if (!result && !needs_each_interval(files))
        result = source->ops->total(source, range, &total, error);
    if (!result)
        result = file_set_export(files, source, total, NULL, error);
    interval_unref(total);
    file_set_destroy(files);
    return result;
}

void file_set_destroy(struct file_set *files)
{
    if (!files)
        return;
    VECTOR_FOR_EACH (target, &files->list) {
        close_output(target);
        if (!target->in_place)
            new_file_destroy(target->file);
    }
    VECTOR_FREE(&files->list);
    free(files);
}

int file_set_check_other(const struct file_set *files, const char *path, struct error *error)
{
    VECTOR_FOR_EACH (target, &files->list)
        if (target->in_place ? !strcmp(target->path, path) : new_file_is_at(target->file, path))
            return error_set(error, -EBUSY, "-o is writing %.300s; choose another name", path);
    return 0;
}

bool file_set_reserves_stdout(const struct file_set *files)
{
    VECTOR_FOR_EACH (target, &files->list)
        if (is_stdout(target) && !(target->format && target->format->for_people))
            return true;
    return false;
}

void file_set_warn_of_names(const struct options *options)
{
    VECTOR_FOR_EACH (path, &options->outputs) {
        const char *ending = strrchr(basename(*path), '.') ?: "";

        if (columns_have("%CPU,%MEM,+%CPU,+%MEM,RES,PID,TIME,TIME+", *path))
            message_print("-o names a file, so this writes a snapshot to '%s'; to sort, use --sort",
                          *path);
        else if (columns_have(".log,.html,.htm,.out,.text,.trace,.pprof,.png,.tsv,.yaml,.xml",
                              ending))
            message_print(
                "%.300s will be a binary snapshot, for perftop report; for another format, "
                "use an ending that --help lists, or --format",
                *path);
    }
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "run/snapshot_range.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/mem.h"
#include "model/copy.h"
#include "present/amount.h"
#include "process/message.h"
#include "snapshot/pieces.h"

#define DATE_AND_TIME "%Y-%m-%d %H:%M:%S"

// When the whole file starts and ends, by each enum reader_clock.
struct file_times {
    uint64_t start_ns[2];
    uint64_t end_ns[2];
};

// Where --from or --to falls.
struct bound {
    enum reader_clock clock;
    uint64_t ns;
    uint64_t index;   // the index of the interval that it falls in
    uint64_t nearest; // the interval whose start is nearest
    bool inside;      // that interval starts before it
};

static struct source *file_of(const struct snapshot_range *snapshot)
{
    return reader_source(snapshot->reader);
}

static uint64_t file_count(const struct snapshot_range *snapshot)
{
    return file_of(snapshot)->ops->range(file_of(snapshot)).count;
}

static struct source_range get_range(const struct source *source)
{
    return ((const struct snapshot_range *)source)->range;
}

static void note_early_end(const struct snapshot_range *snapshot, uint64_t end, bool copied,
                           const struct interval *interval)
{
    const char *problem = copied ? reader_loss(snapshot->reader) : reader_trouble(snapshot->reader);
    char note[160];

    if (end != file_count(snapshot))
        return;
    if (reader_missing_ns(snapshot->reader))
        interval_add_note(interval, "a piece of the recording is missing");
    if (!problem)
        return;
    snprintf(note, sizeof(note), "the %s %s; it ends with its last whole interval",
             copied ? "original of this snapshot" : "snapshot", problem);
    interval_add_note(interval, note);
}

static int load_noted(struct source *source, uint64_t index, bool copied,
                      const struct interval **out, struct error *error)
{
    const struct snapshot_range *snapshot = (struct snapshot_range *)source;
    int result = file_of(snapshot)->ops->load(file_of(snapshot), index, out, error);

    if (!result)
        note_early_end(snapshot, index + 1, copied, *out);
    return result;
}

static int load(struct source *source, uint64_t index, const struct interval **out,
                struct error *error)
{
    return load_noted(source, index, false, out, error);
}

static int load_for_copy(struct source *source, uint64_t index, const struct interval **out,
                         struct error *error)
{
    return load_noted(source, index, true, out, error);
}

static int total(struct source *source, struct source_range range, const struct interval **out,
                 struct error *error)
{
    const struct snapshot_range *snapshot = (struct snapshot_range *)source;
    int result = file_of(snapshot)->ops->total(file_of(snapshot), range, out, error);

    if (!result)
        note_early_end(snapshot, range.first + range.count, false, *out);
    return result;
}

static void destroy(struct source *source)
{
    snapshot_range_close((struct snapshot_range *)source);
}

static const struct activity *activity(const struct source *source, uint64_t index)
{
    const struct source *file = file_of((const struct snapshot_range *)source);

    return file->ops->activity(file, index);
}

static uint64_t start_of(const struct block_label *label, enum reader_clock clock)
{
    if (clock == READER_OFFSET)
        return label->start_ns;
    return label->end_realtime_ns - MIN(label->elapsed_ns, label->end_realtime_ns);
}

static int read_times(const struct snapshot_range *snapshot, struct file_times *times,
                      struct error *error)
{
    struct block_label first = {0};
    struct block_label last = {0};
    int result = reader_label(snapshot->reader, 0, &first, error);

    if (!result)
        result = reader_label(snapshot->reader, file_count(snapshot) - 1, &last, error);
    for (enum reader_clock clock = READER_OFFSET; clock <= READER_REALTIME; clock++) {
        times->start_ns[clock] = start_of(&first, clock);
        times->end_ns[clock] = start_of(&last, clock) + last.elapsed_ns;
    }
    return result;
}

static struct bound place(const struct time_spec *spec, const struct file_times *times)
{
    uint64_t end_ns = times->end_ns[READER_OFFSET];

    if (spec->kind == TIME_SPEC_BEFORE_END)
        return (struct bound){READER_OFFSET, .ns = end_ns - MIN(spec->ns, end_ns)};
    if (spec->kind == TIME_SPEC_AFTER_START || spec->kind == TIME_SPEC_NONE)
        return (struct bound){READER_OFFSET, .ns = times->start_ns[READER_OFFSET] + spec->ns};
    return (struct bound){READER_REALTIME,
                          .ns = time_spec_realtime_ns(spec, times->start_ns[READER_REALTIME],
                                                      times->end_ns[READER_REALTIME])};
}

static int locate(const struct snapshot_range *snapshot, struct bound *bound, struct error *error)
{
    struct block_label label;
    int result = reader_find(snapshot->reader, bound->clock, bound->ns, &bound->index, error);

    bound->nearest = bound->index;
    if (result || bound->index == file_count(snapshot))
        return result;
    result = reader_label(snapshot->reader, bound->index, &label, error);
    bound->inside = start_of(&label, bound->clock) < bound->ns;
    bound->nearest += start_of(&label, bound->clock) + label.elapsed_ns / 2 < bound->ns;
    return result;
}

static int64_t since_start_ns(const struct bound *bound, const struct file_times *times)
{
    return (int64_t)(bound->ns - times->start_ns[bound->clock]);
}

static int refuse_empty(const char *path, const struct time_spec *from, const struct time_spec *to,
                        const struct file_times *times, struct error *error)
{
    return error_set(
        error, -ERANGE,
        "%.200s holds nothing from %.40s to %.40s; choose within its %s, from %s to %s", path,
        from->kind ? from->typed : "its start", to->kind ? to->typed : "its end",
        amount_duration(times->end_ns[READER_OFFSET] - times->start_ns[READER_OFFSET]).text,
        amount_clock(times->start_ns[READER_REALTIME], DATE_AND_TIME).text,
        amount_clock(times->end_ns[READER_REALTIME], DATE_AND_TIME " %Z").text);
}

static int narrow(struct snapshot_range *snapshot, const char *path, const struct time_spec *from,
                  const struct time_spec *to, struct error *error)
{
    struct file_times times;
    int result = read_times(snapshot, &times, error);
    struct bound start = place(from, &times);
    struct file_times rest = times;

    // "--from 23:50 --to 00:10" ends on the next day, however long the file is.
    if (start.clock == READER_REALTIME && start.ns < times.end_ns[READER_REALTIME])
        rest.start_ns[READER_REALTIME] = MAX(start.ns, times.start_ns[READER_REALTIME]);

    struct bound end =
        place(to->kind ? to : &(struct time_spec){.kind = TIME_SPEC_BEFORE_END}, &rest);

    if (!result)
        result = locate(snapshot, &start, error);
    if (!result)
        result = locate(snapshot, &end, error);
    if (result)
        return result;
    if (start.nearest < end.nearest)
        snapshot->range = (struct source_range){start.nearest, end.nearest - start.nearest};
    else if (start.index < end.index + end.inside &&
             since_start_ns(&start, &times) <= since_start_ns(&end, &times))
        snapshot->range = (struct source_range){start.index, end.index + end.inside - start.index};
    else
        return refuse_empty(path, from, to, &times, error);
    return 0;
}

int snapshot_range_open(struct snapshot_range *snapshot, const char *path,
                        const struct time_spec *from, const struct time_spec *to,
                        struct error *error)
{
    static const struct source_ops ops = {get_range, load, total, destroy, activity};

    *snapshot = (struct snapshot_range){.source = {&ops}, .path = path, .open_ended = !to->kind};

    int result = reader_open(path, &snapshot->reader, error);
    if (result)
        return result;
    snapshot->range.count = file_count(snapshot);
    if (from->kind || to->kind)
        result = narrow(snapshot, reader_name(snapshot->reader), from, to, error);
    if (result)
        snapshot_range_close(snapshot);
    return result;
}

struct snapshot_range snapshot_range_for_copy(struct snapshot_range snapshot)
{
    static const struct source_ops ops = {get_range, load_for_copy, total, NULL, activity};

    snapshot.source.ops = &ops;
    return snapshot;
}

void snapshot_range_close(struct snapshot_range *snapshot)
{
    reader_destroy(snapshot->reader);
    snapshot->reader = NULL;
}

// False if the file is not one of several pieces whose newest has that name.
static bool mention_pieces(const struct snapshot_range *snapshot, const char *newest, unsigned age)
{
    unsigned count = reader_count_pieces(snapshot->reader, newest);
    const char *quote = strpbrk(newest, " \t\"$&()*;<>?[\\`{|") ? "'" : "";
    char older[32] = "1";

    if (count < 2 || age >= count)
        return false;
    if (count > 2)
        snprintf(older, sizeof(older), "{1..%u}", count - 1);
    message_print("%s is one of %u pieces of a recording; to read them all, use: "
                  "cat %s%s%s %s%s%s.%s | perftop report -",
                  snapshot->path, count, quote, newest, quote, quote, newest, quote, older);
    return true;
}

void snapshot_range_warn(const struct snapshot_range *snapshot)
{
    uint64_t missing_ns = reader_missing_ns(snapshot->reader);
    unsigned age;
    char *newest = piece_split_name(snapshot->path, &age);

    if (reader_warning(snapshot->reader))
        message_print("%s", reader_warning(snapshot->reader));
    if (missing_ns)
        message_print("%s lacks %s between its pieces; showing those that are there",
                      reader_name(snapshot->reader), amount_duration(missing_ns).text);
    if (!mention_pieces(snapshot, snapshot->path, 0) && age)
        mention_pieces(snapshot, newest, age);
    free(newest);
}

int snapshot_range_check_output(const struct snapshot_range *snapshot, const char *path,
                                struct error *error)
{
    struct stat existing;

    if (lstat(path, &existing) || !reader_reads(snapshot->reader, &existing))
        return 0;
    return error_set(error, -EBUSY,
                     "that would replace %.300s, which is being read; choose another name", path);
}

bool snapshot_range_may_grow(const struct snapshot_range *snapshot)
{
    return snapshot->open_ended && !reader_has_ended(snapshot->reader);
}

int snapshot_range_refresh(struct snapshot_range *snapshot, struct error *error)
{
    int result = reader_refresh(snapshot->reader, error);

    if (snapshot->open_ended)
        snapshot->range.count = file_count(snapshot) - snapshot->range.first;
    snapshot->open_ended &= !result;
    return result;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "run/snapshot_range.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/mem.h"
#include "model/copy.h"
#include "present/units.h"
#include "process/message.h"
#include "snapshot/pieces.h"

#define DATE_AND_TIME "%Y-%m-%d %H:%M:%S"

// Of a whole file, by each enum reader_clock.
struct extent {
    uint64_t start_ns[2];
    uint64_t end_ns[2];
};

struct cut {
    enum reader_clock clock;
    uint64_t ns;
    uint64_t holder;  // the interval that it falls in
    uint64_t nearest; // the interval whose start is nearest
    bool inside;      // the holder starts before it
};

static struct source *file_of(const struct snapshot_range *snapshot_range)
{
    return reader_source(snapshot_range->reader);
}

static uint64_t file_count(const struct snapshot_range *snapshot_range)
{
    return file_of(snapshot_range)->ops->range(file_of(snapshot_range)).count;
}

static struct source_range get_range(const struct source *source)
{
    return ((const struct snapshot_range *)source)->range;
}

static void note_trouble(const struct snapshot_range *snapshot_range, uint64_t end, bool copied,
                         const struct interval *interval)
{
    const char *trouble =
        copied ? reader_loss(snapshot_range->reader) : reader_trouble(snapshot_range->reader);
    char note[160];

    if (end != file_count(snapshot_range))
        return;
    if (reader_missing_ns(snapshot_range->reader))
        interval_add_note(interval, "a piece of the recording is missing");
    if (!trouble)
        return;
    snprintf(note, sizeof(note), "the %s %s; it ends with its last whole interval",
             copied ? "original of this snapshot" : "snapshot", trouble);
    interval_add_note(interval, note);
}

static int load(struct source *source, uint64_t index, const struct interval **out,
                struct error *error)
{
    const struct snapshot_range *snapshot_range = (struct snapshot_range *)source;
    int result = file_of(snapshot_range)->ops->load(file_of(snapshot_range), index, out, error);

    if (!result)
        note_trouble(snapshot_range, index + 1, snapshot_range->copying, *out);
    return result;
}

static int total(struct source *source, struct source_range range, const struct interval **out,
                 struct error *error)
{
    const struct snapshot_range *snapshot_range = (struct snapshot_range *)source;
    int result = file_of(snapshot_range)->ops->total(file_of(snapshot_range), range, out, error);

    if (!result)
        note_trouble(snapshot_range, range.first + range.count, false, *out);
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

static int measure(const struct snapshot_range *snapshot_range, struct extent *extent,
                   struct error *error)
{
    struct block_label first = {0};
    struct block_label last = {0};
    int result = reader_label(snapshot_range->reader, 0, &first, error);

    if (!result)
        result = reader_label(snapshot_range->reader, file_count(snapshot_range) - 1, &last, error);
    for (enum reader_clock clock = READER_OFFSET; clock <= READER_REALTIME; clock++) {
        extent->start_ns[clock] = start_of(&first, clock);
        extent->end_ns[clock] = start_of(&last, clock) + last.elapsed_ns;
    }
    return result;
}

static struct cut place(const struct moment *moment, const struct extent *extent)
{
    uint64_t end_ns = extent->end_ns[READER_OFFSET];

    if (moment->kind == MOMENT_BEFORE_END)
        return (struct cut){READER_OFFSET, .ns = end_ns - MIN(moment->ns, end_ns)};
    if (moment->kind == MOMENT_AFTER_START || moment->kind == MOMENT_NONE)
        return (struct cut){READER_OFFSET, .ns = extent->start_ns[READER_OFFSET] + moment->ns};
    return (struct cut){READER_REALTIME,
                        .ns = moment_realtime_ns(moment, extent->start_ns[READER_REALTIME],
                                                 extent->end_ns[READER_REALTIME])};
}

static int locate(const struct snapshot_range *snapshot_range, struct cut *cut, struct error *error)
{
    struct block_label label;
    int result = reader_find(snapshot_range->reader, cut->clock, cut->ns, &cut->holder, error);

    cut->nearest = cut->holder;
    if (result || cut->holder == file_count(snapshot_range))
        return result;
    result = reader_label(snapshot_range->reader, cut->holder, &label, error);
    cut->inside = start_of(&label, cut->clock) < cut->ns;
    cut->nearest += start_of(&label, cut->clock) + label.elapsed_ns / 2 < cut->ns;
    return result;
}

static int64_t since_start_ns(const struct cut *cut, const struct extent *extent)
{
    return (int64_t)(cut->ns - extent->start_ns[cut->clock]);
}

static int refuse_empty(const char *path, const struct moment *from, const struct moment *to,
                        const struct extent *extent, struct error *error)
{
    return error_set(
        error, -ERANGE,
        "%.200s holds nothing from %.40s to %.40s; choose within its %s, from %s to %s", path,
        from->kind ? from->typed : "its start", to->kind ? to->typed : "its end",
        amount_duration(extent->end_ns[READER_OFFSET] - extent->start_ns[READER_OFFSET]).text,
        amount_clock(extent->start_ns[READER_REALTIME], DATE_AND_TIME).text,
        amount_clock(extent->end_ns[READER_REALTIME], DATE_AND_TIME " %Z").text);
}

static int narrow(struct snapshot_range *snapshot_range, const char *path,
                  const struct moment *from, const struct moment *to, struct error *error)
{
    struct extent extent;
    int result = measure(snapshot_range, &extent, error);
    struct cut start = place(from, &extent);
    struct extent rest = extent;

    // "--from 23:50 --to 00:10" ends on the next day, however long the file is.
    if (start.clock == READER_REALTIME && start.ns < extent.end_ns[READER_REALTIME])
        rest.start_ns[READER_REALTIME] = MAX(start.ns, extent.start_ns[READER_REALTIME]);

    struct cut end = place(to->kind ? to : &(struct moment){.kind = MOMENT_BEFORE_END}, &rest);

    if (!result)
        result = locate(snapshot_range, &start, error);
    if (!result)
        result = locate(snapshot_range, &end, error);
    if (result)
        return result;
    if (start.nearest < end.nearest)
        snapshot_range->range = (struct source_range){start.nearest, end.nearest - start.nearest};
    else if (start.holder < end.holder + end.inside &&
             since_start_ns(&start, &extent) <= since_start_ns(&end, &extent))
        snapshot_range->range =
            (struct source_range){start.holder, end.holder + end.inside - start.holder};
    else
        return refuse_empty(path, from, to, &extent, error);
    return 0;
}

int snapshot_range_open(struct snapshot_range *snapshot_range, const char *path,
                        const struct moment *from, const struct moment *to, struct error *error)
{
    static const struct source_ops ops = {get_range, load, total, destroy, activity};

    *snapshot_range =
        (struct snapshot_range){.source = {&ops}, .path = path, .open_ended = !to->kind};

    int result = reader_open(path, &snapshot_range->reader, error);
    if (result)
        return result;
    snapshot_range->range.count = file_count(snapshot_range);
    if (from->kind || to->kind)
        result = narrow(snapshot_range, reader_name(snapshot_range->reader), from, to, error);
    if (result)
        snapshot_range_close(snapshot_range);
    return result;
}

void snapshot_range_close(struct snapshot_range *snapshot_range)
{
    reader_destroy(snapshot_range->reader);
    snapshot_range->reader = NULL;
}

// False if the file is not one of several pieces whose newest has that name.
static bool mention_pieces(const struct snapshot_range *snapshot_range, const char *newest,
                           unsigned age)
{
    unsigned count = reader_count_pieces(snapshot_range->reader, newest);
    const char *quote = strpbrk(newest, " \t\"$&()*;<>?[\\`{|") ? "'" : "";
    char older[32] = "1";

    if (count < 2 || age >= count)
        return false;
    if (count > 2)
        snprintf(older, sizeof(older), "{1..%u}", count - 1);
    message_print("%s is one of %u pieces of a recording; to read them all, use: "
                  "cat %s%s%s %s%s%s.%s | perftop report -",
                  snapshot_range->path, count, quote, newest, quote, quote, newest, quote, older);
    return true;
}

void snapshot_range_warn(const struct snapshot_range *snapshot_range)
{
    uint64_t missing_ns = reader_missing_ns(snapshot_range->reader);
    unsigned age;
    char *newest = piece_split_name(snapshot_range->path, &age);

    if (reader_warning(snapshot_range->reader))
        message_print("%s", reader_warning(snapshot_range->reader));
    if (missing_ns)
        message_print("%s lacks %s between its pieces; showing those that are there",
                      reader_name(snapshot_range->reader), amount_duration(missing_ns).text);
    if (!mention_pieces(snapshot_range, snapshot_range->path, 0) && age)
        mention_pieces(snapshot_range, newest, age);
    free(newest);
}

int snapshot_range_check_output(const struct snapshot_range *snapshot_range, const char *path,
                                struct error *error)
{
    struct stat existing;

    if (lstat(path, &existing) || !reader_reads(snapshot_range->reader, &existing))
        return 0;
    return error_set(error, -EBUSY,
                     "that would replace %.300s, which is being read; choose another name", path);
}

bool snapshot_range_may_grow(const struct snapshot_range *snapshot_range)
{
    return snapshot_range->open_ended && !reader_has_ended(snapshot_range->reader);
}

int snapshot_range_refresh(struct snapshot_range *snapshot_range, struct error *error)
{
    int result = reader_refresh(snapshot_range->reader, error);

    if (snapshot_range->open_ended)
        snapshot_range->range.count = file_count(snapshot_range) - snapshot_range->range.first;
    snapshot_range->open_ended &= !result;
    return result;
}

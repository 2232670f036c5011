// SPDX-License-Identifier: GPL-2.0-or-later
#include "snapshot/history.h"

#include "analysis/activity.h"
#include "snapshot/codec/encoder.h"
#include "snapshot/playback.h"
#include "snapshot/writer.h"

// Only whole segments can be forgotten, so there must be a few.
#define MIN_SEGMENTS 4

struct history {
    struct playback playback;
    struct encoder encoder;
    const struct interval *newest;
    struct bytes blocks;
    uint64_t forgotten_bytes; // offsets go on counting them
    size_t max_bytes;
    uint64_t first_offered; // a copy hides the intervals before this one
    size_t later_bytes;     // of the newest segment, after its first block
    uint64_t max_age_ns;    // 0 for none
    uint64_t era_start_ns;  // an era is that long, and begins a segment
    uint64_t era_first;
};

static ssize_t read_memory(struct block_store *store, uint64_t offset, void *out, size_t size)
{
    const struct history *history =
        (void *)((char *)store - offsetof(struct history, playback.store));
    size_t at = MIN(offset - history->forgotten_bytes, history->blocks.size);

    size = MIN(size, history->blocks.size - at);
    memcpy(out, history->blocks.data + at, size);
    return (ssize_t)size;
}

static int load(struct source *source, uint64_t index, const struct interval **out,
                struct error *error)
{
    const struct history *history = (struct history *)source;

    if (!history->newest || index != history->playback.end - 1)
        return playback_load(source, index, out, error);
    *out = interval_ref(history->newest);
    return 0;
}

static struct source_range get_range(const struct source *source)
{
    struct source_range kept = playback_range(source);
    uint64_t first = MAX(kept.first, ((const struct history *)source)->first_offered);

    return (struct source_range){first, kept.first + kept.count - first};
}

static void destroy_source(struct source *source)
{
    history_destroy((struct history *)source);
}

struct history *history_create(const struct session *session, size_t max_bytes)
{
    static const struct source_ops ops = {get_range, load, playback_total, destroy_source,
                                          playback_activity};
    struct history *history = NEW(struct history);

    history->playback.source.ops = &ops;
    history->playback.store.read = read_memory;
    history->playback.name = "the recent history";
    history->playback.session = session_ref(session);
    history->max_bytes = max_bytes;
    return history;
}

struct source *history_copy(const struct history *history, uint64_t first)
{
    struct history *copy = history_create(history->playback.session, history->max_bytes);

    VECTOR_FOR_EACH (segment, &history->playback.segments)
        VECTOR_PUSH(&copy->playback.segments, *segment);
    VECTOR_FOR_EACH (activity, &history->playback.activities)
        VECTOR_PUSH(&copy->playback.activities, *activity);
    copy->playback.end = history->playback.end;
    bytes_put(&copy->blocks, history->blocks.data, history->blocks.size);
    copy->forgotten_bytes = history->forgotten_bytes;
    copy->first_offered = first;
    return history_source(copy);
}

void history_destroy(struct history *history)
{
    if (!history)
        return;
    interval_unref(history->newest);
    encoder_deinit(&history->encoder);
    playback_deinit(&history->playback);
    bytes_deinit(&history->blocks);
    free(history);
}

struct source *history_source(struct history *history)
{
    return &history->playback.source;
}

size_t history_bytes(const struct history *history)
{
    return history->blocks.size;
}

static void forget_oldest(struct history *history)
{
    struct playback_segment *segments = history->playback.segments.items;
    size_t size = segments[1].offset - segments[0].offset;
    struct activity *activities = history->playback.activities.items;
    size_t count = segments[1].first - segments[0].first;

    history->playback.activities.count -= count;
    memmove(activities, activities + count,
            history->playback.activities.count * sizeof(*activities));
    memmove(segments, segments + 1, --history->playback.segments.count * sizeof(*segments));
    history->blocks.size -= size;
    memmove(history->blocks.data, history->blocks.data + size, history->blocks.size);
    history->forgotten_bytes += size;
}

static void note_activity(struct playback *playback, const struct interval *newest)
{
    struct activity_sum sum = {0};

    FOR_EACH (process, newest->processes, newest->process_count)
        FOR_EACH (thread, process->threads, process->thread_count)
            activity_add(&sum, thread);
    playback->activities.items[playback->activities.count - 1] = activity_over(sum, newest);
}

void history_limit_age(struct history *history, uint64_t age_ns)
{
    history->max_age_ns = age_ns;
}

static void begin_era(struct history *history, uint64_t start_ns)
{
    while (history->playback.segments.count > 1 &&
           history->playback.segments.items[1].first <= history->era_first)
        forget_oldest(history);
    encoder_end_segment(&history->encoder);
    history->era_start_ns = start_ns;
    history->era_first = history->playback.end;
}

int history_append(struct history *history, const struct interval *interval, struct error *error)
{
    if (history->max_age_ns && interval->start_ns >= history->era_start_ns + history->max_age_ns)
        begin_era(history, interval->start_ns);

    const struct block_label *label = &history->encoder.label;
    size_t start = history->blocks.size;

    if (history->later_bytes > history->max_bytes / MIN_SEGMENTS)
        encoder_end_segment(&history->encoder);

    int result = encoder_put(&history->encoder, interval, &history->blocks, error);
    if (result)
        return result;
    playback_add(&history->playback, history->forgotten_bytes + start, label);
    note_activity(&history->playback, interval);
    history->later_bytes =
        label->position ? history->later_bytes + history->blocks.size - start : 0;
    interval_ref(interval);
    interval_unref(history->newest);
    history->newest = interval;
    while (history->blocks.size > history->max_bytes && history->playback.segments.count > 1)
        forget_oldest(history);
    return 0;
}

int history_save(const struct history *history, int fd, const char *name, struct error *error)
{
    struct writer *writer = NULL;
    int result = writer_create(fd, name, history->playback.session, &writer, error);

    if (!result)
        result = writer_put_blocks(writer, history->blocks.data, history->blocks.size, error);
    if (!result)
        result = writer_finish(writer, error);
    writer_destroy(writer);
    return result;
}

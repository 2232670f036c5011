// SPDX-License-Identifier: GPL-2.0-or-later
#include "snapshot/playback.h"

#include <errno.h>
#include <inttypes.h>

#include "snapshot/codec/decoder.h"

void playback_deinit(struct playback *playback)
{
    decoder_destroy(playback->decoder);
    session_unref(playback->session);
    bytes_deinit(&playback->store.buffer);
    VECTOR_FREE(&playback->segments);
    VECTOR_FREE(&playback->activities);
}

void playback_add(struct playback *playback, uint64_t offset, const struct block_label *label)
{
    size_t count = playback->segments.count;

    if (!label->position) {
        struct playback_segment next =
            count ? playback->segments.items[count - 1] : (struct playback_segment){0};

        next.first = playback->end;
        next.offset = offset;
        VECTOR_PUSH(&playback->segments, next);
    }

    struct playback_segment *segment = &playback->segments.items[playback->segments.count - 1];

    segment->end_ns = MAX(segment->end_ns, label->start_ns + label->elapsed_ns);
    segment->end_realtime_ns = MAX(segment->end_realtime_ns, label->end_realtime_ns);
    VECTOR_PUSH(&playback->activities, (struct activity){0});
    playback->end++;
}

struct source_range playback_range(const struct source *source)
{
    const struct playback *playback = (const struct playback *)source;
    uint64_t first = playback->segments.count ? playback->segments.items[0].first : 0;

    return (struct source_range){first, playback->end - first};
}

static struct activity *activity_at(const struct playback *playback, uint64_t index)
{
    return &playback->activities.items[index - playback_range(&playback->source).first];
}

const struct activity *playback_activity(const struct source *source, uint64_t index)
{
    const struct activity *activity = activity_at((const struct playback *)source, index);

    return activity->end_realtime_ns ? activity : NULL;
}

static int report_change(const struct playback *playback, struct error *error)
{
    return error_set(error, -EIO, "%s changed or failed while it was read; open it again",
                     playback->name);
}

int playback_read(struct playback *playback, uint64_t *offset, struct block *block,
                  struct error *error)
{
    do {
        if (block_read(&playback->store, *offset, block))
            return report_change(playback, error);
        *offset = block->next_offset;
    } while (block->type != BLOCK_INTERVAL);
    return 0;
}

const struct playback_segment *playback_segment_of(const struct playback *playback, uint64_t index)
{
    size_t begun = COUNT_UP_TO(playback->segments.items, playback->segments.count, first, index);

    return &playback->segments.items[begun ? begun - 1 : 0];
}

// Decodes from where the decoder stands, up to and including `index`.
static int advance(struct playback *playback, uint64_t index, struct error *error)
{
    while (playback->decoded <= index) {
        uint64_t next = playback->decoded;
        const struct playback_segment *segment = playback_segment_of(playback, next);
        struct block block;

        playback->decoded = 0;
        // It may be in another piece.
        if (next == segment->first)
            playback->next_offset = segment->offset;

        int result = playback_read(playback, &playback->next_offset, &block, error);
        if (result)
            return result;
        if (block.label.position != next - segment->first)
            return report_change(playback, error);

        const char *failure = decoder_step(playback->decoder, &block);
        if (failure)
            return error_set(error, -EBADMSG,
                             "%s: interval %" PRIu64 " is invalid, as %s; record it again",
                             playback->name, next + 1, failure);
        *activity_at(playback, next) = decoder_activity(playback->decoder);
        playback->decoded = next + 1;
    }
    return 0;
}

static int check_range(const struct playback *playback, struct source_range wanted,
                       struct error *error)
{
    if (wanted.count && wanted.first >= playback_range(&playback->source).first &&
        wanted.first < playback->end && wanted.count <= playback->end - wanted.first)
        return 0;
    return error_set(error, -ERANGE, "%s does not hold that time; choose another", playback->name);
}

int playback_load(struct source *source, uint64_t index, const struct interval **out,
                  struct error *error)
{
    struct playback *playback = (struct playback *)source;
    int result = check_range(playback, (struct source_range){index, 1}, error);

    if (result)
        return result;

    const struct playback_segment *segment = playback_segment_of(playback, index);

    if (!playback->decoder)
        playback->decoder = decoder_create(playback->session);
    if (playback->decoded <= segment->first || playback->decoded > index + 1)
        playback->decoded = segment->first;
    result = advance(playback, index, error);
    if (!result)
        *out = decoder_interval(playback->decoder);
    return result;
}

int playback_total(struct source *source, struct source_range range, const struct interval **out,
                   struct error *error)
{
    struct playback *playback = (struct playback *)source;
    const struct interval *first = NULL;
    int result = check_range(playback, range, error);

    if (!result)
        result = playback_load(source, range.first, &first, error);
    if (result)
        return result;

    struct total *total = total_create();

    total_add(total, first);
    interval_unref(first);
    decoder_feed(playback->decoder, total);
    result = advance(playback, range.first + range.count - 1, error);
    decoder_feed(playback->decoder, NULL);
    if (!result)
        *out = total_interval(total);
    total_destroy(total);
    return result;
}

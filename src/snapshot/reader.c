// SPDX-License-Identifier: GPL-2.0-or-later
#include "snapshot/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cursor.h"
#include "snapshot/decoder.h"
#include "snapshot/playback.h"

struct reader {
    struct playback playback;
    char *path;
    int fd;
    uint64_t offset;         // of the first frame that is not yet checked
    struct frame_label last; // of the newest interval
    bool ended;
    bool rotated;
    const char *trouble; // why the file stops where it does; NULL if it is complete
    const char *loss;
    char warning[512];
};

static ssize_t read_file(struct frame_store *store, uint64_t offset, void *out, size_t size)
{
    const struct reader *reader = (void *)((char *)store - offsetof(struct reader, playback.store));
    size_t done = 0;

    while (done < size) {
        ssize_t got = pread(reader->fd, (char *)out + done, size - done, (off_t)(offset + done));

        if (!got)
            break;
        if (got < 0 && errno != EINTR)
            return -errno;
        done += MAX(got, 0);
    }
    return (ssize_t)done;
}

static int report_errno(const struct reader *reader, int code, struct error *error)
{
    return error_set(error, code, "cannot read %s: %s; check its path and permissions",
                     reader->path, strerror(-code));
}

static int open_file(struct reader *reader, struct error *error)
{
    uint8_t header[SNAPSHOT_HEADER_BYTES];
    struct stat status;

    // Without O_NONBLOCK, a FIFO would hang the open.
    reader->fd = open(reader->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (reader->fd < 0 || fstat(reader->fd, &status))
        return report_errno(reader, -errno, error);
    if (!S_ISREG(status.st_mode))
        return error_set(error, -EINVAL,
                         "%s is not a regular file; give a snapshot that is saved in one",
                         reader->path);

    ssize_t got = read_file(&reader->playback.store, 0, header, sizeof(header));
    if (got < 0)
        return report_errno(reader, (int)got, error);
    if (got < SNAPSHOT_HEADER_BYTES || memcmp(header, SNAPSHOT_MAGIC, SNAPSHOT_MAGIC_BYTES) != 0)
        return error_set(error, -EINVAL, "%s is %s; record one with perftop -o FILE", reader->path,
                         got ? "not a perftop snapshot" : "empty, not a perftop snapshot");

    struct cursor cursor = cursor_over(header + SNAPSHOT_MAGIC_BYTES, 4);
    uint32_t version = cursor_u32(&cursor);
    if (version != SNAPSHOT_VERSION)
        return error_set(error, -ENOTSUP,
                         "%s has format version %u, and this perftop reads %d; use a newer perftop",
                         reader->path, version, SNAPSHOT_VERSION);
    reader->offset = SNAPSHOT_HEADER_BYTES;
    return 0;
}

static bool follows(const struct reader *reader, const struct frame_label *label)
{
    return reader->playback.session && label->start_ns >= reader->last.start_ns &&
           (!label->position ||
            (reader->playback.end && label->position == reader->last.position + 1));
}

// Takes in frames until one stops it. Returns 0 at the end mark, -EPROTO with the error set for a
// session that cannot be read, or as frame_read() does.
static int scan(struct reader *reader, struct error *error)
{
    struct playback *playback = &reader->playback;
    struct frame frame;

    for (;; reader->offset = frame.next_offset) {
        int result = frame_read(&playback->store, reader->offset, &frame);

        if (result)
            return result;
        if (frame.type == FRAME_END) {
            reader->rotated =
                frame.packed_size && *(const uint8_t *)frame.packed & FRAME_END_ROTATED;
            return 0;
        }
        if (frame.type == FRAME_SESSION) {
            if (playback->session)
                return -EBADMSG;

            const char *failure = decoder_read_session(&frame, &playback->session);
            if (failure)
                return error_set(error, -EPROTO, "cannot read %s, as %s; try a newer perftop",
                                 reader->path, failure);
        } else if (frame.type == FRAME_INTERVAL) {
            if (!follows(reader, &frame.label))
                return -EBADMSG;
            playback_add(playback, reader->offset, &frame.label);
            reader->last = frame.label;
        }
    }
}

int reader_refresh(struct reader *reader, struct error *error)
{
    static const struct stop {
        int code;
        bool ended;
        const char *trouble;
        const char *loss;
    } stops[] = {
        {0, true, NULL, NULL},
        {-ENODATA, false, "is still being recorded, or was interrupted", NULL},
        {-EAGAIN, false, "is cut short, or still being recorded", "was cut short"},
        {-EBADMSG, true, "is damaged", "was damaged"},
        {-EFBIG, true, "has a frame past the limit of 129 MiB", "had a frame past the limit"},
    };

    if (reader->ended)
        return 0;

    int result = scan(reader, error);
    uint64_t count = reader->playback.end;

    FOR_EACH (stop, stops, ARRAY_LEN(stops)) {
        if (stop->code != result)
            continue;
        reader->ended = stop->ended;
        reader->trouble = stop->trouble;
        reader->loss = stop->loss;
        if (stop->trouble)
            snprintf(reader->warning, sizeof(reader->warning),
                     "%s %s; showing the %" PRIu64 " whole interval%s before byte %" PRIu64,
                     reader->path, stop->trouble, count, count == 1 ? "" : "s", reader->offset);
        return 0;
    }
    return result == -EPROTO ? result : report_errno(reader, result, error);
}

static void destroy_source(struct source *source)
{
    reader_destroy((struct reader *)source);
}

int reader_open(const char *path, struct reader **out, struct error *error)
{
    static const struct source_ops ops = {playback_range, playback_load, playback_total,
                                          destroy_source, playback_activity};
    struct reader *reader = NEW(struct reader);

    reader->path = mem_strdup(path);
    reader->playback.source.ops = &ops;
    reader->playback.store.read = read_file;
    reader->playback.name = reader->path;

    int result = open_file(reader, error);
    if (!result)
        result = reader_refresh(reader, error);
    if (!result && !reader->playback.end)
        result = error_set(error, -ENODATA, "%s has no whole interval%s%s; %s", path,
                           reader->trouble ? ": it " : "", reader->trouble ? reader->trouble : "",
                           reader->ended ? "record it again" : "wait for one, or record it again");
    if (result)
        reader_destroy(reader);
    else
        *out = reader;
    return result;
}

void reader_destroy(struct reader *reader)
{
    if (!reader)
        return;
    if (reader->fd >= 0)
        close(reader->fd);
    playback_deinit(&reader->playback);
    free(reader->path);
    free(reader);
}

struct source *reader_source(struct reader *reader)
{
    return &reader->playback.source;
}

const struct session *reader_session(const struct reader *reader)
{
    return reader->playback.session;
}

bool reader_reads(const struct reader *reader, const struct stat *file)
{
    struct stat own;

    return !fstat(reader->fd, &own) && own.st_dev == file->st_dev && own.st_ino == file->st_ino;
}

const char *reader_warning(const struct reader *reader)
{
    return reader->trouble ? reader->warning : NULL;
}

bool reader_has_ended(const struct reader *reader)
{
    return reader->ended;
}

bool reader_was_rotated(const struct reader *reader)
{
    return reader->rotated;
}

int reader_find(struct reader *reader, enum reader_clock clock, uint64_t ns, uint64_t *index,
                struct error *error)
{
    struct playback *playback = &reader->playback;
    bool realtime = clock == READER_REALTIME;
    uint64_t offset = 0;

    *index = playback->end;
    VECTOR_FOR_EACH (segment, &playback->segments) {
        if ((realtime ? segment->end_realtime_ns : segment->end_ns) > ns) {
            *index = segment->first;
            offset = segment->offset;
            break;
        }
    }
    for (; *index < playback->end; ++*index) {
        struct frame frame;
        int result = playback_read(playback, &offset, &frame, error);

        if (result)
            return result;
        if ((realtime ? frame.label.end_realtime_ns
                      : frame.label.start_ns + frame.label.elapsed_ns) > ns)
            break;
    }
    return 0;
}

int reader_label(struct reader *reader, uint64_t index, struct frame_label *out,
                 struct error *error)
{
    const struct segment *segment = playback_segment_of(&reader->playback, index);
    uint64_t offset = segment->offset;
    struct frame frame = {0};
    int result = 0;

    for (uint64_t at = segment->first; at <= index && !result; at++)
        result = playback_read(&reader->playback, &offset, &frame, error);
    *out = frame.label;
    return result;
}

const char *reader_trouble(const struct reader *reader)
{
    return reader->trouble;
}

const char *reader_loss(const struct reader *reader)
{
    return reader->loss;
}

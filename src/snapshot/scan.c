// SPDX-License-Identifier: GPL-2.0-or-later
#include "snapshot/scan.h"

#include <errno.h>
#include <string.h>

#include "snapshot/codec/decoder.h"
#include "snapshot/pieces.h"

#define SEARCH_BYTES 65536

static struct scanned_piece *last_piece(const struct scan *scan)
{
    return &scan->pieces.items[scan->pieces.count - 1];
}

static int take_session(struct scan *scan, const struct block *block, struct error *error)
{
    struct playback *playback = scan->playback;

    if (playback->session)
        return -EBADMSG;

    const char *failure = decoder_read_session(block, &playback->session);
    if (failure)
        return error_set(error, -EPROTO, "cannot read %s, as %s; try a newer perftop",
                         playback->name, failure);
    bytes_put(&scan->session, block->packed, block->packed_size);
    return 0;
}

static int begin_piece(struct scan *scan, const struct block_label *first)
{
    if (first->position || !scan->playback->session)
        return -EBADMSG;
    if (scan->pieces.count == SCAN_MAX_PIECES)
        return -E2BIG;
    scan->ceiling_ns = UINT64_MAX;
    VECTOR_FOR_EACH (piece, &scan->pieces)
        if (piece->end_ns > first->start_ns)
            scan->ceiling_ns = MIN(scan->ceiling_ns, piece->start_ns);
    // The intervals that are listed keep their numbers, so none can be put before them.
    if (first->start_ns + first->elapsed_ns > scan->ceiling_ns || first->start_ns < scan->end_ns)
        return -EEXIST;
    VECTOR_PUSH(&scan->pieces, (struct scanned_piece){.start_ns = first->start_ns});
    scan->in_piece = true;
    return 0;
}

static int take_interval(struct scan *scan, const struct block_label *label)
{
    uint64_t end_ns = label->start_ns + label->elapsed_ns;
    int result = 0;

    if (!scan->in_piece)
        result = begin_piece(scan, label);
    else if (label->start_ns < scan->last.start_ns ||
             (label->position && label->position != scan->last.position + 1))
        result = -EBADMSG;
    else if (end_ns > scan->ceiling_ns)
        result = -EEXIST;
    if (result)
        return result;

    struct scanned_piece *piece = last_piece(scan);

    piece->end_ns = MAX(piece->end_ns, end_ns);
    scan->last = *label;
    VECTOR_PUSH(&scan->unlisted, (struct scanned_interval){piece->start_ns, scan->offset, *label});
    return 0;
}

// Returns 0 past an end block.
static int scan_piece(struct scan *scan, struct error *error)
{
    struct block block = {0};

    while (block.type != BLOCK_END) {
        int result = block_read(&scan->playback->store, scan->offset, &block);

        if (!result && block.type == BLOCK_SESSION)
            result = take_session(scan, &block, error);
        else if (!result && block.type == BLOCK_INTERVAL)
            result = take_interval(scan, &block.label);
        if (result)
            return result;
        scan->offset = block.next_offset;
    }
    if (scan->in_piece)
        last_piece(scan)->finished = true;
    scan->in_piece = false;
    scan->rotated = block.packed_size && block.packed[0] & BLOCK_END_ROTATED;
    return 0;
}

int scan_join(struct scan *scan, uint64_t offset)
{
    struct block_label first;
    int result = piece_read_start(&scan->playback->store, &scan->session, &offset, &first);

    if (!result) {
        scan->offset = offset;
        scan->in_piece = scan->rotated = false;
    }
    return result;
}

// Joins the first piece of this recording that begins after the block at which the scan stopped.
static bool join_after_damage(struct scan *scan)
{
    struct block_store *store = &scan->playback->store;
    char chunk[SEARCH_BYTES];
    uint64_t offset = scan->offset + 1;

    for (ssize_t size;
         (size = store->read(store, offset, chunk, sizeof(chunk))) >= SNAPSHOT_HEADER_BYTES;) {
        const char *magic = memmem(chunk, size, SNAPSHOT_MAGIC, SNAPSHOT_MAGIC_BYTES);

        if (magic && !scan_join(scan, offset + (magic - chunk)))
            return true;
        offset += magic ? magic - chunk + 1 : size - (SNAPSHOT_MAGIC_BYTES - 1);
    }
    return false;
}

static int scan_pieces(struct scan *scan, struct error *error)
{
    struct block_store *store = &scan->playback->store;

    for (;;) {
        int result = scan_piece(scan, error);
        char next;

        // After a piece without an end block, the next one's header reads as a damaged block. A
        // crash can also have cut that piece within a block.
        if (result && result != -EBADMSG && result != -EAGAIN)
            return result;

        int joined = result == -EAGAIN ? -ENOMSG : scan_join(scan, scan->offset);
        if (joined == -ENOMSG && result && scan->in_piece && join_after_damage(scan))
            continue;

        if (joined == -ENOMSG && (result || store->read(store, scan->offset, &next, 1) < 1))
            return result;
        if (joined)
            return joined;
    }
}

static int compare_intervals(const void *left, const void *right)
{
    const struct scanned_interval *a = left;
    const struct scanned_interval *b = right;

    return a->piece_start_ns != b->piece_start_ns ? COMPARE(a->piece_start_ns, b->piece_start_ns)
                                                  : COMPARE(a->offset, b->offset);
}

static void list_intervals(struct scan *scan)
{
    if (scan->pieces.count > 1)
        VECTOR_SORT(&scan->unlisted, compare_intervals);
    VECTOR_FOR_EACH (interval, &scan->unlisted) {
        if (scan->playback->end && interval->piece_start_ns > scan->end_ns)
            scan->missing_ns += interval->piece_start_ns - scan->end_ns;
        scan->end_ns = MAX(scan->end_ns, interval->label.start_ns + interval->label.elapsed_ns);
        playback_add(scan->playback, interval->offset, &interval->label);
    }
    VECTOR_FREE(&scan->unlisted);
}

int scan_blocks(struct scan *scan, struct error *error)
{
    int result = scan_pieces(scan, error);
    const struct scanned_piece *newest = NULL;

    list_intervals(scan);
    VECTOR_FOR_EACH (piece, &scan->pieces)
        if (!newest || piece->start_ns >= newest->start_ns)
            newest = piece;
    scan->reordered = newest && newest != last_piece(scan);
    return !result && scan->reordered && !newest->finished ? -ENODATA : result;
}

void scan_deinit(struct scan *scan)
{
    bytes_deinit(&scan->session);
    VECTOR_FREE(&scan->pieces);
}

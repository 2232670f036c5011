// SPDX-License-Identifier: GPL-2.0-or-later
#include "snapshot/codec/block.h"

#include <errno.h>
#include <zlib.h>
#include <zstd.h>

#include "base/cursor.h"

// The header's own checksum tells a wrong length from a block that is not all there yet.
#define CHECKED_HEADER_BYTES 12
#define COMPRESSION_LEVEL 3

static uint32_t checksum(const void *data, size_t size)
{
    return crc32_z(0, data, size);
}

int block_read(struct block_store *store, uint64_t offset, struct block *block)
{
    uint8_t header[BLOCK_HEADER_BYTES];
    ssize_t got = store->read(store, offset, header, sizeof(header));

    if (got < 0)
        return (int)got;
    if (got < BLOCK_HEADER_BYTES)
        return got ? -EAGAIN : -ENODATA;

    struct cursor cursor = cursor_over(header, sizeof(header));
    uint32_t type = cursor_u32(&cursor);
    uint32_t size = cursor_u32(&cursor);
    uint32_t body_checksum = cursor_u32(&cursor);

    if (cursor_u32(&cursor) != checksum(header, CHECKED_HEADER_BYTES))
        return -EBADMSG;
    if (size > BLOCK_MAX_BODY_BYTES)
        return -EFBIG;

    uint8_t *body = bytes_reserve(&store->buffer, size);

    got = store->read(store, offset + BLOCK_HEADER_BYTES, body, size);
    if (got < (ssize_t)size)
        return got < 0 ? (int)got : -EAGAIN;
    if (body_checksum != checksum(body, size))
        return -EBADMSG;

    *block = (struct block){.type = type, .next_offset = offset + BLOCK_HEADER_BYTES + size};
    cursor = cursor_over(body, size);
    if (type == BLOCK_INTERVAL) {
        block->label.position = cursor_u32(&cursor);
        block->label.start_ns = cursor_u64(&cursor);
        block->label.elapsed_ns = cursor_u64(&cursor);
        block->label.end_realtime_ns = cursor_u64(&cursor);
    }
    block->packed = cursor.at;
    block->packed_size = cursor.left;
    return cursor.failed || block->label.start_ns > UINT64_MAX - block->label.elapsed_ns ? -EBADMSG
                                                                                         : 0;
}

int block_unpack(struct packer *packer, const struct block *block)
{
    unsigned long long size = ZSTD_getFrameContentSize(block->packed, block->packed_size);
    struct bytes previous = packer->payload;

    if (size == ZSTD_CONTENTSIZE_UNKNOWN || size == ZSTD_CONTENTSIZE_ERROR)
        return -EBADMSG;
    if (size > BLOCK_MAX_PAYLOAD_BYTES)
        return -EFBIG;
    if (!packer->decompressor && !(packer->decompressor = ZSTD_createDCtx()))
        mem_exhausted();
    packer->payload = packer->spare;
    packer->spare = previous;
    packer->payload.size = 0;
    ZSTD_DCtx_reset(packer->decompressor, ZSTD_reset_session_and_parameters);
    if (block->label.position)
        ZSTD_DCtx_refPrefix(packer->decompressor, previous.data, previous.size);
    if (ZSTD_decompressDCtx(packer->decompressor, bytes_reserve(&packer->payload, size), size,
                            block->packed, block->packed_size) != size)
        return -EBADMSG;
    packer->payload.size = size;
    return 0;
}

void packer_deinit(struct packer *packer)
{
    ZSTD_freeCCtx(packer->compressor);
    ZSTD_freeDCtx(packer->decompressor);
    bytes_deinit(&packer->payload);
    bytes_deinit(&packer->spare);
}

void packer_shrink(struct packer *packer)
{
    ZSTD_freeCCtx(packer->compressor);
    packer->compressor = NULL;
    bytes_shrink(&packer->payload);
    bytes_deinit(&packer->spare);
}

void block_put_file_header(struct bytes *out)
{
    bytes_put(out, SNAPSHOT_MAGIC, SNAPSHOT_MAGIC_BYTES);
    bytes_put_integer(out, SNAPSHOT_VERSION, 4);
}

void block_put(struct bytes *out, uint32_t type, const void *body, size_t size)
{
    size_t start = out->size;

    bytes_put_integer(out, type, 4);
    bytes_put_integer(out, size, 4);
    bytes_put_integer(out, checksum(body, size), 4);
    bytes_put_integer(out, checksum(out->data + start, CHECKED_HEADER_BYTES), 4);
    bytes_put(out, body, size);
}

void block_pack(struct packer *packer, struct bytes *out, uint32_t type,
                const struct block_label *label, const struct bytes *payload)
{
    struct bytes *body = &packer->spare;
    size_t room = ZSTD_compressBound(payload->size);

    if (!packer->compressor && !(packer->compressor = ZSTD_createCCtx()))
        mem_exhausted();
    ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    body->size = 0;
    if (label) {
        bytes_put_integer(body, label->position, 4);
        bytes_put_integer(body, label->start_ns, 8);
        bytes_put_integer(body, label->elapsed_ns, 8);
        bytes_put_integer(body, label->end_realtime_ns, 8);
        if (label->position)
            ZSTD_CCtx_refPrefix(packer->compressor, packer->payload.data, packer->payload.size);
    }

    size_t size = ZSTD_compress2(packer->compressor, bytes_reserve(body, room), room, payload->data,
                                 payload->size);
    // With this much room it can only have run out of memory.
    if (ZSTD_isError(size))
        mem_exhausted();
    block_put(out, type, body->data, body->size + size);
    packer->payload.size = 0;
    bytes_put(&packer->payload, payload->data, payload->size);
}

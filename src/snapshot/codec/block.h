// SPDX-License-Identifier: GPL-2.0-or-later
// The outer layer of a snapshot: its header, and checksummed frames of compressed payloads.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "snapshot/codec/bytes.h"

#define SNAPSHOT_MAGIC "\x89PTOP\r\n\x1a"
#define SNAPSHOT_MAGIC_BYTES 8
#define SNAPSHOT_HEADER_BYTES 12
// It rises only for a change that an older reader cannot skip.
#define SNAPSHOT_VERSION 1

#define FRAME_HEADER_BYTES 16
#define FRAME_MAX_PAYLOAD_BYTES ((size_t)128 << 20)
#define FRAME_MAX_BODY_BYTES (FRAME_MAX_PAYLOAD_BYTES + ((size_t)1 << 20))

enum block_type {
    FRAME_SESSION = 1,
    FRAME_INTERVAL = 2,
    FRAME_END = 3,
};

// A flag in the first byte of an end frame's body, which may be empty.
#define FRAME_END_ROTATED 1

// What an interval's frame says without being unpacked.
struct block_label {
    uint32_t position; // in its segment
    uint64_t start_ns;
    uint64_t elapsed_ns;
    uint64_t end_realtime_ns;
};

struct block {
    uint32_t type;
    struct block_label label; // all zeros but for FRAME_INTERVAL
    const uint8_t *packed;
    size_t packed_size;
    uint64_t next_offset;
};

// Where frames are read from. Whoever embeds it frees `buffer`.
struct frame_store {
    // The bytes read, fewer only at the end, or a negative errno.
    ssize_t (*read)(struct frame_store *store, uint64_t offset, void *out, size_t size);
    struct bytes buffer;
};

// The frame lasts until the next read. Fails with -ENODATA exactly at the end, -EAGAIN for a frame
// that is cut short, -EBADMSG for a damaged one, -EFBIG for one past the limit, or as `read` does.
int frame_read(struct frame_store *store, uint64_t offset, struct block *frame);

// Compresses each payload of a segment against the one before. All zeros is ready for use.
struct packer {
    struct ZSTD_CCtx_s *compressor;
    struct ZSTD_DCtx_s *decompressor;
    struct bytes payload; // the latest
    struct bytes spare;
};

void packer_deinit(struct packer *packer);
// Sets packer->payload. Fails with -EBADMSG or -EFBIG.
int frame_unpack(struct packer *packer, const struct block *frame);

// These append to `out`.
void frame_put_file_header(struct bytes *out);
void frame_put(struct bytes *out, uint32_t type, const void *body, size_t size);
// `label` is NULL but for FRAME_INTERVAL.
void frame_pack(struct packer *packer, struct bytes *out, uint32_t type,
                const struct block_label *label, const struct bytes *payload);

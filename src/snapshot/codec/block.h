// SPDX-License-Identifier: GPL-2.0-or-later
// The outer layer of a snapshot: its header, and checksummed blocks of compressed payloads. One
// thread at a time.
#pragma once

#include <sys/types.h>

#include "snapshot/codec/bytes.h"

#define SNAPSHOT_MAGIC "\x89PTOP\r\n\x1a"
#define SNAPSHOT_MAGIC_BYTES 8
#define SNAPSHOT_HEADER_BYTES 12
// It rises only for a change that an older reader cannot skip.
#define SNAPSHOT_VERSION 1

#define BLOCK_HEADER_BYTES 16
#define BLOCK_MAX_PAYLOAD_BYTES ((size_t)128 << 20)
#define BLOCK_MAX_BODY_BYTES (BLOCK_MAX_PAYLOAD_BYTES + ((size_t)1 << 20))

enum block_type {
    BLOCK_SESSION = 1,
    BLOCK_INTERVAL = 2,
    BLOCK_END = 3,
};

// A flag in the first byte of an end block's body, which may be empty.
#define BLOCK_END_ROTATED 1

// What an interval's block says without being unpacked.
struct block_label {
    uint32_t position; // in its segment
    uint64_t start_ns;
    uint64_t elapsed_ns;
    uint64_t end_realtime_ns;
};

struct block {
    uint32_t type;
    struct block_label label; // all zeros but for BLOCK_INTERVAL
    const uint8_t *packed;
    size_t packed_size;
    uint64_t next_offset;
};

// Where blocks are read from. Whoever embeds it frees `buffer`.
struct block_store {
    // The bytes read, fewer only at the end, or a negative errno.
    ssize_t (*read)(struct block_store *store, uint64_t offset, void *out, size_t size);
    struct bytes buffer;
};

// The block lasts until the next read. Fails with -ENODATA exactly at the end, -EAGAIN for a block
// that is cut short, -EBADMSG for a damaged one, -EFBIG for one past the limit, or as `read` does.
int block_read(struct block_store *store, uint64_t offset, struct block *block);

// Compresses each payload of a segment against the one before. All zeros is ready for use.
struct packer {
    struct ZSTD_CCtx_s *compressor;
    struct ZSTD_DCtx_s *decompressor;
    struct bytes payload; // the latest
    struct bytes spare;
};

void packer_deinit(struct packer *packer);
// Between blocks that it writes: gives back the memory that larger ones have needed.
void packer_shrink(struct packer *packer);
// Sets packer->payload. Fails with -EBADMSG or -EFBIG.
int block_unpack(struct packer *packer, const struct block *block);

// These append to `out`.
void block_put_file_header(struct bytes *out);
void block_put(struct bytes *out, uint32_t type, const void *body, size_t size);
// `label` is NULL but for BLOCK_INTERVAL.
void block_pack(struct packer *packer, struct bytes *out, uint32_t type,
                const struct block_label *label, const struct bytes *payload);

// SPDX-License-Identifier: GPL-2.0-or-later
#include "snapshot/file_type.h"

#include <errno.h>

#include "base/cursor.h"
#include "snapshot/codec/block.h"

#define BYTES(literal) literal, sizeof(literal) - 1
#define ANYWHERE FILE_TYPE_BYTES
#define COPY_AGAIN "copy the original again as binary, as scp does"
#define RECORD "record one with perftop -o FILE.ptop"
// In compressed data, a CR precedes one LF in 256.
#define MIN_CRLF_COUNT 3

// The first that matches decides. The row without a cause is worded with the place of its match.
static const struct signature {
    const char *bytes;
    size_t size;
    size_t first; // where they may begin
    size_t last;
    const char *cause;
    const char *remedy;
} signatures[] = {
    {BYTES("\x1f\x8b"), 0, 0, "is compressed with gzip", "use: zcat FILE | perftop report -"},
    {BYTES("\x28\xb5\x2f\xfd"), 0, 0, "is compressed with zstd",
     "use: zstdcat FILE | perftop report -"},
    {BYTES("\xfd\x37zXZ"), 0, 0, "is compressed with xz", "use: xzcat FILE | perftop report -"},
    {BYTES("BZh"), 0, 0, "is compressed with bzip2", "use: bzcat FILE | perftop report -"},
    {BYTES("\x04\x22\x4d\x18"), 0, 0, "is compressed with lz4",
     "use: lz4cat FILE | perftop report -"},
    {BYTES("PK\3\4"), 0, 0, "is a zip archive", "take the snapshot out with unzip"},
    {BYTES("ustar"), 257, 257, "is a tar archive", "take the snapshot out with tar -xf"},
    {BYTES("PERFILE2"), 0, 0, "is a perf.data file, not a perftop snapshot",
     "open it with perf report"},
    {BYTES("iVBUT1AN"), 0, 0, "is a snapshot in base64", "use: base64 -di FILE | perftop report -"},
    {BYTES("\xc2" SNAPSHOT_MAGIC), 0, 0, "was converted from Latin-1 to UTF-8",
     "use: iconv -f UTF-8 -t LATIN1 FILE | perftop report -"},
    {BYTES(SNAPSHOT_MAGIC), 1, ANYWHERE, NULL, NULL},
    {BYTES("\x89PTOP"), 0, ANYWHERE,
     "had its line endings converted, as by ssh -t or a transfer in text mode", COPY_AGAIN},
    {BYTES("\tPTOP"), 0, 0, "lost the top bit of each byte in a 7-bit transfer", COPY_AGAIN},
    {BYTES("\xef\xbf\xbdPTOP"), 0, 3, "was read as UTF-8, which replaced many of its bytes",
     COPY_AGAIN},
    {BYTES("P\0T\0O\0P"), 0, 8, "was converted to UTF-16, as by > in PowerShell", COPY_AGAIN},
    {BYTES("PTOP"), 0, 8, "was converted to another text encoding", COPY_AGAIN},
    {BYTES("{\"version\":"), 0, ANYWHERE, "is perftop's JSON output, not a perftop snapshot",
     RECORD},
    {BYTES("perftop  "), 0, ANYWHERE, "is perftop's text output, not a perftop snapshot", RECORD},
};

static int explain_other(const char *start, size_t size, const char *name, struct error *error)
{
    FOR_EACH (type, signatures, ARRAY_LEN(signatures)) {
        size_t end = MIN(size, type->last + type->size);
        const char *at = end > type->first ? memmem(start + type->first, end - type->first,
                                                    type->bytes, type->size)
                                           : NULL;

        if (at && type->cause)
            return error_set(error, -EINVAL, "%.300s %s; %s", name, type->cause, type->remedy);
        if (at)
            return error_set(error, -EINVAL,
                             "%.300s has other output, such as a login banner, before its "
                             "snapshot; use: tail -c +%td FILE | perftop report -",
                             name, at - start + 1);
    }
    return error_set(error, -EINVAL, "%.300s is %snot a perftop snapshot; " RECORD, name,
                     size ? "" : "empty, ");
}

int file_type_check(const void *start, size_t size, const char *name, struct error *error)
{
    if (!size || memcmp(start, SNAPSHOT_MAGIC, MIN(size, SNAPSHOT_MAGIC_BYTES)) != 0)
        return explain_other(start, size, name, error);
    if (size < SNAPSHOT_HEADER_BYTES)
        return error_set(error, -EINVAL, "%.300s is cut short within its header; " COPY_AGAIN,
                         name);

    struct cursor cursor = cursor_over((const char *)start + SNAPSHOT_MAGIC_BYTES, 4);
    uint32_t version = cursor_u32(&cursor);

    if (version != SNAPSHOT_VERSION)
        return error_set(error, -ENOTSUP,
                         "%s has format version %u, and this perftop reads %d; use a newer perftop",
                         name, version, SNAPSHOT_VERSION);
    return 0;
}

bool file_type_has_crlf(const void *start, size_t size)
{
    const char *bytes = start;
    size_t count = 0;

    for (size_t at = SNAPSHOT_HEADER_BYTES; at < size; at++) {
        if (bytes[at] == '\n' && bytes[at - 1] != '\r')
            return false;
        count += bytes[at] == '\n';
    }
    return count >= MIN_CRLF_COUNT;
}

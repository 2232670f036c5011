// SPDX-License-Identifier: GPL-2.0-or-later
// The input as a file, and then as edits to a recording's payloads behind right checksums.
#include "base/cursor.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/snapshot/recording.h"

#define INTERVALS 4

// Each edit is a payload's number, a position and a byte.
static void apply_edits(struct bytes *payload, size_t index, void *input)
{
    struct cursor edits = *(struct cursor *)input;

    while (edits.left >= 4) {
        size_t target = cursor_u8(&edits) % (INTERVALS + 1);
        size_t at = cursor_u16(&edits) % payload->size;
        uint8_t byte = cursor_u8(&edits);

        if (target == index)
            payload->data[at] = byte;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct recording recording;
    struct cursor edits = cursor_over(data, size);
    struct bytes file = {0};

    if (!recording.count)
        recording_init(&recording, &(struct world_options){5, 2, 2, 3, true}, INTERVALS, 3);
    exercise(data, size);
    repack(&recording.file, &file, apply_edits, &edits);
    exercise(file.data, file.size);
    bytes_deinit(&file);
    return 0;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/stacks/command_lines.h"

#include <string.h>

#include "base/hash.h"
#include "base/mem.h"

#define MAX_BYTES (32 << 10)
#define MAX_REMEMBERED 1024

static void release(void *text)
{
    text_unref(text);
}

void command_lines_deinit(struct command_lines *lines)
{
    table_deinit_with(&lines->whole, release);
}

// NULL if the process has exited or runs another program by now. Of a line that is longer still,
// the end is kept too: that is where a long class path is followed by the class.
static const struct text *read_whole(struct symbols *symbols, const struct capture *capture)
{
    uint32_t size = MIN(capture->argument_bytes, MAX_BYTES);
    uint32_t head = size == capture->argument_bytes ? size : size / 2;
    char *bytes = mem_resize(NULL, 1, size);
    const struct text *whole = NULL;

    if (symbols_read_memory(symbols, capture->task.pid, capture->argument_address, bytes, head) &&
        !memcmp(bytes, capture->command, COMMAND_LINE_BYTES) &&
        (head == size ||
         symbols_read_memory(symbols, capture->task.pid,
                             capture->argument_address + capture->argument_bytes - (size - head),
                             bytes + head, size - head))) {
        if (head != size)
            memset(bytes + head - 3, '.', 3);
        FOR_EACH (byte, bytes, size)
            *byte = (char)(*byte ?: ' ');
        while (size && bytes[size - 1] == ' ')
            size--;
        whole = text_create(bytes, size);
    }
    free(bytes);
    return whole;
}

void command_lines_complete(struct command_lines *lines, struct symbols *symbols,
                            const struct capture *capture, const struct text **line)
{
    // One that is short of the capture's room is a title, which the rest only pads.
    if (!*line || (*line)->length < COMMAND_LINE_BYTES ||
        capture->argument_bytes <= COMMAND_LINE_BYTES || !capture->task.pid)
        return;

    uint64_t key = hash_mix(hash_mix(capture->task.pid, capture->argument_address),
                            hash_mix(capture->argument_bytes, text_hash(*line)));
    const struct text *whole = table_get(&lines->whole, key);

    if (!whole) {
        if (lines->whole.count == MAX_REMEMBERED)
            command_lines_deinit(lines);
        whole = read_whole(symbols, capture) ?: text_ref(*line);
        table_add(&lines->whole, key, (void *)whole);
    }
    text_assign(line, whole);
}

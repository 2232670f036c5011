// SPDX-License-Identifier: GPL-2.0-or-later
// What perftop and a reader of one module's debug information say to each other, in datagrams on
// the reader's standard input: a job, and then batches of offsets, each with its answers in order.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

// perftop runs as such a reader if this is its argv[0]. Its arguments are places to look in.
#define READER_NAME "perftop-debuginfo"
#define READER_BATCH 256
#define READER_MAX_MESSAGE (64 << 10)

struct reader_job {
    char path[PATH_MAX];
    char build_id[129]; // in hexadecimal; may be empty
    pid_t pid;          // that maps the file now, or 0
    // Without a build id, a file counts only if it has been as it is since this real time.
    uint64_t unchanged_since_ns;
    bool wants_lines;
    bool may_fetch;
};

// The first byte of what a reader sends. Strings end in NUL.
enum reader_message {
    // The function's name or "". Then its own place and those of the functions inlined there,
    // outermost first: a name, a file and a 32-bit line each.
    MESSAGE_ANSWER,
    MESSAGE_FETCHING, // 64-bit counts of the bytes so far and in all, which may be 0
    MESSAGE_FETCHED,
    MESSAGE_LACK, // a byte of enum lack
};

// Why a module has no lines.
enum lack {
    LACK_NONE,
    LACK_FILE,
    LACK_PART, // a .dwo file, or the file that dwz has made
    LACK_SAME_BUILD,
    LACK_DOWNLOAD,
    LACK_LIBRARY,
    LACK_SOUND_FILE,
    LACK_ANSWER,
    LACK_COUNT,
};

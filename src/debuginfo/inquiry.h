// SPDX-License-Identifier: GPL-2.0-or-later
// What has been asked and learnt about one module, and the reader process that answers. No call
// blocks. One thread at a time, which must outlive the process.
#pragma once

#include "base/mem.h"
#include "debuginfo/protocol.h"
#include "model/frame.h"

struct answer {
    bool has_come;
    const struct text *name;   // NULL if unknown
    const struct frame *place; // only its file, line and inlined call count; NULL if unknown
};

// Set the first group, and zero the rest.
struct inquiry {
    const struct text *path;
    const struct text *build_id; // may be NULL
    pid_t pid;
    uint64_t unchanged_since_ns;

    struct table answers;     // by offset
    VECTOR(uint64_t) pending; // offsets, in the order of asking
    size_t answered;          // of those
    size_t sent;
    enum lack lack;
    uint64_t lack_ns;
    uint64_t used_ns;

    pid_t reader; // 0 for none
    int socket;
    bool was_idle;     // the reader has had nothing to do, and so may have left
    uint64_t heard_ns; // when it last sent anything or was sent a batch
    uint64_t ran_ns;   // when its CPU time was last seen to grow
    uint64_t cpu_ns;
    bool is_fetching;
    uint64_t fetch_began_ns;
    uint64_t fetched_ns; // when `fetched_bytes` last grew
    uint64_t fetched_bytes;
    uint64_t all_bytes; // 0 if unknown
};

struct reader_settings {
    bool wants_lines;
    bool may_fetch;
    const char *const *places;
    size_t place_count;
};

// One that has not come yet is asked for.
const struct answer *inquiry_ask(struct inquiry *inquiry, uint64_t offset);

static inline bool inquiry_is_pending(const struct inquiry *inquiry)
{
    return inquiry->answered < inquiry->pending.count;
}

// Adds the reader's socket to the epoll set.
void inquiry_start(struct inquiry *inquiry, const struct reader_settings *settings, int epoll_fd);
// Takes what the reader has sent, sends it more, and gives up on one that hangs. True if any answer
// has come.
bool inquiry_advance(struct inquiry *inquiry);
// Ends the reader, and keeps the answers.
void inquiry_stop(struct inquiry *inquiry);
// Also forgets them.
void inquiry_reset(struct inquiry *inquiry);

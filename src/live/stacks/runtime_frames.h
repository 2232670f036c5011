// SPDX-License-Identifier: GPL-2.0-or-later
// Brings a language runtime's reader together with the captures and samples of its process. For the
// stacks thread.
#pragma once

#include "base/mem.h"
#include "collect/capture_source.h"
#include "live/maps/mappings.h"
#include "runtimes/runtime_processes.h"

struct newcomer {
    pid_t pid;
    uint64_t until_ns;
};

struct runtime_frames {
    struct capture_source *captures;
    struct runtime_processes processes;
    VECTOR(struct newcomer) newcomers; // whose runtime is still being loaded
    uint8_t *long_stack;               // NULL until one is needed
};

// One capture or sample. It lasts until the next one begins.
struct runtime_reading {
    struct thread_moment moment;
    struct runtime_frames *frames;
    const struct capture *capture; // NULL for a sample
    const struct reader_type *type;
    struct runtime_reader *reader; // NULL if it has none
    bool predates_kernel;          // the kernel side copies its frames only from now on
    bool may_improve;              // its runtime could not be read, for now
};

void runtime_frames_init(struct runtime_frames *frames, struct capture_source *captures);
void runtime_frames_deinit(struct runtime_frames *frames);
// Tells the kernel side of the processes that have just loaded a runtime, as of that time.
void runtime_frames_meet_newcomers(struct runtime_frames *frames, struct symbols *symbols,
                                   struct mappings *mappings, uint64_t time_ns);
// Whether one may end soon. Its functions can be named only while it lives.
bool runtime_frames_has_young(const struct runtime_frames *frames);

// `space` and `python` may be NULL.
void runtime_reading_of_capture(struct runtime_reading *reading, struct runtime_frames *frames,
                                struct space *space, const struct capture *capture);
void runtime_reading_of_sample(struct runtime_reading *reading, struct runtime_frames *frames,
                               struct space *space, pid_t pid, uint64_t time_ns,
                               const struct python_stack *python);
// May be NULL.
struct runtime_walker *runtime_reading_walker(const struct runtime_reading *reading);
// These are for a wait that has been unwound. The name is borrowed, and may be NULL.
bool runtime_reading_lock(struct runtime_reading *reading, struct runtime_lock *out);
bool runtime_reading_holds_gil(struct runtime_reading *reading);
const struct text *runtime_reading_thread_name(struct runtime_reading *reading);

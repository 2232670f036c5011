// SPDX-License-Identifier: GPL-2.0-or-later
// Keeps a reader for each process in which a language runtime has been found. For the stacks
// thread.
#pragma once

#include "runtimes/readers/reader.h"

#define MAX_READER_TYPES 8

struct runtime_processes {
    const char *marks[MAX_READER_TYPES + 1]; // for struct symbols_options
    const struct reader_type *types[MAX_READER_TYPES];
    memory_source *source; // its context is the process's space
    struct table by_pid;
    struct runtime_process *entered;
    struct target_memory *memory; // NULL until it is needed
    struct text_pool texts;
    struct frame_pool frames;
    uint64_t newest_ns; // when the last process was found
    uint64_t swept_ns;
    const struct text *note;
};

void runtime_processes_init(struct runtime_processes *processes);
void runtime_processes_deinit(struct runtime_processes *processes);
// NULL if it has no runtime, or `space` is NULL.
const struct reader_type *runtime_processes_type(const struct runtime_processes *processes,
                                                 const struct space *space);
// The process's reader, ready for calls about this moment until the next is entered. Returns 0,
// -EAGAIN if a later try may succeed, or another negative errno.
int runtime_processes_enter(struct runtime_processes *processes, struct space *space, pid_t pid,
                            const struct thread_moment *moment, struct runtime_reader **out);
// Of the thread that was entered last, for which `key` stands. Borrowed; NULL if it has none.
const struct text *runtime_processes_name_thread(struct runtime_processes *processes, uint64_t key);
// Says that the kernel side cannot copy the frames of the process that was entered last.
void runtime_processes_lack_kernel(struct runtime_processes *processes);
// Forgets processes that are gone, and renews the note. Call it now and then.
void runtime_processes_trim(struct runtime_processes *processes);

// SPDX-License-Identifier: GPL-2.0-or-later
// A reader knows the structures of one runtime in one process, and reads them from outside. For the
// stacks thread.
#pragma once

#include "bpf/contract/python.h"
#include "runtimes/readers/memory.h"
#include "symbols/space.h"

#define RUNTIME_LOCK_NAME_BYTES 200
// A reader that has kept this much forgets all of it.
#define READER_MAX_CACHED_BYTES (4 << 20)
// What a table's slot and malloc add to each thing that is kept.
#define READER_ENTRY_BYTES 48
// One reading of a lock's owner serves all its waiters for this long.
#define READER_OWNER_LIFE_NS 20000000

// What was copied of a thread at one moment.
struct thread_moment {
    uint64_t time_ns;
    uint64_t since_ns; // of its wait
    uint64_t futex;    // that it waits on; 0 for none
    pid_t own_tid;     // in its own pid namespace; 0 if unknown
    // NULL unless it was still waiting. While that holds, what it has on the heap is as it was.
    bool (*still_waits)(const struct thread_moment *moment);
    const struct python_stack *python; // may be NULL
    const uint64_t *registers;         // USER_REGISTER_WORDS of them
    struct stack_memory stack;
};

// A lock of the runtime's own that a thread waits for.
struct runtime_lock {
    uint64_t address; // 0 if unknown
    uint64_t read_ns; // when its owner was read; 0 if it was not
    pid_t owner;      // in the process's own pid namespace; 0 if unknown
    bool is_polled;   // a waiter's timeout only makes it look again
    char name[RUNTIME_LOCK_NAME_BYTES];
};

enum goroutine_state {
    GOROUTINE_WAITING,
    GOROUTINE_RUNNABLE,
    GOROUTINE_RUNNING, // it has no stack to read
};

struct goroutine {
    enum goroutine_state state;
    double weight; // how many it stands for
    struct registers registers;
    struct stack_memory stack;
};

// True if this one is to be read every time, and not left to chance.
typedef bool goroutine_visitor(void *context, const struct goroutine *goroutine);

// Each runtime's reader begins with this. All but the walker is set before each call.
struct runtime_reader {
    struct runtime_walker walker; // without `amend`, the runtime has no frames of its own
    struct space *space;
    struct target_memory *memory;
    const struct thread_moment *moment;
    // What is interned in these lasts until the call returns.
    struct text_pool *texts;
    struct frame_pool *frames;
    const struct python_process *python; // what the kernel side needs to know; may be NULL
};

struct reader_type {
    const char *name;
    const char *versions; // that it reads, in words
    const char *mark;     // see struct symbols_options
    size_t size;
    bool needs_kernel; // to copy its frames, so it is opened as soon as it is loaded
    // The rest of the reader is zeros. Returns 0, -ENOTSUP for a version that it does not know, or
    // -EAGAIN while the runtime is starting.
    int (*open)(struct runtime_reader *reader);
    // Also after a failure. The others may be NULL.
    void (*close)(struct runtime_reader *reader);
    // For a wait on a futex, just after its stack has been unwound.
    bool (*find_lock)(struct runtime_reader *reader, struct runtime_lock *out);
    // For an open wait: whether it keeps all other threads from running meanwhile.
    bool (*holds_gil)(struct runtime_reader *reader);
    // After any wait. The caller owns it; NULL if it has none.
    const struct text *(*name_thread)(struct runtime_reader *reader);
    // False if they could not be read.
    bool (*visit_goroutines)(struct runtime_reader *reader, goroutine_visitor *visit,
                             void *context);
};

extern const struct reader_type reader_cpython;
extern const struct reader_type reader_go;
extern const struct reader_type reader_hotspot;
extern const struct reader_type reader_v8;

// 0 if the runtime's file does not export it.
static inline uint64_t reader_symbol(const struct runtime_reader *reader, const char *name)
{
    struct symbol_extent symbol;

    return space_find_symbol(reader->space, name, &symbol) ? symbol.address : 0;
}

// A function without a name is one whose records were gone before they could be read.
static inline const struct frame *reader_frame(const struct runtime_reader *reader,
                                               enum language language, const struct text *name,
                                               const struct text *file, uint32_t line)
{
    return frame_intern(reader->frames,
                        (struct frame){.name = name ?: text_intern_string(reader->texts, "[gone]"),
                                       .file = file,
                                       .line = line,
                                       .language = language});
}

// Takes the text over, which may be NULL, and gives a reference to the one copy that readers share.
static inline const struct text *reader_share(const struct runtime_reader *reader,
                                              const struct text *text)
{
    const struct text *shared = text ? text_intern(reader->texts, text->chars, text->length) : NULL;

    text_unref(text);
    return text_ref(shared);
}

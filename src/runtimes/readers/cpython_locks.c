// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtimes/readers/cpython_locks.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/hash.h"
#include "model/reason.h"
#include "runtimes/readers/cpython_objects.h"

#define MAX_KNOWN 4096
#define MAX_INTERPRETERS 64
#define MAX_THREADS 1024
#define MAX_VALUES 32
// How far up the native stack a lock's own method keeps its address.
#define SEARCHED_WORDS 64
#define RLOCK_OWNER 24
#define METHOD_SELF 24
// Of a frame before 3.11.
#define FRAME_VALUES 64
#define BLOCK_BYTES 12
#define BLOCK_LEVEL 8

struct known_lock {
    uint64_t object;
    const char *type; // NULL if it is no lock
};

void cpython_locks_deinit(struct cpython_locks *locks)
{
    table_deinit_with(&locks->tids, free);
    table_deinit_with(&locks->known, free);
    VECTOR_FREE(&locks->holds);
}

void cpython_locks_note_thread(struct cpython_locks *locks)
{
    const struct thread_moment *moment = locks->reader->moment;

    if (!moment->python->thread_state || !moment->own_tid)
        return;

    pid_t *tid = table_get(&locks->tids, moment->python->thread_state);
    if (!tid) {
        if (locks->tids.count >= MAX_KNOWN)
            table_deinit_with(&locks->tids, free);
        tid = NEW(pid_t);
        table_add(&locks->tids, moment->python->thread_state, tid);
    }
    *tid = moment->own_tid;
}

static pid_t tid_of(const struct cpython_locks *locks, uint64_t thread)
{
    const pid_t *tid = table_get(&locks->tids, thread);

    if (tid)
        return *tid;
    return thread && locks->layout->native_id
               ? memory_int(locks->reader->memory, thread + locks->layout->native_id)
               : 0;
}

// Of the waiter's own interpreter.
static uint64_t first_thread(const struct cpython_locks *locks)
{
    struct target_memory *memory = locks->reader->memory;
    uint64_t interpreter =
        memory_word(memory, locks->reader->moment->python->thread_state + PY_THREAD_INTERPRETER);

    return memory_word(memory, interpreter + locks->layout->process.layout.first_thread);
}

// The main interpreter's, which is the last in their list.
static uint64_t find_gil(const struct cpython_locks *locks)
{
    const struct python_process *process = &locks->layout->process;
    struct target_memory *memory = locks->reader->memory;
    uint64_t last = 0, next = memory_word(memory, process->interpreters);

    if (process->layout.minor < 12)
        return locks->layout->runtime + locks->layout->gil;
    for (int i = 0; next && i < MAX_INTERPRETERS; i++) {
        last = next;
        next = memory_word(memory, last + process->layout.next_interpreter);
    }
    return last ? last + locks->layout->gil : 0;
}

// A Condition sleeps on a Lock of its own, and so do Event, Queue and join().
static bool is_condition(const struct cpython_code *code)
{
    const char *name = code ? code->name->chars : "";
    const char *last = strrchr(name, '.') ? strrchr(name, '.') + 1 : name;

    return !strcmp(last, "wait") || !strcmp(last, "_wait_for_tstate_lock") ||
           !strcmp(last, "_shutdown");
}

static struct known_lock identify(struct target_memory *memory, uint64_t object, uint64_t type)
{
    char name[32];

    cpython_type_name(memory, type, name, sizeof(name));
    if (!strcmp(name, "_thread.lock"))
        return (struct known_lock){object, "Lock"};
    return (struct known_lock){object, !strcmp(name, "_thread.RLock") ? "RLock" : NULL};
}

// A lock with a semaphore begins with a pointer to that, and the futex is the semaphore's start.
static struct known_lock find_by_semaphore(const struct runtime_reader *reader)
{
    const struct thread_moment *moment = reader->moment;
    struct memory_range ranges[USER_REGISTER_WORDS + SEARCHED_WORDS];
    uint64_t heads[ARRAY_LEN(ranges)][3];
    size_t count = 0;

    for (size_t i = 0; i < ARRAY_LEN(ranges); i++) {
        uint64_t word = i < USER_REGISTER_WORDS ? moment->registers[i] : 0;

        if (i >= USER_REGISTER_WORDS)
            stack_memory_read(&moment->stack, moment->stack.start + 8 * (i - USER_REGISTER_WORDS),
                              &word);
        if (word > UINT16_MAX && word % 16 == 0 && !(word >> 48) &&
            word - moment->stack.start >= moment->stack.size) {
            ranges[count] = (struct memory_range){word, sizeof(*heads), .out = heads[count]};
            count++;
        }
    }
    memory_gather(reader->memory, ranges, count);
    for (size_t i = 0; i < count; i++) {
        struct known_lock lock = heads[i][2] == moment->futex
                                     ? identify(reader->memory, ranges[i].address, heads[i][1])
                                     : (struct known_lock){0};

        if (lock.type)
            return lock;
    }
    return (struct known_lock){0};
}

static struct known_lock find_object(struct cpython_locks *locks, const struct python_frame *top)
{
    const struct thread_moment *moment = locks->reader->moment;
    struct target_memory *memory = locks->reader->memory;
    // A PyMutex parks a thread on its own stack, just after the mutex's address.
    uint64_t mutex;
    bool is_parked = stack_memory_read(&moment->stack, moment->futex - 8, &mutex);
    uint64_t key =
        hash_mix(hash_mix(top->code, top->instruction), is_parked ? mutex : moment->futex);
    struct known_lock *known = table_get(&locks->known, key);

    // The address of a semaphore is used again by the next lock.
    if (known && (!moment->still_waits || is_parked || !known->type ||
                  memory_word(memory, known->object + PY_OBJECT_BODY) == moment->futex))
        return *known;

    uint64_t object = is_parked ? mutex - PY_OBJECT_BODY : 0;
    struct known_lock found =
        is_parked ? identify(memory, object, memory_word(memory, object + PY_OBJECT_TYPE))
                  : find_by_semaphore(locks->reader);
    if (memory->error)
        return found;
    if (!known) {
        if (locks->known.count >= MAX_KNOWN)
            table_deinit_with(&locks->known, free);
        known = NEW(struct known_lock);
        table_add(&locks->known, key, known);
    }
    return *known = found;
}

static pid_t find_rlock_owner(const struct cpython_locks *locks, uint64_t lock)
{
    const struct python_layout *at = &locks->layout->process.layout;
    struct target_memory *memory = locks->reader->memory;
    uint64_t owner = memory_word(memory, lock + RLOCK_OWNER), thread = first_thread(locks);

    for (int i = 0; owner && thread && i < MAX_THREADS; i++) {
        if (memory_word(memory, thread + at->thread_id) == owner)
            return tid_of(locks, thread);
        thread = memory_word(memory, thread + at->next_thread);
    }
    return 0;
}

static const struct cpython_code *code_of(struct cpython_locks *locks, uint64_t frame)
{
    const struct python_layout *at = &locks->layout->process.layout;
    struct target_memory *memory = locks->reader->memory;
    struct python_frame found = {.code = PY_UNTAGGED(memory_word(memory, frame + at->code))};

    if (at->minor >= 12 && memory_number(memory, frame + at->entry_flag, 1) >= PYTHON_OWNED_BY_C)
        return NULL;
    found.check = cpython_code_check(memory, at, found.code);
    return cpython_codes_find(locks->codes, locks->reader, locks->layout, &found);
}

// Returns how many values the statements around a frame's instruction keep, from *first on.
static uint64_t find_kept_values(struct cpython_locks *locks, uint64_t frame, uint64_t *first)
{
    const struct cpython_layout *layout = locks->layout;
    const struct python_layout *at = &layout->process.layout;
    struct target_memory *memory = locks->reader->memory;

    if (at->minor < 11) {
        uint64_t blocks = memory_number(memory, frame + layout->block_count, 1);

        *first = memory_word(memory, frame + FRAME_VALUES);
        return blocks ? memory_int(memory, frame + layout->block_count + 8 +
                                               (blocks - 1) * BLOCK_BYTES + BLOCK_LEVEL)
                      : 0;
    }

    const struct cpython_code *code = code_of(locks, frame);
    if (!code)
        return 0;
    *first = frame + layout->locals + UINT64_C(8) * code->local_count;
    return cpython_find_depth(cursor_over(code->tables + code->lines_size, code->handlers_size),
                              memory_word(memory, frame + at->instruction) - layout->bytecode -
                                  PY_UNTAGGED(memory_word(memory, frame + at->code)));
}

// Condition.wait() lets its lock go, while the `with` around it goes on.
static uint64_t find_released_lock(struct cpython_locks *locks, uint64_t frame)
{
    struct target_memory *memory = locks->reader->memory;

    if (!is_condition(code_of(locks, frame)))
        return 0;
    return cpython_attribute(memory, locks->layout->process.layout.minor,
                             PY_UNTAGGED(memory_word(memory, frame + locks->layout->locals)),
                             "_lock");
}

// The lock behind a value that a `with` keeps, if there is one; else 0 or some other object.
static uint64_t find_entered_lock(const struct cpython_locks *locks, uint64_t value)
{
    const struct cpython_layout *layout = locks->layout;
    struct target_memory *memory = locks->reader->memory;
    unsigned minor = layout->process.layout.minor;
    uint64_t type = memory_word(memory, value + PY_OBJECT_TYPE);
    char name[32];

    if (type == layout->method_types[0] || type == layout->method_types[1])
        return memory_word(memory, value + METHOD_SELF);
    // From 3.14 on the method is not bound, and its object stands beside it.
    if (type == layout->python_method_type)
        value = memory_word(memory, value + METHOD_SELF);
    else if (minor < 14)
        return 0;
    cpython_type_name(memory, memory_word(memory, value + PY_OBJECT_TYPE), name, sizeof(name));
    return !strcmp(name, "Condition") ? cpython_attribute(memory, minor, value, "_lock") : value;
}

static void read_holds_of(struct cpython_locks *locks, uint64_t thread)
{
    const struct python_layout *at = &locks->layout->process.layout;
    struct target_memory *memory = locks->reader->memory;
    uint64_t frame = memory_word(memory, thread + at->current), released = 0;

    if (python_has_records(at))
        frame = memory_word(memory, frame + at->frame_in_record);
    for (int depth = 0; frame && depth < PYTHON_MAX_FRAMES; depth++) {
        uint64_t first = 0, count = find_kept_values(locks, frame, &first);

        // wait() is not the innermost frame while it takes its lock back.
        released = released ?: find_released_lock(locks, frame);
        for (uint64_t i = 0; i < MIN(count, MAX_VALUES); i++) {
            uint64_t lock =
                find_entered_lock(locks, PY_UNTAGGED(memory_word(memory, first + 8 * i)));

            if (lock && lock != released)
                VECTOR_PUSH(&locks->holds, (struct cpython_hold){lock, tid_of(locks, thread)});
        }
        frame = memory_word(memory, frame + at->previous);
    }
}

static pid_t find_lock_holder(struct cpython_locks *locks, struct runtime_lock *lock)
{
    uint64_t now_ns = clock_now_ns();
    pid_t holder = 0;

    if (locks->holds_read_ns < locks->reader->moment->since_ns ||
        locks->holds_read_ns + READER_OWNER_LIFE_NS < now_ns) {
        uint64_t thread = first_thread(locks);

        locks->holds.count = 0;
        for (int i = 0; thread && i < MAX_THREADS; i++) {
            read_holds_of(locks, thread);
            thread = memory_word(locks->reader->memory,
                                 thread + locks->layout->process.layout.next_thread);
        }
        locks->holds_read_ns = now_ns;
    }
    lock->read_ns = locks->holds_read_ns;
    VECTOR_FOR_EACH (hold, &locks->holds) {
        // It changed hands during the reading, or is also released by hand.
        if (hold->lock == lock->address && holder && holder != hold->holder)
            return 0;
        holder = hold->lock == lock->address ? hold->holder : holder;
    }
    return holder;
}

// Its thread state; 0 if it is free.
static uint64_t gil_holder(const struct cpython_locks *locks)
{
    struct target_memory *memory = locks->reader->memory;

    return locks->gil && memory_int(memory, locks->gil + PY_GIL_LOCKED) > 0
               ? memory_word(memory, locks->gil + PY_GIL_HOLDER)
               : 0;
}

bool cpython_locks_has_gil(struct cpython_locks *locks)
{
    const struct python_stack *own = locks->reader->moment->python;

    locks->gil = locks->gil ?: find_gil(locks);
    return own && own->thread_state && own->thread_state == gil_holder(locks);
}

static void describe_gil(const struct cpython_locks *locks, struct runtime_lock *out)
{
    *out = (struct runtime_lock){locks->gil, .name = CPYTHON_GIL};
    if (locks->reader->moment->still_waits) {
        out->read_ns = clock_now_ns();
        out->owner = tid_of(locks, gil_holder(locks));
    }
}

bool cpython_locks_find(struct cpython_locks *locks, struct runtime_lock *out)
{
    const struct thread_moment *moment = locks->reader->moment;

    locks->gil = locks->gil ?: find_gil(locks);
    if (locks->gil && moment->futex - locks->gil < PY_GIL_BYTES) {
        describe_gil(locks, out);
        return true;
    }
    if (!moment->python || !moment->python->count ||
        is_condition(
            cpython_codes_find(locks->codes, locks->reader, locks->layout, moment->python->frames)))
        return false;

    struct known_lock lock = find_object(locks, moment->python->frames);
    if (!lock.type)
        return false;
    *out = (struct runtime_lock){.address = lock.object};
    snprintf(out->name, sizeof(out->name), "%s@%#" PRIx64, lock.type, lock.object);
    if (moment->still_waits) {
        out->read_ns = clock_now_ns();
        out->owner = !strcmp(lock.type, "RLock") ? find_rlock_owner(locks, lock.object)
                                                 : find_lock_holder(locks, out);
    }
    return true;
}

// SPDX-License-Identifier: GPL-2.0-or-later
// Puts the Python frames that the kernel side has copied among a stack's native ones.
#include "runtimes/readers/cpython_locks.h"
#include "runtimes/readers/cpython_objects.h"

struct cpython {
    struct runtime_reader reader;
    struct cpython_layout layout;
    struct cpython_codes codes;
    struct cpython_locks locks;
};

// Each call of the evaluator runs a group of frames. Returns the index of the native frame that
// holds `entry`, or else of the next that is in the evaluator; the count if there is none.
static size_t find_evaluator(const struct cpython *python, const struct walked_stack *stack,
                             size_t from, uint64_t entry)
{
    const struct symbol_extent *evaluator = &python->layout.evaluator;
    bool is_by_address = entry && stack->count && stack->memory.size;

    for (size_t i = from; i < stack->count; i++) {
        if (is_by_address ? i + 1 < stack->count && entry < stack->places[i + 1].sp
                          : stack->places[i].pc - evaluator->address <= evaluator->size)
            return i;
    }
    return stack->count;
}

static bool add_frames(struct runtime_walker *walker, struct walked_stack *stack)
{
    struct cpython *python = (struct cpython *)walker;
    const struct python_stack *copied = python->reader.moment->python;
    bool has_entries = python->layout.process.layout.minor >= 11;
    size_t from = 0, last_at = 0;

    if (!copied)
        return true;
    cpython_locks_note_thread(&python->locks);
    for (size_t first = 0, end; first < copied->count; first = end + has_entries) {
        for (end = first + !has_entries;
             has_entries && end < copied->count && !(copied->frames[end].code & PYTHON_ENTRY);)
            end++;

        uint64_t entry = has_entries && end < copied->count ? copied->frames[end].code : 0;
        size_t at = find_evaluator(python, stack, from, entry);
        // In a whole stack, the evaluator was in a part that the compiler has split off.
        if (at == stack->count && stack->is_whole)
            at = last_at;
        for (size_t i = first; i < end && at <= stack->count; i++) {
            const struct frame *frame = cpython_codes_frame(&python->codes, &python->reader,
                                                            &python->layout, &copied->frames[i]);

            if (frame && at < TRACE_MAX_FRAMES)
                walked_stack_insert(stack, at++, frame);
        }
        last_at = at;
        from = at + 1;
    }
    stack->is_whole &= !copied->is_cut;
    return true;
}

static int open_cpython(struct runtime_reader *reader)
{
    struct cpython *python = (struct cpython *)reader;

    reader->walker.amend = add_frames;
    reader->python = &python->layout.process;
    python->locks = (struct cpython_locks){reader, &python->layout, .codes = &python->codes};
    return cpython_layout_read(reader, &python->layout);
}

static void close_cpython(struct runtime_reader *reader)
{
    struct cpython *python = (struct cpython *)reader;

    cpython_locks_deinit(&python->locks);
    cpython_codes_deinit(&python->codes);
}

static bool find_lock(struct runtime_reader *reader, struct runtime_lock *out)
{
    return cpython_locks_find(&((struct cpython *)reader)->locks, out);
}

static bool holds_gil(struct runtime_reader *reader)
{
    return cpython_locks_has_gil(&((struct cpython *)reader)->locks);
}

// A threading.Thread is the `self` of its outermost frame, which stays put for all of its life.
static const struct text *name_thread(struct runtime_reader *reader)
{
    struct cpython *python = (struct cpython *)reader;
    const struct python_stack *copied = reader->moment->python;
    unsigned minor = python->layout.process.layout.minor;
    size_t count = copied && !copied->is_cut ? copied->count : 0;

    while (count && copied->frames[count - 1].code & PYTHON_ENTRY)
        count--;

    const struct cpython_code *code =
        count ? cpython_codes_find(&python->codes, reader, &python->layout,
                                   &copied->frames[count - 1])
              : NULL;
    if (!code || strcmp(code->name->chars, minor < 11 ? "_bootstrap" : "Thread._bootstrap") != 0)
        return NULL;

    uint64_t self =
        PY_UNTAGGED(memory_word(reader->memory, copied->outermost + python->layout.locals));
    return cpython_string(reader->memory, minor,
                          cpython_attribute(reader->memory, minor, self, "_name"));
}

const struct reader_type reader_cpython = {
    .name = "Python",
    .versions = "CPython 3.9 to 3.14 with a GIL",
    .mark = "PyEval_EvalCode",
    .size = sizeof(struct cpython),
    .needs_kernel = true,
    .open = open_cpython,
    .close = close_cpython,
    .find_lock = find_lock,
    .holds_gil = holds_gil,
    .name_thread = name_thread,
};

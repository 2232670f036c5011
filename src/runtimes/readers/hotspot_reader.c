// SPDX-License-Identifier: GPL-2.0-or-later
// Reads a HotSpot JVM: its frames, its threads' names and its locks.
#include <errno.h>

#include "base/hash.h"
#include "runtimes/readers/hotspot_code.h"
#include "runtimes/readers/hotspot_locks.h"

struct hotspot {
    struct runtime_reader reader;
    struct hotspot_layout layout;
    struct hotspot_code code;
    struct hotspot_heap heap;
    struct hotspot_threads threads;
    struct hotspot_locks locks;
    // Of the last stack.
    uint64_t site; // 0 if it has no Java frames
    bool is_in_object_wait;
};

static enum step step(struct runtime_walker *walker, struct walked_stack *stack,
                      const struct registers *callee, bool is_return, struct registers *caller)
{
    return hotspot_code_step(&((struct hotspot *)walker)->code, stack, callee, is_return, caller);
}

static bool starts_with(const struct text *name, const char *prefix)
{
    return !strncmp(name->chars, prefix, strlen(prefix));
}

// A site is a stack's Java frames, up to the first that is outside the JDK.
static bool amend(struct runtime_walker *walker, struct walked_stack *stack)
{
    struct hotspot *jvm = (struct hotspot *)walker;

    jvm->site = 0;
    FOR_EACH (each, stack->frames, stack->count) {
        if (!each->ready || !frame_is_managed(each->ready))
            continue;

        const struct text *name = each->ready->name;
        if (!jvm->site)
            jvm->is_in_object_wait = starts_with(name, "java.lang.Object.wait");
        jvm->site = hash_mix(jvm->site + name->hash, each->ready->line) | 1;
        if (!starts_with(name, "java.") && !starts_with(name, "jdk."))
            break;
    }
    return hotspot_code_confirm(&jvm->code);
}

static int open_hotspot(struct runtime_reader *reader)
{
    struct hotspot *jvm = (struct hotspot *)reader;

    reader->walker = (struct runtime_walker){.step = step, .amend = amend};
    jvm->code.methods = (struct hotspot_methods){reader, .layout = &jvm->layout};
    jvm->heap = (struct hotspot_heap){reader, .layout = &jvm->layout};
    jvm->threads = (struct hotspot_threads){reader, .layout = &jvm->layout};
    jvm->locks = (struct hotspot_locks){&jvm->heap, .threads = &jvm->threads};

    int status = hotspot_layout_read(reader, &jvm->layout);
    return status || hotspot_code_init(&jvm->code) ? status : -EAGAIN;
}

static void close_hotspot(struct runtime_reader *reader)
{
    struct hotspot *jvm = (struct hotspot *)reader;

    hotspot_locks_deinit(&jvm->locks);
    hotspot_threads_deinit(&jvm->threads);
    hotspot_heap_deinit(&jvm->heap);
    hotspot_code_deinit(&jvm->code);
}

static bool find_lock(struct runtime_reader *reader, struct runtime_lock *out)
{
    struct hotspot *jvm = (struct hotspot *)reader;

    return jvm->site &&
           hotspot_locks_find(&jvm->locks, jvm->is_in_object_wait ? 0 : jvm->site, out);
}

static const struct text *name_thread(struct runtime_reader *reader)
{
    struct hotspot *jvm = (struct hotspot *)reader;
    uint64_t thread = hotspot_threads_find(&jvm->threads, reader->moment->own_tid);
    uint64_t object = hotspot_thread_object(&jvm->threads, thread);

    return object ? hotspot_string(&jvm->heap, hotspot_field_object(&jvm->heap, object, "name"))
                  : NULL;
}

const struct reader_type reader_hotspot = {
    .name = "Java",
    .versions = "HotSpot 11, 17, 21 and 25",
    .mark = "gHotSpotVMStructs",
    .size = sizeof(struct hotspot),
    .open = open_hotspot,
    .close = close_hotspot,
    .find_lock = find_lock,
    .name_thread = name_thread,
};

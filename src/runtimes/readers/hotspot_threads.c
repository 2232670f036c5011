// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtimes/readers/hotspot_threads.h"

#include "base/clock.h"
#include "base/hash.h"

#define MAX_THREADS 32768
#define LIST_LIFE_NS (10 * NS_PER_S)
// The owner has the object on its stack of locks, and has yet to notice the monitor.
#define ANONYMOUS_OWNER 1
#define LOCK_STACK_ENTRIES 8

void hotspot_threads_deinit(struct hotspot_threads *threads)
{
    VECTOR_FREE(&threads->addresses);
    free(threads->tids);
}

// A field of up to 8 bytes from each of these structures. The caller frees the result.
static uint64_t *gather(const struct hotspot_threads *threads, const uint64_t *bases,
                        uint64_t offset, uint32_t size)
{
    size_t count = threads->addresses.count;
    struct memory_range *ranges = mem_alloc(count, sizeof(*ranges));
    uint64_t *values = mem_alloc(count, sizeof(*values));

    for (size_t i = 0; i < count; i++)
        ranges[i] = (struct memory_range){bases[i] + offset, size, .out = &values[i]};
    memory_gather(threads->reader->memory, ranges, count);
    free(ranges);
    return values;
}

static void renew_list(struct hotspot_threads *threads)
{
    const struct hotspot_layout *at = threads->layout;
    struct target_memory *memory = threads->reader->memory;
    uint64_t list = memory_word(memory, at->thread_list), now_ns = clock_now_ns();
    uint64_t version = hash_mix(list, memory_number(memory, at->thread_count, 4));
    bool is_linked = at->list_threads == HOTSPOT_ABSENT;

    if (version == threads->version && now_ns < threads->read_ns + LIST_LIFE_NS)
        return;
    threads->addresses.count = 0;
    for (uint64_t next = list; is_linked && next && threads->addresses.count < MAX_THREADS;
         next = memory_word(memory, next + at->thread_next))
        VECTOR_PUSH(&threads->addresses, next);

    uint64_t count = is_linked ? 0 : memory_number(memory, list + at->list_length, 4);
    uint64_t array = is_linked ? 0 : memory_word(memory, list + at->list_threads);
    for (uint64_t i = 0; i < MIN(count, MAX_THREADS); i++)
        VECTOR_PUSH(&threads->addresses, memory_word(memory, array + 8 * i));

    uint64_t *os_threads = gather(threads, threads->addresses.items, at->thread_os, 8);
    free(threads->tids);
    threads->tids = gather(threads, os_threads, at->os_tid, 4);
    free(os_threads);
    threads->version = memory->error ? 0 : version;
    threads->read_ns = now_ns;
}

pid_t hotspot_thread_tid(const struct hotspot_threads *threads, uint64_t thread)
{
    struct target_memory *memory = threads->reader->memory;

    return memory_int(memory, memory_word(memory, thread + threads->layout->thread_os) +
                                  threads->layout->os_tid);
}

static uint64_t find_listed(const struct hotspot_threads *threads, pid_t tid)
{
    for (size_t i = 0; i < threads->addresses.count; i++)
        if (threads->tids[i] == (uint64_t)tid &&
            hotspot_thread_tid(threads, threads->addresses.items[i]) == tid)
            return threads->addresses.items[i];
    return 0;
}

uint64_t hotspot_threads_find(struct hotspot_threads *threads, pid_t tid)
{
    uint64_t thread = tid ? find_listed(threads, tid) : 0;

    if (thread || !tid)
        return thread;
    renew_list(threads);
    return find_listed(threads, tid);
}

uint64_t hotspot_thread_object(const struct hotspot_threads *threads, uint64_t thread)
{
    struct target_memory *memory = threads->reader->memory;
    uint64_t word = thread ? memory_word(memory, thread + threads->layout->thread_object) : 0;

    // Later versions keep a handle.
    return threads->layout->major_version == 11 ? word : memory_word(memory, word);
}

static uint64_t find_by_field(const struct hotspot_threads *threads, uint64_t offset,
                              uint64_t value)
{
    uint64_t *values = gather(threads, threads->addresses.items, offset, 8);
    uint64_t found = 0;

    for (size_t i = 0; i < threads->addresses.count; i++)
        found = values[i] == value ? threads->addresses.items[i] : found;
    free(values);
    return found;
}

// A lock that was taken without a monitor is a record on its owner's stack.
static uint64_t find_by_stack(const struct hotspot_threads *threads, uint64_t address)
{
    uint64_t *ends =
        gather(threads, threads->addresses.items, threads->layout->thread_stack_base, 8);
    uint64_t *sizes =
        gather(threads, threads->addresses.items, threads->layout->thread_stack_size, 8);
    uint64_t found = 0;

    for (size_t i = 0; i < threads->addresses.count; i++)
        if (address < ends[i] && ends[i] - address <= sizes[i])
            found = threads->addresses.items[i];
    free(sizes);
    free(ends);
    return found;
}

static uint64_t find_by_lock_stack(const struct hotspot_threads *threads, uint64_t object)
{
    const struct hotspot_layout *at = threads->layout;
    uint64_t first = at->thread_lock_stack + at->lock_base;
    // Each is an offset in its thread.
    uint64_t *tops =
        gather(threads, threads->addresses.items, at->thread_lock_stack + at->lock_top, 4);
    uint64_t found = 0;

    for (size_t i = 0; i < threads->addresses.count; i++)
        for (uint64_t entry = 0; entry < LOCK_STACK_ENTRIES && first + 8 * entry < tops[i]; entry++)
            if (memory_word(threads->reader->memory,
                            threads->addresses.items[i] + first + 8 * entry) == object)
                found = threads->addresses.items[i];
    free(tops);
    return found;
}

uint64_t hotspot_threads_find_owner(struct hotspot_threads *threads, uint64_t monitor,
                                    uint64_t object)
{
    const struct hotspot_layout *at = threads->layout;
    struct target_memory *memory = threads->reader->memory;
    uint64_t owner = memory_word(memory, monitor + at->monitor_owner);
    uint64_t locker = at->monitor_stack_locker == HOTSPOT_ABSENT
                          ? 0
                          : memory_word(memory, monitor + at->monitor_stack_locker);

    if (!owner)
        return 0;
    renew_list(threads);
    if (owner == ANONYMOUS_OWNER && locker)
        return find_by_stack(threads, locker);
    if (owner == ANONYMOUS_OWNER)
        return at->thread_lock_stack == HOTSPOT_ABSENT ? 0 : find_by_lock_stack(threads, object);
    if (at->thread_owner_id != HOTSPOT_ABSENT)
        return find_by_field(threads, at->thread_owner_id, owner);
    VECTOR_FOR_EACH (thread, &threads->addresses)
        if (*thread == owner)
            return owner;
    return find_by_stack(threads, owner);
}

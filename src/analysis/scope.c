// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/scope.h"

#include <string.h>

#include "base/hash.h"
#include "base/mem.h"

bool scope_has_cgroup(struct scope_walk *walk, uint64_t cgroup_id)
{
    if (!walk->scope.cgroup_id)
        return true;
    if (cgroup_id != walk->last_cgroup_id) {
        walk->last_cgroup_id = cgroup_id;
        walk->last_within = cgroup_is_within(walk->interval, cgroup_id, walk->scope.cgroup_id);
    }
    return walk->last_within;
}

const struct usage *scope_usage(struct scope_walk *walk, const struct thread *thread,
                                struct arena *arena)
{
    struct usage *sum = NULL;

    if (!walk->scope.cgroup_id || !thread->stay_count)
        return scope_has_cgroup(walk, thread->cgroup_id) ? thread->usage : NULL;
    FOR_EACH (stay, thread->stays, thread->stay_count) {
        if (!scope_has_cgroup(walk, stay->cgroup_id))
            continue;
        if (!sum)
            sum = ARENA_NEW(arena, struct usage, 1);
        usage_add(sum, &stay->usage);
    }
    return sum;
}

uint64_t wait_key(const struct cause *cause, enum wait_grain grain)
{
    bool anywhere = cause->kind == KIND_QUEUED || (cause->reason == REASON_DISK && cause->object);
    uint64_t key = hash_mix(1, (uint64_t)cause->detail << 24 | (uint64_t)cause->kind << 16 |
                                   (uint64_t)cause->reason << 8 | cause_verdict(cause));

    if (cause->limit)
        key = hash_mix(key, text_hash(cause->limit));
    if (grain == GRAIN_STACK || (grain == GRAIN_BRIEF && !anywhere))
        key = hash_mix(key, stack_hash(cause->stack));
    if (grain == GRAIN_STACK || !cause_is_idle(cause))
        key = hash_mix(key, text_hash(cause->object));
    return key | 1;
}

uint64_t process_command_key(const struct process *process)
{
    return hash_mix(text_hash(process->comm), process->kernel) | 1;
}

bool thread_has_wait(const struct thread *thread, uint64_t key)
{
    FOR_EACH (wait, thread->waits, thread->wait_count)
        if (wait->ns && wait_key(&wait->cause, GRAIN_OBJECT) == key)
            return true;
    return false;
}

// Processes and threads both start with their serial, and are in its order.
static int compare_serial(const void *serial, const void *item)
{
    return COMPARE(*(const uint64_t *)serial, *(const uint64_t *)item);
}
_Static_assert(!offsetof(struct process, serial) && !offsetof(struct thread, serial), "see above");

// The item after `current`, or the first for NULL, among those that `serial` allows.
static const void *next_item(const void *items, size_t count, size_t size, const void *current,
                             uint64_t serial)
{
    if (!count || (serial && current))
        return NULL;
    if (serial)
        return bsearch(&serial, items, count, size, compare_serial);

    const char *next = current ? (const char *)current + size : items;
    return next == (const char *)items + count * size ? NULL : next;
}

bool scope_next(struct scope_walk *walk)
{
    const struct interval *interval = walk->interval;
    const struct scope *scope = &walk->scope;

    for (;;) {
        const struct process *process = walk->process;

        while (process && (walk->thread = next_item(process->threads, process->thread_count,
                                                    sizeof(struct thread), walk->thread,
                                                    scope->thread_serial)))
            if (scope_has_thread(scope, walk->thread))
                return true;
        do
            process = next_item(interval->processes, interval->process_count, sizeof(*process),
                                process, scope->process_serial);
        while (process && !scope_has_process(scope, process));
        walk->process = process;
        if (!process)
            return false;
    }
}

bool process_has_v1_group(const struct process *process, uint64_t id)
{
    FOR_EACH (group, process->v1_groups, V1_HIERARCHIES) {
        const char *name = text_chars(*group);

        for (const char *end = strchr(name, '/'); end && *end;) {
            end = strchrnul(end + 1, '/');
            if (hash_bytes(name, end - name) == id)
                return true;
        }
    }
    return false;
}

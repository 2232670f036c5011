// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/machine/group_reader.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/mem.h"
#include "base/small_file.h"
#include "live/machine/cgroup_top.h"
#include "live/machine/container_names.h"
#include "live/machine/v1_groups.h"

// v1 writes "no limit" as a number near this.
#define V1_NO_LIMIT (UINT64_C(1) << 62)
// A runtime may write its files after it has made the group.
#define NAME_RETRY_NS (10 * NS_PER_S)

static const char *const controllers[V1_HIERARCHIES] = {[V1_MEMORY] = "memory", [V1_CPU] = "cpu"};

struct known_name {
    const struct text *name; // may be NULL
    uint64_t first_ns, sought_ns, used_ns;
};

struct membership {
    const struct text *groups[V1_HIERARCHIES];
};

struct group_work {
    struct group_reader *reader;
    struct interval *interval;
    VECTOR(struct group_state) states;
    struct table processes; // by pid
    enum v1_hierarchy hierarchy;
    const struct text *v1_name;
    struct table inhabited; // the hashes of the v1 groups that have a watched process in or below
};

static void free_name(void *known)
{
    text_unref(((struct known_name *)known)->name);
    free(known);
}

static void free_membership(void *membership)
{
    FOR_EACH (group, ((struct membership *)membership)->groups, V1_HIERARCHIES)
        text_unref(*group);
    free(membership);
}

void group_reader_deinit(struct group_reader *reader)
{
    if (reader->has_looked && reader->top >= 0)
        close(reader->top);
    free(reader->top_path);
    FOR_EACH (top, reader->v1_tops, V1_HIERARCHIES)
        free(*top);
    table_deinit_with(&reader->names, free_name);
    table_deinit_with(&reader->memberships, free_membership);
    text_pool_deinit(&reader->texts);
}

static const struct text *name_of(struct group_work *work, const char *path)
{
    uint64_t key = hash_bytes(path, strlen(path)), now_ns = work->interval->start_ns + 1;
    struct known_name *known = table_get(&work->reader->names, key);

    if (!known) {
        table_add(&work->reader->names, key, known = NEW(struct known_name));
        known->first_ns = now_ns;
    }
    if (!known->name && known->sought_ns < known->first_ns + NAME_RETRY_NS) {
        known->name = container_name_find(path);
        known->sought_ns = now_ns;
    }
    known->used_ns = now_ns;
    return known->name;
}

static bool drop_if_unused(void *known, void *interval)
{
    if (((struct known_name *)known)->used_ns > ((struct interval *)interval)->start_ns)
        return false;
    free_name(known);
    return true;
}

static uint64_t read_number(int directory, const char *name)
{
    char text[64];
    uint64_t number = number_after(small_file_read(directory, name, text, sizeof(text)), "");

    return number < V1_NO_LIMIT ? number : UNKNOWN;
}

static uint64_t per_second(uint64_t quota, uint64_t period)
{
    return quota == UNKNOWN || period == UNKNOWN || !period
               ? UNKNOWN
               : (uint64_t)((double)quota / (double)period * NS_PER_S + 0.5);
}

static void add_state(struct group_work *work, struct group_state state)
{
    bool says_something = state.v1_name || state.name;

    FOR_EACH (figure, state.of, GROUP_FIGURES)
        says_something |= *figure != UNKNOWN;
    if (says_something && work->states.count < MAX_GROUP_STATES)
        VECTOR_PUSH(&work->states, state);
}

static void read_v2(struct group_work *work, const struct cgroup *cgroup)
{
    const char *path = text_chars(cgroup->path), *top = work->reader->top_path;
    bool is_below = top && path[0] && !strncmp(path, top, strlen(top));
    const char *relative = is_below ? path + strlen(top) + (path[strlen(top)] == '/') : NULL;
    int directory = relative ? openat(work->reader->top, *relative ? relative : ".",
                                      O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                             : -1;
    char cpu[64];
    const char *period = strchr(small_file_read(directory, "cpu.max", cpu, sizeof(cpu)), ' ');

    add_state(work, (struct group_state){
                        cgroup->id, .name = name_of(work, path),
                        .of = {[GROUP_MEMORY_BYTES] = read_number(directory, "memory.current"),
                               [GROUP_MEMORY_LIMIT] = MIN(read_number(directory, "memory.max"),
                                                          read_number(directory, "memory.high")),
                               [GROUP_CPU_LIMIT] = per_second(number_after(cpu, ""),
                                                              number_after(period ?: "", "")),
                               [GROUP_TASKS] = read_number(directory, "pids.current"),
                               [GROUP_TASK_LIMIT] = read_number(directory, "pids.max")}});
    if (directory >= 0)
        close(directory);
}

static void note_member(void *context, pid_t pid)
{
    struct group_work *work = context;
    struct process *process = table_get(&work->processes, pid);

    if (process)
        process->v1_groups[work->hierarchy] = work->v1_name;
}

static void note_inhabited(struct group_work *work, const char *name)
{
    for (const char *end = strchr(name, '/'); end && *end;) {
        end = strchrnul(end + 1, '/');
        table_add_key(&work->inhabited, hash_bytes(name, end - name));
    }
}

// No group lists a process that has exited. It stays where it was last seen, or where its parent
// is.
static void complete_memberships(struct group_work *work)
{
    struct table now = {0};

    FOR_EACH (process, (struct process *)work->interval->processes, work->interval->process_count) {
        const struct membership *known = table_get(&work->reader->memberships, process->serial)
                                             ?: table_get(&now, process->parent_serial);
        struct membership *membership = NEW(struct membership);

        for (int i = 0; i < V1_HIERARCHIES; i++) {
            if (process->exited && known)
                process->v1_groups[i] = known->groups[i];
            membership->groups[i] = text_ref(process->v1_groups[i]);
            note_inhabited(work, text_chars(process->v1_groups[i]));
        }
        table_add(&now, process->serial, membership);
    }
    table_deinit_with(&work->reader->memberships, free_membership);
    work->reader->memberships = now;
}

static void read_v1(void *context, const char *path, int directory)
{
    struct group_work *work = context;
    bool is_memory = work->hierarchy == V1_MEMORY;

    // The root is the whole machine.
    if (!*path)
        return;

    char *name = mem_printf("%s:%s", controllers[work->hierarchy], path);
    struct group_state state = {.of = {UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN}};

    state.v1_name = work->v1_name = text_intern_string(&work->reader->texts, name);
    state.id = hash_bytes(name, strlen(name));
    state.name = name_of(work, path);
    if (is_memory) {
        state.of[GROUP_MEMORY_BYTES] = read_number(directory, "memory.usage_in_bytes");
        state.of[GROUP_MEMORY_LIMIT] = read_number(directory, "memory.limit_in_bytes");
    } else {
        state.of[GROUP_CPU_LIMIT] = per_second(read_number(directory, "cpu.cfs_quota_us"),
                                               read_number(directory, "cpu.cfs_period_us"));
    }
    v1_visit_members(directory, note_member, work);
    add_state(work, state);
    free(name);
}

static void look_for_mounts(struct group_reader *reader)
{
    reader->has_looked = true;
    reader->top = cgroup_top_open(&reader->top_path, NULL);
    for (int i = 0; i < V1_HIERARCHIES; i++)
        reader->v1_tops[i] = v1_mount_point(controllers[i]);
}

static int compare_ids(const void *a, const void *b)
{
    return COMPARE(((const struct group_state *)a)->id, ((const struct group_state *)b)->id);
}

void group_reader_fill(struct group_reader *reader, struct interval *interval)
{
    struct group_work work = {reader, .interval = interval};

    if (!reader->has_looked)
        look_for_mounts(reader);
    text_pool_sweep(&reader->texts);
    FOR_EACH (cgroup, interval->cgroups, MIN(interval->cgroup_count, MAX_GROUP_STATES))
        read_v2(&work, cgroup);
    FOR_EACH (process, (struct process *)interval->processes,
              reader->v1_tops[V1_MEMORY] || reader->v1_tops[V1_CPU] ? interval->process_count : 0)
        if (!process->exited)
            table_add(&work.processes, process->pid, process);
    for (; work.hierarchy < V1_HIERARCHIES; work.hierarchy++)
        if (reader->v1_tops[work.hierarchy])
            v1_walk(reader->v1_tops[work.hierarchy], "", read_v1, &work);
    if (reader->v1_tops[V1_MEMORY] || reader->v1_tops[V1_CPU])
        complete_memberships(&work);
    VECTOR_SORT(&work.states, compare_ids);

    struct group_state *states = ARENA_NEW(&interval->arena, struct group_state, work.states.count);
    VECTOR_FOR_EACH (state, &work.states)
        if (!state->v1_name || table_get(&work.inhabited, state->id))
            states[interval->group_count++] = *state;
    interval->groups = states;
    table_sweep(&reader->names, drop_if_unused, interval);
    VECTOR_FREE(&work.states);
    table_deinit(&work.processes);
    table_deinit(&work.inhabited);
}

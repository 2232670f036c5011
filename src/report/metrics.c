// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/metrics.h"

#include <string.h>

#include "analysis/rollup.h"
#include "base/hash.h"
#include "report/syntax/escape.h"

#define ELLIPSIS "..."

struct addition {
    struct metrics *metrics;
    const struct interval *interval;
    struct metrics_group **cgroups; // for each of the interval's, once it has been needed
};

static uint64_t name_hash(const char *name)
{
    return hash_bytes(name, strlen(name));
}

static bool has_name(const void *group, const void *name)
{
    return !strcmp(((const struct metrics_group *)group)->name, name);
}

static struct metrics_group *group_named(const struct metrics_groups *groups, const char *label)
{
    return table_find(&groups->by_name, name_hash(label), has_name, label);
}

static bool is_full(const struct metrics_groups *groups)
{
    return groups->list.count - (group_named(groups, METRICS_OTHER) != NULL) >= METRICS_MAX_GROUPS;
}

static void destroy_group(struct metrics_group *group)
{
    VECTOR_FREE(&group->verdicts);
    free(group->name);
    free(group);
}

// The caller frees it.
static char *label_for(const char *name)
{
    size_t length = strlen(name);

    if (length <= METRICS_MAX_NAME)
        return escape_clean(length ? name : "[unnamed]");

    char *end = escape_clean(name + length - (METRICS_MAX_NAME - strlen(ELLIPSIS)));
    char *label = mem_printf(ELLIPSIS "%s", end);

    free(end);
    return label;
}

static struct metrics_group *find_group(struct metrics *metrics, enum grouping grouping,
                                        const char *name)
{
    struct metrics_groups *groups = &metrics->groups[grouping];
    char *label = label_for(name);
    struct metrics_group *group = group_named(groups, label);

    if (!group && is_full(groups)) {
        free(label);
        label = mem_strdup(METRICS_OTHER);
        group = group_named(groups, label);
    }
    if (group) {
        free(label);
    } else {
        group = NEW(struct metrics_group);
        group->name = label;
        table_add(&groups->by_name, name_hash(label), group);
        VECTOR_PUSH(&groups->list, group);
    }
    group->seen_ns = metrics->elapsed_ns;
    return group;
}

static struct metrics_group *group_of_cgroup(struct addition *addition, uint64_t id)
{
    const struct cgroup *cgroup = interval_find_cgroup(addition->interval, id);

    if (!cgroup)
        return find_group(addition->metrics, BY_CGROUP, "");

    struct metrics_group **known = &addition->cgroups[cgroup - addition->interval->cgroups];

    if (!*known)
        *known = find_group(addition->metrics, BY_CGROUP, text_chars(cgroup->path));
    return *known;
}

static struct metrics_group *group_of_command(struct metrics *metrics,
                                              const struct process *process)
{
    const char *comm = text_chars(process->comm);
    char stem[64];

    if (!process->kernel)
        return find_group(metrics, BY_COMMAND, comm);
    // Names such as kworker/3:1 would use up the groups.
    snprintf(stem, sizeof(stem), "%.*s", (int)strcspn(comm, "/"), comm);
    return find_group(metrics, BY_COMMAND, stem);
}

static void add_verdict(struct metrics_group *group, const struct cause *cause, uint64_t ns)
{
    struct metrics_verdict added = {cause->reason, cause_verdict(cause), cause->detail, ns};

    VECTOR_FOR_EACH (sum, &group->verdicts) {
        if (sum->reason == added.reason && sum->verdict == added.verdict &&
            sum->detail == added.detail) {
            sum->ns += ns;
            return;
        }
    }
    VECTOR_PUSH(&group->verdicts, added);
}

static void add_wait(struct metrics_group *group, const struct wait *wait)
{
    const struct cause *cause = &wait->cause;
    uint64_t *reasons = group->reason_ns[cause->kind];
    uint64_t ns = wait->ns;

    // Earlier intervals had this time without a stack, and so without a reason.
    if (cause->reason != REASON_UNKNOWN) {
        uint64_t explained_ns = MIN(wait->earlier_ns, reasons[REASON_UNKNOWN]);

        reasons[REASON_UNKNOWN] -= explained_ns;
        ns += explained_ns;
    }
    reasons[cause->reason] += ns;
    if (cause->estimated && cause->reason != REASON_UNKNOWN)
        group->estimated_ns += ns;
    if (cause_is_qualified(cause) && cause->reason != REASON_UNKNOWN)
        add_verdict(group, cause, ns);
}

static void add_thread(struct addition *addition, struct metrics_group *command,
                       const struct thread *thread)
{
    usage_add(&command->fresh, thread->usage);
    if (!thread->stay_count)
        usage_add(&group_of_cgroup(addition, thread->cgroup_id)->fresh, thread->usage);
    FOR_EACH (stay, thread->stays, thread->stay_count)
        usage_add(&group_of_cgroup(addition, stay->cgroup_id)->fresh, &stay->usage);
    FOR_EACH (wait, thread->waits, thread->wait_count) {
        if (wait->cause.kind == KIND_RUN)
            continue;
        addition->metrics->has_verdicts |= cause_is_qualified(&wait->cause);
        add_wait(command, wait);
        add_wait(group_of_cgroup(addition, cause_cgroup_id(&wait->cause, thread)), wait);
    }
}

static void settle(struct metrics_group *group, unsigned event_count)
{
    for (unsigned event = 0; event < event_count; event++) {
        uint64_t count = usage_count(&group->fresh, event);

        group->events[event] += count == UNKNOWN ? 0 : count;
    }
    usage_add(&group->usage, &group->fresh);
    group->fresh = (struct usage){0};
}

static void make_room(struct metrics_groups *groups, uint64_t now_ns)
{
    size_t kept = 0;

    if (!is_full(groups))
        return;
    VECTOR_FOR_EACH (group, &groups->list) {
        if (now_ns - (*group)->seen_ns < 2 * METRICS_ABSENT_NS) {
            groups->list.items[kept++] = *group;
        } else {
            table_remove(&groups->by_name, name_hash((*group)->name), *group);
            destroy_group(*group);
        }
    }
    groups->list.count = kept;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(struct metrics_group *const *)a)->name,
                  (*(struct metrics_group *const *)b)->name);
}

void metrics_add(struct metrics *metrics, const struct interval *interval)
{
    struct addition addition = {metrics, interval,
                                mem_alloc(interval->cgroup_count, sizeof(struct metrics_group *))};

    FOR_EACH (groups, metrics->groups, GROUPING_COUNT)
        make_room(groups, metrics->elapsed_ns);
    metrics->elapsed_ns += interval->elapsed_ns;
    metrics->lost.stacks += interval->lost.stacks;
    metrics->lost.threads += interval->lost.threads;
    metrics->lost.events += interval->lost.events;
    FOR_EACH (process, interval->processes, interval->process_count) {
        struct metrics_group *command = group_of_command(metrics, process);

        FOR_EACH (thread, process->threads, process->thread_count)
            add_thread(&addition, command, thread);
    }
    FOR_EACH (groups, metrics->groups, GROUPING_COUNT) {
        VECTOR_FOR_EACH (group, &groups->list)
            settle(*group, interval->session->event_count);
        VECTOR_SORT(&groups->list, compare_names);
    }
    free(addition.cgroups);
    for (size_t i = 0; i < MIN(interval->region_count, REGION_MAX); i++)
        passes_add(&metrics->passes[i], &interval->regions[i].passes);
}

void metrics_deinit(struct metrics *metrics)
{
    FOR_EACH (groups, metrics->groups, GROUPING_COUNT) {
        VECTOR_FOR_EACH (group, &groups->list)
            destroy_group(*group);
        VECTOR_FREE(&groups->list);
        table_deinit(&groups->by_name);
    }
    *metrics = (struct metrics){0};
}

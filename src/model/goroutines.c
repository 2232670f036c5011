// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/goroutines.h"

#include "base/mem.h"

void goroutine_list_deinit(struct goroutine_list *list)
{
    VECTOR_FOR_EACH (group, list)
        cause_unref(&group->cause);
    VECTOR_FREE(list);
}

void goroutine_list_add(struct goroutine_list *list, const struct goroutine_group *group)
{
    cause_ref(&group->cause);
    VECTOR_PUSH(list, *group);
}

static int compare_stacks(const void *first, const void *second)
{
    const struct goroutine_group *a = first, *b = second;

    return COMPARE(stack_hash(a->cause.stack), stack_hash(b->cause.stack))
               ?: COMPARE(a->cause.kind, b->cause.kind);
}

static int rank_of(const struct goroutine_group *group)
{
    if (goroutine_group_is_stalled(group))
        return 0;
    return cause_verdict(&group->cause) == VERDICT_IDLE ? 2 : 1;
}

static int compare_worth(const void *first, const void *second)
{
    const struct goroutine_group *a = first, *b = second;

    return COMPARE(rank_of(a), rank_of(b)) ?: COMPARE(b->count, a->count) ?: compare_stacks(a, b);
}

static void merge(struct goroutine_group *into, struct goroutine_group *group)
{
    into->count += group->count;
    into->cause.estimated |= group->cause.estimated;
    cause_unref(&group->cause);
}

void goroutine_list_settle(struct goroutine_list *list, size_t most)
{
    size_t kept = 0;

    VECTOR_SORT(list, compare_stacks);
    VECTOR_FOR_EACH (group, list) {
        if (kept && !compare_stacks(&list->items[kept - 1], group))
            merge(&list->items[kept - 1], group);
        else
            list->items[kept++] = *group;
    }
    list->count = kept;
    VECTOR_SORT(list, compare_worth);
    if (list->count <= most)
        return;

    struct goroutine_group rest = {list->items->pid, .cause = {.idle = true, .unsure = true}};
    while (list->count >= most)
        merge(&rest, &list->items[--list->count]);
    VECTOR_PUSH(list, rest);
}

void interval_set_goroutines(struct interval *interval, const struct goroutine_group *groups,
                             size_t count)
{
    struct goroutine_group *kept = ARENA_NEW(&interval->arena, struct goroutine_group, count);
    struct table living = {0};

    FOR_EACH (process, interval->processes, count ? interval->process_count : 0)
        if (!process->exited)
            table_add_key(&living, process->pid);
    interval->goroutines = kept;
    interval->goroutine_group_count = 0;
    FOR_EACH (group, groups, count)
        if (table_get(&living, group->pid))
            kept[interval->goroutine_group_count++] = *group;
    table_deinit(&living);
}

size_t process_goroutines(const struct interval *interval, const struct process *process,
                          const struct goroutine_group **first)
{
    size_t count = 0;

    *first = NULL;
    FOR_EACH (group, interval->goroutines, process->exited ? 0 : interval->goroutine_group_count) {
        if (group->pid == process->pid && !count++)
            *first = group;
        else if (group->pid != process->pid && count)
            break;
    }
    return count;
}

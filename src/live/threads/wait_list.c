// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/threads/wait_list.h"

void wait_list_clear(struct wait_list *list)
{
    list->waits.count = 0;
    list->peers.count = 0;
    list->kept_waits.count = 0;
    list->open_wait = 0;
}

static int compare_causes(const void *a, const void *b)
{
    const struct cause *first = &((const struct wait *)a)->cause;
    const struct cause *second = &((const struct wait *)b)->cause;
    uint64_t first_hash = cause_hash(first);
    uint64_t second_hash = cause_hash(second);

    if (first_hash != second_hash || !first->stack || !second->stack)
        return COMPARE(first_hash, second_hash);
    return COMPARE(first->stack->address_hash, second->stack->address_hash);
}

static bool is_identical_cause(const struct cause *a, const struct cause *b)
{
    return cause_equal(a, b) && stack_identical(a->stack, b->stack);
}

static void merge_identical_causes(struct wait_list *list)
{
    size_t kept = 0;

    VECTOR_SORT(&list->waits, compare_causes);
    VECTOR_FOR_EACH (wait, &list->waits) {
        struct wait *last = kept ? &list->waits.items[kept - 1] : NULL;

        if (last && is_identical_cause(&last->cause, &wait->cause)) {
            last->ns += wait->ns;
            last->likely_stalled_ns += wait->likely_stalled_ns;
            last->earlier_ns += wait->earlier_ns;
        } else {
            list->waits.items[kept++] = *wait;
        }
    }
    list->waits.count = kept;
}

static int compare_peers(const void *a, const void *b)
{
    uint64_t first = peer_hash(a);
    uint64_t second = peer_hash(b);

    return COMPARE(first, second);
}

static void merge_equal_peers(struct wait_list *list)
{
    size_t kept = 0;

    VECTOR_SORT(&list->peers, compare_peers);
    VECTOR_FOR_EACH (peer, &list->peers) {
        struct peer *last = kept ? &list->peers.items[kept - 1] : NULL;

        if (last && peer_equal(last, peer)) {
            last->ns += peer->ns;
            last->earlier_ns += peer->earlier_ns;
        } else {
            list->peers.items[kept++] = *peer;
        }
    }
    list->peers.count = kept;
}

void wait_list_merge(struct wait_list *list)
{
    merge_identical_causes(list);
    merge_equal_peers(list);
}

void wait_list_mark_open(struct wait_list *list, const struct cause *cause)
{
    for (size_t i = 0; i < list->waits.count; i++)
        if (is_identical_cause(&list->waits.items[i].cause, cause))
            list->open_wait = i + 1;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/chain_set.h"

#include <stdlib.h>

#include "base/hash.h"

void chain_set_deinit(struct chain_set *set)
{
    VECTOR_FOR_EACH (link, &set->links)
        chain_link_unref(link);
    VECTOR_FREE(&set->links);
    VECTOR_FREE(&set->open);
    table_deinit(&set->numbers);
    *set = (struct chain_set){0};
}

struct link_search {
    const struct chain_set *set;
    const struct chain_link *link;
};

static bool is_equal_link(const void *number, const void *wanted)
{
    const struct link_search *search = wanted;
    const struct chain_link *a = &search->set->links.items[(uintptr_t)number - 1];
    const struct chain_link *b = search->link;

    return a->next == b->next && a->thread_serial == b->thread_serial && a->guessed == b->guessed &&
           a->closes_cycle == b->closes_cycle && text_equal(a->object, b->object) &&
           cause_equal(&a->cause, &b->cause);
}

uint32_t chain_set_add(struct chain_set *set, const struct chain_link *link)
{
    uint64_t hash = hash_mix(hash_mix(link->next, link->thread_serial), cause_hash(&link->cause));
    uintptr_t number =
        (uintptr_t)table_find(&set->numbers, hash, is_equal_link, &(struct link_search){set, link});

    if (!number && set->links.count == MAX_CHAIN_LINKS) {
        set->overflowed = true;
        return 0;
    }
    if (!number) {
        VECTOR_PUSH(&set->links, (struct chain_link){0});
        number = set->links.count;
        table_add(&set->numbers, hash, (void *)number);
    }

    struct chain_link *kept = &set->links.items[number - 1];
    struct chain_link before = *kept;

    // Names and times are the latest, which are those of an open one.
    if (link->open || !kept->open) {
        chain_link_ref(link);
        chain_link_unref(&before);
        *kept = *link;
    }
    kept->ns = before.ns + link->ns;
    if (link->open && !before.open)
        VECTOR_PUSH(&set->open, number);
    return number;
}

void chain_set_add_chains(struct chain_set *set, const struct chain_link *links, size_t count,
                          chain_test *wanted, const void *context)
{
    // By number. It first says which links are needed, and then what they are in the set.
    uint32_t *numbers = mem_alloc(count + 1, sizeof(*numbers));

    for (size_t i = count; i; i--) {
        numbers[i] |= !wanted || wanted(&links[i - 1], context);
        numbers[links[i - 1].next] |= numbers[i];
    }
    numbers[0] = 0;
    for (size_t i = 1; i <= count; i++) {
        struct chain_link link = links[i - 1];
        bool lost_its_next = link.next && !numbers[link.next];

        if (wanted && !wanted(&links[i - 1], context))
            link.ns = 0;
        link.next = numbers[link.next];
        numbers[i] = numbers[i] && !lost_its_next ? chain_set_add(set, &link) : 0;
    }
    free(numbers);
}

// Waits that are open throughout weigh the same, so of those the later link counts as heavier.
static int compare_weights(const void *first, const void *second)
{
    const struct chain_link *a = *(const struct chain_link *const *)first;
    const struct chain_link *b = *(const struct chain_link *const *)second;

    return COMPARE(a->ns, b->ns) ?: COMPARE(a, b);
}

static bool is_heavier(const struct chain_link *link, const void *median)
{
    return compare_weights(&link, &median) > 0;
}

static void drop_lighter_half(struct chain_set *set)
{
    VECTOR(const struct chain_link *) weighed = {0};
    struct chain_set heavier = {.overflowed = true};

    VECTOR_FOR_EACH (link, &set->links)
        if (link->ns)
            VECTOR_PUSH(&weighed, link);
    VECTOR_SORT(&weighed, compare_weights);
    if (weighed.count)
        chain_set_add_chains(&heavier, set->links.items, set->links.count, is_heavier,
                             weighed.items[weighed.count / 2]);
    VECTOR_FREE(&weighed);
    chain_set_deinit(set);
    *set = heavier;
}

void chain_set_add_interval(struct chain_set *set, const struct interval *interval)
{
    VECTOR_FOR_EACH (number, &set->open)
        set->links.items[*number - 1].open = false;
    set->open.count = 0;
    while (set->links.count > MAX_CHAIN_LINKS - MIN(interval->link_count, MAX_CHAIN_LINKS / 2))
        drop_lighter_half(set);
    if (interval->link_count)
        chain_set_add_chains(set, interval->links, interval->link_count, NULL, NULL);
}

void chain_set_read(const struct chain_set *set, struct interval *interval)
{
    interval->links =
        arena_copy(&interval->arena, set->links.items, set->links.count, sizeof(struct chain_link));
    interval->link_count = set->links.count;
}

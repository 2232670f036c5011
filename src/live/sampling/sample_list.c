// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/sampling/sample_list.h"

#include "base/hash.h"

// By chance and not by turns, which could fall in step with the CPUs or the program.
static void keep_by_chance(struct sample_list *list, struct run_sample sample, unsigned halvings)
{
    if (halvings && hash_mix(sample.time_ns, ++list->draws) >> (64 - halvings)) {
        stack_unref(sample.stack);
        return;
    }
    sample.weight <<= halvings;
    VECTOR_PUSH(list, sample);
}

void sample_list_add(struct sample_list *list, struct run_sample sample)
{
    size_t count = list->count;

    if (count >= SAMPLES_MAX_HELD) {
        list->count = 0;
        list->halvings++;
        for (size_t i = 0; i < count; i++)
            keep_by_chance(list, list->items[i], 1);
    }
    keep_by_chance(list, sample, list->halvings);
}

void sample_list_move(struct sample_list *to, struct sample_list *from)
{
    VECTOR_FOR_EACH (sample, from)
        sample_list_add(to, *sample);
    from->count = 0;
    sample_list_deinit(from);
}

void sample_list_deinit(struct sample_list *list)
{
    VECTOR_FOR_EACH (sample, list)
        stack_unref(sample->stack);
    free(list->items);
    *list = (struct sample_list){0};
}

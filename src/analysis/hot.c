// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/hot.h"

#include <string.h>

struct hot_entry {
    struct hot_function function;
    uint64_t last_stack; // the number of the last that added to its total
};

struct hot_builder {
    struct hot *hot;
    struct table entries;
    uint64_t stacks;
    bool folds;
};

static bool is_same_function(const void *value, const void *wanted)
{
    const struct hot_function *a = value;
    const struct hot_function *b = wanted;

    return a->kernel == b->kernel && text_equal(a->name, b->name);
}

static struct hot_entry *entry_for(struct hot_builder *builder, const struct stack *stack,
                                   size_t index)
{
    struct hot_function wanted = {stack->frames[index]->name, .kernel = index >= stack->user_count};
    struct hot_entry *entry =
        table_find(&builder->entries, wanted.name->hash, is_same_function, &wanted);

    if (!entry) {
        entry = NEW(struct hot_entry);
        entry->function = wanted;
        table_add(&builder->entries, wanted.name->hash, entry);
    }
    return entry;
}

static void add_sample(const struct flame_sample *sample, void *context)
{
    struct hot_builder *builder = context;
    size_t depth = stack_depth(sample->cause->stack);
    size_t self = depth;

    // Unfolded, the instructions that ran are the interpreter's.
    while (!builder->folds && self &&
           sample->cause->stack->frames[self - 1]->language == LANGUAGE_PYTHON)
        self--;
    builder->stacks++;
    builder->hot->run_ns += sample->ns;
    if (!depth)
        builder->hot->unsampled_ns += sample->ns;
    for (size_t i = 0; i < depth; i++) {
        struct hot_entry *entry = entry_for(builder, sample->cause->stack, i);

        if (entry->last_stack != builder->stacks)
            entry->function.total_ns += sample->ns;
        entry->last_stack = builder->stacks;
        if (i + 1 == (self ?: depth))
            entry->function.self_ns += sample->ns;
    }
}

static int compare_functions(const void *first, const void *second)
{
    const struct hot_function *a = first;
    const struct hot_function *b = second;

    if (a->self_ns != b->self_ns)
        return COMPARE(b->self_ns, a->self_ns);
    if (a->total_ns != b->total_ns)
        return COMPARE(b->total_ns, a->total_ns);
    return strcmp(a->name->chars, b->name->chars) ?: a->kernel - b->kernel;
}

void hot_init(struct hot *hot, const struct interval *interval, struct scope scope, bool folds)
{
    struct hot_builder builder = {.hot = hot, .folds = folds};
    struct hot_entry *entry;

    *hot = (struct hot){0};
    flame_walk(interval, &(struct flame_query){.scope = scope, .kind = FLAME_RUN, .folds = folds},
               add_sample, &builder);
    TABLE_FOR_EACH (entry, &builder.entries) {
        VECTOR_PUSH(&hot->functions, entry->function);
        free(entry);
    }
    table_deinit(&builder.entries);
    VECTOR_SORT(&hot->functions, compare_functions);
}

void hot_deinit(struct hot *hot)
{
    VECTOR_FREE(&hot->functions);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/areas.h"

#include <sys/auxv.h>

#include "base/hash.h"
#include "symbols/module.h"

// NOLINTBEGIN(misc-no-recursion): the depth is logarithmic.

struct area_node {
    struct area area;
    struct area_node *lower;
    struct area_node *higher;
    unsigned references;
    unsigned count; // with those below it
    uint64_t priority;
};

static struct area_node *node_ref(struct area_node *node)
{
    if (node)
        node->references++;
    return node;
}

static void node_unref(struct area_node *node)
{
    if (!node || --node->references)
        return;
    module_release(node->area.module);
    node_unref(node->lower);
    node_unref(node->higher);
    free(node);
}

static unsigned count_of(const struct area_node *node)
{
    return node ? node->count : 0;
}

static struct area_node *recount(struct area_node *node)
{
    node->count = 1 + count_of(node->lower) + count_of(node->higher);
    return node;
}

static struct area_node *node_create(struct area area)
{
    struct area_node *node = NEW(struct area_node);
    uint64_t seed;

    // A target chooses its addresses, and must not be able to choose the tree's shape with them.
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    memcpy(&seed, (const void *)getauxval(AT_RANDOM), sizeof(seed));
    *node = (struct area_node){area, .references = 1, .count = 1,
                               .priority = hash_mix(hash_mix(seed, area.start), seed)};
    module_use(area.module);
    return node;
}

// Trades a reference for one to an equal node that nobody else holds.
static struct area_node *unshare_node(struct area_node *node)
{
    if (node->references == 1)
        return node;
    struct area_node *copy = NEW(struct area_node);

    *copy = *node;
    copy->references = 1;
    node->references--;
    module_use(copy->area.module);
    node_ref(copy->lower);
    node_ref(copy->higher);
    return copy;
}

// Takes over `node`. *lower gets the areas that start below the address.
static void split(struct area_node *node, uint64_t address, struct area_node **lower,
                  struct area_node **higher)
{
    if (!node) {
        *lower = *higher = NULL;
        return;
    }
    node = unshare_node(node);
    if (node->area.start < address) {
        split(node->higher, address, &node->higher, higher);
        *lower = recount(node);
    } else {
        split(node->lower, address, lower, &node->lower);
        *higher = recount(node);
    }
}

// Takes over both.
static struct area_node *join(struct area_node *lower, struct area_node *higher)
{
    if (!lower || !higher)
        return lower ? lower : higher;
    if (lower->priority > higher->priority) {
        lower = unshare_node(lower);
        lower->higher = join(lower->higher, higher);
        return recount(lower);
    }
    higher = unshare_node(higher);
    higher->lower = join(lower, higher->lower);
    return recount(higher);
}

// NOLINTEND(misc-no-recursion)

// As split(), but an area that reaches across the address becomes two.
static void cut(struct area_node *node, uint64_t address, struct area_node **lower,
                struct area_node **higher)
{
    split(node, address, lower, higher);
    // split() has unshared the whole path to this one.
    struct area_node *last = *lower;

    while (last && last->higher)
        last = last->higher;
    if (!last || last->area.end <= address)
        return;
    struct area upper = last->area;

    upper.file_offset += address - upper.start;
    upper.start = last->area.end = address;
    *higher = join(node_create(upper), *higher);
}

static void replace(struct areas *areas, uint64_t start, uint64_t end, struct area_node *node)
{
    struct area_node *lower, *inside, *higher;

    cut(areas->root, start, &lower, &higher);
    cut(higher, end, &inside, &higher);
    node_unref(inside);
    areas->root = join(join(lower, node), higher);
}

void areas_add(struct areas *areas, struct area area)
{
    replace(areas, area.start, area.end, node_create(area));
}

void areas_remove(struct areas *areas, uint64_t start, uint64_t end)
{
    replace(areas, start, end, NULL);
}

struct areas areas_copy(const struct areas *areas)
{
    return (struct areas){node_ref(areas->root)};
}

void areas_deinit(struct areas *areas)
{
    node_unref(areas->root);
    areas->root = NULL;
}

size_t areas_count(const struct areas *areas)
{
    return count_of(areas->root);
}

const struct area *areas_floor(const struct areas *areas, uint64_t address)
{
    const struct area *found = NULL;

    for (const struct area_node *node = areas->root; node;) {
        if (node->area.start > address) {
            node = node->lower;
        } else {
            found = &node->area;
            node = address < found->end ? NULL : node->higher;
        }
    }
    return found;
}

const struct area *areas_find(const struct areas *areas, uint64_t address)
{
    const struct area *area = areas_floor(areas, address);

    return area && address < area->end ? area : NULL;
}

bool area_load_bias(const struct area *area, uint64_t *bias)
{
    const struct elf_layout *layout = &area->module->layout;

    FOR_EACH (segment, layout->segments, layout->segment_count) {
        const struct elf_range *range = &segment->range;

        if (segment->executable && area->file_offset < range->offset + range->size &&
            range->offset < area->file_offset + (area->end - area->start)) {
            *bias = area->start - area->file_offset + range->offset - range->address;
            return true;
        }
    }
    return false;
}

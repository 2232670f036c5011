// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/threads/cgroup_tree.h"

#include <string.h>

#define MIN_SWEEP_GROWTH 256

struct cgroup_node {
    uint64_t id;
    uint64_t parent_id;
    char *name; // NULL if the notice that named it was lost
    const struct text *path;
    uint32_t round;
    bool forgotten; // by the kernel side
};

void cgroup_tree_init(struct cgroup_tree *tree, uint64_t root_id)
{
    *tree = (struct cgroup_tree){.root_id = root_id};
}

static void node_destroy(struct cgroup_node *node)
{
    text_unref(node->path);
    free(node->name);
    free(node);
}

void cgroup_tree_deinit(struct cgroup_tree *tree)
{
    struct cgroup_node *node;

    TABLE_FOR_EACH (node, &tree->nodes)
        node_destroy(node);
    table_deinit(&tree->nodes);
    VECTOR_FREE(&tree->listed);
}

static struct cgroup_node *node_for(struct cgroup_tree *tree, uint64_t id)
{
    struct cgroup_node *node = table_get(&tree->nodes, id);

    if (!node) {
        node = NEW(struct cgroup_node);
        node->id = id;
        table_add(&tree->nodes, id, node);
    }
    return node;
}

void cgroup_tree_learn(struct cgroup_tree *tree, const struct notice *notice)
{
    struct cgroup_node *node = node_for(tree, notice->cgroup_id);

    node->forgotten = false;
    node->parent_id = notice->cgroup.parent_id;
    if (!node->name)
        node->name = mem_printf("%.*s", CGROUP_NAME_BYTES - 1, notice->cgroup.name);
}

static struct cgroup_node *parent_of(const struct cgroup_tree *tree, const struct cgroup_node *node)
{
    return table_get(&tree->nodes, node->parent_id);
}

bool cgroup_tree_is_below(const struct cgroup_tree *tree, uint64_t id,
                          const struct table *ancestors)
{
    for (int depth = 0; id && depth < CGROUP_MAX_DEPTH; depth++) {
        const struct cgroup_node *node = table_get(&tree->nodes, id);

        if (table_get(ancestors, id))
            return true;
        id = node ? node->parent_id : 0;
    }
    return false;
}

// The namespace's root is "/", and the groups above it are "/..", "/../.." and so on.
static void name_root(struct cgroup_tree *tree)
{
    struct cgroup_node *node = table_get(&tree->nodes, tree->root_id);
    const char *below = "";

    if (!node || node->path)
        return;
    node->path = text_from("/");
    while ((node = parent_of(tree, node)) && !node->path) {
        node->path = text_printf("%s/..", below);
        below = node->path->chars;
    }
}

static void name_path(struct cgroup_tree *tree, struct cgroup_node *node)
{
    struct cgroup_node *chain[CGROUP_MAX_DEPTH];
    size_t length = 0;

    name_root(tree);
    for (; node && !node->path && node->name && length < ARRAY_LEN(chain);
         node = parent_of(tree, node))
        chain[length++] = node;
    for (; node && node->path && length; node = chain[--length])
        chain[length - 1]->path = text_printf(
            "%s/%s", node->id == tree->root_id ? "" : node->path->chars, chain[length - 1]->name);
}

const struct text *cgroup_tree_path(struct cgroup_tree *tree, uint64_t id)
{
    struct cgroup_node *node = table_get(&tree->nodes, id);

    if (node && !node->path)
        name_path(tree, node);
    return node ? node->path : NULL;
}

void cgroup_tree_begin_round(struct cgroup_tree *tree)
{
    tree->round++;
    tree->listed.count = 0;
}

void cgroup_tree_use(struct cgroup_tree *tree, uint64_t id)
{
    while (id) {
        struct cgroup_node *node = node_for(tree, id);

        if (node->round == tree->round)
            return;
        node->round = tree->round;
        if (!node->path)
            name_path(tree, node);
        id = id == tree->root_id ? 0 : node->parent_id;
        VECTOR_PUSH(&tree->listed, (struct cgroup){node->id, id, node->path});
    }
}

static int compare_ids(const void *a, const void *b)
{
    return COMPARE(((const struct cgroup *)a)->id, ((const struct cgroup *)b)->id);
}

void cgroup_tree_fill(struct cgroup_tree *tree, struct interval *interval)
{
    VECTOR_SORT(&tree->listed, compare_ids);
    interval->cgroup_count = tree->listed.count;
    interval->cgroups =
        arena_copy(&interval->arena, tree->listed.items, tree->listed.count, sizeof(struct cgroup));
}

bool cgroup_tree_wants_sweep(const struct cgroup_tree *tree)
{
    return tree->nodes.count >
           tree->count_after_sweep + tree->count_after_sweep / 4 + MIN_SWEEP_GROWTH;
}

struct cgroup_sweep {
    const struct cgroup_tree *tree;
    struct record_source *records;
};

// In two steps, since a thread may have entered the group just before the kernel forgot it.
static bool drop_if_unused(void *value, void *context)
{
    const struct cgroup_sweep *sweep = context;
    struct cgroup_node *node = value;

    if (node->round == sweep->tree->round)
        return false;
    if (node->forgotten) {
        node_destroy(node);
        return true;
    }
    sweep->records->ops->forget_cgroup(sweep->records, node->id);
    node->forgotten = true;
    return false;
}

void cgroup_tree_sweep(struct cgroup_tree *tree, struct record_source *records)
{
    const struct cgroup_node *root = table_get(&tree->nodes, tree->root_id);

    cgroup_tree_use(tree, tree->root_id);
    cgroup_tree_use(tree, root ? root->parent_id : 0);
    table_sweep(&tree->nodes, drop_if_unused, &(struct cgroup_sweep){tree, records});
    tree->count_after_sweep = tree->nodes.count;
}

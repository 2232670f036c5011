// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/cause_tree.h"

#include "base/hash.h"

// The tree leaves out a branch with less than this part of the cause's time behind it, unless that
// matters to the span. Locks that are passed around make many such.
#define LEAST_PART 20

struct growing_node {
    struct cause_node node;
    uint64_t link_ns;
    uint64_t guessed_ns;
    VECTOR(struct growing_node *) children;
};

struct grower {
    struct arena arena;
    struct table nodes; // by key
    struct table
        members; // a node's key, mixed with the serial of each of its threads and processes
    uint64_t least_ns;
};

static bool is_new_member(struct grower *grower, uint64_t key, uint64_t serial)
{
    size_t before = grower->members.count;

    table_add_key(&grower->members, hash_mix(key, serial));
    return grower->members.count > before;
}

static struct growing_node *add_below(struct grower *grower, struct growing_node *parent,
                                      const struct chain_link *link, uint64_t ns)
{
    const struct cause *cause = &link->cause;
    uint64_t what = cause->kind == KIND_BLOCKED ? cause->reason << 8 | cause->detail : cause->kind;
    uint64_t key = hash_mix(hash_mix(parent->node.key, text_hash(link->process_comm)), what);
    struct growing_node *child = table_get(&grower->nodes, key);

    if (!child) {
        child = ARENA_NEW(&grower->arena, struct growing_node, 1);
        child->node = (struct cause_node){link, .key = key, .depth = parent->node.depth + 1};
        table_add(&grower->nodes, key, child);
        VECTOR_PUSH(&parent->children, child);
    }
    child->node.many_objects |= !text_equal(link_object(link), link_object(child->node.link));
    if (link->open != child->node.link->open ? link->open : ns > child->link_ns) {
        child->node.link = link;
        child->link_ns = ns;
    }
    child->node.behind_ns += ns;
    child->guessed_ns += link->guessed ? ns : 0;
    child->node.thread_count += is_new_member(grower, key, link->thread_serial);
    child->node.process_count += is_new_member(grower, key, link->process_serial);
    return child;
}

static void add_share(struct grower *grower, struct growing_node *top,
                      const struct root_causes *causes, const struct root_cause *cause,
                      const struct stall_share *share)
{
    const struct chain_link *links = causes->shares.links.items;
    const struct chain_link *path[MAX_CHAIN_LENGTH] = {&links[share->link]};
    struct growing_node *node = top;
    size_t count = 1;

    for (; path[count - 1]->next && count < MAX_CHAIN_LENGTH; count++)
        path[count] = link_next(links, path[count - 1]);
    // A resource is the top itself, and those that wait for it stand below.
    if (cause->kind == ROOT_THREAD || (path[count - 1]->closes_cycle && count > 1))
        count--;
    while (count)
        node = add_below(grower, node, path[--count], share->ns);
    node->node.ns += share->ns;
}

static int compare_nodes(const void *first, const void *second)
{
    const struct cause_node *a = &(*(struct growing_node *const *)first)->node;
    const struct cause_node *b = &(*(struct growing_node *const *)second)->node;

    return COMPARE(b->behind_ns, a->behind_ns) ?: COMPARE(a->link, b->link);
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than a chain is long.
static void list_children(const struct grower *grower, struct growing_node *parent,
                          struct cause_tree *tree)
{
    size_t count = parent->children.count;

    VECTOR_SORT(&parent->children, compare_nodes);
    while (count && parent->children.items[count - 1]->node.behind_ns < grower->least_ns)
        count--;
    for (size_t i = 0; i < count; i++) {
        struct growing_node *child = parent->children.items[i];

        child->node.guessed = child->guessed_ns && child->guessed_ns >= child->node.behind_ns / 4;
        child->node.branches = parent->node.branches | (uint64_t)(i + 1 < count)
                                                           << parent->node.depth;
        VECTOR_PUSH(tree, child->node);
        list_children(grower, child, tree);
    }
}

struct cause_tree cause_tree_build(const struct root_causes *causes, const struct root_cause *cause)
{
    struct grower grower = {.least_ns =
                                MIN(cause->stalled_ns, causes->interval->elapsed_ns) / LEAST_PART};
    struct growing_node top = {0};
    struct cause_tree tree = {0};
    struct growing_node *node;

    FOR_EACH (share, cause->shares, cause->share_count)
        add_share(&grower, &top, causes, cause, *share);
    list_children(&grower, &top, &tree);
    VECTOR_FREE(&top.children);
    TABLE_FOR_EACH (node, &grower.nodes)
        VECTOR_FREE(&node->children);
    table_deinit(&grower.nodes);
    table_deinit(&grower.members);
    arena_deinit(&grower.arena);
    return tree;
}

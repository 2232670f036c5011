// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/row_order.h"

#include <string.h>

#include "base/hash.h"
#include "present/explain.h"

// Every value is read once, before the comparisons.
struct sort_key {
    const char *text;
    uint64_t number;
    uint64_t busy_ns;
    uint32_t index;
    int8_t direction;
    bool unknown;
    bool kernel;
};

static int compare_values(const struct sort_key *a, const struct sort_key *b)
{
    int order = COMPARE(a->number, b->number);

    if (a->unknown != b->unknown)
        return a->unknown - b->unknown;
    if (a->text != b->text)
        order = strverscmp(a->text, b->text);
    if (order)
        return order < 0 ? -a->direction : a->direction;
    if (a->busy_ns != b->busy_ns)
        return COMPARE(b->busy_ns, a->busy_ns);
    return a->kernel - b->kernel;
}

static int compare_keys(const void *first, const void *second)
{
    const struct sort_key *a = first;
    const struct sort_key *b = second;
    int order = compare_values(a, b);

    return order ? order : COMPARE(a->index, b->index);
}

// Most rows slept and are alike, so they are in order already. Only those that differ from the
// middle one are sorted.
static void sort_keys(struct sort_key *keys, size_t count)
{
    const struct sort_key usual = keys[count / 2];
    VECTOR(struct sort_key) others = {0};
    size_t alike = 0;
    size_t before = 0;

    FOR_EACH (key, keys, count) {
        int order = compare_values(key, &usual);

        if (order)
            VECTOR_PUSH(&others, *key);
        else
            keys[alike++] = *key;
        before += order < 0;
    }
    VECTOR_SORT(&others, compare_keys);
    memmove(keys + before, keys, alike * sizeof(*keys));
    for (size_t i = 0; i < others.count; i++)
        keys[i < before ? i : i + alike] = others.items[i];
    VECTOR_FREE(&others);
}

static struct sort_key make_key(const struct row_list *rows, size_t index,
                                const struct column *column, bool reverse)
{
    const struct row *row = &rows->items[index];
    struct value value = column_value(column, row);

    bool by_text = column_is_text(column) && column->type->unit != UNIT_WHY;

    return (struct sort_key){
        .text = by_text ? value.text : NULL,
        .number = value.number,
        .busy_ns = row->usage ? row->usage->run_ns + row->usage->queued_ns : 0,
        .index = index,
        .direction = column_rises(column) != reverse ? 1 : -1,
        .unknown = by_text ? !value.text : value.number == UNKNOWN,
        .kernel = row->kernel,
    };
}

// Moves the row at keys[i].index to i, cycle by cycle, so that no second array is needed.
static void permute(struct row *rows, struct sort_key *keys, size_t count)
{
    for (size_t start = 0; start < count; start++) {
        struct row first = rows[start];
        size_t at = start;

        for (size_t from; (from = keys[at].index) != start && from != at; at = from) {
            rows[at] = rows[from];
            keys[at].index = at;
        }
        rows[at] = first;
        keys[at].index = at;
    }
}

void rows_sort(struct row_list *rows, const struct column *column, bool reverse)
{
    if (!rows->count)
        return;

    struct sort_key *keys = mem_resize(NULL, rows->count, sizeof(*keys));
    for (size_t i = 0; i < rows->count; i++)
        keys[i] = make_key(rows, i, column, reverse);
    sort_keys(keys, rows->count);
    permute(rows->items, keys, rows->count);
    free(keys);
}

// One for each row, and a last one above the roots.
struct node {
    struct node *parent;
    struct node *child;
    struct node *sibling;
    bool placed;
};

static uint64_t parent_key(const struct row *row)
{
    const char *slash = row->name ? strrchr(row->name, '/') : NULL;

    if (row->process)
        return row->process->parent_serial;
    if (row->cgroup)
        return row->cgroup->parent_id;
    return slash ? hash_bytes(row->name, slash - row->name) : 0;
}

static void link_nodes(const struct row_list *rows, struct node *nodes)
{
    struct table by_id = {0};

    for (size_t i = 0; i < rows->count; i++)
        table_add(&by_id, rows->items[i].key, &nodes[i]);
    for (size_t i = rows->count; i--;) {
        struct node *parent = table_get(&by_id, parent_key(&rows->items[i]));

        nodes[i].parent = parent ? parent : &nodes[rows->count];
        nodes[i].sibling = nodes[i].parent->child;
        nodes[i].parent->child = &nodes[i];
    }
    table_deinit(&by_id);
}

static struct row tree_row(struct row row, const struct node *node, size_t depth)
{
    const char *slash = row.name ? strrchr(row.name, '/') : NULL;

    if (depth && slash && slash[1] && !row.process)
        row.name = slash + 1;
    row.depth = MIN(depth, 64);
    for (; depth && depth <= 64; node = node->parent, depth--)
        row.branches = row.branches << 1 | (node->sibling != NULL);
    return row;
}

void rows_make_tree(struct row_list *rows)
{
    struct node *nodes = mem_alloc(rows->count + 1, sizeof(*nodes));
    struct row *placed = mem_alloc(rows->count + 1, sizeof(*placed));
    size_t count = 0;
    size_t depth = 0;

    link_nodes(rows, nodes);
    for (struct node *node = nodes[rows->count].child; node;) {
        placed[count++] = tree_row(rows->items[node - nodes], node, depth);
        node->placed = true;
        if (node->child) {
            node = node->child;
            depth++;
            continue;
        }
        for (; !node->sibling && depth; depth--)
            node = node->parent;
        node = node->sibling;
    }
    // Parents that form a loop, in a damaged file, hang from no root.
    for (size_t i = 0; i < rows->count; i++)
        if (!nodes[i].placed)
            placed[count++] = rows->items[i];
    free(nodes);
    free(rows->items);
    rows->items = placed;
    rows->capacity = rows->count + 1;
}

static void indent_as_tree(struct row_list *rows)
{
    rows_make_tree(rows);
    VECTOR_FOR_EACH (row, rows) {
        char *name = mem_printf("%*s%s%s", row->depth ? 2 * (row->depth - 1) : 0, "",
                                row->depth ? "`- " : "", row->name ?: "-");

        row->name = rows_keep(rows, name);
        free(name);
    }
}

int rows_make_table(struct row_list *rows, struct layout *layout, const struct interval *interval,
                    const struct table_options *options, struct error *error)
{
    int result = layout_init(layout, options, interval->session, error);

    if (result < 0)
        return result;
    struct root_causes causes;

    root_causes_init(&causes, interval);
    rows->causes = &causes;
    rows_add_tasks(rows, interval, (struct scope){0}, options);
    if (layout_has_unit(layout, UNIT_WHY))
        rows_explain(rows, (struct scope){0}, 0, rows->count);
    rows_sort(rows, &layout->sort, false);
    if (table_is_tree(options))
        indent_as_tree(rows);
    // The rows have their words and their order, and outlast the causes.
    VECTOR_FOR_EACH (row, rows)
        row->root_of = NULL;
    rows->causes = NULL;
    root_causes_deinit(&causes);
    return 0;
}

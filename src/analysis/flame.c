// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/flame.h"

#include <string.h>

#include "analysis/fold.h"
#include "base/hash.h"
#include "base/mem.h"

static const struct {
    const char *name;
    bool has[KIND_COUNT];
} kinds[FLAME_KIND_COUNT] = {
    [FLAME_OFFCPU] = {"offcpu", {[KIND_BLOCKED] = true, [KIND_QUEUED] = true}},
    [FLAME_BLOCKED] = {"blocked", {[KIND_BLOCKED] = true}},
    [FLAME_QUEUED] = {"queued", {[KIND_QUEUED] = true}},
    [FLAME_RUN] = {"run", {[KIND_RUN] = true}},
    [FLAME_WALL] = {"wall", {[KIND_BLOCKED] = true, [KIND_QUEUED] = true, [KIND_RUN] = true}},
};

const char *flame_kind_name(enum flame_kind kind)
{
    return kinds[kind].name;
}

struct sample_walk {
    const struct flame_query *query;
    struct scope_walk scope;
    struct arena arena;
    struct table reshaped; // by the whole stack's address
    flame_visit_fn *visit;
    void *context;
    uint64_t omitted_idle_ns;
};

static const struct stack *reshaped(struct sample_walk *walk, const struct stack *stack)
{
    const struct stack *found = table_get(&walk->reshaped, (uintptr_t)stack);

    if (!found) {
        found = walk->query->spells_lines ? spell_lines(stack) : fold_stack(stack);
        table_add(&walk->reshaped, (uintptr_t)stack, (void *)found);
    }
    return found;
}

static void release_stack(void *stack)
{
    stack_unref(stack);
}

static void visit_if_wanted(struct sample_walk *walk, const struct flame_sample *sample)
{
    if (!sample->ns || !kinds[walk->query->kind].has[sample->cause->kind])
        return;
    if (walk->query->without_idle && cause_is_idle(sample->cause)) {
        walk->omitted_idle_ns += sample->ns;
        return;
    }

    struct cause cause = *sample->cause;
    if (walk->query->spells_lines ? cause.stack != NULL
                                  : walk->query->folds && stack_managed_depth(cause.stack))
        cause.stack = reshaped(walk, cause.stack);
    walk->visit(&(struct flame_sample){sample->process, sample->thread, &cause, sample->ns},
                walk->context);
}

static void walk_thread(struct sample_walk *walk, const struct process *process,
                        const struct thread *thread)
{
    static const struct cause unsampled = {.kind = KIND_RUN};
    const struct usage *usage = scope_usage(&walk->scope, thread, &walk->arena);
    uint64_t unsampled_ns = usage ? usage->run_ns : 0;

    FOR_EACH (wait, thread->waits, thread->wait_count) {
        const struct cause *cause = &wait->cause;

        if (!scope_has_cgroup(&walk->scope, cause_cgroup_id(cause, thread)))
            continue;
        if (cause->kind == KIND_RUN)
            unsampled_ns -= MIN(unsampled_ns, wait->ns);
        visit_if_wanted(walk, &(struct flame_sample){process, thread, cause, wait->ns});
    }
    visit_if_wanted(walk, &(struct flame_sample){process, thread, &unsampled, unsampled_ns});
}

uint64_t flame_walk(const struct interval *interval, const struct flame_query *query,
                    flame_visit_fn *visit, void *context)
{
    struct sample_walk walk = {.query = query,
                               .scope = {.interval = interval, .scope = query->scope},
                               .visit = visit,
                               .context = context};

    FOR_EACH (process, interval->processes, interval->process_count) {
        if (!scope_has_process(&query->scope, process) ||
            (query->without_kernel_threads && process->kernel))
            continue;
        FOR_EACH (thread, process->threads, process->thread_count)
            if (scope_has_thread(&query->scope, thread))
                walk_thread(&walk, process, thread);
    }
    arena_deinit(&walk.arena);
    table_deinit_with(&walk.reshaped, release_stack);
    return walk.omitted_idle_ns;
}

static struct flame_frame fixed_frame(const char *name, enum flame_role role)
{
    return (struct flame_frame){name, hash_bytes(name, strlen(name)), role};
}

static struct flame_frame named_frame(const struct text *name, enum flame_role role)
{
    if (!*text_chars(name))
        return fixed_frame("[unnamed]", role);
    return (struct flame_frame){name->chars, name->hash, role};
}

size_t flame_path(const struct flame_sample *sample, struct flame_frame out[FLAME_MAX_PATH])
{
    const struct stack *stack = sample->cause->stack;
    size_t depth = MIN(stack_depth(stack), STACK_MAX_FRAMES);
    size_t count = 0;

    out[count++] = named_frame(sample->thread->comm, FLAME_COMM);
    if (!depth || stack->cut)
        out[count++] = fixed_frame(depth ? "[cut]" : "[no stack]", FLAME_MARK);
    for (size_t i = 0; i < depth; i++)
        out[count++] =
            named_frame(stack->frames[i]->name, i < stack->user_count ? FLAME_USER : FLAME_KERNEL);
    return count;
}

// A node while its tree is being built.
struct branch {
    struct flame_node node;
    struct branch *parent;
    struct branch *child;
    struct branch *sibling;
};

struct flame_builder {
    struct flame *flame;
    VECTOR(struct branch *) branches; // the root first, and parents before their children
    bool copies_names;                // they last only as long as the walk
    // The threads of a pool mostly wait alike.
    const struct text *last_comm;
    const struct stack *last_stack;
    struct branch *last_leaf;
};

static bool is_same_place(const void *value, const void *wanted)
{
    const struct flame_node *a = value;
    const struct flame_node *b = wanted;

    return a->parent == b->parent && a->frame.role == b->frame.role &&
           (a->frame.name == b->frame.name || !strcmp(a->frame.name, b->frame.name));
}

// NULL if there is none, and it may not be added.
static struct branch *find_child(struct flame_builder *builder, struct branch *parent,
                                 struct flame_frame frame, bool may_add)
{
    struct flame *flame = builder->flame;
    struct flame_node node = {
        .frame = frame,
        .key = hash_mix(hash_mix(parent ? parent->node.key : 0, frame.hash), frame.role),
        .parent = parent ? &parent->node : NULL,
        .size = 1,
        .depth = parent ? parent->node.depth + 1 : 0,
    };
    struct branch *branch = table_find(&flame->by_key, node.key, is_same_place, &node);

    if (!branch && may_add) {
        branch = ARENA_NEW(&flame->arena, struct branch, 1);
        *branch = (struct branch){.node = node, .parent = parent};
        if (builder->copies_names)
            branch->node.frame.name =
                arena_copy(&flame->arena, frame.name, strlen(frame.name) + 1, 1);
        table_add(&flame->by_key, node.key, branch);
        VECTOR_PUSH(&builder->branches, branch);
    }
    return branch;
}

static struct branch *find_leaf(struct flame_builder *builder, const struct flame_sample *sample)
{
    struct flame_frame path[FLAME_MAX_PATH];
    size_t count = flame_path(sample, path);
    struct branch *branch = builder->branches.items[0];

    for (size_t i = 0; i < count; i++) {
        struct branch *next =
            find_child(builder, branch, path[i], builder->branches.count < FLAME_MAX_NODES);

        if (!next)
            return find_child(builder, branch, fixed_frame("[more]", FLAME_MARK), true);
        branch = next;
    }
    return branch;
}

static void add_sample(const struct flame_sample *sample, void *context)
{
    struct flame_builder *builder = context;
    const struct cause *cause = sample->cause;

    if (!builder->last_leaf || builder->last_comm != sample->thread->comm ||
        builder->last_stack != cause->stack) {
        builder->last_leaf = find_leaf(builder, sample);
        builder->last_comm = sample->thread->comm;
        builder->last_stack = cause->stack;
    }

    struct flame_node *leaf = &builder->last_leaf->node;
    leaf->ns += sample->ns;
    leaf->kind_ns[cause->kind] += sample->ns;
    leaf->idle_ns += cause_is_idle(cause) ? sample->ns : 0;
    leaf->stalled_ns += cause_is_stall(cause) ? sample->ns : 0;
    leaf->estimated |= cause->estimated;
}

static void add_to_parent(const struct branch *branch)
{
    struct flame_node *parent = &branch->parent->node;

    parent->ns += branch->node.ns;
    for (int kind = 0; kind < KIND_COUNT; kind++)
        parent->kind_ns[kind] += branch->node.kind_ns[kind];
    parent->idle_ns += branch->node.idle_ns;
    parent->stalled_ns += branch->node.stalled_ns;
    parent->estimated |= branch->node.estimated;
    parent->size += branch->node.size;
}

static int compare_depth_and_name(const void *first, const void *second)
{
    const struct flame_node *a = &(*(struct branch *const *)first)->node;
    const struct flame_node *b = &(*(struct branch *const *)second)->node;

    if (a->depth != b->depth)
        return COMPARE(a->depth, b->depth);

    int order = a->frame.name == b->frame.name ? 0 : strcmp(a->frame.name, b->frame.name);
    return order ? order : COMPARE(a->frame.role, b->frame.role);
}

static void place_children(const struct branch *parent)
{
    uint64_t start_ns = parent->node.start_ns;
    uint32_t index = parent->node.index + 1;

    for (struct branch *child = parent->child; child; child = child->sibling) {
        child->node.start_ns = start_ns;
        child->node.index = index;
        start_ns += child->node.ns;
        index += child->node.size;
    }
}

void flame_init(struct flame *flame, const struct interval *interval,
                const struct flame_query *query)
{
    struct flame_builder builder = {.flame = flame, .copies_names = query->spells_lines};

    *flame = (struct flame){0};
    find_child(&builder, NULL, fixed_frame("all", FLAME_ROOT), true);
    flame->omitted_idle_ns = flame_walk(interval, query, add_sample, &builder);

    VECTOR_SORT(&builder.branches, compare_depth_and_name);
    flame->count = builder.branches.count;
    for (size_t i = flame->count - 1; i > 0; i--) {
        struct branch *branch = builder.branches.items[i];

        add_to_parent(branch);
        branch->sibling = branch->parent->child;
        branch->parent->child = branch;
    }
    flame->nodes = ARENA_NEW(&flame->arena, const struct flame_node *, flame->count);
    VECTOR_FOR_EACH (branch, &builder.branches) {
        place_children(*branch);
        flame->nodes[(*branch)->node.index] = &(*branch)->node;
    }
    VECTOR_FREE(&builder.branches);
}

void flame_deinit(struct flame *flame)
{
    table_deinit(&flame->by_key);
    arena_deinit(&flame->arena);
    *flame = (struct flame){0};
}

const struct flame_node *flame_find(const struct flame *flame, uint64_t key)
{
    return table_get(&flame->by_key, key);
}

enum time_kind flame_main_kind(const struct flame_node *node)
{
    enum time_kind most = KIND_BLOCKED;

    for (enum time_kind kind = 0; kind < KIND_COUNT; kind++)
        if (node->kind_ns[kind] > node->kind_ns[most])
            most = kind;
    return most;
}

bool flame_matches(const struct flame_node *node, const char *word)
{
    return *word && node->parent && strcasestr(node->frame.name, word);
}

uint64_t flame_matching_ns(const struct flame *flame, const char *word)
{
    uint64_t ns = 0;

    for (size_t i = 0; i < flame->count;) {
        const struct flame_node *node = flame->nodes[i];
        bool matches = flame_matches(node, word);

        ns += matches ? node->ns : 0;
        i += matches ? node->size : 1;
    }
    return ns;
}

// SPDX-License-Identifier: GPL-2.0-or-later
// An interval's time by call stack: as a walk over its samples, and as the tree of a flame graph.
//
// Both borrow their names from the interval, which must outlive them. Names are outside text.
#pragma once

#include "analysis/scope.h"

// A command's name, "[cut]" and a stack.
#define FLAME_MAX_PATH (STACK_MAX_FRAMES + 2)
// Past this many, the time of new frames goes to a "[more]" below the last one that has a node.
#define FLAME_MAX_NODES 250000

enum flame_kind {
    FLAME_OFFCPU,
    FLAME_BLOCKED,
    FLAME_QUEUED,
    FLAME_RUN,
    FLAME_WALL,
    FLAME_KIND_COUNT,
};

const char *flame_kind_name(enum flame_kind kind);

// All zeros is all the time off a CPU.
struct flame_query {
    struct scope scope;
    enum flame_kind kind;
    bool without_idle;
    bool without_kernel_threads;
    bool folds; // leaves out the frames of interpreters
    bool
        spells_lines; // names frames as in "f (a.c:3)", and gives inlined calls frames of their own
};

enum flame_role {
    FLAME_ROOT,
    FLAME_COMM,
    FLAME_USER,
    FLAME_KERNEL,
    FLAME_MARK, // stands for frames that are missing
};

struct flame_frame {
    const char *name;
    uint64_t hash;
    enum flame_role role;
};

// Some time of one thread. Run time that no sample covers has a cause without a stack.
struct flame_sample {
    const struct process *process;
    const struct thread *thread;
    const struct cause *cause; // lasts only as long as the visit
    uint64_t ns;
};

typedef void flame_visit_fn(const struct flame_sample *sample, void *context);

// Visits every sample that has time. Returns the idle time that the query left out.
uint64_t flame_walk(const struct interval *interval, const struct flame_query *query,
                    flame_visit_fn *visit, void *context);
// The command, the user frames, then the kernel's. Returns how many.
size_t flame_path(const struct flame_sample *sample, struct flame_frame out[FLAME_MAX_PATH]);

// Its times include those of its children.
struct flame_node {
    struct flame_frame frame;
    uint64_t key; // of its path; the same in every interval
    const struct flame_node *parent;
    uint64_t start_ns; // its left edge, when the root spans 0 to its ns
    uint64_t ns;
    uint64_t kind_ns[KIND_COUNT];
    uint64_t idle_ns;
    uint64_t stalled_ns;
    uint32_t index; // in the flame's nodes
    uint32_t size;  // of its subtree, itself included, which starts at that index
    uint32_t depth;
    bool estimated; // some part is
};

// All zeros is valid for flame_deinit().
struct flame {
    // The root first, each node before its children, and siblings by name.
    const struct flame_node **nodes;
    size_t count;
    uint64_t omitted_idle_ns;
    struct table by_key;
    struct arena arena;
};

void flame_init(struct flame *flame, const struct interval *interval,
                const struct flame_query *query);
void flame_deinit(struct flame *flame);

// NULL if no time has that path.
const struct flame_node *flame_find(const struct flame *flame, uint64_t key);

static inline bool flame_is_within(const struct flame_node *node, const struct flame_node *ancestor)
{
    return node->index >= ancestor->index && node->index < ancestor->index + ancestor->size;
}

// The kind that has most of its time.
enum time_kind flame_main_kind(const struct flame_node *node);
// Whether its name contains the word, in any letter case. The root and "" match nothing.
bool flame_matches(const struct flame_node *node, const char *word);
// The time of the stacks that have a matching frame, each counted once.
uint64_t flame_matching_ns(const struct flame *flame, const char *word);

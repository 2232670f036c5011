// SPDX-License-Identifier: GPL-2.0-or-later
// The other side of a thread's waits: by the span's chains, or else by what older means have seen.
#pragma once

#include "analysis/scope.h"

// The links that lead on, by the wait that they belong to.
struct link_index {
    const struct interval *interval;
    struct table first;
    uint32_t *following; // by index: the number of the same wait's next link, or 0
};

void link_index_init(struct link_index *index, const struct interval *interval);
void link_index_deinit(struct link_index *index);
// Each returns NULL if there is no more.
const struct chain_link *link_index_first(const struct link_index *index, uint64_t thread_serial,
                                          const struct cause *cause);
const struct chain_link *link_index_next(const struct link_index *index,
                                         const struct chain_link *link);

// NULL at a root.
static inline const struct chain_link *link_next(const struct chain_link *links,
                                                 const struct chain_link *link)
{
    return link->next ? &links[link->next - 1] : NULL;
}

static inline const struct chain_link *link_root(const struct chain_link *links,
                                                 const struct chain_link *link)
{
    while (link->next)
        link = link_next(links, link);
    return link;
}

static inline const struct text *link_object(const struct chain_link *link)
{
    return link->object ?: link->cause.object;
}

struct waits_for {
    pid_t pid;
    pid_t tid; // 0 if no other side is known
    const struct text *comm;
    bool guessed;
};

struct waits_for waits_for_find(const struct link_index *index, const struct process *process,
                                const struct thread *thread, const struct cause *cause);

// Of the links of the scope's threads that lead on from such a wait, the one that says most; NULL
// for none. A key of 0 allows any wait.
const struct chain_link *scope_find_link(const struct interval *interval, struct scope scope,
                                         uint64_t key, enum wait_grain grain);

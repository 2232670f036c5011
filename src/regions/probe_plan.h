// SPDX-License-Identifier: GPL-2.0-or-later
// The places in one file at which a region's uprobes go. It keeps the file open. One thread uses
// it.
#pragma once

#include "base/error.h"
#include "base/mem.h"
#include "base/text.h"
#include "bpf/contract/site.h"
#include "symbols/elf/layout.h"

#define PROBE_MAX_SITES 64 // for one region; the kernel takes a while to remove each

struct probe_site {
    uint64_t address;
    uint64_t offset;           // in the file
    uint64_t semaphore_offset; // 0 for none
    uint32_t roles;            // enum site_role
    bool is_stepped;           // the kernel cannot emulate the instruction, which costs more
    struct jump_operand jump;
};

struct probe_plan {
    struct file *file;
    struct elf_layout layout;
    char *path;
    pid_t owner;                    // the target under whose root the path is; 0 for perftop's
    bool has_namesakes;             // other targets map another file of that name
    bool is_unused;                 // there are targets, and none has mapped the file
    bool leaves_early;              // by a tail call that cannot be followed
    const struct text *shared_name; // of a probed function whose code is also another's, or NULL
    VECTOR(struct probe_site) sites;
};

// The processes among whose files FILE is looked for first.
struct probe_targets {
    const pid_t *pids;
    size_t count;
};

// Takes the site's address, roles, semaphore and jump. Two at one address become one.
int probe_plan_add_site(struct probe_plan *plan, struct probe_site site, struct error *error);
void probe_plan_deinit(struct probe_plan *plan);
// Where a function of perftop's own is in its file.
int probe_plan_init_own(struct probe_plan *plan, void (*function)(void), struct error *error);

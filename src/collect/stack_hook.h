// SPDX-License-Identifier: GPL-2.0-or-later
// Attaches the program that takes a chosen wait's stack.
//
// Once the programs are loaded, only the stacks thread uses it.
#pragma once

#include "collect/interrupters.h"

// The ways to run as a thread that has just been switched in, best first.
enum stack_hook_kind {
    STACK_HOOK_TRACEPOINT,
    STACK_HOOK_KPROBE,
    STACK_HOOK_INTERRUPT,
    STACK_HOOK_FEXIT,
    STACK_HOOK_NONE,
};

struct stack_hook {
    const struct programs *programs;
    enum stack_hook_kind kind;
    struct interrupters interrupters;
};

const char *stack_hook_name(enum stack_hook_kind kind);
bool stack_hook_is_offered(const struct kernel_types *types, enum stack_hook_kind kind);
// Before loading, since it chooses which programs to load.
void stack_hook_init(struct stack_hook *hook, const struct programs *programs,
                     enum stack_hook_kind kind);
void stack_hook_deinit(struct stack_hook *hook);
int stack_hook_attach(struct stack_hook *hook);
// Call it a few times a second: a CPU that has been offline needs its interrupt anew.
void stack_hook_revive(struct stack_hook *hook);

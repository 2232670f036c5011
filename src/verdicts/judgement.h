// SPDX-License-Identifier: GPL-2.0-or-later
// What is known of one wait, and what has been concluded from it so far. The tables of rules come
// first; each judge then refines that with the evidence of its own subject. For any thread.
#pragma once

#include "verdicts/syscalls.h"

#define LIMIT_SETTING_BYTES 64

struct wait_evidence {
    struct clues clues;
    struct call call;
    struct socket_evidence sockets;
    struct limit_evidence limits;
    bool is_open; // if not, all of this was read just after the wait had ended
};

struct judgement {
    enum reason reason;
    enum verdict verdict;
    enum detail detail;
    char object[TARGET_NAME_BYTES];          // "" leaves the object as the rules named it
    char limit_path[TARGET_NAME_BYTES];      // "" for no limit
    char limit_setting[LIMIT_SETTING_BYTES]; // such as "memory.max 24M"
};

// The user's own rules: a pattern of frames for each verdict, or NULL.
struct user_rules {
    const struct text *stall;
    const struct text *idle;
};

// For a blocked wait. Returns true if it has the last word.
bool limits_judge(const struct wait_evidence *evidence, struct judgement *judgement);
// For a wait that a CPU limit throttled. limit_path is filled in already.
void limits_judge_throttled(const struct limit_evidence *evidence, struct judgement *judgement);
// A limit in bytes, after the name of its file.
void limits_word_size(char setting[LIMIT_SETTING_BYTES], const char *name, uint64_t bytes);
// For a blocked wait to which no more has been found than the rules say.
void network_judge(const struct wait_evidence *evidence, struct judgement *judgement);

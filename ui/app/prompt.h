// SPDX-License-Identifier: GPL-2.0-or-later
// One line of text that the user types.
#pragma once

#include "ui/term/grid.h"

#define PROMPT_SIZE 4096

struct prompt {
    const char *label;
    char text[PROMPT_SIZE];
    char completion[PROMPT_SIZE]; // what Tab fills in
    size_t cursor;
    bool offered; // the text is a suggestion, which typing replaces
};

void prompt_init(struct prompt *prompt, const char *label, const char *offer);
// False if the key does not edit.
bool prompt_edit(struct prompt *prompt, int key);
// Drops what a shell would: the spaces around the text, and then a pair of quotes.
void prompt_tidy(struct prompt *prompt);
void prompt_draw(const struct prompt *prompt, struct pen pen);

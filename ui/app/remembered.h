// SPDX-License-Identifier: GPL-2.0-or-later
// Carries the screen's columns, sort and theme from one run to the next, in the settings file.
#pragma once

#include "options/settings.h"
#include "ui/app/ui.h"

struct remembered {
    char *path; // its owner frees it
    struct choices at_start;
};

// What makes no sense is left out, with a message on the screen.
void remembered_load(struct remembered *remembered, const struct settings *settings, struct ui *ui);
// Writes only what the user has changed, and prints a line if that fails.
void remembered_save(const struct remembered *remembered, const struct choices *choices);

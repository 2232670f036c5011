// SPDX-License-Identifier: GPL-2.0-or-later
// The settings file of the user who started perftop, also through sudo. For the main thread.
#pragma once

#include "base/error.h"
#include "base/text.h"

#define SETTINGS_MAX_BYTES 65536

// All zeros is none. Each is a pattern of frames as in runtimes/wait_rule.h, or NULL.
struct settings {
    const struct text *stall_frames;
    const struct text *idle_frames;
};

// A missing file is no error. One that does not answer is left out, with a message.
int settings_load(struct settings *settings, struct error *error);
// `name` is for the error, which gives the line. On an error the settings are empty.
int settings_parse(struct settings *settings, const char *name, const char *bytes, size_t size,
                   struct error *error);
void settings_deinit(struct settings *settings);

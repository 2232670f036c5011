// SPDX-License-Identifier: GPL-2.0-or-later
// The settings file of the user who started perftop, also through sudo. For the main thread.
#pragma once

#include "base/error.h"
#include "base/text.h"

#define SETTINGS_MAX_BYTES 65536

// What the screen remembers. Only the screen checks and uses these.
enum screen_setting {
    SETTING_COLUMNS,
    SETTING_SORT,
    SETTING_THEME,
    SCREEN_SETTINGS,
};

// All zeros is none.
struct settings {
    char *path;                    // where the file is, or would be; NULL if that is unknown
    char *screen[SCREEN_SETTINGS]; // lists of words between commas, or NULL
    // Each is a pattern of frames as in runtimes/wait_rule.h, or NULL.
    const struct text *stall_frames;
    const struct text *idle_frames;
};

// A missing file is no error. One that does not answer is left out, with a message.
int settings_load(struct settings *settings, struct error *error);
// `name` is for the error, which gives the line. On an error the settings are empty.
int settings_parse(struct settings *settings, const char *name, const char *bytes, size_t size,
                   struct error *error);
void settings_deinit(struct settings *settings);
// Sets those of `values` that are not NULL in the file, with the invoking user's own rights. Its
// other lines stay.
int settings_save(const char *path, const char *const values[SCREEN_SETTINGS], struct error *error);

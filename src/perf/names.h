// SPDX-License-Identifier: GPL-2.0-or-later
// Lists of names, and the small files of sysfs and tracefs that they lead to. One thread at a time.
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/mem.h"

// Owns its strings. All zeros is an empty list.
struct names {
    VECTOR(char *) all;
};

// Adds a directory's entries in order, each after `prefix`. One that cannot be read has none.
void names_add_directory(struct names *names, int at, const char *path, const char *prefix);
// The list's own spelling of a name in any letter case, or NULL.
const char *names_find(const struct names *names, const char *name);
// Fails with "unknown WHAT 'NAME'", and the nearest known names or else the remedy.
int names_refuse_unknown(struct error *error, const char *what, const char *name,
                         const struct names *known, const char *remedy);
void names_deinit(struct names *names);

#define ATTRIBUTE_MAX 256

// The first line of directory/name, where name is in any letter case. False if there is none.
bool attribute_read(int at, const char *directory, const char *name, char out[ATTRIBUTE_MAX]);

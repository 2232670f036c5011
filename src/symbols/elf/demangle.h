// SPDX-License-Identifier: GPL-2.0-or-later
// C++ and Rust names as their programmers wrote them, without parameter lists or hashes. Any thread
// may call it.
#pragma once

#include <string.h>

#include "base/text.h"

// The longest symbol name that is read, with its NUL.
#define SYMBOL_MAX_NAME 16384

// The caller owns the result. A name that is not mangled, is malformed, or would take too much
// time or room stays as it is. Uses the signal SIGRTMAX - 1.
const struct text *demangle(const char *name);

static inline bool symbol_is_mangled(const char *name)
{
    return !strncmp(name, "_Z", 2) || !strncmp(name, "_R", 2);
}

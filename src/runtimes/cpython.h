// SPDX-License-Identifier: GPL-2.0-or-later
// What the search for a wait's other side has to know of CPython.
#pragma once

#include <stdbool.h>

#include "base/text.h"

// By the object of a wait for a lock.
bool cpython_is_gil(const struct text *lock);

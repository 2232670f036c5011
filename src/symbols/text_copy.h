// SPDX-License-Identifier: GPL-2.0-or-later
// Code that is in memory without its file. Some servers move their text to anonymous memory at the
// same address, to get huge pages, and the kernel has a second vdso for 32-bit programs. For the
// stacks thread.
#pragma once

#include "symbols/areas.h"
#include "symbols/module_cache.h"

// If `area`, of no file, lies within the text of a file that is still loaded, gives it that module.
// That is the one which it replaces, or that of `neighbour`, any mapping; this may be NULL.
void text_copy_recognise(struct module_cache *cache, pid_t pid, const struct areas *areas,
                         struct area *area, const struct mapping *neighbour);
// Borrowed; NULL if no process has let it be read.
struct module *text_copy_vdso_32(struct module_cache *cache, pid_t pid,
                                 const struct mapping *mapping);

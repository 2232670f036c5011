// SPDX-License-Identifier: GPL-2.0-or-later
// Finds the very file that a process mapped, wherever it now is.
#pragma once

#include "symbols/files/file.h"
#include "symbols/symbols.h"

// The caller owns the reference. NULL if no path leads to the mapped inode.
struct file *mapped_file_open(struct helper *helper, pid_t pid, const struct mapping *mapping);
// Whether the file got its contents after the mapping was made, as when an inode is used again.
bool mapped_file_is_newer(const struct stat *status, const struct mapping *mapping);

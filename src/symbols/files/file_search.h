// SPDX-License-Identifier: GPL-2.0-or-later
// Opens a target's files by way of the helper, since any step of a path can block.
#pragma once

#include "symbols/files/file.h"

// Runs in the helper, and opens the file with the functions below. NULL if there is none.
typedef struct file *file_finder(struct helper_call *call, const void *request);

// Any thread may call it. A file of a local file system comes back with a descriptor, and any other
// stays in the helper. After NULL, file_failures() tells whether to try again.
struct file *file_search(struct helper *helper, struct resource first, file_finder *find,
                         const void *request, size_t request_size);

// These are for finders. As helper_enter(), and counts a refusal as a failure.
bool file_search_enter(struct helper_call *call, struct resource resource);
// An O_PATH descriptor of a path under the root of `pid`, or with 0 under perftop's; or -1.
int file_search_locate(struct helper_call *call, pid_t pid, const char *path, bool follow_links);
// Returns `handle` if its file system may be used. Otherwise closes it and returns -1.
int file_search_admit(struct helper_call *call, pid_t pid, int handle);

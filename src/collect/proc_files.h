// SPDX-License-Identifier: GPL-2.0-or-later
// What is read from /proc where the kernel offers no iterator. Any thread may call it.
#pragma once

#include <dirent.h>

#include "bpf/contract/shared.h"

// NULL if it cannot be listed. `parent` is a descriptor, or AT_FDCWD.
DIR *proc_open_directory(int parent, const char *path);
// The next entry that is a number: a pid, a tid or a descriptor. -1 at the end, and for NULL.
int proc_next_number(DIR *directory);
// Accepts NULL.
void proc_close_directory(DIR *directory);

// Visits each number in each process's directory of that name, until one gives other than 0.
typedef int proc_visitor(void *context, int directory, int number);
int proc_visit_processes(const char *name, proc_visitor *visit, void *context);

// Fills in the capture's kernel_names, for its task.
void proc_read_kernel_names(struct capture *capture);

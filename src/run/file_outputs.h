// SPDX-License-Identifier: GPL-2.0-or-later
// Where intervals are written: each -o file and, in batch, standard output.
#pragma once

#include "analysis/select.h"
#include "model/source.h"
#include "options/options.h"

struct loop;
struct outputs;

// Checks that each can be written; an existing file is replaced only once there is data for it.
// It borrows the options. Without `batch`, standard output is left to the screen.
int outputs_create(const struct options *options, bool batch, struct outputs **out,
                   struct error *error);
// Adds an output to the loop for each, which then writes on its own thread. A reader that leaves is
// not a failure.
void outputs_attach(struct outputs *outputs, struct loop *loop);
// Instead of that, for what is already recorded, and on the caller's thread: snapshots get each
// interval of the source, and formats get its total. selection may be NULL.
int outputs_export(struct outputs *outputs, struct source *source, const struct interval *total,
                   const struct selection *selection, struct error *error);
// Accepts NULL.
void outputs_destroy(struct outputs *outputs);

// Fails if writing to this path would replace one of them. Accepts NULL. For any thread.
int outputs_check_other(const struct outputs *outputs, const char *path, struct error *error);
// True if standard output carries a format that a command's own output would corrupt.
bool outputs_reserve_stdout(const struct outputs *outputs);

// Writes all of a source to one new file: a snapshot, or its total in the format that the ending
// names. Of the options, only the table's rows and columns matter.
int outputs_save(const struct options *options, const char *path, struct source *source,
                 struct error *error);

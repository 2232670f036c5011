// SPDX-License-Identifier: GPL-2.0-or-later
// The files that intervals are written to: each -o file and, in batch, standard output.
//
// The main thread makes and destroys the set. In a run, each file is written by a thread of its
// own.
#pragma once

#include "analysis/selection.h"
#include "model/source.h"
#include "options/options.h"

struct loop;
struct file_set;

// Checks that each can be written; an existing file is replaced only once there is data for it.
// It borrows the options. Without `batch`, standard output is left to the screen.
int file_set_create(const struct options *options, bool is_live, bool batch, struct file_set **out,
                    struct error *error);
// Adds an output to the loop for each, which then writes on its own thread. A reader that leaves is
// not a failure.
void file_set_attach(struct file_set *files, struct loop *loop);
// Writes what is already recorded, on the caller's thread: snapshots and traces get each
// interval of the source, and other formats get its total. selection may be NULL.
int file_set_export(struct file_set *files, struct source *source, const struct interval *total,
                    const struct selection *selection, struct error *error);
// Accepts NULL.
void file_set_destroy(struct file_set *files);

// Fails if writing to this path would replace one of them. For any thread.
int file_set_check_other(const struct file_set *files, const char *path, struct error *error);
// True if standard output carries a format that a command's own output would corrupt.
bool file_set_reserves_stdout(const struct file_set *files);

// Writes all of a source to one new file: a snapshot, or its total in the format that the ending
// names. Of the options, only those that shape a format matter.
int file_set_save(const struct options *options, bool is_live, const char *path,
                  struct source *source, struct error *error);
// Prints a line for each -o that names a snapshot, and looks as if it were meant otherwise.
void file_set_warn_of_names(const struct options *options);

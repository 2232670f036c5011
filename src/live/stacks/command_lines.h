// SPDX-License-Identifier: GPL-2.0-or-later
// A capture has only the start of a command line. This reads the rest, once. For the stacks thread.
#pragma once

#include "bpf/contract/shared.h"
#include "symbols/symbols.h"

// All zeros is ready for use.
struct command_lines {
    struct table whole; // texts, by a hash of the process and the start
};

void command_lines_deinit(struct command_lines *lines);
// Replaces *line, the reference to what the capture has, if there is more and it can be read.
void command_lines_complete(struct command_lines *lines, struct symbols *symbols,
                            const struct capture *capture, const struct text **line);

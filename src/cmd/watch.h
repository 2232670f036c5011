// SPDX-License-Identifier: GPL-2.0-or-later
// A batch run that writes nothing, for a subcommand that wants only its total.
#pragma once

#include "options/options.h"

struct measurement {
    // Set by the caller.
    bool is_repeat;       // an earlier run has printed the notes
    bool reserves_stdout; // so the command's goes to standard error

    const struct interval *total; // the caller's to drop; NULL if nothing was measured
    uint64_t elapsed_ns;          // a command's from its release to its exit
    bool cut_short;               // by a signal to perftop, or with the command still running
};

// Counts a command from its exec. Prints its own errors, and returns the exit status.
int watch_measure(const struct options *options, struct measurement *measurement);

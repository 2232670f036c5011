// SPDX-License-Identifier: GPL-2.0-or-later
// The run loop of batch, stat and the screen: it passes a producer's intervals to each output.
//
// It runs on the main thread and writes nothing itself, so no output can hold it up.
#pragma once

#include "base/mem.h"
#include "run/output.h"

// Set the first group, and zero the rest. It borrows all of that.
struct loop {
    VECTOR(struct output *) outputs; // the caller frees the vector
    int signal_fd;                   // readable once a signal asks for the end
    int command_fd;                  // readable once the command has exited; -1 for none
    bool prints_notes;
    bool wants_total;
    bool outlasts_outputs; // it goes on although every reader has left

    const struct interval *total; // the caller's to drop; NULL if unwanted, or nothing was measured
    uint64_t command_ended_ns;    // 0 unless that ended the run
    int failure;                  // the first, of the producer or of an output
    const struct error *error;    // its words, which last until the outputs are freed

    struct error producer_error;
    size_t notes_printed;
};

// Prints the producer's notes that are new, if prints_notes is set.
void loop_print_notes(struct loop *loop, const struct producer *producer);
// Starts the outputs, and feeds them until the last interval or a failure. On return each has been
// sent its end, and the producer is no longer needed.
void loop_run(struct loop *loop, struct producer *producer);
// Waits until each output is complete, however slow its reader is. After a signal it abandons those
// that stall. It prints a line for each that did not get all of its intervals.
void loop_wait(struct loop *loop);

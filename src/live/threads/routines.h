// SPDX-License-Identifier: GPL-2.0-or-later
// Learns where a thread waits again and again, and for how long. For the totals thread.
//
// Such waits tell little that is new, so few get a stack. The kernel sums them by place, and the
// last capture at a place explains its time until the next one comes.
#pragma once

#include "base/mem.h"
#include "collect/record_source.h"
#include "live/stacks/resolved_wait.h"

struct routine {
    struct routine_setting setting;
    uint32_t usual_us;
    struct resolved_wait sample; // its last usual wait that was captured
    uint64_t former; // what its captures had settled on before they changed; 0 for nothing
    uint32_t reported_total;
    uint32_t weight;  // its part of the thread's routine time in this interval
    uint8_t captures; // so far; it saturates
    uint8_t doubt;    // how many more equal captures it takes to be no longer mixed
    bool is_changed;  // the kernel has yet to get the setting
};

// The thread's last routine wait as of some moment, and so a time in which it had no other.
struct routine_sighting {
    struct routine_wait wait;
    uint64_t seen_ns;
};

struct routines {
    VECTOR(struct routine) known;              // in the order of the kernel's record
    VECTOR(struct routine_sighting) sightings; // of this interval
    uint64_t blocked_ns;        // in routine waits that were left to chance, in this interval
    uint64_t queued_ns;         // all of the thread's, in this interval
    bool has_slight_delays;     // as the kernel was last told
    uint64_t followed_until_ns; // a chain of waits needs more of them to have stacks
};

// NULL stands for none in all of these.
void routines_destroy(struct routines *routines);
// At a cut: takes the weights from the kernel's record.
void routines_read(struct routines *routines, const struct routine_table *table, uint64_t cut_ns);
void routines_note_sighting(struct routines *routines, struct routine_sighting sighting);
// The capture that can stand for the thread's open wait, if that is calm and of the usual length.
const struct resolved_wait *routines_assume(const struct routines *routines,
                                            const struct thread_state *state, uint64_t cut_ns);
// Whether the kernel side took the wait for this one of them.
static inline bool routine_has_wait(const struct routines *routines, const struct routine *routine,
                                    const struct resolved_wait *resolved)
{
    return resolved->wait.routine == routine - routines->known.items + 1;
}

// Takes the ended wait over. Creates *routines if need be.
void routines_learn(struct routines **routines, struct resolved_wait *resolved);
// A pool's threads change together, but each would show it only at its next capture, seconds later.
// This adds to a set what these routines have just stopped being.
void routines_list_outdated(struct routines *routines, struct table *outdated);
// Tells the kernel what has been learned, and forgets what belonged to the interval. Routines in
// that set get the stacks of a stall for one interval.
void routines_end_interval(struct routines *routines, struct record_source *records, uint32_t slot,
                           const struct table *outdated, uint64_t cut_ns);

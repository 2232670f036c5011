// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/threads/routines.h"

#include "base/clock.h"

// Shorter waits are too many to be worth a look at their place, and are sampled thinly as it is.
#define MIN_LEARNED_NS (100 * NS_PER_US)
// Longer waits are never routine.
#define MAX_USUAL_US 1250000
#define MAX_USUAL_STALL_US 25000
#define FIRST_USUAL_US 1000
// A new routine finds its usual length in large steps. Later a single long wait moves it little.
#define LEARNING_CAPTURES 8
#define MIXED_CAPTURES 16
#define MAX_SIGHTINGS 256
// Delays do not matter to a thread while they are less than this part of its routine waits.
#define SLIGHT_DELAYS_PART 25
// A younger open wait is left to end by itself, which tells more.
#define MIN_ASSUMED_NS (50 * NS_PER_MS)

void routines_destroy(struct routines *routines)
{
    if (!routines)
        return;
    VECTOR_FOR_EACH (routine, &routines->known)
        resolved_wait_deinit(&routine->sample);
    VECTOR_FREE(&routines->known);
    VECTOR_FREE(&routines->sightings);
    free(routines);
}

// The totals are read a moment after the cut. If that moment held all of this interval's routine
// waits but one that is already counted, the old weights serve.
void routines_read(struct routines *routines, const struct routine_table *table, uint64_t cut_ns)
{
    bool has_grown = false;

    for (size_t i = 0; i < routines->known.count; i++)
        has_grown |= table->routines[i].total != routines->known.items[i].reported_total;
    for (size_t i = 0; has_grown && i < routines->known.count; i++) {
        struct routine *routine = &routines->known.items[i];

        routine->weight = table->routines[i].total - routine->reported_total;
        routine->reported_total = table->routines[i].total;
    }
    routines_note_sighting(routines, (struct routine_sighting){table->last, cut_ns});
}

void routines_note_sighting(struct routines *routines, struct routine_sighting sighting)
{
    if (routines && sighting.wait.start_ns < sighting.seen_ns &&
        sighting.wait.routine <= routines->known.count && routines->sightings.count < MAX_SIGHTINGS)
        VECTOR_PUSH(&routines->sightings, sighting);
}

const struct resolved_wait *routines_assume(const struct routines *routines,
                                            const struct thread_state *state, uint64_t cut_ns)
{
    if (!routines || !routines->blocked_ns || cut_ns < routines->followed_until_ns ||
        state->phase != PHASE_BLOCKED || state->woken_ns || !state->routine ||
        state->routine > routines->known.count)
        return NULL;

    const struct routine *routine = &routines->known.items[state->routine - 1];
    uint64_t age_ns = cut_ns - MIN(state->since_ns, cut_ns);
    bool is_usual = age_ns >= MIN_ASSUMED_NS && age_ns < routine->setting.usual_us * NS_PER_US;

    return is_usual && routine->setting.pace == PACE_CALM && !routine->sample.leads
               ? &routine->sample
               : NULL;
}

// NULL if there is no room. A routine makes way once an interval has passed without it.
static struct routine *routine_at(struct routines *routines, uint32_t place)
{
    struct routine *found = NULL;

    VECTOR_FOR_EACH (routine, &routines->known) {
        if (routine->setting.place == place)
            return routine;
        if ((!routine->weight || !routines->blocked_ns) && !routine->is_changed)
            found = routine;
    }
    if (routines->known.count < ROUTINES) {
        routines->known.capacity = routines->known.count + 1;
        routines->known.items =
            mem_resize(routines->known.items, routines->known.capacity, sizeof(*found));
        found = &routines->known.items[routines->known.count++];
        *found = (struct routine){0};
    }
    if (!found)
        return NULL;
    resolved_wait_deinit(&found->sample);
    *found = (struct routine){.setting = {place, FIRST_USUAL_US},
                              .reported_total = found->reported_total};
    return found;
}

// It settles where a few in a hundred of the captured waits are longer.
static uint32_t next_usual_us(const struct routine *routine, uint64_t length_us)
{
    uint64_t usual_us = routine->setting.usual_us;
    uint64_t step_us = routine->captures < LEARNING_CAPTURES ? usual_us : usual_us / 4;

    if (length_us >= usual_us)
        return MIN(MIN(usual_us + step_us, length_us + length_us / 4), MAX_USUAL_US);
    if (length_us < usual_us / 2 && usual_us > FIRST_USUAL_US)
        return usual_us - usual_us / 64;
    return usual_us;
}

static bool is_alike(const struct cause *a, const struct cause *b)
{
    return a->reason == b->reason && cause_verdict(a) == cause_verdict(b) &&
           stack_equal(a->stack, b->stack);
}

void routines_learn(struct routines **routines, struct resolved_wait *resolved)
{
    const struct booked_wait *wait = &resolved->wait;
    const struct cause *cause = &resolved->causes[KIND_BLOCKED];
    uint64_t length_ns = wait->span.woken_ns - wait->span.start_ns;
    // Or else it was drawn for the delay after it, and has no waker.
    bool is_drawn =
        !(wait->booking & BOOKED_BLOCKED_SHORT) || wait->booking & BOOKED_BLOCKED_SAMPLE;
    bool teaches = resolved->place && wait->booking & BOOKED_AFTER_SLEEP && is_drawn &&
                   (wait->routine || length_ns >= MIN_LEARNED_NS) &&
                   length_ns < MAX_USUAL_US * NS_PER_US;

    if (teaches && !*routines)
        *routines = NEW(struct routines);

    struct routine *routine = teaches ? routine_at(*routines, resolved->place) : NULL;
    if (routine) {
        routine->setting.usual_us = next_usual_us(routine, length_ns / NS_PER_US);
        routine->captures += routine->captures < UINT8_MAX;
        routine->is_changed = true;
    }
    // An unusual wait says nothing of the usual ones.
    if (!routine || (routine->captures > LEARNING_CAPTURES && !wait->routine &&
                     length_ns >= routine->setting.usual_us * NS_PER_US)) {
        resolved_wait_deinit(resolved);
        return;
    }
    if (routine->captures > 1 && !is_alike(cause, &routine->sample.causes[KIND_BLOCKED]))
        routine->doubt = MIXED_CAPTURES;
    else
        routine->doubt -= routine->doubt > 0;
    resolved_wait_deinit(&routine->sample);
    routine->sample = *resolved;
}

static struct routine_setting setting_of(const struct routine *routine, bool is_followed)
{
    struct routine_setting setting = routine->setting;
    const struct cause *cause = &routine->sample.causes[KIND_BLOCKED];

    setting.pace = routine->doubt ? PACE_MIXED : PACE_CALM;
    if (!cause->idle || is_followed)
        setting.pace = PACE_STALL;
    if (!cause->idle)
        setting.usual_us = MIN(setting.usual_us, MAX_USUAL_STALL_US);
    return setting;
}

void routines_end_interval(struct routines *routines, struct record_source *records, uint32_t slot,
                           uint64_t cut_ns)
{
    if (!routines)
        return;
    VECTOR_FOR_EACH (routine, &routines->known) {
        struct routine_setting setting = setting_of(routine, cut_ns < routines->followed_until_ns);

        setting.has_slight_delays = routines->queued_ns < routines->blocked_ns / SLIGHT_DELAYS_PART;
        if (routine->is_changed || setting.pace != routine->setting.pace ||
            setting.has_slight_delays != routine->setting.has_slight_delays)
            records->ops->set_routine(records, slot, routine - routines->known.items, &setting);
        routine->setting = setting;
        routine->is_changed = false;
    }
    VECTOR_FREE(&routines->sightings);
    routines->blocked_ns = routines->queued_ns = 0;
}

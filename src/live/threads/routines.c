// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/threads/routines.h"

#include <string.h>

#include "base/clock.h"
#include "base/hash.h"

// Shorter waits are too many to be worth a look at their place, and are sampled thinly as it is.
#define MIN_LEARNED_NS (100 * NS_PER_US)
// Longer waits are never routine.
#define MAX_USUAL_US 1250000
#define MAX_USUAL_STALL_US 25000
#define FIRST_USUAL_US 1000
// A new routine finds its usual length in large steps. Later a single long wait moves it little.
#define LEARNING_CAPTURES 8
#define MIXED_CAPTURES 16
// This many equal captures after a change show that it lasts.
#define LASTING_CAPTURES 3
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
    bool is_usual = age_ns >= MIN_ASSUMED_NS && age_ns < routine->usual_us * NS_PER_US;

    return is_usual && routine->setting.pace == PACE_CALM && !routine->sample.leads
               ? &routine->sample
               : NULL;
}

// Its return address at that word; no mark if it has none there.
static struct routine_mark mark_at(const struct resolved_wait *resolved, uint16_t word)
{
    FOR_EACH (slot, resolved->slots.items, MAX_RETURN_SLOTS)
        if (word && slot->word == word)
            return (struct routine_mark){word, slot->value};
    return (struct routine_mark){0};
}

// The innermost word at which both have return addresses, and different ones; 0 if there is none.
static uint16_t telling_word(const struct resolved_wait *a, const struct resolved_wait *b)
{
    FOR_EACH (slot, a->slots.items, MAX_RETURN_SLOTS) {
        struct routine_mark other = mark_at(b, slot->word);

        if (other.word && other.value != slot->value)
            return other.word;
    }
    return 0;
}

// NULL if there is no room. A routine makes way once an interval has passed without it.
static struct routine *make_room(struct routines *routines)
{
    size_t count = routines->known.count;

    if (count < ROUTINES) {
        routines->known.count = routines->known.capacity = count + 1;
        routines->known.items =
            mem_resize(routines->known.items, count + 1, sizeof(struct routine));
        return memset(&routines->known.items[count], 0, sizeof(struct routine));
    }
    VECTOR_FOR_EACH (routine, &routines->known) {
        if ((!routine->weight || !routines->blocked_ns) && !routine->is_changed) {
            resolved_wait_deinit(&routine->sample);
            *routine = (struct routine){.reported_total = routine->reported_total};
            return routine;
        }
    }
    return NULL;
}

// As the kernel side finds it. A place whose stacks turn out to differ is split, once.
static struct routine *routine_of(struct routines *routines, const struct resolved_wait *resolved)
{
    struct routine *unmarked = NULL;
    struct routine_mark mark = {0};
    bool is_split = false;

    VECTOR_FOR_EACH (routine, &routines->known) {
        const struct routine_setting *setting = &routine->setting;

        if (setting->place != resolved->place)
            continue;
        if (!setting->mark.word) {
            unmarked = routine;
            continue;
        }
        is_split = true;
        mark = mark_at(resolved, setting->mark.word);
        if (mark.word && mark.value == setting->mark.value)
            return routine;
    }
    if (unmarked && !is_split &&
        !stack_identical(unmarked->sample.causes->stack, resolved->causes->stack))
        mark = mark_at(resolved, telling_word(&unmarked->sample, resolved));

    size_t index = unmarked ? (size_t)(unmarked - routines->known.items) : ROUTINES;
    if (unmarked)
        unmarked->is_changed = true;

    struct routine *added = mark.word || !unmarked ? make_room(routines) : NULL;
    unmarked = unmarked ? &routines->known.items[index] : NULL;
    if (!added)
        return unmarked;
    added->setting = (struct routine_setting){.place = resolved->place, .mark = mark};
    added->usual_us = FIRST_USUAL_US;
    if (unmarked && !is_split)
        unmarked->setting.mark = mark_at(&unmarked->sample, mark.word);
    return added;
}

// It settles where a few in a hundred of the captured waits are longer.
static uint32_t next_usual_us(const struct routine *routine, uint64_t length_us)
{
    uint64_t usual_us = routine->usual_us;
    uint64_t step_us = routine->captures < LEARNING_CAPTURES ? usual_us : usual_us / 4;

    if (length_us >= usual_us)
        return MIN(MIN(usual_us + step_us, length_us + length_us / 4), MAX_USUAL_US);
    if (length_us < usual_us / 2 && usual_us > FIRST_USUAL_US)
        return usual_us - usual_us / 64;
    return usual_us;
}

// Equal for captures that would be reported alike. Never 0.
static uint64_t likeness(const struct resolved_wait *resolved)
{
    const struct cause *cause = &resolved->causes[KIND_BLOCKED];

    return hash_mix(stack_hash(cause->stack), cause->reason << 8 | cause_verdict(cause)) | 1;
}

void routines_learn(struct routines **routines, struct resolved_wait *resolved)
{
    const struct booked_wait *wait = &resolved->wait;
    uint64_t length_ns = wait->span.woken_ns - wait->span.start_ns;
    // Or else it was drawn for the delay after it, and has no waker.
    bool is_drawn =
        !(wait->booking & BOOKED_BLOCKED_SHORT) || wait->booking & BOOKED_BLOCKED_SAMPLE;
    bool teaches = resolved->place && wait->booking & BOOKED_AFTER_SLEEP && is_drawn &&
                   (wait->routine || length_ns >= MIN_LEARNED_NS) &&
                   length_ns < MAX_USUAL_US * NS_PER_US;

    if (teaches && !*routines)
        *routines = NEW(struct routines);

    struct routine *routine = teaches ? routine_of(*routines, resolved) : NULL;
    if (routine) {
        routine->usual_us = next_usual_us(routine, length_ns / NS_PER_US);
        routine->captures += routine->captures < UINT8_MAX;
        routine->is_changed = true;
    }
    // An unusual wait says nothing of the usual ones.
    if (!routine || (routine->captures > LEARNING_CAPTURES && !wait->routine &&
                     length_ns >= routine->usual_us * NS_PER_US)) {
        resolved_wait_deinit(resolved);
        return;
    }
    if (routine->captures > 1 && likeness(resolved) != likeness(&routine->sample)) {
        routine->former = routine->doubt ? 0 : likeness(&routine->sample);
        routine->doubt = MIXED_CAPTURES;
    } else {
        routine->doubt -= routine->doubt > 0;
    }
    resolved_wait_deinit(&routine->sample);
    routine->sample = *resolved;
}

void routines_list_outdated(struct routines *routines, struct table *outdated)
{
    FOR_EACH (routine, routines ? routines->known.items : NULL, routines->known.count) {
        if (routine->former && routine->doubt <= MIXED_CAPTURES - LASTING_CAPTURES) {
            table_add_key(outdated, routine->former);
            routine->former = 0;
        }
    }
}

static enum pace pace_of(const struct routine *routine, bool is_followed)
{
    if (!routine->sample.causes[KIND_BLOCKED].idle || is_followed)
        return PACE_STALL;
    return routine->doubt ? PACE_MIXED : PACE_CALM;
}

void routines_end_interval(struct routines *routines, struct record_source *records, uint32_t slot,
                           const struct table *outdated, uint64_t cut_ns)
{
    if (!routines)
        return;

    bool has_slight_delays = routines->queued_ns < routines->blocked_ns / SLIGHT_DELAYS_PART;

    VECTOR_FOR_EACH (routine, &routines->known) {
        enum pace pace = pace_of(
            routine, cut_ns < routines->followed_until_ns ||
                         (outdated->count && table_get(outdated, likeness(&routine->sample))));

        if (!routine->is_changed && pace == routine->setting.pace &&
            has_slight_delays == routines->has_slight_delays)
            continue;
        if (!routine->sample.causes[KIND_BLOCKED].idle)
            routine->usual_us = MIN(routine->usual_us, MAX_USUAL_STALL_US);
        routine->setting.usual = routine->usual_us * NS_PER_US / ROUTINE_USUAL_UNIT_NS;
        routine->setting.pace = pace;
        routine->is_changed = false;
        records->ops->set_routine(records, slot, routine - routines->known.items, &routine->setting,
                                  has_slight_delays);
    }
    routines->has_slight_delays = has_slight_delays;
    VECTOR_FREE(&routines->sightings);
    routines->blocked_ns = routines->queued_ns = 0;
}

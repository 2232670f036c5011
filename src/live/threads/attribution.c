// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/threads/attribution.h"

#include "live/threads/time_split.h"

// Few, since a thread may get under one a second, and its estimate must follow a change.
#define RECENT_SAMPLES 4

// The work of closing one segment.
struct segment_work {
    struct attribution *attribution;
    struct time_segment *segment;
    struct wait_list *out;
    uint64_t stay_start_ns;       // time from here to the segment was reported in earlier intervals
    uint64_t left_ns[KIND_COUNT]; // by kind: not yet explained
    bool is_first;
    const struct time_segment *all;
    size_t count;
};

static bool is_waiting(const struct thread_state *state)
{
    return state->phase == PHASE_BLOCKED || state->phase == PHASE_QUEUED;
}

static uint64_t overlap(uint64_t from, uint64_t to, uint64_t other_from, uint64_t other_to)
{
    from = MAX(from, other_from);
    to = MIN(to, other_to);
    return to > from ? to - from : 0;
}

void attribution_deinit(struct attribution *attribution)
{
    VECTOR_FOR_EACH (resolved, &attribution->resolved_waits)
        resolved_wait_deinit(resolved);
    VECTOR_FREE(&attribution->resolved_waits);
    sample_list_deinit(&attribution->samples);
    routines_destroy(attribution->routines);
    cause_unref(&attribution->open.causes[KIND_BLOCKED]);
    cause_unref(&attribution->open.causes[KIND_QUEUED]);
}

void attribution_add(struct attribution *attribution, const struct resolved_wait *resolved)
{
    if (resolved->holds_gil)
        attribution->gil_start_ns = resolved->wait.span.start_ns;
    VECTOR_PUSH(&attribution->resolved_waits, *resolved);
}

bool attribution_knows_open_wait(const struct attribution *attribution,
                                 const struct thread_state *state)
{
    return attribution->open.causes->stack && attribution->open.start_ns == state->since_ns &&
           is_waiting(state);
}

// causes is NULL for time without a stack.
static struct cause cause_of_kind(const struct cause *causes, enum time_kind kind,
                                  uint64_t cgroup_id)
{
    struct cause cause = causes ? causes[kind] : (struct cause){0};

    cause.kind = kind;
    cause.cgroup_id = cgroup_id;
    return cause;
}

// Time in this segment, and before it.
struct portion {
    uint64_t ns;
    uint64_t earlier_ns;
    uint64_t likely_stalled_ns; // as in struct wait
};

static void credit(struct segment_work *work, struct cause cause, struct portion portion)
{
    uint64_t ns = MIN(portion.ns, work->left_ns[cause.kind]);

    work->left_ns[cause.kind] -= ns;
    if (ns || portion.earlier_ns)
        VECTOR_PUSH(&work->out->waits, (struct wait){cause, ns, portion.earlier_ns,
                                                     MIN(portion.likely_stalled_ns, ns)});
}

static void credit_peers(struct segment_work *work, const struct resolved_wait *resolved,
                         enum time_kind kind, struct portion portion, bool estimated)
{
    FOR_EACH (other, resolved->peers, resolved->peer_count) {
        struct peer peer = other->peer;

        peer.ns = (uint64_t)((double)portion.ns * other->share);
        peer.earlier_ns = (uint64_t)((double)portion.earlier_ns * other->share);
        peer.estimated |= estimated;
        peer.waited = resolved->causes[kind].stack;
        peer.object = other->is_interrupt ? NULL : cause_channel(&resolved->causes[kind]);
        if ((peer.role == PEER_WAKER) == (kind == KIND_BLOCKED) && (peer.ns || peer.earlier_ns))
            VECTOR_PUSH(&work->out->peers, peer);
    }
}

// One part of a wait by its own length, leaving out what lies before after_ns.
static struct portion exact_portion(const struct segment_work *work, enum time_kind kind,
                                    const struct wait_span *span, uint64_t after_ns)
{
    const struct time_segment *segment = work->segment;
    uint64_t from_ns = MAX(kind == KIND_BLOCKED ? span->start_ns : span->woken_ns, after_ns);
    uint64_t to_ns = kind == KIND_BLOCKED ? span->woken_ns : span->end_ns;

    if (span->start_ns == work->attribution->assumed_start_ns)
        from_ns = MAX(from_ns, work->attribution->assumed_until_ns);
    return (struct portion){.ns = overlap(from_ns, to_ns, segment->from_ns, segment->to_ns),
                            .earlier_ns =
                                overlap(from_ns, to_ns, work->stay_start_ns, segment->from_ns)};
}

static bool is_booked_short(uint32_t booking, enum time_kind kind)
{
    return booking & (kind == KIND_BLOCKED ? BOOKED_BLOCKED_SHORT : BOOKED_QUEUED_SHORT);
}

static bool is_booked_routine(uint32_t booking, enum time_kind kind)
{
    return booking & (kind == KIND_BLOCKED ? BOOKED_BLOCKED_ROUTINE : BOOKED_QUEUED_ROUTINE);
}

static uint64_t length_of(const struct wait_span *span, enum time_kind kind)
{
    return kind == KIND_BLOCKED ? span->woken_ns - span->start_ns : span->end_ns - span->woken_ns;
}

static bool ends_in(const struct wait_span *span, const struct time_segment *segment)
{
    return span->end_ns > segment->from_ns && span->end_ns <= segment->to_ns;
}

static bool has_ended(const struct resolved_wait *resolved, uint64_t cut_ns)
{
    return resolved->type == RESOLVED_ENDED && resolved->wait.span.end_ns <= cut_ns;
}

// A wait whose stack was known while it was open, and what is known of its end.
struct known_wait {
    const struct cause *causes;          // NULL if there is none
    const struct resolved_wait *assumed; // in their place; may be NULL
    struct wait_span span;
    uint64_t credited_until_ns;
    uint32_t booking;
};

static struct known_wait find_known(const struct attribution *attribution, struct wait_span span,
                                    uint32_t booking, uint64_t cut_ns)
{
    struct known_wait known = {.span = span, .booking = booking};

    if (attribution->open.start_ns == span.start_ns) {
        known.causes = attribution->open.causes->stack ? attribution->open.causes : NULL;
        known.credited_until_ns = attribution->open.credited_until_ns;
        // A wait is fetched again if its names were missing.
        VECTOR_FOR_EACH (resolved, &attribution->resolved_waits)
            if (known.causes && resolved->type == RESOLVED_OPEN &&
                resolved->wait.span.start_ns == span.start_ns)
                known.causes = resolved->causes;
        return known;
    }
    // A wait that has ended since the cut serves as well as one that was caught open.
    VECTOR_FOR_EACH (resolved, &attribution->resolved_waits)
        if (resolved->wait.span.start_ns == span.start_ns && !has_ended(resolved, cut_ns))
            known.causes = resolved->causes;
    return known;
}

static void credit_known(struct segment_work *work, const struct known_wait *known,
                         enum time_kind kind)
{
    uint64_t *short_ns = is_booked_routine(known->booking, kind) ? &work->segment->routine_ns[kind]
                                                                 : &work->segment->short_ns[kind];

    if (!known->causes)
        return;
    credit(work, cause_of_kind(known->causes, kind, work->segment->cgroup_id),
           exact_portion(work, kind, &known->span, known->credited_until_ns));
    if (is_booked_short(known->booking, kind) && ends_in(&known->span, work->segment))
        *short_ns -= MIN(*short_ns, length_of(&known->span, kind));
}

// Whether a resolved wait is of a wait that ended by the cut, and that nothing else has credited.
static bool is_uncredited(const struct attribution *attribution,
                          const struct resolved_wait *resolved, const struct known_wait *crossing,
                          uint64_t cut_ns)
{
    uint64_t start_ns = resolved->wait.span.start_ns;

    return has_ended(resolved, cut_ns) && start_ns != attribution->open.start_ns &&
           !(crossing->causes && start_ns == crossing->span.start_ns);
}

// How much short time a sample stands for: its length over its chance of being drawn.
static double sample_weight(const struct segment_work *work, const struct resolved_wait *resolved,
                            enum time_kind kind)
{
    const struct booked_wait *wait = &resolved->wait;
    uint64_t longer_ns =
        MAX(length_of(&wait->span, KIND_BLOCKED), length_of(&wait->span, KIND_QUEUED));
    bool is_late = work->is_first && wait->span.end_ns > work->stay_start_ns &&
                   wait->span.end_ns <= work->segment->from_ns;

    if (!is_booked_short(wait->booking, kind) || is_booked_routine(wait->booking, kind) ||
        !longer_ns || !(is_late || ends_in(&wait->span, work->segment)))
        return 0;
    if (kind == KIND_BLOCKED)
        return wait->booking & BOOKED_BLOCKED_SAMPLE ? (double)wait->quantum_ns : 0;
    if (wait->routine)
        return wait->booking & BOOKED_QUEUED_SAMPLE ? (double)wait->queued_quantum_ns : 0;
    return (double)wait->quantum_ns * (double)length_of(&wait->span, kind) / (double)longer_ns;
}

// Takes weight's share of *ns, so that the last sample gets whatever rounding has left.
static uint64_t take_share(uint64_t *ns, double weight, double remaining_weight, bool is_last)
{
    uint64_t share = is_last ? *ns : (uint64_t)((double)*ns * MIN(weight / remaining_weight, 1.0));

    share = MIN(share, *ns);
    *ns -= share;
    return share;
}

// Keeps a mean in which each new sample counts for 1 / RECENT_SAMPLES at least.
static void note_verdict(struct attribution *attribution, bool is_stalled)
{
    attribution->recent_samples += attribution->recent_samples < RECENT_SAMPLES;
    attribution->stalled_share +=
        ((float)is_stalled - attribution->stalled_share) / (float)attribution->recent_samples;
}

static void credit_estimate(struct segment_work *work, const struct resolved_wait *resolved,
                            enum time_kind kind, struct portion portion)
{
    struct cause cause = cause_of_kind(resolved->causes, kind, work->segment->cgroup_id);

    cause.estimated = true;
    credit(work, cause, portion);
    credit_peers(work, resolved, kind, portion, true);
}

static struct portion take_portion(struct portion *left, double weight, double remaining_weight,
                                   bool is_last)
{
    return (struct portion){.ns = take_share(&left->ns, weight, remaining_weight, is_last),
                            .earlier_ns =
                                take_share(&left->earlier_ns, weight, remaining_weight, is_last)};
}

static bool is_sample_of(const struct segment_work *work, const struct resolved_wait *resolved,
                         const struct routine *routine, uint64_t cut_ns)
{
    return routine_has_wait(work->attribution->routines, routine, resolved) &&
           has_ended(resolved, cut_ns) && resolved->wait.booking & BOOKED_BLOCKED_ROUTINE &&
           resolved->wait.booking & BOOKED_BLOCKED_SAMPLE;
}

// In equal parts to this interval's samples, or else to the last one before it.
static void credit_routine(struct segment_work *work, enum time_kind kind,
                           const struct routine *routine, struct portion left, uint64_t cut_ns)
{
    size_t samples = 0;

    VECTOR_FOR_EACH (resolved, &work->attribution->resolved_waits)
        samples += is_sample_of(work, resolved, routine, cut_ns);
    if (!samples)
        credit_estimate(work, &routine->sample, kind, left);
    VECTOR_FOR_EACH (resolved, &work->attribution->resolved_waits) {
        if (!is_sample_of(work, resolved, routine, cut_ns))
            continue;
        credit_estimate(work, resolved, kind,
                        take_portion(&left, 1, (double)samples, samples == 1));
        samples--;
    }
}

// Divides the routine waits' exact total among their places.
static void credit_routines(struct segment_work *work, enum time_kind kind,
                            const struct known_wait *crossing, uint64_t cut_ns)
{
    struct routines *routines = work->attribution->routines;
    struct portion left = {.ns = work->segment->routine_ns[kind]};
    uint64_t weights = 0;

    if (!routines || !left.ns)
        return;
    if (!crossing->causes && is_booked_routine(crossing->booking, kind) &&
        ends_in(&crossing->span, work->segment)) {
        struct portion exact = exact_portion(work, kind, &crossing->span, 0);

        left.ns -= MIN(left.ns, length_of(&crossing->span, kind) - exact.ns);
        left.earlier_ns = exact.earlier_ns;
    }
    VECTOR_FOR_EACH (routine, &routines->known)
        weights += routine->weight;
    VECTOR_FOR_EACH (routine, &routines->known) {
        if (!routine->weight)
            continue;
        credit_routine(
            work, kind, routine,
            take_portion(&left, routine->weight, (double)weights, routine->weight == weights),
            cut_ns);
        weights -= routine->weight;
    }
}

// Divides the short waits' exact total among their samples. With no sample, the time is reported
// without a stack and kept in owed_ns, for the next interval's samples to claim as earlier_ns.
// Returns the time for which there was no sample.
static uint64_t credit_samples(struct segment_work *work, enum time_kind kind,
                               const struct known_wait *crossing, uint64_t unknown_open_ns,
                               uint64_t cut_ns)
{
    struct attribution *attribution = work->attribution;
    uint64_t short_ns = work->segment->short_ns[kind];
    uint64_t room_ns = work->left_ns[kind] - MIN(work->left_ns[kind], unknown_open_ns);
    uint64_t now_ns = MIN(short_ns, room_ns);
    uint64_t earlier_ns = work->stay_start_ns < work->segment->from_ns
                              ? attribution->owed_ns[kind] + short_ns - now_ns
                              : 0;
    double weights = 0;
    size_t samples = 0;

    VECTOR_FOR_EACH (resolved, &attribution->resolved_waits) {
        double weight = is_uncredited(attribution, resolved, crossing, cut_ns)
                            ? sample_weight(work, resolved, kind)
                            : 0;

        weights += weight;
        samples += weight > 0;
    }
    attribution->owed_ns[kind] = samples ? 0 : now_ns + earlier_ns;
    if (!samples)
        return now_ns;

    struct portion left = {.ns = now_ns, .earlier_ns = earlier_ns};
    VECTOR_FOR_EACH (resolved, &attribution->resolved_waits) {
        double weight = is_uncredited(attribution, resolved, crossing, cut_ns)
                            ? sample_weight(work, resolved, kind)
                            : 0;
        if (weight <= 0)
            continue;

        credit_estimate(work, resolved, kind, take_portion(&left, weight, weights, --samples == 0));
        if (kind == KIND_BLOCKED)
            note_verdict(attribution, !resolved->causes[kind].idle);
        weights -= weight;
    }
    return 0;
}

static void close_kind(struct segment_work *work, enum time_kind kind,
                       const struct known_wait *crossing, const struct known_wait *open,
                       uint64_t cut_ns)
{
    const struct time_segment *segment = work->segment;
    uint64_t unknown_open_ns = 0;

    credit_known(work, crossing, kind);
    credit_known(work, open, kind);
    if (open->assumed)
        credit_estimate(work, open->assumed, kind,
                        (struct portion){.ns = exact_portion(work, kind, &open->span, 0).ns});
    else if (!open->causes)
        unknown_open_ns = exact_portion(work, kind, &open->span, 0).ns;
    VECTOR_FOR_EACH (resolved, &work->attribution->resolved_waits) {
        struct portion portion = exact_portion(work, kind, &resolved->wait.span, 0);
        bool uncredited = is_uncredited(work->attribution, resolved, crossing, cut_ns);

        if (!has_ended(resolved, cut_ns) ||
            (uncredited && is_booked_short(resolved->wait.booking, kind)))
            continue;
        // A wait that was credited while it was open learns its waker only now.
        credit_peers(work, resolved, kind, portion, false);
        if (uncredited)
            credit(work, cause_of_kind(resolved->causes, kind, segment->cgroup_id), portion);
    }

    credit_routines(work, kind, crossing, cut_ns);

    // To count this as not stalled would read ever lower as samples get rarer.
    uint64_t unsampled_ns = credit_samples(work, kind, crossing, unknown_open_ns, cut_ns);
    double share = kind == KIND_BLOCKED ? work->attribution->stalled_share : 0;

    credit(work, cause_of_kind(NULL, kind, segment->cgroup_id),
           (struct portion){.ns = work->left_ns[kind],
                            .likely_stalled_ns = (uint64_t)(share * (double)unsampled_ns)});
}

// NULL if it lies outside what this interval and the stay before it have watched.
static const struct time_segment *segment_of(const struct segment_work *work,
                                             const struct run_sample *sample)
{
    const struct time_segment *found = NULL;

    FOR_EACH (segment, work->all, work->count)
        if (sample->time_ns <= segment->to_ns &&
            sample->time_ns > (segment == work->segment && work->is_first ? work->stay_start_ns
                                                                          : segment->from_ns))
            found = segment;
    if (!found || found->cgroup_id == sample->cgroup_id)
        return found;
    // A move is stamped a little after it has happened; the sample's own id is exact.
    return found + 1 < work->all + work->count && found[1].cgroup_id == sample->cgroup_id
               ? found + 1
               : found;
}

// Divides the exact run time among the CPU samples. Without one it is owed to the next.
static void close_run(struct segment_work *work)
{
    struct attribution *attribution = work->attribution;
    const struct time_segment *segment = work->segment;
    struct cause cause = cause_of_kind(NULL, KIND_RUN, segment->cgroup_id);
    struct portion left = {
        .ns = segment->usage.run_ns,
        .earlier_ns = work->stay_start_ns < segment->from_ns ? attribution->owed_ns[KIND_RUN] : 0};
    uint64_t weights = 0;

    VECTOR_FOR_EACH (sample, &attribution->samples)
        weights += segment_of(work, sample) == segment ? sample->weight : 0;
    attribution->owed_ns[KIND_RUN] = weights ? 0 : left.ns + left.earlier_ns;
    if (!weights)
        credit(work, cause, (struct portion){.ns = left.ns});
    VECTOR_FOR_EACH (sample, &attribution->samples) {
        if (segment_of(work, sample) != segment)
            continue;

        struct portion portion =
            take_portion(&left, (double)sample->weight, (double)weights, sample->weight == weights);

        // A sample that could not be unwound keeps its share, so that it inflates no other.
        cause.stack = sample->stack;
        cause.estimated = cause.stack != NULL;
        credit(work, cause, cause.stack ? portion : (struct portion){.ns = portion.ns});
        weights -= sample->weight;
    }
}

// Returns the start of the unbroken stay that this stretch continues.
static uint64_t extend_stay(struct attribution *attribution, uint64_t cgroup_id, uint64_t from_ns,
                            uint64_t to_ns)
{
    if (attribution->stay_until_ns != from_ns || attribution->stay_cgroup_id != cgroup_id) {
        attribution->stay_since_ns = from_ns;
        attribution->stay_cgroup_id = cgroup_id;
    }
    attribution->stay_until_ns = to_ns;
    return attribution->stay_since_ns;
}

static void mark_open_wait(struct wait_list *list, const struct known_wait *open,
                           uint64_t cgroup_id)
{
    enum time_kind kind = open->span.woken_ns < open->span.end_ns ? KIND_QUEUED : KIND_BLOCKED;
    struct cause cause =
        cause_of_kind(open->assumed ? open->assumed->causes : open->causes, kind, cgroup_id);

    cause.estimated = open->assumed;
    wait_list_mark_open(list, &cause);
}

// Lists the waits of at least a quantum that ended in the segment, or whose stacks came late.
static void list_kept_waits(const struct segment_work *work)
{
    const struct time_segment *segment = work->segment;
    uint64_t from_ns = work->is_first ? work->stay_start_ns : segment->from_ns;

    VECTOR_FOR_EACH (resolved, &work->attribution->resolved_waits) {
        const struct wait_span *span = &resolved->wait.span;
        enum time_kind kind = length_of(span, KIND_BLOCKED) > length_of(span, KIND_QUEUED)
                                  ? KIND_BLOCKED
                                  : KIND_QUEUED;
        struct kept_wait kept = {0, span->start_ns, span->woken_ns, span->end_ns,
                                 .cause =
                                     cause_of_kind(resolved->causes, kind, segment->cgroup_id)};
        double share = 0;

        if (!has_ended(resolved, segment->to_ns) || span->end_ns <= from_ns ||
            is_booked_short(resolved->wait.booking, kind))
            continue;
        FOR_EACH (other, resolved->peers, resolved->peer_count) {
            if ((other->peer.role == PEER_WAKER) == (kind == KIND_BLOCKED) &&
                other->share > share) {
                kept.other = other->peer;
                share = other->share;
            }
        }
        VECTOR_PUSH(&work->out->kept_waits, kept);
    }
}

void attribution_close(struct attribution *attribution, struct time_segment *segments,
                       size_t segment_count, const struct thread_state *state, uint64_t cut_ns,
                       struct wait_list *out)
{
    struct known_wait crossing = {0};
    struct known_wait open = {0};

    // The record keeps its last crossing wait for good, so it may be from an earlier interval.
    if (segment_count && state->crossing.end_ns > segments[0].from_ns)
        crossing = find_known(attribution, state->crossing, state->crossing_booking, cut_ns);
    if (is_waiting(state))
        open = find_known(attribution, time_split_open_wait(state, cut_ns), 0, cut_ns);
    if (!open.causes)
        open.assumed = routines_assume(attribution->routines, state, cut_ns);
    wait_list_clear(out);
    FOR_EACH (segment, segments, segment_count) {
        struct segment_work work = {
            .attribution = attribution,
            .segment = segment,
            .out = out,
            .stay_start_ns =
                extend_stay(attribution, segment->cgroup_id, segment->from_ns, segment->to_ns),
            .left_ns = {[KIND_BLOCKED] = segment->usage.blocked_ns,
                        [KIND_QUEUED] = segment->usage.queued_ns,
                        [KIND_RUN] = segment->usage.run_ns},
            .is_first = segment == segments,
            .all = segments,
            .count = segment_count,
        };

        close_kind(&work, KIND_BLOCKED, &crossing, &open, cut_ns);
        close_kind(&work, KIND_QUEUED, &crossing, &open, cut_ns);
        if (attribution->is_sampled)
            close_run(&work);
        list_kept_waits(&work);
    }
    if (open.assumed) {
        attribution->assumed_start_ns = open.span.start_ns;
        attribution->assumed_until_ns = cut_ns;
    }
    wait_list_merge(out);
    if (segment_count && is_waiting(state) && segments[segment_count - 1].to_ns == cut_ns)
        mark_open_wait(out, &open, segments[segment_count - 1].cgroup_id);
}

struct wait attribution_close_dormant(struct attribution *attribution, uint64_t cgroup_id,
                                      uint64_t from_ns, uint64_t cut_ns)
{
    extend_stay(attribution, cgroup_id, from_ns, cut_ns);
    attribution->open.credited_until_ns = cut_ns;
    return (struct wait){.cause = cause_of_kind(attribution->open.causes, KIND_BLOCKED, cgroup_id),
                         .ns = cut_ns - from_ns};
}

void attribution_tidy(struct attribution *attribution, const struct thread_state *state,
                      uint64_t cut_ns)
{
    struct known_wait open = {0};
    size_t kept = 0;

    if (is_waiting(state))
        open = find_known(attribution, time_split_open_wait(state, cut_ns), 0, cut_ns);
    for (int kind = KIND_BLOCKED; kind <= KIND_QUEUED; kind++) {
        struct cause old = attribution->open.causes[kind];

        attribution->open.causes[kind] = open.causes ? open.causes[kind] : (struct cause){0};
        cause_ref(&attribution->open.causes[kind]);
        cause_unref(&old);
    }
    if (open.causes) {
        attribution->open.start_ns = open.span.start_ns;
        attribution->open.credited_until_ns = cut_ns;
    }
    VECTOR_FOR_EACH (resolved, &attribution->resolved_waits) {
        const struct wait_span *span = &resolved->wait.span;

        if ((resolved->type == RESOLVED_OPEN ? span->start_ns : span->end_ns) > cut_ns)
            attribution->resolved_waits.items[kept++] = *resolved;
        else if (resolved->type == RESOLVED_ENDED)
            routines_learn(&attribution->routines, resolved);
        else
            resolved_wait_deinit(resolved);
    }
    sample_list_deinit(&attribution->samples);
    attribution->resolved_waits.count = kept;
    if (!kept)
        VECTOR_FREE(&attribution->resolved_waits);
}

const struct cause *attribution_open_causes(const struct attribution *attribution,
                                            const struct thread_state *state)
{
    const struct cause *causes =
        attribution->open.start_ns == state->since_ns ? attribution->open.causes : NULL;

    VECTOR_FOR_EACH (resolved, &attribution->resolved_waits)
        if (resolved->wait.span.start_ns == state->since_ns)
            causes = resolved->causes;
    return causes;
}

const struct cause *attribution_open_cause(const struct attribution *attribution,
                                           const struct thread_state *state)
{
    const struct cause *causes = attribution_open_causes(attribution, state);

    return causes && causes->stack && state->phase == PHASE_BLOCKED ? &causes[KIND_BLOCKED] : NULL;
}

static void rejudge(struct cause *cause, enum verdict verdict, enum detail detail)
{
    cause_set_verdict(cause, verdict);
    cause->detail = detail;
}

void attribution_rejudge_open(struct attribution *attribution, const struct thread_state *state,
                              enum verdict verdict, enum detail detail)
{
    if (attribution->open.start_ns == state->since_ns && attribution->open.causes->stack)
        rejudge(&attribution->open.causes[KIND_BLOCKED], verdict, detail);
    VECTOR_FOR_EACH (resolved, &attribution->resolved_waits)
        if (resolved->wait.span.start_ns == state->since_ns)
            rejudge(&resolved->causes[KIND_BLOCKED], verdict, detail);
}

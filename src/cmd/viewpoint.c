// SPDX-License-Identifier: GPL-2.0-or-later
#include "cmd/viewpoint.h"

#include "model/select.h"
#include "model/total.h"

#define LEAPS 10
#define SMALL_TOTAL 1000 // by total_size()

static bool is_live(const struct viewpoint *viewpoint)
{
    return !viewpoint->position.file_name;
}

static struct source_range kept_range(const struct viewpoint *viewpoint)
{
    return is_live(viewpoint) ? viewpoint->source->ops->range(viewpoint->source) : viewpoint->range;
}

static struct source_range kept_since(const struct viewpoint *viewpoint, uint64_t index)
{
    struct source_range kept = kept_range(viewpoint);
    uint64_t first = MAX(kept.first, index);

    return (struct source_range){first, kept.first + kept.count - first};
}

// Intervals under an earlier filter hold what the user has since left out, so they count only
// while one of them is on the screen.
static struct source_range visible_range(const struct source *visible)
{
    const struct viewpoint *viewpoint = (const struct viewpoint *)visible;
    uint64_t shown = viewpoint->position.total ? UINT64_MAX : viewpoint->index;

    return kept_since(viewpoint, MIN(viewpoint->total_from, shown));
}

static int select_loaded(const struct viewpoint *viewpoint, int result, const struct interval **out)
{
    if (result >= 0 && viewpoint->selection) {
        const struct interval *whole = *out;

        *out = selection_apply(viewpoint->selection, whole);
        interval_unref(whole);
    }
    return result;
}

static int visible_load(struct source *visible, uint64_t index, const struct interval **out,
                        struct error *error)
{
    const struct viewpoint *viewpoint = (const struct viewpoint *)visible;
    struct source *source = viewpoint->source;

    return select_loaded(viewpoint, source->ops->load(source, index, out, error), out);
}

static int visible_total(struct source *visible, struct source_range range,
                         const struct interval **out, struct error *error)
{
    const struct viewpoint *viewpoint = (const struct viewpoint *)visible;
    struct source *source = viewpoint->source;

    return select_loaded(viewpoint, source->ops->total(source, range, out, error), out);
}

static void visible_destroy(struct source *visible)
{
    viewpoint_deinit((struct viewpoint *)visible);
}

static const struct activity *visible_activity(const struct source *visible, uint64_t index)
{
    const struct source *source = ((const struct viewpoint *)visible)->source;

    return source->ops->activity(source, index);
}

static const struct source_ops visible_ops = {visible_range, visible_load, visible_total,
                                              visible_destroy, visible_activity};

void viewpoint_init_live(struct viewpoint *viewpoint, struct source *history, uint64_t delay_ns)
{
    *viewpoint = (struct viewpoint){
        .visible = {&visible_ops}, .source = history, .position = {.delay_ns = delay_ns}};
}

void viewpoint_init_file(struct viewpoint *viewpoint, struct source *source,
                         struct source_range range, const char *name, uint64_t delay_ns)
{
    *viewpoint = (struct viewpoint){
        .visible = {&visible_ops},
        .source = source,
        .range = range,
        .position = {.file_name = name, .delay_ns = delay_ns, .paused = true, .total = true},
        .index = range.first,
    };
}

static void stop_running_total(struct viewpoint *viewpoint)
{
    total_destroy(viewpoint->running);
    viewpoint->running = NULL;
    viewpoint->total_has_grown = false;
}

void viewpoint_deinit(struct viewpoint *viewpoint)
{
    stop_running_total(viewpoint);
    selection_destroy(viewpoint->selection);
    interval_unref(viewpoint->shown);
    text_unref(viewpoint->filter);
}

static uint64_t last_index(const struct viewpoint *viewpoint)
{
    struct source_range range = kept_range(viewpoint);

    return range.first + range.count - 1;
}

static void number(struct viewpoint *viewpoint)
{
    viewpoint->position.number = viewpoint->index - viewpoint->range.first + 1;
    viewpoint->position.count = last_index(viewpoint) - viewpoint->range.first + 1;
    viewpoint->position.timeline.source = &viewpoint->visible;
    viewpoint->position.timeline.range = kept_range(viewpoint);
    viewpoint->position.timeline.index = viewpoint->index;
    viewpoint->position.timeline.unfiltered = viewpoint->selection;
}

// Takes over the reference.
static void show(struct viewpoint *viewpoint, const struct interval *interval, uint64_t index)
{
    interval_unref(viewpoint->shown);
    viewpoint->shown = interval;
    viewpoint->total_has_grown = false;
    viewpoint->index = index;
    number(viewpoint);
}

static int show_index(struct viewpoint *viewpoint, uint64_t index, struct error *error)
{
    const struct interval *interval;

    index = MIN(MAX(index, kept_range(viewpoint).first), last_index(viewpoint));

    int result = visible_load(&viewpoint->visible, index, &interval, error);
    if (result < 0)
        return result;
    stop_running_total(viewpoint);
    viewpoint->position.total = false;
    show(viewpoint, interval, index);
    return 0;
}

static int show_total(struct viewpoint *viewpoint, struct error *error)
{
    struct source_range range = kept_since(viewpoint, viewpoint->total_from);
    const struct interval *total;
    int result = visible_total(&viewpoint->visible, range, &total, error);

    if (result < 0)
        return result;
    stop_running_total(viewpoint);
    if (is_live(viewpoint)) {
        viewpoint->running = total_create();
        total_add(viewpoint->running, total);
    }
    viewpoint->position.total = true;
    show(viewpoint, total, viewpoint->index);
    return 0;
}

bool viewpoint_renew_total(struct viewpoint *viewpoint)
{
    if (!viewpoint->total_has_grown || (is_live(viewpoint) && viewpoint->position.paused))
        return false;
    show(viewpoint, total_interval(viewpoint->running), viewpoint->index);
    return true;
}

// A small total is cheap enough to show anew at every interval.
static void grow_total(struct viewpoint *viewpoint, bool is_new)
{
    viewpoint->total_has_grown = true;
    if (is_new || total_size(viewpoint->running) <= SMALL_TOTAL) {
        viewpoint->position.renewal_ns = 0;
        viewpoint_renew_total(viewpoint);
    }
}

void viewpoint_arrived(struct viewpoint *viewpoint, const struct interval *interval)
{
    if (!text_equal(interval->filter, viewpoint->filter)) {
        text_assign(&viewpoint->filter, interval->filter);
        viewpoint->total_from = last_index(viewpoint);
        stop_running_total(viewpoint);
    }

    bool is_new = !viewpoint->running;
    if (viewpoint->position.total) {
        if (is_new)
            viewpoint->running = total_create();
        total_add(viewpoint->running, interval);
    }
    if (!viewpoint->shown || (!viewpoint->running && !viewpoint->position.paused)) {
        show(viewpoint,
             viewpoint->running ? total_interval(viewpoint->running) : interval_ref(interval),
             last_index(viewpoint));
        return;
    }
    if (!viewpoint->position.paused)
        viewpoint->index = last_index(viewpoint);
    number(viewpoint);
    if (viewpoint->running)
        grow_total(viewpoint, is_new);
}

int viewpoint_step(struct viewpoint *viewpoint, int direction, struct error *error)
{
    uint64_t index = viewpoint->index;

    if (!viewpoint->shown)
        return 0;

    bool past_newest = is_live(viewpoint) && direction > 0 && index == last_index(viewpoint);
    if (viewpoint->position.total && !is_live(viewpoint))
        index = direction < 0 ? UINT64_MAX : 0;
    else if (direction > 0 || index)
        index += direction;

    int result = show_index(viewpoint, index, error);
    viewpoint->position.paused = result < 0 || !past_newest;
    return result;
}

int viewpoint_seek(struct viewpoint *viewpoint, uint64_t index, struct error *error)
{
    if (!viewpoint->shown)
        return 0;
    viewpoint->position.paused = true;
    return show_index(viewpoint, index, error);
}

int viewpoint_leap(struct viewpoint *viewpoint, int direction, struct error *error)
{
    uint64_t distance = MAX(kept_range(viewpoint).count / LEAPS, 1);
    uint64_t index = viewpoint->index;

    if (viewpoint->position.total && !is_live(viewpoint))
        index = direction < 0 ? last_index(viewpoint) : viewpoint->range.first;
    return viewpoint_seek(viewpoint,
                          direction < 0 ? index - MIN(distance, index) : index + distance, error);
}

int viewpoint_follow(struct viewpoint *viewpoint, struct error *error)
{
    int result = viewpoint_seek(viewpoint, UINT64_MAX, error);

    viewpoint->position.paused =
        result < 0 || !(is_live(viewpoint) || viewpoint->position.timeline.growing);
    return result;
}

// Reading them puts them on the timeline. Summing a long file anew would hold up the keys.
static int take_in(struct viewpoint *viewpoint, struct source_range added, struct error *error)
{
    if (viewpoint->position.total && !viewpoint->running) {
        viewpoint->running = total_create();
        total_add(viewpoint->running, viewpoint->shown);
    }
    for (uint64_t i = 0; i < added.count; i++) {
        const struct interval *interval;
        int result = visible_load(&viewpoint->visible, added.first + i, &interval, error);

        if (result < 0)
            return result;
        if (viewpoint->running)
            total_add(viewpoint->running, interval);
        interval_unref(interval);
    }
    if (viewpoint->running)
        grow_total(viewpoint, false);
    return 0;
}

int viewpoint_grown(struct viewpoint *viewpoint, struct source_range range, bool growing,
                    struct error *error)
{
    struct position *position = &viewpoint->position;
    struct source_range added = {last_index(viewpoint) + 1, range.count - viewpoint->range.count};
    bool following = !position->paused && viewpoint->index == last_index(viewpoint);

    viewpoint->range = range;
    position->timeline.growing = growing;
    number(viewpoint);
    // Once more at the end, to drop the note that the file is unfinished.
    if (!growing && position->total)
        return show_total(viewpoint, error);

    int result = added.count ? take_in(viewpoint, added, error) : 0;
    return result >= 0 && following ? viewpoint_follow(viewpoint, error) : result;
}

int viewpoint_toggle_pause(struct viewpoint *viewpoint, struct error *error)
{
    struct position *position = &viewpoint->position;
    int result = 0;

    if (position->paused && viewpoint->running && is_live(viewpoint))
        show(viewpoint, total_interval(viewpoint->running), last_index(viewpoint));
    else if (position->paused && viewpoint->shown && is_live(viewpoint))
        result = show_index(viewpoint, UINT64_MAX, error);
    else if (position->paused && viewpoint->shown &&
             (position->total || viewpoint->index == last_index(viewpoint)))
        result = show_index(viewpoint, 0, error);
    if (result >= 0)
        position->paused = !position->paused;
    return result;
}

int viewpoint_toggle_total(struct viewpoint *viewpoint, struct error *error)
{
    struct position *position = &viewpoint->position;

    if (!viewpoint->shown) {
        position->total = !position->total;
        return 0;
    }
    if (position->total)
        return show_index(viewpoint, viewpoint->index, error);
    position->paused |= !is_live(viewpoint);
    return show_total(viewpoint, error);
}

int viewpoint_advance(struct viewpoint *viewpoint, struct error *error)
{
    int result = show_index(viewpoint, viewpoint->index + 1, error);

    viewpoint->position.paused = result < 0 || (viewpoint->index == last_index(viewpoint) &&
                                                !viewpoint->position.timeline.growing);
    return result;
}

static int create_selection(struct viewpoint *viewpoint, const struct filter *filter,
                            struct selection **out, struct error *error)
{
    const struct interval *whole;
    int result = viewpoint->source->ops->total(viewpoint->source, viewpoint->range, &whole, error);

    if (result < 0)
        return result;
    result = selection_create(filter, whole, out, error);
    interval_unref(whole);
    return result;
}

int viewpoint_set_filter(struct viewpoint *viewpoint, const struct filter *filter,
                         struct error *error)
{
    struct selection *old = viewpoint->selection;
    struct selection *selection = NULL;
    int result =
        filter_is_empty(filter) ? 0 : create_selection(viewpoint, filter, &selection, error);

    if (result < 0)
        return result;
    viewpoint->selection = selection;
    result = viewpoint->position.total ? show_total(viewpoint, error)
                                       : show_index(viewpoint, viewpoint->index, error);
    if (result < 0)
        viewpoint->selection = old;
    selection_destroy(result < 0 ? selection : old);
    return result;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/app/playhead.h"

#include "analysis/selection.h"
#include "analysis/totals/total.h"

#define LEAPS 10
#define SMALL_TOTAL 1000 // by total_size()

static bool is_live(const struct playhead *playhead)
{
    return !playhead->position.file_name;
}

static struct source_range kept_range(const struct playhead *playhead)
{
    return is_live(playhead) ? playhead->source->ops->range(playhead->source) : playhead->range;
}

static struct source_range kept_since(const struct playhead *playhead, uint64_t index)
{
    struct source_range kept = kept_range(playhead);
    uint64_t first = MAX(kept.first, index);

    return (struct source_range){first, kept.first + kept.count - first};
}

// Intervals under an earlier filter hold what the user has since left out, so they count only
// while one of them is on the screen.
static struct source_range visible_range(const struct source *visible)
{
    const struct playhead *playhead = (const struct playhead *)visible;
    uint64_t shown = playhead->position.total ? UINT64_MAX : playhead->index;

    return kept_since(playhead, MIN(playhead->total_from, shown));
}

static int select_loaded(const struct playhead *playhead, int result, const struct interval **out)
{
    if (result >= 0)
        *out = selection_narrow(playhead->selection, *out);
    return result;
}

static int visible_load(struct source *visible, uint64_t index, const struct interval **out,
                        struct error *error)
{
    const struct playhead *playhead = (const struct playhead *)visible;
    struct source *source = playhead->source;

    return select_loaded(playhead, source->ops->load(source, index, out, error), out);
}

static int visible_total(struct source *visible, struct source_range range,
                         const struct interval **out, struct error *error)
{
    const struct playhead *playhead = (const struct playhead *)visible;
    struct source *source = playhead->source;

    return select_loaded(playhead, source->ops->total(source, range, out, error), out);
}

static void visible_destroy(struct source *visible)
{
    playhead_deinit((struct playhead *)visible);
}

static const struct activity *visible_activity(const struct source *visible, uint64_t index)
{
    const struct source *source = ((const struct playhead *)visible)->source;

    return source->ops->activity(source, index);
}

static const struct source_ops visible_ops = {visible_range, visible_load, visible_total,
                                              visible_destroy, visible_activity};

void playhead_init_live(struct playhead *playhead, struct source *history, uint64_t delay_ns)
{
    *playhead = (struct playhead){
        .visible = {&visible_ops}, .source = history, .position = {.delay_ns = delay_ns}};
}

void playhead_init_file(struct playhead *playhead, struct source *source, struct source_range range,
                        const char *name, uint64_t delay_ns)
{
    *playhead = (struct playhead){
        .visible = {&visible_ops},
        .source = source,
        .range = range,
        .position = {.file_name = name, .delay_ns = delay_ns, .paused = true, .total = true},
        .index = range.first,
    };
}

static void stop_running_total(struct playhead *playhead)
{
    total_destroy(playhead->running);
    playhead->running = NULL;
    playhead->total_has_grown = false;
}

void playhead_deinit(struct playhead *playhead)
{
    stop_running_total(playhead);
    selection_destroy(playhead->selection);
    interval_unref(playhead->shown);
    text_unref(playhead->filter);
}

static uint64_t last_index(const struct playhead *playhead)
{
    struct source_range range = kept_range(playhead);

    return range.first + range.count - 1;
}

static void number(struct playhead *playhead)
{
    playhead->position.number = playhead->index - playhead->range.first + 1;
    playhead->position.count = last_index(playhead) - playhead->range.first + 1;
    playhead->position.timeline.source = &playhead->visible;
    playhead->position.timeline.range = kept_range(playhead);
    playhead->position.timeline.index = playhead->index;
    playhead->position.timeline.unfiltered = playhead->selection;
}

// Takes over the reference.
static void show(struct playhead *playhead, const struct interval *interval, uint64_t index)
{
    interval_unref(playhead->shown);
    playhead->shown = interval;
    playhead->total_has_grown = false;
    playhead->index = index;
    number(playhead);
}

static int show_index(struct playhead *playhead, uint64_t index, struct error *error)
{
    const struct interval *interval;

    index = MIN(MAX(index, kept_range(playhead).first), last_index(playhead));

    int result = visible_load(&playhead->visible, index, &interval, error);
    if (result < 0)
        return result;
    stop_running_total(playhead);
    playhead->position.total = false;
    show(playhead, interval, index);
    return 0;
}

static int show_total(struct playhead *playhead, struct error *error)
{
    struct source_range range = kept_since(playhead, playhead->total_from);
    const struct interval *total;
    int result = visible_total(&playhead->visible, range, &total, error);

    if (result < 0)
        return result;
    stop_running_total(playhead);
    if (is_live(playhead)) {
        playhead->running = total_create();
        total_add(playhead->running, total);
    }
    playhead->position.total = true;
    show(playhead, total, playhead->index);
    return 0;
}

bool playhead_renew_total(struct playhead *playhead)
{
    if (!playhead->total_has_grown || (is_live(playhead) && playhead->position.paused))
        return false;
    show(playhead, total_interval(playhead->running), playhead->index);
    return true;
}

// A small total is cheap enough to show anew at every interval.
static void grow_total(struct playhead *playhead, bool is_new)
{
    playhead->total_has_grown = true;
    if (is_new || total_size(playhead->running) <= SMALL_TOTAL) {
        playhead->position.renewal_ns = 0;
        playhead_renew_total(playhead);
    }
}

void playhead_arrived(struct playhead *playhead, const struct interval *interval)
{
    if (!text_equal(interval->filter, playhead->filter)) {
        text_assign(&playhead->filter, interval->filter);
        playhead->total_from = last_index(playhead);
        stop_running_total(playhead);
    }

    bool is_new = !playhead->running;
    if (playhead->position.total) {
        if (is_new)
            playhead->running = total_create();
        total_add(playhead->running, interval);
    }
    if (!playhead->shown || (!playhead->running && !playhead->position.paused)) {
        show(playhead,
             playhead->running ? total_interval(playhead->running) : interval_ref(interval),
             last_index(playhead));
        return;
    }
    if (!playhead->position.paused)
        playhead->index = last_index(playhead);
    number(playhead);
    if (playhead->running)
        grow_total(playhead, is_new);
}

int playhead_step(struct playhead *playhead, int direction, struct error *error)
{
    uint64_t index = playhead->index;

    if (!playhead->shown)
        return 0;

    bool past_newest = is_live(playhead) && direction > 0 && index == last_index(playhead);
    if (playhead->position.total && !is_live(playhead))
        index = direction < 0 ? UINT64_MAX : 0;
    else if (direction > 0 || index)
        index += direction;

    int result = show_index(playhead, index, error);
    playhead->position.paused = result < 0 || !past_newest;
    return result;
}

int playhead_seek(struct playhead *playhead, uint64_t index, struct error *error)
{
    if (!playhead->shown)
        return 0;
    playhead->position.paused = true;
    return show_index(playhead, index, error);
}

int playhead_leap(struct playhead *playhead, int direction, struct error *error)
{
    uint64_t distance = MAX(kept_range(playhead).count / LEAPS, 1);
    uint64_t index = playhead->index;

    if (playhead->position.total && !is_live(playhead))
        index = direction < 0 ? last_index(playhead) : playhead->range.first;
    return playhead_seek(playhead, direction < 0 ? index - MIN(distance, index) : index + distance,
                         error);
}

int playhead_follow(struct playhead *playhead, struct error *error)
{
    int result = playhead_seek(playhead, UINT64_MAX, error);

    playhead->position.paused =
        result < 0 || !(is_live(playhead) || playhead->position.timeline.growing);
    return result;
}

// Loads the new intervals, which puts them on the timeline, and adds them to the total: summing a
// long file anew would hold up the keys.
static int load_added(struct playhead *playhead, struct source_range added, struct error *error)
{
    if (playhead->position.total && !playhead->running) {
        playhead->running = total_create();
        total_add(playhead->running, playhead->shown);
    }
    for (uint64_t i = 0; i < added.count; i++) {
        const struct interval *interval;
        int result = visible_load(&playhead->visible, added.first + i, &interval, error);

        if (result < 0)
            return result;
        if (playhead->running)
            total_add(playhead->running, interval);
        interval_unref(interval);
    }
    if (playhead->running)
        grow_total(playhead, false);
    return 0;
}

int playhead_grown(struct playhead *playhead, struct source_range range, bool growing,
                   struct error *error)
{
    struct position *position = &playhead->position;
    struct source_range added = {last_index(playhead) + 1, range.count - playhead->range.count};
    bool following = !position->paused && playhead->index == last_index(playhead);

    playhead->range = range;
    position->timeline.growing = growing;
    number(playhead);
    // Once more at the end, to drop the note that the file is unfinished.
    if (!growing && position->total)
        return show_total(playhead, error);

    int result = added.count ? load_added(playhead, added, error) : 0;
    return result >= 0 && following ? playhead_follow(playhead, error) : result;
}

int playhead_toggle_pause(struct playhead *playhead, struct error *error)
{
    struct position *position = &playhead->position;
    int result = 0;

    if (position->paused && playhead->running && is_live(playhead))
        show(playhead, total_interval(playhead->running), last_index(playhead));
    else if (position->paused && playhead->shown && is_live(playhead))
        result = show_index(playhead, UINT64_MAX, error);
    else if (position->paused && playhead->shown &&
             (position->total || playhead->index == last_index(playhead)))
        result = show_index(playhead, 0, error);
    if (result >= 0)
        position->paused = !position->paused;
    return result;
}

int playhead_toggle_total(struct playhead *playhead, struct error *error)
{
    struct position *position = &playhead->position;

    if (!playhead->shown) {
        position->total = !position->total;
        return 0;
    }
    if (position->total)
        return show_index(playhead, playhead->index, error);
    position->paused |= !is_live(playhead);
    return show_total(playhead, error);
}

int playhead_advance(struct playhead *playhead, struct error *error)
{
    int result = show_index(playhead, playhead->index + 1, error);

    playhead->position.paused = result < 0 || (playhead->index == last_index(playhead) &&
                                               !playhead->position.timeline.growing);
    return result;
}

static int create_selection(struct playhead *playhead, const struct filter *filter,
                            struct selection **out, struct error *error)
{
    const struct interval *whole;
    int result = playhead->source->ops->total(playhead->source, playhead->range, &whole, error);

    if (result < 0)
        return result;
    result = selection_create(filter, whole, out, error);
    interval_unref(whole);
    return result;
}

int playhead_set_filter(struct playhead *playhead, const struct filter *filter, struct error *error)
{
    struct selection *old = playhead->selection;
    struct selection *selection = NULL;
    int result =
        filter_is_empty(filter) ? 0 : create_selection(playhead, filter, &selection, error);

    if (result < 0)
        return result;
    playhead->selection = selection;
    result = playhead->position.total ? show_total(playhead, error)
                                      : show_index(playhead, playhead->index, error);
    if (result < 0)
        playhead->selection = old;
    selection_destroy(result < 0 ? selection : old);
    return result;
}

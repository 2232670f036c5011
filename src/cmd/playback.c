// SPDX-License-Identifier: GPL-2.0-or-later
#include "cmd/playback.h"

#include "model/select.h"
#include "model/total.h"

static bool is_live(const struct playback *playback)
{
    return !playback->position.file_name;
}

static struct source_range visible_range(const struct source *visible)
{
    const struct playback *playback = (const struct playback *)visible;

    return is_live(playback) ? playback->source->ops->range(playback->source) : playback->range;
}

static int select_loaded(const struct playback *playback, int result, const struct interval **out)
{
    if (result >= 0 && playback->selection) {
        const struct interval *whole = *out;

        *out = selection_apply(playback->selection, whole);
        interval_unref(whole);
    }
    return result;
}

static int visible_load(struct source *visible, uint64_t index, const struct interval **out,
                        struct error *error)
{
    const struct playback *playback = (const struct playback *)visible;
    struct source *source = playback->source;

    return select_loaded(playback, source->ops->load(source, index, out, error), out);
}

static int visible_total(struct source *visible, struct source_range range,
                         const struct interval **out, struct error *error)
{
    const struct playback *playback = (const struct playback *)visible;
    struct source *source = playback->source;

    return select_loaded(playback, source->ops->total(source, range, out, error), out);
}

static void visible_destroy(struct source *visible)
{
    playback_deinit((struct playback *)visible);
}

static const struct source_ops visible_ops = {visible_range, visible_load, visible_total,
                                              visible_destroy};

void playback_init_live(struct playback *playback, struct source *history, uint64_t delay_ns)
{
    *playback = (struct playback){
        .visible = {&visible_ops}, .source = history, .position = {.delay_ns = delay_ns}};
}

void playback_init_file(struct playback *playback, struct source *source, struct source_range range,
                        const char *name, uint64_t delay_ns)
{
    *playback = (struct playback){
        .visible = {&visible_ops},
        .source = source,
        .range = range,
        .position = {.file_name = name, .delay_ns = delay_ns, .paused = true, .total = true},
        .index = range.first,
    };
}

static void stop_running_total(struct playback *playback)
{
    total_destroy(playback->running);
    playback->running = NULL;
}

void playback_deinit(struct playback *playback)
{
    stop_running_total(playback);
    selection_destroy(playback->selection);
    interval_unref(playback->shown);
    text_unref(playback->filter);
}

static uint64_t last_index(const struct playback *playback)
{
    struct source_range range = visible_range(&playback->visible);

    return range.first + range.count - 1;
}

static void number(struct playback *playback)
{
    playback->position.number = playback->index - playback->range.first + 1;
    playback->position.count = last_index(playback) - playback->range.first + 1;
}

// Takes over the reference.
static void show(struct playback *playback, const struct interval *interval, uint64_t index)
{
    interval_unref(playback->shown);
    playback->shown = interval;
    playback->index = index;
    number(playback);
}

static int show_index(struct playback *playback, uint64_t index, struct error *error)
{
    const struct interval *interval;

    index = MIN(MAX(index, visible_range(&playback->visible).first), last_index(playback));

    int result = visible_load(&playback->visible, index, &interval, error);
    if (result < 0)
        return result;
    stop_running_total(playback);
    playback->position.total = false;
    show(playback, interval, index);
    return 0;
}

static int show_total(struct playback *playback, struct error *error)
{
    uint64_t first = MAX(visible_range(&playback->visible).first, playback->total_from);
    struct source_range range = {first, last_index(playback) - first + 1};
    const struct interval *total;
    int result = visible_total(&playback->visible, range, &total, error);

    if (result < 0)
        return result;
    stop_running_total(playback);
    if (is_live(playback)) {
        playback->running = total_create();
        total_add(playback->running, total);
    }
    playback->position.total = true;
    show(playback, total, playback->index);
    return 0;
}

void playback_arrived(struct playback *playback, const struct interval *interval)
{
    if (!text_equal(interval->filter, playback->filter)) {
        text_assign(&playback->filter, interval->filter);
        playback->total_from = last_index(playback);
        stop_running_total(playback);
    }
    if (playback->position.total) {
        if (!playback->running)
            playback->running = total_create();
        total_add(playback->running, interval);
    }
    if (playback->position.paused && playback->shown)
        number(playback);
    else
        show(playback,
             playback->running ? total_interval(playback->running) : interval_ref(interval),
             last_index(playback));
}

int playback_step(struct playback *playback, int direction, struct error *error)
{
    uint64_t index = playback->index;

    if (!playback->shown)
        return 0;

    bool past_newest = is_live(playback) && direction > 0 && index == last_index(playback);
    if (playback->position.total && !is_live(playback))
        index = direction < 0 ? UINT64_MAX : 0;
    else if (direction > 0 || index)
        index += direction;

    int result = show_index(playback, index, error);
    playback->position.paused = result < 0 || !past_newest;
    return result;
}

int playback_toggle_pause(struct playback *playback, struct error *error)
{
    struct position *position = &playback->position;
    int result = 0;

    if (position->paused && playback->running)
        show(playback, total_interval(playback->running), last_index(playback));
    else if (position->paused && playback->shown && is_live(playback))
        result = show_index(playback, UINT64_MAX, error);
    else if (position->paused && playback->shown &&
             (position->total || playback->index == last_index(playback)))
        result = show_index(playback, 0, error);
    if (result >= 0)
        position->paused = !position->paused;
    return result;
}

int playback_toggle_total(struct playback *playback, struct error *error)
{
    struct position *position = &playback->position;

    if (!playback->shown) {
        position->total = !position->total;
        return 0;
    }
    if (position->total)
        return show_index(playback, playback->index, error);
    position->paused |= !is_live(playback);
    return show_total(playback, error);
}

int playback_advance(struct playback *playback, struct error *error)
{
    int result = show_index(playback, playback->index + 1, error);

    playback->position.paused = result < 0 || playback->index == last_index(playback);
    return result;
}

static int create_selection(struct playback *playback, const struct filter *filter,
                            struct selection **out, struct error *error)
{
    const struct interval *whole;
    int result = playback->source->ops->total(playback->source, playback->range, &whole, error);

    if (result < 0)
        return result;
    result = selection_create(filter, whole, out, error);
    interval_unref(whole);
    return result;
}

int playback_set_filter(struct playback *playback, const struct filter *filter, struct error *error)
{
    struct selection *old = playback->selection;
    struct selection *selection = NULL;
    int result =
        filter_is_empty(filter) ? 0 : create_selection(playback, filter, &selection, error);

    if (result < 0)
        return result;
    playback->selection = selection;
    result = playback->position.total ? show_total(playback, error)
                                      : show_index(playback, playback->index, error);
    if (result < 0)
        playback->selection = old;
    selection_destroy(result < 0 ? selection : old);
    return result;
}

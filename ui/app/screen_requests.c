// SPDX-License-Identifier: GPL-2.0-or-later
// Carries out what the screen asks for.
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "options/values.h"
#include "process/message.h"
#include "run/file_outputs.h"
#include "run/snapshot_range.h"
#include "snapshot/history.h"
#include "ui/app/screen_state.h"

// Takes over the filter if it is accepted, and frees it if not.
static int change_filter(struct tui *tui, struct filter *filter, int result, struct error *error)
{
    const struct producer_request request = {PRODUCER_SET_FILTER, .filter = filter};

    if (result >= 0)
        result = tui->history ? output_ask(&tui->output, request, error)
                              : playhead_set_filter(&tui->playhead, filter, error);
    filter_deinit(result < 0 ? filter : &tui->filter);
    if (result < 0)
        return result;
    tui->filter = *filter;
    // A paused screen would not show the change.
    if (tui->history && tui->playhead.position.paused)
        return playhead_toggle_pause(&tui->playhead, error);
    return 0;
}

static bool is_blank(const char *text)
{
    return !text[strspn(text, " ")];
}

static int filter_pids(struct tui *tui, const char *typed, struct error *error)
{
    struct filter filter = {0};

    filter_copy(&filter, &tui->filter);
    filter.pids.count = 0;
    filter.tids.count = 0;
    return change_filter(tui, &filter,
                         is_blank(typed) ? 0 : value_parse_pids(typed, &filter, error), error);
}

static int filter_cgroup(struct tui *tui, const char *typed, struct error *error)
{
    struct filter filter = {0};

    filter_copy(&filter, &tui->filter);
    VECTOR_FOR_EACH (name, &filter.cgroups)
        free(*name);
    filter.cgroups.count = 0;
    if (!is_blank(typed))
        VECTOR_PUSH(&filter.cgroups, mem_strdup(typed));
    return change_filter(tui, &filter, 0, error);
}

// Kinds of filter intersect, so only a list of pids can take in one more process.
static int widen_filter(struct tui *tui, const char *pid, struct error *error)
{
    const struct filter *old = &tui->filter;
    bool listed = old->pids.count && !old->tids.count && !old->cgroups.count && !old->user;
    struct filter filter = {0};

    if (listed)
        filter_copy(&filter, old);

    int result =
        change_filter(tui, &filter, listed ? value_parse_pids(pid, &filter, error) : 0, error);
    if (result >= 0)
        ui_say(tui->ui, STYLE_PLAIN,
               listed ? "The filter now includes pid %s."
                      : "The filter is cleared, to include pid %s.",
               pid);
    return result;
}

static int set_delay(struct tui *tui, const char *typed, struct error *error)
{
    uint64_t *delay_ns = &tui->playhead.position.delay_ns;
    int result = value_parse_delay(typed, delay_ns, error);

    if (result < 0)
        return result;
    if (tui->history)
        result =
            output_ask(&tui->output,
                       (struct producer_request){PRODUCER_SET_DELAY, .delay_ns = *delay_ns}, error);
    else
        ui_say(tui->ui, STYLE_PLAIN, "Space plays an interval every %s.",
               amount_duration(*delay_ns).text);
    tui->next_step_ns = clock_now_ns() + *delay_ns;
    return result;
}

static int toggle_sampling(struct tui *tui, struct request request, struct error *error)
{
    uint32_t hz = tui->options.sample_hz;
    bool was_on = (hz > 0) != tui->sampling_toggled;
    const struct producer_request sampling = {
        PRODUCER_SET_SAMPLING,
        .sampling = {was_on ? 0 : hz ?: SAMPLING_DEFAULT_HZ, request.subject.cgroup_id,
                     request.subject.pid, request.subject.tid}};

    if (!tui->history)
        return error_set(error, -EINVAL, "a snapshot cannot be sampled; record it with -F HZ");

    int result = output_ask(&tui->output, sampling, error);
    if (result < 0)
        return result;
    tui->sampling_toggled = !tui->sampling_toggled;
    ui_say(tui->ui, STYLE_PLAIN, "%s",
           was_on ? "Sampling is off."
                  : "Sampling is on: r shows the hot functions, and F ends it.");
    return 0;
}

static int write_save(void *argument, struct error *error)
{
    struct save *save = argument;

    return outputs_save(&save->options, save->path, save->source, error);
}

static void end_save(struct tui *tui, struct save *save, int result)
{
    if (result < 0) {
        tui->save_error = save->task.error;
        tui->save_failed_ns = clock_now_ns();
        ui_say(tui->ui, STYLE_ALARM, "%s", tui->save_error.message);
    } else if (tui->terminal) {
        ui_say(tui->ui, STYLE_RUN, "Saved %s", save->path);
    } else {
        message_print("saved %s", save->path);
    }
    if (save->source && tui->history)
        save->source->ops->destroy(save->source);
    free(save->path);
    *save = (struct save){0};
}

void tui_start_saves(struct tui *tui)
{
    const struct source *visible = &tui->playhead.visible;

    FOR_EACH (save, tui->saves, TUI_MAX_SAVES) {
        if (!save->path || save->source)
            continue;
        save->source = history_copy(tui->history, visible->ops->range(visible).first);

        int result = task_start(&save->task, "perftop-save", &save->task.error);
        if (result < 0)
            end_save(tui, save, result);
    }
}

void tui_finish_save(struct tui *tui, struct save *save)
{
    if (task_wait(&save->task, tui->signal_fd))
        end_save(tui, save, save->task.result);
    else
        message_print("%.300s takes no data, and is left incomplete", save->path);
}

// NULL if too many are under way.
static struct save *add_save(struct tui *tui, const char *path)
{
    const struct table_options *table = &tui->options.table;

    FOR_EACH (save, tui->saves, TUI_MAX_SAVES) {
        if (save->path)
            continue;
        *save = (struct save){.path = mem_strdup(path),
                              .options = {.threads = table->threads,
                                          .group = table->group,
                                          .sort = table->sort,
                                          .columns = table->columns,
                                          .stacks = tui->options.stacks},
                              .task = {.run = write_save, .argument = save, .target_fd = -1}};
        return save;
    }
    return NULL;
}

// Only one thread may read a snapshot, and nothing is being collected that this could hold up.
static void save_snapshot_range(struct tui *tui, struct save *save)
{
    save->source = &tui->playhead.visible;
    tui->snapshot_range->copying = true;
    end_save(tui, save, write_save(save, &save->task.error));
    tui->snapshot_range->copying = false;
}

static int request_save_at(struct tui *tui, const char *path, bool confirmed, struct error *error)
{
    struct stat existing;
    int result = tui->snapshot_range ? snapshot_range_check_output(tui->snapshot_range, path, error)
                                     : outputs_check_other(tui->options.outputs, path, error);

    if (result < 0)
        return result;
    if (!lstat(path, &existing) && !confirmed) {
        ui_say(tui->ui, STYLE_WARNING, "That file exists. Enter replaces it, and Esc keeps it.");
        ui_confirm(tui->ui, ACTION_SAVE);
        return 0;
    }

    struct save *save = add_save(tui, path);
    if (!save)
        return error_set(error, -EBUSY, "%d saves are still being written; wait for one of them",
                         TUI_MAX_SAVES);
    if (tui->snapshot_range) {
        save_snapshot_range(tui, save);
    } else {
        ui_say(tui->ui, STYLE_PLAIN, "Saving...");
        // If the run has ended meanwhile, its end starts the save.
        output_ask(&tui->output, (struct producer_request){.action = PRODUCER_COMPLETE}, NULL);
    }
    return 0;
}

static int request_save(struct tui *tui, struct request request, struct error *error)
{
    if (is_blank(request.text))
        return error_set(error, -EINVAL, "nothing was saved; press w and give a name");

    char *path = value_path(request.text);
    int result = request_save_at(tui, path, request.confirmed, error);

    free(path);
    return result;
}

static int dispatch(struct tui *tui, struct request request, struct error *error)
{
    if (request.seeks)
        return playhead_seek(&tui->playhead, request.index, error);
    switch (request.action) {
    case ACTION_FILTER_PIDS:
        return filter_pids(tui, request.text, error);
    case ACTION_FILTER_CGROUP:
        return filter_cgroup(tui, request.text, error);
    case ACTION_WIDEN:
        return widen_filter(tui, request.text, error);
    case ACTION_DELAY:
        return set_delay(tui, request.text, error);
    case ACTION_SAMPLE:
        return toggle_sampling(tui, request, error);
    case ACTION_SAVE:
        return request_save(tui, request, error);
    case ACTION_PAUSE:
        tui->next_step_ns = clock_now_ns() + tui->playhead.position.delay_ns;
        return playhead_toggle_pause(&tui->playhead, error);
    case ACTION_EARLIER:
        return playhead_step(&tui->playhead, -1, error);
    case ACTION_LATER:
        return playhead_step(&tui->playhead, 1, error);
    case ACTION_MUCH_EARLIER:
        return playhead_leap(&tui->playhead, -1, error);
    case ACTION_MUCH_LATER:
        return playhead_leap(&tui->playhead, 1, error);
    case ACTION_EARLIEST:
        return playhead_seek(&tui->playhead, 0, error);
    case ACTION_LATEST:
        return playhead_follow(&tui->playhead, error);
    case ACTION_TOTAL:
        return playhead_toggle_total(&tui->playhead, error);
    case ACTION_REDRAW:
        terminal_invalidate(tui->terminal);
        return 0;
    case ACTION_QUIT:
        tui->quitting = true;
        return 0;
    default:
        return 0;
    }
}

void tui_carry_out(struct tui *tui, struct request request)
{
    struct error error;

    if (dispatch(tui, request, &error) < 0)
        ui_say(tui->ui, STYLE_ALARM, "%s", error.message);
}

// SPDX-License-Identifier: GPL-2.0-or-later
// Carries out what the screen asks for.
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "cmd/excerpt.h"
#include "cmd/message.h"
#include "cmd/outputs.h"
#include "cmd/privilege.h"
#include "cmd/tui_state.h"
#include "cmd/values.h"

// Takes over the filter if it is accepted, and frees it if not.
static int change_filter(struct tui *tui, struct filter *filter, int result, struct error *error)
{
    if (result >= 0)
        result = tui->live ? live_set_filter(tui->live, filter, error)
                           : viewpoint_set_filter(&tui->viewpoint, filter, error);
    filter_deinit(result < 0 ? filter : &tui->filter);
    if (result < 0)
        return result;
    tui->filter = *filter;
    // A paused screen would not show the change.
    if (tui->live && tui->viewpoint.position.paused)
        return viewpoint_toggle_pause(&tui->viewpoint, error);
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
    uint64_t *delay_ns = &tui->viewpoint.position.delay_ns;
    int result = value_parse_delay(typed, delay_ns, error);

    if (result < 0)
        return result;
    if (tui->live)
        live_set_delay(tui->live, *delay_ns);
    else
        ui_say(tui->ui, STYLE_PLAIN, "Space plays an interval every %s.",
               amount_duration(*delay_ns).text);
    tui->next_step_ns = clock_now_ns() + *delay_ns;
    return 0;
}

static int toggle_sampling(struct tui *tui, struct request request, struct error *error)
{
    const struct tui_options *options = tui->options;
    bool was_on = (options->sample_hz > 0) != tui->sampling_toggled;
    const struct sampler_options sampling = {
        .hz = was_on ? 0 : options->sample_hz ?: SAMPLING_DEFAULT_HZ,
        .graph = options->call_graph,
        .choice = {request.subject.cgroup_id, request.subject.pid, request.subject.tid},
        .diagnostics = tui->options->verbose ? message_diagnostics(true) : NULL,
    };

    if (!tui->live)
        return error_set(error, -EINVAL, "a snapshot cannot be sampled; record it with -F HZ");

    privilege_raise();
    int result = live_set_sampling(tui->live, &sampling, error);
    privilege_lower();
    if (result < 0)
        return result;
    tui->sampling_toggled = !tui->sampling_toggled;
    ui_say(tui->ui, STYLE_PLAIN, "%s",
           was_on ? "Sampling is off."
                  : "Sampling is on: r shows the hot functions, and F ends it.");
    return 0;
}

static void save_as(struct tui *tui, const char *name)
{
    const struct table_options *table = &tui->options->table;
    const struct options options = {.threads = table->threads,
                                    .group = table->group,
                                    .sort = table->sort,
                                    .columns = table->columns,
                                    .stacks = tui->options->stacks};
    struct error error;

    if (tui->excerpt)
        tui->excerpt->copying = true;

    int result = outputs_save(&options, name, &tui->viewpoint.visible, &error);

    if (tui->excerpt)
        tui->excerpt->copying = false;
    if (result < 0) {
        tui->save_error = error;
        tui->save_failed_ns = clock_now_ns();
        ui_say(tui->ui, STYLE_ALARM, "%s", error.message);
    } else if (tui->terminal) {
        ui_say(tui->ui, STYLE_RUN, "Saved %s", name);
    } else {
        message_print("saved %s", name);
    }
}

void tui_save(struct tui *tui)
{
    VECTOR_FOR_EACH (name, &tui->unsaved) {
        save_as(tui, *name);
        free(*name);
    }
    VECTOR_FREE(&tui->unsaved);
}

static int request_save_at(struct tui *tui, const char *path, bool confirmed, struct error *error)
{
    struct stat existing;
    int result = tui->excerpt ? excerpt_check_output(tui->excerpt, path, error)
                              : outputs_check_other(tui->options->outputs, path, error);

    if (result < 0)
        return result;
    if (!lstat(path, &existing) && !confirmed) {
        ui_say(tui->ui, STYLE_WARNING, "That file exists. Enter replaces it, and Esc keeps it.");
        ui_confirm(tui->ui, ACTION_SAVE);
        return 0;
    }
    VECTOR_PUSH(&tui->unsaved, mem_strdup(path));
    if (tui->live) {
        ui_say(tui->ui, STYLE_PLAIN, "Saving...");
        live_complete(tui->live);
    } else {
        tui_save(tui);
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
        return viewpoint_seek(&tui->viewpoint, request.index, error);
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
        tui->next_step_ns = clock_now_ns() + tui->viewpoint.position.delay_ns;
        return viewpoint_toggle_pause(&tui->viewpoint, error);
    case ACTION_EARLIER:
        return viewpoint_step(&tui->viewpoint, -1, error);
    case ACTION_LATER:
        return viewpoint_step(&tui->viewpoint, 1, error);
    case ACTION_MUCH_EARLIER:
        return viewpoint_leap(&tui->viewpoint, -1, error);
    case ACTION_MUCH_LATER:
        return viewpoint_leap(&tui->viewpoint, 1, error);
    case ACTION_EARLIEST:
        return viewpoint_seek(&tui->viewpoint, 0, error);
    case ACTION_LATEST:
        return viewpoint_follow(&tui->viewpoint, error);
    case ACTION_TOTAL:
        return viewpoint_toggle_total(&tui->viewpoint, error);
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

// SPDX-License-Identifier: GPL-2.0-or-later
#include "ui/app/controller.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "options/parse.h"
#include "process/message.h"
#include "run/file_set.h"
#include "run/snapshot_range.h"
#include "snapshot/history.h"

#define PATH_PATIENCE_MS 2000

// Takes over the filter if it is accepted, and frees it if not.
static int change_filter(struct controller *controller, struct filter *filter, int result,
                         struct error *error)
{
    const struct producer_request request = {PRODUCER_SET_FILTER, .filter = filter};

    if (result >= 0)
        result = controller->history ? output_ask(&controller->output, request, error)
                                     : playhead_set_filter(&controller->playhead, filter, error);
    filter_deinit(result < 0 ? filter : &controller->filter);
    if (result < 0)
        return result;
    controller->filter = *filter;
    // A paused screen would not show the change.
    if (controller->history && controller->playhead.position.paused)
        return playhead_toggle_pause(&controller->playhead, error);
    return 0;
}

static bool is_blank(const char *text)
{
    return !text[strspn(text, " ")];
}

static int filter_pids(struct controller *controller, const char *typed, struct error *error)
{
    struct filter filter = {0};

    filter_copy(&filter, &controller->filter);
    VECTOR_FOR_EACH (name, &filter.names)
        free(*name);
    filter.names.count = 0;
    filter.pids.count = 0;
    filter.tids.count = 0;
    return change_filter(controller, &filter,
                         is_blank(typed) ? 0 : parse_pids(typed, &filter, error), error);
}

static int filter_cgroup(struct controller *controller, const char *typed, struct error *error)
{
    struct filter filter = {0};

    filter_copy(&filter, &controller->filter);
    VECTOR_FOR_EACH (name, &filter.cgroups)
        free(*name);
    filter.cgroups.count = 0;
    if (!is_blank(typed))
        VECTOR_PUSH(&filter.cgroups, mem_strdup(typed));
    return change_filter(controller, &filter, 0, error);
}

static int filter_user(struct controller *controller, const char *typed, struct error *error)
{
    struct filter filter = {0};

    filter_copy(&filter, &controller->filter);
    free(filter.user);
    filter.user = is_blank(typed) ? NULL : mem_strdup(typed);
    return change_filter(controller, &filter, 0, error);
}

static int control_process(struct controller *controller, struct ui_request request,
                           struct error *error)
{
    bool is_signal = request.action == ACTION_SIGNAL;
    int result = (is_signal ? control_signal : control_renice)(request.target, request.text, error);

    if (!result)
        ui_say(controller->ui, STYLE_PLAIN,
               is_signal ? "Sent %.20s to %d." : "Added %.20s to the nice of %d, within -20 to 19.",
               request.text, request.target.tid ?: request.target.pid);
    return result;
}

// Kinds of filter intersect, so only a plain list of pids can be extended. Any other is cleared.
static int widen_filter(struct controller *controller, const char *pid, struct error *error)
{
    const struct filter *old = &controller->filter;
    bool listed =
        filter_has_processes(old) && !old->tids.count && !old->cgroups.count && !old->user;
    struct filter filter = {0};

    if (listed)
        filter_copy(&filter, old);

    int result =
        change_filter(controller, &filter, listed ? parse_pids(pid, &filter, error) : 0, error);
    if (result >= 0)
        ui_say(controller->ui, STYLE_PLAIN,
               listed ? "The filter now includes pid %s."
                      : "The filter is cleared, to include pid %s.",
               pid);
    return result;
}

static int set_delay(struct controller *controller, const char *typed, struct error *error)
{
    uint64_t *delay_ns = &controller->playhead.position.delay_ns;
    int result = parse_delay(typed, delay_ns, error);

    if (result < 0)
        return result;
    if (controller->history)
        result =
            output_ask(&controller->output,
                       (struct producer_request){PRODUCER_SET_DELAY, .delay_ns = *delay_ns}, error);
    else
        ui_say(controller->ui, STYLE_PLAIN, "Space plays an interval every %s.",
               amount_duration(*delay_ns).text);
    controller->next_step_ns = clock_now_ns() + *delay_ns;
    return result;
}

static int toggle_sampling(struct controller *controller, struct ui_request request,
                           struct error *error)
{
    uint32_t hz = controller->options->sample_hz;
    bool was_on = (hz > 0) != controller->sampling_toggled;
    const struct producer_request sampling = {
        PRODUCER_SET_SAMPLING,
        .sampling = {was_on ? 0 : hz ?: SAMPLING_DEFAULT_HZ, request.subject.cgroup_id,
                     request.subject.pid, request.subject.tid}};

    if (!controller->history)
        return error_set(error, -EINVAL, "a snapshot cannot be sampled; record it with -F HZ");

    int result = output_ask(&controller->output, sampling, error);
    if (result < 0)
        return result;
    controller->sampling_toggled = !controller->sampling_toggled;
    ui_say(controller->ui, STYLE_PLAIN, "%s",
           was_on ? "Sampling is off."
                  : "Sampling is on: r shows the hot functions, and F ends it.");
    return 0;
}

static int write_save(void *argument, struct error *error)
{
    struct save *save = argument;

    return file_set_save(save->options, save->is_live, save->path, save->source, error);
}

static void end_save(struct controller *controller, struct save *save, int result)
{
    if (result < 0) {
        controller->save_error = save->job.error;
        controller->save_failed_ns = clock_now_ns();
        ui_say(controller->ui, STYLE_ALARM, "%s", controller->save_error.message);
    } else if (controller->terminal) {
        ui_say(controller->ui, STYLE_PLAIN, "Saved %s", save->path);
    } else {
        message_print("saved %s", save->path);
    }
    if (save->source && controller->history)
        save->source->ops->destroy(save->source);
    free(save->path);
    *save = (struct save){0};
}

void controller_start_saves(struct controller *controller)
{
    const struct source *visible = &controller->playhead.visible;

    FOR_EACH (save, controller->saves, MAX_SAVES) {
        if (!save->path || save->source)
            continue;
        save->source = history_copy(controller->history, visible->ops->range(visible).first);

        int result = job_thread_start(&save->job, "perftop-save", &save->job.error);
        if (result < 0)
            end_save(controller, save, result);
    }
}

void controller_finish_save(struct controller *controller, struct save *save)
{
    if (job_thread_wait(&save->job, controller->signal_fd))
        end_save(controller, save, save->job.result);
    else
        message_print("%.300s takes no data, and is left incomplete", save->path);
}

// NULL if too many are under way.
static struct save *add_save(struct controller *controller, const char *path)
{
    FOR_EACH (save, controller->saves, MAX_SAVES) {
        if (save->path)
            continue;
        *save = (struct save){.path = mem_strdup(path),
                              .options = controller->options,
                              .is_live = !controller->snapshot,
                              .job = {.run = write_save, .argument = save, .target_fd = -1}};
        return save;
    }
    return NULL;
}

// Written on the screen's thread: only one thread may read a snapshot, and there is no collection
// that this could hold up.
static void save_snapshot(struct controller *controller, struct save *save)
{
    struct snapshot_range copy = snapshot_range_for_copy(*controller->snapshot);
    struct playhead borrowed = controller->playhead; // for its range and its filter

    borrowed.source = &copy.source;
    save->source = &borrowed.visible;
    end_save(controller, save, write_save(save, &save->job.error));
}

// Returns whether the file exists.
static int probe_path(void *path, struct error *error)
{
    struct stat status;

    (void)error;
    return !lstat(path, &status);
}

// Returns the probe's result, and frees it. One that has not returned in time is left to its
// thread.
static int finish_probe(struct job_thread *probe, int patience_ms)
{
    struct pollfd done = {.fd = job_thread_fd(probe), .events = POLLIN};

    if (done.fd >= 0 && TEMP_FAILURE_RETRY(poll(&done, 1, patience_ms)) != 1)
        return -ETIMEDOUT;

    int result = done.fd >= 0 ? job_thread_join(probe) : 0;
    free(probe->argument);
    free(probe);
    return result;
}

// As probe_path(), or a negative errno. A mount that hangs must not take the screen with it.
static int path_exists(struct controller *controller, const char *path, struct error *error)
{
    struct job_thread *probe = NEW(struct job_thread);

    *probe = (struct job_thread){probe_path, mem_strdup(path), .target_fd = -1};

    int failure = job_thread_start(probe, "perftop-save", error);
    int result = finish_probe(probe, PATH_PATIENCE_MS);

    if (result != -ETIMEDOUT)
        return failure ?: result;
    VECTOR_PUSH(&controller->overdue_probes, probe);
    return error_set(error, result,
                     "the file system of %.300s does not answer; choose another place", path);
}

static int request_save_at(struct controller *controller, const char *path, bool confirmed,
                           struct error *error)
{
    int exists = path_exists(controller, path, error);

    if (exists < 0)
        return exists;

    int result = controller->snapshot
                     ? snapshot_range_check_output(controller->snapshot, path, error)
                     : file_set_check_other(controller->files, path, error);

    if (result < 0)
        return result;
    if (exists && !confirmed) {
        ui_say(controller->ui, STYLE_WARNING,
               "That file exists. Enter replaces it, and Esc keeps it.");
        ui_confirm(controller->ui, ACTION_SAVE);
        return 0;
    }

    struct save *save = add_save(controller, path);
    if (!save)
        return error_set(error, -EBUSY, "%d saves are still being written; wait for one of them",
                         MAX_SAVES);
    if (controller->snapshot) {
        save_snapshot(controller, save);
    } else {
        ui_say(controller->ui, STYLE_PLAIN, "Saving...");
        // If the run has ended meanwhile, its end starts the save.
        output_ask(&controller->output, (struct producer_request){.action = PRODUCER_COMPLETE},
                   NULL);
    }
    return 0;
}

static int request_save(struct controller *controller, struct ui_request request,
                        struct error *error)
{
    if (is_blank(request.text))
        return error_set(error, -EINVAL, "nothing was saved; press w and give a name");

    char *path = parse_path(request.text);
    int result = request_save_at(controller, path, request.confirmed, error);

    free(path);
    return result;
}

static int dispatch(struct controller *controller, struct ui_request request, struct error *error)
{
    if (request.seeks)
        return playhead_seek(&controller->playhead, request.index, error);
    switch (request.action) {
    case ACTION_FILTER_PIDS:
        return filter_pids(controller, request.text, error);
    case ACTION_FILTER_CGROUP:
        return filter_cgroup(controller, request.text, error);
    case ACTION_FILTER_USER:
        return filter_user(controller, request.text, error);
    case ACTION_SIGNAL:
    case ACTION_NICER:
        return control_process(controller, request, error);
    case ACTION_WIDEN:
        return widen_filter(controller, request.text, error);
    case ACTION_DELAY:
        return set_delay(controller, request.text, error);
    case ACTION_SAMPLE:
        return toggle_sampling(controller, request, error);
    case ACTION_SAVE:
        return request_save(controller, request, error);
    case ACTION_PAUSE:
        controller->next_step_ns = clock_now_ns() + controller->playhead.position.delay_ns;
        return playhead_toggle_pause(&controller->playhead, error);
    case ACTION_EARLIER:
        return playhead_step(&controller->playhead, -1, error);
    case ACTION_LATER:
        return playhead_step(&controller->playhead, 1, error);
    case ACTION_MUCH_EARLIER:
        return playhead_leap(&controller->playhead, -1, error);
    case ACTION_MUCH_LATER:
        return playhead_leap(&controller->playhead, 1, error);
    case ACTION_EARLIEST:
        return playhead_seek(&controller->playhead, 0, error);
    case ACTION_LATEST:
        return playhead_follow(&controller->playhead, error);
    case ACTION_TOTAL:
        return playhead_toggle_total(&controller->playhead, error);
    case ACTION_REDRAW:
        terminal_invalidate(controller->terminal);
        return 0;
    case ACTION_QUIT:
        controller->quitting = true;
        return 0;
    default:
        return 0;
    }
}

void controller_carry_out(struct controller *controller, struct ui_request request)
{
    struct error error;

    if (dispatch(controller, request, &error) < 0)
        ui_say(controller->ui, STYLE_ALARM, "%s", error.message);
}

void controller_destroy(struct controller *controller)
{
    if (!controller)
        return;
    pthread_sigmask(SIG_SETMASK, &controller->usual_signals, NULL);
    if (controller->ui)
        ui_destroy(controller->ui);
    VECTOR_FOR_EACH (probe, &controller->overdue_probes)
        finish_probe(*probe, 0);
    VECTOR_FREE(&controller->overdue_probes);
    playhead_deinit(&controller->playhead);
    filter_deinit(&controller->filter);
    free(controller->remembered.path);
    interval_unref(controller->total);
    history_destroy(controller->history);
    free(controller);
}

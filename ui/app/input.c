// SPDX-License-Identifier: GPL-2.0-or-later
// What each key and click does.
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "analysis/cause_tree.h"
#include "base/clock.h"
#include "present/stall_words.h"
#include "ui/app/arrange.h"
#include "ui/views/annotate.h"
#include "ui/views/follow.h"
#include "ui/views/goroutines.h"

#define WHEEL_ROWS 3

static void move_rows(struct ui *ui, int rows)
{
    view_move(ui_view(ui), rows);
}

static void move_pages(struct ui *ui, int pages)
{
    move_rows(ui, pages * MAX(1, ui_view(ui)->body.height - 1));
}

static void open_as(struct ui *ui, const struct view_type *type)
{
    ui->tabs[ui->tab].view = view_open(ui_view(ui), type);
}

static void arrive(struct ui *ui, struct followed followed)
{
    if (followed.view)
        ui->tabs[ui->tab].view = followed.view;
    if (followed.words.text[0])
        ui_say(ui, followed.view ? STYLE_PLAIN : STYLE_WARNING, "%s", followed.words.text);
}

static void show_tab(struct ui *ui, const struct view_type *type)
{
    FOR_EACH (tab, ui->tabs, ui->tab_count)
        if (tab->type == type)
            ui->tab = tab - ui->tabs;
}

// Shows the processes of the interval that has the stall's middle, with that of the row selected.
static struct ui_request go_to_stall(struct ui *ui, const struct row *row)
{
    const struct timeline *timeline = &ui->scene.position.timeline;
    const struct stall *stall = row->stall;
    uint64_t middle_ns = stall->start_realtime_ns + stall->victim.ns / 2;
    struct ui_request request = {.seeks = true};

    if (!timeline_find_moment(timeline, middle_ns, &request.index) ||
        (request.index && request.index == timeline->range.first &&
         !ui->scene.position.file_name)) {
        ui_say(ui, STYLE_WARNING, "That moment is no longer in memory; --when-stalled keeps such.");
        return (struct ui_request){0};
    }
    ui_say(ui, STYLE_PLAIN, "%s, for %s: %s. %s goes back to the stalls.",
           stall_clock(stall, false).text, stall_length(stall).text, row->name,
           action_keys(ACTION_STALLS, 1).text);
    view_move(ui_view(ui), 0);
    show_tab(ui, &view_processes);

    struct tab *tab = &ui->tabs[ui->tab];
    while (tab->view->outer)
        tab->view = view_close(tab->view);
    tab->view->selected_key =
        ui->scene.table.threads ? row->link->thread_serial : row->link->process_serial;
    tab->view->pinned = true;
    view_invalidate(tab->view);
    return request;
}

static struct ui_request open_row(struct ui *ui)
{
    const struct view *view = ui_view(ui);
    const struct row *row = view_selection(view);
    const struct view_type *inner = row && view->type->inner ? view->type->inner(row) : NULL;

    if (inner)
        open_as(ui, inner);
    else if (row && view->type == &view_causes)
        arrive(ui, follow_open_cause(ui_view(ui), &ui->scene));
    else if (view->type == &view_columns)
        arrange_toggle_column(ui);
    else if (!row || !row->stall)
        ui_say(ui, STYLE_WARNING, "There is nothing inside this. Esc goes back.");
    return row && row->stall ? go_to_stall(ui, row) : (struct ui_request){0};
}

static void open_detail(struct ui *ui, const struct view_type *type)
{
    const struct view *view = ui_view(ui);

    if (view->type->shows_waits && view_selection(view))
        open_as(ui, type);
    else if (view->type != type)
        ui_say(ui, STYLE_WARNING, "That needs a process, a thread or a cgroup to be selected.");
}

static void open_stacks(struct ui *ui)
{
    const struct row *row = view_selection(ui_view(ui));

    if (row && row->stall)
        arrive(ui, follow_open_stall(ui_view(ui)));
    else
        open_detail(ui, &view_stacks);
}

// Lengths are kept by thread and not by stack, so a list of stacks opens those of all its threads.
static void open_goroutines(struct ui *ui)
{
    struct view *view = ui_view(ui);
    const struct row *row = view->type->shows_waits ? view_selection(view) : NULL;
    const struct goroutine_group *first;

    if (row && row->process && process_goroutines(row->interval, row->process, &first)) {
        open_as(ui, &view_goroutines);
        ui_view(ui)->scope = (struct scope){.process_serial = row->process->serial};
    } else if (view->type != &view_goroutines) {
        ui_say(ui, STYLE_WARNING, "Select a living Go process to see its goroutines.");
    }
}

static void open_latency(struct ui *ui)
{
    struct view *view = ui_view(ui);

    if (view->type == &view_stacks)
        ui->tabs[ui->tab].view = view_above(view, &view_latency);
    else
        open_detail(ui, &view_latency);
}

static void follow(struct ui *ui)
{
    arrive(ui, follow_wait(ui_view(ui), &ui->scene));
}

static void show_causes(struct ui *ui)
{
    show_tab(ui, &view_causes);
}

static void show_stalls(struct ui *ui)
{
    show_tab(ui, &view_stalls);
}

static struct ui_request seek_spike(struct ui *ui, int direction)
{
    struct ui_request request = {0};

    request.seeks = timeline_find_spike(&ui->scene.position, direction, &request.index);
    if (request.seeks)
        ui_view(ui)->pinned = false;
    else
        ui_say(ui, STYLE_WARNING, "The timeline has no %s spike; %s looks %s.",
               direction > 0 ? "later" : "earlier",
               action_keys(direction > 0 ? ACTION_PREVIOUS_SPIKE : ACTION_NEXT_SPIKE, 1).text,
               direction > 0 ? "back" : "ahead");
    return request;
}

static struct ui_request seek_next_spike(struct ui *ui)
{
    return seek_spike(ui, 1);
}

static struct ui_request seek_previous_spike(struct ui *ui)
{
    return seek_spike(ui, -1);
}

static struct ui_request widen(struct ui *ui)
{
    struct view *view = ui_view(ui);

    if (!view->unwatched_pid) {
        ui_say(ui, STYLE_WARNING, "+ widens the filter after o has led outside it.");
        return (struct ui_request){0};
    }
    ui->widened_pid = amount_exact(view->unwatched_pid);
    view->unwatched_pid = 0;
    view_invalidate(view);
    return (struct ui_request){.action = ACTION_WIDEN, .text = ui->widened_pid.text};
}

static void open_flame(struct ui *ui)
{
    if (ui_view(ui)->type != &view_help)
        ui->tabs[ui->tab].view = view_open_subject(ui_view(ui), &view_flame);
}

static void open_hot(struct ui *ui)
{
    struct view *view = ui_view(ui);

    if (view->type == &view_help || view->type == &view_hot)
        return;
    ui->tabs[ui->tab].view = view_open_subject(view, &view_hot);
}

static void open_annotation(struct ui *ui, const char *function)
{
    const struct interval *interval = ui->scene.interval;
    uint64_t serial = ui_focus(ui);
    pid_t pid = 0;

    FOR_EACH (process, interval ? interval->processes : NULL, interval->process_count)
        if (process->serial == serial)
            pid = process->pid;
    if (function[0])
        ui->tabs[ui->tab].view = annotate_open(ui->tabs[ui->tab].view, function, pid);
}

// Without a selected function, it offers a stack's frames or asks for a name.
static void annotate_selection(struct ui *ui)
{
    struct view *view = ui_view(ui);
    const struct row *row = view_selection(view);
    const char *function = view->type->function ? view->type->function(view) : NULL;
    struct cause cause = row && row->wait ? row->wait->cause : (struct cause){0};

    if (view->type == &view_frames)
        cause = view->cause;
    if (ui->scene.position.file_name) {
        ui_say(ui, STYLE_WARNING, "Annotation is live only: a snapshot holds no code.");
    } else if (function) {
        open_annotation(ui, function);
    } else if (stack_depth(cause.stack)) {
        ui->tabs[ui->tab].view = annotate_choose_frame(view, &cause);
    } else {
        prompt_init(&ui->prompt, "Annotate the function", "");
        ui->asking = ACTION_ANNOTATE;
    }
}

static struct ui_request sample(struct ui *ui)
{
    struct scope_walk walk = {.interval = ui->scene.interval, .scope = view_subject(ui_view(ui))};
    struct ui_request request = {.action = ACTION_SAMPLE};

    if ((walk.scope.process_serial || walk.scope.thread_serial) && scope_next(&walk)) {
        request.subject.pid = walk.process->pid;
        request.subject.tid = walk.scope.thread_serial ? walk.thread->tid : 0;
    } else {
        request.subject.cgroup_id = walk.scope.cgroup_id;
    }
    return request;
}

static void set_search(struct view *view, const char *text)
{
    snprintf(view->search, sizeof(view->search), "%.255s", text);
    view_invalidate(view);
}

static void go_back(struct ui *ui)
{
    struct view *view = ui_view(ui);

    if (view->search[0])
        set_search(view, "");
    else if (view->outer)
        ui->tabs[ui->tab].view = view_close(view);
    else
        view->pinned = view->filled = false;
}

static bool close_help(struct ui *ui)
{
    struct tab *tab = &ui->tabs[ui->tab];

    if (tab->view->type != &view_help)
        return false;
    tab->view = view_close(tab->view);
    return true;
}

static void toggle_help(struct ui *ui)
{
    struct tab *tab = &ui->tabs[ui->tab];

    if (!close_help(ui)) {
        struct view *help = view_create(&view_help);

        help_explain_selection(help, ui_view(ui));
        help->outer = tab->view;
        tab->view = help;
    }
}

static void change_tab(struct ui *ui, int distance)
{
    close_help(ui);
    ui->tab = (size_t)((long)(ui->tab + ui->tab_count) + distance) % ui->tab_count;
}

static void ask_search(struct ui *ui)
{
    prompt_init(&ui->prompt, "Search", ui_view(ui)->search);
}

static void ask_pids(struct ui *ui)
{
    const struct row *row = view_selection(ui_view(ui));

    prompt_init(&ui->prompt, "Pid filter (empty for all)", "");
    if (row && row->process && row->process->pid)
        snprintf(ui->prompt.completion, PROMPT_SIZE, "%d", row->process->pid);
}

static void ask_cgroup(struct ui *ui)
{
    const struct row *row = view_selection(ui_view(ui));
    const char *path = row ? row_cgroup_path(row) : NULL;

    prompt_init(&ui->prompt, "Cgroup filter (empty for all)", "");
    if (path)
        snprintf(ui->prompt.completion, PROMPT_SIZE, "%s", path);
}

static void ask_user(struct ui *ui)
{
    const struct row *row = view_selection(ui_view(ui));

    prompt_init(&ui->prompt, "User filter (empty for all)", "");
    if (row && row->process)
        snprintf(ui->prompt.completion, PROMPT_SIZE, "%s", text_chars(row->process->user));
}

// A row of causes stands for the process that it begins with.
static const struct process *process_of(const struct row *row)
{
    if (row->process || !row->root_of)
        return row->folded || row->wait ? NULL : row->process;

    const struct chain_link *link = row->node ? row->node->link : row->root_of->root;
    FOR_EACH (process, row->interval->processes, row->interval->process_count)
        if (process->serial == link->process_serial)
            return process;
    return NULL;
}

// The question names the process, and the answer goes to that one wherever the rows move meanwhile.
static void ask_about_process(struct ui *ui, enum action action, const char *verb,
                              const char *offer)
{
    const struct row *row = view_selection(ui_view(ui));
    const struct process *process = row ? process_of(row) : NULL;
    bool is_of_thread = process && row->thread && action != ACTION_SIGNAL;

    if (ui->scene.position.file_name) {
        ui_say(ui, STYLE_WARNING, "That is for the live machine, and this is a snapshot.");
    } else if (!process || process->exited || !process->pid) {
        ui_say(ui, STYLE_WARNING, "Select one living process for that, in Processes.");
    } else {
        ui->target = (struct control_target){process->pid, is_of_thread ? row->thread->tid : 0,
                                             process->started_realtime_ns};
        snprintf(ui->question, sizeof(ui->question), "%s %.15s (%d)? Enter or Esc", verb,
                 text_chars(is_of_thread ? row->thread->comm : process->comm),
                 ui->target.tid ?: process->pid);
        prompt_init(&ui->prompt, ui->question, offer);
        ui->asking = action;
        ui->confirming = false;
    }
}

static void ask_signal(struct ui *ui)
{
    ask_about_process(ui, ACTION_SIGNAL, "Which signal to", "TERM");
}

static void ask_nice(struct ui *ui, int change)
{
    ask_about_process(ui, ACTION_NICER, "Add how much to the nice of", change > 0 ? "+1" : "-1");
}

static void show_cpus(struct ui *ui)
{
    show_tab(ui, &view_cpus);
}

static void ask_delay(struct ui *ui)
{
    char offer[32];

    snprintf(offer, sizeof(offer), "%g", (double)ui->scene.position.delay_ns / (double)NS_PER_S);
    prompt_init(&ui->prompt, "Delay in seconds", offer);
}

static void ask_file_name(struct ui *ui)
{
    char offer[64];

    snprintf(offer, sizeof(offer), "perftop-%s.ptop",
             amount_clock(clock_read_ns(CLOCK_REALTIME), "%Y%m%d-%H%M%S").text);
    prompt_init(&ui->prompt, "Save as", offer);
}

// An action that is not here is passed on as a request, and so is the answer to a question.
static const struct handler {
    void (*run)(struct ui *ui);
    void (*step)(struct ui *ui, int distance);
    void (*ask)(struct ui *ui);
    struct ui_request (*request)(struct ui *ui);
    int distance;
} handlers[ACTION_COUNT] = {
    [ACTION_UP] = {.step = move_rows, .distance = -1},
    [ACTION_DOWN] = {.step = move_rows, .distance = 1},
    [ACTION_PAGE_UP] = {.step = move_pages, .distance = -1},
    [ACTION_PAGE_DOWN] = {.step = move_pages, .distance = 1},
    [ACTION_FIRST] = {.step = move_rows, .distance = -INT_MAX},
    [ACTION_LAST] = {.step = move_rows, .distance = INT_MAX},
    [ACTION_OPEN] = {.request = open_row},
    [ACTION_BACK] = {.run = go_back},
    [ACTION_STACKS] = {.run = open_stacks},
    [ACTION_GOROUTINES] = {.run = open_goroutines},
    [ACTION_UNFOLD] = {.run = arrange_fold},
    [ACTION_CAUSES] = {.run = show_causes},
    [ACTION_STALLS] = {.run = show_stalls},
    [ACTION_NEXT_SPIKE] = {.request = seek_next_spike},
    [ACTION_PREVIOUS_SPIKE] = {.request = seek_previous_spike},
    [ACTION_FOLLOW] = {.run = follow},
    [ACTION_WIDEN] = {.request = widen},
    [ACTION_LATENCY] = {.run = open_latency},
    [ACTION_GROUP] = {.run = arrange_group},
    [ACTION_FLAME] = {.run = open_flame},
    [ACTION_SAMPLE] = {.request = sample},
    [ACTION_HOT] = {.run = open_hot},
    [ACTION_ANNOTATE] = {.run = annotate_selection},
    [ACTION_NEXT_VIEW] = {.step = change_tab, .distance = 1},
    [ACTION_PREVIOUS_VIEW] = {.step = change_tab, .distance = -1},
    [ACTION_SEARCH] = {.ask = ask_search},
    [ACTION_FILTER_PIDS] = {.ask = ask_pids},
    [ACTION_FILTER_CGROUP] = {.ask = ask_cgroup},
    [ACTION_FILTER_USER] = {.ask = ask_user},
    [ACTION_SORT_BY_RUN] = {.run = arrange_sort_by_run},
    [ACTION_SORT_BY_MEMORY] = {.run = arrange_sort_by_memory},
    [ACTION_TREE] = {.run = arrange_tree},
    [ACTION_CPUS] = {.run = show_cpus},
    [ACTION_COLUMNS] = {.run = arrange_columns},
    [ACTION_THEME] = {.run = arrange_theme},
    [ACTION_SIGNAL] = {.run = ask_signal},
    [ACTION_LESS_NICE] = {.step = ask_nice, .distance = -1},
    [ACTION_NICER] = {.step = ask_nice, .distance = 1},
    [ACTION_SORT_LEFT] = {.step = arrange_sort_next, .distance = -1},
    [ACTION_SORT_RIGHT] = {.step = arrange_sort_next, .distance = 1},
    [ACTION_REVERSE] = {.run = arrange_reverse},
    [ACTION_THREADS] = {.run = arrange_threads},
    [ACTION_KERNEL] = {.run = arrange_kernel},
    [ACTION_IDLE] = {.run = arrange_idle},
    [ACTION_DELAY] = {.ask = ask_delay},
    [ACTION_SAVE] = {.ask = ask_file_name},
    [ACTION_HELP] = {.run = toggle_help},
};

static struct ui_request act(struct ui *ui, enum action action)
{
    const struct handler *handler = &handlers[action];

    if (handler->request)
        return handler->request(ui);
    if (handler->run) {
        handler->run(ui);
    } else if (handler->step) {
        handler->step(ui, handler->distance);
    } else if (handler->ask) {
        handler->ask(ui);
        ui->asking = action;
        ui->confirming = false;
    } else {
        return (struct ui_request){.action = action};
    }
    return (struct ui_request){0};
}

// A search takes effect as it is typed, and the arrows move among its matches.
static void edit_search(struct ui *ui, int key)
{
    struct view *view = ui_view(ui);

    if (key == INPUT_ENTER) {
        view_move(view, 0);
    } else if (key == INPUT_ESCAPE) {
        set_search(view, "");
    } else if (prompt_edit(&ui->prompt, key)) {
        view->pinned = false;
        set_search(view, ui->prompt.text);
    } else if (key >= INPUT_UP && key <= INPUT_PAGE_DOWN) {
        act(ui, key_action(key));
    }
}

static struct ui_request answer(struct ui *ui, int key)
{
    enum action asking = ui->asking;

    if (key == INPUT_F10)
        return act(ui, key_action(key));
    if (key == INPUT_ENTER || key == INPUT_ESCAPE)
        ui->asking = ACTION_NONE;
    if (key == INPUT_ENTER && !ui->confirming)
        prompt_tidy(&ui->prompt);
    if (asking == ACTION_SEARCH)
        edit_search(ui, key);
    else if (key == INPUT_ENTER && asking == ACTION_ANNOTATE)
        open_annotation(ui, ui->prompt.text);
    else if (key == INPUT_ENTER)
        return (struct ui_request){asking, ui->prompt.text, .confirmed = ui->confirming,
                                   .target = ui->target};
    else if (prompt_edit(&ui->prompt, key))
        ui->confirming = false;
    return (struct ui_request){0};
}

// True if it asks to open the selected row.
static bool click(struct ui *ui, int x, int y)
{
    struct view *view = ui_view(ui);
    int line = y - view->body.top;

    FOR_EACH (tab, ui->tabs, ui->tab_count) {
        if (y == tab->place.y && x >= tab->place.x && x < tab->place.end) {
            change_tab(ui, (int)(tab - ui->tabs) - (int)ui->tab);
            return false;
        }
    }
    if (line == -1)
        arrange_sort_at(ui, x);
    if (line < 0 || line >= view->body.height || view->top + line >= view->rows.count ||
        view->type->is_text)
        return false;
    if (view->pinned && view->top + line == view->selected)
        return true;
    view_move(view, (long)(view->top + line) - (long)view->selected);
    return false;
}

struct ui_request ui_handle(struct ui *ui, struct input input)
{
    if (input.key == INPUT_RESIZE)
        return (struct ui_request){0};
    ui->message[0] = '\0';
    if (ui->asking)
        return answer(ui, input.key);

    struct ui_request seek = {.seeks = true};
    if (input.key == INPUT_CLICK &&
        timeline_find(&ui->scene.position.timeline, ui->timeline, input.x, input.y, &seek.index))
        return seek;

    struct view *view = ui_view(ui);
    if (view->type->handle && view->type->handle(view, input))
        return (struct ui_request){0};
    if (input.key == INPUT_CLICK && click(ui, input.x, input.y))
        return open_row(ui);
    if (input.key == INPUT_WHEEL_UP || input.key == INPUT_WHEEL_DOWN)
        move_rows(ui, input.key == INPUT_WHEEL_UP ? -WHEEL_ROWS : WHEEL_ROWS);
    if (input.key == ' ' && view->type == &view_columns)
        return open_row(ui);
    if (!key_action(input.key) && key_label(input.key).text[0])
        ui_say(ui, STYLE_WARNING, "%s does nothing here. ? lists the keys.",
               key_label(input.key).text);
    return act(ui, key_action(input.key));
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/columns.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"

#define MAX_NAME 256

static struct value number(uint64_t amount)
{
    return (struct value){.number = amount};
}

static struct value text(const char *chars)
{
    return (struct value){.text = chars};
}

// Rows that stand for many exited processes have the id 0.
static struct value get_pid(const struct row *row)
{
    return number(row->process && row->process->pid ? (uint64_t)row->process->pid : UNKNOWN);
}

static struct value get_tid(const struct row *row)
{
    if (!row->thread)
        return get_pid(row);
    return number(row->thread->tid ? (uint64_t)row->thread->tid : UNKNOWN);
}

static struct value get_user(const struct row *row)
{
    return text(row->process && row->process->user ? row->process->user->chars : NULL);
}

static struct value get_name(const struct row *row)
{
    return text(row->name);
}

static struct value get_state(const struct row *row)
{
    return number(row->state ? (unsigned char)row->state : UNKNOWN);
}

static struct value get_threads(const struct row *row)
{
    return number(row->thread_count);
}

static struct value get_cgroup(const struct row *row)
{
    return text(row_cgroup_path(row));
}

static struct value get_label(const struct row *row)
{
    return text(row->label);
}

static struct value get_command_line(const struct row *row)
{
    return text(row->process && row->process->command_line && !row->folded
                    ? row->process->command_line->chars
                    : NULL);
}

static struct value use_of(const struct row *row, uint64_t use, enum group_figure limit)
{
    return (struct value){.number = use, .limit = row->group ? row->group->of[limit] : UNKNOWN};
}

static struct value get_memory_use(const struct row *row)
{
    return use_of(row, row->group ? row->group->of[GROUP_MEMORY_BYTES] : UNKNOWN,
                  GROUP_MEMORY_LIMIT);
}

static struct value get_task_use(const struct row *row)
{
    return use_of(row, row->group ? row->group->of[GROUP_TASKS] : UNKNOWN, GROUP_TASK_LIMIT);
}

static struct value get_cpu_use(const struct row *row)
{
    struct value value = use_of(row, row->usage->run_ns, GROUP_CPU_LIMIT);

    value.limit = scale_rounded(value.limit, row->interval->elapsed_ns, NS_PER_S);
    return value;
}

static struct value get_rss(const struct row *row)
{
    return number(row->process ? row->process->rss_bytes : UNKNOWN);
}

static struct value get_time(const struct row *row)
{
    return number(row->usage ? row->usage->run_ns + row->usage->queued_ns : UNKNOWN);
}

static struct value get_run(const struct row *row)
{
    return number(row->usage ? row->usage->run_ns : UNKNOWN);
}

static struct value get_queued(const struct row *row)
{
    return number(row->usage ? row->usage->queued_ns : UNKNOWN);
}

static struct value get_blocked(const struct row *row)
{
    return number(row->usage ? row->usage->blocked_ns : UNKNOWN);
}

static struct value get_stalled(const struct row *row)
{
    return (struct value){.number = row->usage ? row->stalls.stalled_ns : UNKNOWN,
                          .estimated = stall_sum_is_estimate(&row->stalls) ||
                                       (row->interval->session->is_polled && row->usage &&
                                        row->usage->switches && row->usage->blocked_ns)};
}

// Deadlocks, then a lock's holder and kills, then stalled and queued time, then run time.
static struct value get_why(const struct row *row)
{
    const int rank_shift = 60;

    if (!row->usage)
        return number(UNKNOWN);

    uint64_t delayed_ns = row->stalls.stalled_ns + row->usage->queued_ns;
    bool delayed =
        time_matters(row->stalls.stalled_ns + row->stalls.queued_ns, row->interval->elapsed_ns);
    uint64_t rank = row->stalls.deadlocked                              ? 3
                    : row->holds || row->root_of || row_was_struck(row) ? 2
                                                                        : delayed;
    uint64_t ns = row->root_of ? row->root_of->stalled_ns
                  : delayed    ? delayed_ns
                               : row->usage->run_ns;

    ns = MIN(ns, (UINT64_C(1) << rank_shift) - 1);

    return (struct value){.text = row->why, .number = rank << rank_shift | ns};
}

static struct value get_switches(const struct row *row)
{
    return number(row->usage ? row->usage->switches : UNKNOWN);
}

static struct value get_event(const struct row *row, const unsigned *events)
{
    if (!row->usage)
        return number(UNKNOWN);
    return (struct value){.number = usage_count(row->usage, events[0]),
                          .estimated = usage_is_scaled(row->usage, events[0])};
}

static struct value divide_events(const struct row *row, const unsigned *events, uint64_t scale)
{
    struct value above = get_event(row, &events[0]);
    struct value below = get_event(row, &events[1]);

    return (struct value){.number = scale_rounded(above.number, scale, below.number),
                          .estimated = above.estimated || below.estimated};
}

static struct value get_event_ratio(const struct row *row, const unsigned *events)
{
    return divide_events(row, events, 1000);
}

static struct value get_event_percent(const struct row *row, const unsigned *events)
{
    return divide_events(row, events, 100000);
}

static struct value get_event_rate(const struct row *row, const unsigned *events)
{
    struct value value = get_event(row, events);

    value.number = scale_rounded(value.number, NS_PER_S, row->interval->elapsed_ns);
    return value;
}

static struct value get_event_per_ns(const struct row *row, const unsigned *events)
{
    struct value value = get_event(row, events);

    value.number = scale_rounded(value.number, 1000, get_run(row).number);
    return value;
}

static struct value get_cpu(const struct row *row)
{
    return number(row->cpu ? row->cpu->number : UNKNOWN);
}

static struct value get_busy(const struct row *row)
{
    return number(row->cpu ? row->cpu->busy_ns : UNKNOWN);
}

static struct value get_steal(const struct row *row)
{
    return number(row->cpu ? row->cpu->steal_ns : UNKNOWN);
}

// clang-format off
#define COLUMN(name_, title_, unit_, width_, keep_, get_, ...) \
    {.name = (name_), .title = (title_), .unit = (unit_), .width = (width_), .keep = (keep_), \
     .get = (get_), .help = __VA_ARGS__}
#define MISS_RATE(name_, title_, misses, all, what) \
    COLUMN(name_, title_, UNIT_MILLI, 6, 35, NULL, "misses, in percent of " what, \
           .derive = get_event_percent, .needs = {misses, all}, .phrase = "% of all " what)

static const struct column_type types[] = {
    COLUMN("pid", "PID", UNIT_ID, 7, 85, get_pid, "process id"),
    COLUMN("tid", "TID", UNIT_ID, 7, 86, get_tid, "thread id"),
    COLUMN("user", "USER", UNIT_TEXT, 8, 44, get_user, "effective user"),
    COLUMN("command", "COMMAND", UNIT_TEXT, 15, 99, get_name, "name of the process or thread"),
    COLUMN("state", "S", UNIT_LETTER, 1, 45, get_state, "state at the end, as in ps; X has exited"),
    COLUMN("threads", "THR", UNIT_COUNT, 4, 46, get_threads, "living threads"),
    COLUMN("cgroup", "CGROUP", UNIT_PATH, 12, 10, get_cgroup, "control group"),
    COLUMN("rss", "RSS", UNIT_BYTES, 5, 62, get_rss, "resident memory of the process"),
    COLUMN("time", "TIME", UNIT_SPLIT, 12, 60, get_time, "run, queued and blocked, in proportion"),
    COLUMN("run", "RUN%", UNIT_SHARE, 6, 90, get_run, "time on a CPU; 100 is one thread throughout"),
    COLUMN("queued", "QUEUE%", UNIT_SHARE, 6, 80, get_queued, "time ready to run, without a CPU"),
    COLUMN("blocked", "BLOCK%", UNIT_SHARE, 7, 42, get_blocked, "time asleep"),
    COLUMN("stalled", "STALL%", UNIT_SHARE, 6, 82, get_stalled, "time asleep that is not plain "
           "waiting for work; ~ if some is sampled or has no stack"),
    COLUMN("switches", "SWITCH", UNIT_COUNT, 6, 20, get_switches, "context switches in the span"),
    COLUMN("read", "READ/S", UNIT_BYTES, 6, 34, NULL, "bytes a second that it had read from storage",
           .derive = get_event_rate, .needs = {"read-bytes"}),
    COLUMN("write", "WRITE/S", UNIT_BYTES, 7, 34, NULL, "bytes a second that it wrote for storage",
           .derive = get_event_rate, .needs = {"write-bytes"}),
    COLUMN("ipc", "IPC", UNIT_MILLI, 5, 48, NULL, "instructions per cycle",
           .derive = get_event_ratio, .needs = {"instructions", "cycles"},
           .phrase = "insn per cycle"),
    COLUMN("ghz", "GHZ", UNIT_MILLI, 5, 28, NULL, "cycles per nanosecond of run time",
           .derive = get_event_per_ns, .needs = {"cycles"}, .phrase = "GHz"),
    MISS_RATE("cache-miss-rate", "CMISS%", "cache-misses", "cache-references", "cache refs"),
    MISS_RATE("branch-miss-rate", "BMISS%", "branch-misses", "branches", "branches"),
    MISS_RATE("l1d-miss-rate", "L1MISS%", "L1-dcache-load-misses", "L1-dcache-loads", "L1D loads"),
    MISS_RATE("llc-miss-rate", "LLMISS%", "LLC-load-misses", "LLC-loads", "LLC loads"),
    MISS_RATE("dtlb-miss-rate", "TLBMISS%", "dTLB-load-misses", "dTLB-loads", "dTLB loads"),
    COLUMN("why", "WHY", UNIT_WHY, 12, 92, get_why, "what holds it up the most; it sorts by "
           "deadlocks, roots of stalls, stalled and queued time, then run time"),
    COLUMN("cmdline", "CMDLINE", UNIT_TEXT, 24, 25, get_command_line, "the whole command line"),
    COLUMN("tree", "CGROUP", UNIT_TREE, 24, 99, get_name, "control group, with all below it",
           .view_only = true),
    COLUMN("label", "LABEL", UNIT_TEXT, 24, 65, get_label, "its systemd unit, container or pod",
           .view_only = true),
    COLUMN("memory-use", "MEM/MAX", UNIT_USE, 7, 81, get_memory_use, "a cgroup's memory, page cache "
           "included, and its limit", .use_unit = UNIT_BYTES, .view_only = true),
    COLUMN("cpu-use", "RUN%/MAX", UNIT_USE, 8, 90, get_cpu_use, "its time on a CPU, and its quota",
           .use_unit = UNIT_SHARE, .view_only = true),
    COLUMN("task-use", "PIDS/MAX", UNIT_USE, 8, 32, get_task_use, "its tasks, and their limit",
           .use_unit = UNIT_COUNT, .view_only = true),
    COLUMN("cpu", "CPU", UNIT_ID, 4, 99, get_cpu, "the CPU's number", .view_only = true),
    COLUMN("busy", "BUSY%", UNIT_SHARE, 6, 80, get_busy, "time that any thread, watched or not, "
           "had the CPU", .view_only = true),
    COLUMN("steal", "STEAL%", UNIT_SHARE, 6, 70, get_steal, "time that the hypervisor took",
           .view_only = true),
};

static const struct column_type event_type =
    COLUMN(NULL, NULL, UNIT_COUNT, 6, 30, NULL, "occurrences in the span", .derive = get_event);
// clang-format on

const struct column_type *column_type_at(size_t index)
{
    return index < ARRAY_LEN(types) ? &types[index] : NULL;
}

static const struct column_type *find_type(const char *name)
{
    FOR_EACH (type, types, ARRAY_LEN(types))
        if (!strcasecmp(type->name, name))
            return type;
    return NULL;
}

static bool bind_in_mode(const struct column_type *type, const struct session *session,
                         const char *modifiers, struct column *out)
{
    *out = (struct column){.type = type, .name = type->name};
    for (size_t i = 0; i < ARRAY_LEN(type->needs) && type->needs[i]; i++) {
        char name[MAX_NAME];

        snprintf(name, sizeof(name), "%s%s", type->needs[i], modifiers);

        int event = session_find_event(session, name);
        if (event < 0)
            return false;
        out->events[i] = event;
    }
    return true;
}

// False if the session lacks an event that the type needs. They must count in the same mode.
static bool bind_type(const struct column_type *type, const struct session *session,
                      struct column *out)
{
    return bind_in_mode(type, session, "", out) || bind_in_mode(type, session, ":u", out) ||
           bind_in_mode(type, session, ":k", out);
}

static struct column event_column(const struct session *session, unsigned event)
{
    return (struct column){
        .type = &event_type, .name = text_chars(session->events[event].name), .events = {event}};
}

static int refuse_name(const struct session *session, const char *name, struct error *error)
{
    char known[sizeof(error->message)] = "";
    struct column unused;
    size_t used = 0;

    FOR_EACH (type, types, ARRAY_LEN(types))
        if (!type->view_only && (columns_need_io(type->name) || bind_type(type, session, &unused)))
            used += snprintf(known + used, sizeof(known) - used, " %s", type->name);
    for (unsigned i = 0; i < session->event_count && used < sizeof(known); i++)
        used += snprintf(known + used, sizeof(known) - used, " %s", event_column(session, i).name);
    return error_set(error, -EINVAL, "there is no column '%.64s'; choose from%s", name, known);
}

int column_find(const struct session *session, const char *name, struct column *out,
                struct error *error)
{
    const struct column_type *type = find_type(name);
    int event = session_find_event(session, name);

    if (type && !type->view_only) {
        if (bind_type(type, session, out))
            return 0;
        return error_set(
            error, -EINVAL,
            "column '%s' needs events that are not counted; add -e %s%s%s on a machine "
            "that has them",
            type->name, type->needs[0], type->needs[1] ? "," : "",
            type->needs[1] ? type->needs[1] : "");
    }
    if (event < 0)
        return refuse_name(session, name, error);
    *out = event_column(session, event);
    return 0;
}

void column_title(const struct column *column, char *out, size_t size)
{
    snprintf(out, size, "%s", column->type->title ? column->type->title : column->name);
    for (; *out; out++)
        if (isascii(*out))
            *out = (char)toupper(*out);
}

struct value column_value(const struct column *column, const struct row *row)
{
    const struct column_type *type = column->type;

    return type->get ? type->get(row) : type->derive(row, column->events);
}

bool column_is_text(const struct column *column)
{
    enum unit unit = column->type->unit;

    return unit == UNIT_TEXT || unit == UNIT_PATH || unit == UNIT_TREE || unit == UNIT_WHY;
}

bool column_rises(const struct column *column)
{
    enum unit unit = column->type->unit;

    return (column_is_text(column) && unit != UNIT_WHY) || unit == UNIT_ID || unit == UNIT_LETTER;
}

bool column_equal(const struct column *a, const struct column *b)
{
    return a->type == b->type && a->events[0] == b->events[0];
}

static struct amount format_split(const struct row *row, int width)
{
    struct amount bar = {"-"};
    int cells[KIND_COUNT];
    char *at = bar.text;

    split_cells(row->usage, row->interval->elapsed_ns, width, cells);
    for (int kind = KIND_COUNT - 1; kind >= 0; at += cells[kind--])
        memset(at, ".+#"[kind], cells[kind]);
    return bar;
}

static struct amount format_number(const struct column_type *type, const struct row *row,
                                   uint64_t amount, bool exact)
{
    switch (type->unit) {
    case UNIT_LETTER:
        return (struct amount){{(char)amount}};
    case UNIT_BYTES:
        return amount_bytes(amount);
    case UNIT_SHARE:
        return amount_percent(amount, row->interval->elapsed_ns);
    case UNIT_COUNT:
        return exact ? amount_exact(amount) : amount_count(amount);
    case UNIT_MILLI:
        return amount_ratio(amount, 1000);
    case UNIT_SPLIT:
        return format_split(row, type->width);
    default:
        return amount_exact(amount);
    }
}

static const char *format_use(const struct column_type *type, const struct row *row,
                              struct value value, struct amount *buffer)
{
    const struct column_type part = {.unit = type->use_unit};

    snprintf(buffer->text, sizeof(buffer->text), "%.15s%s%.15s",
             format_number(&part, row, value.number, false).text, value.limit == UNKNOWN ? "" : "/",
             value.limit == UNKNOWN ? "" : format_number(&part, row, value.limit, false).text);
    return buffer->text;
}

const char *column_format(const struct column *column, const struct row *row, bool exact,
                          struct amount *buffer)
{
    struct value value = column_value(column, row);

    if (column_is_text(column) ? !value.text : value.number == UNKNOWN)
        return "-";
    if (column_is_text(column))
        return *value.text ? value.text : "\"\"";
    if (column->type->unit == UNIT_USE)
        return format_use(column->type, row, value, buffer);

    struct amount number = format_number(column->type, row, value.number, exact);
    if (value.estimated)
        snprintf(buffer->text, sizeof(buffer->text), "~%.30s", number.text);
    else
        *buffer = number;
    return buffer->text;
}

// Copies the next name of a list, and steps over it. The commas of pmu/a=1,b=2/ divide nothing.
static bool next_name(const char **list, char name[MAX_NAME])
{
    const char *end = *list;

    if (!end)
        return false;
    for (bool in_terms = false; *end && (*end != ',' || in_terms); end++)
        in_terms ^= *end == '/';
    snprintf(name, MAX_NAME, "%.*s", (int)MIN(end - *list, MAX_NAME - 1), *list);
    *list = *end ? end + 1 : NULL;
    return true;
}

bool layout_has_unit(const struct layout *layout, enum unit unit)
{
    FOR_EACH (column, layout->columns, layout->count)
        if (column->type->unit == unit)
            return true;
    return false;
}

bool columns_have(const char *names, const char *wanted)
{
    for (char name[MAX_NAME]; next_name(&names, name);)
        if (!strcasecmp(name, wanted))
            return true;
    return false;
}

bool columns_need_io(const char *names)
{
    return columns_have(names, "read") || columns_have(names, "write");
}

// Storage I/O has columns of its own.
static void add_events(struct layout *layout, const struct session *session)
{
    for (unsigned i = 0; i < session->event_count && layout->count < MAX_COLUMNS; i++)
        if (!session_event_is_io(&session->events[i]))
            layout->columns[layout->count++] = event_column(session, i);
    FOR_EACH (type, types, ARRAY_LEN(types))
        if (type->phrase && layout->count < MAX_COLUMNS)
            layout->count += bind_type(type, session, &layout->columns[layout->count]);
}

void layout_add_available(struct layout *layout, const struct session *session, const char *names)
{
    for (char name[MAX_NAME]; next_name(&names, name) && layout->count < MAX_COLUMNS;) {
        const struct column_type *type = find_type(name);

        if (type)
            layout->count += bind_type(type, session, &layout->columns[layout->count]);
        else if (!strcasecmp(name, ALL_COUNTERS))
            add_events(layout, session);
        else
            layout->count += !column_find(session, name, &layout->columns[layout->count], NULL);
    }
}

int layout_init(struct layout *layout, const struct table_options *options,
                const struct session *session, struct error *error)
{
    const char *names = options->columns;

    layout->count = 0;
    if (!names) {
        layout_add_available(layout, session,
                             options->threads && !options->group ? "pid,tid,user,state"
                                                                 : "pid,user,state,threads");
        // These two are last, since they may hold spaces.
        layout_add_available(layout, session,
                             "rss,run,queued,blocked,stalled,switches," ALL_COUNTERS
                             ",command,why");
    }
    for (char name[MAX_NAME]; next_name(&names, name); layout->count++) {
        if (layout->count == MAX_COLUMNS)
            return error_set(error, -EINVAL, "too many columns; name at most %d", MAX_COLUMNS);

        int result = column_find(session, name, &layout->columns[layout->count], error);
        if (result < 0)
            return result;
    }
    return column_find(session, options->sort ? options->sort : "why", &layout->sort, error);
}

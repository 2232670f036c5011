// SPDX-License-Identifier: GPL-2.0-or-later
#include "options/option_table.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "model/region_sums.h"
#include "options/values.h"
#include "regions/probe.h"
#include "report/format.h"

#define MAX_OUTPUTS 16
#define MAX_PIECES 1000
#define MAX_REPEATS 100000
#define MAX_ITERATIONS 1000000000
#define MAX_THREADS_LIMIT 4194304 // the kernel's PID_MAX_LIMIT

static int set_pids(struct options *options, const char *typed, struct error *error)
{
    return value_parse_pids(typed, &options->filter, error);
}

static int set_tids(struct options *options, const char *typed, struct error *error)
{
    return value_parse_tids(typed, &options->filter, error);
}

static int set_cgroup(struct options *options, const char *typed, struct error *error)
{
    if (options->filter.cgroups.count == FILTER_MAX_VALUES)
        return error_set(error, -E2BIG, "more than %d cgroups; name a parent of theirs instead",
                         FILTER_MAX_VALUES);
    VECTOR_PUSH(&options->filter.cgroups, mem_strdup(typed));
    return 0;
}

static int set_user(struct options *options, const char *typed, struct error *error)
{
    if (options->filter.user)
        return error_set(error, -EINVAL, "it takes one user; give it once");
    options->filter.user = mem_strdup(typed);
    return 0;
}

static int set_events(struct options *options, const char *typed, struct error *error)
{
    options->events_given = true;
    return event_list_parse(&options->events, typed, error);
}

static int set_region(struct options *options, const char *typed, struct error *error)
{
    VECTOR_FOR_EACH (known, &options->regions)
        if (!strcmp(*known, typed))
            return 0;
    if (options->regions.count == REGION_MAX)
        return error_set(error, -E2BIG, "more than %d regions; measure fewer at once", REGION_MAX);
    VECTOR_PUSH(&options->regions, typed);
    return probe_spec_check(typed, error);
}

static int set_delay(struct options *options, const char *typed, struct error *error)
{
    return value_parse_delay(typed, &options->delay_ns, error);
}

static int set_iterations(struct options *options, const char *typed, struct error *error)
{
    return value_parse_count(typed, MAX_ITERATIONS, &options->iterations, error);
}

static int set_repeat(struct options *options, const char *typed, struct error *error)
{
    return value_parse_count(typed, MAX_REPEATS, &options->repeat, error);
}

static int set_separator(struct options *options, const char *typed, struct error *error)
{
    (void)error;
    options->separator = strcmp(typed, "\\t") ? typed : "\t";
    return 0;
}

static int set_duration(struct options *options, const char *typed, struct error *error)
{
    return value_parse_duration(typed, &options->duration_ns, error);
}

static int set_max_threads(struct options *options, const char *typed, struct error *error)
{
    uint64_t count = 0;
    int result = value_parse_count(typed, MAX_THREADS_LIMIT, &count, error);

    options->max_threads = count;
    return result;
}

static int set_frequency(struct options *options, const char *typed, struct error *error)
{
    uint64_t hz = 0;
    int result = value_parse_rate(typed, SAMPLING_MAX_HZ, &hz, error);

    options->sample_hz = hz;
    return result;
}

static int set_call_graph(struct options *options, const char *typed, struct error *error)
{
    options->call_graph_given = true;
    for (options->call_graph = 0; options->call_graph < CALL_GRAPH_COUNT; options->call_graph++)
        if (!strcasecmp(typed, call_graph_name(options->call_graph)))
            return 0;
    return error_set(error, -EINVAL, "there is no method '%.64s'; use dwarf, fp or lbr", typed);
}

static int set_annotate(struct options *options, const char *typed, struct error *error)
{
    if (options->annotate)
        return error_set(error, -EINVAL, "it takes one function; give it once");
    options->annotate = typed;
    return 0;
}

static int set_budget(struct options *options, const char *typed, struct error *error)
{
    return value_parse_percent(typed, &options->cpu_share, error);
}

// Column names are checked once the events are known.
static int set_sort(struct options *options, const char *typed, struct error *error)
{
    options->sort = options_keep(options, value_columns(typed));
    if (strchr(options->sort, ',') && !strchr(options->sort, '/'))
        return error_set(error, -EINVAL, "'%.64s' is a list; name one column", typed);
    return 0;
}

static int set_columns(struct options *options, const char *typed, struct error *error)
{
    (void)error;
    options->columns = options_keep(options, value_columns(typed));
    return 0;
}

static int set_format(struct options *options, const char *typed, struct error *error)
{
    const struct format *earlier = options->format;
    int result = format_find(typed, &options->format, error);

    if (!result && earlier && earlier != options->format)
        return error_set(error, -EINVAL, "standard output takes one format; use -o FILE%s as well",
                         options->format->ending);
    return result;
}

static int set_output(struct options *options, const char *typed, struct error *error)
{
    if (options->outputs.count == MAX_OUTPUTS)
        return error_set(error, -E2BIG, "more than %d files; write a snapshot, and report on it",
                         MAX_OUTPUTS);
    VECTOR_PUSH(&options->outputs, options_keep(options, value_path(typed)));
    return 0;
}

static void list_stacks(char *out, size_t size)
{
    size_t used = 0;

    for (enum flame_kind kind = 0; used < size && kind < FLAME_KIND_COUNT; kind++)
        used += snprintf(out + used, size - used, "%s%s", kind ? ", " : "", flame_kind_name(kind));
}

static int set_stacks(struct options *options, const char *typed, struct error *error)
{
    char kinds[64];

    for (enum flame_kind kind = 0; kind < FLAME_KIND_COUNT; kind++) {
        if (!strcasecmp(typed, flame_kind_name(kind))) {
            options->stacks = kind;
            return 0;
        }
    }
    list_stacks(kinds, sizeof(kinds));
    return error_set(error, -EINVAL, "there is no kind '%.64s'; use one of %s", typed, kinds);
}

static int set_max_size(struct options *options, const char *typed, struct error *error)
{
    return value_parse_size(typed, &options->max_bytes, error);
}

static int set_keep(struct options *options, const char *typed, struct error *error)
{
    uint64_t count = 0;
    int result = value_parse_count(typed, MAX_PIECES, &count, error);

    options->pieces = count;
    return result;
}

static int set_from(struct options *options, const char *typed, struct error *error)
{
    return moment_parse(typed, &options->from, error);
}

static int set_to(struct options *options, const char *typed, struct error *error)
{
    return moment_parse(typed, &options->to, error);
}

static void list_formats(char *out, size_t size)
{
    format_list(out, size, false);
}

static void list_endings(char *out, size_t size)
{
    format_list(out, size, true);
}

static void list_columns(char *out, size_t size)
{
    const struct column_type *type;
    size_t used = 0;

    for (size_t i = 0; used < size && (type = column_type_at(i)); i++)
        if (!type->view_only)
            used += snprintf(out + used, size - used, "%s%s", used ? ", " : "", type->name);
}

#define FLAG(member) .flag = offsetof(struct options, member)
#define FOR_ALL (FOR_WATCH | FOR_REPORT)

static const struct option_type option_types[] = {
    {"pid", 'p', FOR_ALL | FOR_DIFF | FOR_STAT, "PID[,...]",
     "these processes, with all their threads", .set = set_pids},
    {"children", 0, FOR_ALL | FOR_DIFF | FOR_STAT, NULL, "with -p: their descendants too",
     FLAG(filter.children)},
    {"tid", 't', FOR_ALL | FOR_DIFF | FOR_STAT, "TID[,...]", "these threads", .set = set_tids},
    {"cgroup", 'G', FOR_ALL | FOR_DIFF | FOR_STAT, "PATH",
     "this cgroup and all below it; may repeat", .set = set_cgroup},
    {"user", 'u', FOR_ALL | FOR_DIFF | FOR_STAT, "USER", "this user's processes, by name or number",
     .set = set_user},
    {"event", 'e', FOR_WATCH | FOR_STAT, "LIST",
     "counters by perf's names, or none (default: cycles,instructions; without a PMU, page-faults)",
     .set = set_events},
    {"region", 0, FOR_WATCH | FOR_STAT, "SPEC",
     "measure FILE:FUNC, FILE:A..B or usdt:FILE:PROVIDER:A..B; may repeat", .set = set_region},
    {"delay", 'd', FOR_WATCH, "SECONDS", "the interval, from 0.01 to 3600 (default: 1)",
     .set = set_delay},
    {"iterations", 'n', FOR_WATCH, "N", "stop after N intervals", .set = set_iterations},
    {"duration", 0, FOR_WATCH | FOR_STAT, "TIME", "stop after this long: 10, 1.5s, 5m",
     .set = set_duration},
    {"repeat", 'r', FOR_STAT, "N", "run N times, and give the mean and spread", .set = set_repeat},
    {"field-separator", 'x', FOR_STAT, "SEP", "print fields with SEP between them, as perf does",
     .set = set_separator, .keeps_blanks = true},
    {"batch", 'b', FOR_ALL | FOR_DIFF, NULL, "print text instead of showing the screen",
     FLAG(batch)},
    {"threads", 'H', FOR_ALL, NULL, "a row for each thread", FLAG(threads)},
    {"group", 0, FOR_ALL, NULL, "a row for each command, with exited processes counted",
     FLAG(group)},
    {"sort", 0, FOR_ALL, "COLUMN", "order the rows by this column", .set = set_sort},
    {"columns", 0, FOR_ALL, "LIST", "the columns to show: events by name, and", .set = set_columns,
     .list_choices = list_columns},
    {"format", 0, FOR_ALL, "NAME", "implies -b; standard output's format:", .set = set_format,
     .list_choices = list_formats},
    {"format", 0, FOR_DIFF | FOR_STAT | FOR_DOCTOR, "NAME", "text or json", .set = set_format},
    {"total", 0, FOR_ALL, NULL, "implies -b; write once, for the whole run", FLAG(total)},
    {"stacks", 0, FOR_ALL, "KIND", "the time in folded, svg and pprof (default: offcpu):",
     .set = set_stacks, .list_choices = list_stacks},
    {"output", 'o', FOR_ALL, "FILE",
     "write FILE; may repeat. It is a snapshot of every interval unless it ends in one of",
     .set = set_output, .keeps_blanks = true, .list_choices = list_endings},
    {"frequency", 'F', FOR_WATCH, "HZ",
     "also sample running stacks, from 1 to 10000 times a second", .set = set_frequency},
    {"call-graph", 0, FOR_WATCH, "METHOD",
     "how samples get their callers: dwarf (default), fp, lbr", .set = set_call_graph},
    {"annotate", 0, FOR_WATCH, "FUNC",
     "implies -b and -F; at the end, print the function's instructions and their samples",
     .set = set_annotate},
    {"budget", 0, FOR_WATCH, "PERCENT",
     "keep to this much of one CPU by taking fewer stacks (default 2)", .set = set_budget},
    {"max-size", 0, FOR_WATCH, "SIZE",
     "start a new snapshot at this size, such as 100M; the older ones become FILE.1, FILE.2, ...",
     .set = set_max_size},
    {"keep", 0, FOR_WATCH, "N", "with --max-size: keep N files in all (default: 5)",
     .set = set_keep},
    {"from", 0, FOR_REPORT | FOR_DIFF, "TIME",
     "start here: 90s after the snapshot's start, -5m before its end, 14:02 or "
     "2026-03-01T14:02:11Z",
     .set = set_from},
    {"to", 0, FOR_REPORT | FOR_DIFF, "TIME", "end here", .set = set_to},
    {"interrupt-isolated", 0, FOR_WATCH | FOR_STAT, NULL,
     "read the counters of isolated CPUs at each refresh too", FLAG(interrupt_isolated)},
    {"max-threads", 0, FOR_WATCH | FOR_STAT, "N",
     "make room for N threads (default: by the machine)", .set = set_max_threads},
    {"verbose", 'v', FOR_WATCH | FOR_STAT | FOR_DOCTOR, NULL, "print diagnostics to standard error",
     FLAG(verbose)},
    {"help", 'h', FOR_ALL | FOR_DIFF | FOR_STAT | FOR_DOCTOR, NULL, "print this help", FLAG(help)},
    {"version", 'V', FOR_ALL | FOR_DIFF | FOR_STAT | FOR_DOCTOR, NULL, "print the version",
     FLAG(version)},
};

const struct option_type *option_type_at(size_t index)
{
    return index < ARRAY_LEN(option_types) ? &option_types[index] : NULL;
}

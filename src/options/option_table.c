// SPDX-License-Identifier: GPL-2.0-or-later
// The table of options, which drives both parsing and --help.
#include "options/options.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/clock.h"
#include "config.h"
#include "model/region_sums.h"
#include "options/arguments.h"
#include "options/parse.h"
#include "regions/probe.h"
#include "report/format.h"

// Samples spread over many instructions, so an annotation needs a higher rate than a profile.
#define ANNOTATE_HZ 999
#define MAX_OUTPUTS 16
#define MAX_DEBUG_DIRS 64
#define MAX_PIECES 1000
#define DEFAULT_BEFORE_NS (30 * NS_PER_S)
#define DEFAULT_AFTER_NS (5 * NS_PER_S)
#define MAX_WINDOW_NS (3600 * NS_PER_S)
#define MAX_REPEATS 100000
#define MAX_ITERATIONS 1000000000
#define MAX_THREADS_LIMIT 4194304 // the kernel's PID_MAX_LIMIT
#define HELP_INDENT 26
#define HELP_WIDTH 80

static int set_pids(struct options *options, const char *typed, struct error *error)
{
    return parse_pids(typed, &options->filter, error);
}

static int set_tids(struct options *options, const char *typed, struct error *error)
{
    return parse_tids(typed, &options->filter, error);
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
    return parse_delay(typed, &options->delay_ns, error);
}

static int set_separator(struct options *options, const char *typed, struct error *error)
{
    (void)error;
    options->separator = strcmp(typed, "\\t") ? typed : "\t";
    return 0;
}

static int set_duration(struct options *options, const char *typed, struct error *error)
{
    return parse_duration(typed, &options->duration_ns, error);
}

static int set_timeout(struct options *options, const char *typed, struct error *error)
{
    char *time = mem_printf("%s%s", typed, typed[strspn(typed, "0123456789")] ? "" : "ms");
    int result = parse_duration(time, &options->duration_ns, error);

    options->timeout_given = true;
    free(time);
    return result;
}

static int set_stat_path(struct options *options, const char *typed, struct error *error)
{
    (void)error;
    options->stat_path = options_keep_string(options, parse_path(typed));
    return 0;
}

static int set_btf_path(struct options *options, const char *typed, struct error *error)
{
    (void)error;
    options->btf_path = options_keep_string(options, parse_path(typed));
    return 0;
}

static int set_frequency(struct options *options, const char *typed, struct error *error)
{
    uint64_t hz = 0;
    int result = parse_rate(typed, SAMPLING_MAX_HZ, &hz, error);

    options->sample_hz = hz;
    return result;
}

static int set_call_graph(struct options *options, const char *typed, struct error *error)
{
    // perf takes the size of the stack's copy after a comma. Here that is not a choice.
    size_t length = strcspn(typed, ",");

    options->call_graph_given = true;
    for (options->call_graph = 0; options->call_graph < CALL_GRAPH_COUNT; options->call_graph++)
        if (strlen(call_graph_name(options->call_graph)) == length &&
            !strncasecmp(typed, call_graph_name(options->call_graph), length))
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
    return parse_percent(typed, &options->cpu_share, error);
}

// Column names are checked once the events are known.
static int set_sort(struct options *options, const char *typed, struct error *error)
{
    options->sort = options_keep_string(options, parse_columns(typed));
    if (strchr(options->sort, ',') && !strchr(options->sort, '/'))
        return error_set(error, -EINVAL, "'%.64s' is a list; name one column", typed);
    return 0;
}

static int set_columns(struct options *options, const char *typed, struct error *error)
{
    (void)error;
    options->columns = options_keep_string(options, parse_columns(typed));
    return 0;
}

static int set_format(struct options *options, const char *typed, struct error *error)
{
    const struct format *earlier = options->format;
    int result = format_find(typed, &options->format, error);

    if (!result && earlier && earlier != options->format)
        return error_set(error, -EINVAL, "standard output takes one format; use -o FILE%s as well",
                         options->format->ending ?: ".ptop");
    return result;
}

static int set_output(struct options *options, const char *typed, struct error *error)
{
    if (options->outputs.count == MAX_OUTPUTS)
        return error_set(error, -E2BIG, "more than %d files; write a snapshot, and report on it",
                         MAX_OUTPUTS);
    VECTOR_PUSH(&options->outputs, options_keep_string(options, parse_path(typed)));
    return 0;
}

static int set_debug_dir(struct options *options, const char *typed, struct error *error)
{
    const char *path = options_keep_string(options, parse_path(typed));

    if (options->debug_dirs.count == MAX_DEBUG_DIRS)
        return error_set(error, -E2BIG, "more than %d places; gather the files in one directory",
                         MAX_DEBUG_DIRS);
    if (access(path, F_OK))
        return error_set(error, -errno, "cannot use %.300s: %m; name a directory or a debug file",
                         path);
    VECTOR_PUSH(&options->debug_dirs, path);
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

static int set_when_stalled(struct options *options, const char *typed, struct error *error)
{
    return parse_duration(typed, &options->when_stalled_ns, error);
}

static int set_window(struct options *options, uint64_t *ns, const char *typed, struct error *error)
{
    int result = parse_offset(typed, ns, error);

    options->window_given = true;
    if (!result && *ns > MAX_WINDOW_NS)
        return error_set(error, -ERANGE, "'%.64s' is more than 1h; for so long, record all with -o",
                         typed);
    return result;
}

static int set_before(struct options *options, const char *typed, struct error *error)
{
    return set_window(options, &options->before_ns, typed, error);
}

static int set_after(struct options *options, const char *typed, struct error *error)
{
    return set_window(options, &options->after_ns, typed, error);
}

static int set_max_size(struct options *options, const char *typed, struct error *error)
{
    return parse_size(typed, &options->max_bytes, error);
}

static int set_from(struct options *options, const char *typed, struct error *error)
{
    return time_spec_parse(typed, &options->from, error);
}

static int set_to(struct options *options, const char *typed, struct error *error)
{
    return time_spec_parse(typed, &options->to, error);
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

#define FLAG(name) .member = offsetof(struct options, name)
#define COUNT(name, most) .member = offsetof(struct options, name), .max = (most)
#define FOR_TABLES (FOR_WATCH | FOR_REPORT)
#define FOR_FILTERS (FOR_TABLES | FOR_DIFF | FOR_STAT | FOR_WHY)
#define FOR_ALL (FOR_FILTERS | FOR_DOCTOR)

// In the order of --help.
static const struct option_type option_types[] = {
    {"pid", 'p', FOR_FILTERS, "PID[,...]",
     "these processes, by id or by name, with all their threads", .set = set_pids},
    {"children", 0, FOR_FILTERS, NULL, "with -p: their descendants too", FLAG(filter.children)},
    {"tid", 't', FOR_FILTERS, "TID[,...]", "these threads", .set = set_tids},
    {"cgroup", 'G', FOR_FILTERS, "PATH", "this cgroup and all below it; may repeat",
     .set = set_cgroup},
    {"user", 'u', FOR_FILTERS, "USER", "this user's processes, by name or number", .set = set_user},
    {"event", 'e', FOR_WATCH | FOR_STAT, "LIST",
     "counters by perf's names, or none (default: cycles,instructions; without a PMU, page-faults)",
     .set = set_events},
    {"region", 0, FOR_WATCH | FOR_STAT, "SPEC",
     "measure FILE:FUNC, FILE:A..B or usdt:FILE:PROVIDER:A..B; may repeat", .set = set_region},
    {"delay", 'd', FOR_WATCH, "SECONDS", "the interval, from 0.01 to 3600 (default: 1)",
     .set = set_delay},
    {"iterations", 'n', FOR_WATCH, "N", "stop after N intervals",
     COUNT(iterations, MAX_ITERATIONS)},
    {"duration", 0, FOR_WATCH | FOR_STAT | FOR_WHY, "TIME", "stop after this long: 10, 1.5s, 5m",
     .set = set_duration},
    {"repeat", 'r', FOR_STAT, "N", "run N times, and give the mean and spread",
     COUNT(repeat, MAX_REPEATS)},
    {"field-separator", 'x', FOR_STAT, "SEP", "print fields with SEP between them, as perf does",
     .set = set_separator, .keeps_blanks = true},
    {"all-cpus", 'a', FOR_STAT, NULL, "count the whole machine while the command runs",
     FLAG(all_cpus)},
    {"json", 'j', FOR_STAT, NULL, "the same as --format json", FLAG(json)},
    {"timeout", 0, FOR_STAT, "MS", "the same as --duration, in milliseconds", .set = set_timeout},
    {"output", 'o', FOR_STAT, "FILE", "write the statistics to FILE", .set = set_stat_path,
     .keeps_blanks = true},
    {"batch", 'b', FOR_TABLES | FOR_DIFF, NULL, "print text instead of showing the screen",
     FLAG(batch)},
    {"threads", 'H', FOR_TABLES, NULL, "a row for each thread", FLAG(threads)},
    {"group", 0, FOR_TABLES, NULL, "a row for each command, with exited processes counted",
     FLAG(group)},
    {"tree", 0, FOR_TABLES, NULL, "each process below its parent", FLAG(tree)},
    {"region-rows", 0, FOR_TABLES, NULL, "in CSV, a row for each region instead of each process",
     FLAG(region_rows)},
    {"sort", 0, FOR_TABLES, "COLUMN", "order the rows by this column", .set = set_sort},
    {"columns", 0, FOR_TABLES, "LIST", "the columns to show: events by name, and",
     .set = set_columns, .list_choices = list_columns},
    {"format", 0, FOR_TABLES, "NAME", "implies -b; standard output's format:", .set = set_format,
     .list_choices = list_formats},
    {"format", 0, FOR_DIFF | FOR_STAT | FOR_DOCTOR | FOR_WHY, "NAME", "text or json",
     .set = set_format},
    {"total", 0, FOR_TABLES, NULL, "implies -b; write once, for the whole run", FLAG(total)},
    {"stacks", 0, FOR_TABLES, "KIND", "the time in folded, svg and pprof (default: offcpu):",
     .set = set_stacks, .list_choices = list_stacks},
    {"lines", 0, FOR_TABLES | FOR_WHY, NULL,
     "add source files, lines and inlined frames to the stacks of text, JSON and profiles",
     FLAG(lines)},
    {"debug-dir", 0, FOR_TABLES | FOR_DIFF | FOR_WHY, "PATH",
     "also look for debug files in this directory, or take this file; may repeat",
     .set = set_debug_dir, .keeps_blanks = true},
    {"debuginfod", 0, FOR_TABLES | FOR_DIFF | FOR_WHY, NULL,
     "fetch missing debug files from the servers in DEBUGINFOD_URLS", FLAG(debuginfod)},
    {"output", 'o', FOR_TABLES | FOR_WHY, "FILE",
     "write FILE; may repeat. It is a snapshot of every interval unless it ends in one of",
     .set = set_output, .keeps_blanks = true, .list_choices = list_endings},
    {"frequency", 'F', FOR_WATCH | FOR_WHY, "HZ",
     "also sample running stacks, from 1 to 10000 times a second", .set = set_frequency},
    {"call-graph", 0, FOR_WATCH, "METHOD",
     "how samples get their callers: dwarf (default), fp, lbr", .set = set_call_graph},
    {"annotate", 0, FOR_WATCH, "FUNC",
     "implies -b and -F; at the end, print the function's instructions and their samples",
     .set = set_annotate},
    {"budget", 0, FOR_WATCH | FOR_WHY, "PERCENT",
     "keep to this much of one CPU by taking fewer stacks (default 2, or 1/8 a CPU if that is "
     "more)",
     .set = set_budget},
    {"max-size", 0, FOR_WATCH, "SIZE",
     "start a new snapshot at this size, such as 100M; the older ones become FILE.1, FILE.2, ...",
     .set = set_max_size},
    {"when-stalled", 0, FOR_WATCH, "TIME",
     "implies -b; with -o FILE.ptop, write only around a single stall this long, a deadlock or "
     "SIGUSR1, to FILE-DATE-TIME.ptop",
     .set = set_when_stalled},
    {"before", 0, FOR_WATCH, "TIME", "with --when-stalled: keep this much before it (default: 30s)",
     .set = set_before},
    {"after", 0, FOR_WATCH, "TIME", "and this much after it (default: 5s)", .set = set_after},
    {"keep", 0, FOR_WATCH, "N",
     "keep N files in all (default: 5 with --max-size, 20 with --when-stalled)",
     COUNT(pieces, MAX_PIECES)},
    {"from", 0, FOR_REPORT | FOR_DIFF | FOR_WHY, "TIME",
     "start here: 90s after the snapshot's start, -5m before its end, 14:02 or "
     "2026-03-01T14:02:11Z",
     .set = set_from},
    {"to", 0, FOR_REPORT | FOR_DIFF | FOR_WHY, "TIME", "end here", .set = set_to},
    {"no-bpf", 0, FOR_WATCH | FOR_WHY, NULL, "work from /proc alone, as any user can",
     FLAG(no_bpf)},
    {"interrupt-isolated", 0, FOR_WATCH | FOR_STAT, NULL,
     "read the counters of isolated CPUs at each refresh too", FLAG(interrupt_isolated)},
    {"max-threads", 0, FOR_WATCH | FOR_STAT | FOR_WHY, "N",
     "make room for N threads (default: by the machine)", COUNT(max_threads, MAX_THREADS_LIMIT)},
    {"btf", 0, FOR_WATCH | FOR_STAT | FOR_DOCTOR | FOR_WHY, "FILE",
     "the kernel's types, where it has none of its own", .set = set_btf_path, .keeps_blanks = true},
    {"verbose", 'v', FOR_WATCH | FOR_STAT | FOR_DOCTOR | FOR_WHY, NULL,
     "print diagnostics to standard error", FLAG(verbose)},
    {"help", 'h', FOR_ALL, NULL, "print this help", FLAG(help)},
    {"version", 'V', FOR_ALL, NULL, "print the version", FLAG(version)},
};

static size_t count_snapshots(const struct options *options)
{
    size_t count = 0;

    VECTOR_FOR_EACH (path, &options->outputs)
        count += !format_for_path(*path);
    return count;
}

static bool is_named(const struct format *format, const char *name)
{
    return format && !strcmp(format->name, name);
}

bool options_write(const struct options *options, const char *format)
{
    bool any = is_named(options->format, format);

    VECTOR_FOR_EACH (path, &options->outputs)
        any |= is_named(format_for_path(*path), format);
    return any;
}

const char *options_need_bpf(const struct options *options)
{
    if (options->command)
        return "a command's short-lived processes";
    if (options->sample_hz || options->annotate)
        return "samples of running code";
    if (options->regions.count)
        return "regions";
    if (options->events.count || columns_need_io(options->columns) ||
        columns_need_io(options->sort))
        return "counters or storage I/O";
    return options->when_stalled_ns || options_write(options, "trace") ? "single stalls" : NULL;
}

static int check_files(const struct options *options, struct error *error)
{
    if (options->no_bpf && options->btf_path)
        return error_set(error, -EINVAL, "--btf is for BPF; drop it or --no-bpf");
    if (options->no_bpf && options_need_bpf(options))
        return error_set(error, -EINVAL, "/proc does not show %s; drop --no-bpf, and use sudo",
                         options_need_bpf(options));
    if (options->when_stalled_ns && count_snapshots(options) != 1)
        return error_set(
            error, -EINVAL,
            "--when-stalled names its files after one snapshot; give one -o FILE.ptop");
    if (options->region_rows && !options_write(options, "csv"))
        return error_set(error, -EINVAL, "--region-rows is for CSV; add --format csv");
    if (options->window_given && !options->when_stalled_ns)
        return error_set(error, -EINVAL,
                         "--before and --after are times around a stall; add --when-stalled TIME");
    if (options->timeout_given && options->command)
        return error_set(
            error, -EINVAL,
            "perftop never ends a command; drop --timeout, and give: -- timeout SECONDS COMMAND");
    if (options->max_bytes && !count_snapshots(options))
        return error_set(error, -EINVAL, "--max-size has no snapshot to rotate; add -o FILE.ptop");
    if (options->pieces && !options->max_bytes && !options->when_stalled_ns)
        return error_set(error, -EINVAL, "--keep counts rotated files; add --max-size SIZE");
    return 0;
}

static int check_debuginfod(struct error *error)
{
#ifdef STATIC_BINARY
    return error_set(error, -EINVAL,
                     "a static perftop cannot load libdebuginfod; fetch the files with "
                     "debuginfod-find, and name them with --debug-dir");
#else
    const char *servers = getenv("DEBUGINFOD_URLS");

    if (servers && servers[strspn(servers, " ")])
        return 0;
    return error_set(error, -EINVAL,
                     "--debuginfod has no server to ask; set DEBUGINFOD_URLS, which sudo passes on "
                     "only with --preserve-env=DEBUGINFOD_URLS");
#endif
}

static int check_together(const struct options *options, enum option_scope scope,
                          struct error *error)
{
    const struct filter *filter = &options->filter;

    if (options->command && !options->command[0])
        return error_set(error, -EINVAL, "nothing follows --; name a command, or leave it out");
    if (options->command && scope != FOR_STAT &&
        (filter_has_processes(filter) || filter->tids.count))
        return error_set(error, -EINVAL,
                         "-p and -t would hide the command, which is a new process; "
                         "to watch them for a while, use --duration instead");
    if (check_files(options, error))
        return -EINVAL;
    if (options->annotate && options->format && options->format != format_default() &&
        strcmp(options->format->name, "json") != 0)
        return error_set(error, -EINVAL, "an annotation cannot be written as %s; use text or json",
                         options->format->name);
    if (options->tree && (options->threads || options->group))
        return error_set(error, -EINVAL, "--tree is of processes; leave out -H and --group");
    if (options->call_graph_given && !options->sample_hz && !options_want_screen(options))
        return error_set(error, -EINVAL, "--call-graph is for samples; add -F HZ");
    if (scope == FOR_WATCH && options->stacks == FLAME_RUN && !options->sample_hz &&
        !options_want_screen(options))
        return error_set(error, -EINVAL, "--stacks run needs samples; add -F HZ");
    if (filter->children && !filter_has_processes(filter) && !options->command)
        return error_set(error, -EINVAL, "--children has no process to start from; add -p PID");
    return options->debuginfod ? check_debuginfod(error) : 0;
}

int options_parse(struct options *options, enum option_scope scope, char *const *arguments,
                  struct error *error)
{
    *options = (struct options){.delay_ns = NS_PER_S,
                                .before_ns = DEFAULT_BEFORE_NS,
                                .after_ns = DEFAULT_AFTER_NS,
                                .cpu_share = DEFAULT_CPU_SHARE * MAX(get_nprocs() / 16.0, 1)};

    int result =
        arguments_parse(options, option_types, ARRAY_LEN(option_types), scope, arguments, error);

    if (!result && options->json)
        result = set_format(options, "json", error);
    options->batch |=
        options->format || options->total || options->annotate || options->when_stalled_ns;
    if (options->annotate && !options->sample_hz)
        options->sample_hz = ANNOTATE_HZ;
    return result || options->help || options->version ? result
                                                       : check_together(options, scope, error);
}

// Returns the column at which it ends.
static int print_wrapped(FILE *out, const char *words, int column)
{
    for (int length; *words; words += length + (words[length] == ' ')) {
        length = (int)strcspn(words, " ");
        if (column + 1 + length > HELP_WIDTH)
            column = fprintf(out, "\n%*s", HELP_INDENT - 1, "") - 1;
        column += fprintf(out, " %.*s", length, words);
    }
    return column;
}

void options_print_help(FILE *out, enum option_scope scope)
{
    FOR_EACH (type, option_types, ARRAY_LEN(option_types)) {
        char choices[512] = "";

        if (!(type->scopes & scope))
            continue;
        if (type->list_choices)
            type->list_choices(choices, sizeof(choices));

        int column = type->letter ? fprintf(out, "  -%c, ", type->letter) : fprintf(out, "      ");

        column += fprintf(out, "--%s %s", type->name, type->value ? type->value : "");
        column += fprintf(out, "%*s", MAX(HELP_INDENT - 1 - column, 0), "");
        print_wrapped(out, choices, print_wrapped(out, type->help, column));
        fputc('\n', out);
    }
}

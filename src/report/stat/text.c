// SPDX-License-Identifier: GPL-2.0-or-later
// perf stat's two layouts, aligned and separated. Both print the same lines.
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/printable.h"
#include "present/columns.h"
#include "present/rows.h"
#include "report/stat/runs.h"
#include "report/text.h"

#define TOP_REASONS 5
#define NAME_WIDTH 32
#define PERCENT 100.0

struct printer {
    FILE *out;
    const char *separator; // NULL for aligned text
    const struct stat_summary *summary;
    const char *group; // the cgroup or region that the lines are of; NULL for none
};

struct stat_line {
    const char *name;
    uint64_t amount;
    bool is_time;
    const struct spread *spread; // may be NULL
    uint64_t run_ns;
    uint64_t uncounted_ns;
    double metric;
    const char *metric_unit; // NULL for no metric
};

// A separator within a field would shift the rest, so such a field is quoted as in CSV.
static void print_name(const struct printer *printer, const char *name, int width)
{
    size_t size = strlen(name) + 1;
    char *safe = mem_alloc(size, 1);

    width -= printable_copy(safe, size, name, INT_MAX);
    if (printer->separator && (strstr(safe, printer->separator) || strchr(safe, '"'))) {
        fputc('"', printer->out);
        for (const char *at = safe; *at; at++)
            fprintf(printer->out, "%s%c", *at == '"' ? "\"" : "", *at);
        fputc('"', printer->out);
    } else {
        fprintf(printer->out, "%s%*s", safe, MAX(width, 0), "");
    }
    free(safe);
}

static struct amount format_amount(const struct stat_line *line, bool grouped)
{
    struct amount plain = amount_exact(line->amount);
    struct amount result = {""};
    char *at = result.text;

    if (line->amount == UNKNOWN)
        return (struct amount){"<not counted>"};
    if (line->is_time)
        snprintf(plain.text, sizeof(plain.text), "%.2f", (double)line->amount / NS_PER_MS);

    size_t digits = strcspn(plain.text, ".");
    for (size_t i = 0; plain.text[i]; i++) {
        if (grouped && i && i < digits && (digits - i) % 3 == 0)
            *at++ = ',';
        *at++ = plain.text[i];
    }
    return result;
}

// The standard error of the mean, in percent of it, which is what perf prints. May be NAN.
static double error_percent(const struct spread *spread)
{
    if (!spread)
        return NAN;
    return PERCENT * spread_deviation(spread) / sqrt((double)spread->count) /
           (spread->mean ? (double)spread->mean : 1);
}

static double counted_percent(const struct stat_line *line)
{
    return line->run_ns ? PERCENT - PERCENT * (double)line->uncounted_ns / (double)line->run_ns
                        : PERCENT;
}

static void print_separated(const struct printer *printer, const struct stat_line *line)
{
    const struct stat_summary *summary = printer->summary;
    const char *separator = printer->separator;
    double error = error_percent(line->spread);
    FILE *out = printer->out;

    fprintf(out, "%s%s%s%s", format_amount(line, false).text, separator,
            line->is_time ? "msec" : "", separator);
    print_name(printer, line->name, 0);
    if (summary->cgroups.count || summary->regions.count) {
        fputs(separator, out);
        print_name(printer, printer->group ? printer->group : "", 0);
    }
    if (summary->elapsed_ns.count > 1)
        fputs(separator, out);
    if (!isnan(error))
        fprintf(out, "%.2f%%", error);
    fprintf(out, "%s%" PRIu64 "%s%.2f%s", separator,
            (line->run_ns - line->uncounted_ns) / summary->elapsed_ns.count, separator,
            counted_percent(line), separator);
    if (line->metric_unit)
        fprintf(out, "%.3f", line->metric);
    fprintf(out, "%s%s\n", separator, line->metric_unit ? line->metric_unit : "");
}

static void print_aligned(const struct printer *printer, const struct stat_line *line)
{
    double error = error_percent(line->spread);
    bool has_ending = !isnan(error) || line->uncounted_ns;
    bool has_more = line->metric_unit || has_ending;
    FILE *out = printer->out;

    fprintf(out, "%18s %-4s ", format_amount(line, true).text, line->is_time ? "msec" : "");
    print_name(printer, line->name, has_more || printer->group ? NAME_WIDTH : 0);
    if (printer->group) {
        fputc(' ', out);
        print_name(printer, printer->group, 0);
    }
    if (line->metric_unit)
        fprintf(out, " # %8.3f %-*s", line->metric, has_ending ? 24 : 0, line->metric_unit);
    else if (has_ending)
        fprintf(out, "%36s", "");
    if (!isnan(error))
        fprintf(out, " ( +-%6.2f%% )", error);
    if (line->uncounted_ns)
        fprintf(out, " (%.2f%%)", counted_percent(line));
    fputc('\n', out);
}

static void print_line(const struct printer *printer, struct stat_line line)
{
    if (!isfinite(line.metric))
        line.metric_unit = NULL;
    (printer->separator ? print_separated : print_aligned)(printer, &line);
}

static void print_gap(const struct printer *printer)
{
    if (!printer->separator)
        fputc('\n', printer->out);
}

// The first column that is derived from this event gives its line's metric.
static bool derive_metric(const struct session *session, const struct usage *usage, unsigned event,
                          struct stat_line *line)
{
    struct layout layout = {0};

    layout_add_available(&layout, session, ALL_COUNTERS);
    FOR_EACH (column, layout.columns, layout.count) {
        if (!column->type->needs[0] || column->events[0] != event)
            continue;

        uint64_t thousandths = column_value(column, &(struct row){.usage = usage}).number;
        line->metric = thousandths == UNKNOWN ? NAN : (double)thousandths / 1000;
        line->metric_unit = column->type->phrase;
        return true;
    }
    return false;
}

static void derive_rate(const struct usage *usage, unsigned event, struct stat_line *line)
{
    static const char *const units[] = {"/sec", "K/sec", "M/sec", "G/sec"};
    uint64_t count = usage_count(usage, event);
    size_t unit = 0;

    line->metric = count == UNKNOWN ? NAN : (double)count * NS_PER_S / (double)usage->run_ns;
    for (; line->metric >= 1000 && unit + 1 < ARRAY_LEN(units); unit++)
        line->metric /= 1000;
    line->metric_unit = units[unit];
}

// `spreads` is NULL for a region, whose amounts are sums.
static void print_events(const struct printer *printer, const struct usage *usage,
                         const struct spread *spreads)
{
    const struct session *session = printer->summary->last->session;

    for (unsigned i = 0; i < session->event_count; i++) {
        const char *name = text_chars(session->events[i].name);
        struct stat_line line = {
            .name = name,
            .amount = spreads ? spread_mean(&spreads[i]) : usage_count(usage, i),
            .is_time = session_event_is_clock(&session->events[i]),
            .spread = spreads ? &spreads[i] : NULL,
            .run_ns = usage->run_ns,
            .uncounted_ns = MIN(usage->counts[i].uncounted_ns, usage->run_ns),
        };

        if (line.is_time) {
            line.metric = (double)usage->run_ns / (double)printer->summary->elapsed_sum_ns;
            line.metric_unit = "CPUs utilized";
        } else if (!derive_metric(session, usage, i, &line)) {
            derive_rate(usage, i, &line);
        }
        print_line(printer, line);
    }
}

static void print_share(const struct printer *printer, const char *name, uint64_t ns,
                        const struct spread *spread, double whole_ns, const char *of_what)
{
    print_line(printer, (struct stat_line){.name = name,
                                           .amount = ns,
                                           .is_time = true,
                                           .spread = spread,
                                           .metric = PERCENT * (double)ns / whole_ns,
                                           .metric_unit = of_what});
}

// Separated output has every reason, since a script chooses for itself.
static void print_reasons(const struct printer *printer, const struct stat_row *row)
{
    uint64_t runs = printer->summary->elapsed_ns.count;
    double waited_ns = (double)(row->queued_ns.mean + row->blocked_ns.mean);
    uint64_t left_ns[REASON_COUNT];

    memcpy(left_ns, row->reason_ns, sizeof(left_ns));
    for (int rank = 0; printer->separator || rank < TOP_REASONS; rank++) {
        enum reason top = 0;
        char name[NAME_WIDTH];

        for (enum reason reason = 0; reason < REASON_COUNT; reason++)
            top = left_ns[reason] > left_ns[top] ? reason : top;
        if (!left_ns[top])
            return;
        snprintf(name, sizeof(name), "wait:%s", reason_name(top) ? reason_name(top) : "unknown");
        print_share(printer, name, left_ns[top] / runs, NULL, waited_ns, "% of waiting");
        left_ns[top] = 0;
    }
}

static void print_row(struct printer *printer, const struct stat_row *row)
{
    static const char *const names[] = {"run", "queued", "blocked"};
    const struct spread *times[] = {&row->run_ns, &row->queued_ns, &row->blocked_ns};
    double life_ns = (double)(times[0]->mean + times[1]->mean + times[2]->mean);

    printer->group = row->name;
    print_events(printer, &row->sum, row->counts);
    if (printer->summary->last->session->event_count)
        print_gap(printer);
    for (size_t i = 0; i < ARRAY_LEN(times); i++)
        print_share(printer, names[i], spread_mean(times[i]), times[i], life_ns,
                    "% of thread time");
    print_reasons(printer, row);
    print_gap(printer);
}

// In microseconds beside the amount, which is too coarse for a short function.
static void print_length(const struct printer *printer, const char *name, uint64_t ns,
                         uint64_t passes)
{
    if (ns != UNKNOWN)
        print_line(printer, (struct stat_line){.name = name,
                                               .amount = ns,
                                               .is_time = true,
                                               .metric = (double)ns / NS_PER_US / (double)passes,
                                               .metric_unit = "usec a pass"});
}

static void print_region(struct printer *printer, const struct region *region)
{
    const struct passes *passes = &region->passes;

    printer->group = text_chars(region->name);
    print_line(printer, (struct stat_line){.name = "passes", .amount = passes->count});
    if (passes->abandoned)
        print_line(printer, (struct stat_line){.name = "abandoned", .amount = passes->abandoned});
    if (passes->count) {
        print_length(printer, "wall", passes->wall_ns, passes->count);
        print_length(printer, "p50", histogram_quantile_ns(&passes->lengths, 0.5), 1);
        print_length(printer, "p99", histogram_quantile_ns(&passes->lengths, 0.99), 1);
        print_length(printer, "longest", passes->lengths.longest_ns, 1);
        print_length(printer, "run", passes->usage.run_ns, passes->count);
        print_length(printer, "queued", passes->usage.queued_ns, passes->count);
        print_length(printer, "blocked", passes->usage.blocked_ns, passes->count);
        print_length(printer, "probes", passes->probes_ns, passes->count);
        print_events(printer, &passes->usage, NULL);
    }
}

static void print_rows(struct printer *printer)
{
    const struct stat_summary *summary = printer->summary;

    if (!summary->cgroups.count)
        print_row(printer, &summary->whole);
    VECTOR_FOR_EACH (row, &summary->cgroups)
        print_row(printer, row);
}

void stat_write_text(FILE *out, const struct stat_summary *summary, const char *subject)
{
    struct printer printer = {.out = out, .summary = summary};
    const struct interval regions = stat_regions(summary);
    const struct spread *elapsed = &summary->elapsed_ns;
    double seconds = (double)elapsed->mean / NS_PER_S;
    double error = error_percent(elapsed);

    fputs("\n Performance counter stats for '", out);
    print_name(&printer, subject, 0);
    if (elapsed->count > 1)
        fprintf(out, "' (%" PRIu64 " runs):\n\n", elapsed->count);
    else
        fputs("':\n\n", out);
    print_rows(&printer);
    if (regions.region_count && elapsed->count > 1)
        fputs("Summed over all runs:\n", out);
    text_write_regions(out, &regions, false);
    if (elapsed->count > 1)
        fprintf(out, "%18.6f +- %.6f seconds time elapsed  ( +-%6.2f%% )\n\n", seconds,
                seconds * error / PERCENT, error);
    else
        fprintf(out, "%18.9f seconds time elapsed\n\n", seconds);
}

void stat_write_separated(FILE *out, const struct stat_summary *summary, const char *separator)
{
    struct printer printer = {.out = out, .separator = separator, .summary = summary};

    print_rows(&printer);
    VECTOR_FOR_EACH (region, &summary->regions)
        print_region(&printer, region);
    printer.group = NULL;
    print_line(&printer, (struct stat_line){.name = "elapsed",
                                            .amount = spread_mean(&summary->elapsed_ns),
                                            .is_time = true,
                                            .spread = &summary->elapsed_ns});
}

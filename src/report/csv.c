// SPDX-License-Identifier: GPL-2.0-or-later
// The table of an interval as CSV, with exact numbers. docs/formats.md describes the fields.
#include <inttypes.h>
#include <string.h>

#include "present/row_order.h"
#include "report/format.h"
#include "report/syntax/escape.h"

static const struct escape quotes[] = {{'"', "\"\""}, {0}};

static void put_text(FILE *out, const char *text)
{
    char first = text[strspn(text, " ")];
    // A spreadsheet would run these, quoted or not.
    bool is_formula = first && strchr("=+-@", first);
    const char *quote = !*text || strpbrk(text, "\",; ") ? "\"" : "";

    fprintf(out, "%s%s", quote, is_formula ? "'" : "");
    escape_write(out, text, quotes);
    fputs(quote, out);
}

// The caller frees it.
static char *field_name(const struct column *column)
{
    switch (column->type->unit) {
    case UNIT_SHARE:
        return mem_printf("%s_ns", column->name);
    case UNIT_BYTES:
        return mem_printf("%s_bytes%s", column->name, column->type->derive ? "_per_s" : "");
    case UNIT_SPLIT:
        return mem_strdup("runnable_ns");
    default:
        return mem_strdup(column->name);
    }
}

static void write_heading(FILE *out, const struct layout *layout)
{
    FOR_EACH (column, layout->columns, layout->count) {
        char *name = field_name(column);

        put_text(out, name);
        fputc(',', out);
        free(name);
    }
    fputs("time,elapsed_ns,estimated,lost_stacks,lost_threads,lost_events\n", out);
}

// False if it is unknown.
static bool put_value(FILE *out, const struct column *column, const struct value *value)
{
    if (column_is_text(column) ? !value->text : value->number == UNKNOWN)
        return false;
    if (column_is_text(column))
        put_text(out, value->text);
    else if (column->type->unit == UNIT_LETTER)
        put_text(out, (char[]){(char)value->number, '\0'});
    else if (column->type->unit == UNIT_MILLI)
        fprintf(out, "%" PRIu64 ".%03" PRIu64, value->number / 1000, value->number % 1000);
    else
        fprintf(out, "%" PRIu64, value->number);
    return true;
}

static void write_row(FILE *out, const struct layout *layout, const struct row *row,
                      const char *time)
{
    const struct losses *lost = &row->interval->lost;
    char *estimated = NULL;

    FOR_EACH (column, layout->columns, layout->count) {
        struct value value = column_value(column, row);

        if (put_value(out, column, &value) && value.estimated) {
            char *name = field_name(column);
            char *list = estimated ? mem_printf("%s %s", estimated, name) : mem_strdup(name);

            free(name);
            free(estimated);
            estimated = list;
        }
        fputc(',', out);
    }
    fprintf(out, "%s,%" PRIu64 ",", time, row->interval->elapsed_ns);
    if (estimated)
        put_text(out, estimated);
    fprintf(out, ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 "\n", lost->stacks, lost->threads,
            lost->events);
    free(estimated);
}

static void put_number(FILE *out, uint64_t number)
{
    fprintf(out, ",%s", number == UNKNOWN ? "" : amount_exact(number).text);
}

static void write_regions(FILE *out, const struct interval *interval, bool has_heading)
{
    const struct session *session = interval->session;

    if (!has_heading) {
        fputs("region,passes,abandoned,wall_ns,p50_ns,p99_ns,max_ns,run_ns,queued_ns,blocked_ns,",
              out);
        FOR_EACH (event, session->events, session->event_count) {
            put_text(out, text_chars(event->name));
            fputc(',', out);
        }
        fputs("time,elapsed_ns,lost_events\n", out);
    }
    FOR_EACH (region, interval->regions, interval->region_count) {
        const struct passes *passes = &region->passes;
        const uint64_t numbers[] = {passes->count,
                                    passes->abandoned,
                                    passes->wall_ns,
                                    histogram_quantile_ns(&passes->lengths, 0.5),
                                    histogram_quantile_ns(&passes->lengths, 0.99),
                                    passes->count ? passes->lengths.longest_ns : UNKNOWN,
                                    passes->usage.run_ns,
                                    passes->usage.queued_ns,
                                    passes->usage.blocked_ns};

        put_text(out, text_chars(region->name));
        FOR_EACH (number, numbers, ARRAY_LEN(numbers))
            put_number(out, *number);
        for (unsigned i = 0; i < session->event_count; i++)
            put_number(out, usage_count(&passes->usage, i));
        fprintf(out, ",%s,%" PRIu64 ",%" PRIu64 "\n", amount_utc(interval->end_realtime_ns).text,
                interval->elapsed_ns, interval->lost.events);
    }
}

int csv_write(FILE *out, const struct interval *interval, struct formatter *formatter,
              struct error *error)
{
    if (formatter->has_region_rows) {
        write_regions(out, interval, formatter->has_heading);
        formatter->has_heading = true;
        return 0;
    }

    struct amount time = amount_utc(interval->end_realtime_ns);
    struct row_list rows = {0};
    struct layout layout;
    int result = rows_make_table(&rows, &layout, interval, &formatter->table, error);

    if (result < 0)
        return result;
    if (!formatter->has_heading)
        write_heading(out, &layout);
    formatter->has_heading = true;
    VECTOR_FOR_EACH (row, &rows)
        write_row(out, &layout, row, time.text);
    rows_deinit(&rows);
    return 0;
}

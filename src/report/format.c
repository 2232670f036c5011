// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/format.h"

#include <errno.h>
#include <string.h>

#include "base/mem.h"
#include "report/json.h"
#include "report/profiles/profiles.h"
#include "report/text.h"
#include "report/why.h"

static int write_text(FILE *out, const struct interval *interval, struct formatter *formatter,
                      struct error *error)
{
    return text_write(out, interval, &formatter->table, error);
}

static int write_text_total(FILE *out, const struct interval *interval, struct formatter *formatter,
                            struct error *error)
{
    return text_write_total(out, interval, &formatter->table, error);
}

static int write_json(FILE *out, const struct interval *interval, struct formatter *formatter,
                      struct error *error)
{
    (void)error;
    json_write(out, interval, formatter->table.with_lines);
    return 0;
}

static struct flame_query query_of(const struct formatter *formatter)
{
    return (struct flame_query){.kind = formatter->stacks,
                                .spells_lines = formatter->table.with_lines};
}

static int write_folded(FILE *out, const struct interval *interval, struct formatter *formatter,
                        struct error *error)
{
    (void)error;
    folded_write(out, interval, query_of(formatter));
    return 0;
}

static int write_svg(FILE *out, const struct interval *interval, struct formatter *formatter,
                     struct error *error)
{
    (void)error;
    svg_write(out, interval, query_of(formatter));
    return 0;
}

static int write_pprof(FILE *out, const struct interval *interval, struct formatter *formatter,
                       struct error *error)
{
    (void)error;
    pprof_write(out, interval, formatter->stacks, formatter->table.with_lines);
    return 0;
}

static int write_trace(FILE *out, const struct interval *interval, struct formatter *formatter,
                       struct error *error)
{
    (void)error;
    trace_file_add(&formatter->trace, out, interval, formatter->table.with_lines);
    return 0;
}

static void finish_trace(FILE *out, struct formatter *formatter)
{
    trace_file_finish(&formatter->trace, out);
}

static int write_why(FILE *out, const struct interval *interval, struct formatter *formatter,
                     struct error *error)
{
    (void)formatter;
    (void)error;
    why_write(out, interval);
    return 0;
}

const struct format format_why = {"text", ".txt", .has_stacks = true, .for_people = true,
                                  .write_total = write_why};

static const struct format formats[] = {
    {"text", ".txt", .has_stacks = true, .for_people = true, .write = write_text,
     .write_total = write_text_total},
    {"json", ".json", .has_stacks = true, .write = write_json, .write_total = write_json},
    {"csv", ".csv", .write = csv_write, .write_total = csv_write},
    {"folded", ".folded", .has_stacks = true, .write_total = write_folded},
    {"svg", ".svg", .has_stacks = true, .write_total = write_svg},
    {"pprof", ".pb.gz", .has_stacks = true, .binary = true, .write_total = write_pprof},
    {"prometheus", ".prom", .for_collector = true, .write = prometheus_write,
     .write_total = prometheus_write},
    // A file with any other ending has always been a snapshot, and stays one.
    {"trace", NULL, .has_stacks = true, .write = write_trace, .finish = finish_trace},
};

const struct format *format_default(void)
{
    return &formats[0];
}

void format_list(char *out, size_t size, bool endings)
{
    out[0] = '\0';
    FOR_EACH (format, formats, ARRAY_LEN(formats)) {
        size_t used = strlen(out);

        if (!endings || format->ending)
            snprintf(out + used, size - used, "%s%s", used ? ", " : "",
                     endings ? format->ending : format->name);
    }
}

int format_find(const char *name, const struct format **out, struct error *error)
{
    char names[128];

    FOR_EACH (format, formats, ARRAY_LEN(formats)) {
        if (!strcasecmp(name, format->name)) {
            *out = format;
            return 0;
        }
    }
    format_list(names, sizeof(names), false);
    return error_set(error, -EINVAL, "there is no format '%.64s'; use one of %s", name, names);
}

static bool ends_in(const char *path, const char *ending)
{
    return strlen(path) >= strlen(ending) &&
           !strcasecmp(path + strlen(path) - strlen(ending), ending);
}

const struct format *format_for_path(const char *path)
{
    FOR_EACH (format, formats, ARRAY_LEN(formats))
        if (format->ending && ends_in(path, format->ending))
            return format;
    return NULL;
}

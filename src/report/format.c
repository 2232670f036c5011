// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/format.h"

#include <errno.h>
#include <string.h>

#include "base/mem.h"
#include "report/csv.h"
#include "report/json.h"
#include "report/profiles/folded.h"
#include "report/profiles/pprof.h"
#include "report/profiles/svg.h"
#include "report/prometheus.h"
#include "report/text.h"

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
    (void)formatter;
    (void)error;
    json_write(out, interval);
    return 0;
}

static int write_csv(FILE *out, const struct interval *interval, struct formatter *formatter,
                     struct error *error)
{
    bool with_heading = !formatter->has_heading;

    formatter->has_heading = true;
    return csv_write(out, interval, &formatter->table, with_heading, error);
}

static int write_folded(FILE *out, const struct interval *interval, struct formatter *formatter,
                        struct error *error)
{
    (void)error;
    folded_write(out, interval, formatter->stacks);
    return 0;
}

static int write_svg(FILE *out, const struct interval *interval, struct formatter *formatter,
                     struct error *error)
{
    (void)error;
    svg_write(out, interval, formatter->stacks);
    return 0;
}

static int write_pprof(FILE *out, const struct interval *interval, struct formatter *formatter,
                       struct error *error)
{
    (void)error;
    pprof_write(out, interval, formatter->stacks);
    return 0;
}

static int write_prometheus(FILE *out, const struct interval *interval, struct formatter *formatter,
                            struct error *error)
{
    (void)error;
    metrics_add(&formatter->metrics, interval);
    prometheus_write(out, &formatter->metrics, interval);
    return 0;
}

static const struct format formats[] = {
    {"text", ".txt", .for_people = true, .write = write_text, .write_total = write_text_total},
    {"json", ".json", .write = write_json, .write_total = write_json},
    {"csv", ".csv", .write = write_csv, .write_total = write_csv},
    {"folded", ".folded", .write_total = write_folded},
    {"svg", ".svg", .write_total = write_svg},
    {"pprof", ".pb.gz", .binary = true, .write_total = write_pprof},
    {"prometheus", ".prom", .for_collector = true, .write = write_prometheus,
     .write_total = write_prometheus},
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
        if (ends_in(path, format->ending))
            return format;
    return NULL;
}

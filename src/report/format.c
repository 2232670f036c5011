// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/format.h"

#include <errno.h>
#include <string.h>

#include "base/mem.h"
#include "report/json.h"
#include "report/text.h"

static int write_json(FILE *out, const struct interval *interval, const struct table_options *table,
                      struct error *error)
{
    (void)table;
    (void)error;
    json_write(out, interval);
    return 0;
}

static const struct format formats[] = {
    {.name = "text",
     .ending = ".txt",
     .for_people = true,
     .write = text_write,
     .write_total = text_write_total},
    {.name = "json", .ending = ".json", .write = write_json, .write_total = write_json},
    // A snapshot under one of these endings would mislead whatever opens it.
    {.name = "csv", .ending = ".csv"},
    {.name = "folded", .ending = ".folded"},
    {.name = "svg", .ending = ".svg"},
    {.name = "pprof", .ending = ".pb.gz"},
    {.name = "prometheus", .ending = ".prom"},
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

        if (format->write)
            snprintf(out + used, size - used, "%s%s", used ? ", " : "",
                     endings ? format->ending : format->name);
    }
}

int format_find(const char *name, const struct format **out, struct error *error)
{
    char names[128];

    FOR_EACH (format, formats, ARRAY_LEN(formats)) {
        if (format->write && !strcasecmp(name, format->name)) {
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

int format_for_path(const char *path, const struct format **out, struct error *error)
{
    char endings[128];

    *out = NULL;
    FOR_EACH (format, formats, ARRAY_LEN(formats)) {
        if (!ends_in(path, format->ending))
            continue;
        if (format->write) {
            *out = format;
            return 0;
        }
        format_list(endings, sizeof(endings), true);
        return error_set(error, -EINVAL,
                         "this version cannot write %s files; use %s, or .ptop for a snapshot",
                         format->ending, endings);
    }
    return 0;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "options/options.h"

#include <unistd.h>

#include "report/format.h"

const char *options_keep_string(struct options *options, char *string)
{
    VECTOR_PUSH(&options->strings, string);
    return string;
}

void options_deinit(struct options *options)
{
    filter_deinit(&options->filter);
    VECTOR_FREE(&options->regions);
    VECTOR_FREE(&options->outputs);
    VECTOR_FREE(&options->debug_dirs);
    VECTOR_FREE(&options->operands);
    VECTOR_FOR_EACH (string, &options->strings)
        free(*string);
    VECTOR_FREE(&options->strings);
}

struct table_options options_table(const struct options *options)
{
    return (struct table_options){options->threads, options->sort,  options->columns,
                                  options->group,   options->lines, options->tree};
}

struct reader_settings options_reader_settings(const struct options *options, bool wants_lines)
{
    return (struct reader_settings){wants_lines, options->debuginfod, options->debug_dirs.items,
                                    options->debug_dirs.count};
}

bool options_need_debuginfo(const struct options *options, bool is_live)
{
    return !is_live || options->lines || options->debuginfod || options->debug_dirs.count;
}

int options_check_table(const struct options *options, const struct session *session,
                        struct error *error)
{
    const struct table_options table = options_table(options);
    struct layout layout;

    return layout_init(&layout, &table, session, error);
}

const char *options_recorder_path(const struct options *options)
{
    VECTOR_FOR_EACH (path, &options->outputs)
        if (options->when_stalled_ns && !format_for_path(*path))
            return *path;
    return NULL;
}

bool options_command_is_timer(const struct options *options)
{
    return options->all_cpus || filter_has_processes(&options->filter) ||
           options->filter.tids.count;
}

bool options_want_screen(const struct options *options)
{
    return !options->batch && isatty(STDOUT_FILENO);
}

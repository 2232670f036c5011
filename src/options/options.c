// SPDX-License-Identifier: GPL-2.0-or-later
#include "options/options.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/nearest.h"
#include "options/option_table.h"
#include "options/values.h"
#include "report/format.h"

// In these, "--" starts a command. In the others it only ends the options.
#define SCOPES_WITH_COMMAND (FOR_WATCH | FOR_STAT)
// Samples spread over many instructions, so they need more than functions do.
#define ANNOTATE_HZ 999
#define HELP_INDENT 26
#define HELP_WIDTH 80

struct parser {
    struct options *options;
    enum option_scope scope;
    char *const *next;
    struct error *error;
};

static const struct option_type *find_letter(char letter)
{
    const struct option_type *type;

    for (size_t i = 0; (type = option_type_at(i)); i++) {
        if (type->letter == letter)
            break;
    }
    return type;
}

// A name may have an entry for each of several scopes. Failing this scope's, another is returned.
static const struct option_type *find_name(const char *name, size_t length, enum option_scope scope)
{
    const struct option_type *found = NULL;
    const struct option_type *type;

    for (size_t i = 0; (type = option_type_at(i)); i++) {
        if (strlen(type->name) == length && !strncmp(type->name, name, length) &&
            (!found || type->scopes & scope))
            found = type;
    }
    return found;
}

static int refuse_unknown(const struct parser *parser, const char *argument)
{
    const char *word = argument + strspn(argument, "-");
    char *name = mem_printf("%.*s", (int)strcspn(word, "="), word);
    struct nearest nearest = {.wanted = name};
    const struct option_type *type;

    for (size_t i = 0; (type = option_type_at(i)); i++) {
        if (type->scopes & parser->scope)
            nearest_offer(&nearest, type->name);
    }
    free(name);
    if (nearest.count)
        return error_set(parser->error, -EINVAL, "unknown option %.64s; did you mean --%s?",
                         argument, nearest.names[0]);
    return error_set(parser->error, -EINVAL, "unknown option %.64s; perftop --help lists them",
                     argument);
}

// So that `-o -b` is a forgotten name, not a file called "-b".
static bool looks_like_option(const char *argument)
{
    return argument[0] == '-' &&
           (argument[1] == '-' || (argument[1] && find_letter(argument[1]) && !argument[2]));
}

// `attached` is the value within the same argument, or NULL.
static int apply(struct parser *parser, const struct option_type *type, const char *spelling,
                 const char *attached)
{
    const char *typed = attached;
    struct error cause;

    if (parser->scope == FOR_REPORT && !strcmp(type->name, "annotate"))
        return error_set(
            parser->error, -EINVAL,
            "--annotate is live only, as a snapshot holds no code; use it while the program runs");
    if (!(type->scopes & parser->scope))
        return error_set(parser->error, -EINVAL,
                         "%s does not apply to this subcommand; leave it out", spelling);
    if (!type->value) {
        if (attached)
            return error_set(parser->error, -EINVAL, "%s takes no value; leave out '=%.64s'",
                             spelling, attached);
        *(bool *)((char *)parser->options + type->flag) = true;
        return 0;
    }
    if (!typed && *parser->next && !looks_like_option(*parser->next))
        typed = *parser->next++;
    if (typed && !type->keeps_blanks)
        typed = options_keep(parser->options, value_trim(typed));
    if (!typed || !typed[0])
        return error_set(parser->error, -EINVAL, "%s needs a value; give it as %s %s", spelling,
                         spelling, type->value);

    int result = type->set(parser->options, typed, &cause);

    return result ? error_set(parser->error, result, "%s: %s", spelling, cause.message) : 0;
}

// There are no abbreviations, since a new option would break the scripts that used them.
static int parse_long(struct parser *parser, const char *argument)
{
    const char *equals = strchrnul(argument, '=');
    const struct option_type *type = find_name(argument + 2, equals - argument - 2, parser->scope);
    char spelling[32];

    if (!type)
        return refuse_unknown(parser, argument);
    snprintf(spelling, sizeof(spelling), "--%s", type->name);
    return apply(parser, type, spelling, *equals ? equals + 1 : NULL);
}

static int parse_letters(struct parser *parser, const char *argument)
{
    int result = 0;

    // "-output" is a dash short, not -o with the file "utput".
    if (find_name(argument + 1, strcspn(argument + 1, "="), parser->scope))
        return refuse_unknown(parser, argument);
    for (const char *at = argument + 1; *at && !result; at++) {
        const struct option_type *type = find_letter(*at);
        const char spelling[] = {'-', *at, '\0'};

        if (!type)
            return refuse_unknown(parser, argument);
        if (type->value)
            return apply(parser, type, spelling, at[1] ? at + 1 + (at[1] == '=') : NULL);
        result = apply(parser, type, spelling, NULL);
    }
    return result;
}

static int parse_arguments(struct parser *parser)
{
    struct options *options = parser->options;
    bool takes_command = parser->scope & SCOPES_WITH_COMMAND;
    bool options_ended = false;
    int result = 0;

    while (*parser->next && !result && !options->command) {
        const char *argument = *parser->next++;

        if (options_ended || argument[0] != '-' || !argument[1]) {
            VECTOR_PUSH(&options->operands, argument);
            // It may be a command that lacks its "--", and then the flags after it are not ours.
            options_ended |= takes_command;
        } else if (!strcmp(argument, "--")) {
            options_ended = true;
            options->command = takes_command ? parser->next : NULL;
        } else {
            result =
                argument[1] == '-' ? parse_long(parser, argument) : parse_letters(parser, argument);
        }
    }
    return result;
}

static bool writes_snapshot(const struct options *options)
{
    VECTOR_FOR_EACH (path, &options->outputs)
        if (!format_for_path(*path))
            return true;
    return false;
}

static int check_together(const struct options *options, enum option_scope scope,
                          struct error *error)
{
    const struct filter *filter = &options->filter;

    if (options->command && !options->command[0])
        return error_set(error, -EINVAL, "nothing follows --; name a command, or leave it out");
    if (options->command && (filter->pids.count || filter->tids.count))
        return error_set(error, -EINVAL,
                         "-p and -t would hide the command, which is a new process; "
                         "to watch them for a while, use --duration instead");
    if (options->max_bytes && !writes_snapshot(options))
        return error_set(error, -EINVAL, "--max-size has no snapshot to rotate; add -o FILE.ptop");
    if (options->pieces && !options->max_bytes)
        return error_set(error, -EINVAL, "--keep counts rotated files; add --max-size SIZE");
    if (options->annotate && options->format && options->format != format_default() &&
        strcmp(options->format->name, "json") != 0)
        return error_set(error, -EINVAL, "an annotation cannot be written as %s; use text or json",
                         options->format->name);
    if (options->call_graph_given && !options->sample_hz && !options_want_screen(options))
        return error_set(error, -EINVAL, "--call-graph is for samples; add -F HZ");
    if (scope == FOR_WATCH && options->stacks == FLAME_RUN && !options->sample_hz &&
        !options_want_screen(options))
        return error_set(error, -EINVAL, "--stacks run needs samples; add -F HZ");
    if (filter->children && !filter->pids.count && !options->command)
        return error_set(error, -EINVAL, "--children has no process to start from; add -p PID");
    return 0;
}

int options_parse(struct options *options, enum option_scope scope, char *const *arguments,
                  struct error *error)
{
    *options = (struct options){.delay_ns = NS_PER_S};

    int result = parse_arguments(&(struct parser){options, scope, arguments, error});

    options->batch |= options->format || options->total || options->annotate;
    if (options->annotate && !options->sample_hz)
        options->sample_hz = ANNOTATE_HZ;
    return result || options->help || options->version ? result
                                                       : check_together(options, scope, error);
}

void options_deinit(struct options *options)
{
    filter_deinit(&options->filter);
    VECTOR_FREE(&options->regions);
    VECTOR_FREE(&options->outputs);
    VECTOR_FREE(&options->operands);
    VECTOR_FOR_EACH (string, &options->strings)
        free(*string);
    VECTOR_FREE(&options->strings);
}

const char *options_keep(struct options *options, char *string)
{
    VECTOR_PUSH(&options->strings, string);
    return string;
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
    const struct option_type *type;

    for (size_t i = 0; (type = option_type_at(i)); i++) {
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

struct table_options options_table(const struct options *options)
{
    return (struct table_options){options->threads, options->sort, options->columns,
                                  options->group};
}

int options_check_table(const struct options *options, const struct session *session,
                        struct error *error)
{
    const struct table_options table = options_table(options);
    struct layout layout;

    return layout_init(&layout, &table, session, error);
}

bool options_want_screen(const struct options *options)
{
    return !options->batch && isatty(STDOUT_FILENO);
}

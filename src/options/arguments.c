// SPDX-License-Identifier: GPL-2.0-or-later
#include "options/arguments.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/nearest.h"
#include "options/parse.h"

// In these, "--" starts a command. In the others it only ends the options.
#define SCOPES_WITH_COMMAND (FOR_WATCH | FOR_STAT | FOR_WHY)

// What users of top and perf type, and what does that here.
static const struct habit {
    const char *spellings;
    unsigned scopes;
    const char *instead;
} habits[] = {
    {"-c", FOR_WATCH | FOR_REPORT, "for whole command lines, use --columns pid,run,cmdline"},
    {"-w", FOR_WATCH | FOR_REPORT, "rows of text are never cut, so leave it out"},
    {"-1", FOR_WATCH | FOR_REPORT,
     "each CPU has its meter already, and the key 1 shows their table"},
    {"-s,--sort-key", FOR_WATCH | FOR_REPORT, "use --sort COLUMN"},
    {"-I,--interval-print", FOR_STAT,
     "for counts at intervals, use: perftop -b -d SECONDS -e EVENTS"},
    {"-C,--cpu,-A,--no-aggr", FOR_STAT,
     "perftop counts by thread; each CPU's counts are in the \"cpus\" of: perftop --total --format "
     "json"},
    {"--per-thread", FOR_STAT, "for a row for each thread, use: perftop --total -H -e EVENTS"},
};

struct parser {
    struct options *options;
    const struct option_type *types;
    size_t type_count;
    enum option_scope scope;
    char *const *next;
    struct error *error;
};

static const struct option_type *find_letter(const struct parser *parser, char letter)
{
    const struct option_type *found = NULL;

    FOR_EACH (type, parser->types, parser->type_count)
        if (type->letter == (letter == 'U' ? 'u' : letter) &&
            (!found || type->scopes & parser->scope))
            found = type;
    return found;
}

// A name may have an entry for each of several scopes. Failing this scope's, another is returned.
static const struct option_type *find_name(const struct parser *parser, const char *name,
                                           size_t length)
{
    const struct option_type *found = NULL;

    FOR_EACH (type, parser->types, parser->type_count) {
        if (strlen(type->name) == length && !strncmp(type->name, name, length) &&
            (!found || type->scopes & parser->scope))
            found = type;
    }
    return found;
}

static int refuse_unknown(const struct parser *parser, const char *argument)
{
    char spelling[32];

    snprintf(spelling, sizeof(spelling), "%.*s",
             argument[1] == '-' ? (int)strcspn(argument, "=") : 2, argument);
    FOR_EACH (habit, habits, ARRAY_LEN(habits))
        if (habit->scopes & parser->scope && strstr(habit->spellings, spelling) &&
            columns_have(habit->spellings, spelling) &&
            (argument[1] == '-' || !isalpha((unsigned char)argument[2])))
            return error_set(parser->error, -EINVAL, "there is no %s: %s", spelling,
                             habit->instead);

    const char *word = argument + strspn(argument, "-");
    char *name = mem_printf("%.*s", (int)strcspn(word, "="), word);
    struct nearest nearest = {.wanted = name};

    FOR_EACH (type, parser->types, parser->type_count) {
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
static bool looks_like_option(const struct parser *parser, const char *argument)
{
    return argument[0] == '-' &&
           (argument[1] == '-' ||
            (argument[1] && find_letter(parser, argument[1]) && !argument[2]));
}

// `attached` is the value within the same argument, or NULL.
static int apply(struct parser *parser, const struct option_type *type, const char *spelling,
                 const char *attached)
{
    void *member = (char *)parser->options + type->member;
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
        *(bool *)member = true;
        return 0;
    }
    if (!typed && *parser->next && !looks_like_option(parser, *parser->next))
        typed = *parser->next++;
    if (typed && !type->keeps_blanks)
        typed = options_keep_string(parser->options, parse_trim(typed));
    if (!typed || !typed[0])
        return error_set(parser->error, -EINVAL, "%s needs a value; give it as %s %s", spelling,
                         spelling, type->value);

    int result = type->set ? type->set(parser->options, typed, &cause)
                           : parse_count(typed, type->max, member, &cause);

    return result ? error_set(parser->error, result, "%s: %s", spelling, cause.message) : 0;
}

// There are no abbreviations, since a new option would break the scripts that used them.
static int parse_long(struct parser *parser, const char *argument)
{
    const char *equals = strchrnul(argument, '=');
    const struct option_type *type = find_name(parser, argument + 2, equals - argument - 2);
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
    if (find_name(parser, argument + 1, strcspn(argument + 1, "=")))
        return refuse_unknown(parser, argument);
    for (const char *at = argument + 1; *at && !result; at++) {
        const struct option_type *type = find_letter(parser, *at);
        const char spelling[] = {'-', *at, '\0'};

        // One of top's flags, as in -bcn1. At the start of a word it is likelier a misspelt name.
        bool is_of_top = strchr("cw1", *at) && (argument[1] == 'b' || !at[1]);

        if (!type)
            return refuse_unknown(parser, is_of_top ? spelling : argument);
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

        if (parser->scope == FOR_STAT && argument[0] != '-') {
            options->command = parser->next - 1;
        } else if (options_ended || argument[0] != '-' || !argument[1]) {
            VECTOR_PUSH(&options->operands, argument);
            // It may be a command that lacks its "--", and then the flags after it are not ours.
            options_ended |= takes_command && parser->scope != FOR_WHY;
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

int arguments_parse(struct options *options, const struct option_type *types, size_t type_count,
                    enum option_scope scope, char *const *arguments, struct error *error)
{
    return parse_arguments(&(struct parser){options, types, type_count, scope, arguments, error});
}

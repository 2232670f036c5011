// SPDX-License-Identifier: GPL-2.0-or-later
#include "cmd/subcommand.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/nearest.h"
#include "config.h"
#include "process/message.h"
#include "process/privilege.h"

static const struct subcommand *const subcommands[] = {&subcommand_watch,  &subcommand_why,
                                                       &subcommand_report, &subcommand_diff,
                                                       &subcommand_stat,   &subcommand_doctor};

static const struct subcommand *find_subcommand(const char *name)
{
    for (size_t i = 0; name && i < ARRAY_LEN(subcommands); i++)
        if (subcommands[i]->name && !strcmp(subcommands[i]->name, name))
            return subcommands[i];
    return &subcommand_watch;
}

static void print_usage(const char *lead, const struct subcommand *subcommand)
{
    printf("%s perftop %s%s%s\n", lead, subcommand->name ? subcommand->name : "",
           subcommand->name ? " " : "", subcommand->usage);
}

static void print_help(const struct subcommand *subcommand)
{
    print_usage("Usage:", subcommand);
    for (size_t i = 0; !subcommand->name && i < ARRAY_LEN(subcommands); i++)
        if (subcommands[i]->name)
            print_usage("      ", subcommands[i]);
    printf("\n%s\n\nOptions:\n", subcommand->summary);
    options_print_help(stdout, subcommand->scope);
    printf("\nExamples:\n%s", subcommand->examples);
}

int subcommand_flush(void)
{
    if ((!fflush(stdout) && !ferror(stdout)) || errno == EPIPE)
        return STATUS_OK;
    message_print("cannot write to standard output: %s; redirect it elsewhere", strerror(errno));
    return STATUS_FAILED;
}

static int print_about(const struct subcommand *subcommand, const struct options *options)
{
    if (options->help)
        print_help(subcommand);
    else
        puts(PACKAGE_STRING);
    return subcommand_flush();
}

// A stray word is a mistyped subcommand, the rest of a list, or a command without its "--".
static void explain_stray_word(const char *word)
{
    struct nearest nearest = {.wanted = word};

    for (size_t i = 0; i < ARRAY_LEN(subcommands); i++)
        if (subcommands[i]->name)
            nearest_offer(&nearest, subcommands[i]->name);
    if (find_subcommand(word)->name)
        message_print("'%s' is a subcommand; put it before the options", word);
    else if (!strcmp(word, "record")) // as in perf; the nearest name, report, is its opposite
        message_print("unknown subcommand 'record'; record with: perftop -b -o FILE");
    else if (nearest.count)
        message_print("unknown subcommand '%.64s'; did you mean %s?", word,
                      nearest_phrase(&nearest));
    else if (isdigit((unsigned char)word[0]))
        message_print("unexpected argument '%.64s'; give pids as one list, as in -p 12,34", word);
    else if (strstr(word, ".ptop"))
        message_print("unexpected argument '%.300s'; open a snapshot with: perftop report FILE",
                      word);
    else
        message_print("unknown subcommand '%.64s'; to run a command, put -- before it, or see "
                      "perftop --help",
                      word);
}

static int refuse_operands(const struct subcommand *subcommand, const struct options *options)
{
    if (!subcommand->name)
        explain_stray_word(options->operands.items[0]);
    else
        message_print("too %s arguments; use: perftop %s %s",
                      options->operands.count < subcommand->operand_count ? "few" : "many",
                      subcommand->name, subcommand->usage);
    return STATUS_USAGE;
}

static int run(const struct subcommand *subcommand, const struct options *options)
{
    privilege_lower();
    return subcommand->run(options);
}

int subcommand_main(char *const *arguments)
{
    const struct subcommand *subcommand = find_subcommand(arguments[0]);
    struct options options;
    struct error error;
    int status;

    if (arguments[0] && !strcmp(arguments[0], "help"))
        return print_about(find_subcommand(arguments[1]), &(struct options){.help = true});

    // A tracepoint's name is looked up in tracefs, which is root's.
    if (subcommand->watches)
        privilege_raise();
    else
        privilege_drop();
    if (options_parse(&options, subcommand->scope, arguments + (subcommand->name != NULL), &error))
        status = message_fail(&error, STATUS_USAGE);
    else if (options.help || options.version)
        status = print_about(subcommand, &options);
    else if (options.operands.count != subcommand->operand_count &&
             (options.operands.count || !subcommand->operands_are_optional))
        status = refuse_operands(subcommand, &options);
    else
        status = run(subcommand, &options);
    options_deinit(&options);
    return status;
}

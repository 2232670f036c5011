// SPDX-License-Identifier: GPL-2.0-or-later
// perftop doctor: what works on this machine, what does not, and the remedy.
#include <string.h>
#include <sys/utsname.h>

#include "base/printable.h"
#include "cmd/subcommand.h"
#include "config.h"
#include "doctor/checks.h"
#include "process/inheritance.h"
#include "process/message.h"
#include "process/privilege.h"
#include "process/signals.h"
#include "report/format.h"
#include "report/syntax/json_writer.h"
#include "ui/term/terminal.h"

#define JSON_VERSION 1
#define TITLE_WIDTH 26
#define OUTCOME_WIDTH 9

// Scripts use the keys, so those are for good.
static const struct {
    const char *key;
    const char *title;
} features[FEATURE_COUNT] = {
    [FEATURE_PRIVILEGES] = {"privileges", "privileges"},
    [FEATURE_BTF] = {"btf", "BTF"},
    [FEATURE_TIME_SPLIT] = {"time_split", "run, queued, blocked"},
    [FEATURE_FINISHED_WAIT_STACKS] = {"finished_wait_stacks", "stacks of finished waits"},
    [FEATURE_OPEN_WAIT_STACKS] = {"open_wait_stacks", "stacks of open waits"},
    [FEATURE_KERNEL_SYMBOLS] = {"kernel_symbols", "kernel symbols"},
    [FEATURE_OTHER_USERS_SYMBOLS] = {"other_users_symbols", "other users' symbols"},
    [FEATURE_CONTAINER_SYMBOLS] = {"container_symbols", "symbols in containers"},
    [FEATURE_PRIVATE_SYMBOLS] = {"private_symbols", "symbols in private files"},
    [FEATURE_SOFTWARE_COUNTERS] = {"software_counters", "software counters"},
    [FEATURE_HARDWARE_COUNTERS] = {"hardware_counters", "hardware counters"},
    [FEATURE_MULTIPLEXING] = {"multiplexing", "multiplexing"},
    [FEATURE_CGROUP_V2] = {"cgroup_v2", "cgroup v2"},
    [FEATURE_SAMPLING] = {"sampling", "sampling"},
    [FEATURE_REGIONS] = {"regions", "regions"},
    [FEATURE_PRIORITY] = {"priority", "raised priority"},
    [FEATURE_TERMINAL] = {"terminal", "terminal"},
};

// A diagnosis in words. What it does not have is NULL.
struct wording {
    const char *detail;
    const char *cause;
    const char *remedy;
    struct error buffer;
};

static void word(const struct check_result *result, struct wording *out)
{
    *out = (struct wording){.buffer = result->problem};
    if (result->outcome == OUTCOME_WORKS && result->detail[0])
        out->detail = result->detail;
    if (result->outcome != OUTCOME_FAILS)
        return;

    char *separator = strstr(out->buffer.message, "; ");

    out->cause = out->buffer.message;
    if (separator) {
        *separator = '\0';
        out->remedy = separator + 2;
    }
}

static bool can_watch(const struct checks *checks)
{
    return checks->of[FEATURE_TIME_SPLIT].outcome == OUTCOME_WORKS;
}

static void write_json(const struct checks *checks, const struct utsname *machine)
{
    struct json json = {.out = stdout};

    json_open(&json, NULL, '{');
    json_number(&json, "version", JSON_VERSION);
    json_string(&json, "kernel", machine->release);
    json_string(&json, "architecture", machine->machine);
    json_bool(&json, "can_watch", can_watch(checks));
    json_open(&json, "features", '{');
    for (enum checked_feature feature = 0; feature < FEATURE_COUNT; feature++) {
        const struct check_result *result = &checks->of[feature];
        struct wording wording;

        word(result, &wording);
        json_open(&json, features[feature].key, '{');
        if (result->outcome == OUTCOME_UNTRIED)
            json_null(&json, "works");
        else
            json_bool(&json, "works", result->outcome == OUTCOME_WORKS);
        json_string(&json, "detail", wording.detail);
        json_string(&json, "cause", wording.cause);
        json_string(&json, "remedy", wording.remedy);
        json_close(&json, '}');
    }
    json_close(&json, '}');
    json_close(&json, '}');
    putchar('\n');
}

static void print_row(const char *title, const char *outcome, const char *text)
{
    printf("%-*s%-*s", TITLE_WIDTH, title, text ? OUTCOME_WIDTH : 0, outcome);
    printable_write(stdout, text ? text : "");
    putchar('\n');
}

static void write_text(const struct checks *checks, const struct utsname *machine)
{
    static const char *const outcomes[] = {
        [OUTCOME_UNTRIED] = "untried", [OUTCOME_WORKS] = "yes", [OUTCOME_FAILS] = "NO"};

    printf(PACKAGE_STRING " on Linux %s, %s\n\n", machine->release, machine->machine);
    for (enum checked_feature feature = 0; feature < FEATURE_COUNT; feature++) {
        struct wording wording;

        word(&checks->of[feature], &wording);
        print_row(features[feature].title, outcomes[checks->of[feature].outcome],
                  wording.cause ? wording.cause : wording.detail);
        if (wording.remedy)
            print_row("", "remedy:", wording.remedy);
    }
    puts(can_watch(checks) ? "\nperftop can watch this machine."
                           : "\nperftop cannot watch, so some features are untried. It can still "
                             "open snapshots.");
}

static int doctor_main(const struct options *options)
{
    const char *format = options->format ? options->format->name : "text";
    bool json = !strcmp(format, "json");
    struct utsname machine = {0};
    struct checks checks;
    struct check_result *terminal = &checks.of[FEATURE_TERMINAL];

    if (!json && strcmp(format, "text") != 0) {
        message_print("doctor has no format '%s'; use text or json", format);
        return STATUS_USAGE;
    }
    signals_ignore_write_errors();
    inheritance_raise_limits();
    privilege_raise();
    checks_run(&checks, options->btf_path, options->verbose ? stderr : NULL);
    privilege_drop();
    terminal->outcome = terminal_check(&terminal->problem) ? OUTCOME_FAILS : OUTCOME_WORKS;
    uname(&machine);
    if (json)
        write_json(&checks, &machine);
    else
        write_text(&checks, &machine);
    return subcommand_flush() || !can_watch(&checks) ? STATUS_FAILED : STATUS_OK;
}

const struct subcommand subcommand_doctor = {
    .name = "doctor",
    .scope = FOR_DOCTOR,
    .usage = "[OPTIONS]",
    .summary = "Tries each feature on a process of its own, and says whether it works here, and\n"
               "if not, the cause and the remedy. It exits with 1 only if perftop cannot watch.",
    .examples = "  sudo perftop doctor                 what this machine offers\n"
                "  perftop doctor                      what this user lacks\n"
                "  sudo perftop doctor --format json   for a script\n",
    .watches = true,
    .run = doctor_main,
};

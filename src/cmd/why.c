// SPDX-License-Identifier: GPL-2.0-or-later
// perftop why: what holds things up, in a few sentences, live or from a snapshot.

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "cmd/subcommand.h"
#include "process/message.h"
#include "process/privilege.h"
#include "report/format.h"

#define DEFAULT_DURATION_NS (3 * NS_PER_S)
// A deadlock is sure only when two refreshes have seen it, so even a short look has several.
#define LEAST_INTERVALS 3
#define LEAST_DELAY_NS (10 * NS_PER_MS)

static int check_usage(const struct options *options, struct error *error)
{
    const struct format *format = options->format;

    if (format && format != format_default() && strcmp(format->name, "json") != 0)
        return error_set(error, -EINVAL, "why has no format '%s'; use text or json", format->name);
    if (!options->operands.count)
        return options->from.kind || options->to.kind
                   ? error_set(error, -EINVAL, "--from and --to are for a snapshot; name its FILE")
                   : 0;
    if (options->command)
        return error_set(error, -EINVAL,
                         "a snapshot and a command are two things to explain; give one");
    if (options->duration_ns)
        return error_set(error, -EINVAL,
                         "--duration is for the live machine; in a snapshot, use --from and --to");
    if (options->sample_hz)
        return error_set(error, -EINVAL, "a snapshot cannot be sampled; leave out -F");
    return 0;
}

static int why_main(const struct options *given)
{
    // A shallow copy, which borrows the filter.
    struct options options = *given;
    struct error error;

    if (check_usage(&options, &error))
        return message_fail(&error, STATUS_USAGE);
    options.batch = options.total = true;
    if (!options.format || options.format == format_default())
        options.format = &format_why;
    if (options.operands.count) {
        privilege_drop();
        return subcommand_report.run(&options);
    }
    if (!options.command && !options.duration_ns)
        options.duration_ns = DEFAULT_DURATION_NS;
    if (options.duration_ns)
        options.delay_ns =
            MIN(options.delay_ns, MAX(options.duration_ns / LEAST_INTERVALS + 1, LEAST_DELAY_NS));
    // Counters have no part in the sentences, and nor has a note that there are none.
    options.events_given = options.format == &format_why && !options.outputs.count;
    return subcommand_watch.run(&options);
}

const struct subcommand subcommand_why = {
    .name = "why",
    .scope = FOR_WHY,
    .usage = "[FILE] [OPTIONS] [-- COMMAND...]",
    .summary = "Watches for 3 seconds, or until COMMAND exits, and says in plain words what holds\n"
               "things up: each root cause, and who waits for it. That needs root, or CAP_BPF\n"
               "and CAP_PERFMON. With FILE it explains a snapshot, and needs no privilege.",
    .examples =
        "  sudo perftop why                    the whole machine\n"
        "  sudo perftop why -p 4121            what one process waits for, wherever that is\n"
        "  sudo perftop why -o now.ptop        and keep the evidence\n"
        "  sudo perftop why -- ./deploy.sh     what held a command up\n"
        "  perftop why day.ptop --from 14:02   a part of a recording\n",
    .operand_count = 1,
    .operands_are_optional = true,
    .watches = true,
    .run = why_main,
};

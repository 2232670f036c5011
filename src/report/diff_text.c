// SPDX-License-Identifier: GPL-2.0-or-later
#include <inttypes.h>
#include <limits.h>

#include "base/clock.h"
#include "base/printable.h"
#include "present/amount.h"
#include "report/diff.h"

#define MAX_ROWS 20
#define NAME_WIDTH 16
#define SHOWN_FRAMES 5
// What rounds to 0.0%.
#define LEAST_CHANGE_NS (NS_PER_S / 2000)

static void write_side(FILE *out, const char *title, const char *name, const struct interval *total)
{
    const struct losses *lost = &total->lost;

    fprintf(out, "%s  ", title);
    printable_write(out, name);
    fputs("  ", out);
    printable_write(out, text_chars(total->session->host));
    fprintf(out, "  %s until %s%s", amount_duration(total->elapsed_ns).text,
            amount_clock(total->end_realtime_ns, "%Y-%m-%d %H:%M:%S").text,
            total->filter ? "  " : "");
    printable_write(out, text_chars(total->filter));
    if (lost->stacks || lost->threads || lost->events)
        fprintf(out, "  lost %" PRIu64 " stacks, %" PRIu64 " threads, %" PRIu64 " events",
                lost->stacks, lost->threads, lost->events);
    FOR_EACH (note, total->notes, total->note_count) {
        fputs("\n     note: ", out);
        printable_write(out, text_chars(*note));
    }
    fputc('\n', out);
}

static void put_change(FILE *out, struct diff_change change, bool estimated)
{
    uint64_t size = diff_change_size(change);
    const char *sign = change.rate[DIFF_NEW] < change.rate[DIFF_OLD] ? "-" : "+";
    char difference[40] = "-";

    if (diff_change_is_known(change))
        snprintf(difference, sizeof(difference), "%s%s%s", estimated ? "~" : "",
                 size < LEAST_CHANGE_NS ? "" : sign, amount_percent(size, NS_PER_S).text);
    fprintf(out, "%6s %6s %7s  ", amount_percent(change.rate[DIFF_OLD], NS_PER_S).text,
            amount_percent(change.rate[DIFF_NEW], NS_PER_S).text, difference);
}

static void put_name(FILE *out, const char *status, const struct text *comm, int least_width)
{
    fprintf(out, "%-4s ", status ? status : "");
    int width = printable_write(out, text_chars(comm));

    fprintf(out, "%*s", MAX(least_width - width, 0), "");
}

static bool is_visible(struct diff_change change)
{
    if (!diff_change_is_known(change))
        return MIN(change.rate[DIFF_OLD], change.rate[DIFF_NEW]) >= LEAST_CHANGE_NS;
    return diff_change_size(change) >= LEAST_CHANGE_NS;
}

static void end_table(FILE *out, size_t changed)
{
    if (!changed)
        fputs("no change\n", out);
    else if (changed > MAX_ROWS)
        fprintf(out, "and %zu more; --format json has them all\n", changed - MAX_ROWS);
}

static void write_commands(FILE *out, const struct diff *diff)
{
    size_t changed = 0;

    fputs("\nProcesses\n------- RUN% --------  ------ QUEUE% -------  ------ STALL% -------\n",
          out);
    for (int i = DIFF_RUN; i <= DIFF_STALLED; i++)
        fputs("   OLD    NEW  CHANGE  ", out);
    fputs("     COMMAND\n", out);
    VECTOR_FOR_EACH (each, &diff->commands) {
        const struct diff_command *command = *each;
        bool visible = diff_command_status(command);

        for (int i = DIFF_RUN; i <= DIFF_STALLED; i++)
            visible |= is_visible(command->measures[i]);
        if (!visible || ++changed > MAX_ROWS)
            continue;
        for (int i = DIFF_RUN; i <= DIFF_STALLED; i++)
            put_change(out, command->measures[i], false);
        put_name(out, diff_command_status(command), command->comm, 0);
        fputc('\n', out);
    }
    end_table(out, changed);
}

// The innermost of the program's own frames, or of the kernel's if it has none.
static void put_frames(FILE *out, const struct stack *stack)
{
    size_t end = stack->user_count ? stack->user_count : stack->kernel_count;
    size_t first = end - MIN(end, SHOWN_FRAMES);

    fputs(first || stack->cut ? ": ... > " : ": ", out);
    for (size_t i = first; i < end; i++) {
        fputs(i > first ? " > " : "", out);
        printable_write(out, text_chars(stack->frames[i]->name));
    }
}

static void write_waits(FILE *out, const char *title, const diff_waits *waits)
{
    size_t changed = 0;

    fprintf(out, "\n%s\n  OLD%%   NEW%%  CHANGE       %-*s WHY\n", title, NAME_WIDTH, "COMMAND");
    VECTOR_FOR_EACH (each, waits) {
        const struct diff_wait *wait = *each;
        const char *reason = reason_name(wait->reason);

        if (!is_visible(wait->change) || ++changed > MAX_ROWS)
            continue;
        put_change(out, wait->change, wait->estimated);
        put_name(out, diff_wait_status(wait), wait->command->comm, NAME_WIDTH);
        fprintf(out, " %s%s", reason ? reason : time_kind_name(wait->kind),
                reason || wait->kind == KIND_RUN ? "" : ", reason unknown");
        if (wait->detail)
            fprintf(out, ", %s", detail_name(wait->detail));
        if (wait->verdict != VERDICT_STALLED)
            fputs(wait->verdict == VERDICT_IDLE ? " (idle)" : " (waiting)", out);
        if (wait->stack)
            put_frames(out, wait->stack);
        fputc('\n', out);
    }
    end_table(out, changed);
}

static void write_regions(FILE *out, const struct diff *diff)
{
    if (diff->regions.count)
        fputs("\nRegions: the mean pass\n      PASSES    WALL     RUN  QUEUED BLOCKED    ~P99\n",
              out);
    VECTOR_FOR_EACH (region, &diff->regions) {
        const struct pass_times times = diff_region_times(region);

        for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
            fprintf(out, "%s %8s %7s %7s %7s %7s %7s  ", side == DIFF_OLD ? "old" : "new",
                    amount_exact(times.count[side]).text, amount_duration(times.wall_ns[side]).text,
                    amount_duration(times.run_ns[side]).text,
                    amount_duration(times.queued_ns[side]).text,
                    amount_duration(times.blocked_ns[side]).text,
                    amount_duration(times.p99_ns[side]).text);
            printable_write(out, text_chars(region->name));
            fputc('\n', out);
        }
    }
}

void diff_write_text(FILE *out, const struct diff *diff, const char *const names[DIFF_SIDES])
{
    write_side(out, "old", names[DIFF_OLD], diff->totals[DIFF_OLD]);
    write_side(out, "new", names[DIFF_NEW], diff->totals[DIFF_NEW]);
    fputs("100% is one thread's whole time; ~ is an estimate, and - is unknown.\n", out);
    write_commands(out, diff);
    write_waits(out, "Reasons", &diff->reasons);
    write_waits(out, "Stacks", &diff->stacks);
    write_regions(out, diff);
}

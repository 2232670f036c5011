// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/text.h"

#include "base/printable.h"
#include "present/explain.h"
#include "present/frame_roles.h"
#include "present/hot_figures.h"
#include "present/region_table.h"
#include "present/row_order.h"
#include "present/stack_places.h"
#include "present/summary.h"
#include "report/line_width.h"
#include "report/steps.h"
#include "report/why.h"

#define MAX_PADDED_WIDTH 64 // a longer value is written whole, and pushes the rest of its row
#define WAIT_PROCESSES 10
#define LISTED_FUNCTIONS 20
#define WAITS_EACH 3
#define PLACED_FRAMES 3
#define PLACES_EACH 3
#define PLACE_INDENT "                              "
// A command with more processes than this gets a total that fits a screen.
#define MAX_WHOLE_PROCESSES 5
#define BRIEF_ROWS 3

static void put_line(FILE *out, const char *label, const char *string)
{
    fputs(label, out);
    printable_write(out, string);
    fputc('\n', out);
}

static void put_figures(FILE *out, const char *gap, const struct figure *figures, size_t count)
{
    FOR_EACH (figure, figures, count)
        fprintf(out, "%s%s %s", figure == figures ? gap : "  ", figure->label, figure->value.text);
    fputc('\n', out);
}

static void write_summary(FILE *out, const struct interval *interval)
{
    struct summary summary;

    summary_init(&summary, interval);
    fputs("perftop  ", out);
    printable_write(out, text_chars(interval->session->host));
    fprintf(out, "  %s  over %s", amount_clock(interval->end_realtime_ns, "%F %T").text,
            amount_duration(interval->elapsed_ns).text);
    put_figures(out, "  ", summary.cost, ARRAY_LEN(summary.cost));
    put_figures(out, "", summary.load, ARRAY_LEN(summary.load));
    if (interval->filter)
        put_line(out, "filter: ", interval->filter->chars);
    if (summary.losses[0])
        put_line(out, "", summary.losses);
    FOR_EACH (note, interval->notes, interval->note_count)
        put_line(out, "note: ", text_chars(*note));
    FOR_EACH (deadlock, interval->deadlocks, interval->deadlock_count) {
        struct phrase phrase = {0};

        explain_deadlock(&phrase, interval, deadlock);
        put_line(out, "", phrase.text);
    }
    why_write_kills(out, interval);
}

struct cell_buffer {
    char title[MAX_PADDED_WIDTH];
    struct amount amount;
};

// A NULL row is the heading.
static const char *cell_text(struct cell_buffer *cell, const struct column *column,
                             const struct row *row)
{
    if (row)
        return column_format(column, row, true, &cell->amount);
    column_title(column, cell->title, sizeof(cell->title));
    return cell->title;
}

static int measure_column(const struct column *column, const struct row_list *rows)
{
    struct cell_buffer cell;
    int width = printable_width(cell_text(&cell, column, NULL));

    // So that the tables of successive intervals mostly line up.
    width = MAX(width, column->type->width);
    VECTOR_FOR_EACH (row, rows) {
        int needed = printable_width(cell_text(&cell, column, row));

        width = MAX(width, MIN(needed, MAX_PADDED_WIDTH));
    }
    return width;
}

static void write_row(FILE *out, const struct layout *layout, const int *widths,
                      const struct row *row)
{
    for (size_t i = 0; i < layout->count; i++) {
        const struct column *column = &layout->columns[i];
        struct cell_buffer cell;
        const char *text = cell_text(&cell, column, row);
        int spare = widths[i] - printable_width(text);
        int before = column_is_text(column) ? 0 : MAX(spare, 0);

        fprintf(out, "%*s", before, "");
        printable_write(out, text);
        if (i + 1 < layout->count)
            fprintf(out, "%*s", MAX(spare, 0) - before + 1, "");
    }
    fputc('\n', out);
}

// The source lines of the program's innermost frames.
static void write_places(FILE *out, const struct row *row, struct scope scope)
{
    const struct stack *stack = row->wait->cause.stack;
    size_t own = stack ? stack_own_count(stack) : 0;
    size_t first = own ? MAX(stack_startup_count(stack), own - MIN(own, PLACED_FRAMES)) : 0;
    stack_variants variants = {0};

    stack_variants_add(&variants, row->interval, scope, row->key, row->grain, stack);
    for (size_t i = first; i < own; i++) {
        frame_places places;
        uint64_t all_ns = frame_places_of(&variants, i, &places);

        FOR_EACH (place, places.items, MIN(places.count, PLACES_EACH)) {
            for (const struct frame *frame = place->frame; frame; frame = frame->inlined_call) {
                struct phrase words = {0};

                phrase_add(&words, "%s%.200s", frame == place->frame ? "" : "  ",
                           text_chars(frame->name));
                frame_add_place(&words, frame, false);
                if (places.count > 1 && frame == place->frame)
                    phrase_add(&words, "  %s%%", amount_percent(place->ns, all_ns).text);
                if (frame->file)
                    put_line(out, PLACE_INDENT, words.text);
            }
        }
        VECTOR_FREE(&places);
    }
    VECTOR_FREE(&variants);
}

static void write_waits_of(FILE *out, const struct row *owner, bool with_lines)
{
    struct row_list waits = {0};
    int width = line_width(out);
    char name[128];

    rows_add_waits(&waits, owner->interval, row_scope(owner, (struct scope){0}), GRAIN_BRIEF);
    wait_rows_tell_apart(waits.items, MIN(waits.count, WAITS_EACH));
    if (waits.count) {
        row_describe(owner, name, sizeof(name));
        printable_write(out, name);
        fputs(": where it waits\n", out);
    }
    FOR_EACH (row, waits.items, MIN(waits.count, WAITS_EACH)) {
        const struct wait_sum *wait = row->wait;
        int used = fprintf(out, "  %5s%% %7s  %-11s ", amount_percent(wait->ns, wait->all_ns).text,
                           wait_sum_duration(wait).text, row->name);
        struct phrase words = {0};
        struct stack_line line;

        explain_object(&words, &wait->cause);
        phrase_add(&words, "%s%s", words.text[0] ? "  " : "",
                   wait->blocks && wait->cause.idle ? "(holder)  " : "");
        if (wait->cause.unsure && !wait->blocks)
            phrase_add(&words, "(waiting)  ");
        if (wait->thread_count > 1)
            phrase_add(&words, "%zu %sthreads  ", wait->thread_count,
                       wait_sum_is_idle(wait) ? "idle " : "");
        printable_write(out, words.text);
        used += printable_width(words.text);
        stack_line_init(&line, wait->cause.stack, wait->marks, width - used);
        fprintf(out, "%s%s\n", line.user, line.kernel);
        if (with_lines && wait->ns >= wait->all_ns / 100)
            write_places(out, row, row_scope(owner, (struct scope){0}));
    }
    if (waits.count)
        fputc('\n', out);
    rows_deinit(&waits);
}

static void put_region_line(void *out, enum region_line kind, const char *line)
{
    (void)kind;
    put_line(out, "", line);
}

void text_write_regions(FILE *out, const struct interval *interval, bool with_threads)
{
    region_table_write(interval, with_threads, 0, put_region_line, out);
    if (interval->region_count)
        fputc('\n', out);
}

static void write_hot_functions(FILE *out, const struct interval *interval)
{
    struct hot hot;

    hot_init(&hot, interval, (struct scope){0}, true);
    if (hot.functions.count) {
        fputs("where it runs, estimated from samples\n" HOT_HEADING "FUNCTION\n", out);
        FOR_EACH (function, hot.functions.items, MIN(hot.functions.count, LISTED_FUNCTIONS)) {
            fputs(hot_figures(&hot, function).text, out);
            printable_write(out, function->name->chars);
            fputs(function->kernel ? " [k]\n" : "\n", out);
        }
        if (hot.unsampled_ns)
            fprintf(out, "%s[no stack]\n", hot_figures(&hot, NULL).text);
        if (hot.functions.count > LISTED_FUNCTIONS)
            fprintf(out, "  and %zu more, which --format json lists\n",
                    hot.functions.count - LISTED_FUNCTIONS);
        fputc('\n', out);
    }
    hot_deinit(&hot);
}

static void write_table(FILE *out, const struct layout *layout, const struct row_list *rows)
{
    int widths[MAX_COLUMNS] = {0};

    for (size_t i = 0; i < layout->count; i++)
        widths[i] = measure_column(&layout->columns[i], rows);
    write_row(out, layout, widths, NULL);
    VECTOR_FOR_EACH (row, rows)
        write_row(out, layout, widths, row);
}

// Whoever shapes the table wants all of it.
static bool is_brief(const struct interval *total, const struct table_options *options)
{
    return total->command_pid && total->process_count > MAX_WHOLE_PROCESSES && !options->threads &&
           !options->group && !options->sort && !options->with_lines;
}

static void write_brief_table(FILE *out, const struct layout *layout, struct row_list rows)
{
    size_t count = rows.count;

    rows.count = MIN(count, BRIEF_ROWS);
    fputc('\n', out);
    write_table(out, layout, &rows);
    fprintf(out, "and %zu more; --sort run lists them all with their waits, and -g by command\n",
            count - rows.count);
}

static int write_interval(FILE *out, const struct interval *interval,
                          const struct table_options *options, bool with_waits, struct error *error)
{
    bool brief = with_waits && is_brief(interval, options);
    struct row_list rows = {0};
    struct layout layout;
    int result = rows_make_table(&rows, &layout, interval,
                                 brief ? &(struct table_options){.sort = "run"} : options, error);

    if (result < 0)
        return result;
    write_summary(out, interval);
    if (with_waits) {
        steps_write_path(out, interval);
        steps_write_bars(out, interval);
        (brief ? why_write_first : why_write_lead)(out, interval);
    }
    if (brief) {
        write_brief_table(out, &layout, rows);
    } else {
        write_table(out, &layout, &rows);
        fputc('\n', out);
    }
    text_write_regions(out, interval, options->threads);
    for (size_t i = 0; with_waits && !brief && i < rows.count; i++)
        if (i < WAIT_PROCESSES || rows.items[i].tone > TONE_WAITING)
            write_waits_of(out, &rows.items[i], options->with_lines);
    if (with_waits)
        write_hot_functions(out, interval);
    rows_deinit(&rows);
    return 0;
}

int text_write(FILE *out, const struct interval *interval, const struct table_options *options,
               struct error *error)
{
    return write_interval(out, interval, options, false, error);
}

int text_write_total(FILE *out, const struct interval *total, const struct table_options *options,
                     struct error *error)
{
    // Whoever names columns wants only those.
    return write_interval(out, total, options, !options->columns, error);
}

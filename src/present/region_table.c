// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/region_table.h"

#include <stdio.h>
#include <string.h>

#include "base/printable.h"
#include "model/region_sums.h"
#include "present/columns.h"

#define MIN_NAME_WIDTH 20
#define MAX_CELLS (12 + MAX_EVENTS)

struct region_cell {
    char title[80];
    struct amount value;
    int keep; // a narrow screen drops the lowest first
};

struct region_cells {
    struct region_cell items[MAX_CELLS];
    size_t count;
};

struct region_writer {
    const struct interval *interval;
    int widths[MAX_CELLS]; // 0 for a column that is left out
    int name_width;
    region_line_handler *take;
    void *context;
};

static void add(struct region_cells *cells, const char *title, int keep, bool estimated,
                struct amount value)
{
    struct region_cell *cell = &cells->items[cells->count++];

    snprintf(cell->title, sizeof(cell->title), "%.79s", title);
    snprintf(cell->value.text, sizeof(cell->value.text), "%s%.30s",
             estimated && strcmp(value.text, "-") != 0 ? "~" : "", value.text);
    cell->keep = keep;
}

static void add_counters(struct region_cells *cells, const struct interval *interval,
                         const struct passes *passes)
{
    const struct session *session = interval->session;
    struct row row = {.interval = interval, .usage = &passes->usage};
    struct layout derived = {0};
    struct amount value;

    for (unsigned i = 0; i < session->event_count; i++) {
        uint64_t count = usage_count(&passes->usage, i);
        uint64_t each = scale_rounded(count, 1, passes->count);
        struct phrase title = {0};

        if (session_event_is_clock(&session->events[i]))
            value = amount_duration(each);
        else
            value = each < 100 ? amount_ratio(count, passes->count) : amount_count(each);
        phrase_add(&title, "%s/PASS", text_chars(session->events[i].name));
        add(cells, title.text,
            session_event_is_io(&session->events[i]) ? 0
            : i                                      ? 1
                                                     : 4,
            usage_is_scaled(&passes->usage, i), value);
    }
    layout_add_available(&derived, session, "ipc");
    if (!derived.count)
        return;

    struct amount buffer;
    snprintf(value.text, sizeof(value.text), "%.31s",
             column_format(derived.columns, &row, false, &buffer));
    add(cells, "IPC", 5, false, value);
}

static struct region_cells cells_of(const struct interval *interval, const struct passes *passes)
{
    const struct histogram *lengths = &passes->lengths;
    const struct usage *usage = &passes->usage;
    struct region_cells cells = {0};

    add(&cells, "COUNT", 9, false, amount_exact(passes->count));
    add(&cells, "ABANDONED", passes->abandoned ? 8 : 0, false, amount_exact(passes->abandoned));
    add(&cells, "WALL", 3, false, amount_duration(passes->wall_ns));
    add(&cells, "P50", 7, true, amount_duration(histogram_quantile_ns(lengths, 0.5)));
    add(&cells, "P99", 6, true, amount_duration(histogram_quantile_ns(lengths, 0.99)));
    add(&cells, "LONGEST", 2, false,
        amount_duration(passes->count ? lengths->longest_ns : UNKNOWN));
    add(&cells, "RUN%", 6, false, amount_percent(usage->run_ns, passes->wall_ns));
    add(&cells, "QUEUE%", 5, false, amount_percent(usage->queued_ns, passes->wall_ns));
    add(&cells, "BLOCK%", 5, false, amount_percent(usage->blocked_ns, passes->wall_ns));
    add(&cells, "PROBE%", 5, true, amount_percent(passes->probes_ns, passes->wall_ns));
    add_counters(&cells, interval, passes);
    return cells;
}

static void choose_widths(struct region_writer *writer, int width)
{
    const struct interval *interval = writer->interval;
    struct region_cells heading = cells_of(interval, &(struct passes){0});
    int used = 0;

    writer->name_width = MIN_NAME_WIDTH + 6;
    FOR_EACH (region, interval->regions, interval->region_count) {
        struct region_cells cells = cells_of(interval, &region->passes);

        writer->name_width = MAX(writer->name_width, printable_width(text_chars(region->name)));
        for (size_t i = 0; i < cells.count; i++) {
            int needed = MAX(printable_width(cells.items[i].title),
                             MAX((int)strlen(cells.items[i].value.text), 6));

            writer->widths[i] = MAX(writer->widths[i], needed + 1);
            heading.items[i].keep = MAX(heading.items[i].keep, cells.items[i].keep);
        }
    }
    for (size_t i = 0; i < heading.count; i++)
        used += writer->widths[i];
    for (int keep = 0; width && keep < 9; keep++) {
        for (size_t i = heading.count; i-- && used + MIN_NAME_WIDTH > width;) {
            if (heading.items[i].keep == keep) {
                used -= writer->widths[i];
                writer->widths[i] = 0;
            }
        }
    }
    if (width)
        writer->name_width = MIN(writer->name_width, MAX(width - used, MIN_NAME_WIDTH));
}

static void write_line(const struct region_writer *writer, enum region_line kind, const char *name,
                       const struct passes *passes)
{
    struct region_cells cells = cells_of(writer->interval, passes);
    int spare = writer->name_width - printable_width(name);
    char *line = NULL;
    size_t size;
    FILE *out = open_memstream(&line, &size);

    if (!out)
        mem_exhausted();
    // The function's name is at the end.
    if (spare < 0) {
        fputs("..", out);
        spare -= 2;
    }
    for (int width; spare < 0 && *name; spare += width)
        printable_next(&name, &width);
    fprintf(out, "%s%*s", name, MAX(spare, 0), "");
    for (size_t i = 0; i < cells.count; i++)
        if (writer->widths[i])
            fprintf(out, " %*s", writer->widths[i] - 1,
                    kind == REGION_LINE_HEADING ? cells.items[i].title : cells.items[i].value.text);
    if (ferror(out) || fclose(out) || !line)
        mem_exhausted();
    writer->take(writer->context, kind, line);
    free(line);
}

static int compare_wall_times(const void *a, const void *b)
{
    const struct region_thread *first = a, *second = b;
    int order = COMPARE(second->passes.wall_ns, first->passes.wall_ns);

    return order ? order : COMPARE(first->serial, second->serial);
}

static void write_threads(const struct region_writer *writer, const struct region *region)
{
    struct arena arena = {0};
    struct region_thread *threads =
        arena_copy(&arena, region->threads, region->thread_count, sizeof(*threads));
    size_t listed = MIN(region->thread_count, REGION_TABLE_THREADS);
    struct region rest = {.threads = threads + listed,
                          .thread_count = region->thread_count - listed};
    struct phrase name = {0};

    mem_sort(threads, region->thread_count, sizeof(*threads), compare_wall_times);
    FOR_EACH (thread, threads, listed) {
        phrase_add(&name, "  %d %s", thread->tid, text_chars(thread->comm));
        write_line(writer, REGION_LINE_THREAD, name.text, &thread->passes);
        name.text[0] = '\0';
    }
    if (rest.thread_count) {
        region_sum_up(&rest);
        phrase_add(&name, "  %zu more", rest.thread_count);
        write_line(writer, REGION_LINE_THREAD, name.text, &rest.passes);
    }
    arena_deinit(&arena);
}

void region_table_write(const struct interval *interval, bool with_threads, int width,
                        region_line_handler *take, void *context)
{
    struct region_writer writer = {.interval = interval, .take = take, .context = context};

    if (!interval->region_count)
        return;
    choose_widths(&writer, width);
    write_line(&writer, REGION_LINE_HEADING, "REGION", &(struct passes){0});
    FOR_EACH (region, interval->regions, interval->region_count) {
        write_line(&writer, REGION_LINE_REGION, text_chars(region->name), &region->passes);
        if (with_threads)
            write_threads(&writer, region);
    }
}

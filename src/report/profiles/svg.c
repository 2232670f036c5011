// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/profiles/profiles.h"

#include <inttypes.h>

#include "present/amount.h"
#include "report/profiles/remarks.h"
#include "report/profiles/svg_assets.h"
#include "report/syntax/escape.h"

#define ROW_HEIGHT 18
#define CONTROLS_HEIGHT 56

static const struct escape markup[] = {{'<', "&lt;"}, {'>', "&gt;"}, {'&', "&amp;"}, {0}};

static const char *const role_classes[] = {
    [FLAME_ROOT] = "",          [FLAME_COMM] = "",      [FLAME_USER] = "",
    [FLAME_KERNEL] = " kernel", [FLAME_MARK] = " mark",
};

// The frames that are drawn.
struct cutoff {
    uint64_t least_ns;
    size_t count;
    uint32_t rows;
};

static struct cutoff find_cutoff(const struct flame *flame)
{
    for (uint64_t least_ns = 1;; least_ns *= 2) {
        struct cutoff cutoff = {.least_ns = least_ns};

        FOR_EACH (node, flame->nodes, flame->count) {
            if ((*node)->ns >= least_ns) {
                cutoff.count++;
                cutoff.rows = MAX(cutoff.rows, (*node)->depth + 1);
            }
        }
        if (cutoff.count <= SVG_MAX_FRAMES || least_ns > UINT64_MAX / 2)
            return cutoff;
    }
}

// Not by %f, whose decimal point follows the locale.
static void put_percent(FILE *out, const char *attribute, uint64_t part, uint64_t whole)
{
    uint64_t millionths = scale_rounded(part, 1000000, whole);

    fprintf(out, " %s='%" PRIu64 ".%04" PRIu64 "%%'", attribute, millionths / 10000,
            millionths % 10000);
}

static void put_tooltip(FILE *out, const struct flame_node *node, uint64_t all_ns)
{
    fputs("<title>", out);
    escape_write(out, node->frame.name, markup);
    fprintf(out, "\n%s%s, %s%% of all", node->estimated ? "~" : "", amount_duration(node->ns).text,
            amount_percent(node->ns, all_ns).text);
    for (enum time_kind kind = 0; kind < KIND_COUNT; kind++)
        if (node->kind_ns[kind])
            fprintf(out, "\n%s %s", time_kind_name(kind),
                    amount_duration(node->kind_ns[kind]).text);
    fputs("</title>", out);
}

// An inner <svg> clips its label, so the picture fits any width, even where no script runs.
static void put_frame(FILE *out, const struct flame_node *node, uint64_t all_ns)
{
    fprintf(out, "<svg class='%s%s%s' data-start='%" PRIu64 "' data-ns='%" PRIu64 "'",
            time_kind_name(flame_main_kind(node)), role_classes[node->frame.role],
            node->estimated ? " estimated" : "", node->start_ns, node->ns);
    put_percent(out, "x", node->start_ns, all_ns);
    put_percent(out, "width", node->ns, all_ns);
    fprintf(out, " y='%" PRIu32 "' height='%d'>", node->depth * ROW_HEIGHT, ROW_HEIGHT);
    put_tooltip(out, node, all_ns);
    fputs("<rect width='100%' height='100%'/><text x='4' y='13'>", out);
    escape_write(out, node->frame.name, markup);
    fputs("</text></svg>\n", out);
}

static void put_remarks(FILE *out, const struct remarks *remarks)
{
    for (size_t i = 0; i < remarks->lines.count; i++) {
        if (i)
            fprintf(out, "<text class='remark' x='1%%' y='%zu'>",
                    CONTROLS_HEIGHT + i * ROW_HEIGHT - ROW_HEIGHT / 3);
        else
            fputs("<text id='title' x='1%' y='20'>", out);
        escape_write(out, remarks->lines.items[i], markup);
        fputs("</text>\n", out);
    }
}

void svg_write(FILE *out, const struct interval *interval, struct flame_query query)
{
    struct remarks remarks;
    struct flame flame;

    flame_init(&flame, interval, &query);
    remarks_init(&remarks, interval, query.kind);

    struct cutoff cutoff = find_cutoff(&flame);

    if (cutoff.least_ns > 1)
        VECTOR_PUSH(&remarks.lines,
                    mem_printf("%zu frames shorter than %s are neither drawn nor searched; their "
                               "callers include their time",
                               flame.count - cutoff.count, amount_duration(cutoff.least_ns).text));

    size_t top = CONTROLS_HEIGHT + remarks.lines.count * ROW_HEIGHT - ROW_HEIGHT / 2;

    fprintf(out,
            "<?xml version='1.0' encoding='UTF-8'?>\n"
            "<svg xmlns='http://www.w3.org/2000/svg' width='100%%' height='%zu'>\n"
            "<title>perftop: %s time</title>\n%s",
            top + ((size_t)cutoff.rows + 1) * ROW_HEIGHT, flame_kind_name(query.kind),
            svg_controls);
    put_remarks(out, &remarks);
    fprintf(out, "<svg id='frames' x='1%%' y='%zu' width='98%%'>\n", top);
    FOR_EACH (node, flame.nodes, flame.count)
        if ((*node)->ns >= cutoff.least_ns)
            put_frame(out, *node, flame.nodes[0]->ns);
    fprintf(out, "</svg>\n%s</svg>\n", svg_script);
    remarks_deinit(&remarks);
    flame_deinit(&flame);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/profiles/profiles.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/mem.h"
#include "present/summary.h"
#include "report/syntax/escape.h"

static const struct escape separators[] = {{';', ":"}, {0}};

struct folded_line {
    char *frames;
    uint64_t ns;
};

// By their text as written, since different names can be cleaned to the same.
struct folded_lines {
    struct table by_frames;
    VECTOR(struct folded_line *) list;
    bool has_samples;
};

// The caller frees it.
static char *join_frames(const struct flame_sample *sample)
{
    struct flame_frame path[FLAME_MAX_PATH];
    size_t count = flame_path(sample, path);
    char *frames;
    size_t size;
    FILE *out = open_memstream(&frames, &size);

    if (!out)
        mem_exhausted();
    FOR_EACH (frame, path, count) {
        if (frame != path)
            fputc(';', out);
        escape_write(out, frame->name, separators);
    }
    // Readers take the last frame for the function that ran.
    if (sample->cause->estimated && sample->cause->kind != KIND_RUN)
        fputs(";[estimated]", out);
    if (fclose(out))
        mem_exhausted();
    return frames;
}

static bool has_frames(const void *line, const void *frames)
{
    return !strcmp(((const struct folded_line *)line)->frames, frames);
}

static void add_sample(const struct flame_sample *sample, void *context)
{
    struct folded_lines *lines = context;
    char *frames = join_frames(sample);
    uint64_t hash = hash_bytes(frames, strlen(frames));
    struct folded_line *line = table_find(&lines->by_frames, hash, has_frames, frames);

    if (line) {
        free(frames);
    } else {
        line = NEW(struct folded_line);
        line->frames = frames;
        table_add(&lines->by_frames, hash, line);
        VECTOR_PUSH(&lines->list, line);
    }
    line->ns += sample->ns;
    lines->has_samples |= sample->cause->estimated && sample->cause->kind == KIND_RUN;
}

static int compare_frames(const void *a, const void *b)
{
    return strcmp((*(struct folded_line *const *)a)->frames,
                  (*(struct folded_line *const *)b)->frames);
}

void folded_write(FILE *out, const struct interval *interval, struct flame_query query)
{
    struct folded_lines lines = {0};
    struct summary summary;
    uint64_t carried_ns = NS_PER_US / 2;

    flame_walk(interval, &query, add_sample, &lines);
    VECTOR_SORT(&lines.list, compare_frames);
    VECTOR_FOR_EACH (line, &lines.list) {
        // What one line's rounding leaves goes to the next, so the sum is right.
        carried_ns += (*line)->ns;
        if (carried_ns >= NS_PER_US)
            fprintf(out, "%s %" PRIu64 "\n", (*line)->frames, carried_ns / NS_PER_US);
        carried_ns %= NS_PER_US;
        free((*line)->frames);
        free(*line);
    }
    // The format has no comments, but every reader accepts a stack without weight.
    summary_init(&summary, interval);
    if (summary.losses[0])
        fprintf(out, "[%s] 0\n", summary.losses);
    if (lines.has_samples)
        fputs("[run time is estimated from samples] 0\n", out);
    VECTOR_FREE(&lines.list);
    table_deinit(&lines.by_frames);
}

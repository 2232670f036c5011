// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/annotation_words.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "present/amount.h"

struct annotation_words annotation_words_summary(const struct annotation *annotation)
{
    struct annotation_words words;
    int used =
        snprintf(words.text, sizeof(words.text), "%.400s%s%.400s", annotation->function->chars,
                 annotation->place ? " in " : "", text_chars(annotation->place));

    if (annotation->samples)
        snprintf(words.text + used, sizeof(words.text) - used,
                 ": %" PRIu64 " sample%s, %s%% of the sampled time", annotation->samples,
                 annotation->samples == 1 ? "" : "s",
                 amount_percent(annotation->weight, annotation->all_weight).text);
    return words;
}

struct annotation_words annotation_words_share(const struct annotation *annotation,
                                               const struct annotation_line *line)
{
    struct annotation_words words = {""};

    if (line->samples || !annotation->samples)
        snprintf(words.text, sizeof(words.text), "%s",
                 amount_percent(line->weight, annotation->weight).text);
    return words;
}

struct annotation_words annotation_words_bytes(const struct annotation_line *line)
{
    struct annotation_words words = {""};

    for (size_t i = 0; i < line->size; i++)
        snprintf(words.text + 2 * i, 3, "%02x", line->bytes[i]);
    return words;
}

struct annotation_words annotation_words_code(const struct annotation_line *line)
{
    struct annotation_words words;

    snprintf(words.text, sizeof(words.text), "%.200s%s%.700s%s%s",
             line->instruction ? line->instruction->chars : "(not decoded)",
             line->target ? " <" : "", text_chars(line->target), line->target ? ">" : "",
             line->patched ? "  [patched]" : "");
    return words;
}

const struct frame *annotation_line_source(const struct annotation_line *line)
{
    const struct frame *source = line->source;

    while (source && source->inlined_call)
        source = source->inlined_call;
    return source && source->file ? source : NULL;
}

bool annotation_has_sources(const struct annotation *annotation)
{
    VECTOR_FOR_EACH (line, &annotation->lines)
        if (annotation_line_source(line))
            return true;
    return false;
}

struct annotation_words annotation_words_source(const struct annotation_line *line)
{
    const struct frame *source = annotation_line_source(line);
    struct annotation_words words = {""};

    if (source)
        snprintf(words.text, sizeof(words.text), "%.200s:%u", basename(source->file->chars),
                 source->line);
    return words;
}

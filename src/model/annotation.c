// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/annotation.h"

#include <inttypes.h>
#include <stdio.h>

#include "present/units.h"

struct annotation *annotation_create(const char *function)
{
    struct annotation *annotation = NEW(struct annotation);

    refs_init(&annotation->refs);
    annotation->function = text_from(function);
    return annotation;
}

const struct annotation *annotation_ref(const struct annotation *annotation)
{
    if (annotation)
        refs_take(&annotation->refs);
    return annotation;
}

void annotation_unref(const struct annotation *annotation)
{
    if (!annotation || !refs_drop(&annotation->refs))
        return;
    VECTOR_FOR_EACH (line, &annotation->lines) {
        text_unref(line->instruction);
        text_unref(line->target);
    }
    VECTOR_FOR_EACH (note, &annotation->notes)
        text_unref(*note);
    text_unref(annotation->function);
    text_unref(annotation->place);
    text_unref(annotation->problem);
    free(annotation->lines.items);
    free(annotation->notes.items);
    free((void *)annotation);
}

static int compare_to_line(const void *key, const void *item)
{
    const struct annotation_line *line = item;
    uint64_t address = *(const uint64_t *)key;

    return address < line->address ? -1 : address - line->address >= line->size;
}

struct annotation_line *annotation_line_at(const struct annotation *annotation, uint64_t address)
{
    if (!annotation->lines.count)
        return NULL;
    return bsearch(&address, annotation->lines.items, annotation->lines.count,
                   sizeof(struct annotation_line), compare_to_line);
}

struct annotation_words annotation_summary(const struct annotation *annotation)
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

struct annotation_words annotation_share(const struct annotation *annotation,
                                         const struct annotation_line *line)
{
    struct annotation_words words = {""};

    if (line->samples || !annotation->samples)
        snprintf(words.text, sizeof(words.text), "%s",
                 amount_percent(line->weight, annotation->weight).text);
    return words;
}

struct annotation_words annotation_bytes(const struct annotation_line *line)
{
    struct annotation_words words = {""};

    for (size_t i = 0; i < line->size; i++)
        snprintf(words.text + 2 * i, 3, "%02x", line->bytes[i]);
    return words;
}

struct annotation_words annotation_code(const struct annotation_line *line)
{
    struct annotation_words words;

    snprintf(words.text, sizeof(words.text), "%.200s%s%.700s%s%s",
             line->instruction ? line->instruction->chars : "(not decoded)",
             line->target ? " <" : "", text_chars(line->target), line->target ? ">" : "",
             line->patched ? "  [patched]" : "");
    return words;
}

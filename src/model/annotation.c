// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/annotation.h"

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

// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/annotation.h"

struct annotation *annotation_create(const char *function)
{
    struct annotation *annotation = NEW(struct annotation);

    refs_init(&annotation->refs);
    annotation->function = text_from(function);
    return annotation;
}

struct annotation *annotation_copy(const struct annotation *annotation)
{
    struct annotation *copy = annotation_create(annotation->function->chars);

    copy->place = text_ref(annotation->place);
    copy->problem = text_ref(annotation->problem);
    copy->first = annotation->first ? frame_ref(annotation->first) : NULL;
    copy->pid = annotation->pid;
    copy->samples = annotation->samples;
    copy->weight = annotation->weight;
    copy->all_weight = annotation->all_weight;
    VECTOR_FOR_EACH (note, &annotation->notes)
        VECTOR_PUSH(&copy->notes, text_ref(*note));
    VECTOR_FOR_EACH (line, &annotation->lines) {
        VECTOR_PUSH(&copy->lines, *line);
        copy->lines.items[copy->lines.count - 1].source = NULL;
        text_ref(line->instruction);
        text_ref(line->target);
    }
    return copy;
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
        frame_unref(line->source);
    }
    VECTOR_FOR_EACH (note, &annotation->notes)
        text_unref(*note);
    text_unref(annotation->function);
    text_unref(annotation->place);
    text_unref(annotation->problem);
    frame_unref(annotation->first);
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

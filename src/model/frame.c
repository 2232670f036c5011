// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/frame.h"

#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/mem.h"

static uint64_t hash_fields(const struct frame *fields)
{
    const uint64_t parts[] = {text_hash(fields->name),
                              text_hash(fields->module),
                              text_hash(fields->build_id),
                              text_hash(fields->file),
                              fields->offset,
                              fields->line +
                                  (fields->inlined_call ? fields->inlined_call->hash : 0)};

    return hash_bytes(parts, sizeof(parts));
}

const struct frame *frame_create(struct frame fields)
{
    struct frame *frame = NEW(struct frame);

    *frame = fields;
    refs_init(&frame->refs);
    frame->hash = hash_fields(frame);
    text_ref(frame->name);
    text_ref(frame->module);
    text_ref(frame->build_id);
    text_ref(frame->file);
    if (frame->inlined_call)
        frame_ref(frame->inlined_call);
    return frame;
}

const struct frame *frame_ref(const struct frame *frame)
{
    refs_take(&frame->refs);
    return frame;
}

void frame_unref(const struct frame *frame)
{
    while (frame && refs_drop(&frame->refs)) {
        const struct frame *inner = frame->inlined_call;

        text_unref(frame->name);
        text_unref(frame->module);
        text_unref(frame->build_id);
        text_unref(frame->file);
        free((void *)frame);
        frame = inner;
    }
}

bool frame_equal(const struct frame *a, const struct frame *b)
{
    while (a != b && a && b && a->hash == b->hash && a->offset == b->offset && a->line == b->line &&
           a->language == b->language && a->inlined == b->inlined && text_equal(a->name, b->name) &&
           text_equal(a->module, b->module) && text_equal(a->build_id, b->build_id) &&
           text_equal(a->file, b->file)) {
        a = a->inlined_call;
        b = b->inlined_call;
    }
    return a == b;
}

const char *frame_module_name(const struct frame *frame)
{
    const char *path = text_chars(frame->module), *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

bool frame_is_unnamed(const struct frame *frame)
{
    const char *module = frame_module_name(frame), *name = text_chars(frame->name);
    size_t length = strlen(module);

    return length && !strncmp(name, module, length) && !strncmp(name + length, "+0x", 3);
}

bool frame_has_details(const struct frame *frame)
{
    return frame->module || frame->build_id || frame->offset || frame->file || frame->line ||
           frame->language || frame->inlined;
}

static bool is_frame(const void *value, const void *wanted)
{
    return frame_equal(value, wanted);
}

const struct frame *frame_intern(struct frame_pool *pool, struct frame fields)
{
    fields.hash = hash_fields(&fields);

    const struct frame *frame = table_find(&pool->frames, fields.hash, is_frame, &fields);
    if (!frame) {
        frame = frame_create(fields);
        table_add(&pool->frames, frame->hash, (void *)frame);
    }
    return frame;
}

static void release(void *frame)
{
    frame_unref(frame);
}

void frame_pool_sweep(struct frame_pool *pool)
{
    table_sweep_unshared(&pool->frames, release);
}

void frame_pool_deinit(struct frame_pool *pool)
{
    table_deinit_with(&pool->frames, release);
}

const struct text *frame_build_id(const uint8_t *bytes, size_t count)
{
    char *digits = mem_alloc(count + 1, 2);

    for (size_t i = 0; i < count; i++)
        snprintf(digits + 2 * i, 3, "%02x", bytes[i]);

    const struct text *id = count ? text_from(digits) : NULL;
    free(digits);
    return id;
}

const char *language_name(enum language language)
{
    static const char *const names[LANGUAGE_COUNT] = {
        [LANGUAGE_NATIVE] = "native",       [LANGUAGE_GO] = "go",
        [LANGUAGE_GENERATED] = "generated", [LANGUAGE_PYTHON] = "python",
        [LANGUAGE_JAVA] = "java",           [LANGUAGE_JAVASCRIPT] = "javascript",
    };

    return names[language];
}

// SPDX-License-Identifier: GPL-2.0-or-later
// Names the JavaScript frames of a thread that is still waiting, by the constants that Node.js
// exports for debuggers. Once the thread runs, the collector may move what its stack points to.
#include <errno.h>

#include "base/mem.h"
#include "runtimes/readers/reader.h"

// Of a JavaScript frame, in bytes below its frame pointer. Any other has a number as its context.
#define FRAME_CONTEXT 8
#define FRAME_FUNCTION 16
// From a SharedFunctionInfo's name.
#define SHARED_SCRIPT 16
#define STRING_FORM_MASK 7
#define STRING_IS_ONE_BYTE 8
#define STRING_IS_PAIR 1
#define STRING_IS_SLICE 3
#define STRING_IS_THIN 5
#define MAX_STRING_DEPTH 8
// A scope with more variables keeps their names in one hash table.
#define MAX_INLINE_NAMES 75
#define MAX_SKIPPED_NUMBERS 4

struct v8 {
    struct runtime_reader reader;
    uint64_t map_type, first_non_string;
    uint64_t shared_type, scope_type, script_type;
    uint64_t function_shared, shared_name, script_name;
    uint64_t string_length, string_characters;
    uint64_t scope_local_count; // an index of its words
};

// Pointers to objects have their lowest bit set; other words are small numbers.
static bool is_object(uint64_t word)
{
    return word & 1;
}

static uint64_t field(const struct v8 *v8, uint64_t object, uint64_t offset)
{
    return is_object(object) ? memory_word(v8->reader.memory, object - 1 + offset) : 0;
}

// UINT64_MAX if it is no object.
static uint64_t type_of(const struct v8 *v8, uint64_t object)
{
    uint64_t map = field(v8, object, 0);

    return is_object(map) ? memory_number(v8->reader.memory, map - 1 + v8->map_type, 2)
                          : UINT64_MAX;
}

// NULL unless it is a string with some characters. The caller owns it. A path that was put together
// can consist of parts, and of slices of other strings.
// NOLINTNEXTLINE(misc-no-recursion): the depth is bounded.
static const struct text *read_parts(const struct v8 *v8, uint64_t object, int depth)
{
    struct target_memory *memory = v8->reader.memory;
    uint64_t type = type_of(v8, object), form = type & STRING_FORM_MASK, start = 0;
    uint64_t length = memory_number(memory, object - 1 + v8->string_length, 4);
    uint64_t first = field(v8, object, v8->string_characters);
    uint64_t second = field(v8, object, v8->string_characters + 8);

    if (type >= v8->first_non_string || depth == MAX_STRING_DEPTH || length > MEMORY_MAX_NAME)
        return NULL;
    if (form == STRING_IS_THIN)
        return read_parts(v8, first, depth + 1);
    if (form == STRING_IS_PAIR) {
        const struct text *head = read_parts(v8, first, depth + 1);
        const struct text *tail = read_parts(v8, second, depth + 1);
        const struct text *whole = text_printf("%s%s", text_chars(head), text_chars(tail));

        text_unref(head);
        text_unref(tail);
        if (whole->length >= length)
            return whole;
        text_unref(whole);
        return NULL;
    }
    if (form == STRING_IS_SLICE) {
        object = first;
        start = second >> 32;
        type = type_of(v8, object);
    }

    size_t unit_size = type & STRING_IS_ONE_BYTE ? 1 : 2;
    return type & STRING_FORM_MASK
               ? NULL
               : memory_text(memory, object - 1 + v8->string_characters + start * unit_size, length,
                             unit_size);
}

static const struct text *read_string(const struct v8 *v8, uint64_t object)
{
    return reader_share(&v8->reader, read_parts(v8, object, 0));
}

// No constant describes a ScopeInfo's later words. They are some numbers, its variables' names, a
// number for each of those, the function's own name and a number, and the name that V8 inferred.
static const struct text *read_scope_name(const struct v8 *v8, uint64_t scope)
{
    uint64_t at = 8 * (1 + v8->scope_local_count);
    uint64_t locals = field(v8, scope, at) >> 32;

    at += 8;
    for (int i = 0; i < MAX_SKIPPED_NUMBERS && !is_object(field(v8, scope, at)); i++)
        at += 8;
    at += 8 * (locals + (locals < MAX_INLINE_NAMES ? locals : 1));
    if (type_of(v8, field(v8, scope, at)) >= v8->first_non_string)
        return NULL;
    return read_string(v8, field(v8, scope, at)) ?: read_string(v8, field(v8, scope, at + 16));
}

// NULL if it is no function that a script defines.
static const struct frame *name_function(const struct v8 *v8, uint64_t function)
{
    uint64_t shared = field(v8, function, v8->function_shared);
    uint64_t script = field(v8, shared, v8->shared_name + SHARED_SCRIPT);

    if (type_of(v8, shared) != v8->shared_type || type_of(v8, script) != v8->script_type)
        return NULL;

    uint64_t named = field(v8, shared, v8->shared_name);
    const struct text *name =
        type_of(v8, named) == v8->scope_type ? read_scope_name(v8, named) : read_string(v8, named);
    const struct text *file = read_string(v8, field(v8, script, v8->script_name));
    const struct frame *frame =
        reader_frame(&v8->reader, LANGUAGE_JAVASCRIPT,
                     name ?: text_intern_string(v8->reader.texts, "<anonymous>"), file, 0);

    text_unref(file);
    text_unref(name);
    return frame;
}

static bool add_frames(struct runtime_walker *walker, struct walked_stack *stack)
{
    const struct v8 *v8 = (struct v8 *)walker;
    const struct thread_moment *moment = v8->reader.moment;

    if (!moment->still_waits || !moment->still_waits(moment))
        return true;
    for (size_t i = 0; i + 1 < stack->count; i++) {
        uint64_t fp = stack->places[i].fp, context, function;

        // A frame without a frame pointer of its own only carries its caller's.
        if (fp + 16 != stack->places[i + 1].sp ||
            !stack_memory_read(&stack->memory, fp - FRAME_CONTEXT, &context) ||
            !stack_memory_read(&stack->memory, fp - FRAME_FUNCTION, &function) ||
            !is_object(context))
            continue;

        const struct frame *frame = name_function(v8, function);
        if (frame)
            walked_stack_insert(stack, i++, frame);
    }
    return moment->still_waits(moment);
}

static int open_v8(struct runtime_reader *reader)
{
    struct v8 *v8 = (struct v8 *)reader;
    uint64_t tagged_size = 0;
    // Some have had several names.
    const struct {
        uint64_t *value;
        const char *names[3];
    } constants[] = {
        {&tagged_size, {"TaggedSize"}},
        {&v8->map_type, {"class_Map__instance_type__uint16_t"}},
        {&v8->first_non_string, {"FirstNonstringType"}},
        {&v8->shared_type, {"type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"}},
        {&v8->scope_type, {"type_ScopeInfo__SCOPE_INFO_TYPE"}},
        {&v8->script_type, {"type_Script__SCRIPT_TYPE"}},
        {&v8->function_shared, {"class_JSFunction__shared__SharedFunctionInfo"}},
        {&v8->shared_name,
         {"class_SharedFunctionInfo__name_or_scope_info__Object",
          "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_",
          "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_"}},
        {&v8->script_name, {"class_Script__name__Object"}},
        {&v8->string_length, {"class_String__length__int32_t"}},
        {&v8->string_characters, {"class_SeqOneByteString__chars__char"}},
        {&v8->scope_local_count, {"scopeinfo_idx_ncontextlocals"}},
    };

    reader->walker.amend = add_frames;
    reader->walker.has_frame_pointers = true;
    FOR_EACH (constant, constants, ARRAY_LEN(constants)) {
        uint64_t address = 0;

        for (size_t i = 0; !address && i < ARRAY_LEN(constant->names) && constant->names[i]; i++) {
            char name[96];

            snprintf(name, sizeof(name), "v8dbg_%s", constant->names[i]);
            address = reader_symbol(reader, name);
        }
        if (!address)
            return -ENOTSUP;
        // The library's own initialisers fill in some.
        *constant->value = memory_number(reader->memory, address, 4);
        if (!*constant->value)
            return -EAGAIN;
    }
    return tagged_size == 8 ? 0 : -ENOTSUP;
}

const struct reader_type reader_v8 = {
    .name = "JavaScript",
    .versions = "Node.js 18 to 26",
    .mark = "v8dbg_off_fp_function",
    .size = sizeof(struct v8),
    .open = open_v8,
};

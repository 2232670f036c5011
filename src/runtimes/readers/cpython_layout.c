// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtimes/readers/cpython_layout.h"

#include <errno.h>
#include <string.h>

#include "base/mem.h"

#define OLDEST_MINOR 9
#define FIRST_DESCRIBED_MINOR 13
#define NEWEST_MINOR 14
#define TYPE_NAME 24
#define ASCII_HEADER_BYTES 40

// These do not change within a minor version. `interpreters` is an offset here.
static const struct cpython_layout fixed_layouts[FIRST_DESCRIBED_MINOR - OLDEST_MINOR] = {
    {.process = {32, .layout = {.first_thread = 8,
                                .next_thread = 8,
                                .thread_id = 176,
                                .current = 24,
                                .code = 32,
                                .previous = 24,
                                .instruction = 104,
                                .frame_bytes = 112,
                                .file = 104,
                                .name = 112,
                                .first_line = 40}},
     .gil = 352,
     .locals = 360,
     .block_count = 112,
     .name = 112,
     .lines = 120},
    {.process = {32, .layout = {.first_thread = 8,
                                .next_thread = 8,
                                .thread_id = 176,
                                .current = 24,
                                .code = 32,
                                .previous = 24,
                                .instruction = 96,
                                .frame_bytes = 104,
                                .file = 104,
                                .name = 112,
                                .first_line = 40}},
     .gil = 352,
     .locals = 352,
     .block_count = 104,
     .name = 112,
     .lines = 120},
    {.process = {40, .layout = {.first_thread = 16,
                                .next_thread = 8,
                                .thread_id = 152,
                                .current = 56,
                                .frame_in_record = 8,
                                .previous_record = 16,
                                .code = 32,
                                .previous = 48,
                                .instruction = 56,
                                .entry_flag = 68,
                                .frame_bytes = 72,
                                .file = 112,
                                .name = 120,
                                .first_line = 72}},
     .gil = 360,
     .native_id = 160,
     .locals = 72,
     .name = 128,
     .lines = 136,
     .bytecode = 184},
    {.process = {40, .layout = {.first_thread = 72,
                                .next_thread = 8,
                                .thread_id = 136,
                                .current = 56,
                                .previous = 8,
                                .instruction = 56,
                                .entry_flag = 70,
                                .frame_bytes = 72,
                                .file = 112,
                                .name = 120,
                                .first_line = 68}},
     .gil = 1040,
     .native_id = 144,
     .locals = 72,
     .name = 128,
     .lines = 136,
     .bytecode = 192},
};

// Later versions describe themselves in _Py_DebugOffsets. These are the words at which its parts
// begin, and the places of the fields within a part.
static const struct description {
    uint8_t gil, thread, frame, code, ascii_size;
} descriptions[NEWEST_MINOR - FIRST_DESCRIBED_MINOR + 1] = {
    {15, 19, 28, 34, 70},
    {16, 22, 31, 39, 80},
};

static int read_description(struct target_memory *memory, unsigned minor,
                            struct cpython_layout *out)
{
    const struct description *at = &descriptions[minor - FIRST_DESCRIBED_MINOR];
    uint64_t words[96];
    const uint64_t *thread = words + at->thread, *frame = words + at->frame;
    const uint64_t *code = words + at->code;

    if (!memory_read(memory, out->runtime, words, sizeof(words)))
        return -EAGAIN;
    // The third word says whether it is a build without the GIL, whose objects differ.
    if (memcmp(words, "xdebugpy", 8) != 0 || words[2] ||
        words[at->ascii_size] != ASCII_HEADER_BYTES)
        return -ENOTSUP;
    out->process = (struct python_process){words[5], .layout = {.next_interpreter = words[8],
                                                                .first_thread = words[9],
                                                                .next_thread = thread[2],
                                                                .current = thread[4],
                                                                .thread_id = thread[5],
                                                                .previous = frame[1],
                                                                .code = frame[2],
                                                                .instruction = frame[3],
                                                                .entry_flag = frame[5],
                                                                .frame_bytes = frame[4],
                                                                .file = code[1],
                                                                .name = code[2],
                                                                .first_line = code[5]}};
    out->gil = words[at->gil];
    out->native_id = thread[6];
    out->locals = frame[4];
    out->name = code[3];
    out->lines = code[4];
    out->bytecode = code[9];
    return 0;
}

// 0 if it is no CPython 3 that is known. Py_Version came with 3.11.
static unsigned find_minor(const struct runtime_reader *reader)
{
    uint64_t version = reader_symbol(reader, "Py_Version");

    if (version) {
        version = memory_word(reader->memory, version);
        return version >> 24 == 3 ? (uint8_t)(version >> 16) : 0;
    }
    if (reader_symbol(reader, "PyIter_Send"))
        return 10;
    return reader_symbol(reader, "PyCMethod_New") ? 9 : 0;
}

int cpython_layout_read(const struct runtime_reader *reader, struct cpython_layout *out)
{
    struct target_memory *memory = reader->memory;
    unsigned failures = memory->failures;
    unsigned minor = find_minor(reader);
    char name[8];

    if (minor < OLDEST_MINOR || minor > NEWEST_MINOR)
        return memory->failures == failures ? -ENOTSUP : -EAGAIN;
    if (minor < FIRST_DESCRIBED_MINOR)
        *out = fixed_layouts[minor - OLDEST_MINOR];
    out->runtime = reader_symbol(reader, "_PyRuntime");
    out->code_type = reader_symbol(reader, "PyCode_Type");
    out->method_types[0] = reader_symbol(reader, "PyCFunction_Type");
    out->method_types[1] = reader_symbol(reader, "PyCMethod_Type");
    out->python_method_type = reader_symbol(reader, "PyMethod_Type");
    space_find_symbol(reader->space, "_PyEval_EvalFrameDefault", &out->evaluator);
    // The loader has yet to fill in that pointer, or else objects have another header.
    if (!memory_string(memory, memory_word(memory, out->code_type + TYPE_NAME), name,
                       sizeof(name)) ||
        strcmp(name, "code") != 0)
        return -EAGAIN;

    int status = minor < FIRST_DESCRIBED_MINOR ? 0 : read_description(memory, minor, out);
    out->process.interpreters += out->runtime;
    out->process.layout.minor = minor;
    return status;
}

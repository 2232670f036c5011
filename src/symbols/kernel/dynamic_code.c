// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/kernel/dynamic_code.h"

static int newest_first(const void *left, const void *right)
{
    const struct dynamic_code_record *a = left, *b = right;

    return COMPARE(b->time_ns, a->time_ns);
}

static void keep_first(struct dynamic_code *code, size_t count)
{
    while (code->records.count > count)
        text_unref(code->records.items[--code->records.count].name);
}

void dynamic_code_add(struct dynamic_code *code, struct dynamic_code_record record)
{
    if (code->records.count >= DYNAMIC_CODE_MAX_RECORDS) {
        VECTOR_SORT(&code->records, newest_first);
        keep_first(code, DYNAMIC_CODE_MAX_RECORDS / 2);
    }
    VECTOR_PUSH(&code->records, record);
}

const struct dynamic_code_record *dynamic_code_find(const struct dynamic_code *code,
                                                    uint64_t address, uint64_t time_ns)
{
    const struct dynamic_code_record *before = NULL, *after = NULL;

    VECTOR_FOR_EACH (record, &code->records) {
        if (address - record->start >= record->size)
            continue;
        if (record->time_ns <= time_ns && (!before || record->time_ns >= before->time_ns))
            before = record;
        if (record->time_ns > time_ns && (!after || record->time_ns < after->time_ns))
            after = record;
    }
    if (before)
        return before->is_unload ? NULL : before;
    // Code that was loaded before perftop started is named by the record of its unloading.
    return after && after->is_unload ? after : NULL;
}

void dynamic_code_deinit(struct dynamic_code *code)
{
    keep_first(code, 0);
    VECTOR_FREE(&code->records);
}

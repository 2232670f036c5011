// SPDX-License-Identifier: GPL-2.0-or-later
// The one table of columns. The screen, sorting, batch output and help all read it.
#pragma once

#include "base/error.h"
#include "present/amount.h"
#include "present/rows.h"

#define MAX_COLUMNS 32
#define ALL_COUNTERS "counters"

enum unit {
    UNIT_TEXT,
    UNIT_PATH, // text whose end matters most
    UNIT_ID,   // a number that is never abbreviated
    UNIT_TREE, // text, indented by the row's depth
    UNIT_WHY,  // text, which sorts by its number
    UNIT_LETTER,
    UNIT_BYTES,
    UNIT_SHARE, // nanoseconds, shown as a percentage of the span
    UNIT_COUNT, // occurrences within the span
    UNIT_MILLI, // a ratio, in thousandths
    UNIT_SPLIT, // the bar of run, queued and blocked; its number is run + queued
    UNIT_USE,   // a number, which reads as that against its limit
};

// What a row has in a column.
struct value {
    const char *text; // for text units: outside text, borrowed from the row; NULL if unknown
    uint64_t number;  // for the others; may be UNKNOWN
    bool estimated;
    uint64_t limit; // for UNIT_USE; may be UNKNOWN
};

struct column_type {
    const char *name;
    const char *title;
    const char *help;
    enum unit unit;
    int width; // the least that shows a usual value
    int keep;  // a narrow screen drops the lowest first
    struct value (*get)(const struct row *row);
    // In place of get(), for a column that reads events.
    struct value (*derive)(const struct row *row, const unsigned *events);
    const char *needs[2]; // the events that it is derived from
    const char *phrase;   // what follows such a value in `perftop stat`
    enum unit use_unit;   // of a UNIT_USE
    bool view_only;       // it belongs to the rows of one view, so --columns does not offer it
};

// A column of one session, which must outlive it.
struct column {
    const struct column_type *type;
    const char *name;
    unsigned events[2]; // the session's indexes of the events that it reads
};

struct layout {
    struct column columns[MAX_COLUMNS];
    size_t count;
    struct column sort;    // need not be among the columns
    const char *favourite; // the name of one that a narrow screen keeps; may be NULL
};

// The types in the order of help, NULL past the last. Events are not among them.
const struct column_type *column_type_at(size_t index);
// -EINVAL, with the names that there are, if this session has no such column.
int column_find(const struct session *session, const char *name, struct column *out,
                struct error *error);
void column_title(const struct column *column, char *out, size_t size);
struct value column_value(const struct column *column, const struct row *row);
bool column_is_text(const struct column *column);
// Whether it sorts upwards unless reversed.
bool column_rises(const struct column *column);
// Its value as text, which is borrowed from the row or from `buffer`, and not yet printable. An
// estimate starts with '~'. `exact` asks for whole counts.
const char *column_format(const struct column *column, const struct row *row, bool exact,
                          struct amount *buffer);
bool column_equal(const struct column *a, const struct column *b);

// Resolves the options. Its errors are wrong usage, so call it once before a run starts.
int layout_init(struct layout *layout, const struct table_options *options,
                const struct session *session, struct error *error);
bool layout_has_unit(const struct layout *layout, enum unit unit);
// Appends those of a list of names that this session has. ALL_COUNTERS stands for its events, and
// what is derived from them.
void layout_add_available(struct layout *layout, const struct session *session, const char *names);
// Whether the list of names has a column of storage I/O. It may be NULL.
bool columns_need_io(const char *names);
// Whether it has this name.
bool columns_have(const char *names, const char *wanted);

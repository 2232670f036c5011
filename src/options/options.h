// SPDX-License-Identifier: GPL-2.0-or-later
// The command line. A new option is one entry of the table in option_table.c.
//
// Strings are borrowed from argv or from `strings`; the options own their filter and vectors.
#pragma once

#include <stdio.h>

#include "analysis/flame.h"
#include "debuginfo/inquiry.h"
#include "model/filter.h"
#include "options/time_spec.h"
#include "perf/event.h"
#include "perf/sample_event.h"
#include "present/columns.h"

#define DEFAULT_PIECES 5
#define DEFAULT_STALL_FILES 20
#define DEFAULT_STALL_FILE_BYTES (UINT64_C(64) << 20)
#define DEFAULT_CPU_SHARE 0.02 // of one CPU, for each 16 that the machine has

struct format;

// Which subcommands an option belongs to.
enum option_scope {
    FOR_WATCH = 1 << 0,
    FOR_REPORT = 1 << 1,
    FOR_DIFF = 1 << 2,
    FOR_STAT = 1 << 3,
    FOR_DOCTOR = 1 << 4,
    FOR_WHY = 1 << 5,
};

struct options {
    struct filter filter;
    struct event_list events;
    bool events_given;
    VECTOR(const char *) regions;
    uint64_t delay_ns;
    uint64_t iterations;  // 0: no limit
    uint64_t duration_ns; // 0: no limit
    double cpu_share;     // of one CPU, for all of perftop
    uint32_t sample_hz;   // 0: no sampling
    enum call_graph call_graph;
    bool call_graph_given;
    const char *annotate; // a function's name; NULL for none
    uint64_t max_threads; // 0: follow the machine

    bool batch; // also set by --format, --total and --when-stalled
    bool total;
    bool threads;
    bool group;
    bool tree;
    bool region_rows;
    bool lines;
    bool debuginfod;
    VECTOR(const char *) debug_dirs;
    const char *sort;            // a column's name, as typed; NULL for the default
    const char *columns;         // a list of them, as typed; NULL for the default
    const struct format *format; // NULL unless --format was given
    enum flame_kind stacks;
    VECTOR(const char *) outputs;
    uint64_t max_bytes;       // of one piece of a snapshot; 0: no limit
    uint64_t pieces;          // how many are kept; 0: the default
    uint64_t when_stalled_ns; // 0: a snapshot gets every interval
    uint64_t before_ns;
    uint64_t after_ns;
    bool window_given;
    struct time_spec from;
    struct time_spec to;

    uint64_t repeat;       // 0 is once
    const char *separator; // NULL for aligned text
    const char *stat_path; // where stat writes; NULL for a standard stream
    bool timeout_given;
    bool all_cpus;
    bool json;

    const char *btf_path;
    bool no_bpf;
    bool interrupt_isolated;
    bool verbose;
    bool help;
    bool version;
    VECTOR(char *) strings; // arguments that were trimmed or expanded
    VECTOR(const char *) operands;
    char *const *command; // what follows "--", ending in NULL; NULL if nothing does
};

// arguments ends in NULL, and starts after the subcommand. Call options_deinit() even on an error.
int options_parse(struct options *options, enum option_scope scope, char *const *arguments,
                  struct error *error);
// The options own the string from now on.
const char *options_keep_string(struct options *options, char *string);
void options_deinit(struct options *options);
void options_print_help(FILE *out, enum option_scope scope);

struct table_options options_table(const struct options *options);
// For debuginfo_create(); it borrows from the options.
struct reader_settings options_reader_settings(const struct options *options, bool wants_lines);
// Whether frames get anything from debug files after they were taken.
bool options_need_debuginfo(const struct options *options, bool is_live);
// Whether --sort and --columns name columns that this session has.
int options_check_table(const struct options *options, const struct session *session,
                        struct error *error);
// The output that --when-stalled writes; NULL without that.
const char *options_recorder_path(const struct options *options);
// Whether the command only says for how long something else is watched, as in perf stat.
bool options_command_is_timer(const struct options *options);
// The screen rather than batch.
bool options_want_screen(const struct options *options);
// Whether any output has the format of that name.
bool options_write(const struct options *options, const char *format);
// The first thing asked for that /proc alone cannot give, in words; NULL if there is none.
const char *options_need_bpf(const struct options *options);

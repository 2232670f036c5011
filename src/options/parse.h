// SPDX-License-Identifier: GPL-2.0-or-later
// Parses values as people type them, on the command line or at a prompt.
//
// A message quotes the value, but does not name the option. On an error, nothing is stored.
#pragma once

#include "base/clock.h"
#include "model/filter.h"

#define DELAY_MIN_NS (10 * NS_PER_MS)
#define DELAY_MAX_NS (3600 * NS_PER_S)

// "1000", "1,000", "1_000" or "1k".
int parse_count(const char *typed, uint64_t max, uint64_t *out, struct error *error);
// The same, and "99 Hz" or "1kHz".
int parse_rate(const char *typed, uint64_t max_hz, uint64_t *out_hz, struct error *error);
// "10", "1.5s", "0,5", "250ms", "5m", "1h30m". Seconds if it has no unit; from 1 ms to a year.
int parse_duration(const char *typed, uint64_t *out_ns, struct error *error);
// The same from 0 on.
int parse_offset(const char *typed, uint64_t *out_ns, struct error *error);
// "4096", "500k", "1.5 GB", "100MiB": always in powers of 1,024. From 4K to 1T.
int parse_size(const char *typed, uint64_t *out_bytes, struct error *error);
// A duration from DELAY_MIN_NS to DELAY_MAX_NS.
int parse_delay(const char *typed, uint64_t *out_ns, struct error *error);
// "2", "2%", "0.5" or "0,5": from 0.1 to 100 percent, stored as a fraction.
int parse_percent(const char *typed, double *out, struct error *error);
// These add the ids of a list such as "12, 34" or "12 34" that the filter does not yet have.
int parse_pids(const char *typed, struct filter *filter, struct error *error);
int parse_tids(const char *typed, struct filter *filter, struct error *error);

// The caller frees what these return.

// Without the blanks around it.
char *parse_trim(const char *typed);
// With the invoking user's home in place of a "~/" that no shell has expanded.
char *parse_path(const char *typed);
// "PID, queue% run" becomes "pid,queued,run". A word that is not known stays as it is.
char *parse_columns(const char *typed);

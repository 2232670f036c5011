// SPDX-License-Identifier: GPL-2.0-or-later
// JSON syntax on one line: it places the commas, and escapes strings.
//
// `key` is NULL for an item of an array and for the outermost value. The caller checks the stream,
// which no other thread may use meanwhile.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/text.h"

// Set `out` and zero the rest.
struct json {
    FILE *out;
    bool needs_comma;
};

// bracket is '{' or '[', and then '}' or ']'.
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);

void json_null(struct json *json, const char *key);
void json_bool(struct json *json, const char *key, bool value);
// UNKNOWN is null.
void json_number(struct json *json, const char *key, uint64_t value);
// To 12 digits. What is not finite is null.
void json_real(struct json *json, const char *key, double value);
// 0 is null.
void json_id(struct json *json, const char *key, uint64_t id);
// A thousandth of the value, exactly.
void json_thousandths(struct json *json, const char *key, uint64_t value);
// NULL is null. The output is ASCII, and a byte that is not UTF-8 becomes U+FFFD.
void json_string(struct json *json, const char *key, const char *string);
void json_text(struct json *json, const char *key, const struct text *text);
void json_texts(struct json *json, const char *key, const struct text *const *texts, size_t count);
// In UTC, to the millisecond. 0 and UNKNOWN are null.
void json_time(struct json *json, const char *key, uint64_t realtime_ns);

// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/syntax/json_writer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/mem.h"
#include "base/printable.h"
#include "present/amount.h"

#define REPLACEMENT_CHARACTER 0xfffd

static bool is_plain(char byte)
{
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

// Escaping all that is not ASCII keeps it harmless on a terminal of any encoding.
static void put_escaped(FILE *out, uint32_t code)
{
    if (code == UTF8_INVALID)
        code = REPLACEMENT_CHARACTER;
    if (code == '"' || code == '\\')
        fprintf(out, "\\%c", (char)code);
    else if (code <= 0xffff)
        fprintf(out, "\\u%04x", code);
    else
        fprintf(out, "\\u%04x\\u%04x", 0xd800 + ((code - 0x10000) >> 10), 0xdc00 + (code & 0x3ff));
}

// string[length] is NUL.
static void put_string(FILE *out, const char *string, size_t length)
{
    putc_unlocked('"', out);
    for (const char *end = string + length; string < end;) {
        const char *start = string;

        while (is_plain(*string))
            string++;
        fwrite_unlocked(start, 1, string - start, out);
        if (string < end)
            put_escaped(out, utf8_next(&string));
    }
    putc_unlocked('"', out);
}

static void begin_value(struct json *json, const char *key)
{
    if (json->needs_comma)
        putc_unlocked(',', json->out);
    json->needs_comma = true;
    if (key) {
        put_string(json->out, key, strlen(key));
        putc_unlocked(':', json->out);
    }
}

static void put_literal(struct json *json, const char *key, const char *literal)
{
    begin_value(json, key);
    fputs_unlocked(literal, json->out);
}

void json_open(struct json *json, const char *key, char bracket)
{
    begin_value(json, key);
    putc_unlocked(bracket, json->out);
    json->needs_comma = false;
}

void json_close(struct json *json, char bracket)
{
    putc_unlocked(bracket, json->out);
    json->needs_comma = true;
}

void json_null(struct json *json, const char *key)
{
    put_literal(json, key, "null");
}

void json_bool(struct json *json, const char *key, bool value)
{
    put_literal(json, key, value ? "true" : "false");
}

void json_number(struct json *json, const char *key, uint64_t value)
{
    char digits[sizeof("18446744073709551615")] = "";
    char *first = digits + sizeof(digits) - 1;

    if (value == UNKNOWN) {
        json_null(json, key);
        return;
    }
    do
        *--first = (char)('0' + value % 10);
    while (value /= 10);
    put_literal(json, key, first);
}

void json_real(struct json *json, const char *key, double value)
{
    char digits[32];

    snprintf(digits, sizeof(digits), "%.12g", value);
    put_literal(json, key, isfinite(value) ? digits : "null");
}

void json_id(struct json *json, const char *key, uint64_t id)
{
    json_number(json, key, id ? id : UNKNOWN);
}

static void put_slice(struct json *json, const char *key, const char *string, size_t length)
{
    if (!string) {
        json_null(json, key);
        return;
    }
    begin_value(json, key);
    put_string(json->out, string, length);
}

void json_string(struct json *json, const char *key, const char *string)
{
    put_slice(json, key, string, string ? strlen(string) : 0);
}

void json_text(struct json *json, const char *key, const struct text *text)
{
    put_slice(json, key, text ? text->chars : NULL, text ? text->length : 0);
}

void json_texts(struct json *json, const char *key, const struct text *const *texts, size_t count)
{
    json_open(json, key, '[');
    FOR_EACH (text, texts, count)
        json_text(json, NULL, *text);
    json_close(json, ']');
}

void json_time(struct json *json, const char *key, uint64_t realtime_ns)
{
    struct amount stamp = amount_utc(realtime_ns);

    json_string(json, key, stamp.text[0] ? stamp.text : NULL);
}

void json_thousandths(struct json *json, const char *key, uint64_t value)
{
    begin_value(json, key);
    fprintf(json->out, "%" PRIu64 ".%03" PRIu64, value / 1000, value % 1000);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/printable.h"

#include <string.h>
#include <wchar.h>

uint32_t utf8_next(const char **string)
{
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)(*string)++;

    if (bytes[0] < 0x80)
        return bytes[0];
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return UTF8_INVALID;

    int following = 1 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & (0x3f >> following);

    for (int i = 1; i <= following; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return UTF8_INVALID;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    if (code < smallest[following] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return UTF8_INVALID;
    *string += following;
    return code;
}

static bool reorders_text(uint32_t code)
{
    return code == 0x61c || (code >= 0x200b && code <= 0x200f) ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

bool printable_is_harmless(uint32_t code)
{
    if (code < 0xa0)
        return code >= ' ' && code < 0x7f;
    // XML forbids the first two.
    return code != 0xfffe && code != 0xffff && code != UTF8_INVALID && !reorders_text(code);
}

uint32_t printable_next(const char **string, int *width)
{
    uint32_t code = utf8_next(string);

    *width = 1;
    if (code >= ' ' && code < 0x7f)
        return code;
    if (!printable_is_harmless(code) || wcwidth((wchar_t)code) < 0)
        return '?';
    *width = wcwidth((wchar_t)code);
    return code;
}

int printable_width(const char *string)
{
    int total = 0;

    for (int width; *string; total += width)
        printable_next(&string, &width);
    return total;
}

int printable_copy(char *out, size_t size, const char *string, int max_width)
{
    size_t used = 0;
    int total = 0;

    for (int width; *string; total += width) {
        const char *start = string;
        bool replaced = printable_next(&string, &width) == '?';
        size_t length = replaced ? 1 : (size_t)(string - start);

        if (used + length >= size || width > max_width - total)
            break;
        memcpy(out + used, replaced ? "?" : start, length);
        used += length;
    }
    if (size)
        out[used] = '\0';
    return total;
}

int printable_write(FILE *out, const char *string)
{
    int total = 0;

    for (int width; *string; total += width) {
        const char *start = string;

        if (printable_next(&string, &width) == '?')
            fputc('?', out);
        else
            fwrite(start, 1, string - start, out);
    }
    return total;
}

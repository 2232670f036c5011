// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/syntax/escape.h"

#include <string.h>

#include "base/mem.h"
#include "base/printable.h"

void escape_write(FILE *out, const char *string, const struct escape *escapes)
{
    while (*string) {
        const struct escape *escape = escapes;
        const char *start = string;
        uint32_t code = utf8_next(&string);

        while (escape->plain && escape->plain != *start)
            escape++;
        if (escape->plain)
            fputs_unlocked(escape->escaped, out);
        else if (printable_is_harmless(code))
            fwrite_unlocked(start, 1, string - start, out);
        else
            putc_unlocked('?', out);
    }
}

char *escape_clean(const char *string)
{
    char *clean = mem_alloc(strlen(string) + 1, 1);

    for (char *end = clean; *string;) {
        const char *start = string;

        if (printable_is_harmless(utf8_next(&string)))
            end = mempcpy(end, start, string - start);
        else
            *end++ = '?';
    }
    return clean;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/phrase.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void phrase_add(struct phrase *phrase, const char *format, ...)
{
    size_t used = strlen(phrase->text);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(phrase->text + used, sizeof(phrase->text) - used, format, arguments);
    va_end(arguments);
}

// SPDX-License-Identifier: GPL-2.0-or-later
// Keeps a static binary to UTF-8 and ASCII, the character sets that are built into the C library.
// For another it would load this machine's converter, which need not fit the library linked in.
#include <langinfo.h>
#include <locale.h>
#include <string.h>

// The linker's --wrap sends every call of setlocale() to the second.
char *real_setlocale(int category, const char *name) __asm__("__real_setlocale");
char *limited_setlocale(int category, const char *name) __asm__("__wrap_setlocale");

char *limited_setlocale(int category, const char *name)
{
    char *result = real_setlocale(category, name);

    if (name && result && strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
        return real_setlocale(category, "C");
    return result;
}

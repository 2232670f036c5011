// SPDX-License-Identifier: GPL-2.0-or-later
// A line of words that is put together piece by piece. It is outside text.
#pragma once

// All zeros is empty. What does not fit is dropped.
struct phrase {
    char text[512];
};

void phrase_add(struct phrase *phrase, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

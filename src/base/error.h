// SPDX-License-Identifier: GPL-2.0-or-later
// The one error convention: a negative errno, and a caller-owned line for the user.
#pragma once

// One line without a newline, "cause; remedy". It may quote outside text, so whoever shows it
// passes it through printable.h.
struct error {
    char message[512];
};

// Returns code, which is negative. error may be NULL.
int error_set(struct error *error, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

// SPDX-License-Identifier: GPL-2.0-or-later
// The figures of a hot function, for the screen and for text alike.
#pragma once

#include <stdio.h>

#include "analysis/hot.h"
#include "present/amount.h"

// The figures that go before a name, in columns.
#define HOT_HEADING " SELF%  TOTAL%     SELF    TOTAL  "
struct hot_figures {
    char text[4 * 32 + 16];
};

// function is NULL for the time without a stack.
static inline struct hot_figures hot_figures(const struct hot *hot,
                                             const struct hot_function *function)
{
    uint64_t self_ns = function ? function->self_ns : hot->unsampled_ns;
    uint64_t total_ns = function ? function->total_ns : hot->unsampled_ns;
    struct hot_figures figures;

    snprintf(figures.text, sizeof(figures.text), "%6s  %6s  %7s  %7s  ",
             amount_percent(self_ns, hot->run_ns).text, amount_percent(total_ns, hot->run_ns).text,
             amount_duration(self_ns).text, amount_duration(total_ns).text);
    return figures;
}

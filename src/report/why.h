// SPDX-License-Identifier: GPL-2.0-or-later
// A span's root causes as sentences, to paste into a chat or a ticket.
#pragma once

#include <stdio.h>

#include "model/interval.h"

// For `perftop why`: one line if nothing is stalled.
void why_write(FILE *out, const struct interval *interval);
// The same sentences, to lead a total. It writes nothing if nothing is stalled.
void why_write_lead(FILE *out, const struct interval *interval);
// A line for each series of kills that is worth one.
void why_write_kills(FILE *out, const struct interval *interval);
// Only the worst cause, in one line after an empty one. Nothing unless its victims have waited for
// half as long as the span.
void why_write_first(FILE *out, const struct interval *interval);

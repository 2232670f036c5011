// SPDX-License-Identifier: GPL-2.0-or-later
// An annotation in words, for the screen and for text alike. All of it is outside text.
#pragma once

#include "model/annotation.h"

struct annotation_words {
    char text[1024];
};

// What and where the function is, and how much of the sampled time it has.
struct annotation_words annotation_words_summary(const struct annotation *annotation);
// A percentage of the function's time: "" without a sample, and "-" if the function has none.
struct annotation_words annotation_words_share(const struct annotation *annotation,
                                               const struct annotation_line *line);
// In hexadecimal, without spaces.
struct annotation_words annotation_words_bytes(const struct annotation_line *line);
// The instruction, its target and its marks.
struct annotation_words annotation_words_code(const struct annotation_line *line);
// The innermost function that the instruction belongs to, with its place; NULL if that is unknown.
const struct frame *annotation_line_source(const struct annotation_line *line);
bool annotation_has_sources(const struct annotation *annotation);
// Such as "parse.c:12"; empty if it is unknown.
struct annotation_words annotation_words_source(const struct annotation_line *line);

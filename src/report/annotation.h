// SPDX-License-Identifier: GPL-2.0-or-later
// An annotation as text and as one line of JSON. The caller checks the stream.
#pragma once

#include <stdio.h>

#include "model/annotation.h"

void annotation_write_text(FILE *out, const struct annotation *annotation);
void annotation_write_json(FILE *out, const struct annotation *annotation);

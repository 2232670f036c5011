// SPDX-License-Identifier: GPL-2.0-or-later
// The header's lines on the whole machine: memory, swap, load, pressure, disk and network.
#pragma once

#include "ui/term/grid.h"
#include "ui/views/scene.h"

// One line, or two if the band has them.
void machine_lines_draw(const struct scene *scene, struct band band);

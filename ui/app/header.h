// SPDX-License-Identifier: GPL-2.0-or-later
// The top of the screen: time and place, perftop's cost, the load, CPU meters and notes.
#pragma once

#include "ui/term/grid.h"
#include "ui/views/scene.h"

// Takes its lines from the top of `screen`, and fewer of a small one.
void header_draw(const struct scene *scene, struct band *screen);
// Kills, losses and notes come and go. They take lines from the bottom, so that the table stays.
void header_draw_notices(const struct scene *scene, struct band *screen);

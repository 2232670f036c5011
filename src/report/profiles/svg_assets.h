// SPDX-License-Identifier: GPL-2.0-or-later
// The fixed parts of an SVG flame graph. No outside text is ever put into them.
#pragma once

// The style sheet, and the controls in the top 56 pixels.
extern const char svg_controls[];
// It reads the children of #frames: each has data-start and data-ns, a y, a title and a text.
extern const char svg_script[];

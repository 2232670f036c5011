// SPDX-License-Identifier: GPL-2.0-or-later
// The limits and signal settings that perftop was started with, which a command gets back.
#pragma once

// Call it before anything changes them.
void inheritance_record(void);
// Raises the soft limits that collection may run into to the hard ones.
void inheritance_raise_limits(void);
// In a child before exec.
void inheritance_restore(void);

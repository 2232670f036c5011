// SPDX-License-Identifier: GPL-2.0-or-later
// A process of its own that reads one module's symbols and DWARF, so that a hostile file can crash,
// swell or hang nothing else. It does that with no more rights than the file's owner has.
#pragma once

#include "debuginfo/protocol.h"

// NULL ends the places.
_Noreturn void reader_process_run(char *const *places);

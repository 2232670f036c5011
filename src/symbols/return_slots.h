// SPDX-License-Identifier: GPL-2.0-or-later
// Where in a stack its innermost return addresses lie, by which it can be recognised without
// unwinding it.
#pragma once

#include <stdint.h>

#define MAX_RETURN_SLOTS 24

struct return_slot {
    uint16_t word;  // from 1 at the stack pointer; 0 past the last
    uint16_t value; // the address's low bits
};

struct return_slots {
    struct return_slot items[MAX_RETURN_SLOTS];
};

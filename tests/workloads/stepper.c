// SPDX-License-Identifier: GPL-2.0-or-later
// stepper INSTRUCTIONS: for each line of input, known_loop() executes that many instructions.
#include "workload.h"

#define INSTRUCTIONS_PER_TURN 2

void known_loop(unsigned long turns);

// The nop keeps a probe on the entry out of the loop.
FRAME void known_loop(unsigned long turns)
{
#ifdef __aarch64__
    __asm__ volatile("nop; 1: subs %0, %0, #1; b.ne 1b" : "+r"(turns) : : "cc");
#else
    __asm__ volatile("nop; 1: dec %0; jnz 1b" : "+r"(turns) : : "cc");
#endif
}

int main(int argc, char **argv)
{
    unsigned long turns = (unsigned long)number_argument(argc, argv, 1) / INSTRUCTIONS_PER_TURN;
    require(turns > 0, "loop at least once");
    report_ready_and_wait();

    for (;;) {
        known_loop(turns);
        report("\"instructions\": %lu", turns * INSTRUCTIONS_PER_TURN);
        await_line();
    }
}

// SPDX-License-Identifier: GPL-2.0-or-later
// Functions that an optimising compiler makes leave in every way. Each is called 100 times.
#include <cstdio>
#include <stdexcept>
#include <string>
#include <unistd.h>

#define KEPT __attribute__((noipa))

static volatile int sink;

namespace shop {
KEPT int throws(int turn)
{
    if (turn % 2)
        throw std::runtime_error("odd");
    return turn;
}

KEPT void overloaded(int turn) { sink = turn; }
KEPT void overloaded(double turn) { sink = (int)turn + 1; }

namespace {
template <class Item> struct basket {
    KEPT static std::string label() { return std::string(sizeof(Item), 'x'); }
};
}
}

extern "C" {
KEPT __attribute__((cold)) void rare() { sink = 7; }
KEPT void empty() {}

KEPT int naps(int turn)
{
    usleep(1000);
    return turn;
}

KEPT int tail_calls(int turn) { return naps(turn + 1); }
KEPT int tail_calls_libc() { return getppid(); }
KEPT int tail_calls_pointer(int (*function)(int)) { return function(1); }

KEPT int goes_cold(int turn)
{
    if (turn % 2) {
        rare();
        return sink + turn;
    }
    return 1;
}

KEPT int switches(int turn)
{
    switch (turn % 7) {
    case 0: return sink + 3;
    case 1: sink = 5; return 1;
    case 2: return sink * turn;
    case 3: sink = turn; return 9;
    case 4: return sink ^ turn;
    case 5: sink = sink + 1; return 4;
    default: return 0;
    }
}

// Its loop starts at its first instruction.
KEPT void counts_down(volatile int *left)
{
    while ((*left = *left - 1) > 0) {
    }
}
}

// The next call of throws() comes from deeper down than the one that was abandoned.
KEPT static int from_deeper(int turn) { return shop::throws(turn) + sink; }

int main()
{
    int caught = 0;

    for (int turn = 0; turn < 100; turn++) {
        volatile int left = 3;

        try {
            turn % 4 == 2 ? from_deeper(turn) : shop::throws(turn);
        } catch (const std::exception &) {
            caught++;
        }
        turn % 2 ? shop::overloaded(turn) : shop::overloaded(1.0 * turn);
        turn % 2 ? shop::basket<char>::label() : shop::basket<std::string>::label();
        empty();
        naps(turn);
        tail_calls(turn);
        tail_calls_libc();
        tail_calls_pointer(switches);
        goes_cold(turn);
        switches(turn);
        counts_down(&left);
    }
    std::printf("{\"caught\": %d}\n", caught);
}

// SPDX-License-Identifier: GPL-2.0-or-later
// Sorts for ever, in the standard library's templates.
#include <algorithm>
#include <iostream>
#include <map>
#include <random>
#include <string>
#include <vector>

int main()
{
    std::mt19937 random;

    std::cout << "{}" << std::endl;
    for (;;) {
        std::vector<unsigned> items(4096);
        std::map<std::string, int> counts;

        std::generate(items.begin(), items.end(), [&] { return random() % 1000; });
        std::sort(items.begin(), items.end(), [](unsigned a, unsigned b) { return a > b; });
        for (unsigned item : items)
            counts[std::to_string(item)]++;
    }
}

// SPDX-License-Identifier: GPL-2.0-or-later
// Threads that wait in templates, lambdas and the standard library.
#include <condition_variable>
#include <iostream>
#include <mutex>
#include <thread>

namespace shop {
template <typename Item, int Size> struct Queue {
    std::mutex mutex;
    std::condition_variable filled;

    __attribute__((noipa)) Item pop()
    {
        std::unique_lock<std::mutex> lock(mutex);
        filled.wait(lock, [] { return false; });
        return Item();
    }
};
} // namespace shop

int main()
{
    shop::Queue<long, 4> queue;
    std::mutex held;
    std::lock_guard<std::mutex> guard(held);
    std::thread consumer([&] { std::cout << queue.pop(); });
    std::thread contender([&] { std::lock_guard<std::mutex> second(held); });
    std::thread sleeper([] { std::this_thread::sleep_for(std::chrono::minutes(10)); });

    std::cout << "{}" << std::endl;
    consumer.join();
}

// SPDX-License-Identifier: GPL-2.0-or-later
// vforker: after a line of input, it is held in vfork by a child that waits for another.
#include <unistd.h>

#include "workload.h"

int main(void)
{
    report_ready_and_wait();
    // NOLINTBEGIN(clang-analyzer-*fork): a child that lingers is the purpose.
    pid_t child = vfork();
    if (child == 0) {
        await_line();
        _exit(0);
    }
    // NOLINTEND(clang-analyzer-*fork)
    require(child > 0, "vfork");
    return 0;
}

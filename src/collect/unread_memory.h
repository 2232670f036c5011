// SPDX-License-Identifier: GPL-2.0-or-later
// Copies a waiting thread's memory through /proc, on kernels whose task iterator cannot. A target
// can block that read just as it can bpf_copy_from_user_task(), so it is for the stacks thread.
#pragma once

#include "collect/programs.h"

// Completes a capture that has CAPTURE_LEFT_UNREAD.
void unread_memory_fill(struct programs *programs, struct capture *whole);

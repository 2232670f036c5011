// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/stacks/resolved_wait.h"

#include "base/mem.h"

void resolved_wait_deinit(struct resolved_wait *resolved)
{
    cause_unref(&resolved->causes[KIND_BLOCKED]);
    cause_unref(&resolved->causes[KIND_QUEUED]);
    text_unref(resolved->command_line);
    FOR_EACH (witness, resolved->peers, resolved->peer_count) {
        text_unref(witness->peer.comm);
        stack_unref(witness->peer.stack);
    }
    free(resolved->peers);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/stacks/resolved_wait.h"

#include "base/mem.h"

void resolved_wait_deinit(struct resolved_wait *resolved)
{
    cause_unref(&resolved->causes[KIND_BLOCKED]);
    cause_unref(&resolved->causes[KIND_QUEUED]);
    text_unref(resolved->command_line);
    text_unref(resolved->thread_name);
    leads_unref(resolved->leads);
    FOR_EACH (other, resolved->peers, resolved->peer_count) {
        text_unref(other->peer.comm);
        stack_unref(other->peer.stack);
    }
    free(resolved->peers);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/sighting.h"

#include "base/mem.h"

void sighting_deinit(struct sighting *sighting)
{
    cause_unref(&sighting->causes[KIND_BLOCKED]);
    cause_unref(&sighting->causes[KIND_QUEUED]);
    text_unref(sighting->command_line);
    FOR_EACH (witness, sighting->witnesses, sighting->witness_count) {
        text_unref(witness->peer.comm);
        stack_unref(witness->peer.stack);
    }
    free(sighting->witnesses);
}

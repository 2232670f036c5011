// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/optional_capabilities.h"

#include <errno.h>

#include "base/capabilities.h"

static const struct {
    uint64_t any_of;
    const char *name;
    const char *loss;
} optional[OPTIONAL_CAP_COUNT] = {
    [OPTIONAL_CAP_PTRACE] =
        {CAPABILITY_BIT(CAP_SYS_PTRACE), "CAP_SYS_PTRACE",
         "stacks in containers and in other users' processes may be cut or unnamed"},
    [OPTIONAL_CAP_READ_FILES] =
        {CAPABILITY_BIT(CAP_DAC_READ_SEARCH) | CAPABILITY_BIT(CAP_DAC_OVERRIDE),
         "CAP_DAC_READ_SEARCH",
         "stacks are cut and unnamed in programs that this user cannot read"},
    [OPTIONAL_CAP_NICE] =
        {CAPABILITY_BIT(CAP_SYS_NICE), "CAP_SYS_NICE",
         "perftop cannot raise its priority, and may lose stacks on a busy machine"},
};

int optional_capabilities_check(enum optional_capability which, struct error *error)
{
    if (capabilities_get().effective & optional[which].any_of)
        return 0;
    return error_set(error, -EPERM, "%s; grant %s", optional[which].loss, optional[which].name);
}

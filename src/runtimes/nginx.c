// SPDX-License-Identifier: GPL-2.0-or-later
// nginx's master, which waits for signals as a shell does, but for no child's result.
#include "base/mem.h"
#include "runtimes/runtime.h"

static const struct wait_rule rules[] = {
    {IDLE(SIGNAL), .calls = ONE(CALL_SIGNAL), .user = "ngx_master_process_cycle"},
};

const struct runtime runtime_nginx = {RULES(rules)};

// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/capabilities.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

struct capabilities capabilities_get(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct halves[_LINUX_CAPABILITY_U32S_3] = {0};

    syscall(SYS_capget, &header, halves);
    return (struct capabilities){
        .effective = (uint64_t)halves[1].effective << 32 | halves[0].effective,
        .permitted = (uint64_t)halves[1].permitted << 32 | halves[0].permitted,
        .inheritable = (uint64_t)halves[1].inheritable << 32 | halves[0].inheritable,
    };
}

int capabilities_set(struct capabilities sets)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct halves[_LINUX_CAPABILITY_U32S_3] = {
        {(uint32_t)sets.effective, (uint32_t)sets.permitted, (uint32_t)sets.inheritable},
        {sets.effective >> 32, sets.permitted >> 32, sets.inheritable >> 32},
    };

    return syscall(SYS_capset, &header, halves) ? -errno : 0;
}

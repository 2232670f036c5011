// SPDX-License-Identifier: GPL-2.0-or-later
#include "regions/probe_plan.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>

#include "regions/probe_decode.h"

int probe_plan_add_site(struct probe_plan *plan, struct probe_site site, struct error *error)
{
    const struct elf_segment *segment = elf_layout_segment(&plan->layout, site.address);
    uint8_t code[PROBE_JUDGED_BYTES];

    VECTOR_FOR_EACH (known, &plan->sites) {
        if (known->address == site.address) {
            known->roles |= site.roles;
            if (site.roles & SITE_LEAVE_IF_FAR)
                known->jump = site.jump;
            return 0;
        }
    }
    site.offset = elf_layout_offset(&plan->layout, site.address);
    if (!segment || !segment->executable ||
        !file_read_some(plan->file, site.offset, code, sizeof(code)))
        return error_set(error, -ENOEXEC,
                         "%s has no code at %#llx; name the program, not its debug file",
                         plan->path, (unsigned long long)site.address);
    if (probe_judge(code) == PROBING_UNSAFE)
        return error_set(error, -ENOTSUP,
                         "the kernel cannot safely probe the instruction at %#llx; measure the "
                         "function's caller instead",
                         (unsigned long long)site.address);
    if (plan->sites.count == PROBE_MAX_SITES)
        return error_set(error, -E2BIG, "it needs more than %d probes; measure a smaller function",
                         PROBE_MAX_SITES);
    site.is_stepped = probe_judge(code) == PROBING_STEPPED;
    VECTOR_PUSH(&plan->sites, site);
    return 0;
}

int probe_plan_init_own(struct probe_plan *plan, void (*function)(void), struct error *error)
{
    *plan = (struct probe_plan){.path = mem_strdup("/proc/self/exe")};
    plan->file = file_adopt(open(plan->path, O_RDONLY | O_CLOEXEC));
    if (!plan->file || !elf_layout_read(plan->file, &plan->layout))
        return error_set(error, -ENOEXEC, "cannot read %s; mount /proc", plan->path);

    uint64_t address = (uintptr_t)function - getauxval(AT_ENTRY) + plan->layout.entry;
    return probe_plan_add_site(
        plan, (struct probe_site){.address = address, .roles = SITE_END | SITE_BEGIN | SITE_TRIAL},
        error);
}

void probe_plan_deinit(struct probe_plan *plan)
{
    file_unref(plan->file);
    free(plan->path);
    text_unref(plan->shared_name);
    VECTOR_FREE(&plan->sites);
}

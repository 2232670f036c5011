// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>

#include "regions/probe_parts.h"

#define MAX_SPEC_BYTES 4096

// The parts point into `text`.
struct spec {
    char text[MAX_SPEC_BYTES];
    const char *file;
    const char *provider; // NULL unless it is USDT
    const char *first;
    const char *second; // NULL for a function's entry to its return
};

// Ends the string at the separator, and returns what follows it.
static char *split(char *string, const char *separator)
{
    char *at = string ? strstr(string, separator) : NULL;

    if (!at)
        return NULL;
    *at = '\0';
    return at + strlen(separator);
}

static int parse(struct spec *spec, const char *typed, struct error *error)
{
    *spec = (struct spec){0};
    if (!memccpy(spec->text, typed, 0, sizeof(spec->text)))
        return error_set(error, -E2BIG, "a region is longer than %d bytes; shorten its path",
                         MAX_SPEC_BYTES - 1);

    bool is_usdt = !strncmp(typed, "usdt:", 5);
    char *file = spec->text + (is_usdt ? 5 : 0);
    char *names = split(file, ":");

    spec->file = file;
    if (is_usdt) {
        spec->provider = names;
        names = split(names, ":");
    }
    spec->first = names;
    spec->second = split(names, "..");
    if (!*file || !names || !*names || (spec->second && !*spec->second) ||
        (is_usdt && (!*spec->provider || !spec->second)))
        return error_set(error, -EINVAL,
                         "'%.200s' is no region; write FILE:FUNC, FILE:A..B or "
                         "usdt:FILE:PROVIDER:A..B",
                         typed);
    return 0;
}

int probe_spec_check(const char *spec, struct error *error)
{
    struct spec parts;

    return parse(&parts, spec, error);
}

int probe_add_site(struct probe_plan *plan, struct probe_site site, struct error *error)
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

static int add_point(struct probe_plan *plan, const struct spec *spec, const char *name,
                     uint32_t role, struct error *error)
{
    struct probe_function function;

    if (spec->provider)
        return probe_add_usdt(plan, spec->provider, name, role, error);

    int status = probe_function_init(&function, plan, name, error);
    VECTOR_FOR_EACH (range, &function.ranges)
        if (!status && range->is_entry)
            status = probe_add_site(
                plan, (struct probe_site){.address = range->address, .roles = role}, error);
    if (!status && role == SITE_ENTER)
        status = probe_add_exits(plan, &function, error);
    probe_function_deinit(&function);
    return status;
}

int probe_plan_init(struct probe_plan *plan, const char *typed, struct probe_targets targets,
                    struct error *error)
{
    struct spec spec;
    int status = parse(&spec, typed, error);

    *plan = (struct probe_plan){0};
    if (!status)
        status = probe_find_file(plan, spec.file, targets, error);
    if (status)
        return status;
    if (plan->layout.parts[ELF_GO_TABLE].size)
        return error_set(error, -ENOTSUP,
                         "%s is a Go program: goroutines share threads and move between them, so "
                         "a thread's counts are not a function's; use Go's runtime/trace",
                         plan->path);
    status = add_point(plan, &spec, spec.first, spec.second ? SITE_BEGIN : SITE_ENTER, error);
    if (!status && spec.second)
        status = add_point(plan, &spec, spec.second, SITE_END, error);
    if (!status && !file_is_intact(plan->file))
        return error_set(error, -ESTALE, "%s changed while it was read; try again", plan->path);
    return status;
}

int probe_plan_init_own(struct probe_plan *plan, void (*function)(void), struct error *error)
{
    *plan = (struct probe_plan){.path = mem_strdup("/proc/self/exe")};
    plan->file = file_adopt(open(plan->path, O_RDONLY | O_CLOEXEC));
    if (!plan->file || !elf_layout_read(plan->file, &plan->layout))
        return error_set(error, -ENOEXEC, "cannot read %s; mount /proc", plan->path);

    uint64_t address = (uintptr_t)function - getauxval(AT_ENTRY) + plan->layout.entry;
    return probe_add_site(
        plan, (struct probe_site){.address = address, .roles = SITE_END | SITE_BEGIN | SITE_TRIAL},
        error);
}

void probe_plan_deinit(struct probe_plan *plan)
{
    file_unref(plan->file);
    free(plan->path);
    VECTOR_FREE(&plan->sites);
}

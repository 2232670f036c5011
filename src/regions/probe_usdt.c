// SPDX-License-Identifier: GPL-2.0-or-later
// Reads USDT probes from their notes. Their arguments are not needed, and so not parsed.

#include <elf.h>
#include <errno.h>

#include "base/cursor.h"
#include "base/nearest.h"
#include "regions/probe_decode.h"
#include "regions/probe_parts.h"

#define MAX_NOTES_BYTES (16 << 20)
#define NOTE_OWNER "stapsdt"
#define NOTE_TYPE 3

struct usdt {
    uint64_t address;
    uint64_t semaphore;
    const char *provider;
    const char *name;
};

static struct cursor take_padded(struct cursor *notes, size_t size)
{
    const void *bytes = cursor_take(notes, (size + 3) & ~(size_t)3);

    return cursor_over(bytes, notes->failed ? 0 : size);
}

static bool next_probe(struct cursor *notes, const struct elf_layout *layout, struct usdt *out)
{
    while (notes->left && !notes->failed) {
        uint32_t owner_size = cursor_u32(notes), size = cursor_u32(notes), type = cursor_u32(notes);
        struct cursor owner = take_padded(notes, owner_size), body = take_padded(notes, size);

        if (notes->failed || type != NOTE_TYPE || strcmp(cursor_string(&owner), NOTE_OWNER) != 0)
            continue;
        out->address = cursor_u64(&body);

        // The file may have been moved since the note was written, as by prelink.
        uint64_t noted_base = cursor_u64(&body), base = layout->parts[ELF_USDT_BASE].address;
        uint64_t shift = base && noted_base ? base - noted_base : 0;

        out->address += shift;
        out->semaphore = cursor_u64(&body);
        out->semaphore += out->semaphore ? shift : 0;
        out->provider = cursor_string(&body);
        out->name = cursor_string(&body);
        if (!body.failed)
            return true;
    }
    return false;
}

static int add_probe(struct probe_plan *plan, const struct usdt *probe, uint32_t role,
                     struct error *error)
{
    struct probe_site site = {.address = probe->address, .roles = role};
    uint8_t code[PROBE_JUDGED_BYTES];

    // A tool that moves code can leave the notes behind.
    if (file_read_some(plan->file, elf_layout_offset(&plan->layout, probe->address), code,
                       sizeof(code)) &&
        !probe_is_nop(code))
        return error_set(error, -ENOEXEC,
                         "the note of %s leads to no nop, so a probe could corrupt the code; name "
                         "the program as it was linked",
                         probe->name);
    if (probe->semaphore) {
        site.semaphore_offset = elf_layout_offset(&plan->layout, probe->semaphore);
        if (site.semaphore_offset > UINT32_MAX)
            return error_set(error, -ENOTSUP,
                             "the kernel cannot reach the semaphore of %s; rebuild with the "
                             "semaphore in the section .probes",
                             probe->name);
    }
    return probe_plan_add_site(plan, site, error);
}

static void offer_once(struct nearest *nearest, const char *name)
{
    FOR_EACH (known, nearest->names, nearest->count)
        if (!strcmp(*known, name))
            return;
    nearest_offer(nearest, name);
}

int probe_add_usdt(struct probe_plan *plan, const char *provider, const char *name, uint32_t role,
                   struct error *error)
{
    struct elf_range range = plan->layout.parts[ELF_USDT_NOTES];
    void *bytes =
        range.size <= MAX_NOTES_BYTES ? file_read_copy(plan->file, range.offset, range.size) : NULL;
    struct cursor notes = cursor_over(bytes, bytes ? range.size : 0);
    struct nearest providers = {.wanted = provider}, names = {.wanted = name};
    bool has_provider = false, found = false;
    struct usdt probe;
    int status = 0;

    while (!status && next_probe(&notes, &plan->layout, &probe)) {
        offer_once(&providers, probe.provider);
        if (strcmp(probe.provider, provider) != 0)
            continue;
        has_provider = true;
        offer_once(&names, probe.name);
        if (!strcmp(probe.name, name)) {
            found = true;
            status = add_probe(plan, &probe, role, error);
        }
    }
    if (!found) {
        struct nearest *nearest = has_provider ? &names : &providers;

        status = error_set(error, -ENOENT, "%s has no USDT %s '%s'; %s%s%s", plan->path,
                           has_provider ? "probe" : "provider", nearest->wanted,
                           nearest->count ? "did you mean " : "readelf -n lists those that it has",
                           nearest_phrase(nearest), nearest->count ? "?" : "");
    }
    free(bytes);
    return status;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/stacks/ip_histogram.h"

#include "base/clock.h"
#include "base/hash.h"

// A hit keeps its file open, which keeps a deleted file's space in use, so old hits are dropped.
#define FILE_LIFE_NS (600 * NS_PER_S)
#define TRIM_PERIOD_NS (60 * NS_PER_S)

struct cold_limits {
    struct ip_histogram *histogram;
    uint64_t most_samples;
    uint64_t used_before_ns;
};

static bool drop_if_cold(void *value, void *context)
{
    struct hit *hit = value;
    const struct cold_limits *limits = context;

    if (hit->samples > limits->most_samples &&
        (!hit->site.module || hit->site.module->used_ns >= limits->used_before_ns))
        return false;
    limits->histogram->forgotten += hit->samples;
    module_release(hit->site.module);
    text_unref(hit->name);
    free(hit);
    return true;
}

void ip_histogram_deinit(struct ip_histogram *histogram)
{
    table_sweep(&histogram->table, drop_if_cold, &(struct cold_limits){histogram, UINT64_MAX, 0});
    table_deinit(&histogram->table);
}

void ip_histogram_trim(struct ip_histogram *histogram, uint64_t now_ns)
{
    if (now_ns < FILE_LIFE_NS || now_ns - histogram->trimmed_ns < TRIM_PERIOD_NS)
        return;
    histogram->trimmed_ns = now_ns;
    table_sweep(&histogram->table, drop_if_cold,
                &(struct cold_limits){histogram, 0, now_ns - FILE_LIFE_NS});
}

static void make_room(struct ip_histogram *histogram)
{
    for (uint64_t most = 1; histogram->table.count > IP_HISTOGRAM_MAX * 3 / 4; most *= 2)
        table_sweep(&histogram->table, drop_if_cold, &(struct cold_limits){histogram, most, 0});
}

// Kernel and generated code can be replaced at the same address, so there the name counts too.
static bool is_same_place(const void *value, const void *wanted)
{
    const struct hit *a = value, *b = wanted;

    return a->site.module == b->site.module && a->site.offset == b->site.offset &&
           a->kernel_address == b->kernel_address &&
           (a->site.module || text_equal(a->name, b->name));
}

void ip_histogram_note(struct ip_histogram *histogram, struct space *space, pid_t pid,
                       uint64_t address, uint64_t weight)
{
    struct hit place = {0};

    histogram->total_weight += weight;
    if (space) {
        place.site = code_site_find(space, address, &place.name);
    } else if (address > INT64_MAX) {
        place.kernel_address = address;
        place.name = kernel_symbols_name(histogram->kernel, address);
    }
    if (!place.site.module && !place.name)
        return;

    uint64_t hash = hash_mix((uintptr_t)place.site.module + text_hash(place.name),
                             place.site.offset + place.kernel_address);
    struct hit *hit = table_find(&histogram->table, hash, is_same_place, &place);

    if (!hit) {
        if (histogram->table.count >= IP_HISTOGRAM_MAX)
            make_room(histogram);
        hit = NEW(struct hit);
        *hit = place;
        module_use(hit->site.module);
        text_ref(hit->name);
        table_add(&histogram->table, hash, hit);
    }
    hit->pid = pid;
    hit->samples++;
    hit->weight += weight;
}

const struct text *hit_name(struct hit *hit)
{
    if (hit->name)
        return hit->name;

    module_can_name(hit->site.module, hit->site.offset, false);

    const struct text *name = module_frame(hit->site.module, hit->site.offset)->name;
    if (module_has_name(hit->site.module, hit->site.offset))
        hit->name = text_ref(name);
    return name;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/region_probes.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collect/programs.h"
#include "collect/support.h"

#include "bpf/regions.skel.h"

#define RECORDS_BYTES (REGION_RECORDS * sizeof(struct region_record))
// A probe can be preempted while it writes.
#define READ_TRIES 200
#define READ_PAUSE_US 100
#define KERNEL_ENOTSUPP 524

struct region_probes {
    struct programs *programs;
    struct regions_bpf *bpf;
    struct region_record *records;
    VECTOR(struct bpf_link *) links;
};

// The object declares all of the collector's maps, since it includes their helpers.
static int share_maps(struct regions_bpf *bpf, const struct perftop_bpf *from)
{
    const struct bpf_map *const shared[] = {from->maps.threads, from->maps.counters,
                                            from->maps.cpus, from->maps.slot_by_task,
                                            from->maps.perf_events};
    struct bpf_map *map;
    int status = 0;

    bpf_object__for_each_map(map, bpf->obj)
    {
        const char *name = bpf_map__name(map);
        bool needed = bpf_map__is_internal(map) || !bpf_object__find_map_by_name(from->obj, name);

        FOR_EACH (source, shared, ARRAY_LEN(shared)) {
            if (!status && !strcmp(name, bpf_map__name(*source))) {
                status = bpf_map__reuse_fd(map, bpf_map__fd(*source));
                needed = true;
                break; // that has freed the name
            }
        }
        bpf_map__set_autocreate(map, needed);
    }
    bpf->rodata->event_count = from->rodata->event_count;
    bpf->rodata->has_read_value = from->rodata->has_read_value;
    bpf->rodata->has_atomics = from->rodata->has_atomics;
    return status;
}

static int offer_record(struct region_probes *probes, uint32_t index)
{
    return bpf_map_update_elem(bpf_map__fd(probes->bpf->maps.region_spares), NULL, &index, BPF_ANY);
}

// For probes that cannot number new records themselves, for want of an atomic fetch-and-add.
static int offer_all_records(struct region_probes *probes)
{
    int status = 0;

    for (uint32_t index = REGION_RECORDS; index && !status;)
        status = offer_record(probes, --index);
    probes->bpf->bss->records_made = REGION_RECORDS;
    return status;
}

static int load(struct region_probes *probes)
{
    probes->bpf = regions_bpf__open();
    if (!probes->bpf)
        return -errno;

    int status = share_maps(probes->bpf, probes->programs->bpf);
    if (!status)
        status = regions_bpf__load(probes->bpf);
    if (!status && !probes->bpf->rodata->has_atomics)
        status = offer_all_records(probes);
    if (status)
        return status;

    void *memory = mmap(NULL, RECORDS_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
                        bpf_map__fd(probes->bpf->maps.region_records), 0);
    if (memory == MAP_FAILED)
        return -errno;
    probes->records = memory;
    return 0;
}

int region_probes_create(struct collector *collector, struct region_probes **out,
                         struct error *error)
{
    if (kernel_types_require_own(&collector_programs(collector)->types, "regions need", error))
        return -ENOTSUP;
    // libbpf would fall back on tracefs, where a probe outlives a perftop that is killed.
    if (access("/sys/bus/event_source/devices/uprobe/type", R_OK))
        return error_set(error, -ENOTSUP,
                         "this kernel has no uprobes; regions need CONFIG_UPROBE_EVENTS");

    struct region_probes *probes = NEW(struct region_probes);

    probes->programs = collector_programs(collector);

    int status = load(probes);
    if (status) {
        region_probes_destroy(probes);
        return support_explain_failure(status, "load the region probes", error);
    }
    *out = probes;
    return 0;
}

void region_probes_destroy(struct region_probes *probes)
{
    if (!probes)
        return;
    region_probes_detach_all(probes);
    if (probes->records)
        munmap(probes->records, RECORDS_BYTES);
    regions_bpf__destroy(probes->bpf);
    free(probes);
}

static int explain_refusal(int code, struct error *error)
{
    if (code == -EACCES || code == -EPERM)
        return error_set(error, code,
                         "not allowed to place probes; run as root, or grant "
                         "CAP_SYS_ADMIN");
    if (code == -EMFILE || code == -ENOMEM)
        return support_explain_failure(code, "place a probe", error);
    return error_set(error, code, "the kernel refuses a probe: %s; measure another function",
                     strerror(code == -KERNEL_ENOTSUPP ? ENOTSUP : -code));
}

int region_probes_attach(struct region_probes *probes, const struct region_site *site,
                         const struct uprobe_place *place, struct error *error)
{
    uint32_t index = probes->links.count;
    LIBBPF_OPTS(bpf_uprobe_opts, options, .ref_ctr_offset = place->semaphore_offset,
                .bpf_cookie = index);
    char path[32];

    if (index == REGION_SITES)
        return error_set(error, -E2BIG, "the regions need more than %d probes; measure fewer",
                         REGION_SITES);
    if (bpf_map_update_elem(bpf_map__fd(probes->bpf->maps.region_sites), &index, site, BPF_ANY))
        return explain_refusal(-errno, error);
    // The file that was read, whatever its name leads to by now.
    snprintf(path, sizeof(path), "/proc/self/fd/%d", place->fd);

    struct bpf_link *link = bpf_program__attach_uprobe_opts(
        probes->bpf->progs.on_region_probe, place->pid, path, place->offset, &options);
    if (!link)
        return explain_refusal(-errno, error);
    VECTOR_PUSH(&probes->links, link);
    return 0;
}

void region_probes_detach_all(struct region_probes *probes)
{
    VECTOR_FOR_EACH (link, &probes->links)
        bpf_link__destroy(*link);
    VECTOR_FREE(&probes->links);
}

void region_probes_cut(struct region_probes *probes)
{
    __atomic_fetch_add(&probes->bpf->bss->region_cuts, 1, __ATOMIC_SEQ_CST);
}

uint32_t region_probes_extent(const struct region_probes *probes)
{
    uint64_t made = __atomic_load_n(&probes->bpf->bss->records_made, __ATOMIC_RELAXED);

    return MIN(made, REGION_RECORDS);
}

bool region_probes_key(const struct region_probes *probes, uint32_t index, struct region_key *out)
{
    if (!__atomic_load_n(&probes->records[index].used, __ATOMIC_ACQUIRE))
        return false;
    *out = probes->records[index].key;
    return true;
}

bool region_probes_read(const struct region_probes *probes, uint32_t index, struct region_sums *out)
{
    const struct region_record *record = &probes->records[index];

    for (int i = 0; i < READ_TRIES; i++) {
        uint32_t sequence = __atomic_load_n(&record->sequence, __ATOMIC_ACQUIRE);

        *out = record->cuts == probes->bpf->bss->region_cuts ? record->saved : record->now;
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        if (sequence % 2 == 0 && __atomic_load_n(&record->sequence, __ATOMIC_RELAXED) == sequence)
            return true;
        if (i >= READ_TRIES / 2)
            usleep(READ_PAUSE_US);
    }
    return false;
}

void region_probes_retire(struct region_probes *probes, uint32_t index, struct region_sums *out)
{
    struct region_record *record = &probes->records[index];

    *out = record->now;
    out->abandoned += record->is_open;
    if (record->cuts == probes->bpf->bss->region_cuts)
        out->longest_ns = MAX(out->longest_ns, record->saved.longest_ns);
    programs_delete_key(probes->programs, probes->bpf->maps.region_index, &record->key);
    memset(record, 0, sizeof(*record));
    probes->programs->lost_events += RETRY_TRANSIENT(offer_record(probes, index)) != 0;
}

uint64_t region_probes_missed(const struct region_probes *probes)
{
    return __atomic_load_n(&probes->bpf->bss->entries_missed, __ATOMIC_RELAXED);
}

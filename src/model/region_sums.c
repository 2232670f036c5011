// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/region_sums.h"

void passes_add(struct passes *sum, const struct passes *part)
{
    sum->count += part->count;
    sum->abandoned += part->abandoned;
    sum->wall_ns += part->wall_ns;
    sum->probes_ns = sum->probes_ns == UNKNOWN || part->probes_ns == UNKNOWN
                         ? UNKNOWN
                         : sum->probes_ns + part->probes_ns;
    usage_add(&sum->usage, &part->usage);
    histogram_add(&sum->lengths, &part->lengths);
}

void region_sum_up(struct region *region)
{
    region->passes = (struct passes){0};
    FOR_EACH (thread, region->threads, region->thread_count)
        passes_add(&region->passes, &thread->passes);
}

void region_sum_deinit(struct region_sum *sum)
{
    VECTOR_FOR_EACH (rows, &sum->regions) {
        struct region_thread *row;

        TABLE_FOR_EACH (row, &rows->threads) {
            text_unref(row->comm);
            free(row);
        }
        table_deinit(&rows->threads);
        text_unref(rows->name);
    }
    VECTOR_FREE(&sum->regions);
}

void region_sum_add_name(struct region_sum *sum, const struct text *name)
{
    VECTOR_PUSH(&sum->regions, (struct region_rows){.name = text_ref(name)});
}

void region_sum_add_thread(struct region_sum *sum, size_t region,
                           const struct region_thread *thread)
{
    struct table *rows = &sum->regions.items[region].threads;
    size_t limit = sum->row_limit ? sum->row_limit : REGION_MAX_LISTED;
    uint64_t serial = rows->count < limit || table_get(rows, thread->serial) ? thread->serial : 0;
    struct region_thread *row = table_get(rows, serial);

    if (!row) {
        row = NEW(struct region_thread);
        row->serial = serial;
        row->comm = serial ? NULL : text_from("[other threads]");
        table_add(rows, serial, row);
    }
    if (serial) {
        row->pid = thread->pid;
        row->tid = thread->tid;
        text_assign(&row->comm, thread->comm);
    }
    passes_add(&row->passes, &thread->passes);
}

void region_sum_add(struct region_sum *sum, const struct interval *interval)
{
    for (size_t i = 0; i < interval->region_count; i++) {
        const struct region *region = &interval->regions[i];

        if (i == sum->regions.count)
            region_sum_add_name(sum, region->name);
        FOR_EACH (thread, region->threads, region->thread_count)
            region_sum_add_thread(sum, i, thread);
    }
}

static int compare_serials(const void *a, const void *b)
{
    return COMPARE(((const struct region_thread *)a)->serial,
                   ((const struct region_thread *)b)->serial);
}

void region_sum_read(const struct region_sum *sum, struct interval *interval)
{
    struct region *regions = ARENA_NEW(&interval->arena, struct region, sum->regions.count);

    interval->regions = regions;
    interval->region_count = sum->regions.count;
    VECTOR_FOR_EACH (rows, &sum->regions) {
        struct region_thread *threads =
            ARENA_NEW(&interval->arena, struct region_thread, rows->threads.count);
        const struct region_thread *row;

        *regions = (struct region){.name = rows->name, .threads = threads};
        TABLE_FOR_EACH (row, &rows->threads)
            threads[regions->thread_count++] = *row;
        mem_sort(threads, regions->thread_count, sizeof(*threads), compare_serials);
        region_sum_up(regions++);
    }
}

void regions_copy(const struct interval *from, struct interval *to)
{
    struct region *regions =
        arena_copy(&to->arena, from->regions, from->region_count, sizeof(*regions));

    FOR_EACH (region, regions, from->region_count)
        region->threads =
            arena_copy(&to->arena, region->threads, region->thread_count, sizeof(*region->threads));
    to->regions = regions;
    to->region_count = from->region_count;
}

void regions_select(const struct interval *from, struct interval *to)
{
    struct region_sum sum = {.row_limit = SIZE_MAX};
    struct table kept = {0};

    FOR_EACH (process, to->processes, from->region_count ? to->process_count : 0)
        FOR_EACH (thread, process->threads, process->thread_count)
            table_add(&kept, thread->serial, &kept);
    FOR_EACH (region, from->regions, from->region_count) {
        region_sum_add_name(&sum, region->name);
        FOR_EACH (thread, region->threads, region->thread_count)
            if (thread->serial && table_get(&kept, thread->serial))
                region_sum_add_thread(&sum, region - from->regions, thread);
    }
    region_sum_read(&sum, to);
    region_sum_deinit(&sum);
    table_deinit(&kept);
}

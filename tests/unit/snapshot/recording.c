// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/snapshot/recording.h"

#include <sys/mman.h>
#include <unistd.h>

#include "analysis/cause_tree.h"
#include "analysis/rollup.h"
#include "analysis/selection.h"
#include "snapshot/codec/encoder.h"

static void require(bool holds)
{
    if (!holds)
        abort();
}

void recording_init(struct recording *recording, const struct world_options *options, size_t count,
                    size_t segment_length)
{
    struct world *world = world_create(options);
    struct encoder encoder = {0};

    *recording = (struct recording){.count = count};
    recording->intervals = mem_alloc(count, sizeof(const struct interval *));
    recording->ends = mem_alloc(count, sizeof(size_t));
    encoder_put_start(world_session(world), &recording->file);
    for (size_t i = 0; i < count; i++) {
        if (!(i % segment_length))
            encoder_end_segment(&encoder);
        recording->intervals[i] = world_next(world);
        require(!encoder_put(&encoder, recording->intervals[i], &recording->file, NULL));
        recording->ends[i] = recording->file.size;
    }
    block_put(&recording->file, BLOCK_END, "", 0);
    encoder_deinit(&encoder);
    world_destroy(world);
}

void recording_deinit(struct recording *recording)
{
    FOR_EACH (interval, recording->intervals, recording->count)
        interval_unref(*interval);
    free(recording->intervals);
    free(recording->ends);
    bytes_deinit(&recording->file);
}

int open_descriptor(int fd, struct reader **out, struct error *error)
{
    char *path = mem_printf("/proc/self/fd/%d", fd);
    int result = reader_open(path, out, error);

    free(path);
    return result;
}

int open_bytes(const void *data, size_t size, struct reader **out, struct error *error)
{
    int fd = memfd_create("snapshot", MFD_CLOEXEC);

    require(write(fd, data, size) == (ssize_t)size);

    int result = open_descriptor(fd, out, error);
    close(fd);
    return result;
}

struct memory_store {
    struct block_store store;
    const struct bytes *file;
};

static ssize_t read_memory(struct block_store *store, uint64_t offset, void *out, size_t size)
{
    const struct bytes *file = ((struct memory_store *)store)->file;

    size = MIN(size, file->size - offset);
    memcpy(out, file->data + offset, size);
    return (ssize_t)size;
}

void repack(const struct bytes *file, struct bytes *out,
            void (*edit)(struct bytes *payload, size_t index, void *context), void *context)
{
    struct memory_store memory = {{.read = read_memory}, file};
    struct packer from = {0}, to = {0};
    struct bytes payload = {0};
    struct block block = {.next_offset = SNAPSHOT_HEADER_BYTES};

    out->size = 0;
    block_put_file_header(out);
    for (size_t i = 0;
         !block_read(&memory.store, block.next_offset, &block) && block.type != BLOCK_END; i++) {
        require(!block_unpack(&from, &block));
        payload.size = 0;
        bytes_put(&payload, from.payload.data, from.payload.size);
        edit(&payload, i, context);
        block_pack(&to, out, block.type, i ? &block.label : NULL, &payload);
    }
    block_put(out, BLOCK_END, "", 0);
    bytes_deinit(&payload);
    bytes_deinit(&memory.store.buffer);
    packer_deinit(&from);
    packer_deinit(&to);
}

static void require_valid_thread(const struct thread *thread)
{
    uint64_t ns[KIND_COUNT] = {0};

    require(thread->serial && thread->open_wait <= thread->wait_count);
    FOR_EACH (wait, thread->waits, thread->wait_count) {
        require(wait->cause.kind < KIND_COUNT && wait->cause.reason < REASON_COUNT);
        ns[wait->cause.kind] += wait->ns;
    }
    require(ns[KIND_BLOCKED] == thread->usage->blocked_ns);
    require(ns[KIND_QUEUED] == thread->usage->queued_ns);
}

static void require_valid_chains(const struct interval *interval)
{
    struct root_causes causes;

    FOR_EACH (link, interval->links, interval->link_count)
        require(link->next <= link - interval->links);
    root_causes_init(&causes, interval);
    VECTOR_FOR_EACH (cause, &causes.list) {
        struct cause_tree tree = cause_tree_build(&causes, cause);

        require(cause->victim_count && !cause->root->next);
        VECTOR_FREE(&tree);
    }
    root_causes_deinit(&causes);
}

static void require_valid(const struct interval *interval)
{
    FOR_EACH (process, interval->processes, interval->process_count) {
        require(process->thread_count);
        require(process == interval->processes || process->serial > process[-1].serial);
        FOR_EACH (thread, process->threads, process->thread_count) {
            require(thread == process->threads || thread->serial > thread[-1].serial);
            require_valid_thread(thread);
        }
    }
    free(cgroup_sums_create(interval));
    require_valid_chains(interval);
}

static void exercise_filter(const struct interval *total)
{
    struct filter filter = {0};
    struct selection *selection = NULL;

    if (total->process_count) {
        uint64_t id = total->processes->threads->cgroup_id;

        VECTOR_PUSH(&filter.cgroups, mem_printf("id:%llu", (unsigned long long)id));
    }
    if (!selection_create(&filter, total, &selection, NULL)) {
        const struct interval *part = selection_apply(selection, total);

        require_valid(part);
        interval_unref(part);
    }
    selection_destroy(selection);
    filter_deinit(&filter);
}

size_t exercise(const void *data, size_t size)
{
    const struct interval *interval;
    struct reader *reader;
    size_t loaded = 0;

    if (open_bytes(data, size, &reader, NULL))
        return 0;

    struct source *source = reader_source(reader);
    struct source_range range = source->ops->range(source);

    for (uint64_t i = 0; i < range.count; i++) {
        if (source->ops->load(source, i, &interval, NULL))
            continue;
        require_valid(interval);
        interval_unref(interval);
        loaded++;
    }
    if (!source->ops->total(source, range, &interval, NULL)) {
        require_valid(interval);
        exercise_filter(interval);
        interval_unref(interval);
    }
    reader_destroy(reader);
    return loaded;
}

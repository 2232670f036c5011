// SPDX-License-Identifier: GPL-2.0-or-later
#include "snapshot/codec/encoder.h"

#include <errno.h>

#include "analysis/totals/sleeper.h"
#include "snapshot/codec/records.h"

// A segment's first block repeats everything, and a seek decodes from there. These limits keep the
// repeats to a few percent of the file, and a seek to about a tenth of a second.
#define MIN_SEGMENT_BYTES ((size_t)2 << 20)
#define SEGMENT_TO_FIRST_RATIO 30
#define MAX_SEGMENT_BLOCKS 4096
#define MIN_BYTES_TO_SHRINK 65536

// Copies `member` and all after it, but not the reference count, which other threads may change.
#define COPY_FROM(to, from, member)                                                                \
    memcpy((char *)(to) + offsetof(__typeof__(*(to)), member),                                     \
           (const char *)(from) + offsetof(__typeof__(*(to)), member),                             \
           sizeof(*(to)) - offsetof(__typeof__(*(to)), member))

// One interval being written.
struct interval_delta {
    struct coder *coder;
    const struct interval *interval;
    struct sleep_test sleep;
};

static void put_cgroups(struct coder *coder, const struct interval *before,
                        const struct interval *interval)
{
    size_t at = 0;

    for (size_t i = 0; i < interval->cgroup_count; i++) {
        struct cgroup cgroup = interval->cgroups[i];

        coder_check(coder, !i || cgroup.id > interval->cgroups[i - 1].id,
                    "its cgroups are out of order");
        while (at < before->cgroup_count && before->cgroups[at].id < cgroup.id)
            coder_step(coder, FIELD_CGROUP_GONE, before->cgroups[at++].id);
        if (at < before->cgroup_count && before->cgroups[at].id == cgroup.id) {
            const struct cgroup *old = &before->cgroups[at++];

            if (old->parent_id == cgroup.parent_id && text_equal(old->path, cgroup.path))
                continue;
        }
        coder_step(coder, FIELD_CGROUP_ID, cgroup.id);
        record_cgroup(coder, &cgroup);
    }
    while (at < before->cgroup_count)
        coder_step(coder, FIELD_CGROUP_GONE, before->cgroups[at++].id);
}

static void put_thread(struct interval_delta *delta, uint64_t process_serial,
                       const struct thread *old, const struct thread *thread)
{
    if (old && sleeper_slept_on(&delta->sleep, old, sleeper_open_cause(old), thread))
        return;

    struct coded_thread record = {
        .thread = *thread,
        .process_serial = process_serial,
        .described = !old || old->tid != thread->tid || old->cgroup_id != thread->cgroup_id ||
                     !text_equal(old->comm, thread->comm) || !text_equal(old->name, thread->name),
    };

    coder_step(delta->coder, FIELD_THREAD_SERIAL, thread->serial);
    record_thread(delta->coder, delta->interval, &record);
}

static void put_threads(struct interval_delta *delta, const struct process *before,
                        const struct process *process)
{
    uint64_t serial = 0;
    size_t at = 0;

    FOR_EACH (thread, process->threads, process->thread_count) {
        coder_check(delta->coder, thread->serial > serial, "its threads are out of order");
        serial = thread->serial;
        while (at < before->thread_count && before->threads[at].serial < serial)
            coder_step(delta->coder, FIELD_THREAD_GONE, before->threads[at++].serial);

        bool known = at < before->thread_count && before->threads[at].serial == serial;
        put_thread(delta, process->serial, known ? &before->threads[at++] : NULL, thread);
    }
    while (at < before->thread_count)
        coder_step(delta->coder, FIELD_THREAD_GONE, before->threads[at++].serial);
}

static bool is_described_alike(const struct process *a, const struct process *b)
{
    return a->parent_serial == b->parent_serial && a->pid == b->pid && a->ppid == b->ppid &&
           a->uid == b->uid && a->folded_count == b->folded_count && a->cgroup_id == b->cgroup_id &&
           a->started_realtime_ns == b->started_realtime_ns && text_equal(a->comm, b->comm) &&
           text_equal(a->command_line, b->command_line) && text_equal(a->user, b->user) &&
           text_equal(a->v1_groups[V1_MEMORY], b->v1_groups[V1_MEMORY]) &&
           text_equal(a->v1_groups[V1_CPU], b->v1_groups[V1_CPU]) &&
           a->ending.realtime_ns == b->ending.realtime_ns &&
           ending_is_like(&a->ending, &b->ending) && text_equal(a->ending.limit, b->ending.limit);
}

static void put_process(struct interval_delta *delta, const struct process *old,
                        const struct process *process)
{
    static const struct process nothing;
    bool described = !old || !is_described_alike(old, process);

    coder_check(delta->coder, process->thread_count, "a process has no thread");
    if (described || old->exited != process->exited || old->kernel != process->kernel ||
        old->rss_bytes != process->rss_bytes) {
        struct process copy = *process;

        coder_step(delta->coder, FIELD_PROCESS_SERIAL, process->serial);
        record_process(delta->coder, &copy, &described);
    }
    put_threads(delta, old ? old : &nothing, process);
}

static void put_gone_process(struct coder *coder, const struct process *process)
{
    FOR_EACH (thread, process->threads, process->thread_count)
        coder_step(coder, FIELD_THREAD_GONE, thread->serial);
    coder_step(coder, FIELD_PROCESS_GONE, process->serial);
}

static void put_processes(struct coder *coder, const struct interval *before,
                          const struct interval *interval)
{
    struct interval_delta delta = {coder, interval, {.elapsed_ns = interval->elapsed_ns}};
    uint64_t serial = 0;
    size_t at = 0, thread_count = 0;

    FOR_EACH (process, interval->processes, interval->process_count) {
        coder_check(coder, process->serial > serial, "its processes are out of order");
        serial = process->serial;
        while (at < before->process_count && before->processes[at].serial < serial)
            put_gone_process(coder, &before->processes[at++]);

        bool known = at < before->process_count && before->processes[at].serial == serial;
        put_process(&delta, known ? &before->processes[at++] : NULL, process);
        thread_count += process->thread_count;
    }
    while (at < before->process_count)
        put_gone_process(coder, &before->processes[at++]);
    record_check_rows(coder, interval->cgroup_count, interval->process_count, thread_count);
}

static bool segment_is_full(const struct encoder *encoder)
{
    return encoder->label.position + 1 >= MAX_SEGMENT_BLOCKS ||
           encoder->coder.dictionary_bytes > CODER_MAX_DICTIONARY_BYTES / 2 ||
           encoder->later_bytes >=
               MAX(MIN_SEGMENT_BYTES, SEGMENT_TO_FIRST_RATIO * encoder->first_bytes);
}

// A segment's first block can be a hundred times as large as the others.
static void shrink(struct encoder *encoder)
{
    if (encoder->payload.capacity < MAX(MIN_BYTES_TO_SHRINK, 16 * encoder->payload.size))
        return;
    FOR_EACH (values, encoder->coder.out, FIELD_END)
        bytes_shrink(values);
    bytes_shrink(&encoder->payload);
    packer_shrink(&encoder->packer);
}

int encoder_put(struct encoder *encoder, const struct interval *interval, struct bytes *out,
                struct error *error)
{
    static const struct interval nothing;
    struct coder *coder = &encoder->coder;
    struct interval span = {0};

    if (segment_is_full(encoder))
        encoder_end_segment(encoder);

    const struct interval *before = encoder->previous;

    COPY_FROM(&span, interval, session);
    coder_start_writing(coder);
    coder_check(coder, interval->start_ns >= encoder->label.start_ns, "time runs backwards");
    record_span(coder, &span);
    put_cgroups(coder, before ? before : &nothing, interval);
    put_processes(coder, before ? before : &nothing, interval);
    coder_finish_writing(coder, &encoder->payload);
    if (coder->failure) {
        encoder_end_segment(encoder);
        return error_set(error, -EINVAL,
                         "cannot record an interval, as %s; watch less, with -p or -G",
                         coder->failure);
    }
    encoder->label =
        (struct block_label){before ? encoder->label.position + 1 : 0, interval->start_ns,
                             interval->elapsed_ns, interval->end_realtime_ns};
    block_pack(&encoder->packer, out, BLOCK_INTERVAL, &encoder->label, &encoder->payload);
    *(before ? &encoder->later_bytes : &encoder->first_bytes) += encoder->payload.size;
    encoder->previous = interval_ref(interval);
    interval_unref(before);
    shrink(encoder);
    return 0;
}

void encoder_end_segment(struct encoder *encoder)
{
    interval_unref(encoder->previous);
    encoder->previous = NULL;
    encoder->first_bytes = encoder->later_bytes = 0;
    coder_start_segment(&encoder->coder);
}

void encoder_deinit(struct encoder *encoder)
{
    interval_unref(encoder->previous);
    coder_deinit(&encoder->coder);
    packer_deinit(&encoder->packer);
    bytes_deinit(&encoder->payload);
}

void encoder_put_start(const struct session *session, struct bytes *out)
{
    struct encoder encoder = {0};
    struct session copy = {0};

    COPY_FROM(&copy, session, version);
    record_session(&encoder.coder, &copy);
    coder_finish_writing(&encoder.coder, &encoder.payload);
    block_put_file_header(out);
    block_pack(&encoder.packer, out, BLOCK_SESSION, NULL, &encoder.payload);
    encoder_deinit(&encoder);
}
